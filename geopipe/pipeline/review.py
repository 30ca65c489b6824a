"""`geopipe review`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from geopipe.core.errors import GeopipeError, UnreadableFileError
from geopipe.core.folder import OutputFolder, open_output
from geopipe.core.notes import collecting, note
from geopipe.core.records import write_json
from geopipe.export.evidence import Pictures
from geopipe.export.gis.plant_edits import read_edits
from geopipe.export.gis.survey_files import (
    PRESCRIPTION,
    PRESCRIPTION_FILES,
    read_summary,
    read_survey,
)
from geopipe.export.pictures import write_pictures
from geopipe.export.review.examples import write_examples
from geopipe.export.review.pictures import MARKS, marks_in_picture, write_picture
from geopipe.export.review.table import QUESTIONS, read_answers, write_questions
from geopipe.measures.registry import kinds
from geopipe.observe.observed import Observed
from geopipe.options.mapping import ReviewOptions
from geopipe.pipeline.farm.dressings import ask_before_replacing
from geopipe.pipeline.map.describe import describe_run
from geopipe.pipeline.map.observe import observing, plan_mosaics
from geopipe.pipeline.map.recall import recall
from geopipe.pipeline.map.request import MapRequest, make_request
from geopipe.pipeline.map.run import stage_results
from geopipe.pipeline.survey_folder import stage_webmap
from geopipe.survey.evidence.answers import ANSWERS, REVIEW, Answers, Question
from geopipe.survey.evidence.home import Evidence, stage_answers
from geopipe.survey.review.rounds import Review, is_reviewable
from geopipe.survey.summary import Summary
from geopipe.survey.survey import Survey


@dataclass(frozen=True)
class Round:
    survey: Survey
    questions: tuple[Question, ...]
    """Those now open."""
    taken: tuple[Question, ...]
    """The answers and edits that this run took, blank ones included."""


@dataclass(frozen=True)
class Reopened:
    folder: OutputFolder
    request: MapRequest
    observed: Observed
    summary: Summary
    """Of the mapping run, without anything that was estimated."""


@contextmanager
def reopened(path: Path) -> Iterator[Reopened]:
    """A survey's observations, as its mapping run left them. Nothing is inferred."""
    earlier = read_summary(path)
    reviewable = [name for name, kind in kinds().items() if is_reviewable(kind)]
    if not set(reviewable) & set(earlier.measures):
        raise GeopipeError(
            f"{path} holds nothing to review. A review checks {', '.join(reviewable)}."
        )
    with open_output(path) as folder:
        options = recall(path)
        try:
            with collecting() as notes:
                request = make_request(options)
        except UnreadableFileError as error:
            raise UnreadableFileError(
                f"A review needs what {path} was mapped from. {error} If it has moved, run `geopipe map` again; answers are kept."
            ) from error
        with observing(request, plan_mosaics(request), folder.state, only_recalls=True) as observed:
            summary = describe_run(request, observed)
            if summary.blocks != earlier.blocks:
                raise GeopipeError(
                    f"The imagery, boundary or model of {path} has changed since it was mapped. Run `geopipe map` again; answers are kept."
                )
            as_given = {
                name: getattr(earlier, name) for name in ("created", "inputs", "settings", "models")
            }
            yield Reopened(
                folder,
                request,
                observed,
                summary.but(
                    **as_given, boundary=earlier.boundary and summary.boundary, notes=notes
                ),
            )


def _gathered(folder: Path, answers: Answers) -> tuple[Answers, list[Question]]:
    """With what was typed and edited since. If the table is missing, its round stays open."""
    edits = read_edits(folder)
    if not answers.asked or not (folder / QUESTIONS).exists():
        return answers.with_round(edits), edits
    typed = read_answers(folder, answers.asked)
    return answers.with_round(typed).with_round(edits).asking([]), typed + edits


def _undone(folder: Path, answers: Answers) -> Answers:
    answers = answers.with_round(read_edits(folder))
    if not answers.rounds:
        raise GeopipeError(f"{folder} has no answers to undo.")
    return answers.undone()


def _stage_round(staging: Path, review: Review, questions: Sequence[Question]) -> None:
    stage_answers(staging, review.answers.asking(questions))
    write_questions(staging, questions)
    for question in questions:
        write_picture(staging, question, review.judges[question.measure])
    squares = (each for each in questions if each.kind == "count")
    (staging / MARKS).parent.mkdir(exist_ok=True)
    write_json(
        staging / MARKS,
        {each.id: marks_in_picture(each, review.judges[each.measure]) for each in squares},
    )


def review_survey(options: ReviewOptions) -> Round:
    with reopened(options.folder) as run:
        folder, request = run.folder, run.request
        answers = Evidence(folder.path).answers
        answers, taken = (
            (_undone(folder.path, answers), []) if options.undo else _gathered(folder.path, answers)
        )
        review = Review.of(request.measures, run.observed, answers)
        if options.squares and not any(each.points for each in request.measures):
            raise GeopipeError("`squares` are for counts of plants, and this survey has none.")
        is_changed = options.undo or any(each.answer is not None for each in taken)
        if is_changed:
            ask_before_replacing(options.folder)
            survey, observed = stage_results(
                folder, request, run.observed, run.summary, review, with_pictures=False
            )
        else:
            survey = read_survey(folder.path)
        still_open = [
            each
            for each in answers.asked
            if each.measure in review.judges and review.judges[each.measure].case.sheets_under(each)
        ]
        questions = still_open or review.next_round(survey, options.squares, options.seed)
        _stage_round(folder.staging, review, questions)
        replacing = [f"{REVIEW}/*.jpg"]
        # Pictures would hold up each round, so they wait for the last, or for an edit in QGIS.
        if is_changed and (not questions or not all(each.id for each in taken)):
            counted = [each for each in request.measures if each.points]
            observed = replace(
                observed, runs=[each for each in observed.runs if each.measure.points]
            )
            write_pictures(
                folder.staging, counted, observed, request.options.masks, options.progress
            )
            stage_webmap(folder, survey, Pictures(folder.staging))
        if is_changed:
            replacing += [*PRESCRIPTION_FILES, "rasters/*", "calibration.png"]
            if (folder.path / PRESCRIPTION).exists():
                note("The earlier prescription is out of date, and was moved to superseded/.")
        undone = [folder.path / ANSWERS] * options.undo
        folder.publish(replacing, inputs=undone, taken=[QUESTIONS] * (not options.undo))
    return Round(survey, tuple(questions), tuple(taken))


def write_lessons(survey: Path, measure: str, folder: Path) -> float:
    """The answers about one measure, as pictures to train on. Returns their pixel size in metres."""
    with reopened(survey) as run:
        answers = Evidence(survey).answers.with_round(read_edits(survey))
        judge = Review.of(run.request.measures, run.observed, answers).judges.get(measure)
        if not judge or not (pixel_m := write_examples(folder, judge)):
            raise GeopipeError(
                f"{survey} has no answers about {measure} to learn from. Run `geopipe review` first."
            )
        return pixel_m
