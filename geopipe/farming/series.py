"""Each paddock's readings through time, and how sure the change between two of them is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geopipe.farming.readings import Readings


@dataclass(frozen=True)
class Series:
    visits: Sequence[Readings]
    column: str
    rows: pd.DataFrame
    """One a paddock and day, in order of time: `day`, `field`, `visit` by position, `value`, `own_sd`,
    `level_sd`, `photo_sd`, `photos` and `height_cm`."""

    @classmethod
    def of(cls, visits: Sequence[Readings], column: str) -> Series:
        """Of two surveys of a paddock on one day, the surer is used."""
        names = (
            "day",
            "field",
            "visit",
            "value",
            "own_sd",
            "level_sd",
            "photo_sd",
            "photos",
            "height_cm",
        )
        parts = []
        for number, each in enumerate(visits):
            if column in each.means:
                values, level = each.means[column].to_numpy(), each.level(column)
                parts.append(
                    np.broadcast_arrays(
                        np.datetime64(each.visit.day, "us"),
                        each.means.index.to_numpy(object),
                        number,
                        values,
                        each.own_sd[column].to_numpy(),
                        level.sd(values),
                        each.photo_sd[column].to_numpy(),
                        each.photos.to_numpy(),
                        level.cutting_height_cm or 0.0,
                    )
                )
        columns = map(np.concatenate, zip(*parts, strict=True))
        rows = pd.DataFrame(dict(zip(names, columns, strict=False)), columns=names)
        rows = rows.astype(dict.fromkeys(names[2:], float) | {"day": "datetime64[us]"})
        rows = rows.assign(sd=np.hypot(rows["own_sd"], rows["level_sd"])).dropna(subset="value")
        rows = rows.sort_values(["day", "sd"], kind="stable").drop_duplicates(["day", "field"])
        return cls(visits, column, rows.reset_index(drop=True))

    def changes(self, now: pd.DataFrame, then: pd.DataFrame) -> pd.DataFrame:
        """Between rows on one index: `days`, `change`, and its error's `own_sd`, `level_sd` and `sd`."""
        level_sd, values, earlier = (
            np.zeros(len(now)),
            now["value"].to_numpy(),
            then["value"].to_numpy(),
        )
        pairs = pd.DataFrame({"now": now["visit"], "then": then["visit"]}).astype(int)
        for own in pairs.groupby(["now", "then"]).indices.values():
            later, before = (
                self.visits[each].level(self.column) for each in pairs.to_numpy()[own[0]]
            )
            level_sd[own] = later.change_sd(values[own], before, earlier[own])
        own_sd = np.hypot(now["own_sd"], then["own_sd"])
        return pd.DataFrame(
            {
                "days": (now["day"] - then["day"]).dt.days,
                "change": now["value"] - then["value"],
                "own_sd": own_sd,
                "level_sd": level_sd,
                "sd": np.hypot(own_sd, level_sd),
            }
        )
