"""A review, one key a question. Each answer goes straight into the review's own table."""

import io
import json
import math
from dataclasses import dataclass
from functools import partial

from nicegui import events, ui
from PIL import Image

from geopipe.app import parts
from geopipe.app.desk import Desk, Job
from geopipe.app.forms import action, problem
from geopipe.export.gis.survey_files import read_summary
from geopipe.export.review.pictures import MARKS, asked_in_words
from geopipe.export.review.table import QUESTIONS, choices, picture_name, type_answer, typed_answers
from geopipe.export.web.layers import as_base64
from geopipe.measures.registry import kinds, quantity
from geopipe.survey.evidence.answers import REVIEW, Answers, Question
from geopipe.survey.evidence.home import Evidence
from geopipe.survey.review.rounds import is_reviewable, review_lines
from geopipe.survey.summary import Summary

_FORM, _UNSURE = "review", "unsure"
_MARK_PX = 16


def _review(desk: Desk, **options: object) -> None:
    def reopen_the_last() -> None:
        if options.get("undo") and (asked := Evidence(desk.folder).answers.asked):
            for each in asked:
                answer = (
                    ""
                    if each is asked[-1]
                    else _UNSURE
                    if each.answer is None
                    else str(each.answer)
                )
                type_answer(desk.folder, asked, each, answer)

    desk.call(
        Job("Counting again", _FORM), "review", {"folder": desk.folder, **options}, reopen_the_last
    )


def _estimates(desk: Desk, summary: Summary, rounds: int) -> None:
    """After each round so far, so that one sees it settle."""
    for name, found in summary.review.items():
        key, now = (
            desk.form(f"estimates of {name}"),
            (found.mean if found.points else found.total, found.low, found.high),
        )
        if not all(map(math.isfinite, now)):
            continue
        desk.drafts.set(key, **{str(rounds): now})
        history = {int(at): each for at, each in desk.drafts.get(key).items() if int(at) <= rounds}
        least, most = (
            min(each[1] for each in history.values()),
            max(each[2] for each in history.values()),
        )
        span, form = (most - least) or 1, ".0%" if found.points else ",.0f"
        parts.heading(f"{quantity(name).label}: {now[0]:{form}}")
        for at, (middle, low, high) in sorted(history.items()):
            ui.label(
                f"After round {at}: {middle:{form}}, likely {low:{form}} to {high:{form}}"
            ).classes("quiet -mb-3")
            with ui.element().classes("interval"):
                ui.element().style(
                    f"left: {(low - least) / span:.1%}; width: {max((high - low) / span, 0.01):.1%}"
                )


