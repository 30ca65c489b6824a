"""`grazings.csv`: when paddocks were grazed, cut, or closed for silage."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.geometry import areas_within
from geopipe.core.names import DATE_COLUMN, FIELD_COLUMN
from geopipe.core.tables import plain_name
from geopipe.farming.history import Grounds
from geopipe.farming.logs import read_log

GRAZINGS = "grazings.csv"
NEW_GRAZINGS = "date,field,event,until\n"
GRAZED, CUT, CLOSED = "grazed", "cut", "closed"

_CLOSED_SHARE, _GRAZED_SHARE = 0.5, 0.1  # of a paddock whose fences have moved since
_COLUMNS = {
    "date": (*DATE_COLUMN["date"], "date_grazed"),
    **FIELD_COLUMN,
    "event": ("kind", "type", "what", "action"),
    "until": ("date_out", "to", "end"),
}
_SPELLINGS = {
    **dict.fromkeys(("", "graze", "grazed", "grazing"), GRAZED),
    **dict.fromkeys(("cut", "mown", "mowed", "silage", "hay", "baled", "topped", "topping"), CUT),
    **dict.fromkeys(("closed", "close", "closedforsilage", "reseed", "reseeding"), CLOSED),
}


def read_grazings(folder: Path, grounds: Grounds) -> pd.DataFrame:
    """By line: `day`, `until`, `field` and `event`."""
    if not (folder / GRAZINGS).exists():
        days = pd.Series([], dtype="datetime64[us]")
        return pd.DataFrame({"day": days, "until": days, "field": "", "event": ""})
    table = read_log(folder / GRAZINGS, _COLUMNS)
    table.require("date", "field")
    typed = table.cells.get("event", pd.Series("", table.cells.index))
    rows = pd.DataFrame(
        {
            "day": table.days("date", ["until"]),
            "until": table.days("until" if "until" in table else "date", ["date"]),
            "field": grounds.names_in(table),
            "event": typed.map(lambda text: _SPELLINGS.get(plain_name(text))),
        }
    )
    table.refuse(rows["day"].isna(), "date", "but each row needs its day")
    table.refuse(rows["until"] < rows["day"], "until", "which is before its date")
    table.refuse(rows["event"].isna(), "event", f"but must be {GRAZED}, {CUT} or {CLOSED}")
    grounds.refuse_unknown(table, rows["field"].isna())
    if "until" not in table:
        rows["until"] = rows["until"].mask(rows["event"] == CLOSED)
    return rows


def on_paddocks(rows: pd.DataFrame, grounds: Grounds, paddocks: gpd.GeoDataFrame) -> pd.DataFrame:
    """A row for each of today's paddocks that an event was on. One stays closed until it is next used."""
    shapes = [grounds.of(name, day.date()) for name, day in rows[["field", "day"]].to_numpy()]
    events = np.array(shapes, object)
    event, paddock = paddocks.sindex.query(events)
    own = paddocks.geometry.to_numpy()[paddock]
    shares = areas_within(own, events[event]) / shapely.area(own)
    is_on = shares > np.where(rows["event"].iloc[event] == CLOSED, _CLOSED_SHARE, _GRAZED_SHARE)
    found = rows.iloc[event[is_on]].assign(field=paddocks["field"].to_numpy()[paddock[is_on]])
    found = found.sort_values("day", kind="stable", ignore_index=True)
    is_closed = found["event"] == CLOSED
    next_use = found["day"].mask(is_closed).groupby(found["field"]).bfill()
    reopened = (next_use - pd.Timedelta(days=1)).fillna(pd.Timestamp.max.floor("D"))
    return found.assign(until=found["until"].fillna(reopened.where(is_closed, found["day"])))
