"""A mosaic's plants, block by block, so that millions never sit in memory."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import product

import numpy as np
import shapely

from geopipe.core.geometry import only_polygons, outline
from geopipe.core.grid import Grid
from geopipe.core.types import Array
from geopipe.inference.blocks import Block, block_grid
from geopipe.measures.findings import BlockTally, StoredBlocks, points_within
from geopipe.measures.stand.crops import Crop
from geopipe.measures.stand.tiles import HALO_M, analyse_tile, labels_of

_UNSEEN = shapely.Polygon()


def count_blocks(
    run: StoredBlocks,
    chosen: Iterable[Block],
    ground: shapely.Geometry | None,
    crop: Crop,
    counted_m2: Callable[[Array], Array],
) -> Iterator[BlockTally]:
    """Each block's rows are found with the help of its neighbours' plants."""
    blocks = {(block.row, block.column): block for block in run.plan}
    side_px = run.plan.table[:, 2:4].max(axis=0, initial=1)

    @lru_cache(64)
    def load(block: Block) -> tuple[Array, shapely.Geometry | None]:
        """Its points in metres, and the ground seen, or None if that is all of it."""
        grid, sums = block_grid(run.plan.grid, block), run.get(block, "sums")
        points = points_within(run, block, ground)
        if sums is None:
            return points, _UNSEEN
        squares = Grid(grid.west_m, grid.north_m, grid.pixel_m * block.pool_px, *sums.shape[1:])
        is_seen = counted_m2(sums) > 0.5 * squares.pixel_m**2
        seen = None if is_seen.all() else outline(is_seen, squares.transform)
        if ground is not None and not ground.covers(grid.box):
            seen = only_polygons((grid.box if seen is None else seen) & ground)
        return points, seen

    for block in chosen:
        if load(block)[1] is _UNSEEN:
            continue
        grid = block_grid(run.plan.grid, block)
        offsets = product((0, -side_px[0], side_px[0]), (0, -side_px[1], side_px[1]))
        near = [
            blocks[place]
            for row, column in offsets
            if (place := (block.row + row, block.column + column)) in blocks
        ]
        loaded = [load(other) for other in near]
        wide = grid.padded(round(HALO_M / grid.pixel_m))
        if len(near) == 9 and all(seen is None for _, seen in loaded):
            own, window = grid.box, wide.box
        else:
            seen = [
                block_grid(run.plan.grid, other).box if shape is None else shape
                for other, (_, shape) in zip(near, loaded, strict=True)
            ]
            own, window = seen[0], only_polygons(shapely.union_all(seen, grid_size=1e-4) & wide.box)
        points = np.concatenate([points for points, _ in loaded])
        is_own = np.arange(len(points)) < len(loaded[0][0])
        is_near = ((points[:, :2] > wide.bounds[:2]) & (points[:, :2] < wide.bounds[2:])).all(
            axis=1
        )
        points, is_own = points[is_near], is_own[is_near]
        tile = analyse_tile(points[:, :2], points[:, 3], is_own, own, window, crop)
        spacing = {"row_spacing_m": tile.spacing_m}
        yield BlockTally(
            block,
            tile.points_m,
            points[is_own, 2],
            labels_of(tile.is_crop),
            tile.sums,
            tile.status,
            {"rows": (tile.rows, spacing), "gaps": (tile.gaps, spacing)},
        )
