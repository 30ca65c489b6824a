"""`geopipe report`."""

from pathlib import Path

from geopipe.export.gis.survey_files import read_zones
from geopipe.export.report.pdf import Heading, write_report
from geopipe.farming.home import Farm
from geopipe.options.farming import FarmSettings
from geopipe.options.prescribing import ExportSettings, ReportOptions, usual_export
from geopipe.pipeline.survey_folder import PREVIEW, opened_survey
from geopipe.prescription.edits import as_exported
from geopipe.prescription.record import PrescriptionRecord
from geopipe.survey.ground_totals import with_totals


def _heading(options: ReportOptions, exported: ExportSettings, office: FarmSettings) -> Heading:
    """With the names that were given for the tractor's files, unless those are only stand-ins."""
    usual = usual_export()
    client = options.client or (exported.client if exported.client != usual.client else None)
    farm = options.farm or (exported.farm if exported.farm != usual.farm else None)
    return Heading(
        client or office.client or "",
        farm or office.farm or "",
        options.consultant or office.consultant or "",
    )


def report_on(options: ReportOptions) -> Path:
    farm = Farm.around(options.folder)
    office = farm.rules.settings if farm else FarmSettings()
    with opened_survey(options.folder) as (output, survey):
        record = PrescriptionRecord.of(survey.summary)
        write_report(
            output.staging / "report.pdf",
            with_totals(survey),
            as_exported(read_zones(output.path), record) if record else None,
            output.path / PREVIEW,
            _heading(options, record.exported_with if record else ExportSettings(), office),
            (options.units or (record and record.settings.units) or office.units) == "us",
        )
        output.publish(replacing=())
    return options.folder / "report.pdf"
