"""A survey's whole review: what its answers change, and what to ask next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geopipe.measures.measure import Measure
from geopipe.measures.registry import quantity
from geopipe.observe.observed import Observed
from geopipe.observe.sheets import sheets_of, sifted
from geopipe.survey.evidence.answers import Answers, Question
from geopipe.survey.review.case import Case, Ground
from geopipe.survey.review.correction import with_counts, with_covers
from geopipe.survey.review.plants import Judge
from geopipe.survey.review.spots import draw_spots
from geopipe.survey.review.squares import draw_squares
from geopipe.survey.summary import Summary
from geopipe.survey.survey import Survey

_PLANTS, _PLANTS_A_ROUND = 40, 10
_SQUARES = 12
_SPOTS, _SPOTS_A_ROUND = 100, 50


def is_reviewable(measure: Measure | type[Measure]) -> bool:
    return bool(measure.points or measure.covers)


@dataclass(frozen=True)
class Review:
    answers: Answers
    judges: dict[str, Judge]
    """By measure. That of a measure of covers only holds its case."""

    @classmethod
    def of(cls, measures: Sequence[Measure], observed: Observed, answers: Answers) -> Review:
        given = tuple(answers.given())
        cases = (
            Case(each, sheets_of(observed, each), given) for each in filter(is_reviewable, measures)
        )
        return cls(answers, {case.measure.name: Judge(case) for case in cases if case.sheets})

    @property
    def unused(self) -> int:
        """How many answers are of other imagery, or of a measure that was not mapped."""
        cases = [judge.case for judge in self.judges.values()]
        used = sum(
            len(case.answered(kind)) for case in cases for kind in ("plant", "count", "point")
        )
        return sum(each.answer is not None for each in self.answers.given()) - used

    def sifted(self, observed: Observed) -> Observed:
        for judge in self.judges.values():
            if judge.case.answered("plant"):
                observed = sifted(observed, judge.case.measure, judge)
        return observed

    def corrected(self, survey: Survey) -> Survey:
        """`survey` was estimated from the `sifted` observations."""
        for judge in self.judges.values():
            case = judge.case
            if case.asked("plant") or case.asked("count"):
                survey = with_counts(survey, case, judge)
            elif case.asked("point"):
                survey = with_covers(survey, case)
        return survey

    def _next(
        self, judge: Judge, survey: Survey, more_squares: int, rng: np.random.Generator
    ) -> list[Question]:
        case, points = judge.case, judge.case.measure.points
        ground = Ground.of(
            case,
            survey,
            points.count_column if points else next(iter(case.measure.covers.values())),
        )
        if not ground.area_m2:
            return []
        if not points:
            wanted = min(_SPOTS - len(ground.sampled_by(case.asked("point"))), _SPOTS_A_ROUND)
            return draw_spots(case, ground, wanted, rng) if wanted > 0 else []
        squares = len(ground.sampled_by(case.asked("count")))
        wanted = min(
            _PLANTS - sum(bool(each.id) for each, _ in case.asked("plant")), _PLANTS_A_ROUND
        )
        # Squares come last, so that they check the final count.
        if (
            wanted > 0
            and not (squares or more_squares)
            and (found := judge.questions(ground, wanted))
        ):
            return found
        wanted = more_squares or _SQUARES * (not squares)
        return draw_squares(case, ground, judge, wanted, rng) if wanted else []

    def next_round(self, survey: Survey, more_squares: int, seed: int) -> list[Question]:
        """`survey` is as the answers so far leave it."""
        before = sum(bool(each.id) for each in self.answers.given())
        rng = np.random.default_rng([seed, before])
        found = [
            each
            for judge in self.judges.values()
            for each in self._next(judge, survey, more_squares, rng)
        ]
        return [
            each.model_copy(update={"id": f"{each.measure}-{number:03d}"})
            for number, each in enumerate(found, start=before + 1)
        ]


def review_lines(summary: Summary) -> list[str]:
    """For the terminal and the report."""
    lines = []
    for name, found in summary.review.items():
        label = quantity(name).label
        if found.points:
            lines.append(
                f"{label} was checked by eye at {found.points} random spots: {found.mean:.0%}, and nine times in ten between {found.low:.0%} and {found.high:.0%}. "
                "That checks the ground that is covered, not the dry matter."
            )
        elif found.is_counted:
            lines.append(
                f"{label}, as checked by eye in {found.squares} random squares: {found.total:,.0f}, and nine times in ten between {found.low:,.0f} and {found.high:,.0f}."
            )
    return lines
