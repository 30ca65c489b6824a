"""Plant centres, and the densities that follow from them."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import pandas as pd

from geopipe.core.types import Array
from geopipe.imagery.pixels import Pixels
from geopipe.measures.crops import Crop
from geopipe.measures.measure import Core, ModelMeasure, Reading, ratio, where_seen
from geopipe.measures.peaks import find_peaks, own_points

WIDTH_RANGE_PX = (2.0, 150.0)
"""The network gives a plant's width as a place between these, on a log scale."""

_LEAST_STEPS = 5
_RADIUS_PER_WIDTH = 0.3
_POOLING_PX = (31, 31)  # of the output
_SPOT_REACH_PX = 4
_GROUND_HALVINGS = 2
_GROUND_PX = (15, 15)  # once shrunk


def _green_over_red(colours: Array) -> Array:
    red, green = colours[..., 0].astype(np.float32), colours[..., 1].astype(np.float32)
    return np.asarray((green - red) / (green + red + 20))


def _greenness(rgb: Array, places: Array) -> Array:
    """How much greener the greenest spot near each (row, column) is than the ground around it."""
    if not len(places):
        return np.empty(0)
    steps = np.arange(-_SPOT_REACH_PX, _SPOT_REACH_PX + 1)
    rows, columns = ((places[:, [axis]] + steps).clip(0, rgb.shape[axis] - 1) for axis in (0, 1))
    patches = rgb.reshape(-1, 3).take(rows[..., None] * rgb.shape[1] + columns[:, None], axis=0)
    spots = cv2.blur(patches.reshape(-1, len(steps), 3), (3, 3)).reshape(patches.shape)[
        :, 1:-1, 1:-1
    ]
    small = rgb
    for _ in range(_GROUND_HALVINGS):  # halving is OpenCV's fast case
        small = cv2.resize(small, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    under = np.minimum(places // 2**_GROUND_HALVINGS, np.array(small.shape[:2]) - 1)
    ground = cv2.blur(small, _GROUND_PX)[*under.T]
    return np.asarray(_green_over_red(spots).max(axis=(1, 2)) - _green_over_red(ground))


@dataclass(frozen=True)
class Stand(ModelMeasure):
    crop: Crop

    mirrors_edges = False

    @property
    def sums(self) -> tuple[str, ...]:
        return ("observed_m2",)

    @property
    def identity(self) -> object:
        return super().identity, self.crop.least_distance_m, self.crop.least_confidence

    def _least_distances_px(self, heat: Array, width: Array, stride: int, places: Array) -> Array:
        """Large plants must stand further apart. Widths are pooled nearby, so that neighbours agree."""
        card = self.model.card
        weighted, weight = (cv2.blur(each, _POOLING_PX)[*places.T] for each in (width * heat, heat))
        narrowest_px, widest_px = WIDTH_RANGE_PX
        width_px = narrowest_px * (widest_px / narrowest_px) ** (weighted / (weight + 1e-9))
        per_width = card.thresholds.get("radius_per_width", _RADIUS_PER_WIDTH)
        least_px = self.crop.least_distance_m / card.gsd_m
        return np.asarray(np.maximum(per_width * width_px, least_px) / stride)

    def observe(self, pixels: Pixels, core: Core, with_classes: bool = False) -> Reading:
        card = self.model.card
        (heat, crop, width), stride = self.infer(pixels, core)
        found = find_peaks(
            heat,
            partial(self._least_distances_px, heat, width, stride),
            self.crop.least_confidence or card.thresholds["plant"],
        )
        peaks, places_px = own_points(*found, core, stride)
        points = np.column_stack([places_px, heat[*peaks.T], crop[*peaks.T]])
        # Under a colour cast, straw and stones can have a seedling's shape but not its green.
        is_green = _greenness(pixels.colour, peaks * stride) >= card.thresholds.get("greenness", -1)
        return Reading(
            where_seen(pixels.valid[core], []),
            points[is_green & pixels.valid[*(peaks * stride).T]].astype(np.float32),
        )

    def estimate(self, sums: pd.DataFrame) -> pd.DataFrame:
        """Besides its own sums it needs those of the plants, added up once rows are known."""
        steps = sums["steps"].where(sums["steps"] >= _LEAST_STEPS)
        mean_step_m = sums["step_m"] / steps
        step_sd_m = ((sums["step_m2"] - steps * mean_step_m**2).clip(lower=0) / (steps - 1)) ** 0.5
        return pd.DataFrame(
            {
                "plants_m2": ratio(sums["counted_plants"], sums["counted_m2"]),
                "weeds_m2": ratio(sums["weeds"], sums["observed_m2"]),
                "row_spacing_m": ratio(sums["row_spacing"], sums["row_plants"]),
                "spacing_cv": step_sd_m / mean_step_m,
                "plants": sums["plants"].where(sums["observed_m2"] > 0),
                "weeds": sums["weeds"].where(sums["observed_m2"] > 0),
            }
        )
