"""Prescribing, changing zones, and taking the files away."""

import io
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import shapely
from nicegui import ui

from geopipe.app import parts
from geopipe.app.desk import Desk, Job
from geopipe.app.forms import Form, action, problem
from geopipe.app.viewer import Viewer
from geopipe.core.geodesy import WGS84
from geopipe.core.sources import InMemory
from geopipe.core.units import RATE_UNITS
from geopipe.export.gis.survey_files import SHOWN_ZONES, read_summary, read_zones
from geopipe.export.machine.formats import FORMATS
from geopipe.export.words.limits import limit_lines
from geopipe.export.words.rates import order_lines
from geopipe.export.words.spraying import spot_lines
from geopipe.export.words.story import PROVISIONAL
from geopipe.measures.registry import kinds, quantity
from geopipe.options.declaring import Options
from geopipe.options.prescribing import (
    SPOT,
    ZONES,
    PrescribeOptions,
    ReportOptions,
    SpotOptions,
    ZoneOptions,
)
from geopipe.pipeline.letterhead import letterhead
from geopipe.prescription.prescription import Prescription, doses
from geopipe.prescription.products import PRODUCTS
from geopipe.prescription.record import PrescriptionRecord
from geopipe.prescription.rules import PRESETS, Rule
from geopipe.survey.summary import Summary

USUAL_CHOICES = {
    "product": {key: product.name for key, product in PRODUCTS.items()},
    "export": {name: name for name in FORMATS},
    "unit": {name: name for name in RATE_UNITS},
}
_EDITS = "zones"


def _zipped(folder: Path) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))
    return buffer.getvalue()


def _form(desk: Desk, summary: Summary) -> None:
    every = map(Rule.read, sorted(PRESETS.glob("*.toml")))
    has_targets = any(kind.targets for name, kind in kinds().items() if name in summary.blocks)
    rules = {
        rule.name: rule
        for rule in every
        if (
            has_targets
            if rule.is_spot
            else rule.relative or rule.is_zoned or rule.column in summary.means
        )
    }
    choices = USUAL_CHOICES | {
        "rule": {name: name.replace("-", " ").capitalize() for name in rules},
        "column": {name: quantity(name).title for name in summary.means},
    }
    usual = desk.farm.rules.values if desk.farm else {}
    name = desk.form("prescribe")
    rule = rules.get(desk.drafts.get(name).get("rule") or "")
    own: dict[str, type[Options]] = {ZONES: ZoneOptions, SPOT: SpotOptions}
    # What was typed for another rule stays in the draft, but is neither shown nor sent.
    idle = [
        each for key, kind in own.items() if not rule or rule.name != key for each in kind.declared
    ]
    idle += ["column"] * bool(rule and not (rule.relative or rule.is_zoned))
    form = Form(
        desk, name, "prescribe", PrescribeOptions, {"folder": desk.folder}, choices, usual, idle
    )
    form.field("rule", redraws=True)
    if rule:
        parts.lines([rule.basis], "quiet")
        form.fields(*["column"] * ("column" not in idle), *["target", "accuracy"] * rule.is_spot)
    if rule and (rule.is_zoned or rule.is_spot):
        form.field("unit", redraws=True)
    if rule and rule.is_zoned:
        if (picture := desk.folder / f"{SHOWN_ZONES}.png").exists():
            parts.picture(picture.read_bytes(), "The zones, with their averages")
        form.field("rates")
    else:
        form.field("base_rate")
    form.fields("date", "product", "export")
    form.more()
    form.button("Make the map of rates", "Prescribing")


