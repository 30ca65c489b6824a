"""The University of Saskatchewan's canola layout, and downloads from its counting tools."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from geopipe.core.errors import GeopipeError, UnreadableFileError
from geopipe.core.types import Array
from geopipe.imagery.photo import decode, describe_photo
from geopipe_models.example import Example, photo_example
from geopipe_models.layouts.files import pictures_in
from geopipe_models.layouts.points import from_boxes, read_json

_REGION_KEYS = ("training_regions", "fine_tuning_regions", "test_regions")
# Sensor width over focal length, by a word in the camera's model.
_FIELDS_OF_VIEW = {"l1d-20c": 13.2 / 10.3, "hero": 6.17 / 3, "ixu": 53.4 / 55}


def _gsd_mm(folder: Path, width_px: int) -> tuple[float, float] | None:
    path = folder / "metadata" / "metadata.json"
    metadata = read_json(path) if path.exists() else {}
    camera = str(metadata.get("camera_info")).lower()
    view = next((view for word, view in _FIELDS_OF_VIEW.items() if word in camera), None)
    if view is None or not metadata.get("camera_height"):
        return None
    return (1000 * float(metadata["camera_height"]) * view / width_px,) * 2


def _box_order(path: Path, records: dict[Path, Any], given: str | None) -> str:
    """`boxes` comes in both orders. Unless told, only boxes that overrun the photo can settle it."""
    if any("annotations" in record for record in records.values()):
        return "xy"
    if given:
        return given
    fitting = {"xy", "yx"}
    for picture, record in records.items():
        reach = np.array(record["boxes"], float).reshape(-1, 2).max(axis=0, initial=0)
        size = np.array(describe_photo(picture).size_px) + 1
        fitting -= {
            order for order, step in (("xy", 1), ("yx", -1)) if (reach[::step] > size).any()
        }
    if len(fitting) != 1:
        raise GeopipeError(
            f"The boxes in {path} could be x, y or y, x. Say which with `box_order`, xy or yx."
        )
    return fitting.pop()


def _read_region(picture: Path, left: int, top: int, right: int, bottom: int) -> Array:
    return decode(picture)[top:bottom, left:right]


def _regions(
    picture: Path, record: Any, step: int, gsd_mm: tuple[float, float] | None
) -> Iterator[Example]:
    """Only the regions are fully labelled."""

    def corners(values: Any) -> Array:
        return np.array(values, float).reshape(-1, 2)[:, ::step]

    folder = picture.parent.parent
    whole = photo_example(picture, gsd_mm or _gsd_mm(folder, max(describe_photo(picture).size_px)))
    boxes = corners(record.get("annotations", record.get("boxes"))).reshape(-1, 4)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    for number, region in enumerate(
        region for key in _REGION_KEYS for region in record.get(key, [])
    ):
        low, high = (
            corners(region).min(axis=0).clip(0).astype(int),
            corners(region).max(axis=0).astype(int),
        )
        own = boxes[((centres >= low) & (centres < high)).all(axis=1)] - np.tile(low, 2)
        yield replace(
            whole,
            name=f"{folder.name}/{picture.name} {number + 1}",
            group=f"{folder.parent.name}/{folder.name}",
            read=partial(_read_region, picture, *low, *high),
            points=from_boxes(own, [True] * len(own)),
        )


def read_usask(
    paths: list[Path], gsd_mm: tuple[float, float] | None, box_order: str | None
) -> list[Example]:
    examples: list[Example] = []
    for path in paths:
        annotations = read_json(path)
        records = {
            picture: annotations[picture.stem]
            for picture in pictures_in(path.parent.parent / "images")
            if picture.stem in annotations
        }
        try:
            step = 1 if _box_order(path, records, box_order) == "xy" else -1
            examples += (
                example
                for picture, record in records.items()
                for example in _regions(picture, record, step, gsd_mm)
            )
        except (KeyError, TypeError, ValueError) as error:
            raise UnreadableFileError(f"{path} is not in the USask layout: {error}.") from error
    return examples
