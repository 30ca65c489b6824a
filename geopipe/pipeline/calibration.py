"""`geopipe calibrate`."""

from dataclasses import replace

from geopipe.core.errors import GeopipeError
from geopipe.core.notes import collecting
from geopipe.export.gis.exclusion_files import rescue_exclusions
from geopipe.export.gis.survey_files import PRESCRIPTION_FILES
from geopipe.farming.home import Farm
from geopipe.options.mapping import CalibrateOptions, SampleSettings
from geopipe.pipeline.farm.dressings import ask_before_replacing
from geopipe.pipeline.farm.surveys import earlier_cuts
from geopipe.pipeline.survey_folder import opened_survey, stage_recalibrated
from geopipe.prescription.record import PrescriptionRecord
from geopipe.survey.calibration.correction import apply_calibration, fit_calibration
from geopipe.survey.calibration.refit import merged, with_earlier
from geopipe.survey.evidence.home import Evidence
from geopipe.survey.evidence.samples import read_samples
from geopipe.survey.survey import Survey


def _sample_settings(options: CalibrateOptions) -> SampleSettings:
    """The farm's cutting height is only for a table that states none."""
    settings = SampleSettings.among(options)
    if farm := Farm.around(options.folder):
        usual = farm.rules.settings
        settings = settings.but(plate_equation=settings.plate_equation or usual.plate_equation)
        try:
            with collecting():
                read_samples(options.samples, settings)
        except GeopipeError as error:
            if error.option == "cutting_height_cm":
                return settings.but(cutting_height_cm=usual.cutting_height_cm)
    return settings


def calibrate_survey(options: CalibrateOptions) -> Survey:
    settings = _sample_settings(options)
    samples = read_samples(options.samples, settings)
    with opened_survey(options.folder) as (output, survey):
        ask_before_replacing(options.folder)
        earlier = earlier_cuts(options.folder, survey.summary)
        fits = merged(survey.summary.calibration, fit_calibration(survey, samples, earlier))
        Evidence(output.path).stage_samples(
            output.staging, options.samples, settings, survey.summary
        )
        rescue_exclusions(output.path, output.staging, PrescriptionRecord.of(survey.summary))
        survey = replace(survey, summary=survey.summary.without("prescription"))
        survey = apply_calibration(survey, with_earlier(fits, earlier))
        output.publish(replacing=(*PRESCRIPTION_FILES, *stage_recalibrated(output, survey)))
    return survey
