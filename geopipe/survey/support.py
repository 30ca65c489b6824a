"""Whether ground samples bear a survey out, and whether their fit is worth applying."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_MOST_CHANCE = 0.05
# Half a step of the rules: 10 points of clover, and the 300 kg DM/ha that one dressing grows.
_SMALL_ERRORS = {"clover_fraction": 0.05, "dm": 150.0}
_SMALL_SHARE_OF_STAND = 0.1


def rms(errors: ArrayLike) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def guess_rmse(true: ArrayLike) -> float:
    """Of taking each sample for the mean of the others, with no survey at all."""
    count = np.size(true)
    return float(np.std(np.asarray(true)) * count / (count - 1))


def is_applied(fit: Mapping[str, Any]) -> bool:
    return bool(fit["leave_one_out_rmse"] < fit["raw_rmse"])


def survey_rmse(fit: Mapping[str, Any]) -> float:
    return float(min(fit["leave_one_out_rmse"], fit["raw_rmse"]))


def _chance(estimates: ArrayLike, true: ArrayLike) -> float:
    """That samples matched to the wrong places would rise with the estimates as well as these do."""
    from scipy.stats import pearsonr

    if not np.ptp(estimates) or not np.ptp(true):
        return 1.0
    return float(pearsonr(estimates, true, alternative="greater").pvalue)


def is_supported(column: str, fit: Mapping[str, Any]) -> bool:
    error, guess = survey_rmse(fit), guess_rmse(fit["true"])
    small = _SMALL_ERRORS.get(
        "dm" if column.startswith("dm_") else column, _SMALL_SHARE_OF_STAND * np.mean(fit["true"])
    )
    if max(error, guess) <= small:
        return True
    estimates = fit["leave_one_out"] if "looks" in fit and is_applied(fit) else fit["raw"]
    return error < guess and _chance(estimates, fit["true"]) <= _MOST_CHANCE
