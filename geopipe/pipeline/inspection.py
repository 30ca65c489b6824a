"""`geopipe inspect`."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import geopandas as gpd
import pandas as pd
import shapely

from geopipe.core.geodesy import WGS84
from geopipe.imagery.bands import COLOURS
from geopipe.imagery.discover import Inputs, discover
from geopipe.imagery.ortho import Ortho
from geopipe.imagery.photo import Photo
from geopipe.imagery.quality import judge_tags
from geopipe.imagery.valid_area import valid_area_m2
from geopipe.measures.choose import possible_measures
from geopipe.options.mapping import InspectOptions
from geopipe.pipeline.map.photos import prepare_photos


class Inspected(NamedTuple):
    path: str
    kind: Literal["orthomosaic", "photo", "unreadable"]
    gsd_m: float | None = None
    valid_area_m2: float | None = None
    latitude: float | None = None
    longitude: float | None = None
    width_px: int | None = None
    height_px: int | None = None
    crs: str | None = None
    bands: list[str] | None = None
    height_m: float | None = None
    heading_deg: float | None = None
    tilt_deg: float | None = None
    taken: str | None = None
    measures: Sequence[str] = ()
    note: str | None = None


def _ortho_row(ortho: Ortho, with_area: bool) -> Inspected:
    is_unknown = "unknown" in ortho.bands
    return Inspected(
        path=ortho.name,
        kind="orthomosaic",
        gsd_m=ortho.gsd_m,
        valid_area_m2=valid_area_m2(ortho) if with_area else None,
        latitude=ortho.latitude,
        longitude=ortho.longitude,
        width_px=ortho.shape[1],
        height_px=ortho.shape[0],
        crs=ortho.crs.name,
        bands=list(ortho.bands),
        taken=ortho.taken.isoformat() if ortho.taken else None,
        measures=possible_measures(ortho.gsd_m if is_unknown or ortho.has(*COLOURS) else None),
        note="its bands are not named: give `bands`" if is_unknown else None,
    )


def _photo_row(photo: Photo) -> Inspected:
    verdicts = judge_tags(photo)
    notes = [verdict.reason for verdict in verdicts]
    notes += ["scale unknown: give `gsd_mm`" + " or `height_m`" * bool(photo.focal_px)] * (
        photo.gsd_m is None
    )
    notes += ["its height is above take-off, not above the ground"] * bool(
        photo.scale_sd and not photo.height_is_above_ground
    )
    longitude, latitude = photo.position or (None, None)
    return Inspected(
        path=str(photo.path),
        kind="photo",
        gsd_m=photo.gsd_m,
        valid_area_m2=photo.size_m and photo.size_m[0] * photo.size_m[1],
        latitude=latitude,
        longitude=longitude,
        width_px=photo.size_px[0],
        height_px=photo.size_px[1],
        height_m=photo.height_m,
        heading_deg=photo.heading_deg,
        tilt_deg=photo.tilt_deg,
        taken=photo.taken.isoformat() if photo.taken else None,
        measures=possible_measures(photo.gsd_m)
        if all(verdict.is_usable for verdict in verdicts)
        else [],
        note="; ".join(notes) or None,
    )


def inspect_files(options: InspectOptions) -> list[Inspected]:
    return inspect_found(discover(options.inputs, options.bands), options, with_area=True)


def inspect_found(found: Inputs, options: InspectOptions, with_area: bool) -> list[Inspected]:
    """A mosaic's area takes a reading of all of it."""
    prepared = {
        photo.path: photo for photo in prepare_photos(found.photos, options, keep_strays=True)
    }
    return [
        *(_ortho_row(ortho, with_area) for ortho in found.orthos),
        *(_photo_row(prepared.get(photo.path, photo)) for photo in found.photos),
        *(
            Inspected(path, "unreadable", measures=[], note=why)
            for path, why in found.unreadable.items()
        ),
    ]


def as_frame(files: Sequence[Inspected]) -> gpd.GeoDataFrame:
    points = [
        None if each.latitude is None else shapely.Point(each.longitude, each.latitude)
        for each in files
    ]
    return gpd.GeoDataFrame(pd.DataFrame(files), geometry=points, crs=WGS84)
