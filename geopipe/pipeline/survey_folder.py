"""Staging all that shows a survey."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import rasterio
import shapely

from geopipe.core.folder import OutputFolder, open_output
from geopipe.core.manifest import STATE
from geopipe.core.types import Array
from geopipe.core.version import __version__
from geopipe.export.gis.rasters import quiet_helper
from geopipe.export.gis.survey_files import SURVEY, read_summary, read_survey, write_survey
from geopipe.export.web.webmap import write_webmap
from geopipe.prescription.prescription import Prescription
from geopipe.survey.summary import FORMAT_VERSION
from geopipe.survey.survey import Survey

PREVIEW = f"{STATE}/preview.tif"
_THUMBNAILS = f"{STATE}/thumbnails.npz"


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


def save_thumbnails(folder: Path, thumbnails: dict[str, Array]) -> None:
    (folder / STATE).mkdir(exist_ok=True)
    np.savez(folder / _THUMBNAILS, *thumbnails.values(), names=np.array(list(thumbnails), str))


def _load_thumbnails(folder: Path) -> dict[str, Array]:
    if not (folder / _THUMBNAILS).exists():
        return {}
    with np.load(folder / _THUMBNAILS, allow_pickle=False) as arrays:
        return {str(name): arrays[f"arr_{index}"] for index, name in enumerate(arrays["names"])}


def stage_webmap(
    staging: Path, survey: Survey, pictures: Path, prescription: Prescription | None = None
) -> None:
    """`pictures` is the folder that holds the survey's preview and thumbnails."""
    if survey.cells is not None:
        write_webmap(
            staging / "map.html",
            survey,
            pictures / PREVIEW,
            _load_thumbnails(pictures),
            prescription,
        )


def stage_survey(staging: Path, survey: Survey, pictures: Path) -> None:
    with quiet_helper() as helper:
        webmap = helper.submit(stage_webmap, staging, survey, pictures)
        write_survey(staging, survey)
        webmap.result()
    if survey.summary.calibration:
        from geopipe.export.report.charts import write_calibration_chart

        write_calibration_chart(staging / "calibration.png", survey.summary.calibration)


def stage_recalibrated(output: OutputFolder, survey: Survey) -> list[str]:
    """Returns the patterns of the files that this outdates."""
    shutil.copyfile(output.path / SURVEY, output.staging / SURVEY)  # for the measures' own layers
    stage_survey(output.staging, survey, pictures=output.path)
    return ["rasters/*", "calibration.png"]


@contextmanager
def opened_survey(folder: Path) -> Iterator[tuple[OutputFolder, Survey]]:
    """Locked, for a command that carries on from it. A folder with no survey is left untouched."""
    read_summary(folder)
    with open_output(folder) as output:
        yield output, read_survey(folder)
