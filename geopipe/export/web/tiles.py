"""Map tiles of a mosaic of any size: close up from its own pixels, and further out from a reduced copy."""

import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from pathlib import Path

import morecantile
import numpy as np
import rasterio
from PIL import Image
from pyproj import CRS
from rasterio.enums import Resampling
from rasterio.windows import Window
from rio_tiler.errors import TileOutsideBounds
from rio_tiler.io import Reader

from geopipe.core.geodesy import WGS84, transformer
from geopipe.core.grid import Grid
from geopipe.core.progress import Progress
from geopipe.core.types import Array
from geopipe.imagery.mosaic import Mosaic, MosaicReader
from geopipe.observe.mosaics import as_rgba
from geopipe.observe.store import file_stamps, fingerprint

MERCATOR = CRS.from_epsg(3857)
_TILE_PX, _BLOCK_PX, _SHRINK = 256, 512, 4
_PROFILE = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr", "bigtiff": "if_safer"}


def _encoded(rgba: Array) -> bytes:
    picture, buffer = Image.fromarray(rgba), io.BytesIO()
    if rgba[..., 3].all():
        picture.convert("RGB").save(buffer, "jpeg", quality=90)
    else:
        picture.save(buffer, "png", compress_level=1)
    return buffer.getvalue()


def file_tile(path: Path, zoom: int, x: int, y: int) -> bytes | None:
    """Of a GeoTIFF with overviews, in colour or with a palette. None beyond it."""
    try:
        with Reader(str(path)) as reader:
            tile = reader.tile(x, y, zoom, tilesize=_TILE_PX)
            tile = tile.apply_colormap(reader.colormap) if reader.colormap else tile
    except TileOutsideBounds:
        return None
    return _encoded(np.dstack([*tile.data, tile.mask]))


@dataclass(frozen=True)
class Tiles:
    mosaic: Mosaic
    """In `MERCATOR`."""
    reduced: Path

    @classmethod
    def prepare(cls, mosaic: Mosaic, folder: Path, progress: Progress) -> Tiles:
        """The reduced copy is kept in `folder`, and made again only if the files change."""
        orthos = mosaic.orthos
        stamps = file_stamps(path for ortho in orthos for path in ortho.paths)
        tiles = cls(mosaic, folder / f"{fingerprint(stamps, [each.bands for each in orthos])}.tif")
        if not tiles.reduced.exists():
            folder.mkdir(parents=True, exist_ok=True)
            tiles._reduce(partial := tiles.reduced.with_suffix(".partial"), progress)
            partial.replace(tiles.reduced)
        return tiles

    @property
    def _grid(self) -> Grid:
        first = self.mosaic.orthos[0]
        pixel_m = _SHRINK * first.gsd_m / np.cos(np.radians(first.latitude))
        return Grid.covering(self.mosaic.extent.bounds, float(pixel_m))

    @property
    def corners(self) -> list[list[float]]:
        west, south, east, north = transformer(MERCATOR, WGS84).transform_bounds(
            *self.mosaic.extent.bounds
        )
        return [[south, west], [north, east]]

    def _blocks(self) -> Iterator[Grid]:
        grid = self._grid
        for row, column in np.ndindex(*-(-np.array(grid.shape) // _BLOCK_PX)):
            block = grid.window(row * _BLOCK_PX, column * _BLOCK_PX, _BLOCK_PX, _BLOCK_PX)
            if self.mosaic.extent.intersects(block.box):
                yield grid.part(*grid.place_of(block))

    def _reduce(self, path: Path, progress: Progress) -> None:
        grid, blocks, done = self._grid, list(self._blocks()), 0
        place = (grid.columns, grid.rows, 3, MERCATOR.to_wkt(), grid.transform, "uint8")
        with (
            rasterio.Env(GDAL_CACHEMAX=128 * 2**20),
            closing(MosaicReader(self.mosaic)) as reader,
            ThreadPoolExecutor(4) as pool,
            rasterio.open(path, "w", "GTiff", *place, sparse_ok=True, **_PROFILE) as dataset,
        ):
            for batch in batched(blocks, 16, strict=False):
                for pixels in filter(None, pool.map(reader.read, batch)):
                    window, rgba = (
                        Window.from_slices(*grid.place_of(pixels.grid)),
                        as_rgba(pixels, 1),
                    )
                    dataset.write(rgba[..., :3].transpose(2, 0, 1), window=window)
                    dataset.write_mask(rgba[..., 3], window=window)
                progress("Preparing the view", done := done + len(batch), len(blocks))
            factors = [
                2**power for power in range(1, (max(grid.shape) // _TILE_PX).bit_length() + 1)
            ]
            dataset.build_overviews(factors, Resampling.average)

    @cached_property
    def _reader(self) -> MosaicReader:
        return MosaicReader(self.mosaic)

    def tile(self, zoom: int, x: int, y: int) -> bytes | None:
        """A JPEG or a PNG; None where there is no imagery."""
        west, _, east, north = morecantile.tms.get("WebMercatorQuad").xy_bounds(
            morecantile.Tile(x, y, zoom)
        )
        if (pixel_m := (east - west) / _TILE_PX) >= self._grid.pixel_m:
            return file_tile(self.reduced, zoom, x, y)
        pixels = self._reader.read(Grid(west, north, pixel_m, _TILE_PX, _TILE_PX))
        return _encoded(as_rgba(pixels, 1)) if pixels else None
