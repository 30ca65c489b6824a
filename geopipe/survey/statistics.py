"""Field totals for the summary."""

import math
from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geopipe.core.quantities import estimate_columns
from geopipe.core.shares import Z_90
from geopipe.core.units import M2_PER_HA
from geopipe.survey.survey import Survey

_MOST_SCOUT_POINTS = 20


def _means(frame: pd.DataFrame, weights: "pd.Series[float]") -> dict[str, float | None]:
    means = {}
    for name in estimate_columns(frame.columns):
        known = frame[name].notna()
        means[name] = (
            float(np.average(frame[name][known], weights=weights[known])) if known.any() else None
        )
    return means


def _share_interval(hits: int, count: int) -> list[float]:
    """Wilson's 90% interval."""
    middle = (hits + Z_90**2 / 2) / (count + Z_90**2)
    half = Z_90 * math.sqrt(hits * (count - hits) / count + Z_90**2 / 4) / (count + Z_90**2)
    return [max(middle - half, 0), min(middle + half, 1)]


def _ground_totals(cells: gpd.GeoDataFrame, reseed_below_m2: float | None) -> dict[str, Any]:
    area_ha = cells.area / M2_PER_HA
    is_estimated = cells["source"].notna()
    measured_ha = np.minimum(cells["observed_m2"].fillna(0) / M2_PER_HA, area_ha)[
        is_estimated
    ].sum()
    totals: dict[str, Any] = {
        "area_ha": area_ha.sum(),
        "observed_m2": cells["observed_m2"].sum(),
        "measured_ha": measured_ha,
        "interpolated_ha": area_ha[is_estimated].sum() - measured_ha,
        "means": _means(cells, area_ha),
    }
    totals |= {
        name: cells[name].sum(min_count=1) for name in ("plants", "weeds", "docks") if name in cells
    }
    if "dm_total_kg_ha" in cells:
        totals["dm_total_kg"] = (cells["dm_total_kg_ha"] * area_ha).sum(min_count=1)
    if reseed_below_m2 and "plants_m2" in cells and cells["plants_m2"].notna().any():
        totals["below_reseeding_ha"] = area_ha[cells["plants_m2"] < reseed_below_m2].sum()
    return totals


def _photo_totals(photos: gpd.GeoDataFrame, reseed_below_m2: float | None) -> dict[str, Any]:
    totals: dict[str, Any] = {
        "count": len(photos),
        "with_position": int(photos.geometry.notna().sum()),
        "status": photos["status"].value_counts().to_dict(),
        "means": _means(photos, pd.Series(1.0, photos.index)),
    }
    if "rows" in photos:
        totals["rows"] = photos["rows"].value_counts().to_dict()
    if reseed_below_m2 and "plants_m2" in photos and (count := int(photos["plants_m2"].count())):
        # A kriged map is smoother than the field, so the thin share comes from the photos themselves.
        thin = photos[photos["plants_m2"] < reseed_below_m2].sort_values("plants_m2")
        scout = thin.dropna(subset="latitude")[["image", "latitude", "longitude", "plants_m2"]]
        totals["below_reseeding"] = {
            "share": len(thin) / count,
            "interval_90": _share_interval(len(thin), count),
            "scout": scout.head(_MOST_SCOUT_POINTS).to_dict("records"),
        }
    return totals


def with_totals(survey: Survey) -> Survey:
    """The survey with its summary's totals, and its flags, brought up to date."""
    summary = dict(survey.summary)
    reseed_below_m2 = summary.get("crop", {}).get("reseed_below_plants_m2")
    seeds_m2 = summary["settings"].get("seeding_rate_m2")
    for frame in (survey.cells, survey.photos, survey.plots):
        if seeds_m2 and frame is not None and "plants_m2" in frame:
            frame["over_seeding_rate"] = frame["plants_m2"] > seeds_m2
    if survey.cells is not None:
        summary["totals"] = _ground_totals(survey.cells, reseed_below_m2)
        summary["fields"] = {
            name: _ground_totals(cells, reseed_below_m2)
            for name, cells in survey.cells.groupby("field", sort=False)
        }
    if survey.photos is not None:
        summary["photos"] = _photo_totals(survey.photos, reseed_below_m2)
    return replace(survey, summary=summary)
