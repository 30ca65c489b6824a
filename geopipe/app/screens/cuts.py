"""Cuts and counts from the ground, typed or from a file."""

import re
from functools import partial
from typing import Any

import pandas as pd
from nicegui import ui

from geopipe.app import parts
from geopipe.app.desk import Desk
from geopipe.app.forms import Form
from geopipe.app.viewer import Viewer
from geopipe.core.errors import GeopipeError
from geopipe.core.sources import InMemory
from geopipe.export.gis.survey_files import read_summary
from geopipe.export.words.survey import checked_line
from geopipe.export.words.units import Units
from geopipe.measures.registry import kinds, quantity
from geopipe.options.mapping import CalibrateOptions

_TYPED = "The list of cuts"
_MOST_LISTED = 5000
_METRIC = Units(is_us=False)


def _as_table(rows: list[dict[str, str]], columns: list[str]) -> InMemory:
    """Shares are typed as percentages. A photo's name wins over its place."""
    table = pd.DataFrame(rows, columns=["image", "latitude", "longitude", *columns]).fillna("")
    for name in columns:
        if _METRIC.of(name)[0] == 100:
            table[name] = table[name].str.strip(" %").replace(r"(.)$", r"\1%", regex=True)
    return InMemory(_TYPED, table.loc[:, (table != "").any()])


def _as_shown(place: re.Match[str]) -> str:
    """The headings take a table's first line."""
    return f"Cut {int(place[1]) - 1}: {quantity(place[2]).label.lower()}"


def show(desk: Desk, viewer: Viewer) -> None:
    summary, name, key = read_summary(desk.folder), desk.form("calibrate"), desk.form("cuts")
    columns = [
        each
        for kind in kinds().values()
        for each in kind.leads
        if quantity(each).is_sampled and each in summary.means
    ]
    rows: list[dict[str, str]] = desk.drafts.get(key).get("rows", [])

    def save(row: dict[str, str], column: str, text: str) -> None:
        row[column] = text
        desk.drafts.set(key, rows=rows)

    def add(spot: dict[str, Any]) -> None:
        if spot.get("photo"):
            rows.append({"image": spot["photo"]})
        else:
            rows.append({name: f"{spot[name]:.7f}" for name in ("latitude", "longitude")})
        desk.drafts.set(key, rows=rows)
        table.refresh()

    def remove(number: int) -> None:
        del rows[number]
        desk.drafts.set(key, rows=rows)
        table.refresh()

    @ui.refreshable
    def table() -> None:
        for number, row in enumerate(rows):
            ui.label(
                f"{number + 1}. {row.get('image') or ', '.join((row['latitude'], row['longitude']))}"
            ).classes("quiet -mb-3")
            with ui.row(wrap=False).classes("w-full items-center gap-2"):
                for column in columns:
                    box = (
                        ui.input(quantity(column).label, value=row.get(column, ""))
                        .props("outlined dense stack-label")
                        .classes("grow")
                    )
                    box.props["suffix"] = _METRIC.of(column)[1].split(" of ")[0]
                    box.on_value_change(
                        lambda event, row=row, column=column: save(row, column, event.value)
                    )
                ui.button(icon="close", on_click=partial(remove, number)).props(
                    f'flat dense aria-label="Remove cut {number + 1}"'
                )

    if not columns:
        parts.heading("Nothing here is corrected by cuts")
        return
    parts.heading(
        "Cuts",
        "A model reads a new site high or low. Click five or more photos or spots that you cut or counted, and type what you found; or choose a table.",
    )
    if summary.calibration:
        parts.decision(
            [
                f"{quantity(column).label}:{checked_line(column, fit, _METRIC)}"
                for column, fit in summary.calibration.items()
            ]
        )
    viewer.on_spot(add)
    table()
    if photos := list(desk.looked.photos if desk.looked else ())[:_MOST_LISTED]:
        ui.select(
            photos,
            label="Add a photo by its name",
            with_input=True,
            on_change=lambda event: add({"photo": event.value}) if event.value else None,
        ).props("outlined dense").classes("w-full")
    parts.lines(
        ["This sets the prescription aside. Prescribe again afterwards."]
        * ("prescription" in summary),
        "quiet",
    )
    if error := desk.problems.get(name):
        desk.problems[name] = GeopipeError(
            re.sub(rf"{_TYPED}, line (\d+): (\w+)", _as_shown, str(error))
        )
    form = Form(desk, name, "calibrate", CalibrateOptions, {"folder": desk.folder})
    form.fields("samples", *["cutting_height_cm"] * any(quantity(each).is_cut for each in columns))
    form.more()

    def typed_cuts() -> dict[str, InMemory]:
        if "samples" not in form.values:
            return {"samples": _as_table(rows, columns)} if rows else {}
        if any(row.get(column) for row in rows for column in columns):
            raise GeopipeError("Use the typed cuts or the table, not both. Clear one of them.")
        return {}

    form.button("Correct the map", "Calibrating", besides=typed_cuts)
    ui.button("Next: Rates", on_click=lambda: desk.go("Rates")).props("outline")
