"""Which pixels are green plants, however the picture was exposed."""

import math

import cv2
import numpy as np

from geopipe.core.types import Array
from geopipe.imagery.pixels import Pixels

_LEAST_NDVI = 0.4
_LEAST_GREENNESS = 0.09  # of the brightness round about
_MOST_SPREAD = 4
_COARSE_PX, _ROUND_ABOUT = 16, (15, 15)


def green_plants(rgb: Array) -> Array:
    """Against the brightness round a pixel and not its own, or the noise in a shadow would pass."""
    size = rgb.shape[1::-1]
    coarse = cv2.resize(
        rgb, [math.ceil(side / _COARSE_PX) for side in size], interpolation=cv2.INTER_AREA
    ).sum(axis=2, dtype=np.float32)
    least = cv2.resize((_LEAST_GREENNESS * cv2.blur(coarse, _ROUND_ABOUT)).astype(np.uint8), size)
    red, green, blue = (band.astype(np.int16) for band in cv2.split(rgb))
    over_blue = green - blue
    greenness = 3 * (green - red) + over_blue
    # Blur and JPEG spread a vivid leaf's colour over the soil beside it.
    is_own = _MOST_SPREAD * greenness > cv2.dilate(greenness, np.ones((3, 3), np.uint8))
    return np.asarray((greenness > least) & (4 * over_blue > least) & is_own)


def canopy(pixels: Pixels) -> Array | None:
    """By colour, or else by NDVI. None where there is neither."""
    if pixels.rgb is not None:
        return green_plants(pixels.rgb)
    return np.asarray(pixels.layers["ndvi"] > _LEAST_NDVI) if "ndvi" in pixels.layers else None
