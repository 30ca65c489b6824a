"""The ground below the replanting threshold, in patches that a drill can work."""

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.geometry import only_polygons, outline, polygon_parts
from geopipe.core.grid import Grid
from geopipe.core.overlaps import overlap_sums
from geopipe.core.types import Array
from geopipe.core.units import M2_PER_HA
from geopipe.measures.stand.summary import StandSummary

_LEAST_LENGTH_IN_WIDTHS = 2
_SLACK = 0.98  # a strip exactly as wide as the drill must stay


def _thin_ground(cells: gpd.GeoDataFrame, summary: StandSummary) -> shapely.Geometry:
    """Of one field. Cells much smaller than the drill hold too few plants to be judged alone."""
    cell_m, least_m2 = summary.settings.cell_m, summary.crop.reseed_below_plants_m2 or 0
    x, y = (cells[name].to_numpy() for name in ("cell_x", "cell_y"))
    at = y.max() - y, x - x.min()
    grid = Grid(x.min() * cell_m, (y.max() + 1) * cell_m, cell_m, at[0].max() + 1, at[1].max() + 1)
    excess, is_known = np.zeros(grid.shape, np.float32), np.zeros(grid.shape, bool)
    # Capped, so that a thick stand beside a bare patch does not eat into it.
    excess[at], is_known[at] = np.minimum(cells["plants_m2"] - least_m2, least_m2), True
    side = int(summary.crop.drill_width_m / cell_m / 4) * 2 + 1
    is_thin = is_known & (cv2.blur(excess, (side, side), borderType=cv2.BORDER_CONSTANT) < 0)
    is_cut = is_thin[at] & (cells.area.to_numpy() < 0.9999 * cell_m**2)
    is_thin[at[0][is_cut], at[1][is_cut]] = False
    parts = [outline(is_thin, grid.transform), *cells.geometry[is_cut]]
    return only_polygons(shapely.union_all(parts, grid_size=1e-4))


def _workable(ground: shapely.Geometry, width_m: float) -> Array:
    half_m = _SLACK * width_m / 2
    wide = ground.buffer(-half_m, join_style="mitre").buffer(half_m, join_style="mitre")
    patches = polygon_parts(wide & ground)
    return np.asarray(
        patches[shapely.area(patches) >= _SLACK * _LEAST_LENGTH_IN_WIDTHS * width_m**2]
    )


def _gaps_m_per_m2(cells: gpd.GeoDataFrame, summary: StandSummary) -> Array:
    """Where plants are too few to show rows, they are taken to stand at random in the field's own."""
    spacing_m = summary.settings.row_spacing_m or cells["row_spacing_m"].median()
    per_gap = cells["plants_m2"] * spacing_m * summary.crop.gap_m
    by_chance = (1 + per_gap) * np.exp(-per_gap)
    return np.asarray(cells.get("gap_share", by_chance).fillna(by_chance) / spacing_m)


def replant_patches(cells: gpd.GeoDataFrame, summary: StandSummary) -> gpd.GeoDataFrame:
    """With each one's `field`, `area_ha`, `plants_m2` and `gap_m`, the row length in gaps."""
    rows: list[tuple[object, ...]] = []
    for name, own in cells.dropna(subset="plants_m2").groupby("field", sort=False):
        if own["plants_m2"].min() >= summary.crop.reseed_below_plants_m2:
            continue
        patches = _workable(_thin_ground(own, summary), summary.crop.drill_width_m)
        values = np.column_stack(
            [np.ones(len(own)), own["plants_m2"], _gaps_m_per_m2(own, summary)]
        )
        area_m2, plants, gaps_m = overlap_sums(patches, own.geometry.to_numpy(), values).T
        rows += zip(
            [name] * len(patches),
            area_m2 / M2_PER_HA,
            plants / area_m2,
            gaps_m,
            patches,
            strict=True,
        )
    table = pd.DataFrame(rows, columns=["field", "area_ha", "plants_m2", "gap_m", "geometry"])
    numbers = dict.fromkeys(("area_ha", "plants_m2", "gap_m"), float)
    return gpd.GeoDataFrame(table.astype(numbers), geometry="geometry", crs=cells.crs)
