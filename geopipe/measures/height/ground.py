"""The level of the bare ground under a surface model, from the soil that shows between plants."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import rasterio
from scipy import ndimage

from geopipe.core.errors import GeopipeError
from geopipe.core.grid import Grid
from geopipe.core.notes import note
from geopipe.core.types import Array
from geopipe.imagery.mosaic import Mosaic, MosaicReader
from geopipe.imagery.pixels import Pixels
from geopipe.measures.canopy import canopy
from geopipe.measures.height.plane import ROUGH_M, lowest_plane

_MOST_SQUARES_ACROSS = 1500
_SQUARE_PX, _BLOCK_SQUARES = 12, 64
_LEAST_BARE_PX = 8
_LEAST_BARE_SQUARES = 5
_WIDEST_PLANTS_M = 7.0  # of dead ones, which have the soil's colour
_REACH_M = 10.0
_USUAL_HEIGHTS_M = (-0.1, 4.0)
_LEAST_SD_M = 0.02


@dataclass(frozen=True, eq=False)
class Level:
    """What to take off `above`, in squares of about a metre. NaN where it is not known."""

    grid: Grid
    metres: Array
    sd_m: float

    def on(self, grid: Grid) -> Array:
        x, y = (
            grid.transform @ (np.arange(grid.columns) + 0.5, 0),
            grid.transform @ (0, np.arange(grid.rows) + 0.5),
        )
        columns, rows = (~self.grid.transform @ x)[0] - 0.5, (~self.grid.transform @ y)[1] - 0.5
        return np.asarray(
            ndimage.map_coordinates(
                self.metres, np.meshgrid(rows, columns, indexing="ij"), np.float32, 1, "nearest"
            )
        )


def above(pixels: Pixels) -> Array:
    """The surface over any ground model, with whatever offset lies between their flights."""
    return np.asarray(pixels.layers["surface_m"] - pixels.layers.get("ground_m", 0))


def _lower_quartiles(values: Array, least_px: int) -> Array:
    """Of each square's pixels that are not NaN."""
    rows, columns = np.array(values.shape) // _SQUARE_PX
    squares = (
        values.reshape(rows, _SQUARE_PX, columns, _SQUARE_PX)
        .swapaxes(1, 2)
        .reshape(rows, columns, -1)
    )
    counts = np.isfinite(squares).sum(axis=2)
    found = np.take_along_axis(np.sort(squares, axis=2), counts[..., None] // 4, axis=2)[..., 0]
    return np.where(counts >= least_px, found, np.nan)


def _plants(pixels: Pixels) -> Array:
    """Green ones, and ripe ones, which are yellower than soil."""
    if (found := canopy(pixels)) is None:
        return np.zeros(pixels.valid.shape, bool)
    if pixels.rgb is None:
        return found
    red, green, blue = cv2.split(pixels.rgb)
    return np.asarray(found | ((blue < 0.62 * green) & (green > 0.75 * red)))


def _look(mosaic: Mosaic, pixel_m: float) -> tuple[Grid, Array, Array]:
    """For each square, a low level of its bare pixels, and of all."""
    west, south, east, north = mosaic.extent.bounds
    side_m = max(
        _SQUARE_PX * max(pixel_m, 0.07), max(east - west, north - south) / _MOST_SQUARES_ACROSS
    )
    grid, reader = Grid.covering(mosaic.extent.bounds, side_m), MosaicReader(mosaic)
    bare, every = np.full((2, *grid.shape), np.nan, np.float32)
    seen = known = 0
    for row, column in np.ndindex(*-(-np.array(grid.shape) // _BLOCK_SQUARES)):
        part = grid.window(
            row * _BLOCK_SQUARES, column * _BLOCK_SQUARES, _BLOCK_SQUARES, _BLOCK_SQUARES
        )
        place = grid.place_of(part)
        own = grid.part(*place)
        fine = Grid(
            own.west_m,
            own.north_m,
            side_m / _SQUARE_PX,
            own.rows * _SQUARE_PX,
            own.columns * _SQUARE_PX,
        )
        if pixels := reader.read(fine):
            levels, seen = np.where(pixels.valid, above(pixels), np.nan), seen + pixels.valid.sum()
            known += np.isfinite(levels).sum()
            # A surface model smears each plant over the soil beside it.
            is_near = cv2.dilate(_plants(pixels).view(np.uint8), np.ones((3, 3), np.uint8)) > 0
            bare[place] = _lower_quartiles(np.where(is_near, np.nan, levels), _LEAST_BARE_PX)
            every[place] = _lower_quartiles(levels, 1)
    reader.close()
    if known < 0.9 * seen:
        note(
            f"The elevations cover only {known / seen:.0%} of the imagery. The rest has no height."
        )
    return grid, bare, every


def _offset(grid: Grid, bare: Array, every: Array) -> Level:
    if np.isfinite(bare).sum() >= _LEAST_BARE_SQUARES:
        plane, sd_m = lowest_plane(bare)
        note(
            f"On bare ground the surface lies {np.mean(plane[np.isfinite(every)]):+z.2f} m from the ground model, which was taken off."
        )
        return Level(grid, plane, max(sd_m, _LEAST_SD_M))
    if not _USUAL_HEIGHTS_M[0] <= (usual_m := float(np.nanmedian(every))) <= _USUAL_HEIGHTS_M[1]:
        raise GeopipeError(
            f"`dsm` lies {usual_m:.2f} m above `ground`, and no bare ground shows by which to level them. Include a track or a headland, or give both flights the same ground control."
        )
    note("No bare ground shows, so any offset between the two flights is still in the heights.")
    return Level(grid, np.zeros(grid.shape), 0.1)


def _between_plants(grid: Grid, bare: Array) -> Level:
    if np.isfinite(bare).sum() < _LEAST_BARE_SQUARES:
        raise GeopipeError(
            "No bare ground shows between the plants. Give an earlier flight's surface, or a terrain model, as `ground`."
        )
    slope, _ = lowest_plane(bare)
    window = 2 * math.ceil(_WIDEST_PLANTS_M / grid.pixel_m / 2) + 1
    levels = bare - slope
    lowest = ndimage.minimum_filter(np.nan_to_num(levels, nan=np.inf), window, mode="nearest")
    floor = ndimage.maximum_filter(
        np.where(np.isfinite(lowest), lowest, -np.inf), window, mode="nearest"
    )
    is_ground = levels <= floor + ROUGH_M
    known, weights = np.where(is_ground, levels, 0), is_ground.astype(float)
    # Each square takes the ground nearest to it, and a wider mean only where there is none.
    total, weight = (
        sum(
            ndimage.gaussian_filter(each, sigma, mode="constant") / sigma**3
            for sigma in (1, 2, 4, 8)
        )
        for each in (known, weights)
    )
    is_near = ndimage.distance_transform_edt(~is_ground) * grid.pixel_m <= max(
        _REACH_M, 2 * grid.pixel_m
    )
    ground = total / np.where(is_near & (weight > 0), weight, np.nan)
    return Level(
        grid, slope + ground, max(float(np.std((levels - ground)[is_ground])), 2 * _LEAST_SD_M)
    )


def find_level(mosaic: Mosaic, pixel_m: float, has_ground: bool) -> Level:
    with rasterio.Env(GDAL_CACHEMAX=64 * 2**20):
        grid, bare, every = _look(mosaic, pixel_m)
    if not np.isfinite(every).any():
        raise GeopipeError(
            "The orthomosaic, `dsm` and any `ground` have no place in common. Check that they are of one field."
        )
    level = _offset(grid, bare, every) if has_ground else _between_plants(grid, bare)
    heights_m = every - level.metres
    of_plants_m = heights_m[np.isfinite(heights_m) & np.isnan(bare)]
    if has_ground and len(of_plants_m) and np.median(of_plants_m) < 2 * _USUAL_HEIGHTS_M[0]:
        raise GeopipeError(
            "The plants lie below the soil. `dsm` is the flight with the crop, and `ground` the bare one; exchange them."
        )
    if np.nanquantile(heights_m, 0.9) < ROUGH_M:
        note(
            "Little stands above what was taken for bare ground. A dead or ripe crop can pass for soil, and then reads too low."
        )
    return level
