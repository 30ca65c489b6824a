"""Where a drill puts its seeds."""

from dataclasses import dataclass

import numpy as np

from geopipe.core.types import Array
from geopipe_sim.leaves import heading


@dataclass(frozen=True)
class Drill:
    row_spacing_mm: float
    plant_spacing_mm: float
    angle: float
    curvature_per_mm: float = 0.0
    """One over the radius of the middle row. Rows are concentric, so their spacing holds."""
    unevenness: float = 0.5
    """Coefficient of variation of the spacing: 0.2 for a planter, 1 for an air drill."""
    scatter_mm: float = 8.0
    double_share: float = 0.03
    gap_share: float = 0.02

    def to_ground(self, along_mm: Array, across_mm: Array, size_mm: tuple[float, float]) -> Array:
        """(x, y) of places given along and across the rows, from the middle of the ground."""
        if self.curvature_per_mm:
            radius_mm = 1 / self.curvature_per_mm - across_mm
            turn = along_mm / radius_mm
            along_mm = radius_mm * np.sin(turn)
            across_mm = 1 / self.curvature_per_mm - radius_mm * np.cos(turn)
        forward, sideways = heading(np.array([self.angle, self.angle + np.pi / 2]))
        offsets = along_mm[:, None] * forward + across_mm[:, None] * sideways
        return np.asarray(offsets + np.array(size_mm) / 2)

    def across(self, points_mm: Array, size_mm: tuple[float, float]) -> Array:
        """The inverse of `to_ground`, across the rows."""
        axes = heading(np.array([self.angle, self.angle + np.pi / 2]))
        along_mm, across_mm = axes @ (points_mm - np.array(size_mm) / 2).T
        if not self.curvature_per_mm:
            return np.asarray(across_mm)
        radius_mm = 1 / self.curvature_per_mm
        return np.asarray(radius_mm - np.hypot(along_mm, radius_mm - across_mm))


def sow(rng: np.random.Generator, drill: Drill, size_mm: tuple[float, float]) -> Array:
    """(x, y) of the plants in, and just around, a rectangle of ground."""
    reach_mm = 0.6 * np.hypot(*size_mm) + 150
    first_mm = -reach_mm + rng.uniform(0, drill.row_spacing_mm)
    rows_mm = np.arange(first_mm, reach_mm, drill.row_spacing_mm)
    shape = (len(rows_mm), int(2.6 * reach_mm / drill.plant_spacing_mm) + 5)
    regularity = drill.unevenness**-2
    steps = rng.gamma(regularity, 1 / regularity, shape)
    steps = np.where(rng.random(shape) < drill.double_share, 0.3, steps)
    steps += (rng.random(shape) < drill.gap_share) * rng.uniform(2, 10, shape)
    along_mm = steps.cumsum(axis=1) * drill.plant_spacing_mm - reach_mm
    across_mm = rows_mm[:, None] + rng.normal(0, drill.scatter_mm, shape)
    sown = along_mm < reach_mm
    points_mm = drill.to_ground(along_mm[sown], across_mm[sown], size_mm)
    return np.asarray(
        points_mm[((points_mm > -150) & (points_mm < np.add(size_mm, 150))).all(axis=1)]
    )
