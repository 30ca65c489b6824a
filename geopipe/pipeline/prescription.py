"""`geopipe prescribe` and `geopipe export`."""

from dataclasses import replace

from geopipe.core.errors import GeopipeError
from geopipe.core.folder import OutputFolder
from geopipe.core.records import write_json
from geopipe.export.gis.exclusion_files import read_exclusions, rescue_exclusions, stage_exclusions
from geopipe.export.gis.survey_files import PRESCRIPTION_FILES, SUMMARY, read_zones, write_zones
from geopipe.export.machine.formats import most_polygons, parse_formats, write_machine_files
from geopipe.options.prescribing import (
    ExportSettings,
    PrescribeOptions,
    RateSettings,
    ReexportOptions,
    usual_export,
)
from geopipe.pipeline.survey_folder import opened_survey, stage_webmap
from geopipe.prescription.edits import adopt_edits, zones_digest
from geopipe.prescription.exclusions import exclusion_table, with_given
from geopipe.prescription.prescribe import mapped_fields, within_polygon_limit
from geopipe.prescription.prescription import Prescription
from geopipe.prescription.record import PrescriptionRecord
from geopipe.survey.boundaries import with_current_attributes
from geopipe.survey.evidence.home import EXCLUSIONS
from geopipe.survey.survey import Survey


def _with_current_boundary(survey: Survey) -> Survey:
    return replace(
        survey, fields=with_current_attributes(mapped_fields(survey), survey.summary.boundary)
    )


def _publish(
    output: OutputFolder,
    survey: Survey,
    prescription: Prescription,
    settings: ExportSettings,
    clears: bool = False,
) -> Prescription:
    record = prescription.record.but(
        export=settings.stored(), zones_sha256=zones_digest(prescription.zones)
    )
    prescription = replace(prescription, record=record)
    write_zones(output.staging, prescription.zones)
    write_machine_files(output.staging / "rx", prescription, survey.fields, settings)
    write_json(output.staging / SUMMARY, survey.summary.but(prescription=record))
    stage_webmap(output.staging, survey, output.path, prescription)
    output.publish(replacing=(*PRESCRIPTION_FILES, *[EXCLUSIONS] * clears))
    return prescription


def prescribe_survey(options: PrescribeOptions) -> Prescription:
    exporting = options.over(usual_export())
    most = most_polygons(parse_formats(exporting.export))
    with opened_survey(options.folder) as (output, survey):
        survey = _with_current_boundary(survey)
        fields = mapped_fields(survey)
        stored = (
            exclusion_table("", 0, [], fields.crs)
            if options.clear_exclusions
            else read_exclusions(output.path, PrescriptionRecord.of(survey.summary), fields.crs)
        )
        exclusions = with_given(stored, options, fields)
        if len(exclusions) > len(stored) or not (output.path / EXCLUSIONS).exists():
            stage_exclusions(output.staging, exclusions)
        prescription = within_polygon_limit(survey, RateSettings.among(options), exclusions, most)
        return _publish(output, survey, prescription, exporting, options.clear_exclusions)


def export_again(options: ReexportOptions) -> Prescription:
    with opened_survey(options.folder) as (output, survey):
        if (record := PrescriptionRecord.of(survey.summary)) is None:
            raise GeopipeError(
                f"{options.folder} holds no prescription. Run `geopipe prescribe` first."
            )
        survey = _with_current_boundary(survey)
        fields = mapped_fields(survey)
        exclusions = read_exclusions(output.path, record, fields.crs)
        rescue_exclusions(output.path, output.staging, record)
        prescription = adopt_edits(read_zones(output.path), fields, exclusions, record)
        return _publish(output, survey, prescription, options.over(record.exported_with))
