"""A PDF of pages, with its fonts, title and footers."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backends.backend_pdf import PdfPages

from geopipe.core.version import __version__
from geopipe.export.report.pages import GREEN, GREY, INK, Pages, fonts, shortened


def title(pages: Pages, text: str, facts: Iterable[str | None]) -> None:
    pages.text(0, pages.room(0.3), text, size=20, weight="bold", color=GREEN)
    pages.text(
        0, pages.room(0.28), shortened("  ·  ".join(filter(None, facts)), 90), size=10, color=GREY
    )
    pages.top_in -= 0.1


@contextmanager
def document(path: Path, names: Iterable[str | None], us_units: bool) -> Iterator[Pages]:
    """`names` are its words whose letters may need other fonts than English does."""
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)  # a font may lack a weight
    letters = "".join(filter(None, names))
    style: Any = {"font.size": 8.5, "text.color": INK, "text.parse_math": False, "pdf.fonttype": 42}
    if letters.encode("cp1252", "ignore").decode("cp1252") == letters:
        # Every PDF reader has these fonts, and they are laid out four times as fast.
        style |= {
            "pdf.use14corefonts": True,
            "font.family": "Helvetica",
            "font.weight": "medium",
            "axes.unicode_minus": False,
        }
    else:
        style["font.family"] = fonts(letters)
    pages = Pages((8.5, 11) if us_units else (8.27, 11.69))
    with (
        matplotlib.rc_context(style),
        warnings.catch_warnings(),
        PdfPages(path, metadata={"Creator": f"geopipe {__version__}"}) as pdf,
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield pages
        for number, figure in enumerate(pages.figures, start=1):
            figure.text(
                0.5,
                0.03,
                f"geopipe {__version__}  ·  {date.today()}  ·  page {number} of {len(pages.figures)}",
                ha="center",
                size=7,
                color=GREY,
            )
            pdf.savefig(figure)
