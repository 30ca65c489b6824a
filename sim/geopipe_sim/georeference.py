"""Putting simulated ground on the Earth."""

from collections.abc import Callable
from itertools import product
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from pyproj import CRS
from rasterio.windows import Window

from geopipe.core.geodesy import WGS84
from geopipe.core.grid import Grid
from geopipe.core.progress import Progress
from geopipe.core.types import Array
from geopipe.inference.workers import in_order

UTM = CRS.from_epsg(32629)
NORTH_WEST_M = (553_000.0, 5_817_000.0)  # County Tipperary


def ground_grid(size_m: tuple[float, float], pixel_m: float) -> Grid:
    west, north = NORTH_WEST_M
    return Grid.covering((west, north - size_m[1], west + size_m[0], north), pixel_m, NORTH_WEST_M)


def write_boundary(folder: Path, shape: shapely.Polygon) -> None:
    frame = gpd.GeoDataFrame({"name": ["Simulated field"]}, geometry=[shape], crs=UTM).to_crs(WGS84)
    (folder / "boundary.geojson").write_text(frame.to_json(drop_id=True), encoding="utf-8")


def write_tiles(
    path: Path,
    grid: Grid,
    tile_px: tuple[int, int],
    draw: Callable[[int, int], Array],
    progress: Progress,
) -> None:
    """`draw` gives the RGB tile in a row and column of tiles."""
    height, width = tile_px
    profile = {
        "tiled": True,
        "blockxsize": 256,
        "blockysize": 256,
        "compress": "jpeg",
        "jpeg_quality": 92,
        "photometric": "ycbcr",
        "num_threads": "all_cpus",
        "bigtiff": "if_safer",
    }
    with rasterio.open(
        path,
        "w",
        "GTiff",
        grid.columns,
        grid.rows,
        3,
        UTM.to_wkt(),
        grid.transform,
        "uint8",
        **profile,
    ) as dataset:
        corners = list(product(range(0, grid.rows, height), range(0, grid.columns, width)))

        def bands(corner: tuple[int, int]) -> Array:
            top, left = corner
            rgb = draw(top // height, left // width)[: grid.rows - top, : grid.columns - left]
            return np.ascontiguousarray(rgb.transpose(2, 0, 1))

        drawn = in_order(bands, corners, progress, "Writing the field")
        for (top, left), tile in zip(corners, drawn, strict=True):
            dataset.write(tile, window=Window(left, top, tile.shape[2], tile.shape[1]))
