"""`applications.csv`: the nitrogen that each piece of ground has had."""

import csv
import hashlib
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from itertools import count
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.errors import UnreadableFileError
from geopipe.core.files import read_text
from geopipe.core.names import DATE_COLUMN, FIELD_COLUMN, Names
from geopipe.core.tables import Table, inert, read_table
from geopipe.core.vectors import read_layers
from geopipe.farming.history import Grounds
from geopipe.prescription.prescription import Prescription
from geopipe.prescription.record import PrescriptionRecord

LEDGER, APPLIED = "applications.csv", "applied.gpkg"
NEW_LEDGER = "date,field,n_kg_ha,product,source\n"
PRESCRIBED = "prescription of "
"""Begins the `source` of rows whose zones are in `APPLIED`. A spreadsheet leaves such text alone."""
ZONE_COLUMNS = ["date", "field", "n_kg_ha", "product", "source", "prescription", "geometry"]

_COLUMNS = {
    **DATE_COLUMN,
    **FIELD_COLUMN,
    "n_kg_ha": ("nitrogen_kg_ha", "n_applied_kg_ha", "n_rate_kg_ha", "kg_n_ha"),
    "product": ("fertiliser", "fertilizer"),
    "source": (),
}
_MOST_KG_HA = 1000
_ROUNDING_KG_HA = 0.51  # a spreadsheet may save whole numbers
_OWN_SHARE = 0.01


def _read_zones(path: Path, grounds: Grounds) -> gpd.GeoDataFrame:
    layers = read_layers(path, only="applied") if path.exists() else []
    if not layers:
        return gpd.GeoDataFrame(columns=ZONE_COLUMNS, crs=grounds.crs)
    zones = layers[0][1]
    if set(ZONE_COLUMNS) - set(zones) or zones[ZONE_COLUMNS].isna().any(axis=None):
        raise UnreadableFileError(f"{path} has lost some of its values. Put back an earlier copy.")
    return zones[ZONE_COLUMNS].to_crs(grounds.crs).reset_index(drop=True)


def _mark(record: PrescriptionRecord) -> str:
    """It tells a prescription from others, wherever its survey is moved and however often it is exported."""
    totals = [(name, f"{each.total_n_kg:.7g}") for name, each in record.paddocks.items()]
    return f"{record.day} {hashlib.sha256(repr(totals).encode()).hexdigest()[:16]}"


def _spread(prescription: Prescription) -> gpd.GeoDataFrame:
    zones = prescription.zones
    return zones[zones["field"].isin([name for name, _ in prescription.tasks()])]


def _means(zones: gpd.GeoDataFrame) -> pd.Series[float]:
    """Of each paddock, with the ground that got nothing."""
    sums = zones.assign(kg=zones["n_kg_ha"] * zones.area, m2=zones.area)[["field", "kg", "m2"]]
    sums = sums.groupby("field", sort=False).sum()
    return sums["kg"] / sums["m2"]


class Entry(NamedTuple):
    """A change to the ledger."""

    rows: pd.DataFrame
    """Those added or taken out."""
    text: str
    zones: gpd.GeoDataFrame
    """All that `APPLIED` then holds."""


