"""Ordinary kriging with an exponential covariance, in which each paddock has its own mean."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import cho_solve, solve_triangular
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Kernel, Matern, WhiteKernel

from geopipe.core.types import Array

FIT_SAMPLES = 400
_NEIGHBOURS = 400
_TILE_SAMPLES = 150
_TILE_TARGETS = 4000
# Paddocks are moved so far apart that nothing links them, and a kernel that is flat across one
# paddock but zero between them gives each an unknown mean.
SAME_PADDOCK_M = 1e6
_PADDOCK_SHIFT_M = 100 * SAME_PADDOCK_M
_PADDOCK_MEAN = ConstantKernel(100.0, "fixed") * RBF(SAME_PADDOCK_M, "fixed")
_PRIOR_WEIGHT = 2.0  # in samples


@dataclass(frozen=True)
class Places:
    xy_m: Array
    paddock: Array

    def __len__(self) -> int:
        return len(self.xy_m)

    def __getitem__(self, chosen: Array) -> Places:
        return Places(self.xy_m[chosen], self.paddock[chosen])

    @property
    def apart(self) -> Array:
        return np.asarray(self.xy_m + _PADDOCK_SHIFT_M * self.paddock[:, None])


def paddock_means(values: Array, paddock: Array) -> Array:
    return np.asarray(pd.DataFrame(values).groupby(paddock).transform("mean"))


def subsample(count: int, most: int) -> Array:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


@dataclass(frozen=True)
class Covariance:
    """One shape serves all columns, so that parts which add up still do after kriging."""

    sill: float
    range_m: float
    nugget: float
    scale: Array
    """Each column's SD. Sill and nugget are in units of it."""

    def _process(
        self, places: Places, values: Array, counts: Array | float = 1.0
    ) -> GaussianProcessRegressor:
        kernel: Kernel = _PADDOCK_MEAN + ConstantKernel(self.sill, "fixed") * Matern(
            self.range_m, "fixed", nu=0.5
        )
        return GaussianProcessRegressor(kernel, alpha=self.nugget / counts, optimizer=None).fit(
            places.apart, values
        )

    def whiten(self, places: Places, values: Array) -> Array:
        """`values` with their spatial correlation and paddock means taken out."""
        return np.asarray(solve_triangular(self._process(places, values).L_, values, lower=True))

    def leave_one_out(self, places: Places, values: Array) -> Array:
        """Errors in predicting photos from all the others; for many photos, those of a few districts."""
        errors = []
        seeds = [0] if len(places) <= _NEIGHBOURS else subsample(len(places), 8)
        centred = values - paddock_means(values, places.paddock)
        for seed in seeds:
            near = np.argsort(np.linalg.norm(places.apart - places.apart[seed], axis=1))[
                :_NEIGHBOURS
            ]
            process = self._process(places[near], centred[near])
            precision = np.diag(cho_solve((process.L_, True), np.eye(len(near))))
            has_company = np.bincount(places.paddock[near])[places.paddock[near]] > 1
            is_inner = np.arange(len(near)) < (len(near) if len(seeds) == 1 else _NEIGHBOURS // 2)
            errors.append(
                (process.alpha_.reshape(len(near), -1) / precision[:, None])[has_company & is_inner]
            )
        return np.concatenate(errors)

    def predict(
        self, places: Places, values: Array, targets: Places, bin_m: float
    ) -> tuple[Array, Array]:
        """Mean and SD of each column at the targets; NaN in paddocks with no sample."""
        mean, sd = np.full((2, len(targets), values.shape[1]), np.nan)
        for paddock in np.unique(places.paddock):
            own = places.paddock == paddock
            # Photos within a cell of each other are averaged, which also bounds the work.
            groups = pd.DataFrame(np.hstack([places.xy_m[own], values[own]])).groupby(
                [*np.floor(places.xy_m[own] / bin_m).T]
            )
            binned, counts = groups.mean().to_numpy(), groups.size().to_numpy()
            samples = Places(binned[:, :2], np.zeros(len(binned), int))
            centre = binned[:, 2:].mean(axis=0)
            for tile, near in _tiles(
                samples.xy_m, targets.xy_m, np.flatnonzero(targets.paddock == paddock)
            ):
                process = self._process(samples[near], binned[near, 2:] - centre, counts[near])
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Predicted variances")
                    tile_mean, tile_sd = process.predict(targets.xy_m[tile], return_std=True)
                mean[tile] = centre + tile_mean.reshape(len(tile), -1)
                sd[tile] = self.scale[: values.shape[1]] * tile_sd.reshape(len(tile), -1)
        return mean, sd


def _tiles(samples_m: Array, targets_m: Array, chosen: Array) -> Iterator[tuple[Array, Array]]:
    """Compact groups of the chosen targets, each with the samples nearest to it."""
    if not len(chosen):
        return
    low, high = targets_m[chosen].min(axis=0), targets_m[chosen].max(axis=0)
    outside_m = np.linalg.norm(samples_m - samples_m.clip(low, high), axis=1)
    is_crowded = len(samples_m) > _NEIGHBOURS and (outside_m == 0).sum() > _TILE_SAMPLES
    if len(chosen) > 1 and (is_crowded or len(chosen) > _TILE_TARGETS):
        order = np.argsort(targets_m[chosen, (high - low).argmax()], kind="stable")
        for half in np.array_split(chosen[order], 2):
            yield from _tiles(samples_m, targets_m, half)
    else:
        yield chosen, np.argsort(outside_m, kind="stable")[:_NEIGHBOURS]


def _with_prior(
    objective: Callable[[Array], tuple[float, Array]], start: Array, bounds: Any
) -> tuple[Array, float]:
    """Maximum a posteriori, with each log parameter normal about its starting value.

    Five photos cannot settle three parameters; with two hundred the prior hardly matters.
    """

    def penalised(theta: Array) -> tuple[float, Array]:
        value, gradient = objective(theta)
        return value + 0.5 * float(np.sum((theta - start) ** 2)), gradient + theta - start

    best = minimize(
        penalised, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-5}
    )
    return best.x, best.fun


def fit_covariance(places: Places, values: Array, expected_sd: Array) -> Covariance:
    """Fitted on the first column. `expected_sd` is what to assume until the samples say otherwise."""
    centred = values - paddock_means(values, places.paddock)
    freedom = len(places) - len(np.unique(places.paddock))
    scale = (
        np.sqrt(
            ((centred**2).sum(axis=0) + _PRIOR_WEIGHT * expected_sd**2) / (freedom + _PRIOR_WEIGHT)
        )
        + 1e-12
    )
    span_m = float(np.linalg.norm(np.ptp(places.xy_m, axis=0)))
    guess = Covariance(
        sill=0.9, range_m=float(np.clip(span_m / 6, 5, 200)), nugget=0.15, scale=scale
    )
    if freedom < 2:
        return guess
    chosen = subsample(len(places), FIT_SAMPLES)
    signal = ConstantKernel(guess.sill, (1e-3, 30)) * Matern(guess.range_m, (0.5, 5000), nu=0.5)
    process = GaussianProcessRegressor(
        _PADDOCK_MEAN + signal + WhiteKernel(guess.nugget, (1e-3, 10)), optimizer=_with_prior
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The optimal value found")
        process.fit(places[chosen].apart, centred[chosen, 0] / scale[0])
    sill, range_m, nugget = np.exp(process.kernel_.theta)
    return replace(guess, sill=sill, range_m=range_m, nugget=nugget)
