"""A prescription's rows and zones, put into the ledger or taken out."""

import csv
import io
import re
from collections.abc import Collection
from datetime import date
from itertools import count
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.files import read_text
from geopipe.core.geometry import SLIVER_M2, areas_within
from geopipe.core.tables import inert
from geopipe.farming.home import Farm
from geopipe.farming.ledger import PRESCRIBED, ZONE_COLUMNS, Ledger, mark_of
from geopipe.prescription.prescription import Prescription

_STATED = "stated with the "
_LEAST_STATED_KG_HA = 0.5


class Entry(NamedTuple):
    """A change to the ledger."""

    rows: pd.DataFrame
    """Those added or taken out."""
    text: str
    zones: gpd.GeoDataFrame
    """All that applied.gpkg then holds."""


def _text(ledger: Ledger, added: pd.DataFrame | None = None, without: Collection[str] = ()) -> str:
    """The file in its own layout, with rows added, or without those of some sources."""
    assert isinstance(ledger.table.path, Path)
    dropped = set(ledger.rows.index[ledger.rows["source"].isin(without)])
    lines = re.split(r"\r\n?|\n", read_text(ledger.table.path).lstrip("\ufeff").rstrip("\r\n"))
    text = io.StringIO()
    text.writelines(f"{line}\n" for number, line in enumerate(lines, 1) if number not in dropped)
    if added is not None:
        ledger.table.require("source")
        separator, columns = ledger.table.layout
        rates = added["n_kg_ha"].map("{:g}".format)
        if (
            separator == ";"
            and not ledger.table.cells["n_kg_ha"].str.contains(".", regex=False).any()
        ):
            rates = rates.str.replace(".", ",")
        csv.writer(text, delimiter=separator, lineterminator="\n").writerows(
            [inert(row.get(name, "")) for name in columns]
            for row in added.assign(n_kg_ha=rates).to_dict("records")
        )
    return text.getvalue()


def _means(zones: gpd.GeoDataFrame) -> pd.Series[float]:
    """Of each paddock, with the ground that got nothing."""
    sums = zones.assign(kg=zones["n_kg_ha"] * zones.area, m2=zones.area)[["field", "kg", "m2"]]
    sums = sums.groupby("field", sort=False).sum()
    return sums["kg"] / sums["m2"]


def _spread(farm: Farm, prescription: Prescription) -> gpd.GeoDataFrame:
    """Its zones under the farm's names, even if it was mapped before there was a farm."""
    zones, names = prescription.zones, [name for name, _ in prescription.tasks()]
    zones = zones[zones["field"].isin(names)].to_crs(farm.paddocks.crs)
    if not farm.strangers(names):
        return zones
    cut = zones[["n_kg_ha", "geometry"]].overlay(
        farm.paddocks[["field", "geometry"]], keep_geom_type=True
    )
    if (cut := cut[cut.area > SLIVER_M2]).empty:
        raise GeopipeError(f"The prescription lies on no paddock of the farm in {farm.folder}.")
    return cut


def _stated(farm: Farm, names: Collection[str], n_kg_ha: float, day: date) -> pd.Series[float]:
    """What `n_applied` said was spread, and the ledger lacks. The next visit would not know of it."""
    dressings = farm.dressings_in_year(day)
    shapes, rates = dressings.geometry.to_numpy(), dressings["n_kg_ha"].to_numpy()
    grounds = {name: farm.grounds.of(name, day) for name in names if n_kg_ha}
    known = {name: rates @ areas_within(shapes, each) / each.area for name, each in grounds.items()}
    lacking = n_kg_ha - pd.Series(known, dtype=float).rename_axis("field")
    return lacking[lacking > _LEAST_STATED_KG_HA]


def entered(farm: Farm, survey: str, prescription: Prescription, day: date) -> Entry:
    ledger, record = farm.ledger, prescription.record
    kept = ledger.zones[ledger.zones["prescription"] != mark_of(record)]
    taken = {*kept["source"], *ledger.rows["source"]}
    names = (PRESCRIBED + survey + f" ({number})" * (number > 1) for number in count(1))
    source = next(name for name in names if name not in taken)
    zones = _spread(farm, prescription).assign(
        date=str(day), product=record.product.name, source=source, prescription=mark_of(record)
    )[ZONE_COLUMNS]
    means = _means(zones)
    stated = _stated(farm, means.index, record.settings.n_applied, day)
    rows, earlier = (
        rates.round(2)
        .rename("n_kg_ha")
        .reset_index()
        .assign(date=str(day), product=product, source=name)
        for rates, product, name in (
            (means, record.product.name, source),
            (stated, "Earlier dressings", _STATED + source),
        )
    )
    every = pd.concat([kept, zones], ignore_index=True) if len(kept) else zones
    return Entry(rows[ZONE_COLUMNS[:5]], _text(ledger, added=pd.concat([earlier, rows])), every)


def taken_out(ledger: Ledger, source: str) -> Entry:
    text = _text(ledger, without=[source, _STATED + source])
    return Entry(ledger.rows_of(source), text, ledger.zones[ledger.zones["source"] != source])
