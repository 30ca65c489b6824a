"""Which candidates are plants, going by the answers, and which to ask about next."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely

from geopipe.core.shares import from_log_odds, log_odds
from geopipe.core.types import Array
from geopipe.measures.declarations import Points
from geopipe.measures.findings import CONFIRMED, FIRST_TRAIT
from geopipe.observe.sheets import Sheet
from geopipe.survey.evidence.answers import NONE, Question
from geopipe.survey.review.case import Case, Ground, bounds_m
from geopipe.survey.review.head import Head, Scaler

_POOL = (200.0, 12, 100)  # m², and the least and most sheets
_STEEPNESS = 2.5  # a peak's height is far less sure of itself than it has reason to be
_MOST_TRUST_IN_EDITS = 8.0
_NOT_A_PLANT, _FIRST_LABEL, _OTHER_LABEL = 0, 1, 2


def _verdict(answer: object, points: Points) -> int:
    if answer == points.labels[0]:
        return _FIRST_LABEL
    return _OTHER_LABEL if answer != NONE and len(points.labels) > 1 else _NOT_A_PLANT


@dataclass
class _Told:
    """What a person has said of one sheet."""

    verdicts: dict[int, int] = field(default_factory=dict)
    """By candidate."""
    added: list[tuple[float, float, int]] = field(default_factory=list)


def _matched(places_m: Array, reach_m: Array, candidates_m: Array) -> dict[int, int]:
    """A candidate of its own for each place that has one within reach, the closest pairs first."""
    tree = shapely.STRtree(shapely.points(candidates_m))
    place, candidate = tree.query(shapely.points(places_m), "dwithin", reach_m)
    order = np.hypot(*(places_m[place] - candidates_m[candidate]).T).argsort(kind="stable")
    found: dict[int, int] = {}
    taken = set()
    for one, other in zip(place[order].tolist(), candidate[order].tolist(), strict=True):
        if one not in found and other not in taken:
            found[one] = other
            taken.add(other)
    return found


@dataclass(frozen=True)
class Judge:
    """Called with a sheet's key and its candidates, it gives the plants that count."""

    case: Case

    @property
    def _points(self) -> Points:
        assert self.case.measure.points is not None
        return self.case.measure.points

    @cached_property
    def _answers(self) -> tuple[dict[Hashable, _Told], list[tuple[Array, int, bool]]]:
        """What holds on each sheet, and each judged candidate with its verdict and whether it was an edit."""
        latest: dict[Hashable, dict[tuple[float, float], Question]] = defaultdict(dict)
        sheets = {}
        for question, sheet in self.case.answered("plant"):
            place, own = (round(question.x, 3), round(question.y, 3)), latest[sheet.key]
            is_added = question.is_added or (place in own and own[place].is_added)
            own[place], sheets[sheet.key] = (
                question.model_copy(update={"is_added": is_added}),
                sheet,
            )
        told: dict[Hashable, _Told] = defaultdict(_Told)
        judged = []
        for key, sheet in sheets.items():
            questions, candidates = list(latest[key].values()), sheet.candidates()
            places_m = np.array([bounds_m(each, sheet)[:2] for each in questions])
            verdicts = np.array([_verdict(each.answer, self._points) for each in questions])
            # Under another model, the nearest mark to a second one may be the plant's only one.
            reach_m = self._points.ring_m * np.where(verdicts == _NOT_A_PLANT, 0.5, 1)
            matches = _matched(places_m, reach_m, candidates[:, :2])
            for index, (question, verdict) in enumerate(zip(questions, verdicts, strict=True)):
                if index in matches:
                    judged.append((candidates[matches[index]], verdict, not question.id))
                    # An added plant stands where the person put it, in place of any faint peak.
                    told[key].verdicts[matches[index]] = (
                        _NOT_A_PLANT if question.is_added else verdict
                    )
                if question.is_added:
                    told[key].added.append((places_m[index, 0], places_m[index, 1], verdict))
        return dict(told), judged

    @cached_property
    def _pool(self) -> list[tuple[Sheet, Array]]:
        sheets = self.case.some_sheets(self.case.count_for(*_POOL))
        return [(sheet, found) for sheet in sheets if len(found := sheet.candidates())]

    def _priors(self, candidates: Array) -> Array:
        """The log-odds of being a plant, and then of having the first label."""
        margins = log_odds(candidates[:, 2:FIRST_TRAIT]) - log_odds(self.case.measure.thresholds)
        return np.asarray(margins * (_STEEPNESS, 1))

    @cached_property
    def _fitted(self) -> tuple[Scaler, Head, Head]:
        judged = self._answers[1]
        pool = np.concatenate(
            [*(found for _, found in self._pool), *([each[0]] for each in judged)]
        )
        rows = np.reshape([each[0] for each in judged], (-1, pool.shape[1]))
        verdicts, is_edit = (np.array([each[part] for each in judged], int) for part in (1, 2))
        # People edit only what is wrong. So edits count for little, beside others that are taken to be right.
        of_edit = min(0.5, _MOST_TRUST_IN_EDITS / max(is_edit.sum(), 1))
        right = pool[np.linspace(0, len(pool) - 1, 3 * is_edit.sum()).astype(int)]
        is_plant, is_first = self._priors(right).T >= 0
        trust = np.r_[np.where(is_edit, of_edit, 1), np.full(len(right), of_edit)]
        rows = np.concatenate([rows, right])
        verdicts = np.r_[verdicts, is_plant * np.where(is_first, _FIRST_LABEL, _OTHER_LABEL)]
        scaler = Scaler.of(pool[:, FIRST_TRAIT:])
        looks, priors = scaler(rows[:, FIRST_TRAIT:]), self._priors(rows)
        is_plant = verdicts != _NOT_A_PLANT
        return (
            scaler,
            Head.fit(looks, priors[:, 0], is_plant, trust),
            Head.fit(looks, priors[:, 1], verdicts == _FIRST_LABEL, trust * is_plant),
        )

    def __call__(self, key: Hashable, candidates: Array) -> Array:
        every, judged = self._answers
        plants, thresholds = candidates[:, :FIRST_TRAIT].copy(), self.case.measure.thresholds
        if judged and len(plants):
            scaler, *heads = self._fitted
            shifts = scaler(candidates[:, FIRST_TRAIT:]) @ np.column_stack(
                [head.weights for head in heads]
            )
            plants[:, 2:] = from_log_odds(log_odds(plants[:, 2:]) + shifts / (_STEEPNESS, 1))
        if told := every.get(key):
            certain = {_NOT_A_PLANT: (-1, 0), _FIRST_LABEL: (1, CONFIRMED), _OTHER_LABEL: (1, -1)}
            for index, verdict in told.verdicts.items():
                plants[index, 2:] = certain[verdict]
            plants = np.vstack(
                [plants, *((x, y, *certain[verdict]) for x, y, verdict in told.added)]
            )
        return np.asarray(plants[plants[:, 2] >= thresholds[0]])

    def _worth_asking(self, sheet: Sheet, found: Array, ground: Ground) -> Array:
        """Those that would change the count if they were plants, and were not asked about before."""

        def all_of_them(key: Hashable, candidates: Array) -> Array:
            return np.column_stack([candidates[:, :3], np.ones(len(candidates))])

        is_open = (sheet.marks(all_of_them)[1] == self._points.labels[0]) & ground.holds(
            sheet, shapely.points(found[:, :2])
        )
        for question, own in self.case.asked("plant"):
            if own is sheet:
                is_open &= (
                    np.hypot(*(found[:, :2] - bounds_m(question, sheet)[:2]).T)
                    > self._points.ring_m
                )
        return np.asarray(found[is_open])

    def questions(self, ground: Ground, count: int) -> list[Question]:
        pool = [(sheet, self._worth_asking(sheet, found, ground)) for sheet, found in self._pool]
        homes = [sheet for sheet, found in pool for _ in found]
        if not homes:
            return []
        rows = np.concatenate([found for _, found in pool])
        scaler, is_plant, is_first = self._fitted
        looks, priors = scaler(rows[:, FIRST_TRAIT:]), self._priors(rows)
        # The count needs both a plant and the first label, so the doubt is that of the weaker.
        of_label = priors[:, 1] + looks @ (is_first.weights - is_plant.weights)
        chosen = is_plant.least_sure(looks, np.minimum(priors[:, 0], of_label), count)
        return [
            self.case.question("plant", homes[index], (*rows[index, :2], *rows[index, :2]))
            for index in sorted(chosen)
        ]