@dataclass(eq=False)
class _Round:
    desk: Desk
    answers: Answers
    shown: int = -1
    """The place of the question on this tab. Another tab may have gone on."""

    @property
    def done(self) -> int:
        typed = typed_answers(self.desk.folder)
        return next(
            (place for place, each in enumerate(self.answers.asked) if not typed.get(each.id)),
            len(self.answers.asked),
        )

    def _type(self, place: int, answer: str) -> None:
        try:
            type_answer(self.desk.folder, self.answers.asked, self.answers.asked[place], answer)
        except PermissionError:
            ui.notify("Close questions.csv in the other program first.", type="warning")

    def answer(self, text: str) -> None:
        if self.desk.job is None and (place := self.done) < len(self.answers.asked):
            if place == self.shown:
                self._type(place, text)
            if self.done == len(self.answers.asked):
                _review(self.desk)
            self.card.refresh()

    def undo(self) -> None:
        if self.desk.job is None and (done := self.done):
            self._type(done - 1, "")
            self.card.refresh()
        elif self.answers.rounds:
            _review(self.desk, undo=True)

    def _square(self, question: Question, picture: ui.interactive_image) -> None:
        """Its marks start as the model's."""
        key, place = self.desk.form("marks"), f"{question.id} at {question.x:.3f}, {question.y:.3f}"
        path = self.desk.folder / MARKS
        found = (
            json.loads(path.read_text(encoding="utf-8")).get(question.id, [])
            if path.exists()
            else []
        )
        marks: list[list[float]] = self.desk.drafts.get(key).get(place, found)

        def draw() -> None:
            ring = '<circle cx="{:.0f}" cy="{:.0f}" r="{}" fill="none" stroke="#00e6ff" stroke-width="3"/>'
            picture.content = "".join(ring.format(x, y, _MARK_PX) for x, y in marks)
            self.count.set_value(len(marks))

        def toggle(event: events.MouseEventArguments) -> None:
            spot = [event.image_x, event.image_y]
            nearest = min(marks, key=lambda mark: math.dist(mark, spot), default=spot)
            if marks and math.dist(nearest, spot) < _MARK_PX:
                marks.remove(nearest)
            else:
                marks.append(spot)
            self.desk.drafts.set(key, **{place: marks})
            draw()

        picture.on_mouse(toggle)
        ui.label(
            "Tap a wrong ring to take it off, and a missed plant to ring it. Look at the whole box: the rings are only the model's guess."
        ).classes("quiet")
        self.count = (
            ui.number("Plants in the box", min=0, max=2000, precision=0)
            .props("outlined dense")
            .classes("w-44")
        )
        self.count.on("keydown.enter", self._counted)
        ui.button("That is right (Enter)", on_click=self._counted)
        draw()

    def _counted(self) -> None:
        self.answer(_UNSURE if self.count.value is None else str(int(self.count.value)))

    @ui.refreshable_method
    def card(self) -> None:
        asked, done = self.answers.asked, self.done
        self.shown = done
        if done == len(asked):
            action(self.desk, "Take these answers", lambda: _review(self.desk))
            return
        question = asked[done]
        with Image.open(self.desk.folder / REVIEW / picture_name(question)) as whole:
            square = whole.crop((0, 0, whole.width, whole.width))
        square.save(buffer := io.BytesIO(), "jpeg", quality=90)
        with ui.row(wrap=False).classes("w-full gap-6 max-md:flex-col"):
            picture = ui.interactive_image(
                f"data:image/jpeg;base64,{as_base64(buffer.getvalue())}"
            ).classes("question")
            with ui.column().classes("grow gap-3"):
                parts.heading(
                    asked_in_words(question),
                    f"Question {done + 1} of {len(asked)}, in round {len(self.answers.rounds) + 1}",
                )
                if question.kind == "count":
                    self._square(question, picture)
                else:
                    with ui.row():
                        for number, word in enumerate(choices(question), start=1):
                            ui.button(
                                f"{word.capitalize()} ({number})",
                                on_click=partial(self.answer, word),
                            )
                with ui.row():
                    ui.button("Cannot tell (0)", on_click=partial(self.answer, _UNSURE)).props(
                        "outline"
                    )
                    ui.button("Undo (Z)", on_click=self.undo).props("flat").set_enabled(
                        bool(done or self.answers.rounds)
                    )
                _estimates(self.desk, read_summary(self.desk.folder), len(self.answers.rounds))

    def on_key(self, event: events.KeyEventArguments) -> None:
        asked, name = self.answers.asked, event.key.name.lower()
        if not event.action.keydown or self.desk.job or (done := self.done) == len(asked):
            return
        words = [_UNSURE, *([] if asked[done].kind == "count" else choices(asked[done]))]
        if name == "z":
            self.undo()
        elif event.key.enter and asked[done].kind == "count":
            self._counted()
        elif name in map(str, range(len(words))):
            self.answer(words[int(name)])


def show(desk: Desk) -> None:
    summary, answers = read_summary(desk.folder), Evidence(desk.folder).answers
    problem(desk.problems.get(_FORM))
    if not any(is_reviewable(kind) for name, kind in kinds().items() if name in summary.measures):
        parts.heading("Nothing here needs checking by eye")
    elif answers.asked and (desk.folder / QUESTIONS).exists():
        questions = _Round(desk, answers)
        questions.card()
        ui.keyboard(questions.on_key, repeating=False, ignore=["input"])
        return
    elif not answers.rounds or answers.asked:
        parts.heading(
            "Check it by eye",
            "No model is right on every field. About three minutes of questions correct the map, and say how sure it is.",
        )
        action(desk, "Start the check", lambda: _review(desk))
    else:
        parts.decision(["That is all the questions.", *review_lines(summary)])
        _estimates(desk, summary, len(answers.rounds))
        with ui.row().classes("mt-2"):
            if any(not each.points for each in summary.review.values()):
                action(
                    desk,
                    "Narrow it with 12 more squares",
                    lambda: _review(desk, squares=12),
                    is_main=False,
                )
            action(desk, "Undo the last answer", lambda: _review(desk, undo=True), is_main=False)
    ui.button("Next: Rates", on_click=lambda: desk.go("Rates")).props(
        "outline" * (not answers.rounds)
    )
