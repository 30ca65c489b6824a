"""Plant centres in a heat map. Past one pass for each radius, only warm pixels are looked at."""

from collections.abc import Callable

import cv2
import numpy as np

from geopipe.core.types import Array
from geopipe.measures.findings import Core
from geopipe.measures.planes import at_stride

_RADII_PX = (1.5, 2.0, 3.0, 4.5, 6.5, 10.0)
_RADIUS_EDGES_PX = np.sqrt(np.multiply(_RADII_PX[1:], _RADII_PX[:-1]))
_SMOOTHING = 0.14
_RIM_PX = int(_RADII_PX[-1])


def _peaks_among(
    heat: Array, places: Array, threshold: float, radius_px: float
) -> tuple[Array, Array]:
    smooth = cv2.GaussianBlur(heat, (0, 0), _SMOOTHING * radius_px)  # long leaves leave ripples
    smooth = np.pad(smooth, _RIM_PX, "edge")
    width, values = smooth.shape[1], smooth.ravel()
    at = (places + _RIM_PX) @ (width, 1)
    at = at[values[at] >= threshold]
    for step in (1, -1, width, -width):  # few are left for the whole disc
        at = at[values[at] >= values[at + step]]
    down, across = np.mgrid[-_RIM_PX : _RIM_PX + 1, -_RIM_PX : _RIM_PX + 1]
    disc = (down * width + across)[np.hypot(down, across) <= radius_px]
    at = at[values[at] >= values[disc[:, None] + at].max(axis=0)]
    for step in (width, 1):  # of two equal neighbours, only the first is kept
        at = at[~np.isin(at - step, at, kind="table")]
    before, here, after = (values[at[:, None] + (sign * width, sign)] for sign in (-1, 0, 1))
    shifts = 0.49 * (after - before) / (2 * here - before - after + 1e-9)
    return np.column_stack(np.divmod(at, width)) - _RIM_PX, shifts


def find_peaks(
    heat: Array, radius_px_at: Callable[[Array], Array], threshold: float
) -> tuple[Array, Array]:
    """(row, column) of each maximum within its own radius, and its offset within the pixel."""
    warm = np.column_stack(np.divmod(np.flatnonzero(heat >= 0.9 * threshold), heat.shape[1]))
    levels = np.searchsorted(_RADIUS_EDGES_PX, radius_px_at(warm), side="right")
    found = [(np.empty((0, 2), int), np.empty((0, 2)))] + [
        _peaks_among(heat, warm[levels == level], threshold, _RADII_PX[level])
        for level in np.flatnonzero(np.bincount(levels))
    ]
    peaks, shifts = zip(*found, strict=True)
    return np.concatenate(peaks), np.concatenate(shifts)


def own_points(peaks: Array, shifts: Array, core: Core, stride: int) -> tuple[Array, Array]:
    """The peaks within the core, so that a seam counts a plant once, and their x and y in its pixels."""
    rows, columns = at_stride(core, stride)
    is_own = ((peaks >= (rows.start, columns.start)) & (peaks < (rows.stop, columns.stop))).all(
        axis=1
    )
    places = (peaks + shifts + 0.5)[is_own] * stride - (core[0].start, core[1].start)
    return peaks[is_own], places[:, ::-1]
