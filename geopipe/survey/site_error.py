"""The error that a whole survey shares, and how much of it two visits have in common."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from geopipe.core.types import Array
from geopipe.inference.card import ErrorModel
from geopipe.measures.registry import owner, quantity
from geopipe.survey.fit import Fit
from geopipe.survey.summary import Summary

# Assumed, not measured: no farm's swards have been photographed and weighed week after week.
_KEPT_A_MONTH, _MOST_KEPT = 0.9, 0.97
_NO_ERROR = ErrorModel(floor=0)


def bias_kept(days: float | None) -> float:
    """The correlation of the model's bias on one farm between two visits."""
    return 0.0 if days is None else float(min(_KEPT_A_MONTH ** (abs(days) / 30), _MOST_KEPT))


def model_of(summary: Summary, column: str) -> str | None:
    """What tells the network that made a column from another."""
    kind = owner(column)
    used = summary.models.get(kind.name) if kind else None
    return used.sha256 if used else None


@dataclass(frozen=True)
class Level:
    """How far all of one survey's values of a column may be off together."""

    summary: Summary
    column: str

    @property
    def error(self) -> ErrorModel:
        return self.summary.errors.get(self.column, _NO_ERROR)

    @property
    def fit(self) -> Fit | None:
        """The correction in force."""
        fit = self.summary.calibration.get(self.column)
        return fit if fit and fit.is_applied else None

    @property
    def cutting_height_cm(self) -> float | None:
        return self.summary.cutting_height_cm if quantity(self.column).is_cut else None

    def model_sd(self, values: ArrayLike) -> Array:
        """Before any correction."""
        return np.asarray(self.error.site_share * self.error.total_sd(np.asarray(values, float)))

    def sd(self, values: ArrayLike) -> Array:
        fit = self.fit
        return np.full(np.shape(values), fit.level_sd) if fit else self.model_sd(values)

    def change_sd(self, values: ArrayLike, earlier: Level, earlier_values: ArrayLike) -> Array:
        """The shared error of these values less an earlier survey's."""
        fit, days = self.fit, (self.summary.visit.day, earlier.summary.visit.day)
        is_alike = (
            model_of(self.summary, self.column) == model_of(earlier.summary, self.column)
            and (fit is None) == (earlier.fit is None)
            and not (fit and fit.own_samples)
        )
        kept = bias_kept((days[0] - days[1]).days if days[0] and days[1] else None)
        if not is_alike:
            return np.asarray(np.hypot(self.sd(values), earlier.sd(earlier_values)))
        now, then = self.model_sd(values), earlier.model_sd(earlier_values)
        return np.asarray(np.sqrt(now**2 + then**2 - 2 * kept * now * then))
