"""`geopipe prescribe` and `geopipe export`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from geopipe.core.errors import GeopipeError
from geopipe.core.folder import OutputFolder
from geopipe.core.notes import note
from geopipe.core.records import write_json
from geopipe.export.gis.exclusion_files import read_exclusions, rescue_exclusions, stage_exclusions
from geopipe.export.gis.survey_files import PRESCRIPTION_FILES, SUMMARY, read_zones, write_zones
from geopipe.export.machine.formats import most_polygons, parse_formats, write_machine_files
from geopipe.farming.home import Farm
from geopipe.options.prescribing import (
    ExportSettings,
    PrescribeOptions,
    RateSettings,
    ReexportOptions,
    usual_export,
)
from geopipe.pipeline.farm.dressings import (
    ask_about_others,
    ask_before_replacing,
    refuse_changing_recorded,
    refuse_closed,
    refuse_tighter_limits,
    within_farm,
)
from geopipe.pipeline.farm.paddocks import current_fields
from geopipe.pipeline.farm.surveys import with_farms_cuts
from geopipe.pipeline.survey_folder import opened_survey, stage_recalibrated, stage_webmap
from geopipe.prescription.constraints import Constraints
from geopipe.prescription.edits import adopt_edits, zones_digest
from geopipe.prescription.exclusions import exclusion_table, with_given
from geopipe.prescription.prescribe import within_polygon_limit
from geopipe.prescription.prescription import Prescription
from geopipe.prescription.record import PrescriptionRecord
from geopipe.survey.evidence.home import EXCLUSIONS
from geopipe.survey.survey import Survey


def _publish(
    output: OutputFolder,
    survey: Survey,
    prescription: Prescription,
    settings: ExportSettings,
    replacing: Sequence[str] = (),
) -> Prescription:
    if farm := Farm.around(output.path):
        refuse_changing_recorded(farm, output.path, prescription.record)
    record = prescription.record.but(
        export=settings.stored(), zones_sha256=zones_digest(prescription.zones)
    )
    prescription = replace(prescription, record=record)
    write_zones(output.staging, prescription.zones)
    write_machine_files(output.staging / "rx", prescription, survey.fields, settings)
    write_json(output.staging / SUMMARY, survey.summary.but(prescription=record))
    stage_webmap(output.staging, survey, output.path, prescription)
    output.publish(replacing=(*PRESCRIPTION_FILES, *replacing))
    return prescription


def prescribe_survey(options: PrescribeOptions) -> Prescription:
    folder, day = options.folder, options.date or date.today()
    if farm := Farm.around(folder):
        options = farm.rules.under(options)
        refuse_closed(farm, day)
    exporting = options.over(usual_export())
    most = most_polygons(parse_formats(exporting.export))
    with opened_survey(folder) as (output, stored_survey):
        fields, earlier = (
            current_fields(stored_survey, farm),
            PrescriptionRecord.of(stored_survey.summary),
        )
        stored = (
            exclusion_table("", 0, [], fields.crs)
            if options.clear_exclusions
            else read_exclusions(output.path, earlier, fields.crs)
        )
        bounds = Constraints(with_given(stored, options, fields))
        if len(bounds.exclusions) > len(stored) or not (output.path / EXCLUSIONS).exists():
            stage_exclusions(output.staging, bounds.exclusions)
        replacing = [EXCLUSIONS] * options.clear_exclusions
        if farm:
            bounds = within_farm(bounds, farm, folder, day)
            ask_before_replacing(folder, day=day)
            ask_about_others(farm, folder, fields, day)
        if (survey := with_farms_cuts(folder, stored_survey)) is not stored_survey:
            note("The farm's earlier cuts have changed, so this survey was calibrated again.")
            replacing += stage_recalibrated(output, survey)
        survey = replace(survey, fields=fields)
        prescription = within_polygon_limit(survey, RateSettings.among(options), bounds, most)
        return _publish(output, survey, prescription, exporting, replacing)


def export_again(options: ReexportOptions) -> Prescription:
    farm = Farm.around(options.folder)
    with opened_survey(options.folder) as (output, survey):
        if (record := PrescriptionRecord.of(survey.summary)) is None:
            raise GeopipeError(
                f"{options.folder} holds no prescription. Run `geopipe prescribe` first."
            )
        if record.farm and not farm:
            raise GeopipeError(
                f"{options.folder} was prescribed within a farm's limits, and is no longer in it. Move it back, or prescribe again."
            )
        survey = replace(survey, fields=(fields := current_fields(survey, farm)))
        bounds = Constraints(read_exclusions(output.path, record, fields.crs))
        if farm:
            refuse_closed(farm, record.day)
            refuse_tighter_limits(farm, record)
            bounds = within_farm(bounds, farm, options.folder, record.day, record)
        rescue_exclusions(output.path, output.staging, record)
        prescription = adopt_edits(read_zones(output.path), fields, bounds, record)
        return _publish(output, survey, prescription, options.over(record.exported_with))
