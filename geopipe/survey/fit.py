"""A correction fitted to ground samples, and whether they bear the survey out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from geopipe.core.records import Record
from geopipe.core.types import Array
from geopipe.measures.registry import quantity

_MOST_CHANCE = 0.05
_SMALL_SHARE_OF_MEAN = 0.1

_SLOPE_PRIOR_SD = 0.25


@dataclass(frozen=True)
class Line:
    """Mostly an offset: the slope leaves 1 only as far as the samples insist."""

    raw_mean: float
    true_mean: float
    slope: float
    slope_sd: float

    @classmethod
    def fit(cls, raw: Array, true: Array) -> Line:
        spread, errors = raw - raw.mean(), true - raw - (true - raw).mean()
        free_slope = spread @ errors / (spread @ spread + 1e-12)
        noise = ((errors - free_slope * spread) ** 2).sum() / (len(raw) - 2) + 1e-12
        precision = spread @ spread / noise + _SLOPE_PRIOR_SD**-2
        slope = max(1 + spread @ errors / noise / precision, 0.1)
        return cls(float(raw.mean()), float(true.mean()), float(slope), float(precision**-0.5))

    def __call__(self, raw: Any) -> Any:
        return self.true_mean + self.slope * (raw - self.raw_mean)


def rms(errors: ArrayLike) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def _chance(estimates: list[float], true: list[float]) -> float:
    """That samples matched to the wrong places would rise with the estimates as well as these do."""
    from scipy.stats import pearsonr

    if not np.ptp([estimates, true], axis=1).all():
        return 1.0
    return float(pearsonr(estimates, true, alternative="greater").pvalue)


class LookWeights(Record):
    centre: list[float]
    weights: list[float]


class Fit(Record):
    samples: int
    line: Line
    raw_rmse: float
    leave_one_out_rmse: float
    raw: list[float]
    true: list[float]
    leave_one_out: list[float]
    looks: LookWeights | None = None
    cutting_height_cm: float | None = None

    @property
    def is_applied(self) -> bool:
        return self.leave_one_out_rmse < self.raw_rmse

    @property
    def survey_rmse(self) -> float:
        return min(self.leave_one_out_rmse, self.raw_rmse)

    @property
    def no_survey_rmse(self) -> float:
        """Of taking each sample for the mean of the others."""
        return float(np.std(self.true) * self.samples / (self.samples - 1))

    def supports(self, column: str) -> bool:
        small = quantity(column).small_error or _SMALL_SHARE_OF_MEAN * np.mean(self.true)
        if max(self.survey_rmse, self.no_survey_rmse) <= small:
            return True
        estimates = self.leave_one_out if self.looks and self.is_applied else self.raw
        return (
            self.survey_rmse < self.no_survey_rmse and _chance(estimates, self.true) <= _MOST_CHANCE
        )
