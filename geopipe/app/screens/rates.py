"""Prescribing, changing zones, and taking the files away."""

import io
import re
import zipfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import shapely
from nicegui import ui

from geopipe.app import parts
from geopipe.app.desk import Desk, Job, as_draft
from geopipe.app.forms import Form, action, is_dose, problem, scaled
from geopipe.app.viewer import Viewer
from geopipe.core.geodesy import WGS84
from geopipe.core.sources import InMemory
from geopipe.core.units import RATE_UNITS
from geopipe.export.gis.survey_files import REPORT, SHOWN_ZONES, read_summary, read_zones
from geopipe.export.machine.formats import FORMATS
from geopipe.export.words.limits import limit_lines
from geopipe.export.words.rates import order_lines
from geopipe.export.words.spraying import spot_lines
from geopipe.export.words.story import PROVISIONAL
from geopipe.export.words.units import Units
from geopipe.measures.registry import kinds, quantity
from geopipe.options.declaring import Options
from geopipe.options.prescribing import (
    SPOT,
    ZONES,
    ExclusionOptions,
    PrescribeOptions,
    RateSettings,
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


def _rules(summary: Summary) -> dict[str, Rule]:
    """Those that suit the survey."""
    has_targets = any(kind.targets for name, kind in kinds().items() if name in summary.blocks)
    crop = summary.crop.name if summary.crop else ""
    return {
        rule.name: rule
        for rule in map(Rule.read, sorted(PRESETS.glob("*.toml")))
        if (
            has_targets
            if rule.is_spot
            else rule.relative or rule.is_zoned or rule.column in summary.means
        )
        and rule.suits(crop)
    }


def _draft_for(desk: Desk, rule: str, is_us: bool) -> str:
    """Lime's tonnes, a spray's litres and nitrogen's kilograms or pounds must never stand in for each other."""
    return desk.form(
        f"prescribe {rule if rule in (ZONES, SPOT) else 'nitrogen'}" + " in US units" * is_us
    )


def _recall(desk: Desk, record: PrescriptionRecord, usual: Mapping[str, Any], is_us: bool) -> None:
    """Of a prescription that a command made."""
    own, rule = vars(record.settings), record.settings.rule or ""
    usual = vars(RateSettings()) | dict(usual)
    names = own.keys() - ExclusionOptions.declared.keys() - {"rule"}
    draft = {name: as_draft(own[name]) for name in names if own[name] not in (usual[name], None)}
    for name in draft if is_us and "unit" not in draft else ():
        if is_dose(RateSettings.declared[name]):
            draft[name] = scaled(draft[name], 1 / RATE_UNITS["lb/ac"])
    desk.drafts.set(desk.form("rule"), rule=rule)
    desk.drafts.set(_draft_for(desk, rule, is_us), **draft)


def _form(desk: Desk, summary: Summary, record: PrescriptionRecord | None) -> None:
    rules, usual = _rules(summary), desk.farm.rules.values if desk.farm else {}
    is_us = usual.get("units") == "us"
    if record and not desk.drafts.get(desk.form("rule")):
        _recall(desk, record, usual, is_us)
    titles = {name: name.replace("-", " ").capitalize() for name in rules}
    Form(desk, desk.form("rule"), "prescribe", PrescribeOptions, {}, {"rule": titles}).field(
        "rule", redraws=True
    )
    if not (chosen := desk.typed(desk.form("rule")).get("rule")):
        return
    rule, name = rules.get(chosen), _draft_for(desk, chosen, is_us)
    if chosen == SPOT and not desk.drafts.get(name):
        desk.drafts.set(name, unit="gal/ac" if is_us else "L/ha", product="Spray")
    own: dict[str, type[Options]] = {ZONES: ZoneOptions, SPOT: SpotOptions}
    idle = [each for key, kind in own.items() if key != chosen for each in kind.declared]
    idle += ["column"] * bool(rule and not (rule.relative or rule.is_zoned))
    choices = USUAL_CHOICES | {"column": {name: quantity(name).title for name in summary.means}}
    fixed = {"folder": desk.folder, "rule": chosen}
    usual = {} if "unit" in desk.typed(name) else usual
    form = Form(desk, name, "prescribe", PrescribeOptions, fixed, choices, usual, idle, is_us)
    parts.lines([rule.basis if rule else ""], "quiet")
    form.fields(*(each for each in ("column", "target", "accuracy") if each not in idle))
    if chosen == ZONES and (picture := desk.folder / f"{SHOWN_ZONES}.png").exists():
        parts.picture(picture.read_bytes(), "The zones, with their averages")
    form.fields(*["unit"] * (chosen in own), "rates" if chosen == ZONES else "base_rate")
    form.fields("date", "product", "export")
    form.more()
    form.button("Make the map of rates", "Prescribing")


def _edits(desk: Desk, prescription: Prescription, units: Units, viewer: Viewer) -> None:
    zones, unit = prescription.zones, prescription.record.dosing.dose_unit
    factor, unit = (
        (RATE_UNITS["lb/ac"], "lb N/ac")
        if units.is_us and prescription.record.product.n_percent
        else (1, unit)
    )
    is_choosing = False

    async def redraw(shape: shapely.Geometry, crs: Any = WGS84, rate: str = "") -> None:
        if typed := await parts.ask("This zone's rate", f"Rate in {unit}", rate):
            typed = re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", typed)
            typed = typed if factor == 1 else scaled(typed, factor)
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
            await redraw(
                zones.geometry[zone], zones.crs, f"{round(doses(zones)[zone] / factor, 2):.10g}"
            )

    def choose() -> None:
        nonlocal is_choosing
        is_choosing = True
        ui.notify("Click the zone on the map.")

    viewer.on_spot(on_spot)
    problem(desk.problems.get(_EDITS))
    with ui.row().classes("gap-2"):
        action(desk, "Change a zone's rate", choose, is_main=False)
        action(desk, "Draw a zone", lambda: viewer.draw(redraw), is_main=False)


def _downloads(desk: Desk, record: PrescriptionRecord | None) -> None:
    folder, stem = desk.folder, desk.folder.resolve().name
    form = Form(desk, desk.form("report"), "report", ReportOptions, {"folder": folder})

    async def ran(verb: str, values: dict[str, Any]) -> bool:
        task = desk.call(Job("Writing the files", form.name), verb, values)
        return task is not None and await task

    async def save(path: Path) -> None:
        """The zones are first held to the farm's limits and exclusions as they are now."""
        client, is_for_tractor, farm = ui.context.client, path.is_dir(), desk.farm
        # The report and the map of a dressing that was spread stay as it was.
        is_checked = record and (is_for_tractor or not (farm and farm.ledger.source_of(record)))
        if is_checked and not await ran("reexport", {"folder": folder}):
            return
        if path.name == REPORT and not await ran("report", form.values):
            return
        client.download(
            _zipped(path) if is_for_tractor else path.read_bytes(),
            f"{stem} {path.name}" + ".zip" * is_for_tractor,
        )

    parts.heading("Take it away")
    with ui.row().classes("gap-2"):
        for files in sorted((folder / "rx").glob("*/")):
            action(desk, f"USB files: {files.name}", partial(save, files), icon="usb")
        action(
            desk,
            "Report",
            partial(save, folder / REPORT),
            is_main=False,
            icon="picture_as_pdf",
        )
        if (page := folder / "map.html").exists():
            action(desk, "Map to send", partial(save, page), is_main=False, icon="map")
    problem(desk.problems.get(form.name))
    parts.lines(
        ["Unzip to the top of a USB stick, and check the rates on the terminal before you spread."]
        * bool(record),
        "quiet",
    )
    with parts.fold(desk, "Your name, logo and comments", form.name):
        form.fields("consultant", "logo", "comments")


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
        _form(desk, summary, record)
        _downloads(desk, record)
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
    _edits(desk, prescription, units, viewer)
    with parts.fold(desk, "Prescribe again", desk.form("prescribe")):
        parts.lines(["This replaces any zones that you changed."], "quiet")
        _form(desk, summary, record)
    _downloads(desk, record)
    _ledger(desk, record)
