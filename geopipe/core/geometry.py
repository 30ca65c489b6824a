"""Between polygons and rasters."""

from typing import Any

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio import features

from geopipe.core.grid import Grid
from geopipe.core.types import Array

SLIVER_M2 = 0.05
"""Less shared ground than this comes of rounding."""

_COVERAGE_SAMPLES = 400_000


def polygon_parts(geometry: Any) -> Array:
    """The polygons in a geometry or an array of them, without stray lines and points."""
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return np.asarray(parts[shapely.area(parts) > 0])


def only_polygons(geometry: Any) -> shapely.Geometry:
    """Valid, flat and polygonal; empty if it has no area."""
    return shapely.MultiPolygon(list(polygon_parts(shapely.make_valid(shapely.force_2d(geometry)))))


def outline(mask: Array, transform: Affine) -> shapely.Geometry:
    """The ground that a boolean raster marks."""
    pixels = mask.astype(np.uint8)
    found = features.shapes(pixels, mask=pixels, transform=transform)
    return only_polygons(
        shapely.MultiPolygon([shapely.geometry.shape(shape) for shape, _ in found])
    )


def burn(geometry: shapely.Geometry, grid: Grid, all_touched: bool = False) -> Array:
    """True for the pixels whose centre lies in a geometry, or for all that it touches."""
    near = shapely.clip_by_rect(geometry, *grid.padded(1).bounds)
    if near.is_empty:
        return np.zeros(grid.shape, bool)
    burnt = features.rasterize(
        [near], grid.shape, transform=grid.transform, all_touched=all_touched, dtype="uint8"
    )
    return np.asarray(burnt, bool)


def coverage(geometry: shapely.Geometry, grid: Grid) -> Array:
    """The share of each pixel that lies in a polygon."""
    # exactextract saves little on small grids, and is slower on a coarse mosaic's (benchmarks/plumbing.py).
    fine = int(np.clip(np.sqrt(_COVERAGE_SAMPLES / (grid.rows * grid.columns)), 2, 16))
    samples = Grid(
        grid.west_m, grid.north_m, grid.pixel_m / fine, grid.rows * fine, grid.columns * fine
    )
    inside = burn(geometry, samples).astype(np.float32)
    return cv2.resize(inside, (grid.columns, grid.rows), interpolation=cv2.INTER_AREA)


def mended(geometry: shapely.Geometry) -> shapely.Geometry:
    """Valid. Ground that two of its parts or loops share stays in it."""
    if geometry.is_valid and geometry.geom_type != "GeometryCollection":
        return geometry
    return shapely.union_all(shapely.make_valid(shapely.get_parts(geometry), method="structure"))


def areas_within(shapes: Array, grounds: Array | shapely.Geometry) -> Array:
    """Of each shape, on its ground. Only those that cross an edge are cut, which is slow."""
    grounds = np.broadcast_to(np.asarray(grounds, object), shapes.shape)
    shapely.prepare(grounds)
    areas_m2 = shapely.area(shapes) * shapely.covers(grounds, shapes)
    is_cut = (areas_m2 == 0) & ~shapely.touches(shapely.envelope(grounds), shapely.envelope(shapes))
    areas_m2[is_cut] = shapely.area(shapely.intersection(shapes[is_cut], grounds[is_cut]))
    return np.asarray(areas_m2)
