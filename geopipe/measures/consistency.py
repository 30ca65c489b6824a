"""Keep a table's columns within their bounds and in agreement with each other."""

import numpy as np
import pandas as pd

from geopipe.core.quantities import estimate_columns, quantity
from geopipe.core.shares import Z_90, share_at
from geopipe.core.units import M2_PER_FT2

_COVERS = ["clover_cover", "grass_cover", "weed_cover", "soil_cover"]
MASS_PARTS = ["dm_clover_kg_ha", "dm_grass_kg_ha", "dm_dead_kg_ha"]


def _split_green(frame: pd.DataFrame) -> None:
    """The clover model knows clover better than the biomass model does, so it divides the green."""
    fraction, green = frame["clover_fraction"], frame["dm_green_kg_ha"]
    for column, share in zip(MASS_PARTS, (fraction, 1 - fraction), strict=False):
        sd = np.hypot(share * frame["dm_green_kg_ha_sd"], green * frame["clover_fraction_sd"])
        frame[column] = frame[column].mask(fraction.notna(), green * share)
        frame[f"{column}_sd"] = frame[f"{column}_sd"].mask(fraction.notna(), sd)


def _add_interval(frame: pd.DataFrame, column: str) -> None:
    for ending, z in (("low", -Z_90), ("high", Z_90)):
        frame[f"{column}_{ending}"] = share_at(frame[column], frame[f"{column}_sd"], z)


def reconcile(frame: pd.DataFrame, target_plants_m2: float | None = None) -> None:
    """Change `frame` in place, after interpolation or calibration has moved its columns apart."""
    for column in estimate_columns(frame.columns):
        bounds = quantity(column)
        frame[column] = frame[column].clip(bounds.low, bounds.high)
    if "clover_fraction" in frame:
        _add_interval(frame, "clover_fraction")
    if set(_COVERS) <= set(frame.columns) and "clover_fraction" in frame:
        frame[_COVERS] = frame[_COVERS].div(frame[_COVERS].sum(axis=1), axis=0)
    if "dm_total_kg_ha" in frame:
        parts = frame[MASS_PARTS]
        frame[MASS_PARTS] = parts.mul(
            frame["dm_total_kg_ha"] / parts.sum(axis=1).clip(lower=1e-9), axis=0
        )
        frame["dm_green_kg_ha"] = frame["dm_clover_kg_ha"] + frame["dm_grass_kg_ha"]
        frame["dm_total_kg_ha"] = frame["dm_green_kg_ha"] + frame["dm_dead_kg_ha"]
        if "clover_fraction" in frame:
            _split_green(frame)
    if "plants_m2" in frame:
        factors = {"plants_ft2": M2_PER_FT2} | (
            {"target_share": 1 / target_plants_m2} if target_plants_m2 else {}
        )
        for column, factor in factors.items():
            frame[column] = frame["plants_m2"] * factor
            frame[f"{column}_sd"] = frame["plants_m2_sd"] * factor
