"""How much ground polygons share. Most are plain squares, which need no general clipping."""

# shapely takes over thirty times as long on those (benchmarks/plumbing.py).

from itertools import pairwise

import numpy as np
import shapely

from geopipe.core.types import Array

_LEVEL_M = 1e-6


def is_box(shapes: Array) -> Array:
    """Whether each fills its own bounds."""
    bounds = shapely.bounds(shapes)
    sizes_m = bounds[..., 2:] - bounds[..., :2]
    return np.asarray(shapely.area(shapes) > (1 - 1e-9) * sizes_m[..., 0] * sizes_m[..., 1])


def _area_under(start_m: Array, end_m: Array, size_m: Array) -> Array:
    """The signed part of a box at the origin that lies under a line. Each is (x or y, pair)."""
    (x0, y0), (x1, y1), (width_m, height_m) = start_m, end_m, size_m
    slope = (y1 - y0) / np.where(x1 == x0, np.inf, x1 - x0)
    left, right = x0.clip(0, width_m), x1.clip(0, width_m)
    first, last = y0 + slope * (left - x0), y0 + slope * (right - x0)

    def integral(y: Array) -> Array:
        within = y.clip(0, height_m)
        return np.asarray(within * (y - within / 2))

    is_level = np.abs(last - first) < _LEVEL_M
    mean_height_m = np.where(
        is_level,
        first.clip(0, height_m),
        (integral(last) - integral(first)) / np.where(is_level, 1, last - first),
    )
    return np.asarray((right - left) * mean_height_m)


def shared_areas_m2(shapes: Array, cells: Array, shape: Array, cell: Array) -> Array:
    """For each pair of indices `shape` and `cell`."""
    is_four_sided = shapely.get_num_coordinates(shapes) == 5
    is_plain = is_four_sided[shape] & is_box(cells)[cell]
    shared_m2 = shapely.area(cells)[cell]

    others = np.flatnonzero(~is_plain)
    shapely.prepare(shapes)
    cut = others[~shapely.covers(shapes[shape[others]], cells[cell[others]])]
    shared_m2[cut] = shapely.area(shapely.intersection(shapes[shape[cut]], cells[cell[cut]]))

    corners_m = np.zeros((5, 2, len(shapes)))
    corners_m[..., is_four_sided] = np.moveaxis(
        shapely.get_coordinates(shapes[is_four_sided]).reshape(-1, 5, 2), 0, 2
    )
    low_m, high_m = shapely.bounds(cells)[cell[is_plain]].T.reshape(2, 2, -1)
    ring_m = (corner_m[:, shape[is_plain]] - low_m for corner_m in corners_m)
    shared_m2[is_plain] = np.abs(
        sum(_area_under(*ends, high_m - low_m) for ends in pairwise(ring_m))
    )
    return np.asarray(shared_m2)


def overlap_sums(shapes: Array, cells: Array, values: Array) -> Array:
    """For each shape, the sum over cells of `values` (cell, column) times the area shared."""
    shape, cell = shapely.STRtree(cells).query(shapes)
    shared_m2 = shared_areas_m2(shapes, cells, shape, cell)
    return np.column_stack(
        [np.bincount(shape, shared_m2 * column[cell], minlength=len(shapes)) for column in values.T]
    ).astype(float)
