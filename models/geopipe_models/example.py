"""One labelled picture, whatever layout it came in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from geopipe.core.errors import GeopipeError
from geopipe.core.types import Array
from geopipe.imagery.photo import as_pixels, decode, describe_photo, rescale
from geopipe.imagery.pixels import Pixels

OUTLINE_PER_BOX = 0.9
"""A boxed plant is taken to cover an ellipse of this share of its box's sides."""


@dataclass(frozen=True)
class Points:
    xy_px: Array
    is_crop: Array
    width_px: Array
    """Zero where it is not known."""
    box_px: Array | None = None
    """The width and height of each plant's box, where there are boxes."""

    def boxes_px(self, usual_px: float) -> Array:
        """Width and height, with `usual_px` for a plant that has only a point."""
        known = np.zeros((len(self.xy_px), 2)) if self.box_px is None else self.box_px
        return np.where(known > 0, known, usual_px)


@dataclass(frozen=True)
class Example:
    name: str
    read: Callable[[], Array]
    pixel_m: tuple[float, float]
    group: str
    """Pictures of one group look alike, and are never split between folds."""
    read_mask: Callable[[], Array] | None = None
    points: Points | None = None
    weighed: dict[str, float] = field(default_factory=dict)
    """Under the survey's column names."""
    readings: dict[str, float] = field(default_factory=dict)
    cutting_height_cm: float | None = None
    is_lucerne: bool = False
    """It is trifoliate but weighed as grass, so it neither trains nor scores clover."""

    def pixels(self, pixel_m: float, degraded_m: float | None = None) -> Pixels:
        """At a model's pixel size, and if asked, as a camera with pixels of `degraded_m` would see it."""
        picture = self.read()
        size_m = (picture.shape[1] * self.pixel_m[0], picture.shape[0] * self.pixel_m[1])
        if degraded_m and degraded_m > min(self.pixel_m):
            picture = rescale(
                picture, (round(size_m[0] / degraded_m), round(size_m[1] / degraded_m))
            )
        return as_pixels(picture, (round(size_m[0] / pixel_m), round(size_m[1] / pixel_m)), pixel_m)


def photo_example(path: Path, gsd_mm: tuple[float, float] | None) -> Example:
    pixel_m = (gsd_mm[0] / 1000, gsd_mm[1] / 1000) if gsd_mm else describe_photo(path).pixel_m
    if pixel_m is None:
        raise GeopipeError(f"The scale of {path} is unknown. Give `gsd_mm`.")
    return Example(path.name, lambda: decode(path), pixel_m, group=path.name)
