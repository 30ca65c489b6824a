"""Crop rows from plant centres, in a window a few metres across.

Rows make the plants a wave across the ground. Its spectrum gives their direction and spacing,
and a fit of each plant's phase gives their curvature.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from geopipe.core.types import Array

SPACING_RANGE_M = (0.12, 1.1)
FOUND, BROADCAST, UNRESOLVED = "found", "none (broadcast)", "unresolved"

_BIN_M = 0.03
_BINS_PER_ROW = 20
_SMOOTHING = np.array([0.2, 0.6, 1, 1, 1, 0.6, 0.2])
_LEAST_ROW_SHARE = 0.25  # of a typical row's plants
_SLANTS = np.array([0, 0.03, -0.03, 0.06, -0.06, 0.1, -0.1])
_MOST_REFINEMENTS, _SETTLED = 20, 0.001
_LEAST_PLANTS = 16
_LEAST_COHERENCE = 0.4
_LEAST_SIGNIFICANCE = 17.0  # plants x coherence²; scattered plants stay below it
_PLANTS_TO_RULE_OUT_ROWS = 100
_BENDS_PER_M = np.array(
    [0, *(sign * bend for bend in (0.01, 0.02, 0.028, 0.035, 0.042, 0.05) for sign in (1, -1))]
)


@dataclass(frozen=True)
class Rows:
    """Row k runs where `number` is k. Points are in metres from the window's middle."""

    angle: float
    terms: Array
    """Of the row number: constant, along, across, along², along x across, along² x across."""

    @property
    def spacing_m(self) -> float:
        return 1 / math.hypot(self.terms[1], self.terms[2])

    @property
    def _axes(self) -> Array:
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return np.array([[cos, sin], [-sin, cos]])

    def along_across(self, points_m: Array) -> Array:
        return np.asarray(self._axes @ points_m.T)

    def number(self, points_m: Array) -> Array:
        return np.asarray(_basis(*self.along_across(points_m)) @ self.terms)

    def place(self, number: Array, along_m: Array) -> Array:
        """(x, y) at that distance along those rows."""
        constant, along, across, bend, fan, tightening = self.terms
        across_m = (number - constant - along * along_m - bend * along_m**2) / (
            across + fan * along_m + tightening * along_m**2
        )
        return np.asarray(np.stack(np.broadcast_arrays(along_m, across_m), axis=-1) @ self._axes)


def _basis(along_m: Array, across_m: Array) -> Array:
    return np.column_stack(
        [
            np.ones_like(along_m),
            along_m,
            across_m,
            along_m**2,
            along_m * across_m,
            along_m**2 * across_m,
        ]
    )


@lru_cache(16)
def _row_waves(side: int) -> tuple[Array, Array]:
    """The waves that could be rows, and their flat places in a spectrum of that side."""
    reach = math.ceil(side * _BIN_M / SPACING_RANGE_M[0])
    down, across = np.mgrid[-reach : reach + 1, : reach + 1].reshape(2, -1)
    waves = np.column_stack([across, down]) / (side * _BIN_M)
    per_m = np.hypot(*waves.T)
    fits = (per_m >= 1 / SPACING_RANGE_M[1]) & (per_m <= 1 / SPACING_RANGE_M[0])
    return waves[fits], (down % side * side + across)[fits]


def _strongest_wave(points_m: Array) -> Array:
    """Rows per metre, as a vector across the rows."""
    x_m, y_m = (values - values.min() for values in points_m.T)
    side = cv2.getOptimalDFTSize(int(1.6 * max(x_m.max(), y_m.max()) / _BIN_M) + 48)
    columns, rows = (x_m / _BIN_M).astype(int), (y_m / _BIN_M).astype(int)
    counts = np.zeros((side, side), np.float32)
    np.add.at(counts.ravel(), rows * side + columns, np.float32(1))
    # Take away the plants' outline, whose own spectrum would pass for wide rows.
    outline = counts[: rows.max() + 1, : columns.max() + 1]
    outline -= len(points_m) / outline.size
    spectrum = cv2.dft(counts, flags=cv2.DFT_COMPLEX_OUTPUT, nonzeroRows=len(outline))
    waves, places = _row_waves(side)
    return np.asarray(waves[np.abs(spectrum.view(np.complex64).take(places)).argmax()])


def _coherence(numbers: Array) -> Array:
    phases = (2 * np.pi * numbers).astype(np.float32)
    return np.asarray(np.cos(phases).mean(axis=-1) + 1j * np.sin(phases).mean(axis=-1))


