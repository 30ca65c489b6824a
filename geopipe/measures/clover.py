"""Ground cover of clover, grass, weeds and soil, and clover's share of green dry matter."""

from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd

from geopipe.core.classes import OTHER, Sward
from geopipe.imagery.pixels import Pixels
from geopipe.measures.measure import (
    Core,
    ModelMeasure,
    Reading,
    at_stride,
    class_mask,
    ratio,
    where_seen,
    winners,
)

_GREEN = ("clover", "grass", "weed")
# Bare ground has no clover share, though its faint probabilities would add up to one.
_PLAINLY_LEAF = 0.7
_LEAST_LEAFY_SHARE = 0.002
_GREY_SATURATION = 64  # of 255
_MOST_OTHER_SHARE = 0.5


@dataclass(frozen=True)
class Clover(ModelMeasure):
    """Sums probabilities, not winners: thin blades lose most votes yet cover much ground."""

    withholds: bool = True
    """Whether ground that does not look like pasture is left null."""

    @property
    def sums(self) -> tuple[str, ...]:
        return ("observed_m2", "unsure", "leafy", *self.model.card.classes)

    def observe(self, pixels: Pixels, core: Core, with_classes: bool = False) -> Reading:
        card = self.model.card
        output, stride = self.infer(pixels)
        shares = output[:, *at_stride(core, stride)]
        if len(shares) > OTHER:
            # Grey ground is bare, whether it is a road or dry soil; the network cannot tell which.
            rgb = cv2.resize(pixels.colour[core], shares.shape[:0:-1], interpolation=cv2.INTER_AREA)
            grey = shares[OTHER] * (cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)[..., 1] < _GREY_SATURATION)
            shares[Sward.SOIL] += grey
            shares[OTHER] -= grey
        wins = winners(shares)
        is_sure = np.zeros(shares.shape[1:], bool)
        for name, share, is_winner in zip(card.classes, shares, wins, strict=True):
            if name in card.thresholds:
                is_sure |= is_winner & (share >= card.thresholds[name])
        is_leafy = shares[Sward.GRASS : Sward.WEED + 1].sum(axis=0) > _PLAINLY_LEAF
        planes = where_seen(pixels.valid[core], [~is_sure, is_leafy, *shares])
        return Reading(planes, classes=class_mask(wins, planes[0]) if with_classes else None)

    def estimate(self, sums: pd.DataFrame) -> pd.DataFrame:
        green_m2 = sums[list(_GREEN)].sum(axis=1)
        known_m2 = green_m2 + sums["soil"]
        cover_share = ratio(sums["clover"], green_m2)
        if self.withholds:
            known_m2 = known_m2.where(known_m2 > (1 - _MOST_OTHER_SHARE) * sums["observed_m2"])
            cover_share = cover_share.where(sums["leafy"] > _LEAST_LEAFY_SHARE * known_m2)
        return pd.DataFrame(
            {
                "clover_fraction": self.model.card.mass_curve(cover_share.to_numpy()),
                **{f"{name}_cover": ratio(sums[name], known_m2) for name in (*_GREEN, "soil")},
                "unsure_share": ratio(sums["unsure"], sums["observed_m2"]),
            },
            index=sums.index,
        )
