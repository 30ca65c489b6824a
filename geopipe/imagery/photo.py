"""One unstitched photo: its place and scale, and its pixels.

Pixels are always counted in the upright picture, as a viewer shows it.
"""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from geopipe.core.errors import UnreadableFileError
from geopipe.core.grid import Grid
from geopipe.core.types import Array
from geopipe.imagery.cameras import focal_length_px
from geopipe.imagery.pixels import FILL_RGB, Pixels
from geopipe.imagery.tags import read_tags

HEIF_SUFFIXES = (".heic", ".heif")
TAKE_OFF_HEIGHT_SD_M = 2.0
"""Typical relief between a take-off point and the ground under a photo."""

_RANGED_HEIGHT_SD_SHARE = 0.02
_THERMAL_NAME = re.compile(r"DJI_[\d_]+_(T|THRM)(_.*)?|IRX_\d+", re.IGNORECASE)
_SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)


@dataclass(frozen=True)
class Photo:
    path: Path
    name: str
    size_px: tuple[int, int]
    """Width and height."""
    is_colour: bool = True
    is_thermal: bool = False
    position: tuple[float, float] | None = None
    """Longitude and latitude."""
    heading_deg: float | None = None
    tilt_deg: float = 0.0
    taken: datetime | None = None
    focal_px: float | None = None
    height_m: float | None = None
    height_sd_m: float = 0.0
    height_is_above_ground: bool = False
    given_gsd_m: tuple[float, float] | None = None
    readings: dict[str, float] = field(default_factory=dict)
    """`ndvi` and `height_cm`, where they were measured on this spot."""
    plot: str | None = None

    @property
    def pixel_m(self) -> tuple[float, float] | None:
        """Ground width and height of the central pixel."""
        if self.given_gsd_m or not (self.height_m and self.focal_px) or self.tilt_deg > 80:
            return self.given_gsd_m
        gsd_m = self.height_m / math.cos(math.radians(self.tilt_deg)) / self.focal_px
        return gsd_m, gsd_m

    @property
    def gsd_m(self) -> float | None:
        return None if self.pixel_m is None else sum(self.pixel_m) / 2

    @property
    def size_m(self) -> tuple[float, float] | None:
        if self.pixel_m is None:
            return None
        return self.size_px[0] * self.pixel_m[0], self.size_px[1] * self.pixel_m[1]

    @property
    def scale_sd(self) -> float:
        """Relative error of the GSD."""
        return self.height_sd_m / self.height_m if self.height_m and not self.given_gsd_m else 0.0


@contextmanager
def open_photo(path: Path) -> Iterator[Image.Image]:
    if path.suffix.lower() in HEIF_SUFFIXES:
        from pillow_heif import register_heif_opener

        register_heif_opener()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = Image.open(path)
        with image:
            yield image
    except Image.DecompressionBombError as error:
        raise UnreadableFileError(
            f"{path} has no georeferencing, and is too large for a photo. Export it as a GeoTIFF."
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise UnreadableFileError(
            f"{path} is damaged, cut short or not an image. Copy it again."
        ) from error


def _upright_size(image: Image.Image) -> tuple[int, int]:
    # Pillow already reports a TIFF's size upright.
    is_sideways = (
        image.format != "TIFF"
        and image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS_ORIENTATIONS
    )
    return image.size[::-1] if is_sideways else image.size


def describe_photo(path: Path) -> Photo:
    with open_photo(path) as image:
        tags = read_tags(image)
        size_px = _upright_size(image)
        is_colour = len(image.getbands()) >= 3 or image.mode == "P"
    ranged_sd_m = _RANGED_HEIGHT_SD_SHARE * (tags.height_m or 0)
    return Photo(
        path=path,
        name=path.name,
        size_px=size_px,
        is_colour=is_colour,
        is_thermal=tags.is_thermal or bool(_THERMAL_NAME.fullmatch(path.stem)),
        position=tags.position,
        heading_deg=tags.heading_deg,
        tilt_deg=tags.tilt_deg,
        taken=tags.taken,
        focal_px=focal_length_px(tags.lens, size_px),
        height_m=tags.height_m,
        height_sd_m=ranged_sd_m if tags.height_is_above_ground else TAKE_OFF_HEIGHT_SD_M,
        height_is_above_ground=tags.height_is_above_ground,
    )


def decode(path: Path, least_size_px: tuple[int, int] | None = None) -> Array:
    """Upright RGB or RGBA. A JPEG may come smaller, but never below twice `least_size_px`."""
    with open_photo(path) as image:
        if least_size_px:
            shrink = 2 * max(
                want / has for want, has in zip(least_size_px, _upright_size(image), strict=True)
            )
            image.draft("RGB", (math.ceil(image.width * shrink), math.ceil(image.height * shrink)))
        mode = "RGBA" if image.has_transparency_data else "RGB"
        ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(image if image.mode == mode else image.convert(mode))


def rescale(picture: Array, size_px: tuple[int, int]) -> Array:
    shrinks = size_px[0] * size_px[1] <= picture.shape[0] * picture.shape[1]
    return cv2.resize(
        picture, size_px, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    )


def miniature(picture: Array, size_px: tuple[int, int]) -> Array:
    """For looking at, not for measuring: each pixel is the mean of four samples."""
    samples = cv2.resize(picture, (2 * size_px[0], 2 * size_px[1]), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(samples, size_px, interpolation=cv2.INTER_AREA)


def as_pixels(
    picture: Array, size_px: tuple[int, int], pixel_m: float, keep: Array | None = None
) -> Pixels:
    """`picture` at another size. `keep` is a frame mask of any size, 0 on wheels and the like."""
    resized = rescale(picture, size_px)
    valid = resized[..., 3] > 127 if picture.shape[2] == 4 else np.ones(size_px[::-1], bool)
    if keep is not None:
        valid &= rescale(keep, size_px) > 127
    rgb = np.ascontiguousarray(resized[..., :3])
    if not valid.all():
        rgb[~valid] = FILL_RGB
    return Pixels(Grid(0, 0, pixel_m, *valid.shape), valid, rgb)
