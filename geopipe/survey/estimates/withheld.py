"""How much was seen and yet given no number, and why."""

from collections.abc import Callable, Mapping
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geopipe.core.types import Array
from geopipe.core.units import M2_PER_HA
from geopipe.measures.withholding import BARE, COLUMN
from geopipe.survey.summary import Summary, Withheld


def around_photos(reasons: pd.Series[str], homes: Array, paddocks: Array) -> pd.Series[str]:
    """A reason for each cell, from the photos that lie in the cells `homes`.

    Interpolation must not carry pasture across a road, nor let one misread photo speak for a
    paddock of maize.
    """

    def commonest(chosen: pd.Series[str], groups: Array, more_than: float) -> pd.Series[str]:
        is_most = chosen.notna().groupby(groups).transform("mean") > more_than
        kept = (is_most & chosen.notna()).to_numpy()
        return chosen[kept].groupby(groups[kept]).agg(lambda own: own.mode()[0])

    by_paddock = commonest(reasons, paddocks[homes], 0.5).reindex(paddocks).reset_index(drop=True)
    by_cell = commonest(reasons.mask(reasons == BARE), homes, 0.5).reindex(by_paddock.index)
    return by_cell.astype(object).where(by_cell.notna(), by_paddock)


def _tally(reasons: pd.Series[str], amounts: Array) -> dict[str, float]:
    return dict(
        pd.Series(amounts, reasons.index).groupby(reasons).sum().sort_values(ascending=False)
    )


def summarise_withheld(
    by_photo: Mapping[str, pd.DataFrame],
    by_cell: Mapping[str, pd.DataFrame],
    cells: gpd.GeoDataFrame | None,
) -> dict[str, Withheld]:
    """The summary's `withheld`, from each measure's estimates."""
    summary = {}
    for name in dict.fromkeys([*by_photo, *by_cell]):
        found: dict[str, Any] = {"photos": {}, "area_m2": {}}
        if (frame := by_photo.get(name)) is not None:
            frame = frame.dropna(how="all")
            found |= {
                "photos": _tally(frame[COLUMN], np.ones(len(frame), int)),
                "of_photos": len(frame),
                "share": frame[COLUMN].notna().mean(),
            }
            columns = frame.columns
        if (frame := by_cell.get(name)) is not None and cells is not None:
            is_judged = frame[COLUMN].notna() | frame.iloc[:, 1].notna()
            found["area_m2"] = _tally(frame[COLUMN], cells.area.to_numpy())
            found["share"] = sum(found["area_m2"].values()) / max(cells.area[is_judged].sum(), 1e-9)
            columns = frame.columns
        if found["photos"] or found["area_m2"]:
            summary[name] = Withheld(
                **found, columns=[each for each in columns if f"{each}_sd" in columns]
            )
    return summary


def withheld_lines(summary: Summary, area: Callable[[float], str]) -> list[str]:
    """For the terminal and the report. `area` words a number of hectares."""
    lines = []
    for name, found in summary.withheld.items():
        for reason in found.reasons:
            amounts = []
            if number := found.photos.get(reason):
                amounts.append(f"{number} of {found.of_photos} photos")
            if area_m2 := found.area_m2.get(reason):
                amounts.append(area(area_m2 / M2_PER_HA))
            lines.append(f"No {name} estimate for {' and '.join(amounts)}: {reason}.")
    return lines
