"""A plane through the lowest ground, which neither a hedge nor a dead crop can tip."""

import numpy as np
import pandas as pd

from geopipe.core.types import Array

ROUGH_M = 0.08
_TILES_ACROSS = 8
_LEAST_SPREAD = 0.3  # an SD of places that run from -1 to 1; below it a tilt would be a guess
_SD_PER_MEDIAN = 1.4826


def _fitted(places: Array, levels: Array, weights: Array) -> tuple[float, Array]:
    """The level at the middle, and the tilt in whichever directions the places spread."""
    middle, mean = (np.average(each, 0, weights) for each in (places, levels))
    apart, shares = places - middle, weights / weights.sum()
    spreads, directions = np.linalg.eigh((apart.T * shares) @ apart)
    rises = (shares * (levels - mean)) @ apart @ directions
    tilt = directions @ np.where(spreads > _LEAST_SPREAD**2, rises / spreads.clip(1e-9), 0)
    return float(mean - middle @ tilt), tilt


def lowest_plane(levels: Array) -> tuple[Array, float]:
    """For each of the levels, known or NaN; and the SD of the ground about it.

    Each tile votes with one low level, so a fault counts by how far it reaches and not how deep it is.
    """
    every = np.dstack(np.meshgrid(*(np.linspace(-1, 1, n) for n in levels.shape), indexing="ij"))
    places, known = every[np.isfinite(levels)], levels[np.isfinite(levels)].astype(float)
    tiles = ((places + 1) * _TILES_ACROSS / 2.001).astype(int) @ (_TILES_ACROSS, 1)
    order = np.argsort(known)
    votes = [
        order[own[len(own) // 10]]
        for own in pd.Series(order).groupby(tiles[order]).indices.values()
    ]
    misses = known[votes] - np.quantile(known[votes], 0.5, method="lower")
    for reach_m in np.geomspace(max(np.median(np.abs(misses)), ROUGH_M), ROUGH_M, 30):
        level, tilt = _fitted(places[votes], known[votes], 1 / (1 + (misses / reach_m) ** 2))
        misses = known[votes] - level - places[votes] @ tilt
    sd_m = _SD_PER_MEDIAN * float(np.median(np.abs(misses)))
    above = known - level - places @ tilt
    near = above[np.abs(above) <= max(ROUGH_M, sd_m) + 1e-9]
    return level + np.median(near) + every @ tilt, max(sd_m, float(near.std()))
