"""A report's parts, in order. ReportLab lays them out."""

import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image, ImageOps
from reportlab import platypus, rl_config
from reportlab.lib.pagesizes import A4, LETTER
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import inch
from reportlab.pdfgen.canvas import Canvas

from geopipe.core.errors import UnreadableFileError
from geopipe.core.version import __version__
from geopipe.export.report.lettering import chart_fonts, marked_up, shortened
from geopipe.export.words.story import Letterhead

INK, GREY, GREEN, WARNING = "#1c1c1c", "#666666", "#0b4f32", "#a33b00"
_PALE, _HEADER_FILL = "#f1f5ef", "#d9e4d7"
_MARGIN_IN, _DPI = 0.7, 170
_MOST_ROWS_TOGETHER, _LEAST_ROWS_APART = 16, 3
_LONGEST_PLAIN_CELL = 24
_BODY = ParagraphStyle("body", fontSize=9.5, leading=13, spaceAfter=4)
_SMALL = _BODY.clone("small", fontSize=8, leading=10, spaceAfter=0)
_BOLD: dict[str, Any] = {"fontName": "Helvetica-Bold", "textColor": GREEN}
_TITLE = _BODY.clone("title", fontSize=21, leading=25, **_BOLD)
_HEADING = _BODY.clone(
    "heading", fontSize=12.5, leading=16, spaceBefore=12, keepWithNext=1, **_BOLD
)
_LEAD = _BODY.clone("lead", fontSize=12, leading=16, **_BOLD)
_WARNING = _BODY.clone("warning", textColor=WARNING)
_CAPTION = _SMALL.clone("caption", textColor=GREY, spaceAfter=4)
_RIGHT = _SMALL.clone("right", alignment=2)


def _paragraph(text: str, style: ParagraphStyle = _BODY) -> platypus.Paragraph:
    return platypus.Paragraph(marked_up(text), style)


def _picture(data: bytes, width_in: float, height_in: float) -> platypus.Image:
    return platypus.Image(io.BytesIO(data), width_in * inch, height_in * inch, kind="proportional")


def _logo(path: Path) -> platypus.Image:
    try:
        with Image.open(path) as given:
            picture = ImageOps.contain(ImageOps.exif_transpose(given).convert("RGBA"), (600, 240))
    except (OSError, Image.DecompressionBombError) as error:
        raise UnreadableFileError(
            f"`logo`: cannot read {path}. Save it as a PNG or a JPEG."
        ) from error
    picture.save(buffer := io.BytesIO(), "png")
    return _picture(buffer.getvalue(), 1.7, 0.7)


@dataclass(frozen=True)
class Drawing:
    figure: Figure

    def axes(self, x_in: float, y_in: float, width_in: float, height_in: float) -> Axes:
        """From its lower left corner."""
        place = np.array([x_in, y_in, width_in, height_in]) / np.tile(
            self.figure.get_size_inches(), 2
        )
        return self.figure.add_axes(tuple(place))


class _NumberedCanvas(Canvas):
    def showPage(self) -> None:  # noqa: N802
        self.setFont("Helvetica", 7)
        self.setFillColor(GREY)
        footer = f"geopipe {__version__}  ·  {date.today()}  ·  page {self.getPageNumber()}"
        self.drawCentredString(self._pagesize[0] / 2, 0.35 * inch, footer)  # type: ignore[attr-defined]
        super().showPage()


