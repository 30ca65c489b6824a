"""What users' tables add to their photos: positions, sensor readings and plots."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.notes import note
from geopipe.core.places import IMAGE_COLUMN, PLACE_COLUMNS, read_places
from geopipe.core.sources import Source
from geopipe.core.tables import Table, match_file_names, read_table
from geopipe.imagery.photo import Photo
from geopipe.imagery.track import (
    TIME_NAMES,
    Mounting,
    place_on_track,
    track_from_gpx,
    track_from_table,
)

READING_COLUMNS = {
    "ndvi": ("Pre_GSHH_NDVI",),
    "height_cm": ("Height_Ave_cm", "sward_height_cm", "canopy_height_cm"),
}
_TIME_COLUMNS = {
    "time": ("timestamp", "datetime", "date_time"),
    "local_time": ("local_date_time",),
    "utc": ("time_utc", "utc_time", "timestamp_utc", "datetime_utc"),
    "date": (),
}
_USUAL_HEIGHT_CM = (0.6, 50)
_SAME_PLACE_DEG = 0.02


def read_readings(table: Table) -> pd.DataFrame:
    bounds = {"ndvi": (-1, 1), "height_cm": (0, 300)}
    readings = pd.DataFrame(
        {name: table.numbers(name, *bounds[name]) for name in bounds if name in table},
        index=table.cells.index,
    )
    if "height_cm" in readings:
        usual_cm = readings["height_cm"][readings["height_cm"] > 0].median()
        for unit, is_likely in (
            ("metres", usual_cm < _USUAL_HEIGHT_CM[0]),
            ("millimetres", usual_cm > _USUAL_HEIGHT_CM[1]),
        ):
            if is_likely:
                raise GeopipeError(
                    f"{table.path} has sward heights of about {usual_cm:g} cm, which look like {unit}. Give them in centimetres."
                )
    return readings


def _by_photo(table: Table, values: pd.DataFrame, photos: Sequence[Photo]) -> pd.DataFrame:
    table.require("image")
    rows = values.assign(image=match_file_names(table, "image", [photo.name for photo in photos]))
    unmatched = table.cells["image"][rows["image"].isna()]
    rows = rows.dropna(subset="image").drop_duplicates()
    if rows.empty:
        raise GeopipeError(
            f"{table.path} names none of the photos. Its image column should hold names such as {photos[0].name}."
        )
    table.refuse(rows["image"].duplicated(), "image", "which an earlier line gives other values")
    if len(unmatched):
        note(
            f"{len(unmatched)} rows of {table.path.name} name none of the photos, such as '{unmatched.iloc[0]}' on line {unmatched.index[0]}."
        )
    return rows.set_index("image")


def _refuse_swapped(path: Source, before: Sequence[Photo], after: Sequence[Photo]) -> None:
    pairs = np.array(
        [
            (old.position, new.position)
            for old, new in zip(before, after, strict=True)
            if old.position and new.position
        ]
    )
    if len(pairs):
        straight, swapped = (
            np.median(np.abs(pairs[:, 0] - pairs[:, 1, ::step])) for step in (1, -1)
        )
        if swapped < _SAME_PLACE_DEG < straight:
            raise GeopipeError(
                f"{path} has latitude and longitude swapped, going by the photos' own GPS. Exchange the two headings."
            )


def with_positions(
    photos: Sequence[Photo], path: Source, crs: str | None, mounting: Mounting
) -> list[Photo]:
    """From a table by file name, in which a photo with no row keeps its own GPS, or from a track."""
    if isinstance(path, Path) and path.suffix.lower() == ".gpx":
        return place_on_track(photos, track_from_gpx(path), mounting)
    table = read_table(path, IMAGE_COLUMN | PLACE_COLUMNS | _TIME_COLUMNS)
    is_timed = any(name in table for name in TIME_NAMES)
    names_photos = (
        "image" in table
        and match_file_names(table, "image", [photo.name for photo in photos]).notna().any()
    )
    if is_timed and not names_photos:
        placed = place_on_track(photos, track_from_table(table, crs), mounting)
    else:
        places = _by_photo(table, read_places(table, crs), photos).dropna()
        known = dict(
            zip(
                places.index, zip(places["longitude"], places["latitude"], strict=True), strict=True
            )
        )
        placed = [
            replace(photo, position=known.get(photo.name, photo.position)) for photo in photos
        ]
    _refuse_swapped(path, photos, placed)
    return placed


def with_readings(photos: Sequence[Photo], path: Source) -> list[Photo]:
    """NDVI, sward height and trial plot, by file name."""
    table = read_table(
        path,
        IMAGE_COLUMN
        | READING_COLUMNS
        | {"plot": ("plot_id", "plot_name", "plot_no"), "height": ()},
    )
    if "height" in table and "height_cm" not in table:
        raise GeopipeError(f"{path} has a height with no unit. Name the column height_cm.")
    table.note_unused()
    values = read_readings(table)
    if "plot" in table:
        values["plot"] = table.cells["plot"].replace("", None)
    if values.columns.empty:
        raise GeopipeError(f"{path} needs a column named ndvi, height_cm or plot.")
    rows = _by_photo(table, values, photos).to_dict("index")
    updated = []
    for photo in photos:
        row = {
            str(name): value for name, value in rows.get(photo.name, {}).items() if pd.notna(value)
        }
        updated.append(replace(photo, plot=row.pop("plot", None), readings=row))
    return updated
