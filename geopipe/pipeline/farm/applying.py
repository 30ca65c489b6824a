"""`geopipe applied`."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.folder import OutputFolder, open_output
from geopipe.core.notes import note
from geopipe.core.records import write_json
from geopipe.export.gis.geopackage import write_layer
from geopipe.export.gis.survey_files import SUMMARY, read_summary, read_zones
from geopipe.farming.home import Farm
from geopipe.farming.ledger import APPLIED, LEDGER, ZONE_COLUMNS, Entry
from geopipe.options.farming import AppliedOptions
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
    if (cap := farm.rules.settings.yearly_cap) is None:
        return
    dressings, over = farm.dressings_in_year(day).to_crs(prescription.zones.crs), []
    for name, zones in prescription.tasks():
        left = Headroom.of(zones.union_all(), cap, dressings).least_on(zones.geometry.to_numpy())
        over += [name] * bool((zones["n_kg_ha"] > left + 0.01).any())
    if over:
        note(
            f"With this dressing, ground in {', '.join(over)} is over the yearly cap of {cap:g} kg N/ha."
        )


def _recorded(
    options: AppliedOptions, farm: Farm, record: PrescriptionRecord, output: OutputFolder
) -> Applied:
    name, ledger = farm.name_of(options.folder), farm.ledger
    source = ledger.source_of(name, record)
    if options.undo:
        if source is None:
            raise GeopipeError(
                f"The prescription in {options.folder} is not in the ledger, so there is nothing to undo."
            )
        _write(output, entry := ledger.without(source))
        return Applied("undone", entry.rows, farm)
    prescription = as_exported(read_zones(options.folder), record)
    if source is not None:
        rows = ledger.rows_of(source)
        if not ledger.holds(source, prescription):
            raise GeopipeError(
                f"The ledger has other zones of {options.folder} for {record.day}. If these were spread instead, run this with `undo` and then again; if as well, prescribe them for another `date`."
            )
        if options.date and str(options.date) not in set(rows["date"]):
            raise GeopipeError(
                f"It is recorded already, as spread on {rows['date'].iloc[0]}. To change the day, run this with `undo` first."
            )
        return Applied("recorded before", rows, farm)
    farm.refuse_strangers(name for name, _ in prescription.tasks())
    day = options.date or record.day
    _note_breaches(farm, prescription, day)
    _write(output, entry := ledger.with_prescription(name, prescription, day))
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
        if (record := PrescriptionRecord.of(summary)) is None:
            remedy = (
                f"Delete its rows from {farm.folder / LEDGER} instead."
                if options.undo
                else "Run `geopipe prescribe` first."
            )
            raise GeopipeError(f"{folder} holds no prescription. {remedy}")
        if not options.not_spread:
            result = _recorded(options, farm, record, output)
            _ = Farm(farm.folder).history  # these outlines were in use on that day
            return result
        if farm.ledger.source_of(farm.name_of(folder), record):
            raise GeopipeError("It is in the ledger as spread. Take it out with `undo` first.")
        write_json(survey.staging / SUMMARY, summary.but(prescription=record.but(not_spread=True)))
        survey.publish(replacing=())
    return Applied("not spread", pd.DataFrame(columns=ZONE_COLUMNS[:5]), farm)
