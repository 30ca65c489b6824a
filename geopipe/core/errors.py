"""The errors that a user can act on.

Any message or note writes an option as Python does, in backticks: `gsd_mm`, or with a value in
quotes. Other front ends pass the text through `respelled`.
"""

import re
from collections.abc import Callable

_OPTION = re.compile(r'`([a-z_0-9]+)(?:="([^"`]*)")?`')


def options_in(text: str) -> list[str]:
    return [name for name, _ in _OPTION.findall(text)]


def respelled(text: str, spell: Callable[[str, str | None], str]) -> str:
    """`spell` takes each option's name, and its value if the text gives one."""
    return _OPTION.sub(lambda found: spell(found[1], found[2]), text)


class GeopipeError(Exception):
    """A mistake in the input or the request. Its text names the cause and the remedy."""

    @property
    def option(self) -> str | None:
        """The option to correct or to give, where there is one."""
        return next(iter(options_in(str(self))), None)


class UnreadableFileError(GeopipeError):
    """A file is missing, damaged or not of the expected kind."""


class TooCoarseError(GeopipeError):
    """The imagery has too little detail for the model."""


class OutputFolderError(GeopipeError):
    """The results cannot be written without losing something."""
