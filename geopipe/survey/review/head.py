"""A logistic model on how plants look, which starts from the network's own verdict."""

from dataclasses import dataclass

import numpy as np

from geopipe.core.shares import evenness, from_log_odds
from geopipe.core.types import Array

_SHIFT_SD = 1.0
_WEIGHT_SD = 0.6
_FARTHEST_SD = 3.0
_NEWTON_STEPS = 25


@dataclass(frozen=True)
class Scaler:
    mean: Array
    sd: Array

    @classmethod
    def of(cls, traits: Array) -> Scaler:
        return cls(traits.mean(axis=0), traits.std(axis=0) + 0.02)

    def __call__(self, traits: Array) -> Array:
        """With a leading constant. An odd plant is held in, so that no answer can flip it alone."""
        scaled = ((traits - self.mean) / self.sd).clip(-_FARTHEST_SD, _FARTHEST_SD)
        return np.column_stack([np.ones(len(traits)), scaled])


@dataclass(frozen=True)
class Head:
    weights: Array
    covariance: Array

    @classmethod
    def fit(cls, looks: Array, priors: Array, is_yes: Array, trust: Array) -> Head:
        """`priors` are the network's log-odds, and `trust` is what each answer counts for."""
        precision = np.r_[_SHIFT_SD, np.full(looks.shape[1] - 1, _WEIGHT_SD)] ** -2.0
        weights = np.zeros(len(precision))
        for _ in range(_NEWTON_STEPS):
            chance = from_log_odds(priors + looks @ weights)
            curvature = (looks.T * trust * evenness(chance)) @ looks + np.diag(precision)
            step = np.linalg.solve(
                curvature, looks.T @ (trust * (is_yes - chance)) - precision * weights
            )
            weights += step / max(1, np.linalg.norm(step))
        return cls(weights, np.linalg.inv(curvature))

    def least_sure(self, looks: Array, priors: Array, count: int) -> list[int]:
        """Each in turn is the one whose answer would settle most about all the doubtful ones."""
        covariance = self.covariance
        chosen: list[int] = []
        variance = np.einsum("ij,ij->i", looks @ covariance, looks)
        doubt = evenness(
            from_log_odds((priors + looks @ self.weights) / np.sqrt(1 + np.pi * variance / 8))
        )
        at_stake = (looks.T * doubt**2) @ looks
        for _ in range(min(count, len(looks))):
            pull = looks @ covariance
            gain = doubt / (1 + doubt * np.einsum("ij,ij->i", pull, looks))
            worth = gain * np.einsum("ij,ij->i", pull @ at_stake, pull)
            worth[chosen] = -1
            chosen.append(best := int(worth.argmax()))
            covariance = covariance - gain[best] * np.outer(pull[best], pull[best])
        return chosen
