"""The PDF that a consultant signs."""

import warnings
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backends.backend_pdf import PdfPages

from geopipe.core.version import __version__
from geopipe.export.report.maps import measure_panel, zone_panel
from geopipe.export.report.pages import GREEN, GREY, INK, WARNING, Pages, fonts, shortened
from geopipe.export.report.text import (
    Units,
    confidence,
    findings,
    lead_columns,
    order_lines,
    paddock_table,
    zone_table,
)
from geopipe.prescription.prescription import Prescription
from geopipe.survey.survey import Survey


@dataclass(frozen=True)
class Heading:
    client: str
    farm: str
    consultant: str


def _lay_out(
    pages: Pages,
    survey: Survey,
    prescription: Prescription | None,
    preview: Path,
    heading: Heading,
    units: Units,
) -> None:
    pages.text(
        0,
        pages.room(0.3),
        "Nitrogen prescription" if prescription else "Field survey",
        size=20,
        weight="bold",
        color=GREEN,
    )
    facts = [heading.client, heading.farm, f"Mapped {survey.summary.created[:10]}"]
    pages.text(
        0, pages.room(0.28), shortened("  ·  ".join(filter(None, facts)), 90), size=10, color=GREY
    )
    pages.top_in -= 0.1
    if prescription and prescription.record.provisional:
        pages.paragraphs(
            ["PROVISIONAL: no samples from this site bear the survey out yet."],
            WARNING,
        )
    if prescription:
        pages.heading("What to spread")
        pages.paragraphs(order_lines(prescription, units))
        zone_panel(pages, survey, prescription, preview, units)
        pages.table(zone_table(prescription, units))
    if survey.cells is not None:
        pages.heading(
            "By field, with one flat rate for a spreader without rate control"
            if prescription
            else "By field"
        )
        pages.table(paddock_table(survey, prescription, units))
    columns = lead_columns(survey, prescription)
    height_in = 3.3 if len(columns) == 1 else 2.5
    pages.heading("What the survey found", keep_with_in=height_in + 0.8)
    pages.paragraphs(findings(survey, prescription, units))
    for column in columns:
        measure_panel(pages, survey, column, height_in, units)
    pages.heading(
        "How sure the numbers are", keep_with_in=1.2 if len(pages.figures) > 1 else pages.top_in
    )
    pages.paragraphs(confidence(survey, prescription, units))
    y_in = pages.room(0.7)
    pages.text(0, y_in, f"Prepared by  {shortened(heading.consultant, 36) or '_' * 30}")
    pages.text(0.5 * pages.width_in, y_in, f"Signature  {'_' * 22}   Date  {'_' * 11}")


def write_report(
    path: Path,
    survey: Survey,
    prescription: Prescription | None,
    preview: Path,
    heading: Heading,
    us_units: bool,
) -> None:
    names = "".join(
        [
            heading.client,
            heading.farm,
            heading.consultant,
            *survey.summary.fields,
            prescription.record.product.name if prescription else "",
        ]
    )
    style: Any = {
        "font.family": fonts(names),
        "font.size": 8.5,
        "text.color": INK,
        "text.parse_math": False,
        "pdf.fonttype": 42,
    }
    pages = Pages((8.5, 11) if us_units else (8.27, 11.69))
    with (
        matplotlib.rc_context(style),
        warnings.catch_warnings(),
        PdfPages(path, metadata={"Creator": f"geopipe {__version__}"}) as pdf,
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _lay_out(pages, survey, prescription, preview, heading, Units(us_units))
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
