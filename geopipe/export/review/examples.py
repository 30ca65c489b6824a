"""A review's answers as pictures to train on, in the layouts that `geopipe train` reads."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from geopipe.core.classes import UNLABELLED
from geopipe.core.grid import Grid
from geopipe.core.tables import write_csv
from geopipe.core.types import Array
from geopipe.observe.sheets import Sheet
from geopipe.survey.evidence.answers import Question
from geopipe.survey.review.case import bounds_m
from geopipe.survey.review.plants import Judge
from geopipe.survey.review.squares import marks_in

_SIDE_PX = 192
_SPOT_RADIUS_PX = 4
_MOST_PICTURES = 500


def _window(question: Question, sheet: Sheet, pixel_m: float) -> Grid:
    """About the answer, and within its sheet."""
    west, south, east, north = bounds_m(question, sheet)
    middle = np.array([west + east, south + north]) / 2
    reach_m, bounds = _SIDE_PX * pixel_m / 2, sheet.grid.bounds
    low = np.minimum(middle - reach_m, np.subtract(bounds[2:], 2 * reach_m)).clip(bounds[:2])
    high = np.minimum(low + 2 * reach_m, bounds[2:])
    columns, rows = ((high - low) / pixel_m).round().astype(int).tolist()
    return Grid(low[0], high[1], pixel_m, rows, columns)


def _save(path: Path, pixels: Array) -> None:
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path, compress_level=1)


def write_examples(folder: Path, judge: Judge) -> float | None:
    """Returns their pixel size in metres, or None if there is no answer to learn from.

    Around an answer, the other plants are the reviewed survey's own. A square in which those
    differ from the person's count is left out, since the count does not say which are wrong.
    """
    case, measure = judge.case, judge.case.measure
    agreed = [
        each for each in case.answered("count") if each[0].answer == marks_in(each[0], case, judge)
    ]
    answered = [*case.answered("plant"), *agreed, *case.answered("point")]
    if not answered:
        return None
    pixel_m, tables = min(sheet.grid.pixel_m for _, sheet in answered), []
    for number, (question, sheet) in enumerate(answered[:: len(answered) // _MOST_PICTURES + 1]):
        window, name = _window(question, sheet, pixel_m), f"{number:04d}.png"
        _save(folder / "images" / name, sheet.picture(window))
        if measure.points:
            points_m, labels = sheet.marks(judge)
            x, y = ~window.transform @ tuple(points_m.T)
            table = pd.DataFrame({"image": name, "x": x, "y": y, "label": labels})
            tables.append(
                table[table["x"].between(0, window.columns) & table["y"].between(0, window.rows)]
            )
        else:
            mask = np.full(window.shape, UNLABELLED, np.uint8)
            spot = np.array(~window.transform @ bounds_m(question, sheet)[:2], int).tolist()
            cv2.circle(
                mask,
                spot,
                _SPOT_RADIUS_PX,
                (measure.classes.index(str(question.answer)),),
                cv2.FILLED,
            )
            _save(folder / "masks" / name, mask)
    if tables:
        write_csv(pd.concat(tables), folder / "points.csv")
    return pixel_m
