"""`geopipe calibrate`."""

import shutil
from dataclasses import replace

from geopipe.export.gis.exclusion_files import rescue_exclusions
from geopipe.export.gis.survey_files import PRESCRIPTION_FILES, SURVEY
from geopipe.options.mapping import CalibrateOptions, SampleSettings
from geopipe.pipeline.survey_folder import opened_survey, stage_survey
from geopipe.prescription.record import PrescriptionRecord
from geopipe.survey.calibration.correction import apply_calibration, fit_calibration
from geopipe.survey.calibration.refit import merged
from geopipe.survey.evidence.home import Evidence
from geopipe.survey.evidence.samples import read_samples
from geopipe.survey.survey import Survey


def calibrate_survey(options: CalibrateOptions) -> Survey:
    settings = SampleSettings.among(options)
    samples = read_samples(options.samples, settings)
    with opened_survey(options.folder) as (output, survey):
        fits = fit_calibration(survey, samples)
        Evidence(output.path).stage_samples(
            output.staging, options.samples, settings, survey.summary
        )
        rescue_exclusions(output.path, output.staging, PrescriptionRecord.of(survey.summary))
        survey = replace(survey, summary=survey.summary.without("prescription"))
        survey = apply_calibration(survey, merged(survey.summary.calibration, fits))
        shutil.copyfile(
            output.path / SURVEY, output.staging / SURVEY
        )  # for the measures' own layers
        stage_survey(output.staging, survey, pictures=output.path)
        output.publish(replacing=(*PRESCRIPTION_FILES, "rasters/*"))
    return survey
