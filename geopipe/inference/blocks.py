"""Which blocks of a mosaic or a photo to look at. Each pixel belongs to exactly one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.geometry import polygon_parts
from geopipe.core.grid import Bounds, Grid
from geopipe.core.types import Array

MAX_BLOCKS = 5_000_000
_OBSERVATION_M = 0.16
_PLOT_OBSERVATION_M = 0.02
_LANE_BLOCKS = 6
_MOST_QUADRATS_ALONG = 3
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Tiling:
    pixel_m: float
    block_px: tuple[int, int]
    margin_px: int = 0
    multiple_px: int = 1
    """Blocks start and end on multiples of this, so that a network's strides line up."""
    output_stride: int = 1
    is_fixed: bool = False
    """Whether its blocks must keep their size."""
    is_quadrat: bool = False
    """Whether a block gives one answer for all its ground."""


class Block(NamedTuple):
    row: int
    column: int
    rows: int
    columns: int
    pool_px: int
    """Side of the squares over which its pixels are summed."""


def _pool_px(tiling: Tiling, side_m: float) -> int:
    """The largest power of two within `side_m` that divides a block."""
    wanted = 2 ** max(math.floor(math.log2(side_m / tiling.pixel_m)), 0)
    largest = math.gcd(*tiling.block_px)
    return largest if tiling.is_quadrat else math.gcd(max(wanted, tiling.output_stride), largest)


@dataclass(frozen=True)
class Plan:
    grid: Grid
    table: Array
    """One row for each `Block`."""
    is_sample: bool

    def __len__(self) -> int:
        return len(self.table)

    @property
    def bounds(self) -> Bounds:
        first, end = (
            self.table[:, :2].min(axis=0),
            (self.table[:, :2] + self.table[:, 2:4]).max(axis=0),
        )
        return self.grid.window(*first.tolist(), *(end - first).tolist()).bounds

    def __iter__(self) -> Iterator[Block]:
        return (Block(*row.tolist()) for row in self.table)


def block_grid(grid: Grid, block: Block) -> Grid:
    return grid.window(block.row, block.column, block.rows, block.columns)


def squares_of(grid: Grid, block: Block) -> Grid:
    """Those over which a block's pixels are summed."""
    own, side_px = block_grid(grid, block), block.pool_px
    return Grid(
        own.west_m, own.north_m, own.pixel_m * side_px, own.rows // side_px, own.columns // side_px
    )


def _boxes(grid: Grid, places: Array, block_px: tuple[int, int], inset_px: float = 0.01) -> Array:
    west, north = grid.transform @ (places[:, 1] + inset_px, places[:, 0] + inset_px)
    height_m, width_m = (np.array(block_px) - 2 * inset_px) * grid.pixel_m
    return np.asarray(shapely.box(west, north - height_m, west + width_m, north))


