"""A few rates that a spreader can apply, within every limit."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import kmeans2

from geopipe.core.errors import GeopipeError
from geopipe.core.types import Array

_CLOSE_ENOUGH = 0.04  # of the highest rate; finer than any spreader's evenness


@dataclass(frozen=True)
class Limits:
    """All in kg N/ha."""

    lowest: float = 0.0
    highest: float = math.inf
    step: float | None = None
    spreader_minimum: float = 0.0

    def allow(self, rates: Array, usual: float) -> Array:
        """The nearest allowed rates. With no step they are whole kilograms, or the `usual` rate."""
        step = self.step or (1.0 if usual >= 10 else 0.1)
        floor = max(self.lowest, self.spreader_minimum)
        if self.step:
            top = math.floor(min(self.highest, 1e6) / step + 1e-9) * step
            floor = math.ceil(floor / step - 1e-9) * step
        else:
            top = self.highest
        if top < floor:
            if self.highest >= self.lowest > 0 and self.highest >= self.spreader_minimum:
                raise GeopipeError(
                    f"No multiple of --step {step:g} lies between the lowest and highest rates. Use a smaller step."
                )
            # A cap that leaves less than the minimum wins over it, unless the spreader cannot go so low.
            return np.full(len(rates), top if top >= self.spreader_minimum else 0.0)
        rounded = np.round(rates / step) * step
        if not self.step:
            rounded = np.where(np.abs(rates - usual) <= step / 2, usual, rounded)
        is_off = (rates < floor / 2) & (self.lowest == 0)
        return np.asarray(np.where(is_off, 0, rounded.clip(floor, top)).round(6))


def group_rates(
    rates: Array, areas: Array, most: int, step: float | None, tolerance: float = _CLOSE_ENOUGH
) -> Array:
    """A class for each rate, up to `most`: its nearest step, or else the fewest that follow closely."""
    if step:
        # A class that spanned two steps would be rounded as one, and half of it wrongly.
        steps, nearest = np.unique(np.round(rates / step), return_inverse=True)
        if len(steps) <= most:
            return nearest
    classes = np.zeros(len(rates), int)
    for count in range(2, most + 1):
        if (
            np.average((class_means(classes, rates, areas)[classes] - rates) ** 2, weights=areas)
            <= (tolerance * rates.max()) ** 2
        ):
            break
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "One of the clusters is empty")
            _, classes = kmeans2(
                rates, np.linspace(rates.min(), rates.max(), count), minit="matrix"
            )
    return classes


def class_means(classes: Array, rates: Array, areas: Array) -> Array:
    return np.asarray(np.bincount(classes, rates * areas) / np.bincount(classes, areas).clip(1e-12))


def typical_rate(rates: Array, areas: Array, base_rate: float) -> float:
    """The mean, or the median where that is close: a zone mostly due nothing should get nothing."""
    mean = float(np.average(rates, weights=areas))
    median = float(np.quantile(rates, 0.5, weights=areas, method="inverted_cdf"))
    return median if abs(median - mean) <= _CLOSE_ENOUGH * base_rate else mean
