"""Random spots at which a person says what is on top, and the covers that follow from them.

Spots are grouped by what the model sees there. Each group's answers say what that really is.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from geopipe.core.classes import UNLABELLED
from geopipe.core.shares import evenness
from geopipe.core.types import Array
from geopipe.observe.sheets import Sheet
from geopipe.survey.evidence.answers import Question
from geopipe.survey.review.case import Case, Ground, bounds_m

LEAST_SPOTS = 30

_MOST_SHEETS = 400
_SPOTS_FOR_GROUPS = 6000


@dataclass(frozen=True)
class Covers:
    means: pd.Series[float]
    """By column, like the next."""
    sds: pd.Series[float]
    spots: int


def _random_spots(
    case: Case, ground: Ground, rng: np.random.Generator
) -> list[tuple[Sheet, Array, Array]]:
    """Evenly over the ground, each with the model's class."""
    sheets = case.some_sheets(_MOST_SHEETS, rng.random())
    areas_m2 = np.array([sheet.grid.box.area for sheet in sheets])
    found = []
    for sheet, count in zip(
        sheets, rng.multinomial(_SPOTS_FOR_GROUPS, areas_m2 / areas_m2.sum()), strict=True
    ):
        points_m = rng.uniform(sheet.grid.bounds[:2], sheet.grid.bounds[2:], (count, 2))
        classes = sheet.classes_at(points_m)
        is_held = ground.holds(sheet, shapely.points(points_m)) & (classes != UNLABELLED)
        found.append((sheet, points_m[is_held], classes[is_held]))
    return found


def draw_spots(case: Case, ground: Ground, count: int, rng: np.random.Generator) -> list[Question]:
    every = [
        (sheet, point)
        for sheet, points_m, _ in _random_spots(case, ground, rng)
        for point in points_m
    ]
    chosen = np.sort(rng.choice(len(every), min(count, len(every)), replace=False))
    return [
        case.question("point", sheet, (*point, *point), ground_m2=ground.area_m2)
        for sheet, point in (every[index] for index in chosen)
    ]


def checked_covers(case: Case, ground: Ground) -> Covers | None:
    """None until enough spots are answered."""
    spots = ground.sampled_by(case.answered("point"))
    if len(spots) < LEAST_SPOTS:
        return None
    groups = Counter(
        group
        for _, _, classes in _random_spots(case, ground, np.random.default_rng(0))
        for group in classes.tolist()
    )
    weights = pd.Series(groups) / groups.total()
    said = [case.measure.covers[str(question.answer)] for question, _ in spots]
    seen = [
        sheet.classes_at(np.array([bounds_m(question, sheet)[:2]]))[0] for question, sheet in spots
    ]
    counts = pd.crosstab(np.array(seen), np.array(said)).reindex(
        columns=list(case.measure.covers.values()), fill_value=0
    )
    overall = counts.sum() / len(spots)
    # One more answer in each group, like all of them together, speaks for a group that has none.
    counts = counts.reindex(weights.index, fill_value=0) + overall
    sizes = counts.sum(axis=1).to_numpy()[:, None]
    unsure = evenness((counts.to_numpy() + 0.5) / (sizes + 1)) / sizes
    sds = np.sqrt(weights.to_numpy() ** 2 @ unsure + 0.25 / groups.total())
    return Covers(weights @ (counts / sizes), pd.Series(sds, counts.columns), len(spots))
