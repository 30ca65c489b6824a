"""`applications.csv`: the nitrogen that each piece of ground has had."""

import hashlib
import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.errors import UnreadableFileError
from geopipe.core.names import DATE_COLUMN, FIELD_COLUMN, Names
from geopipe.core.tables import Table
from geopipe.core.vectors import read_layers
from geopipe.farming.history import Grounds
from geopipe.farming.logs import read_log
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


def mark_of(record: PrescriptionRecord) -> str:
    """It tells a prescription from others, wherever its survey is moved and however often it is exported."""
    totals = [(name, f"{each.total_n_kg:.7g}") for name, each in record.paddocks.items()]
    return f"{record.day} {hashlib.sha256(repr(totals).encode()).hexdigest()[:16]}"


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
        table = read_log(folder / LEDGER, _COLUMNS)
        table.require("date", "field", "n_kg_ha")
        zones = _read_zones(folder / APPLIED, grounds)
        if len(zones):
            table.require("source")
        rows = pd.DataFrame(
            {
                "day": table.days(
                    "date", likely=set(pd.to_datetime(zones["date"], errors="coerce"))
                ),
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

    @cached_property
    def _marks(self) -> dict[str, str]:
        """By source, of the prescriptions that count."""
        zones = self.zones[self.zones["source"].isin(self.rows["source"])]
        return dict(zip(zones["source"], zones["prescription"], strict=True))

    def source_of(self, record: PrescriptionRecord) -> str | None:
        """Under which a prescription is recorded, if it is."""
        own = mark_of(record)
        return next((source for source, mark in self._marks.items() if mark == own), None)

    def last_of(self, survey: str, day: date | None = None) -> str | None:
        """The source that was last recorded from a survey's folder, if need be as prescribed for `day`."""
        pattern = re.compile(rf"{re.escape(PRESCRIBED + survey)}( \(\d+\))?")
        marks = reversed(self._marks.items())
        own = (
            name
            for name, mark in marks
            if pattern.fullmatch(name) and mark.startswith(str(day or ""))
        )
        return next(own, None)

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
                own = by_source.get(source, [])  # the row may have been given a new name
                own_shapes, own_rates = shapely.intersection(shapes[own], ground), rates[own]
                if shapely.area(own_shapes).sum() < (1 - _OWN_SHARE) * ground.area:
                    own_shapes, own_rates = np.array([ground]), np.array([rate])
            areas_m2 = shapely.area(own_shapes)
            mean = np.average(own_rates, weights=areas_m2)
            if abs(rate - mean) > _ROUNDING_KG_HA or not rate:
                # The user's figure, in the map's pattern.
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


def between(dressings: gpd.GeoDataFrame, first: date, end: date) -> gpd.GeoDataFrame:
    """From the `first` day, up to but not including `end`."""
    return dressings[dressings["day"].between(pd.Timestamp(first), pd.Timestamp(end), "left")]
