"""Writing a survey's folder, and reading it back."""

from pathlib import Path

import numpy as np

from geopipe.core.manifest import STATE
from geopipe.core.types import Array, SomePath
from geopipe.export import survey_files
from geopipe.export.webmap import write_webmap
from geopipe.prescription.totals import Prescription
from geopipe.survey.survey import Survey

PREVIEW = f"{STATE}/preview.tif"
_THUMBNAILS = f"{STATE}/thumbnails.npz"


def read_survey(folder: SomePath) -> Survey:
    """A folder's `summary`, and its `cells`, `fields`, `photos` and `plots` where it has them."""
    return survey_files.read_survey(Path(folder))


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
    survey_files.write_survey(staging, survey)
    stage_webmap(staging, survey, pictures)
    if "calibration" in survey.summary:
        from geopipe.export.charts import write_calibration_chart

        write_calibration_chart(staging / "calibration.png", survey.summary["calibration"])
