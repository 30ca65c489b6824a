"""`geopipe demo`."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
from rasterio import features

from geopipe.core.errors import OutputFolderError
from geopipe.core.folder import open_output
from geopipe.options.learning import DemoOptions, SimulateOptions
from geopipe.options.mapping import MapOptions
from geopipe.options.prescribing import PrescribeOptions, ReportOptions
from geopipe.pipeline.map.run import map_survey
from geopipe.pipeline.prescription import prescribe_survey
from geopipe.pipeline.report import report_on
from geopipe.pipeline.simulation import draw_imagery
from geopipe.prescription.prescription import Prescription
from geopipe.survey.fit import rms
from geopipe.survey.survey import Survey

_GSD_MM = 1.0
_COLUMN = "clover_cover"


def _cell_truth(path: Path, cells: gpd.GeoDataFrame) -> np.ndarray:
    with rasterio.open(path) as dataset:
        truth = dataset.read(1)
        numbers = features.rasterize(
            zip(cells.to_crs(dataset.crs).geometry, range(1, len(cells) + 1), strict=True),
            truth.shape,
            transform=dataset.transform,
        )
    counts, sums = (
        np.bincount(numbers.ravel(), weights, len(cells) + 1)[1:]
        for weights in (None, truth.ravel())
    )
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


@dataclass(frozen=True)
class Demo:
    survey: Survey
    prescription: Prescription
    report: Path
    photo_rmse: float
    """Of clover cover against the simulator's truth, like `map_rmse`."""
    map_rmse: float


def run_demo(options: DemoOptions) -> Demo:
    folder, inputs, progress = options.output, options.output / "simulated", options.progress
    with open_output(folder):
        if (folder / "summary.json").exists() and not inputs.exists():
            raise OutputFolderError(
                f"{folder} holds a survey that is not a demo. Choose a new folder."
            )
    truth = draw_imagery(
        SimulateOptions(
            "cart",
            inputs,
            progress=progress,
            gsd_mm=_GSD_MM,
            size_px=(404, 202),
            count=120,
            clover_share=0.25,
        )
    )
    survey = map_survey(
        MapOptions(
            inputs / "photos",
            folder,
            progress=progress,
            measure="clover",
            gsd_mm=_GSD_MM,
            boundary=inputs / "boundary.geojson",
        )
    )
    summer = date(date.today().year, 6, 15)
    prescription = prescribe_survey(
        PrescribeOptions(folder, rule="clover-grazed", base_rate=27, date=summer)
    )
    photos, cells = survey.tables["photos"].set_index("image"), survey.tables["cells"]
    photo_errors = photos[_COLUMN] - truth.set_index("image")[_COLUMN]
    cell_errors = cells[_COLUMN] - _cell_truth(inputs / "truth.tif", cells)
    return Demo(
        survey,
        prescription,
        report_on(ReportOptions(folder)),
        rms(photo_errors.dropna()),
        rms(cell_errors.dropna()),
    )