def _refine(basis: Array, terms: Array) -> Array:
    terms = np.r_[terms[0] - np.angle(_coherence(basis @ terms)) / (2 * np.pi), terms[1:]]
    stiffness = np.diag([1e-6, 1e-3, 1e-3, 0.5, 0.5, 5])
    for _ in range(_MOST_REFINEMENTS):
        offsets = (basis @ terms + 0.5) % 1 - 0.5
        weighted = basis.T * np.exp(-0.5 * (offsets / 0.16) ** 2)
        step = np.linalg.solve(weighted @ basis + stiffness, weighted @ offsets)
        terms = terms - step
        if np.abs(step).max() < _SETTLED:
            break
    return np.asarray(terms)


def planted_rows(numbers: Array) -> Array:
    """Peaks of the plants across the rows. Where two drill passes meet, these leave the beat."""
    first = numbers.min() - 1
    counts = np.bincount(((numbers - first) * _BINS_PER_ROW).astype(int))
    counts = np.pad(counts, (0, _BINS_PER_ROW))
    smooth = np.convolve(counts, _SMOOTHING, "same")
    reach = int(0.4 * _BINS_PER_ROW)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(smooth, reach), 2 * reach + 1)
    peaks = np.flatnonzero((windows.argmax(axis=1) == reach) & (smooth > 0))
    typical = np.average(smooth[peaks], weights=smooth[peaks])
    peaks = peaks[smooth[peaks] >= min(max(_LEAST_ROW_SHARE * typical, 3), smooth.max())]
    centres = (
        np.convolve(counts * (np.arange(len(counts)) + 0.5), _SMOOTHING, "same")[peaks]
        / smooth[peaks]
    )
    return np.asarray(first + centres / _BINS_PER_ROW)


def _straighten(points_m: Array, angle: float, per_m: float, slants: Array) -> Rows:
    """The best of a range of slants and bends, refined."""
    basis = _basis(*Rows(angle, np.zeros(6)).along_across(points_m))
    bends, slants = (grid.ravel() for grid in np.meshgrid(_BENDS_PER_M, slants))
    starts = per_m * np.column_stack(
        [0 * bends, slants, 1 + 0 * bends, bends, 0 * bends, 0 * bends]
    )
    few = basis[:: len(basis) // 200 + 1]
    return Rows(angle, _refine(basis, starts[np.abs(_coherence(starts @ few.T)).argmax()]))


def _fit(points_m: Array) -> tuple[Rows, float]:
    wave = _strongest_wave(points_m)
    per_m = max(float(np.hypot(*wave)), 1 / SPACING_RANGE_M[1])
    # On a bend, the strongest wave may be that of either end of the window.
    rows = _straighten(points_m, math.atan2(wave[1], wave[0]) - math.pi / 2, per_m, _SLANTS)
    if abs(slant := math.atan2(rows.terms[1], rows.terms[2])) > _SLANTS[1]:
        rows = _straighten(points_m, rows.angle - slant, 1 / rows.spacing_m, np.zeros(1))
    numbers = rows.number(points_m)
    coherence = float(abs(_coherence(numbers)))
    # Sharp rows ring at every multiple of their frequency, so the peak may be an overtone.
    for overtone in range(int(SPACING_RANGE_M[1] * per_m), 1, -1):
        if abs(_coherence(numbers / overtone)) > 0.8 * coherence:
            terms = _refine(_basis(*rows.along_across(points_m)), rows.terms / overtone)
            rows = Rows(rows.angle, terms)
            return rows, float(abs(_coherence(rows.number(points_m))))
    # Two drill passes out of step can cancel the true frequency altogether.
    apart = np.diff(planted_rows(numbers))
    if (
        len(apart) > 2
        and 1.5 < np.quantile(apart, 0.3) <= np.median(apart) < SPACING_RANGE_M[1] * per_m
    ):
        rows = Rows(rows.angle, rows.terms / np.median(apart))
    return rows, coherence


def find_rows(points_m: Array) -> tuple[Rows | None, str]:
    """The rows, or None and why: the crop has none, or there are too few plants to tell."""
    if len(points_m) < _LEAST_PLANTS:
        return None, UNRESOLVED
    rows, coherence = _fit(points_m)
    _, plants_per_row = np.unique(rows.number(points_m).round(), return_counts=True)
    is_clear = coherence > _LEAST_COHERENCE and len(points_m) * coherence**2 > _LEAST_SIGNIFICANCE
    if is_clear and (plants_per_row >= 4).sum() >= 2:
        return rows, FOUND
    return None, BROADCAST if len(
        points_m
    ) >= _PLANTS_TO_RULE_OUT_ROWS and coherence < _LEAST_COHERENCE else UNRESOLVED
