"""Text, tables and figures, laid out down the page."""

import textwrap
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from geopipe.core.types import Array

MARGIN_IN, _LINE_IN = 0.7, 0.185
INK, GREY, GREEN, WARNING = "#1c1c1c", "#666666", "#0b4f32", "#a33b00"
_HEADER_FILL = "#d9e4d7"
_LINE_CHARACTERS = 104


def fonts(text: str) -> list[str]:
    """DejaVu, then whichever installed fonts have the letters that it lacks."""
    families = ["DejaVu Sans"]
    missing = {ord(letter) for letter in text if letter.isprintable()} - set(
        font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap()
    )
    for entry in sorted(
        font_manager.fontManager.ttflist, key=lambda entry: ("Sans" not in entry.name, entry.name)
    ):
        is_plain = entry.style == "normal" and entry.weight in (400, "normal")
        if missing and is_plain and "Last Resort" not in entry.name:
            covered = missing & set(font_manager.get_font(entry.fname).get_charmap())
            families += [entry.name] * bool(covered)
            missing -= covered
    return families


def shortened(text: str, most: int) -> str:
    widths = np.cumsum([1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text])
    return (
        text
        if not len(text) or widths[-1] <= most
        else text[: int(np.searchsorted(widths, most - 1))] + "…"
    )


class Pages:
    """Lays things out from the top of the page down, in inches."""

    def __init__(self, size_in: tuple[float, float]) -> None:
        self.size_in = size_in
        self.width_in = size_in[0] - 2 * MARGIN_IN
        self.figures: list[Figure] = []
        self.top_in = 0.0

    def room(self, height_in: float) -> float:
        """Take that much of the page, starting a new one if need be. Returns its lower edge."""
        if self.top_in - height_in < MARGIN_IN:
            self.figures.append(Figure(self.size_in))
            self.top_in = self.size_in[1] - MARGIN_IN
        self.top_in -= height_in
        return self.top_in

    def text(self, x_in: float, y_in: float, text: str, **style: Any) -> None:
        figure = self.figures[-1]
        figure.text(
            MARGIN_IN + x_in,
            y_in,
            text,
            transform=figure.dpi_scale_trans,
            **style,
        )

    def heading(self, text: str, keep_with_in: float = 0.6) -> None:
        self.top_in = self.room(0.4 + keep_with_in) + keep_with_in
        self.text(0, self.top_in + 0.1, text, size=12, weight="bold", color=GREEN)

    def paragraphs(self, paragraphs: Sequence[str], colour: str = INK) -> None:
        for paragraph in paragraphs:
            for line in textwrap.wrap(paragraph, _LINE_CHARACTERS):
                self.text(0, self.room(0.165), line, color=colour)
            self.top_in -= 0.05

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        widths = np.array(
            [min(max(len(row[index]) for row in rows), 30) + 3 for index in range(len(rows[0]))],
            float,
        )
        edges_in = np.cumsum(widths) / widths.sum() * self.width_in
        for number, row in enumerate(rows):
            if number and self.top_in - _LINE_IN < MARGIN_IN:
                self._row(rows[0], edges_in, _HEADER_FILL)
            self._row(row, edges_in, ("#f1f4f0", "none")[number % 2] if number else _HEADER_FILL)
        self.top_in -= 0.1

    def _row(self, cells: Sequence[str], edges_in: Array, fill: str) -> None:
        y_in = self.room(_LINE_IN)
        band = Rectangle(
            (MARGIN_IN, y_in - 0.05), self.width_in, _LINE_IN, color=fill, linewidth=0, zorder=0
        )
        band.set_transform(self.figures[-1].dpi_scale_trans)
        self.figures[-1].add_artist(band)
        self.text(0.05, y_in, shortened(cells[0], 30), size=8)
        for cell, edge_in in zip(cells[1:], edges_in[1:], strict=True):
            self.text(edge_in - 0.05, y_in, shortened(cell, 30), size=8, ha="right")

    def axes(self, x_in: float, y_in: float, width_in: float, height_in: float) -> Axes:
        left, bottom, width, height = np.array(
            [MARGIN_IN + x_in, y_in, width_in, height_in]
        ) / np.tile(self.size_in, 2)
        return self.figures[-1].add_axes((left, bottom, width, height))
