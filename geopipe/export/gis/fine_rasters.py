"""Rasters at the imagery's own resolution, written block by block."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import rasterio
import rasterio.shutil
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from geopipe.core.classes import UNLABELLED
from geopipe.core.grid import Grid
from geopipe.core.progress import Progress
from geopipe.core.types import Array
from geopipe.export.gis.styles import raster_style
from geopipe.export.overlays import class_colours
from geopipe.imagery.mosaic import MosaicReader
from geopipe.inference.blocks import block_grid
from geopipe.measures.registry import quantity
from geopipe.observe.mosaics import Observations

_SAMPLE_STEP_PX = 37
_MANTISSA = np.uint32(0xFFFFF000)  # three digits and more are kept, which halves the file


def _grid(run: Observations, stride: int) -> Grid:
    pixels = run.plan.grid
    grid = Grid.covering(run.plan.bounds, pixels.pixel_m * stride, (pixels.west_m, pixels.north_m))
    return grid.part(*grid.slices(pixels.bounds))


@contextmanager
def _cog(
    path: Path, run: Observations, grid: Grid, resampling: str, **profile: Any
) -> Iterator[DatasetWriter]:
    path.parent.mkdir(parents=True, exist_ok=True)
    tiled, sparse = (
        path.with_suffix(".tiled"),
        {"compress": "deflate", "sparse_ok": True, "bigtiff": "if_safer"},
    )
    place = (grid.columns, grid.rows, 1, run.mosaic.crs.to_wkt(), grid.transform)
    with rasterio.Env(GDAL_CACHEMAX=64 * 2**20):
        with rasterio.open(
            tiled, "w", "GTiff", *place, tiled=True, zlevel=1, **sparse, **profile
        ) as dataset:
            yield dataset
        rasterio.shutil.copy(
            tiled, path, driver="COG", level=1, resampling=resampling, num_threads=2, **sparse
        )
    tiled.unlink()


def _write_block(dataset: DatasetWriter, grid: Grid, block: Grid, values: Array) -> None:
    rows, columns = grid.slices(block.bounds)
    own = values[: rows.stop - rows.start, : columns.stop - columns.start]
    dataset.write(own, 1, window=Window.from_slices(rows, columns))


def write_class_mask(path: Path, run: Observations) -> None:
    """At the resolution of the network's output."""
    names, stride = run.measure.classes, run.job.tiling.output_stride
    grid = _grid(run, stride)
    with _cog(path, run, grid, "nearest", dtype="uint8", nodata=UNLABELLED) as dataset:
        dataset.write_colormap(
            1, {index: (*rgb, 255) for index, rgb in enumerate(class_colours(names).tolist())}
        )
        dataset.update_tags(classes=",".join(names))
        for block, area, classes in run.each("classes"):
            size_px = (block.columns // stride, block.rows // stride)
            _write_block(
                dataset, grid, area, cv2.resize(classes, size_px, interpolation=cv2.INTER_NEAREST)
            )


def write_index_maps(folder: Path, run: Observations, progress: Progress) -> None:
    """One for each of the measure's `pixel_maps`, with its style beside it."""
    grid, reader = _grid(run, 1), MosaicReader(run.mosaic)
    datasets: dict[str, DatasetWriter] = {}
    samples: dict[str, list[Array]] = {}
    with ExitStack() as stack:
        stack.callback(reader.close)
        for done, block in enumerate(run.plan, start=1):
            area = block_grid(run.plan.grid, block)
            if block in run.damaged or not (pixels := reader.read(area)):
                continue
            if not (maps := run.measure.pixel_maps(pixels)):
                return
            for name, values in maps.items():
                if name not in datasets:
                    file = _cog(
                        folder / f"{name}.tif", run, grid, "average", dtype="float32", nodata=np.nan
                    )
                    datasets[name] = stack.enter_context(file)
                    datasets[name].descriptions = (quantity(name).title,)
                values = np.where(pixels.valid, values, np.nan).astype(np.float32)
                _write_block(
                    datasets[name],
                    grid,
                    area,
                    (values.view(np.uint32) & _MANTISSA).view(np.float32),
                )
                samples.setdefault(name, []).append(
                    values[::_SAMPLE_STEP_PX, ::_SAMPLE_STEP_PX].flatten()
                )
            progress("Writing index maps", done, len(run.plan))
    for name, parts in samples.items():
        (folder / f"{name}.qml").write_text(
            raster_style(name, pd.Series(np.concatenate(parts))), encoding="utf-8"
        )
