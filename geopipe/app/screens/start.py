"""Making a farm, opening one, or trying the demo."""

import re
from functools import partial
from pathlib import Path

from nicegui import ui

from geopipe.app import parts
from geopipe.app.desk import Desk, Job
from geopipe.app.forms import action, problem
from geopipe.app.picker import pick
from geopipe.app.worker import report
from geopipe.core.errors import GeopipeError
from geopipe.pipeline.demo_farm import LAST_VISIT, make_demo_farm


def _usual_place() -> Path:
    return Path.home() / "geopipe"


def _open(desk: Desk, folder: Path, is_new: bool = False) -> None:
    try:
        if is_new:
            folder.mkdir(parents=True, exist_ok=True)
        desk.open(folder)
    except (GeopipeError, OSError) as error:
        desk.home = None
        desk.problems, desk.version = {"": GeopipeError(str(error))}, desk.version + 1


def _new_farm(desk: Desk) -> None:
    async def browse() -> None:
        place.value = await pick("Where to keep it", files=False, folders=True) or place.value

    def make() -> None:
        typed = (name.value or "").strip()
        if not typed.strip(".") or re.search(r'[<>:"/\\|?*]', typed):
            name.error = 'Give it a name, without any of < > : " / \\ | ? *'
        else:
            _open(desk, Path(place.value or "").expanduser() / typed, is_new=True)

    parts.heading("A new farm", "One folder holds its paddocks, its visits and what was spread.")
    name = (
        ui.input("Name of the farm")
        .props("outlined dense autofocus")
        .classes("w-full")
        .on("keydown.enter", make)
    )
    place = (
        ui.input("Keep it in", value=str(_usual_place())).props("outlined dense").classes("w-full")
    )
    with place.add_slot("append"):
        ui.button(icon="folder_open", on_click=browse).props(
            'flat dense aria-label="Choose a folder"'
        )
    action(desk, "Make the farm", make)


def show(desk: Desk) -> None:
    async def browse() -> None:
        if folder := await pick("A farm's folder, or a survey's", files=False, folders=True):
            _open(desk, Path(folder))

    def demo() -> None:
        folder = _usual_place() / "Demo farm"
        if (folder / LAST_VISIT / "summary.json").exists():
            _open(desk, folder)
        else:
            desk.start(
                Job("Making the demo farm", ""),
                partial(make_demo_farm, folder, report),
                lambda _: desk.open(folder),
            )

    with ui.column().classes("self-center w-full max-w-4xl p-8 gap-6"):
        ui.label("geopipe").classes("text-4xl font-bold text-primary").props(
            "role=heading aria-level=1"
        )
        ui.label("From a flight to a tractor. Everything stays on this computer.").classes(
            "quiet text-lg -mt-4"
        )
        problem(desk.problems.get(""))
        with ui.element().classes("grid md:grid-cols-2 gap-6 w-full"):
            with ui.card().props("flat bordered"):
                _new_farm(desk)
            with ui.card().props("flat bordered"):
                parts.heading("Carry on", "Or look round a simulated farm first.")
                for folder in desk.recent:
                    action(desk, folder.name, partial(_open, desk, folder), icon="history").props(
                        "flat"
                    ).tooltip(str(folder))
                action(desk, "Open a farm", browse, is_main=False, icon="folder_open")
                action(desk, "Try the demo farm", demo, is_main=False, icon="science")
