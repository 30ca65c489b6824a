"""The farm's paddocks, the ground that gets nothing, and what is said once."""

from functools import partial
from typing import Any

import geopandas as gpd
import pandas as pd
import shapely
from nicegui import ui

from geopipe.app import parts
from geopipe.app.desk import Desk, Job, as_draft
from geopipe.app.forms import Form, action, problem
from geopipe.app.picker import pick
from geopipe.app.screens.rates import USUAL_CHOICES
from geopipe.app.viewer import Viewer
from geopipe.core.geodesy import WGS84
from geopipe.core.sources import InMemory
from geopipe.core.units import M2_PER_HA
from geopipe.farming.home import Farm
from geopipe.farming.settings import PRESETS, Preset
from geopipe.options.farming import FarmOptions, FarmSettings
from geopipe.pipeline.letterhead import letterhead
from geopipe.prescription.exclusions import described

_SHAPES, _SETTINGS = "shapes", "farm"
_HOW = "Click each corner, and the first again to finish. By keyboard: arrows, Enter for a corner, F to finish."


def _change(desk: Desk, **values: Any) -> None:
    desk.call(Job("Saving the farm", _SHAPES), "farm", {"folder": desk.home, **values})


def _drawn(name: str, shape: shapely.Geometry) -> InMemory:
    return InMemory(name, gpd.GeoDataFrame(geometry=[shape], crs=WGS84))


def _paddocks(desk: Desk, viewer: Viewer) -> None:
    paddocks = desk.farm.paddocks if desk.farm else None

    async def add(shape: shapely.Geometry) -> None:
        if name := await parts.ask(
            "Name it, or give the name of one to redraw", "Name of the paddock"
        ):
            new = gpd.GeoDataFrame({"field": [name]}, geometry=[shape], crs=WGS84)
            if paddocks is not None:
                earlier = paddocks.to_crs(WGS84)
                new = pd.concat(
                    [
                        earlier[earlier["field"] != name],
                        new.merge(earlier.drop(columns="geometry"), "left", "field"),
                    ]
                )
            _change(desk, boundary=InMemory("the paddocks", new))

    async def remove(name: str) -> None:
        if (
            paddocks is not None
            and await parts.ask(f"Remove {name}? Its records stay.", button="Remove") is not None
        ):
            _change(desk, boundary=InMemory("the paddocks", paddocks[paddocks["field"] != name]))

    async def load() -> None:
        path = await pick("Paddocks: a shapefile, zip, KML, GeoPackage, GeoJSON or GPX")
        if path and (
            paddocks is None
            or await parts.ask("Replace the farm's paddocks with these?", button="Replace")
            is not None
        ):
            _change(desk, boundary=path)

    parts.heading("Paddocks", _HOW)
    with ui.row():
        action(desk, "Import a file", load, is_main=paddocks is None, icon="upload_file")
        action(desk, "Draw a paddock", lambda: viewer.draw(add), is_main=False, icon="edit")
    if paddocks is not None:
        units = letterhead(desk.farm).units
        with (
            ui.expansion(
                f"{len(paddocks)} paddock{'s' * (len(paddocks) > 1)}, {units.area(paddocks.area.sum() / M2_PER_HA)}"
            )
            .props("dense")
            .classes("w-full")
        ):
            for name, area_m2 in list(zip(paddocks["field"], paddocks.area, strict=True))[:300]:
                with ui.row(wrap=False).classes("w-full items-center -my-1"):
                    ui.label(f"{name}, {units.area(area_m2 / M2_PER_HA)}").classes("grow")
                    if len(paddocks) > 1:
                        action(desk, "", partial(remove, name), icon="delete").props(
                            "flat dense"
                        ).props["aria-label"] = f"Remove {name}"


def _exclusions(desk: Desk, farm: Farm, viewer: Viewer) -> None:
    async def add_water(source: object) -> None:
        usual = f"{farm.rules.buffer_m:g}" if farm.rules.buffer_m else ""
        if source and (
            metres := await parts.ask("How far from the water?", "Buffer in metres", usual)
        ):
            _change(desk, watercourses=source, buffer=metres)

    async def load_water() -> None:
        await add_water(await pick("Watercourses"))

    async def load() -> None:
        if path := await pick("Ground that gets nothing"):
            _change(desk, exclude=path)

    async def clear() -> None:
        if await parts.ask("Spread on all of this ground again?", button="Clear them") is not None:
            _change(desk, clear_exclusions=True)

    kept = described(farm.exclusions(farm.paddocks.crs))
    parts.heading(
        "Ground that gets nothing",
        ", ".join(kept) or "None yet. Keep clear of yards, wells and watercourses.",
    )
    with ui.row(), ui.dropdown_button("Add", auto_close=True).props("outline no-caps"):
        ui.item(
            "Draw an area",
            on_click=lambda: viewer.draw(
                lambda shape: _change(desk, exclude=_drawn("drawn areas", shape))
            ),
        )
        ui.item(
            "Draw a watercourse",
            on_click=lambda: viewer.draw(
                lambda shape: add_water(_drawn("drawn watercourses", shape)), is_line=True
            ),
        )
        ui.item("Areas from a file", on_click=load)
        ui.item("Watercourses from a file", on_click=load_water)
        if kept:
            ui.item("Clear them all", on_click=clear)


def _settings(desk: Desk, farm: Farm) -> None:
    """The file may have been edited by hand, so only what differs from it is a draft."""
    own = {name: as_draft(value) for name, value in farm.rules.own.items()}
    if desk.drafts.get("farm as read") != own:
        for name in (_SETTINGS, "farm as read"):
            desk.drafts.forget(name)
            desk.drafts.set(name, **own)
    presets = {path.stem: str(Preset.read(path)) for path in sorted(PRESETS.glob("*.toml"))}
    form = Form(
        desk,
        _SETTINGS,
        "farm",
        FarmOptions,
        {"folder": desk.home},
        USUAL_CHOICES | {"preset": presets},
        farm.rules.values,
    )
    with parts.fold(desk, "Names, limits, spreader and stock", _SETTINGS).props(
        "header-class=heading"
    ):
        parts.lines(
            [f"The limits are those of {farm.rules.preset}." * bool(farm.rules.preset)], "quiet"
        )
        form.fields("client", "consultant", "preset", "yearly_cap", "product", "width")
        form.more(only=[FarmSettings])
        form.button(
            "Save",
            "Saving the farm",
            besides=lambda: {"unset": list(own.keys() - form.values.keys())},
        )


def show(desk: Desk, viewer: Viewer) -> None:
    problem(desk.problems.get(_SHAPES))
    _paddocks(desk, viewer)
    if farm := desk.farm:
        _exclusions(desk, farm, viewer)
        _settings(desk, farm)
    ui.button(
        "Next: Map" if desk.farm else "Skip, and map all of the imagery",
        on_click=lambda: desk.go("Map"),
    ).props("" if desk.farm else "flat")
