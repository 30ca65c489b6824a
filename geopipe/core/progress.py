"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a step's name, the work done and the work in all."""


def no_progress(step: str, done: int, total: int) -> None:
    """Report nothing."""
