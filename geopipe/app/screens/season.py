"""The farm's wedge and ledger."""

import io
from functools import partial

from matplotlib.figure import Figure
from nicegui import ui

from geopipe.app import jobs, parts
from geopipe.app.desk import Desk, Job
from geopipe.app.forms import action, problem
from geopipe.export.report.season_pdf import draw_wedge
from geopipe.export.words import season as words
from geopipe.export.words.units import Units
from geopipe.farming.home import Farm
from geopipe.farming.ledger import LEDGER
from geopipe.farming.season import Season
from geopipe.pipeline.farm.season import REPORT
from geopipe.pipeline.letterhead import letterhead

_FORM = "season"


def _grass(farm: Farm, season: Season, units: Units) -> None:
    parts.decision(words.decision(season, units))
    for walk in season.walks[-1:]:
        parts.lines(words.grass_lines(walk, units))
        if len(walk.wedge):
            figure = Figure((10, 2.8), dpi=140, layout="constrained")
            draw_wedge(figure.add_subplot(), walk, units)
            figure.savefig(buffer := io.BytesIO(), format="png")
            parts.picture(buffer.getvalue(), "The grass wedge")
    parts.table(words.paddock_table(season, units))
    parts.lines(words.clover_line(season))
    ui.button(
        "Season report",
        icon="picture_as_pdf",
        on_click=lambda: ui.download.content((farm.folder / REPORT).read_bytes(), REPORT),
    )
    parts.heading("Nitrogen")
    parts.lines(words.nitrogen_lines(season, units))
    parts.table(words.nitrogen_table(season, units))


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
    problem(desk.problems.get(_FORM))
    if desk.season:
        _grass(farm, desk.season, units)
    elif not desk.problems:
        work_out()
    parts.heading("The ledger", f"Add slurry and other dressings to {farm.folder / LEDGER}.")
    rows = farm.ledger.rows.sort_values("day", ascending=False)
    listed = [
        [f"{row.day:%Y-%m-%d}", str(row.field), units.n_rate(row.n_kg_ha), str(row.source)]
        for row in rows.itertuples()
    ]
    parts.table([["Day", "Paddock", "Nitrogen", "From"], *listed])
    action(desk, "Read the files again", lambda: work_out(), is_main=False)
