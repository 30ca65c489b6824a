"""`geopipe plots`."""

from pathlib import Path

import geopandas as gpd
import numpy as np

from geopipe.core.errors import GeopipeError, OutputFolderError
from geopipe.core.geodesy import WGS84, metric_crs, transformer
from geopipe.core.lists import as_tuple
from geopipe.core.sources import InMemory
from geopipe.core.types import Array
from geopipe.core.vectors import read_features
from geopipe.export.gis.geopackage import write_layer
from geopipe.options.planning import PlotOptions
from geopipe.survey.plot_grid import plot_grid


def _corners(given: str | tuple[float, ...] | InMemory) -> Array:
    """Longitudes and latitudes, from numbers, a file or a frame."""
    try:
        numbers = np.array(as_tuple(given), float)
    except ValueError, TypeError:
        features = read_features(given if isinstance(given, InMemory) else Path(str(given)))
        return np.asarray(features.get_coordinates().drop_duplicates())
    return numbers[: len(numbers) // 2 * 2].reshape(-1, 2)[:, ::-1]


def lay_out_plots(given: PlotOptions) -> gpd.GeoDataFrame:
    corners = _corners(given.corners)
    if corners.shape != (4, 2) or (np.abs(corners) > (180, 90)).any():
        raise GeopipeError(
            "`corners` needs four corners, each as latitude,longitude, or a file of four points."
        )
    crs = metric_crs(None, *corners[0])
    grid = plot_grid(
        np.column_stack(transformer(WGS84, crs).transform(*corners.T)).tolist(),
        given.rows,
        given.columns,
        given.alley,
        crs,
    )
    path = given.output
    if path.exists() or path.suffix.lower() != ".gpkg":
        raise OutputFolderError(
            f"{path} exists already, or is not a .gpkg name. Name a new .gpkg file."
        )
    try:
        write_layer(path, "plots", grid)
    except OSError as error:
        raise OutputFolderError(
            f"Cannot write {path}. Check that its folder exists and is writable."
        ) from error
    return grid