def _edits(desk: Desk, prescription: Prescription, viewer: Viewer) -> None:
    zones, unit = prescription.zones, prescription.record.dosing.dose_unit
    is_choosing = False

    async def redraw(shape: shapely.Geometry, crs: Any = WGS84, rate: str = "") -> None:
        if typed := await parts.ask("This zone's rate", f"Rate in {unit}", rate):
            drawn = InMemory(
                "the zone", gpd.GeoDataFrame({"rate": [typed]}, geometry=[shape], crs=crs)
            )
            desk.call(
                Job("Changing the zones", _EDITS),
                "reexport",
                {"folder": desk.folder, "redraw": drawn},
            )

    async def on_spot(spot: dict[str, Any]) -> None:
        nonlocal is_choosing
        if is_choosing and (zone := spot.get("zone")) in zones.index:
            is_choosing = False
            await redraw(zones.geometry[zone], zones.crs, f"{doses(zones)[zone]:g}")

    def choose() -> None:
        nonlocal is_choosing
        is_choosing = True
        ui.notify("Click the zone on the map.")

    viewer.on_spot(on_spot)
    problem(desk.problems.get(_EDITS))
    with ui.row().classes("gap-2"):
        action(desk, "Change a zone's rate", choose, is_main=False)
        action(desk, "Draw a zone", lambda: viewer.draw(redraw), is_main=False)


def _downloads(desk: Desk) -> None:
    folder, stem = desk.folder, desk.folder.resolve().name
    form = Form(desk, desk.form("report"), "report", ReportOptions, {"folder": folder})

    async def report() -> None:
        client = ui.context.client
        task = desk.call(Job("Writing the report", form.name), "report", form.values)
        if task is not None and await task:
            client.download((folder / "report.pdf").read_bytes(), f"{stem} report.pdf")

    parts.heading("Take it away")
    with ui.row().classes("gap-2"):
        for files in sorted((folder / "rx").glob("*/")):
            save = partial(
                lambda own: ui.download.content(_zipped(own), f"{stem} {own.name}.zip"), files
            )
            action(desk, f"USB files: {files.name}", save, icon="usb")
        action(desk, "Report", report, is_main=False, icon="picture_as_pdf")
        if (page := folder / "map.html").exists():
            action(
                desk,
                "Map to send",
                lambda: ui.download.content(page.read_bytes(), f"{stem} map.html"),
                is_main=False,
                icon="map",
            )
    if (folder / "rx").exists():
        parts.lines(
            [
                "Unzip to the top of a USB stick, and check the rates on the terminal before you spread."
            ],
            "quiet",
        )
    error = desk.problems.get(form.name)
    with (
        ui.expansion("Your name, logo and comments", value=bool(error))
        .props("dense")
        .classes("w-full")
    ):
        form.fields("consultant", "logo", "comments")
    problem(error if error and error.option != "logo" else None)


def _ledger(desk: Desk, record: PrescriptionRecord) -> None:
    def say(**answer: bool) -> None:
        desk.call(
            Job("Writing the ledger", "applied"), "applied", {"folder": desk.folder, **answer}
        )

    if (farm := desk.farm) and record.product.n_percent:
        is_recorded = farm.ledger.source_of(record) is not None
        state = (
            "It is in the ledger."
            if is_recorded
            else "It was not spread."
            if record.not_spread
            else "The yearly cap counts only what is recorded."
        )
        parts.heading("Once it is spread", state)
        problem(desk.problems.get("applied"))
        with ui.row().classes("gap-2"):
            if is_recorded:
                action(desk, "Take it out of the ledger", partial(say, undo=True), is_main=False)
            else:
                action(desk, "Record as spread", say, is_main=False)
                action(desk, "It was not spread", partial(say, not_spread=True)).props("flat")


def show(desk: Desk, viewer: Viewer) -> None:
    summary = read_summary(desk.folder)
    parts.heading("Rates")
    if not (record := PrescriptionRecord.of(summary)):
        _form(desk, summary)
        _downloads(desk)
        return
    prescription, units = (
        Prescription(read_zones(desk.folder), record),
        letterhead(desk.farm, record).units,
    )
    parts.decision(
        [*order_lines(prescription, units), *spot_lines(record, units)],
        PROVISIONAL * record.provisional,
    )
    parts.lines(limit_lines(record, units), "quiet")
    _edits(desk, prescription, viewer)
    with parts.fold(desk, "Prescribe again", desk.form("prescribe")):
        parts.lines(["This replaces any zones that you changed."], "quiet")
        _form(desk, summary)
    _downloads(desk)
    _ledger(desk, record)
