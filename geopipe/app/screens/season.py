"""The farm's wedge and ledger."""

from functools import partial

from nicegui import ui

from geopipe.app import jobs, parts
from geopipe.app.desk import Desk, Job
from geopipe.app.forms import action, problem
from geopipe.farming.ledger import LEDGER
from geopipe.pipeline.letterhead import letterhead

_FORM = "season"


def _grass(season: jobs.SeasonShown) -> None:
    parts.decision(season.decision)
    if season.wedge_png:
        parts.picture(season.wedge_png, "The grass wedge")
    parts.lines(season.grass)
    parts.table(season.paddocks)
    ui.button(
        "Season report",
        icon="picture_as_pdf",
        on_click=lambda: ui.download.content(season.report.read_bytes(), season.report.name),
    )
    parts.heading("Nitrogen")
    parts.lines(season.nitrogen)
    parts.table(season.room)


def show(desk: Desk) -> None:
    if not (farm := desk.farm):
        parts.heading("A season needs the farm's paddocks")
        ui.button("Go to Paddocks", on_click=lambda: desk.go("Paddocks"))
        return
    units = letterhead(farm).units
    work_out = partial(
        desk.start,
        Job("Summing up the season", _FORM),
        partial(jobs.season, farm.folder),
        partial(setattr, desk, "season"),
    )
    parts.heading("The season")
    ledger = farm.ledger  # whose fault, if it has one, is the only one to tell
    problem(desk.problems.get(_FORM))
    if desk.season:
        _grass(desk.season)
    elif not desk.problems:
        work_out()
    parts.heading(
        "The ledger",
        "Nothing is recorded yet. " * ledger.rows.empty
        + f"Add slurry and other dressings to {farm.folder / LEDGER}.",
    )
    rows = ledger.rows.sort_values("day", ascending=False)
    listed = [
        [f"{row.day:%Y-%m-%d}", str(row.field), units.n_rate(row.n_kg_ha), str(row.source)]
        for row in rows.itertuples()
    ]
    if listed:
        parts.table([["Day", "Paddock", "Nitrogen", "From"], *listed])
    action(desk, "Read the files again", lambda: work_out(), is_main=False)
