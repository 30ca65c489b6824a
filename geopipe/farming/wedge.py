"""The grass on the whole farm at each visit, against what the stock eat."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from geopipe.farming.grazings import CLOSED
from geopipe.options.farming import FarmSettings

_WALK_DAYS = 3  # a walk of the farm may take this many
_INTAKE_KG_DAY, _ROTATION_DAYS = 18.0, 21.0
_RESIDUAL_KG_HA, _RESIDUAL_TO_GROUND_KG_HA = 150.0, 1500.0
_LOWEST_GRAZING_CM = 3.0
_LEAST_TO_GROUND_KG_HA = 700  # by which a farm's residual shows the height that it is for


@dataclass(frozen=True)
class Demand:
    livestock_units_ha: float
    kg_ha_day: float
    residual_kg_ha: float
    rotation_days: float
    stubble_kg_ha: float
    """The part of a cover to the ground that stock never eat."""

    @classmethod
    def of(cls, settings: FarmSettings, open_ha: float, height_cm: float) -> Demand:
        """NaN where the farm has no stock."""
        is_to_ground = height_cm < _LOWEST_GRAZING_CM
        residual = settings.residual
        if residual is None or (residual >= _LEAST_TO_GROUND_KG_HA) != is_to_ground:
            residual = _RESIDUAL_TO_GROUND_KG_HA if is_to_ground else _RESIDUAL_KG_HA
        stocking = (settings.livestock_units or np.nan) / (open_ha or np.nan)
        return cls(
            stocking,
            stocking * (settings.intake or _INTAKE_KG_DAY),
            residual,
            settings.rotation_days or _ROTATION_DAYS,
            max(residual - _RESIDUAL_KG_HA, 0) * is_to_ground,
        )

    @property
    def pre_grazing_kg_ha(self) -> float:
        return self.kg_ha_day * self.rotation_days + self.residual_kg_ha


def _mean(rows: pd.DataFrame, value: str, own_sd: str, level_sd: str) -> tuple[float, float]:
    """By area. The paddocks' own errors average out, and the shared one does not."""
    values, own, level, areas = rows[[value, own_sd, level_sd, "area_ha"]].to_numpy(float).T
    if not (is_known := np.isfinite(values)).any():
        return np.nan, np.nan
    shares = areas[is_known] / areas[is_known].sum()
    sd = np.hypot(np.linalg.norm(shares * own[is_known]), shares @ level[is_known])
    return float(shares @ values[is_known]), float(sd)


def walks_of(days: pd.Series[pd.Timestamp]) -> pd.Series[pd.Timestamp]:
    """For each day, the last of its walk."""
    found, last = {}, None
    for day in sorted(set(days), reverse=True):
        found[day] = last = day if last is None or (last - day).days >= _WALK_DAYS else last
    return days.map(found).astype(days.dtype)


@dataclass(frozen=True)
class Walk:
    day: pd.Timestamp
    wedge: pd.DataFrame
    """The open paddocks that were seen, by falling cover, with the demand line's `target_kg_ha`."""
    demand: Demand
    closed: list[str]
    unseen: list[str]
    figures: dict[str, float]

    @classmethod
    def on(
        cls,
        day: pd.Timestamp,
        rows: pd.DataFrame,
        areas_ha: pd.Series[float],
        events: pd.DataFrame,
        settings: FarmSettings,
    ) -> Walk:
        """`rows` are the walk's covers of today's paddocks, with their growth and `area_ha`."""
        shut = events[
            (events["event"] == CLOSED) & (events["day"] <= day) & (day <= events["until"])
        ]
        open_ha = areas_ha.drop(shut["field"].unique())
        height_cm = float(rows.groupby("height_cm")["area_ha"].sum().idxmax())
        rows = rows[rows["height_cm"] == height_cm]
        wedge = rows[rows["field"].isin(open_ha.index)].sort_values("value", ascending=False)
        demand = Demand.of(settings, open_ha.sum(), height_cm)
        along = (wedge["area_ha"].cumsum() - wedge["area_ha"] / 2) / wedge["area_ha"].sum()
        target = demand.pre_grazing_kg_ha + along * (
            demand.residual_kg_ha - demand.pre_grazing_kg_ha
        )
        cover, cover_sd = _mean(wedge, "value", "own_sd", "level_sd")
        growth, growth_sd = _mean(
            rows.assign(area_ha=rows["area_ha"] * rows["days"]),
            "rate",
            "rate_own_sd",
            "rate_level_sd",
        )
        figures = {
            "area_ha": wedge["area_ha"].sum(),
            "cutting_height_cm": height_cm,
            "average_cover_kg_ha": cover,
            "average_cover_kg_ha_sd": cover_sd,
            "growth_kg_ha_day": growth,
            "growth_kg_ha_day_sd": growth_sd,
            "livestock_units_ha": demand.livestock_units_ha,
            "demand_kg_ha_day": demand.kg_ha_day,
            "cover_kg_per_livestock_unit": cover / demand.livestock_units_ha,
            "cover_kg_per_livestock_unit_sd": cover_sd / demand.livestock_units_ha,
            "days_ahead": np.maximum(cover - demand.stubble_kg_ha, 0) / demand.kg_ha_day,
            "days_ahead_sd": cover_sd / demand.kg_ha_day,
            "pre_grazing_kg_ha": demand.pre_grazing_kg_ha,
            "residual_kg_ha": demand.residual_kg_ha,
        }
        unseen = list(open_ha.index.difference(pd.Index(wedge["field"]), sort=False))
        return cls(
            day,
            wedge.assign(target_kg_ha=target),
            demand,
            list(shut["field"].unique()),
            unseen,
            figures,
        )
