"""Where a comparison found change beyond the noise, as layers and in words."""

from collections.abc import Callable

import geopandas as gpd
import shapely

from geopipe.core.quantities import CHANGED
from geopipe.core.units import M2_PER_HA
from geopipe.measures.registry import quantity
from geopipe.survey.summary import Comparison, Summary

_MOST_TOLD = 3


def sure_changes(cells: gpd.GeoDataFrame, comparison: Comparison) -> dict[str, gpd.GeoDataFrame]:
    """The layers `rose` and `fell`, for the first column."""
    name = next(iter(comparison.columns))
    return {
        layer: gpd.GeoDataFrame(
            geometry=shapely.get_parts(cells[cells[name + CHANGED] == sign].union_all()),
            crs=cells.crs,
        ).assign(column=name, area_ha=lambda frame: frame.area / M2_PER_HA)
        for layer, sign in (("rose", 1), ("fell", -1))
    }


def change_lines(summary: Summary, area: Callable[[float], str]) -> list[str]:
    if not (comparison := summary.comparison):
        return []
    days = (comparison.earlier_day, summary.visit.day)
    shown = {quantity(name).label: each for name, each in reversed(comparison.columns.items())}
    lines = [f"From {days[0]} to {days[1]}."] * all(days) + [
        f"{label} rose by more than the noise on {area(shown[label].rose_ha)}, and fell on {area(shown[label].fell_ha)}."
        for label in list(dict.fromkeys(quantity(name).label for name in comparison.columns))[
            :_MOST_TOLD
        ]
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
