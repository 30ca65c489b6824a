"""A mosaic's stored sums, found again with no imagery and no model."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from geopipe.core.grid import Bounds, Grid
from geopipe.core.types import Array
from geopipe.inference.blocks import Block, Plan, squares_of
from geopipe.observe.mosaics import Observations, block_address
from geopipe.observe.store import Store

OBSERVATIONS = "observations.sqlite"


def _path(state: Path, measure: str) -> Path:
    return state / f"blocks-{measure}.npz"


def write_plans(state: Path, runs: Sequence[Observations]) -> None:
    state.mkdir(exist_ok=True)
    for run in runs:
        np.savez(
            _path(state, run.measure.name),
            key=run.job.key,
            sums=run.measure.sums,
            grid=astuple(run.plan.grid),
            table=run.plan.table,
            is_sample=run.plan.is_sample,
        )


@dataclass(frozen=True)
class Recorded:
    measure: str
    key: str
    names: list[str]
    plan: Plan
    store: Store

    @classmethod
    def read(cls, state: Path, measure: str, store: Store) -> Recorded | None:
        """None if no mosaic was read for it, or its observations are gone."""
        if not _path(state, measure).exists():
            return None
        with np.load(_path(state, measure), allow_pickle=False) as arrays:
            *corner, rows, columns = arrays["grid"].tolist()
            grid = Grid(corner[0], corner[1], corner[2], int(rows), int(columns))
            plan = Plan(grid, arrays["table"], bool(arrays["is_sample"]))
            found = cls(measure, str(arrays["key"]), arrays["sums"].tolist(), plan, store)
        return (
            found
            if any(store.has(block_address(measure, found.key, each)) for each in plan)
            else None
        )

    def within(self, bounds: Bounds) -> Iterator[tuple[Grid, dict[str, Array]]]:
        """Each block's squares, and its sums on them by name."""
        (rows, columns), table = self.plan.grid.slices(bounds), self.plan.table
        first, end = table[:, :2], table[:, :2] + table[:, 2:4]
        is_near = (first < (rows.stop, columns.stop)) & (end > (rows.start, columns.start))
        for block in (Block(*row) for row in table[is_near.all(axis=1)].tolist()):
            sums = self.store.get(block_address(self.measure, self.key, block), "sums")
            if sums is not None and sums.size:
                yield squares_of(self.plan.grid, block), dict(zip(self.names, sums, strict=True))
