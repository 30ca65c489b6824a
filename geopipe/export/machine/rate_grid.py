"""Zones as a north-up grid in degrees, for the formats that are rasters."""

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from rasterio import features

from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84, pixel_size_m, spans_antimeridian, unwrapped
from geopipe.core.geometry import only_polygons, polygon_parts
from geopipe.core.types import Array
from geopipe.prescription.prescription import doses
from geopipe.prescription.reasons import EXCLUDED
from geopipe.prescription.record import Terms

_TOLERANCE, _SPOT_TOLERANCE = 0.004, 0.03
_FINEST_SPOT_M = 0.2  # past which a few small patches would make a whole field's grid huge
_MOST_CELLS = 25_000_000
_LONGEST_EDGE_M = 50.0  # a straight line in metres is a slight curve in degrees


def in_degrees(frame: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Valid polygons in WGS84, cut in two where they cross the antimeridian."""
    moved = frame.set_geometry(frame.segmentize(_LONGEST_EDGE_M)).to_crs(WGS84)
    if spans_antimeridian(moved.total_bounds):
        moved = moved.set_geometry(moved.geometry.map(_cut_at_antimeridian), crs=WGS84)
    shapes = moved.geometry.to_numpy().copy()
    is_bad = ~shapely.is_valid(shapes)
    shapes[is_bad] = shapely.make_valid(shapes[is_bad], method="structure", keep_collapsed=False)
    return moved.set_geometry(shapes, crs=WGS84)


def _cut_at_antimeridian(shape: shapely.Geometry) -> shapely.Geometry:
    whole = only_polygons(unwrapped(shape))
    beyond = shapely.box(180, -90, 360, 90)
    return shapely.MultiPolygon(
        [
            *polygon_parts(whole - beyond),
            *polygon_parts(shapely.transform(whole & beyond, lambda points: points - (360, 0))),
        ]
    )


def _burn(zones: gpd.GeoDataFrame, cell_m: float) -> tuple[Array, Affine, float]:
    west, south, east, north = zones.total_bounds
    across_m, down_m = pixel_size_m(
        WGS84, Affine.scale(1e-6), (west + east) / 2e-6, (south + north) / 2e-6
    )
    # Nine decimals, as ISOXML stores them, so that a reader rebuilds the very same grid.
    width, height = (round(1e-6 * cell_m / side_m, 9) for side_m in (across_m, down_m))
    west, south = np.floor(np.array([west, south]) * 1e9) / 1e9
    shape = (int(np.ceil((north - south) / height)), int(np.ceil((east - west) / width)))
    if shape[0] * shape[1] > _MOST_CELLS:
        raise GeopipeError(
            'This field is too large, or its parts too thin and far apart, for a rate grid. Export a shapefile, or use `isoxml_type="polygons"`.'
        )
    transform = Affine(width, 0, west, 0, -height, south + shape[0] * height)
    which = features.rasterize(
        zip(zones.geometry, range(len(zones)), strict=True),
        shape,
        fill=-1,
        transform=transform,
        dtype="int32",
    )
    # A cell that reaches into an exclusion at all gets nothing.
    spared = [
        (zone, index)
        for index, (zone, basis) in enumerate(zip(zones.geometry, zones["basis"], strict=True))
        if basis == EXCLUDED
    ]
    if spared:
        features.rasterize(spared, out=which, transform=transform, all_touched=True)
    return which, transform, width * height * across_m * down_m * 1e12


def rate_grid(zones: gpd.GeoDataFrame, terms: Terms) -> tuple[Array, Affine]:
    """Each cell's zone by position, or -1 outside. Cells shrink until the total is the zones' own."""
    rates = np.append(doses(zones).to_numpy(), 0)
    wanted = rates[:-1] @ zones.area.to_numpy()
    degrees = in_degrees(zones)
    if spans_antimeridian(degrees.total_bounds):
        raise GeopipeError(
            "A rate grid cannot cross the antimeridian. Export another format, or split the field there."
        )
    cell_m = min(2.0, float(np.sqrt(shapely.area(zones.geometry.to_numpy()).sum())) / 50)
    tolerance = _TOLERANCE
    if terms.spot:
        cell_m, tolerance = min(cell_m, terms.spot.cell_length_m / 2), _SPOT_TOLERANCE
    while True:
        which, transform, cell_m2 = _burn(degrees, cell_m)
        if abs(
            rates[which].sum() * cell_m2 - wanted
        ) <= tolerance * wanted or cell_m < _FINEST_SPOT_M * bool(terms.spot):
            return which, transform
        cell_m *= 0.7
