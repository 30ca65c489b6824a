"""Which pixels of a file show ground."""

from collections.abc import Sequence

import cv2
import numpy as np

from geopipe.core.types import Array

COLLAR_REACH_PX = 16
"""Context that `collar` needs around a window to give the same answer as on the whole file."""

_COLLAR_CORE = np.ones((11, 11), np.uint8)
_COLLAR_RIM = np.ones((21, 21), np.uint8)
_JPEG_TOLERANCE = 10


def has_data(bands: Array, nodata: Sequence[float | None], in_any_band: bool = False) -> Array:
    """For (row, column, band). A nodata that is also a colour must match in every band."""
    if bands.dtype.kind == "f":
        # Nothing reflects less than nothing: this catches -10000 and -3.4e38, declared or not.
        valid = ((bands > -5) & (bands < 1e30)).all(axis=2)
    else:
        valid = np.ones(bands.shape[:2], bool)
    stated = [
        (band, value)
        for band, value in enumerate(nodata)
        if value is not None and np.isfinite(value)
    ]
    matches = None
    for band, value in stated:
        if in_any_band or value < 0:
            valid &= bands[..., band] != value
        elif matches is None:
            matches = bands[..., band] == value
        elif matches.any():
            matches &= bands[..., band] == value
    return np.asarray(valid if matches is None else valid & ~matches)


def collar(bands: Array, white: float, lossy: bool) -> Array:
    """Undeclared black or white surround. Glints and deep shadows are too small to count."""
    tolerance = _JPEG_TOLERANCE * lossy
    found = np.zeros(bands.shape[:2], np.uint8)
    colours = np.ascontiguousarray(bands[..., :3])
    for low, high in ((0, tolerance), (white - tolerance, white)):
        # Any core crosses two of these rows, or the last one.
        glance = cv2.inRange(colours[:: len(_COLLAR_CORE) // 2], (low,) * 4, (high,) * 4)
        if cv2.countNonZero(cv2.erode(glance, _COLLAR_CORE[:2], anchor=(-1, 0))):
            flat = cv2.inRange(colours, (low,) * 4, (high,) * 4)
            found |= np.asarray(
                cv2.dilate(cv2.erode(flat, _COLLAR_CORE), _COLLAR_RIM), np.uint8
            ) & np.asarray(flat, np.uint8)
    return found > 0
