"""A picture for each question, with the question written under it."""

from pathlib import Path

import cv2
import numpy as np

from geopipe.core.grid import Grid
from geopipe.core.manifest import STATE
from geopipe.core.types import Array
from geopipe.export.overlays import save_picture
from geopipe.export.review.table import choices, picture_name
from geopipe.imagery.photo import rescale
from geopipe.measures.registry import kinds
from geopipe.observe.sheets import Sheet
from geopipe.survey.evidence.answers import REVIEW, Question
from geopipe.survey.review.case import bounds_m
from geopipe.survey.review.plants import Judge

_SIDE_PX = {"plant": 640, "point": 640, "count": 900}
MARKS = f"{STATE}/marks.json"
"""By question, `marks_in_picture`, which the app lets a person correct."""
_AROUND_PLANT_M = 0.3
_AROUND_SPOT_M = 0.12
_LEAST_OWN_PX = 64
_AROUND_SQUARE = 1.25
_MARK_RGB, _OTHER_RGB = (255, 0, 255), (0, 230, 255)


def _view(question: Question, sheet: Sheet, ring_m: float) -> Grid:
    west, south, east, north = bounds_m(question, sheet)
    side_m = {
        "plant": _AROUND_PLANT_M + 5 * ring_m,
        "point": max(_AROUND_SPOT_M, _LEAST_OWN_PX * sheet.gsd_m),
        "count": _AROUND_SQUARE * max(east - west, north - south),
    }[question.kind]
    # Read at the imagery's own pixels, which are then enlarged smoothly.
    side_px = min(round(side_m / sheet.gsd_m), _SIDE_PX[question.kind])
    return Grid(
        (west + east - side_m) / 2, (south + north + side_m) / 2, side_m / side_px, side_px, side_px
    )


def marks_in_picture(question: Question, judge: Judge) -> list[list[int]]:
    """The counted plants of a square, in its picture's pixels."""
    sheets, points = judge.case.sheets_under(question), judge.case.measure.points
    assert points is not None
    box, view = np.array(bounds_m(question, sheets[0])), _view(question, sheets[0], points.ring_m)
    found = (sheet.marks(judge) for sheet in sheets)
    places_m = np.concatenate([own[labels == points.labels[0]] for own, labels in found])
    places_m = places_m[((places_m >= box[:2]) & (places_m < box[2:])).all(axis=1)]
    places_px = (
        np.column_stack(~view.transform @ tuple(places_m.T)) * _SIDE_PX["count"] / view.columns
    )
    return list(places_px.round().astype(int).tolist())


def asked_in_words(question: Question) -> str:
    points = kinds()[question.measure].points
    return {
        "plant": "What is in the ring? Blue dots are counted already.",
        "count": f"How many {points and points.noun}s have their centre in the box?",
        "point": "What is on top, at the middle of the cross?",
    }[question.kind]


def _caption(question: Question, width_px: int) -> Array:
    answers = "A number" if question.kind == "count" else ", ".join(choices(question))
    answers += " (also for a second mark on a plant)" * (question.kind == "plant")
    strip = np.full((62, width_px, 3), 255, np.uint8)
    for row, text in enumerate(
        (f"{question.id}: {asked_in_words(question)}", f"{answers}. Blank if unsure.")
    ):
        cv2.putText(
            strip,
            text,
            (8, 24 + 26 * row),
            cv2.FONT_HERSHEY_SIMPLEX,
            0.5,
            (0, 0, 0),
            1,
            cv2.LINE_AA,
        )
    return strip


def _drawn(question: Question, sheet: Sheet, judge: Judge) -> Array:
    """A square shows none of the model's marks, which would sway the count."""
    points, side_px = judge.case.measure.points, _SIDE_PX[question.kind]
    view = _view(question, sheet, points.ring_m if points else 0)
    rgb = rescale(sheet.picture(view), (side_px, side_px))
    per_m = side_px / (view.columns * view.pixel_m)

    def at(x_m: float, y_m: float) -> tuple[int, int]:
        return int((x_m - view.west_m) * per_m), int((view.north_m - y_m) * per_m)

    west, south, east, north = bounds_m(question, sheet)
    middle = at(west, north)
    if question.kind == "count":
        cv2.rectangle(rgb, middle, at(east, south), _MARK_RGB, 2)
    elif points:
        others_m = judge(sheet.key, sheet.candidates())[:, :2]
        apart_px = np.hypot(*(others_m - (west, north)).T) * per_m
        for x_m, y_m in others_m[(apart_px > 1) & (apart_px < side_px)]:
            cv2.circle(rgb, at(x_m, y_m), 3, _OTHER_RGB, cv2.FILLED, cv2.LINE_AA)
        cv2.circle(rgb, middle, round(points.ring_m * per_m), _MARK_RGB, 2, cv2.LINE_AA)
    else:
        for step in np.array([(1, 0), (-1, 0), (0, 1), (0, -1)]):
            ends = (np.add(middle, reach * step).tolist() for reach in (10, 45))
            cv2.line(rgb, next(ends), next(ends), _MARK_RGB, 2)
    return np.vstack([rgb, _caption(question, side_px)])


def write_picture(folder: Path, question: Question, judge: Judge) -> None:
    sheet = judge.case.sheets_under(question)[0]
    save_picture(folder / REVIEW / picture_name(question), _drawn(question, sheet, judge))
