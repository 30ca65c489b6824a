"""Give photos the scale, position and readings that the options supply."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geopipe.core.errors import GeopipeError
from geopipe.core.notes import note
from geopipe.imagery.photo import Photo, decode
from geopipe.imagery.photo_tables import with_positions, with_readings
from geopipe.imagery.terrain import above_terrain
from geopipe.imagery.track import Mounting
from geopipe.options.mapping import PhotoOptions

_STRAY_DEG = 0.25  # about 25 km
_BAND_FILE = re.compile(r"_MS_(G|R|RE|NIR)\.TIFF?$", re.IGNORECASE)


def _one_file_a_shot(photos: Sequence[Photo]) -> list[Photo]:
    """A Mavic 3M writes four band files beside each colour photo."""
    colour = [photo for photo in photos if not _BAND_FILE.search(photo.name)]
    if colour and len(colour) < len(photos):
        note(
            f"{len(photos) - len(colour)} single-band files were passed over; each shot's colour photo is used."
        )
    return colour or list(photos)


def _one_site(photos: list[Photo], has_boundary: bool) -> list[Photo]:
    """A GPS with no fix repeats its last one, and a folder may hold another farm's photos."""
    places = np.array([photo.position or (np.nan, np.nan) for photo in photos])
    placed = places[np.isfinite(places[:, 0])]
    if not len(placed):
        return photos
    districts, counts = np.unique(placed.round(1), axis=0, return_counts=True)
    is_stray = np.abs(places - districts[counts.argmax()]).max(axis=1) > _STRAY_DEG
    # Between two sites of some size, the boundary is the better judge.
    if not is_stray.any() or (has_boundary and is_stray.sum() > 0.1 * len(placed)):
        return photos
    note(
        f"{is_stray.sum()} photos, such as {photos[is_stray.argmax()].name}, lie far from the rest; their positions are not used."
    )
    return [
        replace(photo, position=None) if stray else photo
        for photo, stray in zip(photos, is_stray, strict=True)
    ]


def prepare_photos(
    found: Sequence[Photo],
    options: PhotoOptions,
    has_boundary: bool = False,
    keep_strays: bool = False,
) -> list[Photo]:
    if options.gsd_mm and options.height_m:
        raise GeopipeError("Give `gsd_mm` or `height_m`, not both.")
    if not found:
        for name in ("gsd_mm", "height_m", "positions", "photo_table", "frame_mask", "dem"):
            if getattr(options, name):
                note(f"`{name}` is for photos, and there are none.")
        return []
    photos = _one_file_a_shot(found)
    if options.frame_mask:
        decode(options.frame_mask)
    if options.positions:
        mounting = Mounting(options.time_zone, options.clock_offset, options.antenna_offset)
        photos = with_positions(photos, options.positions, options.positions_crs, mounting)
    photos = photos if keep_strays else _one_site(photos, has_boundary)
    if options.gsd_mm:
        photos = [
            replace(photo, given_gsd_m=(options.gsd_mm[0] / 1000, options.gsd_mm[1] / 1000))
            for photo in photos
        ]
    elif options.height_m:
        photos = [
            replace(photo, height_m=options.height_m, height_sd_m=0, height_is_above_ground=True)
            for photo in photos
        ]
    elif options.dem:
        photos = above_terrain(
            photos, str(options.dem), options.take_off and options.take_off[::-1]
        )
    return with_readings(photos, options.photo_table) if options.photo_table else photos
