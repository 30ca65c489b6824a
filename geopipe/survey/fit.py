"""A correction fitted to ground samples, and whether they bear the survey out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from geopipe.core.records import Record
from geopipe.core.types import Array
from geopipe.measures.registry import quantity

LEAST_SAMPLES = 5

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
    def fit(cls, raw: Array, true: Array, weights: Array | None = None) -> Line:
        weights = np.ones(len(raw)) if weights is None else weights / weights.max()
        raw_mean, true_mean = (float(np.average(each, weights=weights)) for each in (raw, true))
        spread = np.sqrt(weights) * (raw - raw_mean)
        errors = np.sqrt(weights) * (true - true_mean) - spread
        free_slope = spread @ errors / (spread @ spread + 1e-12)
        noise = ((errors - free_slope * spread) ** 2).sum() / (
            len(raw) - 2
        ) / weights.mean() + 1e-12
        precision = spread @ spread / noise + _SLOPE_PRIOR_SD**-2
        slope = max(1 + float(spread @ errors / noise / precision), 0.1)
        return cls(raw_mean, true_mean, slope, float(precision**-0.5))

    def __call__(self, raw: Any) -> Any:
        return self.true_mean + self.slope * (raw - self.raw_mean)


def rms(errors: ArrayLike, weights: Array | list[float] | None = None) -> float:
    return float(np.sqrt(np.average(np.square(errors), weights=weights)))


def _chance(estimates: list[float], true: list[float]) -> float:
    """That samples matched to the wrong places would rise with the estimates as well as these do."""
    from scipy.stats import pearsonr

    if not np.ptp([estimates, true], axis=1).all():
        return 1.0
    return float(pearsonr(estimates, true, alternative="greater").pvalue)


class LookWeights(Record):
    centre: list[float]
    weights: list[float]


class Borrowed(Record):
    """A farm's earlier samples, which follow the survey's own in a fit's lists."""

    samples: int
    weights: list[float]
    """Of every sample; the survey's own have 1."""
    level_sd: float
    digest: str
    """Changes with those samples."""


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
    by_paddock: bool = False
    """Whether each sample is the mean of a paddock."""
    earlier: Borrowed | None = None

    @property
    def own_samples(self) -> int:
        return self.samples - (self.earlier.samples if self.earlier else 0)

    @property
    def described(self) -> str:
        kind = "walked paddocks" if self.by_paddock else "ground samples"
        parts = [f"{self.own_samples} {kind}"] * bool(self.own_samples)
        if self.earlier:
            parts.append(f"{self.earlier.samples} samples from earlier visits")
        return " and ".join(parts)

    @property
    def level_sd(self) -> float:
        """Of the offset, with Student's allowance."""
        own_sd = float(self.leave_one_out_rmse / np.sqrt(self.samples - 2))
        return max(own_sd, self.earlier.level_sd) if self.earlier else own_sd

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

    def _own_part(self) -> Fit:
        count = self.own_samples
        raw, true, held_out = (each[:count] for each in (self.raw, self.true, self.leave_one_out))
        return self.without("earlier").but(
            samples=count,
            raw=raw,
            true=true,
            leave_one_out=held_out,
            raw_rmse=rms(np.subtract(raw, true)),
            leave_one_out_rmse=rms(np.subtract(held_out, true)),
        )

    def supports(self, column: str) -> bool:
        """Only a visit's own samples can vouch for it."""
        if self.earlier:
            return self.own_samples >= LEAST_SAMPLES and self._own_part().supports(column)
        small = quantity(column).small_error or _SMALL_SHARE_OF_MEAN * np.mean(self.true)
        if max(self.survey_rmse, self.no_survey_rmse) <= small:
            return True
        estimates = self.leave_one_out if self.looks and self.is_applied else self.raw
        return (
            self.survey_rmse < self.no_survey_rmse and _chance(estimates, self.true) <= _MOST_CHANCE
        )
