"""The one page: the farm and its visit, the steps, and whatever is running."""

from collections.abc import Callable
from importlib.resources import files
from typing import NamedTuple

from nicegui import ui

from geopipe.app import parts
from geopipe.app.desk import Desk
from geopipe.app.forms import action, problem
from geopipe.app.screens import checking, cuts, imagery, mapping, paddocks, rates, season, start
from geopipe.app.viewer import Viewer
from geopipe.core.errors import GeopipeError


class _Step(NamedTuple):
    show: Callable[..., None]
    has_map: bool = True
    needs_survey: bool = False
    shows_results: bool = True


_STEPS = {
    "Imagery": _Step(imagery.show, shows_results=False),
    "Paddocks": _Step(paddocks.show, shows_results=False),
    "Map": _Step(mapping.show),
    "Check": _Step(checking.show, has_map=False, needs_survey=True),
    "Cuts": _Step(cuts.show, needs_survey=True),
    "Rates": _Step(rates.show, needs_survey=True),
    "Season": _Step(season.show, has_map=False),
}
_OF_FARMS = ("Paddocks", "Season")


def _add_assets() -> None:
    shared, own = files("geopipe.export.web"), files(__package__)
    css, js = (
        "\n".join(each.read_text(encoding="utf-8") for each in pair)
        for pair in (
            (shared / "drawing.css", own / "app.css"),
            (shared / "drawing.js", own / "viewer.js", own / "focus.js"),
        )
    )
    ui.add_head_html(f"<style>{css}</style><script>{js}</script>")
    ui.colors(primary="#0b4f32", negative="#a33b00")
    ui.button.default_props("no-caps unelevated")


def _job_bar(desk: Desk) -> None:
    def update() -> None:
        step, share = desk.worker.progress
        bar.set_visibility(desk.job is not None)
        if desk.job:
            words.text = f"{desk.job.label}…" + f" {step}, {share:.0%}" * bool(step)
            meter.set_value(share)
            meter.props(**{"add" if not step else "remove": "indeterminate"})

    with ui.row(wrap=False).classes("job").props("role=status") as bar:
        words, meter = ui.label(), ui.linear_progress(show_value=False, size="8px").classes("grow")
        ui.button("Cancel", on_click=desk.worker.close).props("outline dense padding='0 12px'")
    update()
    ui.timer(0.2, update)


def _header(desk: Desk, step: str) -> None:
    assert desk.home is not None
    with ui.row(wrap=False).classes("top"):
        action(desk, desk.home.name, lambda: desk.open(None), icon="home").classes("farm").tooltip(
            "Open another farm"
        )
        with ui.row(wrap=False).classes("gap-0 grow").props("role=navigation"):
            for name in _STEPS:
                if name not in _OF_FARMS or not desk.is_lone_survey:
                    button = ui.button(name, on_click=lambda _, name=name: desk.go(name)).classes(
                        "step"
                    )
                    button.props("aria-current=step" if name == step else "")
        if not desk.is_lone_survey:
            visits = ui.select(
                desk.visits,
                label="Visit",
                value=desk.visit,
                on_change=lambda event: desk.choose_visit(event.value),
            )
            visits.props("dense dark borderless").classes("w-32").bind_enabled_from(
                desk, "job", lambda job: job is None
            )
            action(desk, "New visit", lambda: desk.choose_visit(None), icon="add")


def _screen(desk: Desk, step: _Step) -> None:
    with ui.element().classes("work"):
        panel = ui.column().classes("panel" if step.has_map else "panel wide")
        viewer = [Viewer(str(desk.folder), step.shows_results)] if step.has_map else []
    with panel:
        problem(desk.problems.get(""))
        parts.lines(desk.notes, "note")
        try:
            if step.needs_survey and not desk.summary:
                parts.heading("Map this visit first")
                ui.button("Go to Map", on_click=lambda: desk.go("Map"))
            else:
                step.show(desk, *viewer)
        except GeopipeError as error:
            problem(error)


def show_page(desk: Desk) -> None:
    _add_assets()
    drawn, body = -1, ui.column().classes("body")

    def draw() -> None:
        nonlocal drawn
        if drawn == desk.version:
            return
        drawn = desk.version
        with body.clear():
            if desk.home is None:
                _job_bar(desk)
                start.show(desk)
                return
            step = desk.step if desk.step in _STEPS else "Map" if desk.summary else "Imagery"
            if _STEPS[step].has_map and not desk.problems:
                desk.look()
            _header(desk, step)
            _job_bar(desk)
            _screen(desk, _STEPS[step])
            ui.run_javascript("resume()")

    draw()
    ui.timer(0.1, draw)
