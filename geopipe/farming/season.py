"""A farm's visits and records, put together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from geopipe.core.names import as_counted
from geopipe.core.units import M2_PER_HA
from geopipe.farming.grazings import on_paddocks
from geopipe.farming.growth import REPEAT, paddock_growth
from geopipe.farming.home import Farm
from geopipe.farming.nitrogen import applied_by, paddock_dressings, year_so_far
from geopipe.farming.oversowing import LOW_PERCENT, candidates
from geopipe.farming.readings import Readings
from geopipe.farming.series import Series
from geopipe.farming.settings import FarmRules
from geopipe.farming.wedge import Walk, walks_of
from geopipe.measures.declarations import CLOVER_SHARE, FEED_MASS
from geopipe.measures.registry import quantity
from geopipe.prescription.fitness import is_provisional

_KEY = ["day", "field"]
_GROWTH = [
    "growth_kg_ha_day",
    "growth_kg_ha_day_sd",
    "growth_low",
    "growth_high",
    "growth_note",
    "photos_needed",
    "growth_within_then",
]


@dataclass(frozen=True)
class Season:
    rules: FarmRules
    table: pd.DataFrame
    """`season.csv`: one row a paddock and visit."""
    walks: list[Walk]
    """Of the visits that measured dry matter."""
    oversowing: pd.DataFrame | None
    """None if no visit measured clover."""
    nitrogen: pd.DataFrame
    """By paddock, over the whole of the last visit's year."""
    year_from: date
    remarks: list[str]
    """On paddocks that were renamed, split or removed."""
    is_provisional: bool
    """Whether the last visit's cover or clover rests on a model alone."""

    @cached_property
    def latest(self) -> pd.DataFrame:
        """For each of today's paddocks, its last visit that measured cover, or else its last."""
        rows = self.table[self.table["area_ha"].notna() & self.table["growth_note"].ne(REPEAT)]
        grass = rows.dropna(subset="cutting_height_cm").drop_duplicates("field", keep="last")
        others = rows[~rows["field"].isin(grass["field"])].drop_duplicates("field", keep="last")
        return pd.concat([grass, others])

    @property
    def farm_table(self) -> pd.DataFrame:
        """`season_farm.csv`: one row a walk."""
        return pd.DataFrame([{"date": walk.day.date(), **walk.figures} for walk in self.walks])


def _with_growth(covers: Series, events: pd.DataFrame) -> pd.DataFrame:
    """Of a paddock's readings in one walk, only the surest counts."""
    rows = covers.rows.assign(walk=walks_of(covers.rows["day"]))
    ranked = rows[::-1].sort_values("own_sd", kind="stable")
    is_used = ~ranked.duplicated(["walk", "field"]).sort_index()
    rows = rows.join(paddock_growth(replace(covers, rows=covers.rows[is_used]), events))
    return rows.assign(growth_note=rows["growth_note"].where(is_used, REPEAT))


def _remarks(visits: Sequence[Readings]) -> list[str]:
    last_days = {pair: each.visit.day for each in visits for pair in each.mapped_as.items()}
    gone = {name: each.visit.day for each in visits for name in each.gone}
    return [
        f"Up to {day}, the ground of {name} was mapped {'with another outline' if was == name else f'as {was}'}. Its figures are those of the ground that it has now."
        for (name, was), day in last_days.items()
    ] + [
        f"{name}, last seen on {day}, is not a paddock of the farm now. It keeps its own figures, and is left out of the farm's."
        for name, day in gone.items()
    ]


def make_season(farm: Farm, visits: Sequence[Readings]) -> Season:
    """`visits` are in order of time."""
    paddocks, settings = farm.paddocks, farm.rules.settings
    areas_ha = paddocks.set_index("field").area / M2_PER_HA
    columns = dict.fromkeys(name for each in visits for name in each.means)
    series = {name: Series.of(visits, str(name)) for name in (*columns, FEED_MASS, CLOVER_SHARE)}
    events = on_paddocks(farm.grazings, farm.grounds, paddocks)
    covers = _with_growth(series[FEED_MASS], events)
    covers["area_ha"] = covers["field"].map(areas_ha)
    current = covers[covers["area_ha"].notna() & covers["growth_note"].ne(REPEAT)]
    walks = [Walk.on(day, own, areas_ha, events, settings) for day, own in current.groupby("walk")]
    oversowing = candidates(series[CLOVER_SHARE], settings.low_clover or LOW_PERCENT)
    oversowing = oversowing[oversowing["field"].isin(areas_ha.index)]

    rows = {name: series[name].rows.set_index(_KEY) for name in columns}
    parts = {
        f"{name}{ending}": own[part]
        for name, own in rows.items()
        for ending, part in (("", "value"), ("_sd", "sd"))
    }
    for name in columns:
        if (lead := quantity(name).follows or "") in rows:  # the same figure in other units
            parts[f"{name}_sd"] = parts[f"{lead}_sd"] * (parts[name] / parts[lead]).median()
    parts["photos"] = pd.concat([own["photos"] for own in rows.values()], axis=1).max(axis=1)
    table = pd.concat(parts, axis=1).reset_index()
    grass = covers.rename(columns={"height_cm": "cutting_height_cm"})
    grass = grass.assign(
        target_kg_ha=pd.concat([walk.wedge["target_kg_ha"] for walk in walks]) if walks else np.nan
    )
    table = table.merge(grass[[*_KEY, "cutting_height_cm", "target_kg_ha", *_GROWTH]], "left", _KEY)
    spread = paddock_dressings(farm.dressings, paddocks)
    table.insert(2, "area_ha", table["field"].map(areas_ha))
    table["n_applied_kg_ha"] = applied_by(table, spread, farm).where(table["area_ha"].notna())
    table = table.merge(oversowing[[*_KEY, "oversow"]], "left", _KEY)
    table = table.sort_values(
        _KEY, key=lambda own: own.map(as_counted) if own.name == "field" else own
    )
    last_day = visits[-1].visit.day
    return Season(
        farm.rules,
        table.assign(day=table["day"].dt.date)
        .rename(columns={"day": "date"})
        .reset_index(drop=True),
        walks,
        oversowing if len(series[CLOVER_SHARE].rows) else None,
        year_so_far(farm, spread, last_day),
        farm.year_around(last_day)[0],
        _remarks(visits),
        any(
            is_provisional(name, visits[-1].visit.summary)
            for name in (FEED_MASS, CLOVER_SHARE)
            if name in visits[-1].means
        ),
    )
