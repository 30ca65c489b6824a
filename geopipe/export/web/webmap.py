"""One HTML file with the imagery, every measure, the photos and the zones.

Cells travel as one picture of cell numbers and one array for each quantity, which the page
colours itself. That stays small and quick where tens of thousands of polygons would not.
"""

import base64
import io
import itertools
import json
from collections.abc import Mapping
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
from geopipe.core.types import Array
from geopipe.export.colours import value_range, zone_colours
from geopipe.export.gis.rasters import quiet_helper
from geopipe.export.machine.rate_grid import in_degrees
from geopipe.measures.registry import estimate_columns, quantity
from geopipe.prescription.prescription import Prescription, doses, rate_labels
from geopipe.survey.cells import cell_centres
from geopipe.survey.survey import Survey

MOST_THUMBNAILS = 400
_MERCATOR = CRS.from_epsg(3857)
_SIDE_PX = 1600
_MOST_VALUES = 2_500_000
_MOST_PHOTO_POINTS = 5000
_LEVELS = 65534


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _data_url(pixels: Array, kind: str, **options: int) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return f"data:image/{kind};base64,{_base64(buffer.getvalue())}"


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


def _imagery(path: Path) -> dict[str, Any]:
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


def _layer(column: str, values: Array) -> dict[str, Any]:
    shown = quantity(column)
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    step = max(high - low, 1e-9) / _LEVELS
    levels = np.nan_to_num((values - low) / step + 1.5).astype("<u2")  # 0 is null
    return {
        "column": column,
        "title": shown.title,
        "unit": shown.unit,
        "decimals": shown.decimals,
        "ramp": RAMPS[shown.ramp],
        "range": value_range(values, shown),
        "offset": low - step,
        "step": step,
        "levels": _base64(levels.tobytes()),
    }


def _plot_numbers(plots: gpd.GeoDataFrame, grid: Grid) -> Array:
    shapes = zip(plots.geometry.to_crs(_MERCATOR), itertools.count(1))
    return np.asarray(
        features.rasterize(shapes, grid.shape, transform=grid.transform, dtype="int32")
    )


def _cells(cells: gpd.GeoDataFrame, cell_m: float | None) -> dict[str, Any]:
    """With no `cell_m`, they are plots."""
    columns = [name + ending for name in estimate_columns(cells.columns) for ending in ("", "_sd")]
    grid, corners = _screen_grid(tuple(cells.total_bounds), cells.crs)
    numbers = (
        _cell_numbers(cells, cell_m, grid, _MOST_VALUES // len(columns))
        if cell_m
        else _plot_numbers(cells, grid)
    )
    is_shown = np.bincount(numbers.ravel(), minlength=len(cells) + 1) > 0
    is_shown[0] = False
    renumbered = (is_shown.cumsum() * is_shown).astype("<u4")[numbers]
    shown = cells[is_shown[1:]]
    is_telling = {
        name: shown[name].notna().any() and (not name.endswith("_sd") or shown[name].max() > 0)
        for name in columns
    }
    return {
        "numbers": _data_url(
            renumbered.view(np.uint8).reshape(*grid.shape, 4)[..., :3], "png", compress_level=3
        ),
        "bounds": corners,
        "names": None if cell_m else list(shown["plot"]),
        "layers": [
            _layer(name, shown[name].to_numpy(float)) for name in columns if is_telling[name]
        ],
    }


def _geojson(
    frame: gpd.GeoDataFrame, lines: list[list[str]], colours: list[str] | None = None
) -> dict[str, Any]:
    shapes = shapely.transform(
        in_degrees(frame).geometry.to_numpy(), lambda points: points.round(7)
    )
    return {
        "type": "FeatureCollection",
        "features": [
            {
                "type": "Feature",
                "geometry": json.loads(shape),
                "properties": {"lines": text, "colour": colour},
            }
            for shape, text, colour in zip(
                shapely.to_geojson(shapes), lines, colours or [""] * len(frame), strict=True
            )
        ],
    }


def _value_lines(frame: pd.DataFrame, name_column: str) -> list[list[str]]:
    shown = {name: quantity(name) for name in estimate_columns(frame.columns)[:3]}
    return [
        [
            str(row[name_column]),
            *(
                f"{each.label}: {each.format(row[name])} {each.unit}"
                for name, each in shown.items()
                if pd.notna(row[name])
            ),
        ]
        for row in frame[[name_column, *shown]].to_dict("records")
    ]


def _photos(photos: gpd.GeoDataFrame, thumbnails: Mapping[str, Array]) -> list[dict[str, Any]]:
    placed = photos.dropna(subset="latitude")
    is_spaced = np.arange(len(placed)) % (len(placed) // _MOST_PHOTO_POINTS + 1) == 0
    placed = placed[is_spaced | placed["image"].isin(list(thumbnails))]
    return [
        {
            "place": [round(row["latitude"], 7), round(row["longitude"], 7)],
            "lines": lines + ([row["note"]] if pd.notna(row["note"]) else []),
            "thumbnail": _base64(thumbnails[row["image"]].tobytes())
            if row["image"] in thumbnails
            else None,
        }
        for row, lines in zip(placed.to_dict("records"), _value_lines(placed, "image"), strict=True)
    ]


def _zones(prescription: Prescription) -> dict[str, Any]:
    zones = prescription.zones
    colours, labels, record = zone_colours(doses(zones)), rate_labels(zones), prescription.record
    lines = [
        [row["field"], labels[dose], f"{row['area_ha']:.2f} ha ({row['reason']})"]
        for dose, row in zip(doses(zones), zones.to_dict("records"), strict=True)
    ]
    return {
        "title": f"{record.product.name} prescription" + " (provisional)" * record.provisional,
        "legend": [[colour, labels[dose]] for dose, colour in colours.items()],
        "shapes": _geojson(zones, lines, [colours[dose] for dose in doses(zones)]),
    }


def write_webmap(
    path: Path,
    survey: Survey,
    preview: Path,
    thumbnails: Mapping[str, Array],
    prescription: Prescription | None = None,
) -> None:
    assert survey.cells is not None and survey.fields is not None
    shown = survey.shown_layer(bool(prescription))
    with quiet_helper() as helper:
        imagery = helper.submit(_imagery, preview) if preview.exists() else None
        from geopipe.export.web.leaflet import page_showing

        data = {
            "cells": _cells(
                shown, survey.summary.settings.cell_m if shown is survey.cells else None
            ),
            "fields": _geojson(survey.fields, [[name] for name in survey.fields["field"]]),
            "plots": _geojson(survey.plots, [[]] * len(survey.plots))
            if survey.is_trial and survey.plots is not None
            else None,
            "photos": [] if survey.photos is None else _photos(survey.photos, thumbnails),
            "zones": None if prescription is None else _zones(prescription),
            "imagery": imagery.result() if imagery else None,
        }
    # Base64, because names may hold quotes or tags.
    text = _base64(json.dumps(data, separators=(",", ":"), allow_nan=False).encode())
    path.write_text(page_showing(text), encoding="utf-8")
