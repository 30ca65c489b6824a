"""The error of a share, which is bounded and skewed.

It is taken to be normal on the angle whose squared sine is the share. A share and its SD fix that
normal, so tables need hold nothing else.
"""

import numpy as np
from numpy.typing import ArrayLike

from geopipe.core.types import Array

RIGHT_ANGLE = np.pi / 2
Z_90 = 1.645


def to_angle(share: ArrayLike) -> Array:
    return np.asarray(np.arcsin(np.sqrt(np.clip(share, 0, 1))))


def from_angle(angle: ArrayLike) -> Array:
    return np.asarray(np.sin(np.clip(angle, 0, RIGHT_ANGLE)) ** 2)


def log_odds(share: ArrayLike) -> Array:
    """Finite even at 0 and 1."""
    share = np.clip(share, 0.001, 0.999)
    return np.asarray(np.log(share / (1 - share)))


def from_log_odds(odds: ArrayLike) -> Array:
    return np.asarray((1 + np.tanh(np.divide(odds, 2))) / 2)


def evenness(share: ArrayLike) -> Array:
    """A quarter at a share of one half, and nothing at either end."""
    share = np.clip(share, 0, 1)
    return np.asarray(share * (1 - share))


def share_sd(share: ArrayLike, angle_sd: ArrayLike) -> Array:
    variance = np.square(angle_sd)
    return np.asarray(np.sqrt(4 * variance * evenness(share) + 2 * variance**2))


def angle_sd(share: ArrayLike, sd: ArrayLike) -> Array:
    """The inverse of `share_sd`."""
    even = evenness(share)
    return np.asarray(np.sqrt(np.hypot(even, np.divide(sd, np.sqrt(2))) - even))


def share_at(share: ArrayLike, sd: ArrayLike, z: float) -> Array:
    """The true share that lies `z` standard deviations from the estimate."""
    return from_angle(to_angle(share) + z * angle_sd(share, sd))
