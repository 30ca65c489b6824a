"""`geopipe inspect`."""

from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import shapely

from geopipe.api.map_options import MapOptions
from geopipe.api.map_photos import prepare_photos
from geopipe.core.geodesy import WGS84
from geopipe.core.types import SomePath, as_paths
from geopipe.imagery.bands import COLOURS
from geopipe.imagery.discover import discover
from geopipe.imagery.ortho import Ortho
from geopipe.imagery.photo import Photo
from geopipe.imagery.quality import judge_tags
from geopipe.imagery.valid_area import valid_area_m2
from geopipe.measures.choose import possible_measures

_COLUMNS = (
    "path", "kind", "gsd_m", "valid_area_m2", "latitude", "longitude", "width_px", "height_px",
    "crs", "bands", "height_m", "heading_deg", "tilt_deg", "taken", "measures", "note",
)  # fmt: skip


def _ortho_row(ortho: Ortho) -> dict[str, Any]:
    is_unknown = "unknown" in ortho.bands
    return {
        "path": ortho.name,
        "kind": "orthomosaic",
        "gsd_m": ortho.gsd_m,
        "valid_area_m2": valid_area_m2(ortho),
        "latitude": ortho.latitude,
        "longitude": ortho.longitude,
        "width_px": ortho.shape[1],
        "height_px": ortho.shape[0],
        "crs": ortho.crs.name,
        "bands": list(ortho.bands),
        "taken": ortho.taken and ortho.taken.isoformat(),
        "measures": possible_measures(ortho.gsd_m if is_unknown or ortho.has(*COLOURS) else None),
        "note": "its bands are not named: give --bands" if is_unknown else None,
    }


def _photo_row(photo: Photo) -> dict[str, Any]:
    verdicts = judge_tags(photo)
    notes = [verdict.reason for verdict in verdicts]
    notes += ["scale unknown: give --gsd-mm" + " or --height-m" * bool(photo.focal_px)] * (
        photo.gsd_m is None
    )
    notes += ["its height is above take-off, not above the ground"] * bool(
        photo.scale_sd and not photo.height_is_above_ground
    )
    longitude, latitude = photo.position or (None, None)
    return {
        "path": str(photo.path),
        "kind": "photo",
        "gsd_m": photo.gsd_m,
        "valid_area_m2": photo.size_m and photo.size_m[0] * photo.size_m[1],
        "latitude": latitude,
        "longitude": longitude,
        "width_px": photo.size_px[0],
        "height_px": photo.size_px[1],
        "height_m": photo.height_m,
        "heading_deg": photo.heading_deg,
        "tilt_deg": photo.tilt_deg,
        "taken": photo.taken and photo.taken.isoformat(),
        "measures": possible_measures(photo.gsd_m)
        if all(verdict.is_usable for verdict in verdicts)
        else [],
        "note": "; ".join(notes) or None,
    }


def inspect(inputs: SomePath | Sequence[SomePath], **options: Any) -> gpd.GeoDataFrame:
    """One row a file: what it is, how fine, where, and which measures it allows.

    Takes those options of `map` that describe imagery, such as `bands` and `height_m`.
    """
    given = MapOptions.checked(options)
    found = discover(as_paths(inputs), given.bands)
    prepared = {
        photo.path: photo for photo in prepare_photos(found.photos, given, keep_strays=True)
    }
    rows = [_ortho_row(ortho) for ortho in found.orthos] + [
        _photo_row(prepared.get(photo.path, photo)) for photo in found.photos
    ]
    rows += [
        {"path": path, "kind": "unreadable", "measures": [], "note": problem}
        for path, problem in found.unreadable.items()
    ]
    points = [
        None if row.get("latitude") is None else shapely.Point(row["longitude"], row["latitude"])
        for row in rows
    ]
    return gpd.GeoDataFrame(
        {name: [row.get(name) for row in rows] for name in _COLUMNS}, geometry=points, crs=WGS84
    )
