"""Staging all that shows a survey."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import pyogrio
import rasterio
import shapely

from geopipe.core.folder import OutputFolder, open_output
from geopipe.core.version import __version__
from geopipe.export.evidence import Pictures
from geopipe.export.gis.rasters import quiet_helper
from geopipe.export.gis.survey_files import SURVEY, read_summary, read_survey, write_survey
from geopipe.export.web.webmap import write_webmap
from geopipe.farming.home import Farm
from geopipe.pipeline.letterhead import letterhead
from geopipe.prescription.prescription import Prescription
from geopipe.survey.summary import FORMAT_VERSION
from geopipe.survey.survey import Survey


def provenance() -> dict[str, Any]:
    """The first entries of a new summary."""
    return {
        "format_version": FORMAT_VERSION,
        "created": datetime.now().astimezone().isoformat(timespec="seconds"),
        "versions": {
            "geopipe": __version__,
            "gdal": rasterio.__gdal_version__,
            "geos": shapely.geos_version_string,
            "pyogrio": pyogrio.__version__,
        },
    }


def stage_webmap(
    output: OutputFolder,
    survey: Survey,
    pictures: Pictures,
    prescription: Prescription | None = None,
) -> None:
    if survey.cells is not None:
        head = letterhead(Farm.around(output.path), prescription.record if prescription else None)
        write_webmap(output.staging / "map.html", survey, prescription, pictures, head)


def stage_survey(output: OutputFolder, survey: Survey, pictures: Pictures) -> None:
    staging = output.staging
    with quiet_helper() as helper:
        webmap = helper.submit(stage_webmap, output, survey, pictures)
        write_survey(staging, survey)
        webmap.result()
    if survey.summary.calibration:
        from geopipe.export.report.charts import write_calibration_chart

        write_calibration_chart(staging / "calibration.png", survey.summary.calibration)


def stage_recalibrated(output: OutputFolder, survey: Survey) -> list[str]:
    """Returns the patterns of the files that this outdates."""
    shutil.copyfile(output.path / SURVEY, output.staging / SURVEY)  # for the measures' own layers
    stage_survey(output, survey, Pictures(output.path))
    return ["rasters/*", "calibration.png"]


@contextmanager
def opened_survey(folder: Path) -> Iterator[tuple[OutputFolder, Survey]]:
    """Locked, for a command that carries on from it. A folder with no survey is left untouched."""
    read_summary(folder)
    with open_output(folder) as output:
        yield output, read_survey(folder)