@dataclass(frozen=True)
class Ledger:
    table: Table
    rows: pd.DataFrame
    """By line: `day`, `field`, `n_kg_ha` and `source`. A name that the farm never had is null."""
    zones: gpd.GeoDataFrame
    """Of the prescriptions that were recorded. They count only while their rows are there."""

    @classmethod
    def read(cls, folder: Path, grounds: Grounds) -> Ledger:
        if not (folder / LEDGER).exists():
            raise UnreadableFileError(
                f"{folder / LEDGER} is missing. Put it back, or if nothing was spread, run `geopipe farm` for an empty one."
            )
        table = read_table(folder / LEDGER, _COLUMNS, is_log=True)
        table.require("date", "field", "n_kg_ha")
        zones = _read_zones(folder / APPLIED, grounds)
        if len(zones):
            table.require("source")
        rows = pd.DataFrame(
            {
                "day": table.days("date"),
                "field": grounds.names_in(table),
                "n_kg_ha": table.numbers("n_kg_ha", 0, _MOST_KG_HA),
                "source": table.cells.get("source", ""),
            }
        )
        table.refuse(rows["day"].isna(), "date", "but each dressing needs its day")
        table.refuse(rows["n_kg_ha"].isna(), "n_kg_ha", "but each dressing needs its rate")
        sources = Names(zones["source"].unique())
        rows["source"] = rows["source"].map(lambda typed: sources.find(typed) or typed)
        has_zones = rows["source"].isin(zones["source"])
        grounds.refuse_unknown(table, rows["field"].isna())
        table.refuse(
            rows["source"].map(lambda text: text.startswith(PRESCRIBED)).astype(bool) & ~has_zones,
            "source",
            f"whose zones are not in {APPLIED}; put that file back, or clear the source to count the rate evenly",
        )
        return cls(table, rows, zones)

    def source_of(self, survey: str, record: PrescriptionRecord) -> str | None:
        """Under which a prescription is recorded: these very zones, or any of that survey and day."""
        zones = self.zones[self.zones["source"].isin(self.rows["source"])]
        pairs = zones[["source", "prescription"]].drop_duplicates().to_numpy()
        own = re.compile(rf"{re.escape(PRESCRIBED + survey)}( \(\d+\))?")
        same = [source for source, mark in pairs if mark == _mark(record)]
        same += [
            source
            for source, mark in pairs
            if mark.startswith(str(record.day)) and own.fullmatch(source)
        ]
        return next(iter(same), None)

    def holds(self, source: str, prescription: Prescription) -> bool:
        """Whether the zones of that source are the prescription's."""
        then, now = (
            _means(self.zones[self.zones["source"] == source]),
            _means(_spread(prescription)),
        )
        return then.index.equals(now.index) and np.allclose(then, now, atol=0.01)

    def with_prescription(self, survey: str, prescription: Prescription, day: date) -> Entry:
        record = prescription.record
        kept = self.zones[self.zones["prescription"] != _mark(record)]
        taken = {*kept["source"], *self.rows["source"]}
        names = (PRESCRIBED + survey + f" ({number})" * (number > 1) for number in count(1))
        facts = {
            "date": str(day),
            "product": record.product.name,
            "source": next(name for name in names if name not in taken),
        }
        zones = _spread(prescription).to_crs(self.zones.crs)
        rows = _means(zones).round(2).rename("n_kg_ha").reset_index().assign(**facts)
        zones = zones.assign(**facts, prescription=_mark(record))[ZONE_COLUMNS]
        every = pd.concat([kept, zones], ignore_index=True) if len(kept) else zones
        return Entry(rows[ZONE_COLUMNS[:5]], self._text(added=rows), every)

    def without(self, source: str) -> Entry:
        return Entry(
            self.rows_of(source),
            self._text(without=[source]),
            self.zones[self.zones["source"] != source],
        )

    def rows_of(self, source: str) -> pd.DataFrame:
        own = self.rows[self.rows["source"] == source]
        products = self.table.cells.get("product", "")
        return own.assign(date=own["day"].dt.strftime("%Y-%m-%d"), product=products)[
            ZONE_COLUMNS[:5]
        ].reset_index(drop=True)

    def dressings(self, grounds: Grounds) -> gpd.GeoDataFrame:
        """Polygons, each with its `day`, `n_kg_ha` and `source`."""
        shapes, rates = self.zones.geometry.to_numpy(), self.zones["n_kg_ha"].to_numpy(float)
        by_field = self.zones.groupby(["source", "field"]).indices
        by_source = self.zones.groupby("source").indices
        parts = []
        for day, name, rate, source in self.rows.itertuples(index=False):
            if (own := by_field.get((source, name))) is not None:
                own_shapes, own_rates = shapes[own], rates[own]
            else:
                ground = grounds.of(name, day.date())
                own = by_source.get(
                    source, []
                )  # as for a row that was given its paddock's new name
                own_shapes, own_rates = shapely.intersection(shapes[own], ground), rates[own]
                if shapely.area(own_shapes).sum() < (1 - _OWN_SHARE) * ground.area:
                    own_shapes, own_rates = np.array([ground]), np.array([rate])
            areas_m2 = shapely.area(own_shapes)
            mean = np.average(own_rates, weights=areas_m2)
            if (
                abs(rate - mean) > _ROUNDING_KG_HA or not rate
            ):  # the user's figure, in the map's pattern
                own_rates = own_rates * rate / mean if mean else own_rates + rate
            parts += [
                (day, own_rate, source, shape)
                for own_rate, shape, area_m2 in zip(own_rates, own_shapes, areas_m2, strict=True)
                if own_rate and area_m2
            ]
        frame = pd.DataFrame(parts, columns=["day", "n_kg_ha", "source", "geometry"])
        return gpd.GeoDataFrame(
            frame.astype({"day": "datetime64[us]", "n_kg_ha": float}), crs=grounds.crs
        )

    def _text(self, added: pd.DataFrame | None = None, without: Collection[str] = ()) -> str:
        """The file in its own layout, with rows added, or without those of some sources."""
        assert isinstance(self.table.path, Path)
        dropped = set(self.rows.index[self.rows["source"].isin(without)])
        lines = re.split(r"\r\n?|\n", read_text(self.table.path).lstrip("\ufeff").rstrip("\r\n"))
        text = io.StringIO()
        text.writelines(
            f"{line}\n" for number, line in enumerate(lines, 1) if number not in dropped
        )
        if added is not None:
            self.table.require("source")
            separator, columns = self.table.layout
            rates = added["n_kg_ha"].map("{:g}".format)
            if (
                separator == ";"
                and not self.table.cells["n_kg_ha"].str.contains(".", regex=False).any()
            ):
                rates = rates.str.replace(".", ",")
            csv.writer(text, delimiter=separator, lineterminator="\n").writerows(
                [inert(row.get(name, "")) for name in columns]
                for row in added.assign(n_kg_ha=rates).to_dict("records")
            )
        return text.getvalue()


def between(dressings: gpd.GeoDataFrame, first: date, end: date) -> gpd.GeoDataFrame:
    """From the `first` day, up to but not including `end`."""
    return dressings[dressings["day"].between(pd.Timestamp(first), pd.Timestamp(end), "left")]