def _touching(grid: Grid, block_px: tuple[int, int], ground: shapely.Geometry) -> Array:
    """(row, column) of the first pixel of each block that touches `ground`."""
    block_m2 = math.prod(block_px) * grid.pixel_m**2
    if ground.area / block_m2 > MAX_BLOCKS:
        raise GeopipeError(
            f"{ground.area / 1e4:,.0f} ha at {grid.pixel_m * 1000:g} mm is over {MAX_BLOCKS:,} blocks, the limit. Check the GSD, or map part of it with `boundary`."
        )
    found = [np.empty((0, 2), np.int64)]
    for part in polygon_parts(ground):
        shapely.prepare(part)
        rows, columns = (
            np.arange(span.start // side * side, span.stop, side)
            for span, side in zip(grid.slices(part.bounds), block_px, strict=True)
        )
        for row in rows:
            places = np.column_stack([np.full_like(columns, row), columns])
            found.append(places[shapely.intersects(part, _boxes(grid, places, block_px))])
    return np.unique(np.concatenate(found), axis=0)


def _even_sample(x_m: Array, y_m: Array, is_inside: Array, cell_m: float, share: float) -> Array:
    """Indices of about `share` of each cell's blocks, spread over it. Two, if it has two."""
    cells = np.floor(np.column_stack([x_m, y_m]) / cell_m)
    _, cell_of = np.unique(cells, axis=0, return_inverse=True)
    order = np.argsort(cell_of, kind="stable")
    chosen = []
    for members in np.split(order, np.flatnonzero(np.diff(cell_of[order])) + 1):
        if is_inside[members].any():
            members = members[is_inside[members]]
        points = np.column_stack([x_m[members], y_m[members]])
        # One in each band, across and down, so that a slope through the cell cancels out.
        bands = np.arange(max(round(share * len(members)), 2)) + 0.5
        shuffled = (bands * _GOLDEN_RATIO % 1).argsort().argsort() + 0.5
        ranks = (np.column_stack([bands, shuffled]) / len(bands) * len(members)).astype(int)
        targets = np.take_along_axis(np.sort(points, axis=0), ranks, axis=0)
        free = np.ones(len(members), bool)
        for target in targets[: len(members)]:
            free[np.where(free, np.abs(points - target).sum(axis=1), np.inf).argmin()] = False
        chosen.append(members[~free])
    return np.concatenate(chosen)


def plan_blocks(
    grid: Grid,
    tiling: Tiling,
    ground: shapely.Geometry,
    plots: shapely.Geometry | None = None,
    sample: tuple[float, float] | None = None,
    by_rows: bool = False,
) -> Plan:
    """The blocks that touch `ground`. `sample` is a cell size in metres and a share of each cell.

    Blocks on plots are all kept, and summed finely enough to follow the plots' edges.
    """
    places = _touching(grid, tiling.block_px, ground)
    on_plot = np.zeros(len(places), bool)
    if plots is not None:
        shapely.prepare(plots)
        on_plot = shapely.intersects(plots, _boxes(grid, places, tiling.block_px))
    kept = np.ones(len(places), bool)
    if sample and len(places):
        x_m, y_m = grid.transform @ (
            places[:, 1] + tiling.block_px[1] / 2,
            places[:, 0] + tiling.block_px[0] / 2,
        )
        shapely.prepare(ground)
        kept = on_plot.copy()
        kept[_even_sample(x_m, y_m, shapely.contains_xy(ground, x_m, y_m), *sample)] = True
    coarse_px = _pool_px(tiling, max(_OBSERVATION_M, min(8 * tiling.pixel_m, 0.5)))
    pool_px = np.where(on_plot, _pool_px(tiling, _PLOT_OBSERVATION_M), coarse_px)
    step = np.lcm(pool_px, tiling.multiple_px)[:, None]
    sizes = np.minimum(tiling.block_px, -((places - grid.shape) // step) * step)
    table = np.column_stack(
        [
            places,
            np.broadcast_to(tiling.block_px, places.shape) if tiling.is_quadrat else sizes,
            pool_px,
        ]
    )[kept]
    # Narrow lanes keep shared tiles in a small cache; a striped file must be read row by row.
    lane = 0 * table[:, 1] if by_rows else table[:, 1] // (_LANE_BLOCKS * tiling.block_px[1])
    return Plan(grid, table[np.lexsort((table[:, 1], table[:, 0], lane))], is_sample=not kept.all())


def _quadrat_starts(length_px: int, side_px: int) -> Array:
    count = min(max(round(length_px / side_px), 1), _MOST_QUADRATS_ALONG)
    starts = (np.arange(count) + 0.5) * length_px / count - side_px / 2
    return np.asarray(starts.clip(0, max(length_px - side_px, 0)), int)


def plan_picture(grid: Grid, tiling: Tiling) -> Plan:
    """All of a photo, or up to nine quadrats spread over it, lying along its longer side."""
    is_turned = tiling.is_quadrat and grid.rows > grid.columns
    sides = tiling.block_px[::-1] if is_turned else tiling.block_px
    starts = (
        _quadrat_starts(length, side) if tiling.is_quadrat else range(0, length, side)
        for length, side in zip(grid.shape, sides, strict=True)
    )
    places = np.array(list(product(*starts)))
    sizes = np.minimum(sides, grid.shape - places)
    return Plan(
        grid, np.column_stack([places, sizes, np.ones(len(places), int)]), tiling.is_quadrat
    )
