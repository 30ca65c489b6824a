"""Position, height, attitude and time from each maker's EXIF and XMP tags."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from PIL import ExifTags, Image

from geopipe.imagery.cameras import Lens

_ABOVE_GROUND = ("AltimeterCalculatedAGL", "AltimeterCalcuatedAGL", "AboveGroundAltitude")
_ABOVE_TAKE_OFF = ("RelativeAltitude", "Height")
_MM_PER_PLANE_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}
_MAX_HEIGHT_M = 1000.0
_MAX_POSITION_ERROR_M = 50.0


@dataclass(frozen=True)
class Tags:
    lens: Lens
    position: tuple[float, float] | None
    """Longitude and latitude."""
    height_m: float | None
    height_is_above_ground: bool
    heading_deg: float | None
    tilt_deg: float
    """From straight down; zero when unknown."""
    taken: datetime | None
    """By the camera's clock, with its zone when the tags give one."""
    is_thermal: bool


def _flatten(node: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _flatten(value, key)
    elif isinstance(node, list):
        for value in node:
            yield from _flatten(value, name)
    else:
        yield name, node


def _number(tags: Mapping[str, Any], *names: str) -> float | None:
    """The first of `names` that holds a number, or a fraction such as 5204/100."""
    for name in names:
        try:
            top, _, bottom = str(tags[name]).partition("/")
            value = float(top) / float(bottom or 1)
        except KeyError, ValueError, ZeroDivisionError:
            continue
        if math.isfinite(value):
            return value
    return None


def _text(tags: Mapping[str, Any], name: str) -> str:
    return str(tags.get(name, "")).strip("\x00 ")


def _degrees(exif: Mapping[str, Any], name: str) -> float | None:
    try:
        degrees = sum(float(part) / 60**place for place, part in enumerate(exif[name]))
    except KeyError, TypeError, ValueError:
        return None
    return -degrees if _text(exif, f"{name}Ref").upper() in ("S", "W") else degrees


def _position(exif: Mapping[str, Any], xmp: Mapping[str, Any]) -> tuple[float, float] | None:
    error_m = _number(exif, "GPSHPositioningError") or _number(xmp, "GPSXYAccuracy") or 0
    for longitude, latitude in (
        (_degrees(exif, "GPSLongitude"), _degrees(exif, "GPSLatitude")),
        (
            _number(xmp, "GpsLongitude", "GpsLongtitude", "Longitude"),
            _number(xmp, "GpsLatitude", "Latitude"),
        ),
    ):
        if longitude is None or latitude is None or error_m > _MAX_POSITION_ERROR_M:
            continue
        if abs(latitude) <= 90 and 1e-6 < max(abs(longitude), abs(latitude)) <= 180:
            return longitude, latitude
    return None


def _height(xmp: Mapping[str, Any], make: str, tilt_deg: float) -> tuple[float | None, bool]:
    """GPSAltitude is never used: it has held absolute, relative and absurd heights."""
    ranged = ("LRFTargetDistance",) if _text(xmp, "LRFStatus") == "Normal" else ()
    for name in (*ranged, *_ABOVE_GROUND, *_ABOVE_TAKE_OFF):
        height_m = _number(xmp, name)
        if height_m is not None and 0 < height_m < _MAX_HEIGHT_M:
            is_slanted = name in ranged
            height_m *= abs(math.cos(math.radians(tilt_deg))) if is_slanted else 1
            # Sentera's tag of this name is not ranged, whatever it says.
            is_misnamed = name == "AboveGroundAltitude" and "sentera" in make.lower()
            return height_m, name not in _ABOVE_TAKE_OFF and not is_misnamed
    return None, False


def _attitude(exif: Mapping[str, Any], xmp: Mapping[str, Any]) -> tuple[float | None, float]:
    """Heading of the picture's top, and tilt from straight down."""
    yaw, pitch, roll = (
        _number(xmp, f"Gimbal{axis}Degree", f"Camera{axis}Degree")
        for axis in ("Yaw", "Pitch", "Roll")
    )
    if pitch is not None and (yaw or pitch or roll):
        is_flipped = abs(roll or 0) > 90  # roll 180 comes with the yaw reversed
        return (None if yaw is None else (yaw + 180 * is_flipped) % 360), abs(pitch + 90)
    heading = _number({**exif, **xmp}, "FlightYawDegree", "Yaw", "Heading", "GPSImgDirection")
    pitch, roll = _number(xmp, "Pitch", "PitchAngle") or 0, _number(xmp, "Roll", "RollAngle") or 0
    is_autel = "autel" in _text(exif, "Make").lower() or re.fullmatch(
        r"X[LT]7\d\d", _text(exif, "Model")
    )
    if is_autel and pitch < -45:  # some models call straight down -90
        pitch += 90
    level = abs(math.cos(math.radians(pitch)) * math.cos(math.radians(roll)))
    return (None if heading is None else heading % 360), math.degrees(math.acos(level))


def _taken(exif: Mapping[str, Any]) -> datetime | None:
    clock = (_text(exif, "DateTimeOriginal") or _text(exif, "DateTime")).replace(":", "-", 2)
    fraction = _text(exif, "SubsecTimeOriginal") or "0"
    for text in (f"{clock}.{fraction}{_text(exif, 'OffsetTimeOriginal')}", clock):
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            continue
    return None


def read_tags(image: Image.Image) -> Tags:
    raw = image.getexif()
    exif = {
        ExifTags.TAGS.get(key, ""): value
        for key, value in {**raw, **raw.get_ifd(ExifTags.IFD.Exif)}.items()
    }
    exif |= {
        ExifTags.GPSTAGS.get(key, ""): value
        for key, value in raw.get_ifd(ExifTags.IFD.GPSInfo).items()
    }
    try:
        xmp = dict(_flatten(image.getxmp()))
    except SyntaxError, ValueError:  # broken XMP should not cost the photo its EXIF
        xmp = {}
    plane_unit_mm = _MM_PER_PLANE_UNIT.get(exif.get("FocalPlaneResolutionUnit", 2), math.inf)
    lens = Lens(
        make=_text(exif, "Make"),
        model=_text(exif, "Model"),
        focal_mm=_number(exif, "FocalLength") or 0,
        focal_35mm=_number(exif, "FocalLengthIn35mmFilm") or 0,
        zoom=_number(exif, "DigitalZoomRatio") or 0,
        calibrated_focal_px=_number(xmp, "CalibratedFocalLength") or 0,
        calibrated_width_px=2 * (_number(xmp, "CalibratedOpticalCenterX") or 0),
        plane_px_per_mm=(_number(exif, "FocalPlaneXResolution") or 0) / plane_unit_mm,
        tagged_size_px=(
            _number(exif, "ExifImageWidth") or 0,
            _number(exif, "ExifImageHeight") or 0,
        ),
    )
    heading_deg, tilt_deg = _attitude(exif, xmp)
    return Tags(
        lens,
        _position(exif, xmp),
        *_height(xmp, lens.make, tilt_deg),
        heading_deg,
        tilt_deg,
        _taken(exif),
        _text(xmp, "ImageSource") == "InfraredCamera",
    )
