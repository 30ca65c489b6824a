"""The paddocks whose clover is low or falling."""

import pandas as pd

from geopipe.core.shares import Z_90
from geopipe.farming.series import Series

LOW_PERCENT = 10.0
"""Up to here the grazing rule allows nothing for clover's nitrogen."""

_LOOKING_BACK_DAYS = 380  # to the same time last year, where there is one
_LEAST_FALL = 0.02


def candidates(clover: Series, low_percent: float) -> pd.DataFrame:
    """The least clover first: each one's latest row, with `since`, `was` and the reason in `oversow`."""
    rows = clover.rows
    age_days = (rows.groupby("field")["day"].transform("max") - rows["day"]).dt.days
    recent = rows[age_days <= _LOOKING_BACK_DAYS]
    now = recent.drop_duplicates("field", keep="last")
    then = recent.drop_duplicates("field").set_index("field").loc[now["field"]].set_axis(now.index)
    change = clover.changes(now, then)
    is_low = now["value"] < low_percent / 100
    is_falling = change["change"] < -(Z_90 * change["sd"]).clip(lower=_LEAST_FALL)
    reasons = (is_low + 2 * is_falling).map({1: "low", 2: "falling", 3: "low and falling"})
    found = now.assign(since=then["day"], was=then["value"], oversow=reasons.astype(object))
    return found.dropna(subset="oversow").sort_values("value")
