"""A few rates that a spreader can apply, within every limit."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from geopipe.core.errors import GeopipeError
from geopipe.core.types import Array

_LEVELS = 40
_CLOSE_ENOUGH = 0.04  # of the highest rate; finer than any spreader's evenness


@dataclass(frozen=True)
class Limits:
    """All are doses."""

    lowest: float = 0.0
    highest: float = math.inf
    step: float | None = None
    spreader_minimum: float = 0.0
    grain: float = 1.0

    def allow(self, rates: Array, usual: float) -> Array:
        """The nearest allowed rates. With no step they are multiples of `grain`, or the `usual` rate."""
        step = self.step or self.grain
        floor = max(self.lowest, self.spreader_minimum)
        if self.step:
            top = math.floor(min(self.highest, 1e9) / step + 1e-9) * step
            floor = math.ceil(floor / step - 1e-9) * step
        else:
            top = self.highest
        if top < floor:
            if self.highest >= self.lowest > 0 and self.highest >= self.spreader_minimum:
                raise GeopipeError(
                    f"No multiple of `step` {step:g} lies between the lowest and highest rates. Use a smaller step."
                )
            # A cap that leaves less than the minimum wins over it, unless the spreader cannot go so low.
            return np.full(len(rates), top if top >= self.spreader_minimum else 0.0)
        rounded = np.round(rates / step) * step
        if not self.step:
            rounded = np.where(np.abs(rates - usual) <= step / 2, usual, rounded)
        is_off = (rates < floor / 2) & (self.lowest == 0)
        return np.asarray(np.where(is_off, 0, rounded.clip(floor, top)).round(6))


def group_rates(rates: Array, areas: Array, most: int, step: float | None) -> Array:
    """A class for each rate, up to `most`: its nearest step, or else the fewest that follow closely."""
    if step:
        # A class that spanned two steps would be rounded as one, and half of it wrongly.
        steps, nearest = np.unique(np.round(rates / step), return_inverse=True)
        if len(steps) <= most:
            return nearest
    grain = max(rates.max(), 1e-9) / _LEVELS
    levels, level_of = np.unique((rates / grain).round(), return_inverse=True)
    level_areas = np.bincount(level_of, areas)
    classes = np.zeros(len(rates), int)
    for count in range(2, most + 1):
        misses = class_means(classes, rates, areas)[classes] - rates
        if np.average(misses**2, weights=areas) <= (_CLOSE_ENOUGH * rates.max()) ** 2:
            break
        kept = fewest_rates(levels, level_areas, np.full(len(levels), np.inf), count)
        classes = np.unique(kept, return_inverse=True)[1][level_of]
    return classes


def class_means(classes: Array, rates: Array, areas: Array) -> Array:
    return np.asarray(np.bincount(classes, rates * areas) / np.bincount(classes, areas).clip(1e-12))


def typical_rate(rates: Array, areas: Array, base_rate: float) -> float:
    """The mean, or the median where that is close: a zone mostly due nothing should get nothing."""
    mean = float(np.average(rates, weights=areas))
    median = float(np.quantile(rates, 0.5, weights=areas, method="inverted_cdf"))
    return median if abs(median - mean) <= _CLOSE_ENOUGH * base_rate else mean


def fewest_rates(
    rates: Array, areas: Array, highest: Array, most: int, fixed: Collection[float] = ()
) -> Array:
    """Drop the rates that are least missed until `most` are left, with `fixed` ones the last to go.

    Their ground gets the nearest of the others that is not above its own `highest`.
    """
    listed = np.unique(rates)
    misses = np.where(listed > highest[:, None] + 1e-6, np.inf, (listed - rates[:, None]) ** 2)
    while len(listed) > max(most, 1):
        nearest, (best, second) = misses.argmin(axis=1), np.sort(misses, axis=1)[:, :2].T
        costs = np.bincount(nearest, (areas + 1e-9) * (second - best), len(listed))
        dropped = np.lexsort((costs, np.isin(listed, list(fixed)), np.isinf(costs)))[0]
        listed, misses = np.delete(listed, dropped), np.delete(misses, dropped, axis=1)
    return np.asarray(listed[misses.argmin(axis=1)])
