"""Users' names, made fit for files and XML."""

import re
from collections.abc import Sequence

from anyascii import anyascii

_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_STEM_LENGTH = 24


def xml_text(text: str, most: int | None = None) -> str:
    return _NOT_IN_XML.sub(" ", text)[:most]


def _shortened(name: str, most: int, gap: str) -> str:
    """In the middle, since paddocks' names tend to differ at their ends."""
    return (
        name
        if len(name) <= most
        else name[: most - most // 2 - len(gap)] + gap + name[-(most // 2) :]
    )


def _numbers(count: int) -> list[str]:
    return [str(number).zfill(max(len(str(count)), 2)) for number in range(1, count + 1)]


def file_stems(names: Sequence[str]) -> list[str]:
    """Unique, plain ASCII that any terminal lists. The number also keeps clear of Windows's CON and NUL."""
    words = (re.sub(r"[^A-Za-z0-9]+", "_", anyascii(name)).strip("_") or "Field" for name in names)
    return [
        f"{number}_{_shortened(word, _STEM_LENGTH, '_')}"
        for number, word in zip(_numbers(len(names)), words, strict=True)
    ]


def labels(names: Sequence[str], most: int) -> list[str]:
    """For a terminal's screen. If shortening makes two alike, all get their files' numbers."""
    short = [_shortened(xml_text(name), most, "~") for name in names]
    if len(set(short)) == len(short):
        return short
    return [
        f"{number} {_shortened(name, most - len(number) - 1, '~')}"
        for number, name in zip(_numbers(len(names)), short, strict=True)
    ]
