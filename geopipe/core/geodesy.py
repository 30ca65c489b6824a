"""True distances on the ground, and the choice of a CRS in which metres are metres."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import shapely
from affine import Affine
from pyproj import CRS, Geod, Transformer

WGS84 = CRS.from_epsg(4326)
_ELLIPSOID = Geod(ellps="WGS84")
_MAX_SCALE_ERROR = 0.002


@lru_cache(maxsize=64)
def transformer(source: CRS, target: CRS) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def reproject(geometry: shapely.Geometry, source: CRS, target: CRS) -> shapely.Geometry:
    return shapely.transform(geometry, transformer(source, target).transform, interleaved=False)


def spans_antimeridian(bounds_deg: Sequence[float]) -> bool:
    return bool(bounds_deg[2] - bounds_deg[0] > 180)


def unwrapped(geometry: shapely.Geometry) -> shapely.Geometry:
    """In degrees. One that crosses the antimeridian gets longitudes past 180, to stay in one piece."""
    if not spans_antimeridian(geometry.bounds):
        return geometry
    return shapely.transform(geometry, lambda x, y: (x % 360, y), interleaved=False)


def pixel_size_m(crs: CRS, transform: Affine, column: float, row: float) -> tuple[float, float]:
    """Geodesic length of a pixel's two edges."""
    step_px = 16
    corners = [
        transform @ (column + dx, row + dy) for dx, dy in ((0, 0), (step_px, 0), (0, step_px))
    ]
    lon, lat = transformer(crs, WGS84).transform(*np.array(corners).T)
    across_m, down_m = (_ELLIPSOID.inv(lon[0], lat[0], lon[i], lat[i])[2] / step_px for i in (1, 2))
    return float(across_m), float(down_m)


def metric_crs(preferred: CRS | None, longitude: float, latitude: float) -> CRS:
    """`preferred` if its axes are true metres east and north at this place, else the UTM zone."""
    if preferred is not None and preferred.is_projected:
        flat = preferred.to_2d()
        x, y = transformer(WGS84, flat).transform(longitude, latitude)
        true_scale = all(
            abs(size_m - 1) < _MAX_SCALE_ERROR
            for size_m in pixel_size_m(flat, Affine.identity(), x, y)
        )
        if true_scale and {axis.direction for axis in flat.axis_info} == {"east", "north"}:
            return flat
    zone = int((longitude + 180) // 6) % 60 + 1
    return CRS.from_epsg((32600 if latitude >= 0 else 32700) + zone)


def displace(
    longitude: float, latitude: float, bearing_deg: float, distance_m: float
) -> tuple[float, float]:
    moved_longitude, moved_latitude, _ = _ELLIPSOID.fwd(
        longitude, latitude, bearing_deg, distance_m
    )
    return moved_longitude, moved_latitude
