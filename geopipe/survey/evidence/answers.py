"""What a person has been asked about the imagery, and has said."""

from collections.abc import Iterator, Sequence
from typing import Literal

from geopipe.core.settings import Settings

REVIEW = "review"
ANSWERS = f"{REVIEW}/answers.json"
NONE = "none"
"""The answer where there is no plant, or a second mark on one."""

Kind = Literal["plant", "count", "point"]


class Question(Settings):
    """It names a place and no result, so it holds for any model or cell size."""

    id: str = ""
    """Empty for an edit to the plants layer."""
    measure: str
    kind: Kind
    image: str = ""
    imagery: tuple[str, ...]
    """The stamps of the photo or the mosaic that was shown."""
    x: float
    y: float
    """In the upright photo's pixels, or in the survey's CRS. Of a box, its top left corner."""
    w: float | None = None
    h: float | None = None
    chance: float = 1.0
    """How much likelier it was to be drawn than average ground."""
    ground_m2: float = 0.0
    """The ground from which it was drawn."""
    is_added: bool = False
    """Whether it is a plant that the person put there."""
    answer: int | str | None = None
    """None is "cannot tell"."""


class Answers(Settings):
    format_version: Literal[1] = 1
    rounds: tuple[tuple[Question, ...], ...] = ()
    asked: tuple[Question, ...] = ()
    """The open round."""

    def given(self) -> Iterator[Question]:
        """The oldest first."""
        return (question for each in self.rounds for question in each)

    def with_round(self, questions: Sequence[Question]) -> Answers:
        return (
            self.model_copy(update={"rounds": (*self.rounds, tuple(questions))})
            if questions
            else self
        )

    def asking(self, questions: Sequence[Question]) -> Answers:
        return self.model_copy(update={"asked": tuple(questions)})

    def undone(self) -> Answers:
        """The last round is open again, with its answers. Edits to the plants layer just go."""
        reopened = tuple(each for each in self.rounds[-1] if each.id)
        return Answers(rounds=self.rounds[:-1], asked=reopened or self.asked)
