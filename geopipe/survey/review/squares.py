"""Random squares that a person counts, and the total that follows from them.

A square's chance grows with the plants that the model finds in it. The person's count less the
model's then estimates the model's error over all the ground, however wrong the model is.
"""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from geopipe.core.grid import Bounds
from geopipe.core.types import Array
from geopipe.observe.candidates import Sift
from geopipe.observe.sheets import Sheet
from geopipe.survey.evidence.answers import Question
from geopipe.survey.review.case import Case, Ground, bounds_m

LEAST_SQUARES = 5

_POOL = (400.0, 12, 100)  # m², and the least and most sheets
_PLANTS_IN_SQUARE = (10, 25)
_LARGEST_M2 = 16.0
_MOST_OBLONG = 1.7
_CHANCE_OF_EMPTY = 0.5  # of an average square's plants, so that missed plants are met too
_UNSEEN_ERROR = 1.0  # plants; a few squares that all agree do not prove that all would
_SHRINKINGS = 4


@dataclass(frozen=True)
class Total:
    plants: float
    sd: float
    half_width: float
    """Of its 90% interval."""
    squares: int


def _found(ground: Ground) -> float:
    return float(ground.rows[ground.column].sum())


def _sizes(plants: Array, areas_m2: Array, ground: Ground) -> Array:
    density_m2 = max(_found(ground), 1) / ground.area_m2
    return np.asarray(plants + _CHANCE_OF_EMPTY * density_m2 * areas_m2)


def _square_m2(ground: Ground) -> float:
    fewest, most = np.array(_PLANTS_IN_SQUARE) * ground.area_m2 / max(_found(ground), 1)
    return float(np.clip(1, min(fewest, _LARGEST_M2), most))


def _divided(bounds: Bounds, most_m2: float) -> Array:
    """The fewest equal boxes, so that a photo's edges are as likely to be counted as its middle."""
    west, south, east, north = bounds
    width_m, height_m = east - west, north - south
    needed = math.ceil(width_m * height_m / most_m2 - 1e-9)

    def cost(split: tuple[int, int]) -> tuple[float, int, float]:
        oblong = abs(math.log(width_m / split[0] * split[1] / height_m))
        return max(oblong, math.log(_MOST_OBLONG)), math.prod(split), oblong

    splits = [(across, math.ceil(needed / across)) for across in range(1, needed + 1)]
    across, down = min(splits, key=cost)
    xs, ys = np.linspace(west, east, across + 1), np.linspace(south, north, down + 1)
    corners = (*np.meshgrid(xs[:-1], ys[:-1]), *np.meshgrid(xs[1:], ys[1:]))
    return np.column_stack([each.ravel() for each in corners])


def _plants_in(boxes: Array, sheet: Sheet, sift: Sift, label: str) -> Array:
    points_m, labels = sheet.marks(sift)
    points_m = points_m[labels == label]
    inside = (points_m >= boxes[:, None, :2]) & (points_m < boxes[:, None, 2:])
    return np.asarray(inside.all(axis=2).sum(axis=1))


def _label(case: Case) -> str:
    assert case.measure.points is not None
    return case.measure.points.labels[0]


def _open_boxes(case: Case, ground: Ground, sheet: Sheet, most_m2: float) -> Array:
    boxes = _divided(sheet.grid.bounds, most_m2)
    is_open = ground.holds(sheet, shapely.box(*boxes.T))
    for question, own in ground.sampled_by(case.asked("count")):
        if own is sheet:
            counted = shapely.box(*bounds_m(question, sheet))
            is_open &= ~shapely.contains_xy(counted, *(boxes[:, :2] + boxes[:, 2:]).T / 2)
    return np.asarray(boxes[is_open])


def draw_squares(
    case: Case, ground: Ground, sift: Sift, count: int, rng: np.random.Generator
) -> list[Question]:
    """Spread over the survey. They get smaller where too few would lie wholly on its ground."""
    sheets = case.some_sheets(max(case.count_for(*_POOL), count), rng.random())
    for shrinking in range(_SHRINKINGS):
        most_m2 = _square_m2(ground) / 2**shrinking
        pool = [
            (sheet, boxes)
            for sheet in sheets
            if len(boxes := _open_boxes(case, ground, sheet, most_m2))
        ]
        homes = [sheet for sheet, boxes in pool for _ in boxes]
        if len(homes) >= count:
            break
    if not homes:
        return []
    boxes = np.concatenate([boxes for _, boxes in pool])
    areas_m2 = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    plants = np.concatenate([_plants_in(own, sheet, sift, _label(case)) for sheet, own in pool])
    sizes = _sizes(plants, areas_m2, ground)
    shares, count = sizes / sizes.sum(), min(count, len(homes))
    while shares.max() > 1.001 / count:  # no square can be drawn twice
        shares = np.minimum(shares, 1 / count) / np.minimum(shares, 1 / count).sum()
    # Shuffled within each sheet, so that even steps cannot fall in with the rows.
    order = np.lexsort(
        (rng.random(len(homes)), np.repeat(range(len(pool)), [len(own) for _, own in pool]))
    )
    steps = (np.arange(count) + rng.random()) / count
    chosen = order[np.unique(np.searchsorted(shares[order].cumsum()[:-1], steps))]
    chances = shares / areas_m2 * areas_m2.sum()
    return [
        case.question(
            "count",
            homes[index],
            tuple(boxes[index]),
            chance=chances[index],
            ground_m2=ground.area_m2,
        )
        for index in chosen
    ]


def marks_in(question: Question, case: Case, sift: Sift) -> int:
    """How many plants are marked in a square."""
    sheets = case.sheets_under(question)
    box = np.array([bounds_m(question, sheets[0])])
    return sum(int(_plants_in(box, sheet, sift, _label(case))[0]) for sheet in sheets)


def counted_total(case: Case, ground: Ground, sift: Sift) -> Total | None:
    """None until enough squares are counted."""
    squares = ground.sampled_by(case.answered("count"))
    if (count := len(squares)) < LEAST_SQUARES:
        return None
    from scipy.special import stdtrit

    marks = np.array([marks_in(question, case, sift) for question, _ in squares])
    missed = np.array([question.answer for question, _ in squares], float) - marks
    areas_m2 = np.array([shapely.box(*bounds_m(*each)).area for each in squares])
    weights = 1 / (areas_m2 * [question.chance for question, _ in squares])
    sizes = _sizes(marks, areas_m2, ground)
    per_size = weights @ missed / (weights @ sizes)
    spread = (
        np.sum((weights * (missed - per_size * sizes)) ** 2) + (_UNSEEN_ERROR * weights.mean()) ** 2
    )
    whole = float(_sizes(np.array(_found(ground)), np.array(ground.area_m2), ground))
    uncounted = max(1 - areas_m2.sum() / ground.area_m2, 0)
    sd = whole * math.sqrt(uncounted * spread * count / (count - 1)) / (weights @ sizes)
    return Total(
        max(_found(ground) + per_size * whole, 0), sd, sd * stdtrit(count - 1, 0.95), count
    )
