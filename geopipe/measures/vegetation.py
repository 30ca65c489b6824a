"""Canopy cover and indices. They need no model, and work at any GSD."""

from dataclasses import dataclass, replace
from typing import ClassVar

import cv2
import numpy as np
import pandas as pd

from geopipe.core.quantities import Quantity, share
from geopipe.core.types import Array
from geopipe.imagery.pixels import Pixels
from geopipe.inference.blocks import Tiling
from geopipe.inference.model import Model
from geopipe.measures.canopy import canopy
from geopipe.measures.declarations import Percentile, Setup, Target
from geopipe.measures.findings import Core, Reading
from geopipe.measures.measure import Measure
from geopipe.measures.planes import ratio, where_seen
from geopipe.measures.registry import register

_INDICES = {
    "exg": Quantity("Excess green", "index", -1, 2, "green"),
    "vari": Quantity("VARI", "index", -1, 1, "green"),
    "ndvi": Quantity("NDVI", "index", -1, 1, "green"),
    "ndre": Quantity("NDRE", "index", -1, 1, "green"),
    "given_index": Quantity("Given index", ramp="green"),
}
_OF_COLOUR = ("exg", "vari")
_LAYERS = {"ndvi": "ndvi", "ndre": "ndre", "given_index": "index"}
_PERCENTS = (10, 50, 90)


def _colour_indices(rgb: Array) -> dict[str, Array]:
    red, green, blue = (band.astype(np.int16) for band in cv2.split(rgb))
    warm = green + red
    # VARI's denominator passes through zero on bluish pixels.
    denominator = np.maximum(warm - blue, 1)
    return {
        "exg": (3 * green - warm - blue) / np.maximum(warm + blue, 1).astype(np.float32),
        "vari": np.maximum(np.minimum(green - red, denominator), -denominator)
        / denominator.astype(np.float32),
    }


@register
@dataclass(frozen=True)
class Vegetation(Measure):
    name = "vegetation"
    rank = 90
    quantities = {
        "canopy_cover": share("Canopy cover"),
        **_INDICES,
        **{
            f"{name}_canopy": replace(each, label=f"{each.label} of the canopy")
            for name, each in _INDICES.items()
        },
        **{
            f"{name}_canopy_p{percent}": replace(
                each, label=f"{each.label} of the canopy, {percent}th percentile"
            )
            for name, each in _INDICES.items()
            for percent in _PERCENTS
        },
    }
    leads = ("ndvi", "canopy_cover")
    on_bare_soil = {"ndvi": 0.15, "canopy_cover": 0}
    # A leaf 2 cm across is enough.
    targets = {"green": Target("canopy_cover", cover="canopy_cover", least_m2=3e-4)}
    is_provisional = False
    reads_canopy_apart: ClassVar[bool] = True

    has_colour: bool = True
    index_layers: tuple[str, ...] = ()
    """The indices that the files' bands allow, besides the colours'."""

    @classmethod
    def create(cls, setup: Setup, model: Model | None) -> Measure:
        return cls(setup.has_colour, setup.indices)

    @property
    def indices(self) -> list[str]:
        return [column for column, layer in _LAYERS.items() if layer in self.index_layers]

    @property
    def identity(self) -> object:
        return self, self.sums

    @property
    def _sees_canopy(self) -> bool:
        return self.has_colour or "ndvi" in self.indices

    @property
    def _grounds(self) -> dict[str, str]:
        """For each column's sum, that of the ground that it is over."""
        whole = dict.fromkeys(_OF_COLOUR * self.has_colour, "observed_m2") | {
            name: f"{name}_m2" for name in self.indices
        }
        apart = {
            f"{name}_canopy": "canopy_cover" if name in _OF_COLOUR else f"{name}_canopy_m2"
            for name in whole
            if self.reads_canopy_apart and self._sees_canopy
        }
        return {"canopy_cover": "observed_m2"} | whole | apart

    @property
    def sums(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for pair in self._grounds.items() for name in pair[::-1]))

    def tiling(self, native_pixel_m: float, sampled: bool) -> Tiling:
        side = 256 if sampled else 768
        return Tiling(native_pixel_m, (side, side))

    def pixel_maps(self, pixels: Pixels) -> dict[str, Array]:
        unknown = np.broadcast_to(np.float32(np.nan), pixels.valid.shape)
        of_colour = _colour_indices(pixels.colour) if self.has_colour else {}
        return of_colour | {
            name: pixels.layers.get(_LAYERS[name], unknown) for name in self.indices
        }

    def _planes(self, pixels: Pixels) -> dict[str, Array]:
        found = canopy(pixels)
        is_canopy = np.zeros(pixels.valid.shape, bool) if found is None else found
        planes = {"canopy_cover": is_canopy}
        for name, values in self.pixel_maps(pixels).items():
            if name in self.indices:
                is_known, values = np.isfinite(values), np.nan_to_num(values)
                planes |= {f"{name}_m2": is_known, f"{name}_canopy_m2": is_known & is_canopy}
            planes |= {name: values, f"{name}_canopy": values * is_canopy}
        return planes

    def observe(self, pixels: Pixels, core: Core) -> Reading:
        pixels = pixels.part(*core)
        planes = self._planes(pixels)
        return Reading(where_seen(pixels.valid, [planes[name] for name in self.sums[1:]]))

    def estimate(self, sums: pd.DataFrame) -> pd.DataFrame:
        frame = pd.DataFrame(
            {name: ratio(sums[name], sums[over]) for name, over in self._grounds.items()}
        )
        return frame if self._sees_canopy else frame.drop(columns="canopy_cover")

    def percentiles(self, of_plots: bool) -> dict[str, Percentile]:
        return {
            f"{name}_p{percent}": Percentile(name, over, percent)
            for name, over in self._grounds.items()
            for percent in _PERCENTS
            if of_plots and name.endswith("_canopy")
        }
