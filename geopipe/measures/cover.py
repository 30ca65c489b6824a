"""The cover of each class of a user's own segmentation model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from geopipe.imagery.pixels import Pixels
from geopipe.measures.findings import Core, Reading
from geopipe.measures.network import ModelMeasure
from geopipe.measures.planes import at_stride, class_mask, ratio, where_seen, winners
from geopipe.measures.registry import register


@register
@dataclass(frozen=True)
class Cover(ModelMeasure):
    name = "cover"
    rank = 25
    has_own_columns = False
    mirrors_edges = False  # as the tools that such models are made for

    @property
    def sums(self) -> tuple[str, ...]:
        return ("observed_m2", *(f"{name}_cover" for name in self.model.card.classes))

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.card.classes

    def observe(self, pixels: Pixels, core: Core) -> Reading:
        card = self.model.card
        output, stride = self.infer(pixels, core)
        scores = output[:, *at_stride(core, stride)]
        if len(scores) == 1:
            scores = np.stack([np.full_like(scores[0], card.thresholds["object"]), scores[0]])
        elif "object" in card.thresholds:  # as in Deepness, what no class claims goes to the first
            least = np.float32(card.thresholds["object"])
            scores = np.concatenate(
                [np.maximum(scores[:1], np.nextafter(least, -np.inf)), scores[1:]]
            )
        wins = winners(scores)
        planes = where_seen(pixels.valid[core], wins)
        return Reading(planes, classes=class_mask(wins, planes[0]))

    def estimate(self, sums: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(
            {name: ratio(sums[name], sums["observed_m2"]) for name in self.sums[1:]}
        )
