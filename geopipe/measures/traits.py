"""How each possible plant looks, in a few numbers from which a review learns a field's own."""

import cv2
import numpy as np

from geopipe.core.shares import log_odds
from geopipe.core.types import Array

FAINTEST_PLANT = 0.12
"""Peaks down to this are stored, since a review may find that they are plants."""

_SPOT_REACH = 2  # of the output's pixels
_GROUND_SHRINK = 4
_GROUND_PX = (7, 7)  # once shrunk
_NEIGHBOUR_REACHES = (3, 6, 11)


def _opponents(colours: Array) -> Array:
    """Brightness, green over red and green over blue, as logarithms."""
    red, green, blue = np.moveaxis(np.log(colours.astype(np.float32) + 8), -1, 0)
    return np.stack([(red + green + blue) / 3, green - red, green - blue], axis=-1)


def _around(picture: Array, places: Array, reach: int, step: int = 1) -> Array:
    """(place, neighbour, ...) on a square lattice about each (row, column)."""
    steps = np.arange(-reach, reach + 1) * step
    rows, columns = (
        (places[:, [axis]] + steps).clip(0, picture.shape[axis] - 1) for axis in (0, 1)
    )
    at = (rows[..., None] * picture.shape[1] + columns[:, None]).reshape(
        len(places), len(steps) ** 2
    )
    return np.asarray(picture.reshape(-1, *picture.shape[2:]).take(at, axis=0))


def _colours(rgb: Array, places: Array) -> list[Array]:
    spot = _opponents(_around(rgb, places, _SPOT_REACH))
    wide = _opponents(_around(rgb, places, _SPOT_REACH, step=3))
    small = cv2.resize(
        rgb, [-(-side // _GROUND_SHRINK) for side in rgb.shape[1::-1]], interpolation=cv2.INTER_AREA
    )
    ground = _opponents(cv2.blur(small, _GROUND_PX)[*(places // _GROUND_SHRINK).T])
    green = np.minimum(spot[..., 1], spot[..., 2])
    return [
        spot[:, spot.shape[1] // 2] - ground,
        spot.mean(axis=1) - ground,
        wide.mean(axis=1) - ground,
        ground,
        spot.std(axis=1),
        spot[..., 1].max(axis=1) - ground[:, 1],
        green.max(axis=1),
    ]


def _rivals(heat: Array, places: Array) -> list[Array]:
    """How far a higher peak nearby overtops each, which tells a second mark on one plant."""
    own = heat[*places.T]
    levels, tops = (255 * heat).astype(np.uint8), []
    for reach in _NEIGHBOUR_REACHES:
        top = cv2.dilate(levels, np.ones((2 * reach + 1,) * 2, np.uint8))[*places.T] / 255
        tops.append(np.sqrt((top - own).clip(0)))
    return [*tops, _around(heat, places, _SPOT_REACH).mean(axis=1) / own.clip(0.05)]


def traits(rgb: Array, output: Array, places: Array, stride: int) -> Array:
    """(place, trait). `output` is a network's, with the heat map first, and `places` are on it."""
    size_px = [-(-side // stride) for side in rgb.shape[1::-1]]
    small = rgb if stride == 1 else cv2.resize(rgb, size_px, interpolation=cv2.INTER_AREA)
    places = np.minimum(places, np.array(small.shape[:2]) - 1)
    said = log_odds(output[:3, *places.T].T)
    return np.column_stack([said, *_rivals(output[0], places), *_colours(small, places)])
