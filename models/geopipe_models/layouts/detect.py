"""Tell which layout a data folder is in, and read it."""

from pathlib import Path

from geopipe.core.errors import GeopipeError
from geopipe_models.example import Example, photo_example
from geopipe_models.layouts.files import files_in, pictures_in
from geopipe_models.layouts.masks import mask_files, read_masked
from geopipe_models.layouts.points import read_coco, read_point_table, read_yolo
from geopipe_models.layouts.qgis import VECTOR_SUFFIXES, read_drawn
from geopipe_models.layouts.usask import read_usask
from geopipe_models.layouts.weighed import read_weighed

_WEIGHED_TABLES = ("train.csv", "biomass_train_data.csv")
_COUNTED = ("stand", "docks")
_EXPECTED = {
    **dict.fromkeys(
        _COUNTED, "points.csv, points from QGIS, YOLO or COCO boxes, or the USask layout"
    ),
    "clover": "images/ and masks/, polygons from QGIS, or one table of weighed photos",
    "biomass": "one table of weighed photos",
}


def _drawn(folder: Path, gsd_mm: tuple[float, float] | None) -> list[Example]:
    """A vector file labels the picture of the same name, or the only picture."""
    pictures = pictures_in(folder)
    by_stem = {picture.with_suffix(""): picture for picture in pictures}
    pairs = [
        (path, pictures[0] if len(pictures) == 1 else by_stem.get(path.with_suffix("")))
        for path in files_in(folder, *VECTOR_SUFFIXES)
    ]
    return [
        example
        for path, picture in pairs
        if picture
        for example in read_drawn(path, picture, gsd_mm)
    ]


def _weighed(folder: Path, gsd_mm: tuple[float, float] | None) -> list[Example]:
    tables = files_in(folder, ".csv", ".xlsx")
    tables = [path for path in tables if path.name.lower() in _WEIGHED_TABLES] or tables
    return read_weighed(tables[0], gsd_mm) if len(tables) == 1 else []


def _counted(
    folder: Path, gsd_mm: tuple[float, float] | None, box_order: str | None
) -> list[Example]:
    if tables := [
        path for path in files_in(folder, ".csv", ".xlsx") if path.stem.lower() == "points"
    ]:
        return [example for table in tables for example in read_point_table(table, gsd_mm)]
    documents = files_in(folder, ".json")
    if usask := [
        path
        for path in documents
        if path.match("annotations/annotations.json") and b'"categories"' not in path.read_bytes()
    ]:
        return read_usask(usask, gsd_mm, box_order)
    if coco := [path for path in documents if b'"categories"' in path.read_bytes()]:
        return read_coco(coco, folder, gsd_mm)
    has_yolo = {path.stem for path in files_in(folder, ".txt")} & {
        path.stem for path in pictures_in(folder)
    }
    return read_yolo(folder, gsd_mm) if has_yolo else _drawn(folder, gsd_mm)


def read_examples(
    path: Path, task: str, gsd_mm: tuple[float, float] | None, box_order: str | None = None
) -> list[Example]:
    """`path` is a folder, or a table beside its photos."""
    if task not in _EXPECTED:
        raise GeopipeError(
            "Only geopipe's own kinds of model can be trained and scored: clover, biomass, stand and docks."
        )
    if not path.exists():
        raise GeopipeError(f"{path} does not exist. Check `data`.")
    if path.is_file():
        examples = (
            read_point_table(path, gsd_mm) if task in _COUNTED else read_weighed(path, gsd_mm)
        )
    elif task in _COUNTED:
        examples = _counted(path, gsd_mm, box_order)
    elif task == "clover":
        examples = (
            read_masked(path, gsd_mm)
            if mask_files(path)
            else _drawn(path, gsd_mm) or _weighed(path, gsd_mm)
        )
    else:
        examples = _weighed(path, gsd_mm)
    if task == "clover":
        examples = [
            example
            for example in examples
            if example.read_mask or "clover_fraction" in example.weighed
        ]
    if not examples or any(
        (task in _COUNTED) != (example.points is not None) for example in examples
    ):
        raise GeopipeError(f"{path} holds no labels for {task}. It needs {_EXPECTED[task]}.")
    return examples


def read_unlabelled(folder: Path, gsd_mm: tuple[float, float] | None) -> list[Example]:
    if not (pictures := pictures_in(folder)):
        raise GeopipeError(f"{folder} holds no photos. Check `data`.")
    return [photo_example(picture, gsd_mm) for picture in pictures]
