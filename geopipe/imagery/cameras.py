"""A lens's focal length in pixels, from tags that resizing and cropping leave stale."""

import math
from dataclasses import dataclass

# Makers' nominal sensor width and height in mm, by EXIF model.
_SENSORS_MM = {
    **dict.fromkeys(
        ("FC300S", "FC300X", "FC300C", "FC330", "FC220", "FC7203", "FC7303"), (6.17, 4.63)
    ),
    **dict.fromkeys(("FC6310", "FC6310S", "FC6310R", "L1D-20c", "FC3411"), (13.2, 8.8)),
    **dict.fromkeys(("M3E", "M3M", "L2D-20c"), (17.3, 13.0)),
    "FC6360": (4.8, 3.9),
    "ZenmuseP1": (35.9, 24.0),
    "S.O.D.A.": (13.13, 8.75),
    "21022-06_12MP-ERS-0001": (6.2, 4.65),
    "iPhone 6": (4.8, 3.6),
}
NAMED_FOCAL_PX = {
    "phantom-4-pro": 8.8 / 13.2 * 5472,
    "phantom-4-rtk": 8.8 / 13.2 * 5472,
    "mavic-2-pro": 10.26 / 13.2 * 5472,
    "mavic-3e": 12.29 / 17.3 * 5280,
    "mavic-3m": 12.29 / 17.3 * 5280,
    "zenmuse-p1-35mm": 35 / 35.9 * 8192,
    "soda": 10.2 / 13.13 * 5472,
    "sentera-25mm": 25 / 6.2 * 4000,
    "phone-12mp": 26 / 34.6 * 4032,
}
"""For planning a flight: focal length over sensor width, times the picture's width."""

_ASPECTS = (4 / 3, 3 / 2, 16 / 9)
_FULL_FRAME_DIAGONAL_MM = 43.27
_WITH_TELE, _LEAST_TELE_MM, _TELE_SENSOR_MM = ("M3E",), 20, (6.4, 4.8)
_ZOOM_IN_EQUIVALENT = ("apple", "nikon")
_SENSOR_WIDTHS_MM = (3.5, 60)
_FOCAL_WIDTHS = (0.3, 40)  # from a 113° view to a 1,400 mm equivalent
_TOLERANCE, _PLANE_TOLERANCE = 0.15, 0.12


@dataclass(frozen=True)
class Lens:
    """What a photo's tags say. Zero is unknown."""

    make: str = ""
    model: str = ""
    focal_mm: float = 0
    focal_35mm: float = 0
    zoom: float = 0
    calibrated_focal_px: float = 0
    calibrated_width_px: float = 0
    plane_px_per_mm: float = 0
    tagged_size_px: tuple[float, float] = (0, 0)


def _aspect(size: tuple[float, float]) -> float:
    return max(size) / min(size)


def is_cropped(lens: Lens, size_px: tuple[int, int]) -> bool:
    """A crop keeps the full frame's lens data, which then says nothing about its scale."""
    shapes = [*_ASPECTS, _aspect(_SENSORS_MM.get(lens.model, (4, 3)))]
    if lens.calibrated_width_px == max(size_px):
        return False
    if min(lens.tagged_size_px) > 0:
        if not math.isclose(_aspect(lens.tagged_size_px), _aspect(size_px), rel_tol=0.02):
            return True
        if lens.plane_px_per_mm and max(lens.tagged_size_px) == max(size_px) > 3000:
            return False
    return not any(math.isclose(shape, _aspect(size_px), rel_tol=0.02) for shape in shapes)


def _sensor_mm(lens: Lens) -> tuple[float, float] | None:
    is_tele = lens.model in _WITH_TELE and lens.focal_mm > _LEAST_TELE_MM
    return _TELE_SENSOR_MM if is_tele else _SENSORS_MM.get(lens.model)


def _focal_widths(lens: Lens, size_px: tuple[int, int]) -> dict[str, float]:
    """Focal length over the picture's long side, by each set of tags that gives one; best first."""
    aspect, zoom = _aspect(size_px), max(lens.zoom, 1)
    found = {}
    if lens.calibrated_width_px:
        found["calibrated"] = zoom * lens.calibrated_focal_px / lens.calibrated_width_px
    if sensor_mm := _sensor_mm(lens):
        found["sensor"] = zoom * lens.focal_mm / min(sensor_mm[0], sensor_mm[1] * aspect)
    if lens.plane_px_per_mm > 0:
        width_mm = (max(lens.tagged_size_px) or max(size_px)) / lens.plane_px_per_mm
        # Canon's focal plane is only the part of the sensor that the zoom left.
        applied = 1 if lens.make.lower().startswith("canon") else zoom
        if _SENSOR_WIDTHS_MM[0] <= width_mm * zoom / applied <= _SENSOR_WIDTHS_MM[1]:
            found["plane"] = applied * lens.focal_mm / width_mm
    # An equivalent refers to the sensor's diagonal, and 16:9 is cut from a 4:3 sensor.
    diagonal = math.hypot(1, 1 / (4 / 3 if aspect > 1.6 else aspect))
    applied = 1 if lens.make.lower().startswith(_ZOOM_IN_EQUIVALENT) else zoom
    implied_mm = (
        lens.focal_mm
        * _FULL_FRAME_DIAGONAL_MM
        / diagonal
        / max(lens.focal_35mm, 1)
        * zoom
        / applied
    )
    if not lens.focal_mm or _SENSOR_WIDTHS_MM[0] / 2 <= implied_mm <= _SENSOR_WIDTHS_MM[1]:
        found["equivalent"] = applied * lens.focal_35mm * diagonal / _FULL_FRAME_DIAGONAL_MM
    return {
        name: value
        for name, value in found.items()
        if _FOCAL_WIDTHS[0] <= value <= _FOCAL_WIDTHS[1]
    }


def focal_length_px(lens: Lens, size_px: tuple[int, int]) -> float | None:
    """In pixels of the picture as it is now; None where the tags cannot tell, or contradict each other."""
    if is_cropped(lens, size_px):
        return None
    found = _focal_widths(lens, size_px)
    for name, value in found.items():
        others = [other for key, other in found.items() if key != name]
        tolerance = _PLANE_TOLERANCE if name == "plane" else _TOLERANCE
        if not others or any(math.isclose(value, other, rel_tol=tolerance) for other in others):
            return value * max(size_px)
    # Resizing leaves the focal plane's tags stale, so they contradict nothing.
    trusted = [value for name, value in found.items() if name != "plane"]
    return trusted[0] * max(size_px) if len(trusted) == 1 else None
