"""Square cells, clipped to their fields. The lattice is fixed by the CRS, so surveys line up."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.geometry import burn, only_polygons, polygon_parts
from geopipe.core.grid import Bounds, Grid
from geopipe.core.types import Array

MAX_CELLS = 2_000_000
MAX_RASTER_PIXELS = 50_000_000
KEY = ["region", "cell_x", "cell_y"]
"""A cell's field, by position, and its place on the lattice."""

_LEAST_CELL_M2 = 1e-6
_NEIGHBOURHOOD_CELLS = 24


def check_cell_count(area_m2: float, bounds: Bounds, cell_m: float) -> None:
    grid = Grid.covering(bounds, cell_m)
    if area_m2 / cell_m**2 > MAX_CELLS:
        raise GeopipeError(
            f"{cell_m:g} m cells over {area_m2 / 1e4:,.2f} ha are more than {MAX_CELLS:,}, the limit. Use a larger `cell`, or check the GSD."
        )
    if grid.rows * grid.columns > MAX_RASTER_PIXELS:
        raise GeopipeError(
            f"The inputs lie {max(grid.shape) * cell_m / 1000:,.1f} km apart, too far for one map of {cell_m:g} m cells. Map them separately."
        )


def squares_over(ground: shapely.Geometry, side_m: float) -> tuple[Array, Array]:
    """The lattice places (x, y) of the squares that touch `ground`, and those squares clipped."""
    found = []
    for part in polygon_parts(ground):
        grid = Grid.covering(part.bounds, side_m)
        rows, columns = np.nonzero(burn(part, grid, all_touched=True))
        found.append(
            np.column_stack(
                [round(grid.west_m / side_m) + columns, round(grid.north_m / side_m) - rows - 1]
            )
        )
    places = pd.DataFrame(np.concatenate(found)).drop_duplicates().sort_values([0, 1]).to_numpy()
    squares = np.asarray(shapely.box(*(places * side_m).T, *((places + 1) * side_m).T))
    shapely.prepare(ground)
    cut = np.flatnonzero(~shapely.covers(ground, squares))
    # Cutting to the neighbourhood first keeps a long, ragged boundary cheap.
    for members in (
        pd.Series(cut).groupby([*(places[cut] // _NEIGHBOURHOOD_CELLS).T]).indices.values()
    ):
        around = shapely.total_bounds(squares[cut[members]]) + side_m / 8 * np.array([-1, -1, 1, 1])
        near = only_polygons(shapely.clip_by_rect(ground, *around))
        squares[cut[members]] = shapely.intersection(squares[cut[members]], near)
    for index in cut[shapely.get_type_id(squares[cut]) == shapely.GeometryType.GEOMETRYCOLLECTION]:
        squares[index] = only_polygons(squares[index])
    is_kept = shapely.area(squares) > _LEAST_CELL_M2
    return places[is_kept], squares[is_kept]


def make_cells(fields: gpd.GeoDataFrame, cell_m: float) -> gpd.GeoDataFrame:
    """Indexed by `KEY`."""
    check_cell_count(fields.area.sum(), tuple(fields.total_bounds), cell_m)
    parts = []
    for region, (name, ground) in enumerate(zip(fields["field"], fields.geometry, strict=True)):
        places, squares = squares_over(ground, cell_m)
        index = pd.MultiIndex.from_arrays([np.full(len(places), region), *places.T], names=KEY)
        parts.append(
            gpd.GeoDataFrame({"field": name}, index=index, geometry=squares, crs=fields.crs)
        )
    return pd.concat(parts)


def cell_centres(cells: gpd.GeoDataFrame) -> Array:
    bounds = shapely.bounds(cells.geometry.to_numpy())
    return np.asarray((bounds[:, :2] + bounds[:, 2:]) / 2)


def with_keys(cells: gpd.GeoDataFrame, cell_m: float) -> gpd.GeoDataFrame:
    """With `cell_x` and `cell_y`: each one's place on the lattice, counted east and north."""
    x, y = np.floor(cell_centres(cells) / cell_m).astype(np.int64).T
    return cells.assign(cell_x=x, cell_y=y)


@dataclass(frozen=True)
class Regions:
    fields: gpd.GeoDataFrame
    cells: gpd.GeoDataFrame
    cell_m: float
    has_boundary: bool
    plots: gpd.GeoDataFrame | None = None
