"""The PDF that a consultant signs."""

from dataclasses import astuple, dataclass
from pathlib import Path

from geopipe.export.report.document import document, title
from geopipe.export.report.limits import limit_lines
from geopipe.export.report.maps import NORTH, measure_panel, zone_panel
from geopipe.export.report.pages import WARNING, Pages, shortened
from geopipe.export.report.spraying import spot_lines
from geopipe.export.report.text import (
    class_table,
    confidence,
    findings,
    lead_columns,
    order_lines,
    paddock_table,
    plot_table,
    zone_table,
)
from geopipe.export.report.units import Units
from geopipe.prescription.prescription import Prescription
from geopipe.survey.survey import Survey

_MOST_PLOTS_LISTED = 200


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
    shown = survey.shown_layer(bool(prescription))
    is_trial = shown is survey.plots
    kind = "Trial survey" if is_trial else "Field survey"
    kind = "Change between two surveys" if survey.summary.comparison else kind
    facts = [heading.client, heading.farm, f"Mapped {survey.summary.created[:10]}"]
    if prescription:
        product = prescription.record.product
        kind = (
            "Nitrogen prescription"
            if product.n_percent
            else f"Prescription: {shortened(product.name, 26)}"
        )
    title(pages, kind, facts)
    if prescription and prescription.record.provisional:
        pages.paragraphs(
            ["PROVISIONAL: no samples from this site bear the survey out yet."],
            WARNING,
        )
    if prescription:
        pages.heading("What to spread")
        pages.paragraphs(order_lines(prescription, units))
        pages.paragraphs(
            [*spot_lines(prescription.record, units), *limit_lines(prescription.record, units)]
        )
        zone_panel(pages, survey, prescription, preview, units)
        pages.table(zone_table(prescription, units))
        if prescription.record.zone_classes:
            pages.table(class_table(prescription.record, units))
    if shown is survey.cells:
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
        measure_panel(pages, survey, shown, column, height_in, units)
    if is_trial and len(shown) <= _MOST_PLOTS_LISTED:
        pages.heading("By plot")
        pages.table(plot_table(shown, columns, units))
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
    names = [NORTH, *astuple(heading), *survey.summary.fields]
    names += [] if survey.plots is None else list(survey.plots["plot"])
    if record := prescription and prescription.record:
        names += [record.product.name, record.farm and record.farm.currency]
    with document(path, names, us_units) as pages:
        _lay_out(pages, survey, prescription, preview, heading, Units(us_units))
