"""Growth between a paddock's visits, where it was left to grow."""

import numpy as np
import pandas as pd

from geopipe.core.shares import Z_90
from geopipe.farming.grazings import CLOSED
from geopipe.farming.series import Series

FELL = "fell, so grazed or cut"
NOISE = "too small to tell from noise"
OTHER_HEIGHT = "measured from another height"
REPEAT = "a surer reading of this walk is used"
LONG_GAP = "too long since the last visit"

_LONGEST_GAP_DAYS = 60
_GOOD_KG_HA_DAY = 20.0
"""An interval of this much each way is narrow enough to budget with."""
_NEGLIGIBLE_KG_HA_DAY = 10.0


def _recorded(now: pd.DataFrame, then: pd.DataFrame, events: pd.DataFrame) -> pd.Series[str]:
    """Stock on the day of a visit may have come before it or after, so both intervals are lost."""
    spans = now[["field", "day"]].assign(since=then["day"]).reset_index(names="row")
    both = spans.merge(events[events["event"] != CLOSED], on="field", suffixes=("", "_event"))
    both = both[(both["day_event"] <= both["day"]) & (both["until"] >= both["since"])]
    return both.groupby("row")["event"].last().reindex(now.index).astype(object)


def _photos_needed(now: pd.DataFrame, then: pd.DataFrame, change: pd.DataFrame) -> pd.DataFrame:
    """For a good interval, or else until the photos' part is half of the rest, which they cannot narrow."""
    one_photo = now["photo_sd"] ** 2 + then["photo_sd"] ** 2
    by_photos = sum(each["photo_sd"] ** 2 / each["photos"].clip(lower=1) for each in (now, then))
    rest = (change["sd"] ** 2 - by_photos).clip(lower=0)
    allowed = np.maximum((_GOOD_KG_HA_DAY * change["days"] / Z_90) ** 2 - rest, rest / 2)
    needed = np.ceil(one_photo / allowed).where(by_photos > allowed)
    within = Z_90 * np.sqrt(rest + one_photo / needed) / change["days"]
    return pd.DataFrame({"photos_needed": needed, "growth_within_then": within})


def paddock_growth(covers: Series, events: pd.DataFrame) -> pd.DataFrame:
    """On the index of `covers.rows`. `rate` is there even where `growth_kg_ha_day` is withheld as noise."""
    then = covers.rows.groupby("field").shift().dropna(subset="value")
    now = covers.rows.loc[then.index]
    change = covers.changes(now, then)
    rate, within = change["change"] / change["days"], Z_90 * change["sd"] / change["days"]
    why = _recorded(now, then, events)
    for reason, holds in {
        OTHER_HEIGHT: now["height_cm"] != then["height_cm"],
        FELL: rate < -within - 1e-9,
        LONG_GAP: change["days"] > _LONGEST_GAP_DAYS,
    }.items():
        why = why.mask(why.isna() & holds, reason)
    is_noise = (rate <= within) & (within > _NEGLIGIBLE_KG_HA_DAY)
    figures = pd.DataFrame(
        {
            "growth_kg_ha_day": rate.mask(is_noise),
            "growth_kg_ha_day_sd": within / Z_90,
            "growth_low": rate - within,
            "growth_high": rate + within,
            "rate": rate,
            "days": change["days"],
            "rate_own_sd": change["own_sd"] / change["days"],
            "rate_level_sd": change["level_sd"] / change["days"],
        }
    ).join(_photos_needed(now, then, change))
    figures = figures.where(why.isna(), axis=0)
    return figures.assign(growth_note=why.mask(why.isna() & is_noise, NOISE)).reindex(
        covers.rows.index
    )
