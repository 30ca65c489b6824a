"""Pictures for checking a model by eye."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from geopipe.core.classes import UNLABELLED
from geopipe.core.types import Array

# The palette of Okabe and Ito, which reads in any colour vision.
_NAMED = {
    "soil": (90, 70, 50),
    "grass": (0, 158, 115),
    "clover": (230, 90, 200),
    "weed": (240, 228, 66),
    "other": (0, 114, 178),
    "crop": (213, 94, 0),
    "wrong_scale": (86, 180, 233),
}
_OTHERS = (
    (0, 0, 0),
    (230, 159, 0),
    (86, 180, 233),
    (0, 158, 115),
    (240, 228, 66),
    (0, 114, 178),
    (213, 94, 0),
    (204, 121, 167),
)
_FIRST_RGB, _OTHER_RGB = (0, 230, 255), (255, 140, 0)


def class_colours(classes: Sequence[str]) -> Array:
    return np.array(
        [_NAMED.get(name, _OTHERS[index % len(_OTHERS)]) for index, name in enumerate(classes)],
        np.uint8,
    )


def with_classes(rgb: Array, mask: Array, classes: Sequence[str]) -> Array:
    """The picture beside, or above, a copy tinted by class."""
    mask = cv2.resize(mask, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    tinted = cv2.addWeighted(
        rgb, 0.5, class_colours(classes)[np.minimum(mask, len(classes) - 1)], 0.5, 0
    )
    tinted[mask == UNLABELLED] = 0
    return np.concatenate([rgb, tinted], axis=int(rgb.shape[0] > rgb.shape[1]))


def with_plants(rgb: Array, points_px: Array, is_main: Array, radius_px: float) -> Array:
    """A ring round each plant: cyan for the main kind, such as the crop, and orange for others."""
    marked = rgb.copy()
    for (x, y), main in zip(points_px.astype(int).tolist(), is_main, strict=True):
        cv2.circle(
            marked,
            (x, y),
            max(round(radius_px), 4),
            _FIRST_RGB if main else _OTHER_RGB,
            max(round(radius_px / 8), 1),
            cv2.LINE_AA,
        )
    return marked


def save_picture(path: Path, rgb: Array) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rgb).save(path, quality=88)
