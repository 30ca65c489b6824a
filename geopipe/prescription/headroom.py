"""What a year's earlier dressings leave of the cap, on each piece of ground."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely

from geopipe.core.geometry import SLIVER_M2, areas_within, polygon_parts
from geopipe.core.types import Array

_GRID_M = 1e-4


@dataclass(frozen=True)
class Headroom:
    pieces: Array
    """They tile a paddock."""
    left_kg_ha: Array

    @classmethod
    def of(
        cls, ground: shapely.Geometry, cap_kg_ha: float, dressings: gpd.GeoDataFrame | None
    ) -> Headroom:
        """`dressings` are polygons, which may overlap, each with its `n_kg_ha`."""
        if dressings is None or not np.isfinite(cap_kg_ha):
            return cls(np.array([ground]), np.array([max(cap_kg_ha, 0)]))
        near = dressings.iloc[dressings.sindex.query(ground, predicate="intersects")]
        shapes = near.geometry.to_numpy()
        shared_m2 = areas_within(shapes, ground)
        is_on = shared_m2 > min(SLIVER_M2, ground.area / 2)
        is_part = is_on & (shared_m2 < ground.area - SLIVER_M2)
        edges = shapely.union_all(shapely.boundary([ground, *shapes[is_part]]), grid_size=_GRID_M)
        pieces = polygon_parts(shapely.polygonize(shapely.get_parts(edges)))
        pieces = pieces[shapely.contains(ground, shapely.point_on_surface(pieces))]
        # Outlines that were drawn twice differ by hairs, on which two dressings seem to meet.
        is_real = ~shapely.is_empty(shapely.buffer(pieces, -50 * _GRID_M))
        pieces = pieces[is_real] if is_real.any() else np.array([ground])
        shape, piece = shapely.STRtree(shapely.point_on_surface(pieces)).query(
            shapes[is_part], predicate="intersects"
        )
        rates = near["n_kg_ha"].to_numpy(float)
        applied = np.bincount(piece, rates[is_part][shape], len(pieces))
        left = cap_kg_ha - rates[is_on & ~is_part].sum() - applied
        return cls(pieces, (np.floor(100 * left + 1e-6) / 100).clip(0))

    @property
    def is_even(self) -> bool:
        return bool((self.left_kg_ha == self.left_kg_ha[0]).all())

    def least_on(self, shapes: Array) -> Array:
        """For each shape, that of the fullest ground under it."""
        shape, piece = shapely.STRtree(self.pieces).query(shapes, predicate="intersects")
        shared_m2 = shapely.area(shapely.intersection(shapes[shape], self.pieces[piece]))
        counts = shared_m2 > np.minimum(SLIVER_M2, shapely.area(shapes[shape]) / 4)
        least = np.full(len(shapes), self.left_kg_ha.max())
        np.minimum.at(least, shape[counts], self.left_kg_ha[piece[counts]])
        return least

    def mean_within(self, rate_kg_ha: float, excluded: shapely.Geometry) -> float:
        """Of that rate spread evenly on the rest of the ground, wherever there is room for it."""
        areas_m2 = shapely.area(self.pieces) - areas_within(self.pieces, excluded)
        rates = np.minimum(self.left_kg_ha, rate_kg_ha)
        return float(np.average(rates, weights=areas_m2.clip(1e-9)))
