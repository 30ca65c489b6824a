"""Heights above take-off turned into heights above the ground."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84, transformer
from geopipe.imagery.ortho import describe_ortho, open_raster
from geopipe.imagery.photo import Photo

_HEIGHT_SD_M = 0.5


def above_terrain(
    photos: Sequence[Photo], dem_path: str, take_off: tuple[float, float] | None
) -> list[Photo]:
    """`take_off` is longitude and latitude. Without it, the drone rose from under its first photo."""
    flown = [
        photo
        for photo in photos
        if photo.position and photo.height_m and not photo.height_is_above_ground
    ]
    if not flown:
        return list(photos)
    first = min(flown, key=lambda photo: (str(photo.taken), photo.name))
    places = np.array([take_off or first.position, *(photo.position for photo in flown)])
    dem = describe_ortho(dem_path)
    x, y = transformer(WGS84, dem.crs).transform(*places.T)
    vertical_unit_m = (
        dem.crs.axis_info[2].unit_conversion_factor if len(dem.crs.axis_info) > 2 else 1.0
    )
    with open_raster(dem_path) as dataset:
        samples = dataset.sample(zip(x, y, strict=True), indexes=1, masked=True)
        ground_m = (
            np.array([sample.astype(float).filled(np.nan)[0] for sample in samples])
            * vertical_unit_m
        )
    if np.isnan(ground_m[0]):
        raise GeopipeError(
            f"{dem_path} does not cover the take-off point. Give a wider DEM, or `take_off`."
        )
    corrected = {}
    for photo, rise_m in zip(flown, ground_m[1:] - ground_m[0], strict=True):
        if np.isfinite(rise_m) and photo.height_m:
            height_m = photo.height_m - float(rise_m)
            corrected[photo.path] = replace(
                photo,
                height_m=height_m if height_m > 0 else None,
                height_sd_m=_HEIGHT_SD_M if take_off else photo.height_sd_m,
                height_is_above_ground=True,
            )
    return [corrected.get(photo.path, photo) for photo in photos]
