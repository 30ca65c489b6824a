"""Which fields the imagery shows, and which field a place is in."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84, reproject
from geopipe.core.geometry import only_polygons, polygon_parts
from geopipe.core.sources import Source

GPS_SLACK_M = 3.0
"""How far outside a field a photo may seem to lie and still belong to it."""

_LEAST_SHARE_SEEN = 0.05


def _missed(path: Source, areas: gpd.GeoDataFrame, imagery: shapely.Geometry) -> GeopipeError:
    in_degrees = reproject(imagery, areas.crs, WGS84)
    swapped = shapely.transform(in_degrees, lambda points: points[:, ::-1])
    if areas.to_crs(WGS84).intersects(swapped).any():
        return GeopipeError(
            f"{path} misses the imagery because latitude and longitude are swapped in one of them. Exchange them."
        )
    distance_km = areas.distance(imagery).min() / 1000
    away = f", which is {distance_km:,.2f} km away" if 0 < distance_km < 20_000 else ""
    return GeopipeError(
        f"{path} misses the imagery{away}. Check that it is the right file, and its CRS."
    )


def near_imagery(
    path: Source, areas: gpd.GeoDataFrame, imagery: shapely.Geometry
) -> gpd.GeoDataFrame:
    """Those of `areas` that the imagery may show."""
    finite = areas[np.isfinite(areas.bounds).all(axis=1)]
    hits = finite.sindex.query(
        shapely.get_parts(imagery), predicate="dwithin", distance=GPS_SLACK_M
    )[1]
    if not len(hits):
        raise _missed(path, areas, imagery)
    near = finite.iloc[np.unique(hits)].reset_index(drop=True)
    return near.set_geometry(near.geometry.map(only_polygons))


def without_overlaps(fields: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Shared ground goes to the smaller field, so that it is never counted or spread twice."""
    shapes = fields.geometry.to_numpy().copy()
    rank = np.argsort(np.argsort(shapely.area(shapes), kind="stable"))
    for one, other in fields.sindex.query(fields.geometry, predicate="intersects").T:
        if rank[other] < rank[one]:
            shapes[one] = only_polygons(shapes[one] - shapes[other])
    fields = fields.set_geometry(gpd.GeoSeries(shapes, crs=fields.crs))
    return fields[~fields.is_empty].reset_index(drop=True)


def field_of_points(
    fields: gpd.GeoDataFrame, points: Sequence[shapely.Point], slack_m: float
) -> np.ndarray:
    """The position in `fields` of each point's field, or -1."""
    found = np.full(len(points), -1)
    which, field = shapely.STRtree(fields.geometry.to_numpy()).query_nearest(
        points, max_distance=slack_m + 1e-9, all_matches=False
    )
    found[which] = field
    return found


def covered(
    path: Source,
    fields: gpd.GeoDataFrame,
    seen: shapely.Geometry,
    photo_points: Sequence[shapely.Point],
    keep_all: bool,
) -> gpd.GeoDataFrame:
    """The fields that hold a photo or a real share of the mosaic, not just a strip over the hedge."""
    seen_m2 = fields.intersection(seen).area.to_numpy()
    is_covered = (seen_m2 > 0) & (
        seen_m2 >= _LEAST_SHARE_SEEN * np.minimum(fields.area, seen_m2.max())
    )
    homes = field_of_points(fields, photo_points, GPS_SLACK_M)
    is_covered = np.asarray(is_covered) | np.isin(np.arange(len(fields)), homes)
    if not is_covered.any():
        raise GeopipeError(
            f"{path} misses the imagery: it lies only on its empty part. Check that it is the right file."
        )
    return (fields if keep_all else fields[is_covered]).reset_index(drop=True)


def ground_around_photos(points_m: np.ndarray, cell_m: float, reach_m: float) -> shapely.Geometry:
    """The cells that hold photos, and the ground between them."""
    corners = np.unique(np.floor(points_m / cell_m), axis=0) * cell_m
    cells = shapely.box(*corners.T, *(corners + cell_m).T)
    grown = shapely.union_all(shapely.buffer(cells, reach_m, join_style="mitre"))
    between = polygon_parts(grown.buffer(-reach_m, join_style="mitre"))
    return only_polygons(shapely.union_all([*between, *cells]))


def one_field(ground: shapely.Geometry, crs: CRS) -> gpd.GeoDataFrame:
    return gpd.GeoDataFrame(
        pd.DataFrame({"field": ["Field"]}), geometry=[only_polygons(ground)], crs=crs
    )
