"""Canopy cover and colour indices. They need no model, and work at any GSD."""

from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd

from geopipe.core.quantities import Quantity, share
from geopipe.core.types import Array
from geopipe.imagery.pixels import Pixels
from geopipe.inference.blocks import Tiling
from geopipe.inference.model import Model
from geopipe.measures.declarations import Setup, Target
from geopipe.measures.findings import Core, Reading
from geopipe.measures.measure import Measure
from geopipe.measures.planes import ratio, where_seen
from geopipe.measures.registry import register

# The rule of Canopeo (Patrignani and Ochsner 2015).
_MOST_PERCENT_OF_GREEN = 95
_LEAST_EXCESS_GREEN = 20
_LEAST_CANOPY_NDVI = 0.4


def _colour_planes(rgb: Array) -> list[Array]:
    red, green, blue = (band.astype(np.int16) for band in cv2.split(rgb))
    warm = green + red
    excess = 3 * green - warm - blue
    is_greenest = 100 * np.maximum(red, blue) < _MOST_PERCENT_OF_GREEN * green
    # VARI's denominator passes through zero on bluish pixels.
    denominator = np.maximum(warm - blue, 1)
    return [
        is_greenest & (excess > _LEAST_EXCESS_GREEN),
        excess / np.maximum(warm + blue, 1).astype(np.float32),
        np.maximum(np.minimum(green - red, denominator), -denominator)
        / denominator.astype(np.float32),
    ]


@register
@dataclass(frozen=True)
class Vegetation(Measure):
    name = "vegetation"
    rank = 90
    quantities = {
        "canopy_cover": share("Canopy cover"),
        "exg": Quantity("Excess green", "index", -1, 2, "green"),
        "vari": Quantity("VARI", "index", -1, 1, "green"),
        "ndvi": Quantity("NDVI", "index", -1, 1, "green"),
        "ndre": Quantity("NDRE", "index", -1, 1, "green"),
    }
    leads = ("ndvi", "canopy_cover")
    on_bare_soil = {"ndvi": 0.15, "canopy_cover": 0}
    targets = {
        "green": Target("canopy_cover", cover="canopy_cover", least_m2=3e-4)
    }  # a leaf 2 cm across
    is_provisional = False

    has_colour: bool = True
    indices: tuple[str, ...] = ()
    """Those of `ndvi` and `ndre` that the bands allow."""

    @classmethod
    def create(cls, setup: Setup, model: Model | None) -> Measure:
        return cls(setup.has_colour, setup.indices)

    @property
    def _colour_columns(self) -> tuple[str, ...]:
        return ("canopy_cover", "exg", "vari") if self.has_colour else ("canopy_cover",)

    @property
    def sums(self) -> tuple[str, ...]:
        index_sums = (name for index in self.indices for name in (index, f"{index}_m2"))
        return ("observed_m2", *self._colour_columns, *index_sums)

    def tiling(self, native_pixel_m: float, sampled: bool) -> Tiling:
        side = 256 if sampled else 768
        return Tiling(native_pixel_m, (side, side))

    def observe(self, pixels: Pixels, core: Core) -> Reading:
        pixels = pixels.part(*core)
        if pixels.rgb is None:
            planes = [pixels.layers["ndvi"] > _LEAST_CANOPY_NDVI]
        else:
            planes = _colour_planes(pixels.rgb)[: 3 if self.has_colour else 1]
        for index in self.indices:
            layer = pixels.layers.get(
                index, np.broadcast_to(np.float32(np.nan), pixels.valid.shape)
            )
            planes += [np.nan_to_num(layer), np.isfinite(layer)]
        return Reading(where_seen(pixels.valid, planes))

    def estimate(self, sums: pd.DataFrame) -> pd.DataFrame:
        columns = {name: ratio(sums[name], sums["observed_m2"]) for name in self._colour_columns}
        return pd.DataFrame(
            columns | {name: ratio(sums[name], sums[f"{name}_m2"]) for name in self.indices}
        )
