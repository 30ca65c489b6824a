"""Cloud-optimised GeoTIFFs."""

import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import rasterio
import rasterio.shutil
from pyproj import CRS
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetWriter

from geopipe.core.grid import Grid
from geopipe.core.types import Array
from geopipe.export.colours import Marks
from geopipe.export.gis.styles import raster_style
from geopipe.measures.registry import count_columns, estimate_columns, quantity
from geopipe.observe.preview import Preview
from geopipe.survey.cells import cell_centres


@contextmanager
def quiet_helper() -> Iterator[ThreadPoolExecutor]:
    """A second thread for rasters. rasterio hides a warning in a way that two threads undo."""
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        ThreadPoolExecutor(1) as helper,
    ):
        yield helper


@contextmanager
def raster_writer(path: Path, grid: Grid, crs: CRS, **profile: Any) -> Iterator[DatasetWriter]:
    """Built in memory and written by Python: GDAL can lose a full disk's error when it closes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.MemoryFile() as memory:
        with memory.open(
            **{"driver": "COG", "count": 1, "compress": "deflate"} | profile,
            height=grid.rows,
            width=grid.columns,
            transform=grid.transform,
            crs=crs.to_wkt(),
        ) as dataset:
            yield dataset
        path.write_bytes(memory.read())


def cell_raster(
    cells: gpd.GeoDataFrame, cell_m: float, names: Sequence[str]
) -> tuple[Grid, Iterator[Array]]:
    """Each named column in turn. A cell that two fields share shows the larger part, or their sum."""
    grid = Grid.covering(tuple(cells.total_bounds), cell_m)
    cells = cells.iloc[np.argsort(cells.area.to_numpy(), kind="stable")]
    columns, rows = np.floor(~grid.transform @ tuple(cell_centres(cells).T)).astype(int)
    place = rows.clip(0, grid.rows - 1) * grid.columns + columns.clip(0, grid.columns - 1)

    def burn(name: str) -> Array:
        column = (
            cells[name].groupby(place).transform("sum", min_count=1)
            if quantity(name).is_count
            else cells[name]
        )
        values = np.full(grid.shape, np.nan, np.float32)
        values.flat[place] = column.to_numpy(np.float32)
        return values

    return grid, map(burn, names)


def write_cell_rasters(folder: Path, cells: gpd.GeoDataFrame, cell_m: float, marks: Marks) -> None:
    """One for each quantity, with its style beside it."""
    names = [name + ending for name in estimate_columns(cells.columns) for ending in ("", "_sd")]
    names += count_columns(cells.columns)
    grid, rasters = cell_raster(cells, cell_m, names)
    for name, values in zip(names, rasters, strict=True):
        with raster_writer(
            folder / f"{name}.tif",
            grid,
            cells.crs,
            dtype="float32",
            nodata=np.nan,
            resampling="average",
        ) as dataset:
            dataset.write(values, 1)
            dataset.descriptions, dataset.units = (quantity(name).title,), (quantity(name).unit,)
        (folder / f"{name}.qml").write_text(
            raster_style(name, cells[name], marks.get(name, ())), encoding="utf-8"
        )


def write_preview(path: Path, preview: Preview, crs: CRS) -> None:
    with raster_writer(
        path,
        preview.grid,
        crs,
        driver="GTiff",
        dtype="uint8",
        count=4,
        photometric="rgb",
        alpha="yes",
        compress="zstd",
        zstd_level=1,
    ) as dataset:
        dataset.write(preview.rgba.transpose(2, 0, 1))
