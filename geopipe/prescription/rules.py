"""Rules: how a mapped quantity scales the base rate."""

import calendar
import math
from datetime import date
from pathlib import Path
from statistics import NormalDist
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from geopipe.core.errors import GeopipeError
from geopipe.core.settings import Settings, find_preset
from geopipe.core.shares import share_at
from geopipe.core.tables import plain_name
from geopipe.core.types import Array
from geopipe.measures.registry import quantity

PRESETS = Path(__file__).parent / "rule_presets"
_MIDDLE_THIRD_Z = NormalDist().inv_cdf(2 / 3)


def _ends(values: Array) -> tuple[float, float] | None:
    """A field's low and high; None for an even one."""
    low, high = np.nanpercentile(values, [5, 95]) if np.isfinite(values).any() else (0, 0)
    return None if math.isclose(low, high, rel_tol=0.02, abs_tol=1e-6) else (low, high)


class OtherHeight(Settings):
    """The target for covers that are measured from another height."""

    cutting_height_cm: tuple[float, float]
    """From, and to."""
    target_kg_dm_ha: float = Field(gt=0)


class Feed(Settings):
    """Nitrogen to grow what the sward is short of, up to the base rate."""

    target_kg_dm_ha: float = Field(gt=0)
    response_kg_dm_per_kg_n: float = Field(gt=0)
    other_heights: tuple[OtherHeight, ...] = ()


class Inspect(Settings):
    """Flag ground below a value, or below a higher one where the stand is also uneven."""

    below: float
    or_uneven_below: float
    uneven_spacing_cv: float = Field(gt=0)


class Rule(Settings):
    format_version: Literal[1] = 1
    name: str
    source: str
    basis: str
    column: str
    crops: tuple[str, ...] = ()
    """The names of the crop that it is for; any crop if there is none."""
    months: tuple[int, ...] = tuple(range(1, 13))
    """When it holds in the northern hemisphere. In the southern, six months later."""
    points: tuple[tuple[float, float], ...] = ()
    """(value, share of the base rate), joined by straight lines and level beyond the ends."""
    relative: bool = False
    """Whether the points' values are shares of the way from the field's low to its high."""
    feed: Feed | None = None
    is_zoned: bool = False
    """Whether the user gives the column, and a rate for each of its zones."""
    rates: tuple[float, ...] = ()
    is_spot: bool = False
    """Whether it is the whole base rate on a target, and nothing elsewhere."""
    cutting_height_cm: float | None = None
    inspect: Inspect | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        values = [value for value, _ in self.points]
        bounds = quantity(self.column)
        low, high = (0, 1) if self.relative else (bounds.low, bounds.high)
        if bool(self.feed) + bool(self.points) + self.is_zoned + self.is_spot != 1:
            raise ValueError("give either points or a [feed] table")
        if values != sorted(set(values)) or not all(low <= value <= high for value in values):
            raise ValueError(f"the points' values must rise, within {low:g} to {high:g}")
        if not all(0 <= share <= 3 for _, share in self.points):
            raise ValueError(
                "each point's share of the base rate must be from 0 to 3, not a percentage"
            )
        if not self.months or not all(1 <= month <= 12 for month in self.months):
            raise ValueError("months must be numbers from 1 to 12")
        if (
            bounds.is_cut
            and not (self.relative or self.is_zoned)
            and self.cutting_height_cm is None
        ):
            raise ValueError("a rule on dry matter must state its cutting_height_cm")
        return self

    def at_height(self, height_cm: float | None) -> Rule:
        """With the target for covers that are cut at that height, if it has one."""
        if self.feed is None or height_cm is None or height_cm == self.cutting_height_cm:
            return self
        for other in self.feed.other_heights:
            if min(other.cutting_height_cm) <= height_cm <= max(other.cutting_height_cm):
                feed = self.feed.model_copy(update={"target_kg_dm_ha": other.target_kg_dm_ha})
                return self.model_copy(update={"feed": feed, "cutting_height_cm": height_cm})
        return self

    def suits(self, crop: str) -> bool:
        return not self.crops or any(plain_name(name) in plain_name(crop) for name in self.crops)

    def season(self, latitude: float) -> list[int]:
        return [(month + 5) % 12 + 1 if latitude < 0 else month for month in self.months]

    def check_date(self, day: date, latitude: float) -> None:
        months = self.season(latitude)
        if day.month not in months:
            names = ", ".join(calendar.month_abbr[month] for month in months)
            raise GeopipeError(
                f"The rule {self.name} holds here only in {names}, not on {day}. Give the spreading day with `date`, or spread the base rate evenly."
            )

    def _curve(self, values: Array, base_kg_ha: float) -> Array:
        if self.feed:
            return np.asarray(
                ((self.feed.target_kg_dm_ha - values) / self.feed.response_kg_dm_per_kg_n).clip(
                    0, base_kg_ha
                )
            )
        knots, shares = np.array(self.points).T
        return np.asarray(base_kg_ha * np.interp(values, knots, shares))

    def highest_kg_ha(self, base_kg_ha: float) -> float:
        return max([base_kg_ha, *self.rates, *(base_kg_ha * share for _, share in self.points)])

    def rates_kg_ha(
        self, values: Array, sd: Array, base_kg_ha: float, typical: Array | None = None
    ) -> Array:
        """NaN where there is no estimate. Of the rates for the middle third of its likely values, the one nearest the base rate.

        A relative rule takes the field's low and high from the values that are `typical`, unless those are even.
        """
        is_share = (quantity(self.column).low, quantity(self.column).high) == (
            0,
            1,
        ) and not self.relative
        if self.relative:
            ends = _ends(values if typical is None else values[typical]) or _ends(values)
            if ends is None:
                return np.where(np.isnan(values), np.nan, self._curve(np.array(0.5), base_kg_ha))
            low, high = ends
            values, sd = (values - low) / (high - low), sd / (high - low)
        sd = np.nan_to_num(sd)
        ends_z = (-_MIDDLE_THIRD_Z, _MIDDLE_THIRD_Z)
        likely = [
            values,
            *(share_at(values, sd, z) if is_share else values + z * sd for z in ends_z),
        ]
        rates = np.array([self._curve(each, base_kg_ha) for each in likely])
        return np.asarray(np.clip(base_kg_ha, rates.min(axis=0), rates.max(axis=0)))

    def needs_inspection(self, cells: pd.DataFrame) -> pd.Series[bool]:
        if self.inspect is None:
            return pd.Series(False, cells.index)
        is_uneven = cells.get("spacing_cv", 0) > self.inspect.uneven_spacing_cv
        values = cells[self.column]
        return (values < self.inspect.below) | (is_uneven & (values < self.inspect.or_uneven_below))


def load_rule(name_or_path: str | Path, column: str | None = None) -> Rule:
    rule = Rule.read(find_preset(name_or_path, PRESETS, "rule"))
    if rule.is_zoned and not column:
        raise GeopipeError(f"The rule {rule.name} needs the `column` to divide, such as ndvi.")
    if column and column != rule.column and not (rule.relative or rule.is_zoned or rule.is_spot):
        raise GeopipeError(
            f"The rule {rule.name} is made for {rule.column}. With `column` use zones, more-where-low or more-where-high."
        )
    return rule.model_copy(update={"column": column or rule.column})


def preset_table() -> pd.DataFrame:
    paths = sorted(PRESETS.glob("*.toml"))
    return pd.DataFrame(
        [
            Rule.read(path).model_dump(include={"name", "column", "basis", "source", "months"})
            | {"path": path}
            for path in paths
        ]
    )
