"""Mapping the visit."""

from nicegui import ui

from geopipe.app import parts, wording
from geopipe.app.desk import Desk
from geopipe.app.forms import Form
from geopipe.app.viewer import Viewer
from geopipe.export.gis.survey_files import read_survey
from geopipe.export.words.story import PROVISIONAL, tell
from geopipe.measures.choose import offered
from geopipe.measures.stand.crops import PRESETS
from geopipe.options.mapping import MapOptions
from geopipe.pipeline.letterhead import letterhead
from geopipe.survey.estimates.withheld import withheld_lines
from geopipe.survey.review.rounds import is_reviewable


def _results(desk: Desk) -> None:
    survey = read_survey(desk.folder)
    head = letterhead(desk.farm)
    story = tell(survey, None, head)
    parts.heading(story.title)
    parts.decision(story.decision, PROVISIONAL * story.is_provisional)
    withheld = withheld_lines(survey.summary, head.units.area)
    parts.lines(
        [*(each for each in withheld if each not in story.decision), *survey.summary.notes], "note"
    )
    can_check = any(
        is_reviewable(kind) for name, kind in offered().items() if name in survey.summary.measures
    )
    with ui.row():
        if can_check:
            ui.button("Next: Check", on_click=lambda: desk.go("Check"))
        ui.button(
            "Go to Rates" if can_check else "Next: Rates", on_click=lambda: desk.go("Rates")
        ).props("outline" * can_check)


def _form(desk: Desk) -> None:
    name = desk.form("map")
    good = {each for file in desk.looked.files for each in file.measures} if desk.looked else None
    measures = {
        key: wording.measure(key)
        for key, kind in offered().items()
        if good is None or key in good or not kind.usual_needs().takes_photos
    }
    crops = {path.stem: path.stem.capitalize() for path in sorted(PRESETS.glob("*.toml"))}
    form = Form(
        desk, name, "map", MapOptions, {"output": desk.folder}, {"measure": measures, "crop": crops}
    )
    form.checklist("measure")
    chosen = [
        offered()[key] for key in str(form.values.get("measure", "")).split(",") if key in offered()
    ]
    form.fields(*dict.fromkeys(each for kind in chosen for each in kind.asks), "date")
    form.more(besides=["inputs"])
    if chosen or "model" in form.values:
        form.button("Map again" if desk.summary else "Map it", "Mapping")
    else:
        parts.lines(["Tick what to map."], "quiet")


def show(desk: Desk, _: Viewer) -> None:
    if desk.summary:
        _results(desk)
    if "inputs" not in desk.typed(desk.form("map")):
        ui.button("Choose the imagery", on_click=lambda: desk.go("Imagery")).props(
            "outline" * bool(desk.summary)
        )
    elif desk.summary:
        with parts.fold(desk, "Map it another way", desk.form("map")):
            _form(desk)
    else:
        parts.heading("Map", "It can be stopped, and carries on from where it was.")
        _form(desk)
