"""Percentiles of a mosaic's squares, in each cell or plot."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import shapely

from geopipe.core.geometry import burn
from geopipe.core.types import Array
from geopipe.inference.blocks import squares_of
from geopipe.measures.declarations import Percentile
from geopipe.observe.mosaics import Observations
from geopipe.survey.cells import KEY


def _samples(
    run: Observations, pairs: list[tuple[str, str]], regions: Array, cell_m: float | None
) -> Iterator[pd.DataFrame]:
    """A row for each square whose middle is in a region, with its `KEY` and the ratio of each pair of sums."""
    index = shapely.STRtree(regions)
    for block in run.plan:
        squares = squares_of(run.plan.grid, block)
        if not len(near := index.query(squares.box)) or (sums := run.get(block, "sums")) is None:
            continue
        named = dict(zip(run.measure.sums, sums, strict=True))
        ratios = np.array(
            [named[top] / np.where(named[over] > 0, named[over], np.nan) for top, over in pairs]
        )
        for region in near:
            part = squares.part(*(place := squares.slices(regions[region].bounds)))
            if 0 in part.shape:
                continue
            own = ratios[:, *place]
            rows, columns = np.nonzero(burn(regions[region], part) & np.isfinite(own).any(axis=0))
            cells = np.floor(
                np.array(part.transform @ (columns + 0.5, rows + 0.5)) / (cell_m or np.inf)
            )
            keys = dict(zip(KEY, (np.int32(region), *cells.astype(np.int32)), strict=True))
            yield pd.DataFrame(own[:, rows, columns].T).assign(**keys)


def percentiles(
    run: Observations, wanted: Mapping[str, Percentile], regions: Array, cell_m: float | None
) -> pd.DataFrame:
    """Indexed by `KEY`. With no `cell_m`, a region is one cell."""
    pairs = list(dict.fromkeys((each.top, each.bottom) for each in wanted.values()))
    if not (parts := list(_samples(run, pairs, regions, cell_m))):
        return pd.DataFrame(columns=[*KEY, *wanted], dtype=float).set_index(KEY)
    groups = pd.concat(parts).groupby(KEY)
    return pd.DataFrame(
        {
            name: groups[pairs.index(each[:2])].quantile(each.percent / 100)
            for name, each in wanted.items()
        }
    )
