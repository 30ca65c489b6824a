"""`geopipe demo`."""

from datetime import date
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
from rasterio import features

from geopipe.api import mapping
from geopipe.api.prescribing import prescribe, report
from geopipe.api.publishing import read_survey
from geopipe.api.simulating import simulate
from geopipe.core.errors import OutputFolderError
from geopipe.core.folder import open_output
from geopipe.core.types import Progress, SomePath, no_progress

_GSD_MM = 1.0


def _cell_truth(path: Path, cells: gpd.GeoDataFrame) -> "np.ndarray":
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


def demo(
    output: SomePath = "geopipe-demo", *, progress: Progress = no_progress
) -> gpd.GeoDataFrame:
    """Simulate a cart run over a field, map it, prescribe and report. Returns the zones.

    Their `attrs` hold the RMSE of clover cover against the simulator's truth, on photos and on the map.
    """
    folder, inputs = Path(output), Path(output, "simulated")
    with open_output(folder):
        if (folder / "summary.json").exists() and not inputs.exists():
            raise OutputFolderError(
                f"{folder} holds a survey that is not a demo. Choose a new folder."
            )
    truth = simulate(
        "cart", inputs, progress=progress, gsd_mm=_GSD_MM, size_px=(404, 202), count=120
    )
    cells = mapping.map(
        inputs / "photos",
        folder,
        progress=progress,
        measure="clover",
        gsd_mm=_GSD_MM,
        boundary=inputs / "boundary.geojson",
    )
    zones = prescribe(
        folder, rule="clover-grazed", base_rate=27, date=date(date.today().year, 6, 15), width=12
    )
    report(folder)
    photos = read_survey(folder).photos
    assert photos is not None
    photo_errors = (
        photos.set_index("image")["clover_cover"] - truth.set_index("image")["clover_cover"]
    )
    cell_errors = cells["clover_cover"] - _cell_truth(inputs / "truth.tif", cells)
    zones.attrs = {
        "photo_rmse": float((photo_errors**2).mean() ** 0.5),
        "map_rmse": float((cell_errors**2).mean() ** 0.5),
    }
    return zones
