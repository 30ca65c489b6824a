"""Interpolation, helped by an orthomosaic's colour and texture when that is shown to help."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.linear_model import ARDRegression

from geopipe.core.types import Array
from geopipe.survey.spatial.kriging import (
    FIT_SAMPLES,
    SAME_PADDOCK_M,
    Covariance,
    Places,
    fit_covariance,
    subsample,
)
from geopipe.survey.summary import Kriged

_LEAST_SAMPLES = 20
_FOLDS = 5
_BLOCKS_ACROSS = 5
_NEEDED_GAIN = 0.08  # of the squared error that is not the photos' own noise
_MOST_NOISE = 0.75  # of the squared error; a larger nugget must not let chance gains through
_SURROUNDING_CELLS = 21


@dataclass(frozen=True)
class Interpolation:
    mean: Array
    sd: Array
    report: Kriged


def _surroundings(looks: Array, cells: Places) -> Array:
    """The mean look of the nearest cells, which is less speckled than a cell's own."""
    _, nearest = KDTree(cells.apart).query(
        cells.apart, k=_SURROUNDING_CELLS, distance_upper_bound=SAME_PADDOCK_M
    )
    # A missing neighbour is given the index after the last.
    padded = np.vstack([looks, np.full(looks.shape[1], np.nan)])
    total, count = (
        sum(each[ring] for ring in nearest.T)
        for each in (np.nan_to_num(padded), np.isfinite(padded))
    )
    return np.asarray(total / np.where(count, count, np.nan))


def covariates_of(appearance: pd.DataFrame, cells: Places) -> Array:
    looks = appearance.to_numpy(float)
    return standardise(pd.DataFrame(np.hstack([looks, _surroundings(looks, cells)])), cells.paddock)


def standardise(covariates: pd.DataFrame, paddock: Array) -> Array:
    """Within each paddock: grazing changes colour from one to the next, whatever their clover."""
    groups = covariates.groupby(paddock)
    spread = groups.transform("std").fillna(0) + 1e-9
    return np.asarray(((covariates - groups.transform("mean")) / spread).clip(-4, 4))


def _slopes(covariance: Covariance, places: Places, values: Array, covariates: Array) -> Array:
    """Generalised least squares, so that two smooth patterns do not seem related by chance."""
    white = covariance.whiten(places, np.hstack([covariates, values - values.mean(axis=0)]))
    inputs, outputs = np.hsplit(white, [covariates.shape[1]])
    # The first column decides how far to trust each covariate. Sharing that keeps parts adding up.
    relevance = ARDRegression(fit_intercept=False).fit(inputs, outputs[:, 0] / covariance.scale[0])
    penalties = np.diag(relevance.lambda_ / relevance.alpha_)
    return np.asarray(np.linalg.solve(inputs.T @ inputs + penalties, inputs.T @ outputs))


def _blocked_error(
    covariance: Covariance, places: Places, values: Array, covariates: Array | None, bin_m: float
) -> float:
    """RMSE of the first column when whole blocks of ground are held out."""
    side_m = np.ptp(places.xy_m, axis=0).max() / _BLOCKS_ACROSS + 1e-6
    folds = ((places.xy_m - places.xy_m.min(axis=0)) // side_m @ (1, 2)) % _FOLDS
    errors = np.full(len(places), np.nan)
    for fold in np.unique(folds):
        held, kept = folds == fold, folds != fold
        if kept.any():
            trend = (
                0
                if covariates is None
                else covariates @ _slopes(covariance, places[kept], values[kept], covariates[kept])
            )
            residuals = (values - trend)[:, :1]
            errors[held] = (
                covariance.predict(places[kept], residuals[kept], places[held], bin_m)[0][:, 0]
                - residuals[held, 0]
            )
    return (
        float(np.sqrt(np.mean(errors[np.isfinite(errors)] ** 2)))
        if np.isfinite(errors).any()
        else np.inf
    )


def _krige(
    covariance: Covariance, places: Places, values: Array, targets: Places, bin_m: float
) -> Interpolation:
    errors = covariance.leave_one_out(places, values)[:, 0]
    report = Kriged(
        photos=len(places),
        leave_one_out_rmse=float(np.sqrt(np.mean(errors**2))) if len(errors) else None,
        range_m=covariance.range_m,
    )
    return Interpolation(*covariance.predict(places, values, targets, bin_m), report)


def interpolate(
    places: Places,
    values: Array,
    expected_sd: Array,
    targets: Places,
    bin_m: float,
    covariates: tuple[Array, Array] | None = None,
) -> Interpolation:
    """`values` is (sample, column). `covariates` are at the samples and targets, NaN off the mosaic."""
    covariance = fit_covariance(places, values, expected_sd)
    plain = _krige(covariance, places, values, targets, bin_m)
    if covariates is None:
        return plain
    at_samples, at_targets = covariates
    on_mosaic = np.flatnonzero(np.isfinite(at_samples).all(axis=1))
    if len(on_mosaic) < _LEAST_SAMPLES:
        return replace(
            plain,
            report=plain.report.but(
                orthomosaic=f"not used: fewer than {_LEAST_SAMPLES} photos lie on it"
            ),
        )
    tried = on_mosaic[subsample(len(on_mosaic), FIT_SAMPLES)]
    slopes = _slopes(covariance, places[tried], values[tried], at_samples[tried])
    # A photo off the mosaic is taken to be typical of its paddock.
    residuals = values - np.nan_to_num(at_samples) @ slopes
    remaining = fit_covariance(places, residuals, expected_sd / 2)
    without = _blocked_error(covariance, places[tried], values[tried], None, bin_m)
    with_mosaic = _blocked_error(remaining, places[tried], values[tried], at_samples[tried], bin_m)
    errors = {
        "blocked_rmse_without_orthomosaic": without,
        "blocked_rmse_with_orthomosaic": with_mosaic,
    }
    noise = min(covariance.nugget * covariance.scale[0] ** 2, _MOST_NOISE * without**2)
    if not with_mosaic**2 < without**2 - _NEEDED_GAIN * (without**2 - noise):
        return replace(
            plain, report=plain.report.but(**errors, orthomosaic="not used: it did not help")
        )
    fused = _krige(remaining, places, residuals, targets, bin_m)
    mean = fused.mean + at_targets @ slopes
    is_off = np.isnan(mean)
    return Interpolation(
        np.where(is_off, plain.mean, mean),
        np.where(is_off, plain.sd, fused.sd),
        fused.report.but(**errors, orthomosaic="used"),
    )
