"""What the ledger adds up to on each of today's paddocks."""

from datetime import date

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.geometry import areas_within
from geopipe.core.names import as_counted
from geopipe.core.units import M2_PER_HA
from geopipe.farming.home import Farm
from geopipe.prescription.attributes import Attributes, recognise
from geopipe.prescription.headroom import Headroom

_NO_CAP = 1e6


def paddock_dressings(dressings: gpd.GeoDataFrame, paddocks: gpd.GeoDataFrame) -> pd.DataFrame:
    """Each one's `day`, `field`, and `n_kg_ha` as a mean over that paddock."""
    shapes, grounds = dressings.geometry.to_numpy(), paddocks.geometry.to_numpy()
    shape, paddock = paddocks.sindex.query(shapes)
    shared_m2 = areas_within(shapes[shape], grounds[paddock])
    own = pd.DataFrame(dressings[["day", "n_kg_ha"]]).iloc[shape]
    return own.assign(
        field=paddocks["field"].to_numpy(object)[paddock],
        n_kg_ha=own["n_kg_ha"] * shared_m2 / shapely.area(grounds[paddock]),
    )


def applied_by(table: pd.DataFrame, spread: pd.DataFrame, farm: Farm) -> pd.Series[float]:
    """In the cap's year, up to and including each row's day."""
    applied = pd.Series(0.0, table.index)
    for own in table.groupby("day").groups.values():
        day = table["day"][own[0]]
        since = spread[spread["day"].between(pd.Timestamp(farm.year_around(day.date())[0]), day)]
        applied[own] = table["field"][own].map(since.groupby("field")["n_kg_ha"].sum()).fillna(0)
    return applied


def year_so_far(farm: Farm, spread: pd.DataFrame, day: date) -> pd.DataFrame:
    """By paddock: `area_ha`, `mean_kg_ha`, `most_kg_ha`, and `cap_kg_ha` or NaN. Their attributes count too."""
    dressings, meanings = farm.dressings_in_year(day), recognise(farm.paddocks.columns)
    sums = spread[spread.index.isin(dressings.index)].groupby("field")["n_kg_ha"].sum()
    rows = {}
    for row in farm.paddocks.to_dict("records"):
        name, ground = row["field"], row["geometry"]
        own = Attributes(name, row, meanings)
        besides = sum(own.rates("slurry_n")) + max(own.rates("n_applied"), default=0)
        least_left = Headroom.of(ground, _NO_CAP, dressings).least_on(np.array([ground]))[0]
        caps = (*own.rates("yearly_cap"), farm.rules.settings.yearly_cap)
        rows[name] = {
            "area_ha": ground.area / M2_PER_HA,
            "mean_kg_ha": besides + sums.get(name, 0),
            "most_kg_ha": besides + _NO_CAP - least_left,
            "cap_kg_ha": min((each for each in caps if each is not None), default=np.nan),
        }
    return pd.DataFrame.from_dict(
        {name: rows[name] for name in sorted(rows, key=as_counted)}, "index"
    )
