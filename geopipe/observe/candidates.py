"""Whatever may be a plant, before it is decided which ones count."""

from collections.abc import Callable, Hashable

import numpy as np

from geopipe.core.grid import Grid
from geopipe.core.types import Array
from geopipe.measures.findings import FIRST_TRAIT

Sift = Callable[[Hashable, Array], Array]
"""From a block or a photo's name, and its candidates in metres, to the plants that count."""


def in_metres(points: Array | None, grid: Grid) -> Array:
    """`Reading.points`, as stored."""
    points = np.empty((0, FIRST_TRAIT)) if points is None else points.astype(float)
    points[:, :2] = points[:, :2] * (grid.pixel_m, -grid.pixel_m) + (grid.west_m, grid.north_m)
    return points
