"""Several orthomosaics read as one. Where they overlap, the finest is used."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np
import shapely
from pyproj import CRS

from geopipe.core.geodesy import reproject
from geopipe.core.grid import Grid
from geopipe.imagery.bands import COLOURS
from geopipe.imagery.ortho import Ortho
from geopipe.imagery.pixels import FILL_RGB, Pixels
from geopipe.imagery.reader import INDICES, OrthoReader, layer_names

_MAX_OPEN_FILES = 64


@dataclass(frozen=True)
class Mosaic:
    """A description that can be sent to another process. `MosaicReader` does the reading."""

    orthos: tuple[Ortho, ...]
    crs: CRS
    layers_only: tuple[Ortho, ...] = ()
    """Files that add NDVI or height to the ground that `orthos` show."""

    @classmethod
    def of(cls, orthos: Sequence[Ortho], crs: CRS, extra: Sequence[Ortho] = ()) -> Mosaic:
        ordered = sorted(orthos, key=lambda ortho: (round(ortho.gsd_m, 5), ortho.name))
        coloured = [ortho for ortho in ordered if ortho.has(*COLOURS)] or ordered
        others = [
            ortho for ortho in (*ordered, *extra) if ortho not in coloured and layer_names(ortho)
        ]
        return cls(tuple(coloured), crs, tuple(others))

    @property
    def has_colour(self) -> bool:
        return self.orthos[0].has(*COLOURS)

    @property
    def layer_names(self) -> list[str]:
        return sorted(
            {name for ortho in self.orthos + self.layers_only for name in layer_names(ortho)}
        )

    @property
    def index_names(self) -> tuple[str, ...]:
        return tuple(name for name in INDICES if name in self.layer_names)

    @cached_property
    def extents(self) -> list[shapely.Geometry]:
        return [
            reproject(ortho.stored, ortho.crs, self.crs) for ortho in self.orthos + self.layers_only
        ]

    @cached_property
    def extent(self) -> shapely.Geometry:
        return shapely.union_all(self.extents[: len(self.orthos)])

    def native_pixel_m(self, ortho: Ortho) -> float:
        """A pixel size for this file's own detail: exactly its own, if that saves resampling."""
        step = ortho.transform
        is_aligned = ortho.crs == self.crs and step.b == step.d == 0 and abs(step.a + step.e) < 1e-9
        return float(step.a) if is_aligned else ortho.gsd_m

    @property
    def coarsest_pixel_m(self) -> float:
        return max(map(self.native_pixel_m, self.orthos))

    @property
    def is_striped(self) -> bool:
        return any(ortho.stripe_bytes_per_row for ortho in self.orthos)

    def grid(self, pixel_m: float) -> Grid:
        """Anchored on the first file, so that one already at `pixel_m` is not resampled."""
        first = self.orthos[0]
        anchor = (first.transform.c, first.transform.f) if first.crs == self.crs else (0, 0)
        return Grid.covering(self.extent.bounds, pixel_m, anchor)


class MosaicReader:
    def __init__(self, mosaic: Mosaic) -> None:
        self._mosaic = mosaic
        self._orthos = mosaic.orthos + mosaic.layers_only
        self._index = shapely.STRtree(mosaic.extents)
        # Least recently used files close when dropped; tile sets can have thousands.
        self._reader = lru_cache(_MAX_OPEN_FILES)(
            lambda index: OrthoReader(self._orthos[index], mosaic.crs)
        )

    def close(self) -> None:
        self._reader.cache_clear()

    def read(self, grid: Grid) -> Pixels | None:
        """None where no file has a valid pixel."""
        mosaic = self._mosaic
        valid = np.zeros(grid.shape, bool)
        rgb = None
        layers = {name: np.full(grid.shape, np.nan, np.float32) for name in mosaic.layer_names}
        for index in sorted(self._index.query(grid.box).tolist()):
            for pixels in self._reader(index).read(grid):
                place = grid.place_of(pixels.grid)
                for name, layer in pixels.layers.items():
                    np.copyto(
                        layers[name][place],
                        layer,
                        where=pixels.valid & np.isnan(layers[name][place]),
                    )
                if index >= len(mosaic.orthos):
                    continue
                new = pixels.valid & ~valid[place]
                valid[place] |= new
                if pixels.rgb is not None and new.shape == grid.shape and new.all():
                    rgb = pixels.rgb
                elif pixels.rgb is not None:
                    if rgb is None:
                        rgb = cv2.merge(
                            [np.full(grid.shape, value, np.uint8) for value in FILL_RGB]
                        )
                    rgb[place] = cv2.copyTo(pixels.rgb, new.view(np.uint8), rgb[place].copy())
            if not layers and valid.all():
                break
        return Pixels(grid, valid, rgb, layers) if valid.any() else None
