"""`geopipe applied`."""

import math
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.folder import OutputFolder, open_output
from geopipe.core.notes import note
from geopipe.core.records import write_json
from geopipe.export.gis.geopackage import write_layer
from geopipe.export.gis.survey_files import SUMMARY, read_summary, read_zones
from geopipe.farming.entries import Entry, entered, taken_out
from geopipe.farming.home import Farm
from geopipe.farming.ledger import APPLIED, LEDGER, ZONE_COLUMNS
from geopipe.options.farming import AppliedOptions
from geopipe.pipeline.farm.dressings import refuse_changing_recorded
from geopipe.prescription.edits import as_exported
from geopipe.prescription.headroom import Headroom
from geopipe.prescription.prescription import Prescription
from geopipe.prescription.record import PrescriptionRecord


@dataclass(frozen=True)
class Applied:
    outcome: Literal["recorded", "recorded before", "undone", "not spread"]
    rows: pd.DataFrame
    """Of the ledger."""
    farm: Farm


def _write(output: OutputFolder, entry: Entry) -> None:
    # Excel reads other letters than ASCII's rightly only after a byte order mark.
    encoding = "utf-8" if entry.text.isascii() else "utf-8-sig"
    (output.staging / LEDGER).write_text(entry.text, encoding=encoding)
    if len(entry.zones):
        write_layer(output.staging / APPLIED, "applied", entry.zones)
    output.publish([APPLIED], taken=[LEDGER, APPLIED])


def _note_breaches(farm: Farm, prescription: Prescription, day: date) -> None:
    """What was spread is recorded, whether or not it should have been."""
    if (closed := farm.rules.closed) and closed.holds(day):
        note(f"{day} is in the closed period, {closed}.")
    dressings, over = farm.dressings_in_year(day).to_crs(prescription.zones.crs), []
    for name, zones in prescription.tasks():
        caps = (prescription.record.paddocks[name].cap_kg_ha, farm.rules.settings.yearly_cap)
        cap = min((each for each in caps if each is not None), default=math.inf)
        left = Headroom.of(zones.union_all(), cap, dressings).least_on(zones.geometry.to_numpy())
        over += [name] * bool((zones["n_kg_ha"] > left + 0.01).any())
    if over:
        note(f"With this dressing, ground in {', '.join(over)} is over the yearly cap.")


def _undone(
    folder: Path, farm: Farm, record: PrescriptionRecord | None, output: OutputFolder
) -> Applied:
    """Also after its survey was calibrated or mapped again."""
    source = farm.ledger.source_of(record) if record else None
    source = source or farm.ledger.last_of(farm.name_of(folder), record.day if record else None)
    if source is None:
        raise GeopipeError(
            f"The prescription in {folder} is not in the ledger, so there is nothing to undo."
        )
    _write(output, entry := taken_out(farm.ledger, source))
    return Applied("undone", entry.rows, farm)


def _recorded(
    options: AppliedOptions, farm: Farm, record: PrescriptionRecord, output: OutputFolder
) -> Applied:
    prescription = as_exported(read_zones(options.folder), record)
    if source := farm.ledger.source_of(record):
        rows = farm.ledger.rows_of(source)
        if options.date and str(options.date) not in set(rows["date"]):
            raise GeopipeError(
                f"It is recorded already, as spread on {rows['date'].iloc[0]}. To change the day, run this with `undo` first."
            )
        return Applied("recorded before", rows, farm)
    refuse_changing_recorded(farm, options.folder, record)
    day = options.date or record.day
    _note_breaches(farm, prescription, day)
    _write(output, entry := entered(farm, farm.name_of(options.folder), prescription, day))
    _ = Farm(farm.folder).history  # these outlines were in use on that day
    return Applied("recorded", entry.rows, farm)


def record_spreading(options: AppliedOptions) -> Applied:
    folder = options.folder
    read_summary(folder)
    if (farm := Farm.around(folder)) is None:
        raise GeopipeError(
            f"{folder} is not inside a farm, which would keep the ledger. Run `geopipe farm` on a folder that holds it."
        )
    if options.undo + options.not_spread + bool(options.date) > 1:
        raise GeopipeError("Give only one of `date`, `undo` and `not_spread`.")
    with open_output(folder) as survey, open_output(farm.folder, "farm") as output:
        summary = read_summary(folder)
        record = PrescriptionRecord.of(summary)
        if options.undo:
            return _undone(folder, farm, record, output)
        if record is None:
            raise GeopipeError(f"{folder} holds no prescription. Run `geopipe prescribe` first.")
        if not record.product.n_percent:
            raise GeopipeError(
                f"The ledger is of nitrogen, and {record.product.name} was prescribed in its own unit. If it holds any, type that into {farm.folder / LEDGER}."
            )
        if not options.not_spread:
            return _recorded(options, farm, record, output)
        if farm.ledger.source_of(record):
            raise GeopipeError("It is in the ledger as spread. Take it out with `undo` first.")
        write_json(survey.staging / SUMMARY, summary.but(prescription=record.but(not_spread=True)))
        survey.publish(replacing=())
    return Applied("not spread", pd.DataFrame(columns=ZONE_COLUMNS[:5]), farm)
