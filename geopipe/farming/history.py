"""Every outline that each paddock's name has stood for, so that old records keep their ground."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Literal

import geopandas as gpd
import pandas as pd
import shapely
from pyproj import CRS

from geopipe.core.geodesy import reproject
from geopipe.core.names import Names
from geopipe.core.settings import Settings
from geopipe.core.tables import Table

HISTORY = "paddock_history.json"
_SAME_GROUND_M2 = 1.0
_EVERY_PADDOCK = {"all", "whole farm", "all paddocks", "all fields"}


class Outline(Settings):
    field: str
    wkt: str
    sure_until: date = date.min
    """The day of its last record, while it was known to be in use."""
    until: date | None = None
    """When it was found changed or gone, or that of a later record. Those between may be of either outline."""


class History(Settings):
    format_version: Literal[1] = 1
    crs: str
    outlines: tuple[Outline, ...] = ()

    def with_current(self, paddocks: gpd.GeoDataFrame, last_days: Mapping[str, date]) -> History:
        """`last_days` has the latest record of each name."""
        now = dict(zip(paddocks["field"], paddocks.to_crs(self.crs).geometry, strict=True))
        outlines = []
        for outline in self.outlines:
            day = max(outline.sure_until, last_days.get(outline.field, date.min))
            if outline.until is None:
                ground = now.get(outline.field)
                is_same = ground and (ground ^ shapely.from_wkt(outline.wkt)).area < _SAME_GROUND_M2
                outline = outline.model_copy(
                    update={"sure_until": day} if is_same else {"until": max(day, date.today())}
                )
            outlines.append(outline)
        in_use = {outline.field for outline in outlines if outline.until is None}
        outlines += [
            Outline(field=name, wkt=shapely.to_wkt(ground, 4))
            for name, ground in now.items()
            if name not in in_use
        ]
        return self.model_copy(update={"outlines": tuple(outlines)})


@dataclass(frozen=True)
class Grounds:
    """What ground a name meant on a day."""

    history: History
    crs: CRS

    @cached_property
    def _outlines(self) -> dict[str, list[tuple[Outline, shapely.Geometry]]]:
        found: dict[str, list[tuple[Outline, shapely.Geometry]]] = {}
        stored = CRS(self.history.crs)
        for outline in self.history.outlines:
            ground = shapely.from_wkt(outline.wkt)
            ground = ground if stored == self.crs else reproject(ground, stored, self.crs)
            found.setdefault(outline.field, []).append((outline, ground))
        return found

    @cached_property
    def _whole_farm(self) -> shapely.Geometry:
        return shapely.union_all([each for own in self._outlines.values() for _, each in own])

    def names_in(self, table: Table) -> pd.Series[str | None]:
        """Each row's paddock, now or in the past; empty for the whole farm, and null for none."""
        names, typed = Names(self._outlines), table.cells["field"]
        whole = dict.fromkeys(_EVERY_PADDOCK, "")
        found = {each: names.find(each) or whole.get(each.casefold()) for each in typed.unique()}
        return typed.map(found).astype(object)

    def refuse_unknown(self, table: Table, is_unknown: pd.Series[bool]) -> None:
        example = self.history.outlines[-1].field
        table.refuse(
            is_unknown,
            "field",
            f"which is no paddock of this farm; they have names such as '{example}'",
        )

    def of(self, name: str, day: date) -> shapely.Geometry:
        if not name:
            return self._whole_farm
        own, found = self._outlines[name], []
        for outline, ground in own:
            if outline is own[-1][0] or day <= (outline.until or date.max):
                found.append(ground)
                if day <= outline.sure_until:
                    break
        return found[0] if len(found) == 1 else shapely.union_all(found)
