"""Choosing a visit's imagery, and seeing what it is good for."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import PurePath

import numpy as np
from nicegui import ui

from geopipe.app import parts, wording
from geopipe.app.desk import Desk
from geopipe.app.forms import Form, action, problem
from geopipe.app.picker import pick
from geopipe.app.viewer import Viewer
from geopipe.core.errors import options_in
from geopipe.core.units import describe_length
from geopipe.measures.registry import kinds
from geopipe.options.mapping import InspectOptions, PhotoOptions
from geopipe.pipeline.inspection import Inspected

_MOST_NOTES = 4


def _described(files: Sequence[Inspected]) -> list[str]:
    lines = []
    for kind, nouns in (
        ("orthomosaic", "orthomosaic"),
        ("photo", "photo"),
        ("unreadable", "unreadable file"),
    ):
        if own := [each for each in files if each.kind == kind]:
            sizes_m = [each.gsd_m for each in own if each.gsd_m]
            line = f"{len(own):,} {nouns}{'s' * (len(own) > 1)}"
            line += (
                f" with pixels of {describe_length(float(np.median(sizes_m)))}" if sizes_m else ""
            )
            unplaced = sum(each.latitude is None for each in own) * (kind == "photo")
            lines.append(line + f"; {unplaced:,} with no position" * bool(unplaced) + ".")
    good = [
        wording.measure(name).lower()
        for name in kinds()
        if any(name in each.measures for each in files)
    ]
    return [
        f"Good for {', '.join(good)}." if good else "Nothing can be mapped from this yet.",
        *lines,
    ]


def show(desk: Desk, _: Viewer) -> None:
    name = desk.form("map")
    inputs: list[str] = desk.drafts.get(name).get("inputs", [])

    def keep(paths: list[str]) -> None:
        desk.drafts.set(name, inputs=list(dict.fromkeys(paths)))
        desk.go("Imagery")

    async def add() -> None:
        if path := await pick("An orthomosaic, or a folder of photos", folders=True):
            keep([*inputs, path])

    parts.heading(
        "Imagery", "An orthomosaic, a folder of close photos, or both. They stay where they are."
    )
    for path in inputs:
        with ui.row(wrap=False).classes("w-full items-center"):
            ui.label(PurePath(path).name).classes("grow").tooltip(path)
            remove = action(
                desk, "", partial(keep, [each for each in inputs if each != path]), icon="close"
            ).props("flat dense")
            remove.props["aria-label"] = f"Leave out {PurePath(path).name}"
    action(desk, "Add imagery", add, is_main=not inputs, icon="add")
    if not inputs:
        return
    if not desk.looked and not desk.problems:  # so that what went wrong is said again
        desk.look(again=True)
    form, wanted = Form(desk, name, "inspect", InspectOptions, {}), []
    if looked := desk.looked:
        parts.decision(_described(looked.files))
        notes = Counter(each.note for each in looked.files if each.note).most_common(_MOST_NOTES)
        parts.lines((f"{number:,} of the files: {note}." for note, number in notes), "note")
        wanted = [each for note, _ in notes for each in options_in(note)[:1]]
        wanted += ["positions"] * any(
            each.kind == "photo" and each.latitude is None for each in looked.files
        )
    error = desk.problems.get(name)
    wanted += filter(None, [error.option if error else None, *desk.typed(name)])
    shown = [each for each in dict.fromkeys(wanted) if each in (*PhotoOptions.declared, "bands")]
    form.fields(*shown)
    form.more(besides=["inputs"])
    problem(error if error and error.option not in shown else None)
    with ui.row():
        if looked:
            after = "Map" if desk.farm or desk.is_lone_survey else "Paddocks"
            ui.button(
                f"Next: {after}", on_click=lambda: desk.go(after) if form.is_sound() else None
            )
        action(
            desk,
            "Look again",
            lambda: desk.look(again=True) if form.is_sound() else None,
            is_main=False,
        )
