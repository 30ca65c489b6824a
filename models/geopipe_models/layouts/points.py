"""Photos with plant centres or boxes: points.csv, YOLO and COCO."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geopipe.core.errors import GeopipeError, UnreadableFileError
from geopipe.core.files import read_text
from geopipe.core.tables import match_file_names, read_table
from geopipe.core.types import Array
from geopipe.imagery.photo import describe_photo
from geopipe_models.example import Example, Points, photo_example
from geopipe_models.layouts.files import files_in, pictures_in

_COLUMNS = {
    "image": ("file", "filename", "photo"),
    "x": (),
    "y": (),
    "label": ("class",),
    "w": ("width",),
    "h": ("height",),
}


def is_crop(label: object) -> bool:
    return "weed" not in str(label).lower()


def from_boxes(boxes_px: Array, crops: list[bool]) -> Points:
    """Boxes are (x0, y0, x1, y1)."""
    boxes_px = np.asarray(boxes_px, float).reshape(-1, 4)
    sides_px = np.abs(boxes_px[:, 2:] - boxes_px[:, :2])
    centres_px = (boxes_px[:, :2] + boxes_px[:, 2:]) / 2
    return Points(centres_px, np.array(crops, bool), np.sqrt(sides_px.prod(axis=1)), sides_px)


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (OSError, ValueError) as error:
        raise UnreadableFileError(f"Cannot read {path}: {error}.") from error


def read_point_table(path: Path, gsd_mm: tuple[float, float] | None) -> list[Example]:
    """A photo with no rows has no plants. Rows of photos that are not in the folder are passed over."""
    table = read_table(path, _COLUMNS)
    table.require("image", "x", "y")
    pictures = {str(picture): picture for picture in pictures_in(path.parent)}
    rows = pd.DataFrame({name: table.numbers(name) if name in table else 0.0 for name in "xywh"})
    table.refuse(rows[["x", "y"]].isna().any(axis=1), "x", "and a plant needs both x and y")
    rows["is_crop"] = table.cells["label"].map(is_crop) if "label" in table else True
    rows_of = dict(list(rows.fillna(0).groupby(match_file_names(table, "image", pictures))))
    if not rows_of:
        raise GeopipeError(f"{path} names none of the photos in {path.parent}.")
    examples = []
    for name, picture in pictures.items():
        own = rows_of.get(name, rows[:0])
        points = Points(
            own[["x", "y"]].to_numpy(),
            own["is_crop"].to_numpy(bool),
            np.sqrt(own["w"] * own["h"]).to_numpy(),
            own[["w", "h"]].to_numpy(),
        )
        examples.append(replace(photo_example(picture, gsd_mm), points=points))
    return examples


def read_coco(paths: list[Path], folder: Path, gsd_mm: tuple[float, float] | None) -> list[Example]:
    pictures = pictures_in(folder)
    by_name = {picture.name: picture for picture in pictures}
    examples = []
    for path in paths:
        coco = read_json(path)
        try:
            crops = {category["id"]: is_crop(category["name"]) for category in coco["categories"]}
            marks: dict[int, list[Any]] = {}
            for mark in coco["annotations"]:
                marks.setdefault(mark["image_id"], []).append(mark)
            for image in coco["images"]:
                own = marks.get(image["id"], [])
                boxes = [(x, y, x + w, y + h) for x, y, w, h in (mark["bbox"] for mark in own)]
                beside = path.parent / image["file_name"]
                picture = beside if beside in pictures else by_name[beside.name]
                points = from_boxes(np.array(boxes), [crops[mark["category_id"]] for mark in own])
                examples.append(replace(photo_example(picture, gsd_mm), points=points))
        except (KeyError, TypeError, ValueError) as error:
            raise UnreadableFileError(
                f"{path} is not a whole COCO file with its photos: {error} is missing or wrong."
            ) from error
    return examples


def _yolo_names(folder: Path) -> dict[int, str]:
    import yaml

    for path in files_in(folder, ".yaml", ".yml", ".txt", ".names"):
        if path.suffix in (".yaml", ".yml"):
            names = yaml.safe_load(read_text(path))["names"]
            return names if isinstance(names, dict) else dict(enumerate(names))
        if path.name in ("classes.txt", "obj.names"):
            return dict(enumerate(read_text(path).splitlines()))
    return {}


def read_yolo(folder: Path, gsd_mm: tuple[float, float] | None) -> list[Example]:
    labels = {path.stem: path for path in files_in(folder, ".txt")}
    examples, path = [], folder
    try:
        names = _yolo_names(folder)
        for picture in pictures_in(folder):
            path = labels.get(picture.stem, folder)
            lines = read_text(path).splitlines() if path.is_file() else []
            rows = np.array([line.split() for line in lines if line.strip()], float).reshape(-1, 5)
            if not names and rows[:, 0].any():
                raise GeopipeError(
                    f"{path} has several classes, but no classes.txt or data.yaml says which are weeds."
                )
            centre, size = (
                rows[:, columns] * describe_photo(picture).size_px
                for columns in (slice(1, 3), slice(3, 5))
            )
            points = from_boxes(
                np.hstack([centre - size / 2, centre + size / 2]),
                [is_crop(names.get(int(kind))) for kind in rows[:, 0]],
            )
            examples.append(replace(photo_example(picture, gsd_mm), points=points))
    except (KeyError, TypeError, ValueError) as error:
        raise UnreadableFileError(
            f"{path} is not in YOLO's form: a class and four shares on each line, and class names."
        ) from error
    return examples
