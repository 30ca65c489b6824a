"""Seedlings that touch: finer pixels where the imagery has them, and several plants under one peak."""

import math

import cv2
import numpy as np

from geopipe.core.types import Array
from geopipe.inference.card import Card
from geopipe.measures.stand.peaks import Peaks, joined

PLANTS_PER_DENSITY = 0.5
"""The plants in one pixel of the network's output, where its density is 1."""

TWO_OF_ANY = "two_of_any"
"""A fine-tuned card's sum of density that makes two plants, of whatever crop it was taught."""

_FAINTEST = 0.002


def reading_pixel_m(card: Card, gsd_m: float) -> float:
    """The finest whole millimetres that both the imagery and the model offer."""
    offered_m = math.ceil(1000 * gsd_m - 0.25) / 1000
    return min(max(offered_m, card.finest_gsd_m or card.gsd_m), card.gsd_m)


def _owners(shape: tuple[int, ...], peaks: Array, places: Array, reach_px: Array) -> Array:
    """The nearest peak to each (row, column), or -1 if that is beyond the peak's reach."""
    ground = np.ones(shape, np.uint8)
    ground[*peaks.T] = 0
    distances_px, labels = cv2.distanceTransformWithLabels(
        ground, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    peak_of_label = np.zeros(len(peaks) + 1, int)
    peak_of_label[labels[*peaks.T]] = np.arange(len(peaks))
    owners = peak_of_label[labels[*places.T]]
    return np.where(distances_px[*places.T] <= reach_px[owners], owners, -1)


def plants_under(density: Array, peaks: Array, reach_px: Array) -> tuple[Array, Array, Array]:
    """How many plants each peak stands for, their middle (row, column), and their spread along a line."""
    if not len(peaks):
        return np.empty(0), np.empty((0, 2)), np.empty((0, 2))
    places = np.column_stack(np.divmod(np.flatnonzero(density > _FAINTEST), density.shape[1]))
    owners = _owners(density.shape, peaks, places, reach_px)
    places, owners = places[owners >= 0], owners[owners >= 0]
    weights, (down, across) = density[*places.T] * PLANTS_PER_DENSITY, (places - peaks[owners]).T
    plants, *moments = (
        np.bincount(owners, weights * each, len(peaks))
        for each in (1, down, across, down**2, across**2, down * across)
    )
    y, x, yy, xx, xy = moments / np.maximum(plants, 1e-9)
    # A lone plant's density is round, so the excess along the longer axis is the centres' own spread.
    stretch = (xx - x * x) - (yy - y * y) + 2j * (xy - x * y)
    spread = np.sqrt(stretch)
    return plants, peaks + np.column_stack([y, x]), np.column_stack([spread.imag, spread.real])


def spread_out(counts: Array, middles: Array, spreads: Array) -> Array:
    """`counts` places for each middle in turn, evenly along its line."""
    owners = np.repeat(np.arange(len(counts)), counts)
    ranks = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    steps = (ranks - (counts[owners] - 1) / 2) * np.sqrt(
        12 / np.maximum(counts[owners] ** 2 - 1, 1)
    )
    return np.asarray(middles[owners] + steps[:, None] * spreads[owners])


def counted_by_density(
    density: Array, peaks: Peaks, reach_px: Array, least_height: float, steps: tuple[float, float]
) -> Peaks:
    """A peak comes once for each plant under it, each time with another shift.

    `steps` are the sums of density that make one plant, and two. Below the first, a peak is only faint.
    """
    is_high, (one, two) = peaks.heights >= least_height, steps
    own = peaks.take(is_high)
    plants, middles, spreads = plants_under(density, own.places, reach_px[is_high])
    own = own._replace(
        heights=np.where(plants < one, least_height * plants / max(one, 1e-9), own.heights)
    )
    counts = np.floor(plants - two + 2).clip(1).astype(int)
    middles = np.where(counts[:, None] > 1, middles, own.places + own.shifts)
    every = own.take(np.repeat(np.arange(len(counts)), counts))
    shifts = spread_out(counts, middles, spreads) - every.places
    return joined([every._replace(shifts=shifts), peaks.take(~is_high)])
