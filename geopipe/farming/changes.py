"""Where a comparison found change beyond the noise, as layers and in words."""

from collections.abc import Callable

import geopandas as gpd
import pandas as pd
import shapely

from geopipe.core.geometry import polygon_parts
from geopipe.core.quantities import CHANGED
from geopipe.core.units import M2_PER_HA
from geopipe.measures.registry import kinds, quantity
from geopipe.survey.summary import Comparison, Summary


def _leads(comparison: Comparison) -> list[str]:
    """The one column of each measure that a farmer asks about."""
    leads = (name for kind in kinds().values() for name in kind.leads if name in comparison.columns)
    return list(leads) or list(comparison.columns)[:1]


def _ground(cells: gpd.GeoDataFrame, column: str, sign: int) -> gpd.GeoDataFrame:
    parts = polygon_parts(cells.geometry[cells[column + CHANGED] == sign].union_all())
    areas_ha = shapely.area(parts) / M2_PER_HA
    return gpd.GeoDataFrame({"column": column, "area_ha": areas_ha}, geometry=parts, crs=cells.crs)


def sure_changes(cells: gpd.GeoDataFrame, comparison: Comparison) -> dict[str, gpd.GeoDataFrame]:
    """The layers `rose` and `fell`."""
    return {
        layer: pd.concat([_ground(cells, name, sign) for name in _leads(comparison)])
        for layer, sign in (("rose", 1), ("fell", -1))
    }


def change_lines(summary: Summary, area: Callable[[float], str]) -> list[str]:
    if not (comparison := summary.comparison):
        return []
    days = (comparison.earlier_day, summary.visit.day)
    lines = [f"From {days[0]} to {days[1]}."] * all(days) + [
        f"{quantity(name).label} rose by more than the noise on {area(each.rose_ha)}, and fell on {area(each.fell_ha)}."
        for name, each in comparison.columns.items()
        if name in _leads(comparison)
    ]
    if not any(each.is_provisional for each in comparison.columns.values()):
        return [
            *lines,
            "This assumes that the two visits were imaged alike, in much the same light.",
        ]
    if not all(days):
        return [
            *lines,
            "A visit's day is not known, so the model is not assumed to err alike on both.",
        ]
    return [
        *lines,
        f"A model that reads high or low on a site is assumed to keep {comparison.bias_kept:.0%} of that error between these visits, so that part cancels. "
        "That is not assumed where the model changed, or where a visit has its own ground samples.",
    ]
