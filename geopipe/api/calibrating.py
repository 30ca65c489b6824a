"""`geopipe calibrate`."""

import shutil
from pathlib import Path
from typing import Any

import geopandas as gpd

from geopipe.api.publishing import stage_survey
from geopipe.core.folder import open_output
from geopipe.core.types import SomePath
from geopipe.export.exclusion_files import rescue_exclusions
from geopipe.export.survey_files import PRESCRIPTION_FILES, SURVEY, read_summary, read_survey
from geopipe.survey.calibration import apply_calibration, fit_calibration
from geopipe.survey.stored_samples import CalibrateOptions, merged, stage_samples


def calibrate(folder: SomePath, samples: SomePath, **options: Any) -> gpd.GeoDataFrame:
    """Correct a survey with ground samples. Returns its cells, or its photos if it has no map.

    The samples are kept in its folder, and fitted again whenever it is mapped again.
    """
    given = CalibrateOptions.checked(options)
    weighings = given.weighings(Path(samples))
    read_summary(Path(folder))
    with open_output(Path(folder)) as output:
        survey = read_survey(output.path)
        fits = fit_calibration(survey, weighings, given.positions_crs)
        stage_samples(output.path, output.staging, Path(samples), given, survey)
        rescue_exclusions(output.path, output.staging, survey.summary)
        survey.summary.pop("prescription", None)
        survey = apply_calibration(survey, merged(survey.summary.get("calibration", {}), fits))
        shutil.copyfile(
            output.path / SURVEY, output.staging / SURVEY
        )  # for its plants, rows and gaps
        stage_survey(output.staging, survey, pictures=output.path)
        output.publish(replacing=(*PRESCRIPTION_FILES, "rasters/*"))
    return survey.main_layer
