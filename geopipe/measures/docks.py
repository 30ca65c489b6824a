"""Dock plants in grassland, and the ground that they cover."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from geopipe.imagery.pixels import Pixels
from geopipe.measures import withholding
from geopipe.measures.measure import Core, ModelMeasure, Reading, at_stride, ratio, where_seen
from geopipe.measures.peaks import find_peaks, own_points

LABEL = "dock"
USUAL_WIDTH_M = 0.33

_LEAST_DISTANCE_M = 0.17
_PLAINLY_DOCK = 0.1  # fainter doubts would add up to cover on ground that has none


@dataclass(frozen=True)
class Docks(ModelMeasure):
    mirrors_edges = False

    @property
    def sums(self) -> tuple[str, ...]:
        return ("observed_m2", "dock", "crop")

    def observe(self, pixels: Pixels, core: Core, with_classes: bool = False) -> Reading:
        card = self.model.card
        output, stride = self.infer(pixels, core)
        heat = output[0]
        radius_px = _LEAST_DISTANCE_M / card.gsd_m / stride
        found = find_peaks(heat, lambda at: np.full(len(at), radius_px), card.thresholds["plant"])
        peaks, places_px = own_points(*found, core, stride)
        is_kept = pixels.valid[*(peaks * stride).T] & (output[2][*peaks.T] < 0.5)
        points = np.column_stack([places_px, heat[*peaks.T], np.zeros(len(peaks))])
        _, cover, crop = output[:, *at_stride(core, stride)]
        plain = cover * np.minimum(cover / _PLAINLY_DOCK, 1)
        return Reading(
            where_seen(pixels.valid[core], [plain, crop]), points[is_kept].astype(np.float32)
        )

    def withheld(self, sums: pd.DataFrame) -> "pd.Series[str]":
        return withholding.first_of({withholding.CROP: sums["crop"] > sums["observed_m2"] / 2})

    def estimate(self, sums: pd.DataFrame) -> pd.DataFrame:
        """Besides its own sums it needs the number of its points, as `docks`."""
        known_m2 = sums["observed_m2"].where(self.withheld(sums).isna())
        return pd.DataFrame(
            {
                "dock_cover": ratio(sums["dock"], known_m2),
                "docks_m2": ratio(sums["docks"], known_m2),
                "docks": sums["docks"].where(known_m2 > 0),
            }
        )
