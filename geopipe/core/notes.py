"""Telling the user what was left out, assumed or moved, where that need not stop the command."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from geopipe.core.manifest import SUPERSEDED

LOGGER = logging.getLogger("geopipe")
_collected: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def note(text: str) -> None:
    """Inside `collecting` it joins that list. Elsewhere it is logged as a warning."""
    notes = _collected.get()
    if notes is None:
        LOGGER.warning(text)
    elif text not in notes:
        notes.append(text)


@contextmanager
def collecting() -> Iterator[list[str]]:
    notes: list[str] = []
    token = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(token)


def is_for_operator(text: str) -> bool:
    """Whether a note names a command, an option or a results folder, which mean nothing to a farmer."""
    return any(sign in text for sign in ("`", " --", SUPERSEDED))


def for_farmer(text: str) -> str:
    """Without the sentences that are for the operator."""
    return " ".join(each for each in re.split(r"(?<=[.?])\s+", text) if not is_for_operator(each))
