"""Add observations up over cells or plots."""

import numpy as np
import pandas as pd
import shapely

from geopipe.core.geometry import coverage
from geopipe.core.grid import Grid
from geopipe.core.types import Array
from geopipe.survey.cells import KEY


def _overlaps(edges_m: Array, cell_m: float | None) -> tuple[Array, Array]:
    """The cells along one axis, and the share of each interval between `edges_m` that is in each."""
    if cell_m is None:
        return np.zeros(1, int), np.ones((1, len(edges_m) - 1))
    low, high = np.minimum(edges_m[:-1], edges_m[1:]), np.maximum(edges_m[:-1], edges_m[1:])
    cells = np.arange(np.floor(low.min() / cell_m), np.ceil(high.max() / cell_m))
    shared = np.minimum(high, (cells[:, None] + 1) * cell_m) - np.maximum(
        low, cells[:, None] * cell_m
    )
    return cells.astype(int), np.where(shared > 1e-6, shared / (high - low), 0)


class Accumulator:
    """Sums for each part of a region that a block sees. With no `cell_m`, a region is one cell."""

    def __init__(self, regions: Array, cell_m: float | None, clip: bool = True) -> None:
        """Without `clip` there is one region, drawn roughly around all that was observed."""
        shapely.prepare(regions)
        self._regions = regions
        self._index = shapely.STRtree(regions)
        self._cell_m = cell_m
        self._clip = clip
        self._parts: dict[tuple[str, ...], list[Array]] = {}

    def _keep(
        self,
        names: tuple[str, ...],
        block: int,
        region: int,
        cell_x: Array,
        cell_y: Array,
        values: Array,
    ) -> None:
        keys = np.column_stack(
            [np.full(len(values), block), np.full(len(values), region), cell_x, cell_y]
        )
        self._parts.setdefault(names, []).append(np.hstack([keys, values]))

    def add_squares(self, block: int, grid: Grid, names: tuple[str, ...], sums: Array) -> None:
        """`sums` is (name, row, column) on `grid`."""
        box = grid.box
        for region in self._index.query(box).tolist():
            shape = self._regions[region]
            part, values = grid, sums
            if self._clip and not shape.covers(box):
                rows, columns = grid.slices(shape.bounds)
                part = grid.part(rows, columns)
                if 0 in part.shape:
                    continue
                values = sums[:, rows, columns] * coverage(shape, part)
            cells_x, across = _overlaps(
                part.west_m + np.arange(part.columns + 1) * part.pixel_m, self._cell_m
            )
            cells_y, down = _overlaps(
                part.north_m - np.arange(part.rows + 1) * part.pixel_m, self._cell_m
            )
            by_cell = down @ values @ across.T
            y, x = np.nonzero(by_cell[0] > 0)
            self._keep(names, block, region, cells_x[x], cells_y[y], by_cell[:, y, x].T)

    def add_points(
        self, block: int, grid: Grid, names: tuple[str, ...], points_m: Array, values: Array
    ) -> None:
        """`values` is (point, name)."""
        box = grid.box
        for region in self._index.query(box).tolist():
            shape = self._regions[region]
            is_whole = not self._clip or shape.covers(box)
            inside = (
                np.ones(len(points_m), bool)
                if is_whole
                else shapely.contains_xy(shape, *points_m.T)
            )
            if not inside.any():
                continue
            places = np.floor(points_m[inside] / (self._cell_m or np.inf)).astype(int)
            corner = places.min(axis=0)
            height = places[:, 1].max() - corner[1] + 1
            codes, cell_of = np.unique((places - corner) @ (height, 1), return_inverse=True)
            by_cell = np.column_stack([np.bincount(cell_of, column) for column in values[inside].T])
            self._keep(
                names,
                block,
                region,
                corner[0] + codes // height,
                corner[1] + codes % height,
                by_cell,
            )

    def by_block(self, names: tuple[str, ...]) -> pd.DataFrame:
        """Indexed by block and `KEY`."""
        index = ["block", *KEY]
        frames = [
            pd.DataFrame(np.concatenate(parts), columns=[*index, *own])
            .astype(dict.fromkeys(index, int))
            .set_index(index)
            for own, parts in self._parts.items()
        ] or [pd.DataFrame(columns=index, dtype=int).set_index(index)]
        return pd.concat(frames, axis=1).reindex(columns=list(names)).fillna(0.0).astype(float)
