"""Plant centres in a heat map. Past one pass for each radius, only warm pixels are looked at."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from geopipe.core.types import Array
from geopipe.measures.findings import Core
from geopipe.measures.planes import at_stride

_RADII_PX = (1.5, 2.0, 3.0, 4.5, 6.5, 10.0)
_RADIUS_EDGES_PX = np.sqrt(np.multiply(_RADII_PX[1:], _RADII_PX[:-1]))
_SMOOTHING = 0.14
_RIM_PX = int(_RADII_PX[-1])


class Peaks(NamedTuple):
    places: Array
    """(row, column) on the heat map."""
    shifts: Array
    """From the middle of that pixel."""
    heights: Array

    def take(self, chosen: Array) -> Peaks:
        return Peaks(*(each[chosen] for each in self))

    def in_core(self, core: Core, stride: int) -> Array:
        """Whether each belongs to the core, so that a seam counts a plant once."""
        first, end = np.array([(span.start, span.stop) for span in at_stride(core, stride)]).T
        return np.asarray(((self.places >= first) & (self.places < end)).all(axis=1))

    def xy_px(self, core: Core, stride: int) -> Array:
        """In the core's pixels, and never beyond them."""
        first, end = np.array([(span.start, span.stop) for span in core]).T
        places = ((self.places + self.shifts + 0.5) * stride).clip(first + 0.01, end - 0.01)
        return np.asarray(places - first)[:, ::-1]


def joined(parts: list[Peaks]) -> Peaks:
    none = Peaks(np.empty((0, 2), int), np.empty((0, 2)), np.empty(0))
    return Peaks(*map(np.concatenate, zip(none, *parts, strict=True)))


def _peaks_among(heat: Array, places: Array, threshold: float, radius_px: float) -> Peaks:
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
    return Peaks(np.column_stack(np.divmod(at, width)) - _RIM_PX, shifts, values[at])


def find_peaks(heat: Array, radius_px_at: Callable[[Array], Array], threshold: float) -> Peaks:
    """Each maximum within its own radius."""
    warm = np.column_stack(np.divmod(np.flatnonzero(heat >= 0.9 * threshold), heat.shape[1]))
    levels = np.searchsorted(_RADIUS_EDGES_PX, radius_px_at(warm), side="right")
    return joined(
        [
            _peaks_among(heat, warm[levels == level], threshold, _RADII_PX[level])
            for level in np.flatnonzero(np.bincount(levels))
        ]
    )
