"""A survey's imagery and numbers, as a browser draws them.

Cells travel as one picture of cell numbers and one array for each quantity, which the page
colours itself. That stays small and quick where tens of thousands of polygons would not.
"""

import base64
import io
import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from affine import Affine
from PIL import Image
from pyproj import CRS
from rasterio import features, warp

from geopipe.core.geodesy import WGS84, transformer
from geopipe.core.grid import Bounds, Grid
from geopipe.core.quantities import RAMPS
from geopipe.core.shares import Z_90
from geopipe.core.types import Array
from geopipe.export.colours import Marks, value_range
from geopipe.export.machine.rate_grid import in_degrees
from geopipe.export.words.units import Units
from geopipe.measures.registry import estimate_columns, quantity
from geopipe.survey.cells import cell_centres

_MERCATOR = CRS.from_epsg(3857)
_SIDE_PX = 1600
_MOST_VALUES = 2_500_000
_LEVELS = 65534


def as_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _data_url(pixels: Array, kind: str, **options: int) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return f"data:image/{kind};base64,{as_base64(buffer.getvalue())}"


def _screen_grid(
    bounds: Bounds, crs: CRS, least_pixel_m: float = 0
) -> tuple[Grid, list[list[float]]]:
    """A Web Mercator grid, on which Leaflet stretches a picture truly, and its corners in degrees."""
    west, south, east, north = transformer(crs, _MERCATOR).transform_bounds(*bounds)
    grid = Grid.covering(
        (west, south, east, north), max(max(east - west, north - south) / _SIDE_PX, least_pixel_m)
    )
    west, south, east, north = transformer(_MERCATOR, WGS84).transform_bounds(*grid.bounds)
    return grid, [[south, west], [north, east]]


def _on_screen(values: Array, transform: Affine, crs: CRS, grid: Grid) -> Array:
    screen = np.zeros((*values.shape[:-2], *grid.shape), values.dtype)
    warp.reproject(
        values,
        screen,
        src_transform=transform,
        src_crs=crs.to_wkt(),
        dst_transform=grid.transform,
        dst_crs="EPSG:3857",
        num_threads=2,
    )
    return screen


def imagery_layer(path: Path) -> dict[str, Any]:
    with rasterio.open(path) as dataset:
        crs = CRS.from_wkt(dataset.crs.to_wkt())
        grid, corners = _screen_grid(dataset.bounds, crs, dataset.res[0])
        rgba = _on_screen(dataset.read(), dataset.transform, crs, grid)
    return {
        "url": _data_url(cv2.merge(list(rgba)), "webp", quality=75, method=0),
        "bounds": corners,
    }


def _cell_numbers(cells: gpd.GeoDataFrame, cell_m: float, grid: Grid, most: int) -> Array:
    """Each screen pixel's cell, from 1. Past `most` cells, one stands for its neighbours."""
    step = int(np.ceil(np.sqrt(len(cells) / most)))
    lattice = Grid.covering(tuple(cells.total_bounds), cell_m * step)
    is_whole = (cells.area.to_numpy() > 0.999 * cell_m**2) | (step > 1)
    columns, rows = np.floor(~lattice.transform @ tuple(cell_centres(cells[is_whole]).T)).astype(
        int
    )
    numbers = np.zeros(lattice.shape, np.int32)
    numbers[rows.clip(0, lattice.rows - 1), columns.clip(0, lattice.columns - 1)] = (
        np.flatnonzero(is_whole) + 1
    )
    screen = _on_screen(numbers, lattice.transform, cells.crs, grid)
    if not is_whole.all():
        clipped = zip(
            cells.geometry[~is_whole].to_crs(_MERCATOR), np.flatnonzero(~is_whole) + 1, strict=True
        )
        features.rasterize(
            clipped, out=screen, transform=grid.transform, all_touched=not is_whole.any()
        )
    return screen


def _plot_numbers(plots: gpd.GeoDataFrame, grid: Grid) -> Array:
    shapes = zip(plots.geometry.to_crs(_MERCATOR), itertools.count(1))
    return np.asarray(
        features.rasterize(shapes, grid.shape, transform=grid.transform, dtype="int32")
    )


def _packed(values: Array) -> dict[str, Any]:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    step = max(high - low, 1e-9) / _LEVELS
    levels = np.nan_to_num((values - low) / step + 1.5).astype("<u2")  # 0 is null
    return {"offset": low - step, "step": step, "levels": as_base64(levels.tobytes())}


def _layer(
    cells: pd.DataFrame, column: str, marks: Sequence[float], units: Units
) -> dict[str, Any]:
    shown, (factor, unit, decimals) = quantity(column), units.of(column)
    values = cells[column].to_numpy(float)
    low, high = value_range(values, shown, marks)
    within = Z_90 * cells[f"{column}_sd"].to_numpy(float)
    ends = [
        np.clip(
            np.asarray(cells.get(f"{column}_{end}", values + sign * within), float),
            shown.low,
            shown.high,
        )
        for end, sign in (("low", -1), ("high", 1))
    ]
    return {
        "column": column,
        "title": shown.label,
        "unit": unit,
        "decimals": decimals,
        "ramp": RAMPS[shown.ramp],
        "range": [factor * low, factor * high],
        "ticks": [factor * each for each in marks or (low, (low + high) / 2, high)],
        "values": _packed(factor * values),
        "ends": [_packed(factor * each) for each in ends] if (within > 0).any() else None,
    }


def cell_layers(
    cells: gpd.GeoDataFrame, cell_m: float | None, marks: Marks, units: Units
) -> dict[str, Any]:
    """With no `cell_m`, they are plots. A quantity that is another in other units is left out."""
    columns = [
        name
        for name in estimate_columns(cells.columns)
        if (lead := quantity(name).follows) not in cells
        or quantity(name).label != quantity(str(lead)).label
    ]
    grid, corners = _screen_grid(tuple(cells.total_bounds), cells.crs)
    most = _MOST_VALUES // (3 * len(columns))
    numbers = _cell_numbers(cells, cell_m, grid, most) if cell_m else _plot_numbers(cells, grid)
    is_shown = np.bincount(numbers.ravel(), minlength=len(cells) + 1) > 0
    is_shown[0] = False
    renumbered = (is_shown.cumsum() * is_shown).astype("<u4")[numbers]
    shown = cells[is_shown[1:]]
    return {
        "numbers": _data_url(
            renumbered.view(np.uint8).reshape(*grid.shape, 4)[..., :3], "png", compress_level=3
        ),
        "bounds": corners,
        "names": None if cell_m else list(shown["plot"]),
        "layers": [
            _layer(shown, name, marks.get(name, ()), units)
            for name in columns
            if shown[name].notna().any()
        ],
    }


def geojson(frame: gpd.GeoDataFrame, **properties: Sequence[object]) -> dict[str, Any]:
    shapes = shapely.transform(
        in_degrees(frame).geometry.to_numpy(), lambda points: points.round(7)
    )
    return {
        "type": "FeatureCollection",
        "features": [
            {
                "type": "Feature",
                "geometry": json.loads(shape),
                "properties": dict(zip(properties, own, strict=True)),
            }
            for shape, *own in zip(shapely.to_geojson(shapes), *properties.values(), strict=True)
        ],
    }
