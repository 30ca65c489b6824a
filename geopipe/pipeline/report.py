"""`geopipe report`."""

from pathlib import Path

from geopipe.export.evidence import Pictures
from geopipe.export.gis.survey_files import REPORT, SHOWN_ZONES, read_zones
from geopipe.export.report.pdf import write_report
from geopipe.farming.home import Farm
from geopipe.options.prescribing import ReportOptions
from geopipe.pipeline.letterhead import letterhead
from geopipe.pipeline.survey_folder import opened_survey
from geopipe.prescription.edits import as_exported
from geopipe.prescription.record import PrescriptionRecord
from geopipe.survey.ground_totals import with_totals


def report_on(options: ReportOptions) -> Path:
    farm, shown_zones = Farm.around(options.folder), options.folder / f"{SHOWN_ZONES}.png"
    with opened_survey(options.folder) as (output, survey):
        record = PrescriptionRecord.of(survey.summary)
        write_report(
            output.staging / REPORT,
            with_totals(survey),
            as_exported(read_zones(output.path), record) if record else None,
            Pictures(output.path),
            letterhead(farm, record, options),
            shown_zones if shown_zones.exists() and not record else None,
        )
        output.publish(replacing=())
    return options.folder / REPORT