class Pages:
    def __init__(self, head: Letterhead) -> None:
        self._head, self.size = head, LETTER if head.units.is_us else A4
        self.width_in = self.size[0] / inch - 2 * _MARGIN_IN
        self.parts: list[platypus.Flowable] = []

    def _grid(
        self, rows: list[list[Any]], shares: Sequence[float], *style: Any, **more: Any
    ) -> platypus.Table:
        widths = [self.width_in * inch * share / sum(shares) for share in shares]
        return platypus.LongTable(rows, widths, style=list(style), **more)

    def open(
        self, title: str, facts: Sequence[str], decision: Sequence[str], warning: str = ""
    ) -> None:
        """The head of the first page, the decision, and the consultant's comments."""
        head, every = self._head, ((0, 0), (-1, -1))
        words = [
            _paragraph(shortened(title, 70), _TITLE),
            _paragraph(shortened("  ·  ".join(facts), 300), _BODY.clone("facts", textColor=GREY)),
        ]
        row, shares = ([words, _logo(head.logo)], (3, 1.1)) if head.logo else ([words], (1,))
        plain = [(side, *every, 0) for side in ("LEFTPADDING", "RIGHTPADDING")]
        self.parts.append(
            self._grid(
                [row],
                shares,
                *plain,
                ("VALIGN", *every, "TOP"),
                ("ALIGN", *every, "RIGHT"),
                spaceAfter=6,
            )
        )
        lines = [[_paragraph(line, _BODY if rank else _LEAD)] for rank, line in enumerate(decision)]
        if lines := lines + [[_paragraph(warning, _WARNING)]] * bool(warning):
            box = [
                ("BACKGROUND", *every, _PALE),
                ("LINEBEFORE", *every, 3, GREEN),
                ("LEFTPADDING", *every, 12),
                ("TOPPADDING", (0, 0), (0, 0), 9),
                ("BOTTOMPADDING", (0, -1), (0, -1), 9),
            ]
            self.parts.append(self._grid(lines, (1,), *box, spaceAfter=6))
        if head.comments.strip():
            self.heading(f"Comments from {head.consultant or 'your adviser'}")
            self.paragraphs([line for line in head.comments.splitlines() if line.strip()])

    def heading(self, text: str) -> None:
        self.parts.append(_paragraph(text, _HEADING))

    def paragraphs(self, paragraphs: Sequence[str], with_next: bool = False) -> None:
        self.parts += (
            _paragraph(each, _BODY.clone("own", keepWithNext=with_next)) for each in paragraphs
        )

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        """A short one stays whole, and a long one repeats its headings."""

        def cell(text: str, column: int, is_heading: bool) -> Any:
            is_plain = text.isascii() and len(text) <= _LONGEST_PLAIN_CELL and not is_heading
            return (
                text if is_plain else _paragraph(shortened(text, 80), _RIGHT if column else _SMALL)
            )

        cells = [
            [cell(text, column, not rank) for column, text in enumerate(row)]
            for rank, row in enumerate(rows)
        ]
        shares = [
            min(max(*map(len, [*column[0].split(), *column[1:]]), 7), 30) + 3
            for column in zip(*rows, strict=True)
        ]
        table = self._grid(
            cells,
            shares,
            ("FONT", (0, 0), (-1, -1), "Helvetica", 8, 9),
            ("ALIGN", (1, 0), (-1, -1), "RIGHT"),
            ("ROWBACKGROUNDS", (0, 1), (-1, -1), [None, _PALE]),
            ("BACKGROUND", (0, 0), (-1, 0), _HEADER_FILL),
            ("BOTTOMPADDING", (0, 0), (-1, -1), 2),
            repeatRows=1,
            rowSplitRange=(_LEAST_ROWS_APART + 1, -_LEAST_ROWS_APART),
            spaceAfter=8,
        )
        heading = [self.parts.pop()] if getattr(self.parts[-1], "style", None) is _HEADING else []
        if len(rows) <= _MOST_ROWS_TOGETHER:
            self.parts.append(platypus.KeepTogether([*heading, table]))
        else:  # kept with all of it, a heading would start a page
            for each in heading:
                each.keepWithNext = False
            self.parts += [platypus.CondPageBreak(1.7 * inch), *heading, table]

    @contextmanager
    def drawing(self, height_in: float) -> Iterator[Drawing]:
        figure = Figure((self.width_in, height_in), dpi=_DPI)
        yield Drawing(figure)
        texts = figure.findobj(Text)
        if len(fonts := chart_fonts("".join(each.get_text() for each in texts))) > 1:
            for each in texts:
                each.set_fontfamily(fonts)
        figure.savefig(
            buffer := io.BytesIO(), format="jpg", pil_kwargs={"quality": 92, "subsampling": 0}
        )
        self.parts.append(_picture(buffer.getvalue(), self.width_in, height_in))

    def pictures(
        self, pictures: Sequence[bytes], captions: Sequence[str], height_in: float = 2.2
    ) -> None:
        """Side by side, with a caption each or one for all."""
        row = [_picture(each, self.width_in / len(pictures) - 0.1, height_in) for each in pictures]
        under = [_paragraph(each, _CAPTION) for each in captions]
        span = [("SPAN", (0, 1), (-1, 1))] * (len(under) == 1)
        style = [*span, ("LEFTPADDING", (0, 0), (-1, -1), 0), ("NOSPLIT", (0, 0), (-1, -1))]
        self.parts.append(
            self._grid([row, [*under, *[""] * (len(row) - len(under))]], [1] * len(row), *style)
        )

    def close(self, sureness: Sequence[str]) -> None:
        """How sure the numbers are, whose last words keep the signature company."""
        self.heading("How sure the numbers are")
        self.paragraphs(sureness)
        by = f"Prepared by {shortened(self._head.consultant, 60) or '_' * 26}"
        signed = self._grid(
            [[_paragraph(by), _paragraph(f"Signature {'_' * 22}  Date {'_' * 10}")]],
            (4, 5),
            ("LEFTPADDING", (0, 0), (-1, -1), 0),
            spaceBefore=22,
        )
        kept = min(len(sureness) + 1, 4)
        self.parts[-kept:] = [platypus.KeepTogether([*self.parts[-kept:], signed])]


@contextmanager
def document(path: Path, head: Letterhead) -> Iterator[Pages]:
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)  # a font may lack a weight
    rl_config.useA85 = 0  # slow, and a quarter larger
    style: Any = {"font.size": 8, "text.color": INK, "text.parse_math": False}
    pages = Pages(head)
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield pages
    margins: dict[str, Any] = dict.fromkeys(
        ("leftMargin", "rightMargin", "topMargin", "bottomMargin"), _MARGIN_IN * inch - 6
    )
    with path.open("wb") as file:
        platypus.SimpleDocTemplate(
            file,
            pagesize=pages.size,
            creator=f"geopipe {__version__}",
            title=head.farm,
            author=head.consultant,
            subject="",
            **margins,
        ).build(pages.parts, canvasmaker=_NumberedCanvas)
