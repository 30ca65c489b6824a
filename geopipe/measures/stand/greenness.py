"""Whether a find is greener than the ground around it."""

import cv2
import numpy as np

from geopipe.core.types import Array

_SPOT_REACH_PX = 4
_GROUND_HALVINGS = 2
_GROUND_PX = (15, 15)  # once shrunk


def _green_over_red(colours: Array) -> Array:
    red, green = colours[..., 0].astype(np.float32), colours[..., 1].astype(np.float32)
    return np.asarray((green - red) / (green + red + 20))


def greenness(rgb: Array, places: Array) -> Array:
    """How much greener the greenest spot near each (row, column) is than the ground around it."""
    if not len(places):
        return np.empty(0)
    steps = np.arange(-_SPOT_REACH_PX, _SPOT_REACH_PX + 1)
    rows, columns = ((places[:, [axis]] + steps).clip(0, rgb.shape[axis] - 1) for axis in (0, 1))
    patches = rgb.reshape(-1, 3).take(rows[..., None] * rgb.shape[1] + columns[:, None], axis=0)
    spots = cv2.blur(patches.reshape(-1, len(steps), 3), (3, 3)).reshape(patches.shape)[
        :, 1:-1, 1:-1
    ]
    small = rgb
    for _ in range(_GROUND_HALVINGS):  # halving is OpenCV's fast case
        small = cv2.resize(small, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    under = np.minimum(places // 2**_GROUND_HALVINGS, np.array(small.shape[:2]) - 1)
    ground = cv2.blur(small, _GROUND_PX)[*under.T]
    return np.asarray(_green_over_red(spots).max(axis=(1, 2)) - _green_over_red(ground))
