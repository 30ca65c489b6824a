"""A raster of sward height, for mosaics and for the photos that lie on it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84, metric_crs, transformer
from geopipe.core.grid import Grid
from geopipe.core.notes import note
from geopipe.imagery.mosaic import Mosaic, MosaicReader
from geopipe.imagery.ortho import Ortho, describe_ortho
from geopipe.imagery.photo import Photo
from geopipe.imagery.plausibility import check_sward_heights

_LEAST_SIDE_M = 0.5
_SAMPLES_ACROSS = 8


def read_canopy(path: Path) -> Ortho:
    ortho = describe_ortho(str(path.absolute()))
    if ortho.bands[1:] not in ((), ("alpha",)):
        raise GeopipeError(
            f"{path} has {len(ortho.bands)} bands. Give one band of sward heights in metres."
        )
    ortho = replace(ortho, bands=("sward_m", *ortho.bands[1:]))
    check_sward_heights(ortho)
    return ortho


def with_heights(photos: Sequence[Photo], canopy: Ortho) -> list[Photo]:
    """Each photo gets the mean height around its place, unless one was measured on the spot."""
    crs = metric_crs(canopy.crs, canopy.longitude, canopy.latitude)
    reader = MosaicReader(Mosaic.of([canopy], crs))

    def measured(photo: Photo) -> Photo:
        if photo.position is None or "height_cm" in photo.readings:
            return photo
        x, y = transformer(WGS84, crs).transform(*photo.position)
        side_m = max(_LEAST_SIDE_M, min(photo.size_m or (0,)))
        pixels = reader.read(
            Grid(
                x - side_m / 2,
                y + side_m / 2,
                side_m / _SAMPLES_ACROSS,
                _SAMPLES_ACROSS,
                _SAMPLES_ACROSS,
            )
        )
        if pixels is None:
            return photo
        height_cm = float(pixels.layers["height_cm"][pixels.valid].mean())
        return replace(photo, readings=photo.readings | {"height_cm": height_cm})

    updated = list(map(measured, photos))
    reader.close()
    if lacking := sum("height_cm" not in photo.readings for photo in updated):
        note(
            f"{lacking} photos do not lie on {Path(canopy.name).name}, and are read without a height."
        )
    return updated
