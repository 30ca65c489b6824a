"""Keep the parts of a mass adding up to it."""

import numpy as np
import pandas as pd

_PARTS = ["dm_clover_kg_ha", "dm_grass_kg_ha", "dm_dead_kg_ha"]
MASSES = ("dm_total_kg_ha", "dm_green_kg_ha", *_PARTS)


def _split_green(frame: pd.DataFrame) -> None:
    """The clover model knows clover better than the biomass model does, so it divides the green."""
    fraction, green = frame["clover_fraction"], frame["dm_green_kg_ha"]
    for column, share in zip(_PARTS, (fraction, 1 - fraction), strict=False):
        sd = np.hypot(share * frame["dm_green_kg_ha_sd"], green * frame["clover_fraction_sd"])
        frame[column] = frame[column].mask(fraction.notna(), green * share)
        frame[f"{column}_sd"] = frame[f"{column}_sd"].mask(fraction.notna(), sd)


def reconcile_masses(frame: pd.DataFrame) -> None:
    parts = frame[_PARTS]
    frame[_PARTS] = parts.mul(frame["dm_total_kg_ha"] / parts.sum(axis=1).clip(lower=1e-9), axis=0)
    frame["dm_green_kg_ha"] = frame["dm_clover_kg_ha"] + frame["dm_grass_kg_ha"]
    frame["dm_total_kg_ha"] = frame["dm_green_kg_ha"] + frame["dm_dead_kg_ha"]
    if "clover_fraction" in frame:
        _split_green(frame)


def rebuild_masses(frame: pd.DataFrame, raw: pd.DataFrame, fitted: set[str]) -> None:
    """A mass that was not sampled keeps its raw share of the one that was."""
    total, green, clover, grass, dead = MASSES
    # Ground that shows nothing has nothing on it, at any site.
    frame.loc[raw[total] == 0, sorted(fitted)] = 0
    for part, whole in ((green, total), (clover, green)):
        share = raw[part] / raw[whole].clip(lower=1e-9)
        if part not in fitted:
            frame[part] = frame[whole] * share
        elif whole == total and total not in fitted:
            frame[total] = frame[green] / share.clip(lower=1e-9)
        frame[part] = np.minimum(frame[part], frame[whole])
    frame[grass], frame[dead] = frame[green] - frame[clover], frame[total] - frame[green]
    for name in set(MASSES) - fitted:
        frame[f"{name}_sd"] = raw[f"{name}_sd"] * (frame[total] / raw[total].clip(lower=1e-9)).clip(
            lower=1
        )
