"""Windows of one orthomosaic, read onto any metric grid."""

import math
import threading
from dataclasses import replace

import cv2
import numpy as np
from affine import Affine
from pyproj import CRS
from rasterio.windows import Window

from geopipe.core.geodesy import transformer
from geopipe.core.grid import Grid
from geopipe.core.types import Array
from geopipe.imagery.bands import COLOURS, ELEVATIONS, READY_INDICES
from geopipe.imagery.jpeg_tiles import JpegTiles, has_jpeg_tiles
from geopipe.imagery.ortho import Ortho, open_raster
from geopipe.imagery.pixels import Pixels
from geopipe.imagery.resample import resample, resample_mask, shrinkage, whole_pixel_shift
from geopipe.imagery.validity import COLLAR_REACH_PX, collar

_MAX_WINDOW_PX = 8_000_000
INDICES = {"ndvi": ("nir", "red"), "ndre": ("nir", "rededge"), "index": ("index",)}


def layer_names(ortho: Ortho) -> list[str]:
    indices = [name for name, bands in INDICES.items() if ortho.has(*bands) or ortho.has(name)]
    return indices + ["height_cm"] * ortho.has("sward_m") + list(filter(ortho.has, ELEVATIONS))


class OrthoReader:
    """Safe to share between threads, which then also share the decoded tiles."""

    def __init__(self, ortho: Ortho, crs: CRS) -> None:
        self.ortho = ortho
        self._to_file = None if crs == ortho.crs else transformer(crs, ortho.crs)
        self._datasets = [open_raster(path) for path in ortho.paths]
        self._lock = threading.Lock()
        is_jpeg = ortho.bands == COLOURS and has_jpeg_tiles(self._datasets[0])
        self._jpeg = JpegTiles(self._datasets[0], self._lock) if is_jpeg else None

    def _bands(self, window: Window) -> tuple[Array, dict[str, Array]]:
        """The bands that show ground as (row, column, band), and every band by its role."""
        if self._jpeg:
            return self._jpeg.read(window), {}
        with self._lock:
            planes = [plane for dataset in self._datasets for plane in dataset.read(window=window)]
        band = dict(zip(self.ortho.bands, planes, strict=True))
        shown = [planes[place] for place in self.ortho.shown_bands]
        return cv2.merge(shown).reshape(*planes[0].shape, -1), band

    def _true(self, role: str, band: dict[str, Array]) -> Array:
        """NaN where this band alone has no data."""
        place = self.ortho.bands.index(role)
        values = self.ortho.true_values(place, band[role].astype(np.float32))
        if role not in (*ELEVATIONS, *READY_INDICES):
            values = values.clip(0, None)
        if band[role].dtype != np.uint8:
            values[~self.ortho.has_data(band[role][..., None], [place])] = np.nan
        return np.asarray(values)

    def read_native(self, window: Window) -> Pixels | None:
        """A window of the file's own pixels, on a grid that counts them, or None if none is valid."""
        ortho = self.ortho
        mask = None
        if ortho.has_mask:
            with self._lock:
                mask = self._datasets[0].read_masks(1, window=window)
            if not mask.any():
                return None
        spectral, band = self._bands(window)
        if mask is None:
            mask = band.get("alpha")
            if mask is not None and not mask.any():
                return None
        valid = ortho.has_data(spectral, ortho.shown_bands)
        if mask is not None:
            valid &= mask > 0
        elif ortho.bands[0] not in ("sward_m", *ELEVATIONS):
            white = 65535 if ortho.exposure.linear else ortho.exposure.white
            valid &= ~collar(spectral, white, ortho.lossy)
        layers = {}
        for name in layer_names(ortho):
            with np.errstate(all="ignore"):
                if name == "height_cm":
                    layer = 100 * self._true("sward_m", band)
                elif ortho.has(name):
                    layer = self._true(name, band)
                else:
                    high, low = (self._true(role, band) for role in INDICES[name])
                    layer = (high - low) / (high + low + np.float32(1e-12))
            valid &= np.isfinite(layer)
            layers[name] = np.nan_to_num(layer, copy=False)
        if not valid.any():
            return None
        rgb = None
        if ortho.has(*COLOURS):
            if spectral.dtype != np.uint8 and set(ortho.scaling) != {(1, 0)}:
                spectral = cv2.merge([self._true(role, band) for role in COLOURS])
            rgb = ortho.exposure.to_bytes(np.nan_to_num(spectral, copy=False))
        return Pixels(Grid(window.col_off, -window.row_off, 1, *valid.shape), valid, rgb, layers)

    def _to_source(self, grid: Grid) -> Affine:
        """From the grid's pixels to the file's. Within a block, any projection is affine."""
        if self._to_file is None:
            return ~self.ortho.transform @ grid.transform
        middle = np.array([grid.columns, grid.rows]) / 2
        offsets = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]) * middle
        x, y = self._to_file.transform(*(grid.transform @ tuple((middle + offsets).T)))
        centre, east, west, south, north = np.column_stack(~self.ortho.transform @ (x, y))
        linear = np.column_stack([(east - west) / grid.columns, (south - north) / grid.rows])
        return Affine(*np.column_stack([linear, centre - linear @ middle]).ravel())

    def read(self, grid: Grid) -> list[Pixels]:
        """The parts of `grid` that this file covers. Each needs a bounded window of the file."""
        to_source = self._to_source(grid)
        reach_px = COLLAR_REACH_PX + max(shrinkage(to_source))
        x, y = to_source @ (
            np.array([0, 1, 1, 0]) * grid.columns,
            np.array([0, 0, 1, 1]) * grid.rows,
        )
        rows, columns = self.ortho.shape
        left, top = (max(math.floor(values.min() - reach_px), 0) for values in (x, y))
        right, bottom = (
            min(math.ceil(x.max() + reach_px), columns),
            min(math.ceil(y.max() + reach_px), rows),
        )
        if right <= left or bottom <= top:
            return []
        if (right - left) * (bottom - top) > _MAX_WINDOW_PX and max(grid.shape) > 1:
            return [part for half in _halves(grid) for part in self.read(half)]
        native = self.read_native(Window(left, top, right - left, bottom - top))
        if native is None:
            return []
        to_window = Affine.translation(-left, -top) @ to_source
        if shift := whole_pixel_shift(to_window, grid.shape):
            placed = replace(native, grid=grid.window(-shift[1], -shift[0], *native.valid.shape))
            shared = placed.within(grid)
            return [shared] if shared.valid.size else []

        def moved(values: Array) -> Array:
            return resample(values, native.valid, to_window, grid.shape)

        is_inside = left > 0 and top > 0 and right < columns and bottom < rows
        valid = (
            np.ones(grid.shape, bool)
            if is_inside and native.valid.all()
            else resample_mask(native.valid, to_window, grid.shape)
        )
        rgb = None if native.rgb is None else moved(native.rgb)
        layers = {name: moved(layer) for name, layer in native.layers.items()}
        return [Pixels(grid, valid, rgb, layers)]


def _halves(grid: Grid) -> list[Grid]:
    rows, columns = grid.shape
    if rows >= columns:
        return [
            grid.window(0, 0, rows // 2, columns),
            grid.window(rows // 2, 0, rows - rows // 2, columns),
        ]
    return [
        grid.window(0, 0, rows, columns // 2),
        grid.window(0, columns // 2, rows, columns - columns // 2),
    ]
