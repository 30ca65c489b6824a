"""Fonts for names in any script."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from xml.sax.saxutils import escape

import numpy as np
from matplotlib import font_manager
from reportlab.pdfbase import pdfmetrics, ttfonts

USUAL = "DejaVu Sans"


def _having(letter: str) -> Iterator[font_manager.FontEntry]:
    """The installed fonts that have it, DejaVu first."""
    entries = font_manager.fontManager.ttflist
    for entry in sorted(
        entries, key=lambda each: (each.name != USUAL, "Sans" not in each.name, each.name)
    ):
        is_plain = (
            entry.style == "normal"
            and entry.weight in (400, "normal")
            and entry.stretch == "normal"
        )
        if (
            is_plain
            and "Last Resort" not in entry.name
            and font_manager.get_font(entry.fname).get_char_index(ord(letter))
        ):
            yield entry


def chart_fonts(text: str) -> list[str]:
    found = (next(_having(letter), None) for letter in sorted(set(text)) if not letter.isascii())
    return list(dict.fromkeys([USUAL, *(entry.name for entry in found if entry)]))


@cache
def _page_font(letter: str) -> str | None:
    """None for Helvetica, which every PDF reader has."""
    if letter.encode("cp1252", "ignore"):
        return None
    for entry in _having(letter):
        with suppress(ttfonts.TTFError):  # of a kind that cannot be embedded
            if entry.name not in pdfmetrics.getRegisteredFontNames():
                pdfmetrics.registerFont(ttfonts.TTFont(entry.name, entry.fname))
            return entry.name
    return None


def marked_up(text: str) -> str:
    """For a paragraph, in which it stays text."""
    runs = ((font, escape("".join(letters))) for font, letters in groupby(text, _page_font))
    return "".join(f'<font name="{font}">{run}</font>' if font else run for font, run in runs)


def shortened(text: str, most: int) -> str:
    widths = np.cumsum([1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text])
    return (
        text
        if not len(text) or widths[-1] <= most
        else text[: int(np.searchsorted(widths, most - 1))] + "…"
    )
