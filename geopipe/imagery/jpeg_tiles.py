"""A GeoTIFF's JPEG tiles, through libjpeg-turbo.

GDAL takes twice as long (benchmarks/plumbing.py), decodes on one thread at a time, and returns a
damaged tile's garbage as pixels.
"""

import threading
from itertools import product
from pathlib import Path

import numpy as np
import simplejpeg
from cachetools import LRUCache, cached
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geopipe.core.types import Array
from geopipe.imagery.ortho import tile_tag

TILE_CACHE_BYTES = 48 * 2**20


def has_jpeg_tiles(dataset: DatasetReader) -> bool:
    profile = dataset.profile
    kind = [profile.get(key) for key in ("driver", "compress", "photometric", "dtype", "count")]
    return (
        kind == ["GTiff", "jpeg", "ycbcr", "uint8", 3]
        and profile["tiled"]
        and profile["interleave"] == "pixel"
        and 3 * profile["blockxsize"] * profile["blockysize"] <= TILE_CACHE_BYTES // 16
        and Path(dataset.name).is_file()
    )


class JpegTiles:
    def __init__(self, dataset: DatasetReader, lock: threading.Lock) -> None:
        """`lock` guards `dataset`."""
        self._dataset, self._lock = dataset, lock
        self._shape: tuple[int, int] = dataset.block_shapes[0]
        self._blank = dataset.nodata or 0
        tables = bytes.fromhex(dataset.get_tag_item("JPEGTABLES", "TIFF", bidx=1) or "")
        self._header = tables[:-2] or b"\xff\xd8"  # tiles share their start, and may share tables
        self._key = object()  # stands for this file in the cache, without keeping it open

    @cached(
        LRUCache(TILE_CACHE_BYTES, lambda tile: tile.nbytes),
        key=lambda self, *place: (self._key, place),
        condition=threading.Condition(),
    )
    def _tile(self, row: int, column: int) -> Array:
        with self._lock:
            offset, size = (
                tile_tag(self._dataset, name, row, column) for name in ("OFFSET", "SIZE")
            )
        tile = np.empty((*self._shape, 3), np.uint8)
        if not size:
            tile[:] = self._blank
            return tile
        with open(self._dataset.name, "rb") as file:
            file.seek(offset + 2)
            data = self._header + file.read(min(size, 2 * tile.nbytes) - 2)
        try:
            # Smoothing the colour, as libjpeg would by default, loses one seedling in a hundred.
            pixels = simplejpeg.decode_jpeg(data, fastupsample=True, buffer=tile, strict=True)
            return np.asarray(pixels).reshape(tile.shape)
        except ValueError as error:
            raise RasterioIOError(f"a tile is damaged: {error}") from error

    def read(self, window: Window) -> Array:
        """(row, column, band) of a window that lies within the file."""
        pixels = np.empty((window.height, window.width, 3), np.uint8)
        overlaps = (
            _overlaps(span, side) for span, side in zip(window.toslices(), self._shape, strict=True)
        )
        for (row, rows_in, rows_out), (column, columns_in, columns_out) in product(*overlaps):
            pixels[rows_out, columns_out] = self._tile(row, column)[rows_in, columns_in]
        return pixels


def _overlaps(span: slice, side_px: int) -> list[tuple[int, slice, slice]]:
    """Each tile that `span` crosses, with their shared pixels as counted in the tile and in `span`."""
    found = []
    for first in range(span.start - span.start % side_px, span.stop, side_px):
        start, stop = max(first, span.start), min(first + side_px, span.stop)
        in_tile, in_span = (slice(start - zero, stop - zero) for zero in (first, span.start))
        found.append((first // side_px, in_tile, in_span))
    return found
