"""The PDF that a consultant signs: the decision, the evidence, and how sure it is."""

from dataclasses import replace
from pathlib import Path

from geopipe.export.colours import marks_of
from geopipe.export.evidence import MARKED, Pictures
from geopipe.export.report.maps import imagery_panel, measure_panel, zone_panel
from geopipe.export.report.pages import Pages, document
from geopipe.export.words.limits import limit_lines
from geopipe.export.words.rates import class_table, paddock_table, spared_lines, zone_table
from geopipe.export.words.story import PROVISIONAL, Letterhead, tell
from geopipe.export.words.survey import confidence, lead_columns, plot_table
from geopipe.export.words.units import Units
from geopipe.measures.registry import quantity
from geopipe.prescription.prescription import Prescription
from geopipe.survey.survey import Survey

_MOST_PLOTS_LISTED = 200
_UNRATED = (
    "The ground falls into the zones below. Sample or walk each one, and choose a rate for it."
)


def _rates(pages: Pages, survey: Survey, prescription: Prescription, units: Units) -> None:
    record = prescription.record
    pages.heading("Where to spray" if record.spot else "Where to spread")
    zone_panel(pages, survey, prescription, units)
    pages.table(zone_table(prescription, units))
    if record.zone_classes:
        pages.table(class_table(record, units))
    pages.paragraphs([*limit_lines(record, units), " ".join(spared_lines(prescription, units))])


def _photos(pages: Pages, survey: Survey, pictures: Pictures, column: str, units: Units) -> None:
    """Marked ones, or else those that read low, middling and high."""
    if marked := pictures.marked:
        pages.pictures(marked, [MARKED])
    elif survey.photos is not None and column in survey.photos:
        own = survey.photos[survey.photos["image"].isin(list(pictures.thumbnails))]
        values = own.set_index("image")[column].dropna().sort_values()
        if len(values) >= 3:
            chosen = values.iloc[[len(values) // 10, len(values) // 2, -1 - len(values) // 10]]
            captions = [
                f"{quantity(column).label} {units.brief(column, value)}, in {name}"
                for name, value in chosen.items()
            ]
            pages.pictures([pictures.thumbnails[name] for name in chosen.index], captions, 1.7)


def _evidence(
    pages: Pages,
    survey: Survey,
    prescription: Prescription | None,
    pictures: Pictures,
    units: Units,
) -> None:
    shown, columns = survey.shown_layer(bool(prescription)), lead_columns(survey, prescription)
    marks = marks_of(survey, prescription.record if prescription else None)
    for column in columns:
        measure_panel(pages, survey, shown, column, marks.get(column, ()), units)
    if pictures.preview and survey.fields is not None:
        imagery_panel(pages, survey, pictures.preview, units)
    for column in columns[:1]:
        _photos(pages, survey, pictures, column, units)
    if shown is survey.cells:
        is_spread = prescription and not prescription.record.spot
        pages.heading(
            "By field"
            + ", with one flat rate for a spreader without rate control" * bool(is_spread)
        )
        pages.table(paddock_table(survey, prescription if is_spread else None, units))
    elif shown is not survey.photos and len(shown) <= _MOST_PLOTS_LISTED:
        pages.heading("By plot")
        pages.table(plot_table(shown, columns, units))


def write_report(
    path: Path,
    survey: Survey,
    prescription: Prescription | None,
    pictures: Pictures,
    head: Letterhead,
    unrated_zones: Path | None,
) -> None:
    """`unrated_zones` is a picture of zones that wait for their rates."""
    story = tell(survey, prescription, head)
    if unrated_zones:
        story = replace(
            story, title="Zones", decision=[_UNRATED], findings=story.decision + story.findings
        )
    with document(path, head) as pages:
        pages.open(story.title, story.facts, story.decision, PROVISIONAL * story.is_provisional)
        if prescription:
            _rates(pages, survey, prescription, head.units)
        if unrated_zones:
            pages.pictures(
                [unrated_zones.read_bytes()], ["Each zone has its average and its area."], 3.6
            )
        pages.heading("What the survey found")
        pages.paragraphs(story.findings, with_next=True)
        _evidence(pages, survey, prescription, pictures, head.units)
        pages.close(confidence(survey, prescription, head.units))
