"""questions.csv."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from geopipe.core.tables import Table, plain_name, read_table, write_csv
from geopipe.measures.registry import kinds
from geopipe.survey.evidence.answers import NONE, REVIEW, Question

QUESTIONS = f"{REVIEW}/questions.csv"
COLUMNS = ["id", "kind", "image", "x", "y", "w", "h", "picture", "answer"]

_MOST_PLANTS = 2000
_CANNOT_TELL = ("", "na", "nan", "cannottell", "canttell", "unsure", "unknown", "skip")


def picture_name(question: Question) -> str:
    return f"{question.id}.jpg"


def as_table(questions: Sequence[Question]) -> pd.DataFrame:
    rows = [each.model_dump() | {"picture": picture_name(each)} for each in questions]
    table = pd.DataFrame(rows, columns=COLUMNS, dtype=object).fillna({"answer": ""})
    return table.astype(dict.fromkeys("xywh", float)).round(3)


def write_questions(folder: Path, questions: Sequence[Question]) -> None:
    write_csv(as_table(questions), folder / QUESTIONS)


def choices(question: Question) -> list[str]:
    """The words that answer it, the expected one first."""
    kind = kinds()[question.measure]
    if kind.points is None:
        return list(kind.covers)
    others = (label for each in kinds().values() if each.points for label in each.points.labels)
    return list(dict.fromkeys([*kind.points.labels, *others, NONE]))


def _answer(table: Table, line: int, question: Question) -> int | str | None:
    own = Table(table.path, table.cells.loc[[line]])
    typed, is_here = plain_name(own.cells.at[line, "answer"]), own.cells["answer"].notna()
    if typed in _CANNOT_TELL:
        return None
    if question.kind == "count":
        count = 0.0 if typed == NONE else float(own.numbers("answer", 0, _MOST_PLANTS).iloc[0])
        own.refuse(is_here & (not count.is_integer()), "answer", "but a count is a whole number")
        return int(count)
    words = choices(question)
    known = {word: word for word in words} | {f"{word}s": word for word in words}
    if question.kind == "plant":
        known |= dict.fromkeys(("yes", "y"), words[0]) | dict.fromkeys(("no", "n"), NONE)
    own.refuse(is_here & (typed not in known), "answer", f"but must be {', '.join(words)} or blank")
    return known[typed]


def read_answers(folder: Path, asked: Sequence[Question]) -> list[Question]:
    """The open round, with what was typed. A row that was deleted is blank."""
    table = read_table(folder / QUESTIONS, dict.fromkeys(COLUMNS, ()))
    table.require("id", "answer")
    ids, by_id = table.cells["id"].map(plain_name), {plain_name(each.id): each for each in asked}
    table.refuse(
        ~ids.isin(by_id),
        "id",
        "which is not a question of this round; put the round's own file back, or delete this one to get it again",
    )
    table.refuse(ids.duplicated(), "id", "which comes twice")
    typed = {name: _answer(table, line, by_id[name]) for line, name in ids.items()}
    return [each.model_copy(update={"answer": typed.get(name)}) for name, each in by_id.items()]


def typed_answers(folder: Path) -> dict[str, str]:
    """By question, as they stand in the table."""
    cells = read_table(folder / QUESTIONS, dict.fromkeys(COLUMNS, ())).cells
    return dict(zip(cells["id"], cells["answer"], strict=True))


def type_answer(folder: Path, asked: Sequence[Question], question: Question, answer: str) -> None:
    """Into the table, which is whole at every moment."""
    typed = typed_answers(folder) | {question.id: answer}
    partial = (folder / QUESTIONS).with_suffix(".partial")
    write_csv(as_table(asked).assign(answer=[typed.get(each.id, "") for each in asked]), partial)
    partial.replace(folder / QUESTIONS)
