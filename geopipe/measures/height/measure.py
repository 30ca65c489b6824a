"""A surface model less the ground."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.quantities import Quantity
from geopipe.core.types import Array
from geopipe.core.units import M_PER_FT
from geopipe.imagery.elevation import read_elevations, usual_level_m
from geopipe.imagery.mosaic import Mosaic
from geopipe.imagery.ortho import Ortho
from geopipe.imagery.pixels import Pixels
from geopipe.inference.blocks import Tiling
from geopipe.inference.card import ErrorModel
from geopipe.inference.model import Model
from geopipe.measures.declarations import Needs, Percentile, Setup
from geopipe.measures.findings import Core, Reading
from geopipe.measures.height.ground import Level, above, find_level
from geopipe.measures.measure import Measure
from geopipe.measures.planes import ratio, where_seen
from geopipe.measures.registry import register

_FINEST_PIXEL_M = 0.02
_LOWLAND_M = 20.0  # below which two datums can differ by any ratio
_LIKELY_M = (-2, 50)  # beyond which a surface model has a hole or an undeclared edge


def _picks(shape: tuple[int, ...], pixel_m: float) -> Array:
    """One pixel at random in each square that is summed, as a sample of their heights."""
    step = 2 ** max(math.floor(math.log2(min(8, 0.5 / pixel_m))), 0)
    lots = np.random.default_rng(0).integers(step**2, size=-(-np.array(shape) // step))
    picks = lots[:, None, :, None] == np.arange(step**2).reshape(step, 1, step)
    return np.asarray(picks.reshape(step * len(lots), -1)[: shape[0], : shape[1]])


@register
@dataclass(frozen=True)
class Height(Measure):
    name = "height"
    rank = 80
    quantities = {
        "height_m": Quantity("Height", "m", 0, ramp="green"),
        **{
            f"height_p{percent}_m": Quantity(
                f"Height, {percent}th percentile", "m", 0, ramp="green"
            )
            for percent in (90, 50, 10)
        },
    }
    asks = ("dsm", "ground")
    leads = ("height_m",)
    is_provisional = False

    files: tuple[Ortho, ...]
    """The surface, and any ground."""
    level: Level | None = None

    @classmethod
    def create(cls, setup: Setup, model: Model | None) -> Measure:
        options = setup.options
        if options.dsm is None:
            raise GeopipeError("Height needs the flight's surface model. Give it as `dsm`.")
        given = {"surface_m": options.dsm, "ground_m": options.ground}
        files = tuple(read_elevations(path, role) for role, path in given.items() if path)
        low_m, high_m = np.quantile([abs(usual_level_m(each)) for each in files], [0, 1])
        if low_m > _LOWLAND_M and math.isclose(low_m / high_m, M_PER_FT, rel_tol=0.03):
            raise GeopipeError(
                "One of `dsm` and `ground` seems to be in feet and the other in metres. Export both in one unit."
            )
        return cls(files)

    @classmethod
    def usual_needs(cls) -> Needs:
        return Needs(takes_photos=False)

    @property
    def own_files(self) -> Sequence[Ortho]:
        return self.files

    @property
    def _pixel_m(self) -> float:
        return max(self.files[0].gsd_m, _FINEST_PIXEL_M)

    def prepared_on(self, mosaic: Mosaic) -> Height:
        return replace(self, level=find_level(mosaic, self._pixel_m, len(self.files) > 1))

    @property
    def identity(self) -> object:
        return self.level and hashlib.sha256(self.level.metres.tobytes()).hexdigest()

    @property
    def sums(self) -> tuple[str, ...]:
        return ("observed_m2", "height_m", "picked_m2", "picked_height_m")

    def tiling(self, native_pixel_m: float, sampled: bool) -> Tiling:
        is_alike = math.isclose(native_pixel_m, self._pixel_m, rel_tol=0.01)
        return Tiling(native_pixel_m if is_alike else self._pixel_m, (256 if sampled else 768,) * 2)

    def pixel_maps(self, pixels: Pixels) -> dict[str, Array]:
        assert self.level is not None
        heights_m = above(pixels) - self.level.on(pixels.grid)
        return {
            "height_m": np.where(
                (heights_m > _LIKELY_M[0]) & (heights_m < _LIKELY_M[1]), heights_m, np.nan
            )
        }

    def observe(self, pixels: Pixels, core: Core) -> Reading:
        pixels = pixels.part(*core)
        heights_m, picks = (
            self.pixel_maps(pixels)["height_m"],
            _picks(pixels.valid.shape, pixels.grid.pixel_m),
        )
        is_known, heights_m = pixels.valid & np.isfinite(heights_m), np.nan_to_num(heights_m)
        return Reading(where_seen(is_known, [heights_m, picks, heights_m * picks]))

    def estimate(self, sums: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"height_m": ratio(sums["height_m"], sums["observed_m2"])})

    def percentiles(self, of_plots: bool) -> dict[str, Percentile]:
        """On plots, each square is one pixel."""
        if not of_plots:
            return {"height_p90_m": Percentile("picked_height_m", "picked_m2", 90)}
        return {
            f"height_p{percent}_m": Percentile("height_m", "observed_m2", percent)
            for percent in (90, 50, 10)
        }

    @property
    def errors(self) -> Mapping[str, ErrorModel]:
        return {"height_m": ErrorModel(floor=self.level.sd_m, site_share=1)} if self.level else {}
