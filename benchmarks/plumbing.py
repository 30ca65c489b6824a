"""Our own plumbing against the libraries that could replace it: python benchmarks/plumbing.py.

It needs odc-geo and exactextract. Times are of the processor, so one thread and many compare alike.
"""

import threading
import time
from functools import partial

import numpy as np
import rasterio
import shapely
from affine import Affine
from exactextract import exact_extract
from exactextract.raster import NumPyRasterSource
from odc.geo.geobox import GeoBox
from rasterio import warp
from rasterio.windows import Window

from geopipe.core.geometry import coverage
from geopipe.core.grid import Grid
from geopipe.core.overlaps import shared_areas_m2
from geopipe.imagery.jpeg_tiles import JpegTiles
from geopipe.imagery.resample import resample
from harness import JPEG, repeated, table

UTM = "EPSG:32629"


def seconds(work, repeats):
    work()
    started = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - started) / repeats


def row(job, library, ours, theirs, repeats):
    own_s, their_s = seconds(ours, repeats), seconds(theirs, repeats)
    return job, library, 1000 * own_s, 1000 * their_s, their_s / own_s


def grids():
    grid = Grid(553_000, 5_817_000, 0.001, 50_000, 50_000)
    box = GeoBox(grid.shape, grid.transform, UTM)
    return row(
        "A block's padded place and outline",
        "odc-geo",
        lambda: grid.window(1024, 2048, 1024, 1024).padded(32).box,
        lambda: box[1024:2048, 2048:3072].pad(32).extent.geom,
        2000,
    )


def coverages(side):
    grid, shape = Grid(0, 5, 5 / side, side, side), shapely.Point(1, 1).buffer(3.5)
    raster = NumPyRasterSource(np.zeros(grid.shape), *grid.bounds)
    feature = {"type": "Feature", "properties": {}, "geometry": shape.__geo_interface__}

    def exact():
        found = exact_extract(raster, feature, ["cell_id", "coverage"])[0]["properties"]
        np.zeros(grid.shape).flat[found["cell_id"]] = found["coverage"]

    return row(
        f"A field's share of {side} x {side} squares",
        "exactextract",
        lambda: coverage(shape, grid),
        exact,
        50,
    )


def overlaps():
    x, y = np.mgrid[0:1000:5, 0:1000:5].reshape(2, -1)
    cells = shapely.box(x, y, x + 5, y + 5)
    x, y = np.mgrid[0:1000:12, 0:1000:12].reshape(2, -1)
    squares = shapely.transform(
        shapely.box(x, y, x + 12, y + 12), lambda points: points @ [[0.96, 0.28], [-0.28, 0.96]]
    )
    square, cell = shapely.STRtree(cells).query(squares)
    return row(
        "Spreader squares over 100 ha of cells",
        "shapely",
        lambda: shared_areas_m2(squares, cells, square, cell),
        lambda: shapely.area(shapely.intersection(squares[square], cells[cell])),
        2,
    )


def resampling():
    rgb = np.random.default_rng(0).integers(256, size=(1600, 1600, 3), dtype=np.uint8)
    bands, valid = np.ascontiguousarray(rgb.transpose(2, 0, 1)), np.ones(rgb.shape[:2], bool)
    source, to_source = Affine(0.0035, 0, 0, 0, -0.0035, 0), Affine.scale(5 / 3.5)
    return row(
        "A block from 3.5 to 5 mm",
        "rasterio's warp",
        lambda: resample(rgb, valid, to_source, (1088, 1088)),
        lambda: warp.reproject(
            bands,
            np.empty((3, 1088, 1088), np.uint8),
            src_transform=source,
            dst_transform=source @ to_source,
            src_crs=UTM,
            dst_crs=UTM,
            resampling=warp.Resampling.cubic,
        ),
        5,
    )


def decoding():
    path, window = repeated("clover-jpeg-4096", "clover", 4096, JPEG), Window(0, 0, 4096, 4096)

    def read(is_ours):
        with rasterio.open(path) as dataset:
            return JpegTiles(dataset, threading.Lock()).read(window) if is_ours else dataset.read()

    return row("17 Mpx of JPEG tiles", "GDAL", lambda: read(True), lambda: read(False), 3)


if __name__ == "__main__":
    parts = (grids, partial(coverages, 32), partial(coverages, 768), overlaps, resampling, decoding)
    table(("Job", "Library", "Ours, ms", "Theirs, ms", "Ratio"), [part() for part in parts])
