"""Trial plots between four corners."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS

from geopipe.core.errors import GeopipeError

MAX_PLOTS = 50_000


def plot_grid(
    corners_m: Sequence[Sequence[float]],
    rows: int,
    columns: int,
    alley_m: tuple[float, float],
    crs: CRS,
) -> gpd.GeoDataFrame:
    """Corners go round the trial: the first row runs from the first to the second.

    `alley_m` lies between columns and between rows.
    """
    first, second, third, fourth = np.array(corners_m)
    ring = shapely.Polygon(corners_m)
    if not ring.is_valid or ring.area < 0.999 * ring.convex_hull.area or not ring.area:
        raise GeopipeError(
            "The corners cross over or lie in a line. List them in order around the trial."
        )
    if min(rows, columns) < 1 or rows * columns > MAX_PLOTS:
        raise GeopipeError(f"A trial has from 1 to {MAX_PLOTS:,} plots, not {rows} x {columns}.")
    lengths_m = [
        np.mean([np.linalg.norm(b - a) for a, b in sides])
        for sides in (((first, second), (fourth, third)), ((first, fourth), (second, third)))
    ]
    alleys = np.array(alley_m) / lengths_m
    sizes = (1 + alleys) / (columns, rows) - alleys
    if (sizes <= 0).any() or (alleys < 0).any():
        raise GeopipeError("The alleys leave no room for plots. Give them in metres.")
    row, column = np.divmod(np.arange(rows * columns), columns)
    unit = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * sizes
    along, down = (np.column_stack([column, row])[:, None] * (sizes + alleys) + unit).transpose(
        2, 0, 1
    )[..., None]
    shapes = shapely.polygons(
        (1 - down) * (first + along * (second - first)) + down * (fourth + along * (third - fourth))
    )
    names = [f"R{r + 1}C{c + 1}" for r, c in zip(row, column, strict=True)]
    return gpd.GeoDataFrame(
        {"plot": names, "row": row + 1, "column": column + 1}, geometry=shapes, crs=crs
    )
