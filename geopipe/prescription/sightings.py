"""Where a target was seen, as discs on the ground, and where nothing could be told."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from geopipe.core.geometry import outline
from geopipe.core.types import Array
from geopipe.measures.declarations import Target
from geopipe.observe.recorded import Recorded


@dataclass(frozen=True)
class Sightings:
    target: Target
    recorded: Recorded
    plants_m: Array

    def discs(self, ground: shapely.Geometry, margin_m: float) -> Iterator[tuple[Array, float]]:
        """In batches: centres, and the radius that they share."""
        target, bounds = self.target, ground.envelope.buffer(margin_m + 1).bounds
        is_near = ((self.plants_m > bounds[:2]) & (self.plants_m < bounds[2:])).all(axis=1)
        yield self.plants_m[is_near], target.plant_radius_m + margin_m
        for squares, sums in self.recorded.within(bounds) if target.cover else ():
            least_m2 = max(target.least_share * squares.pixel_m**2, target.least_m2)
            rows, columns = np.nonzero(sums[target.cover] >= min(least_m2, squares.pixel_m**2 / 2))
            centres = np.column_stack(squares.transform @ (columns + 0.5, rows + 0.5))
            yield centres, squares.pixel_m * target.reach + margin_m

    def unseen(self, ground: shapely.Geometry) -> shapely.Geometry:
        """Without the hairs by which a field's edge and the imagery's differ."""
        parts, side_m = [], 0.0
        for squares, sums in self.recorded.within(ground.bounds):
            is_seen = sums["observed_m2"] - sums.get(self.target.blind, 0) > squares.pixel_m**2 / 2
            parts.append(squares.box if is_seen.all() else outline(is_seen, squares.transform))
            side_m = max(side_m, squares.pixel_m)
        rest = ground - shapely.union_all(parts, grid_size=1e-4) if parts else ground
        return rest.buffer(-0.4 * side_m, join_style="mitre").buffer(
            0.4 * side_m, join_style="mitre"
        )
