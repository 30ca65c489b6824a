"""A farm's folder, as it is now."""

import os
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import geopandas as gpd
import pandas as pd
from pyproj import CRS

from geopipe.core.errors import GeopipeError, OutputFolderError, UnreadableFileError
from geopipe.core.files import read_text
from geopipe.core.folder import settle
from geopipe.core.geodesy import WGS84, metric_crs
from geopipe.core.manifest import read_manifest
from geopipe.core.notes import collecting
from geopipe.core.records import write_json
from geopipe.core.sources import Source
from geopipe.farming.grazings import read_grazings
from geopipe.farming.history import HISTORY, Grounds, History
from geopipe.farming.ledger import Ledger, between
from geopipe.farming.settings import FarmRules
from geopipe.prescription.attributes import recognise
from geopipe.prescription.exclusions import exclusion_table
from geopipe.survey.boundaries import read_areas
from geopipe.survey.evidence.home import EXCLUSIONS, Evidence
from geopipe.survey.fields import without_overlaps

SETTINGS, FIELDS = "farm.toml", "fields.gpkg"
MOST_PADDOCKS = 5000
_MOST_SPAN_DEG = 3


def read_paddocks(source: Source, crs: CRS | None = None) -> gpd.GeoDataFrame:
    """In `crs`, or else in their UTM zone."""
    paddocks = read_areas(source, WGS84, "field")
    west, south, east, north = paddocks.total_bounds
    if len(paddocks) > MOST_PADDOCKS or max(east - west, north - south) > _MOST_SPAN_DEG:
        raise GeopipeError(
            f"{source} holds over {MOST_PADDOCKS:,} paddocks, or some that lie hundreds of kilometres apart. Give one farm's."
        )
    numbers = pd.to_numeric(paddocks["field"], errors="coerce").dropna()
    if len(alike := paddocks["field"][numbers.index[numbers.duplicated(keep=False)]]):
        raise GeopipeError(
            f"A spreadsheet would turn the paddock names {', '.join(alike[:4])} of {source} into the same number, and mix their records. Put a letter before them."
        )
    # The column that the names came from would look like the one to edit.
    copies = [
        name
        for name in paddocks.columns[1:]
        if paddocks[name].astype(str).eq(paddocks["field"]).all() and not recognise([name])
    ]
    paddocks = paddocks.drop(columns=copies)
    return without_overlaps(paddocks.to_crs(crs or metric_crs(None, west, south)))


def refuse_as_output(folder: Path) -> None:
    if (folder / SETTINGS).exists():
        raise OutputFolderError(
            f"{folder} is a farm. Give each survey a folder inside it, such as {folder / str(date.today())}."
        )


@dataclass(frozen=True)
class Farm:
    folder: Path

    @classmethod
    def at(cls, folder: Path) -> Farm:
        settle(folder)
        if not (folder / SETTINGS).is_file():
            raise GeopipeError(f"{folder} is not a farm. Make it one with `geopipe farm`.")
        return cls(folder)

    @classmethod
    def around(cls, survey: Path) -> Farm | None:
        """The farm in which a survey's folder lies, at any depth."""
        settle(survey)
        for folder in (*Path(os.path.abspath(survey)).parents, *survey.resolve().parents):
            if (folder / SETTINGS).is_file():
                return cls(folder)
        return None

    def name_of(self, survey: Path) -> str:
        own, farm = Path(os.path.abspath(survey)), Path(os.path.abspath(self.folder))
        if not own.is_relative_to(farm):
            own, farm = own.resolve(), farm.resolve()
        return own.relative_to(farm).as_posix()

    @cached_property
    def rules(self) -> FarmRules:
        return FarmRules.parse(read_text(self.folder / SETTINGS), str(self.folder / SETTINGS))

    @cached_property
    def _stored_history(self) -> History | None:
        path = self.folder / HISTORY
        return History.read(path) if path.exists() else None

    @property
    def boundary(self) -> Path:
        if not (path := self.folder / FIELDS).exists():
            raise UnreadableFileError(f"{path} is missing. Run `geopipe farm` with `boundary`.")
        return path

    @cached_property
    def paddocks(self) -> gpd.GeoDataFrame:
        stored = self._stored_history
        with collecting():
            return read_paddocks(self.boundary, CRS(stored.crs) if stored else None)

    def _history(self, last_days: dict[str, date]) -> History:
        stored = self._stored_history or History(crs=self.paddocks.crs.to_string())
        return stored.with_current(self.paddocks, last_days)

    @cached_property
    def _names(self) -> Grounds:
        """Enough to read the records, whose days then settle the outlines."""
        return Grounds(self._history({}), self.paddocks.crs)

    @cached_property
    def ledger(self) -> Ledger:
        _ = self.rules  # which refuses a ledger of a later format
        return Ledger.read(self.folder, self._names)

    @cached_property
    def grazings(self) -> pd.DataFrame:
        return read_grazings(self.folder, self._names)

    @cached_property
    def history(self) -> History:
        """Kept up to date by every command that reads it, since paddocks are edited in QGIS too."""
        records = [self.ledger.rows]
        with suppress(GeopipeError):  # only `season` needs these, and it names the fault
            records.append(self.grazings)
        days = pd.concat(records).groupby("field")["day"].max()
        history = self._history({str(name): day.date() for name, day in days.items()})
        if history != self._stored_history:
            partial = self.folder / f".{uuid.uuid4().hex}.partial"
            with suppress(OSError):  # a farm that is read-only has not changed either
                write_json(partial, history)
                partial.replace(self.folder / HISTORY)
        return history

    @cached_property
    def grounds(self) -> Grounds:
        return Grounds(self.history, self.paddocks.crs)

    @cached_property
    def dressings(self) -> gpd.GeoDataFrame:
        return self.ledger.dressings(self.grounds)

    def strangers(self, names: Iterable[str]) -> list[str]:
        """Those that none of its paddocks has ever had."""
        return sorted(set(names) - {each.field for each in self.history.outlines})

    def year_around(self, day: date) -> tuple[date, date]:
        """The first day of the cap's year, and that of the next."""
        first = self.rules.year_starts.last_before(day)
        return first, first.replace(year=first.year + 1)

    def dressings_in_year(self, day: date) -> gpd.GeoDataFrame:
        """Those after `day` count too."""
        return between(self.dressings, *self.year_around(day))

    def exclusions(self, crs: CRS) -> gpd.GeoDataFrame:
        """A buffer that is narrower than the preset's is widened to it."""
        if (stored := Evidence(self.folder).exclusions) is None:
            if EXCLUSIONS in read_manifest(self.folder):
                raise UnreadableFileError(
                    f"{self.folder / EXCLUSIONS} is missing. Put it back, or run `geopipe farm` with `clear_exclusions`."
                )
            return exclusion_table("", 0, [], crs)
        stored = stored.to_crs(crs)
        short_m = (
            (self.rules.buffer_m - stored["buffer_m"]).where(stored["buffer_m"] > 0, 0).clip(0)
        )
        widened = stored.make_valid(method="structure")
        widened[short_m > 0] = widened.buffer(1.002 * short_m)[short_m > 0]
        return stored.assign(buffer_m=stored["buffer_m"] + short_m).set_geometry(widened)
