"""Polygons drawn and points clicked in QGIS, over an orthomosaic or a plain photo."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from affine import Affine
from PIL import ExifTags
from rasterio import features

from geopipe.core.classes import SWARD_CLASSES, UNLABELLED
from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import metric_crs
from geopipe.core.grid import Bounds, Grid
from geopipe.core.types import Array
from geopipe.core.vectors import read_features, read_layers
from geopipe.imagery.discover import discover
from geopipe.imagery.mosaic import Mosaic, MosaicReader
from geopipe.imagery.photo import describe_photo, open_photo
from geopipe_models.example import Example, Points, photo_example
from geopipe_models.layouts.points import is_crop

VECTOR_SUFFIXES = (".gpkg", ".geojson", ".shp")
_CHIP_PX = 768
_AROUND_POINTS_M = 0.08
_CLASS_IDS = {name: index for index, name in enumerate(SWARD_CLASSES)} | {"dead": 0, "weeds": 3}


def _labels(frame: gpd.GeoDataFrame) -> pd.Series[str]:
    column = next((name for name in frame if name.lower() in ("class", "label")), None)
    return (
        frame[column].fillna("").astype(str).str.strip().str.lower()
        if column
        else pd.Series("", frame.index)
    )


def _labelled(
    example: Example, frame: gpd.GeoDataFrame, to_ground: Affine, shape: tuple[int, int], path: Path
) -> Example:
    labels = _labels(frame)
    if not frame.area.any():
        xy, owner = shapely.get_coordinates(frame.geometry.to_numpy(), return_index=True)
        crops = labels.map(is_crop).to_numpy(bool)[owner]
        return replace(
            example,
            points=Points(np.column_stack(~to_ground @ tuple(xy.T)), crops, np.zeros(len(xy))),
        )
    if unknown := set(labels) - set(_CLASS_IDS):
        raise GeopipeError(
            f"{path} has a polygon whose class is '{unknown.pop()}'. Fill a class column with {', '.join(SWARD_CLASSES)}."
        )
    shapes = list(zip(frame.geometry, labels.map(_CLASS_IDS), strict=True))
    return replace(
        example,
        read_mask=partial(
            features.rasterize, shapes, shape, fill=UNLABELLED, transform=to_ground, dtype="uint8"
        ),
    )


def _read_chip(reader: MosaicReader, grid: Grid) -> Array:
    pixels = reader.read(grid)
    return (
        np.zeros((*grid.shape, 4), np.uint8)
        if pixels is None
        else np.dstack([pixels.colour, pixels.valid * np.uint8(255)])
    )


def _around(frame: gpd.GeoDataFrame) -> Bounds:
    west, south, east, north = frame.total_bounds + _AROUND_POINTS_M * np.array([-1, -1, 1, 1])
    return west, south, east, north


def _chips(mosaic: Mosaic, frame: gpd.GeoDataFrame, path: Path) -> Iterator[Example]:
    """Squares of the mosaic that hold labels, each trimmed to the ground that was labelled."""
    grid = mosaic.grid(mosaic.native_pixel_m(mosaic.orthos[0]))
    reader = MosaicReader(mosaic)
    rows, columns = grid.slices(_around(frame))
    for row in range(rows.start, rows.stop, _CHIP_PX):
        for column in range(columns.start, columns.stop, _CHIP_PX):
            square = grid.window(row, column, _CHIP_PX, _CHIP_PX)
            own = frame.iloc[np.sort(frame.sindex.query(square.box, predicate="intersects"))]
            if len(own):
                chip = square.part(*square.slices(_around(own)))
                name = f"{path.stem} {row},{column}"
                example = Example(
                    name, partial(_read_chip, reader, chip), (grid.pixel_m,) * 2, name
                )
                yield _labelled(example, own, chip.transform, chip.shape, path)


def read_drawn(path: Path, picture: Path, gsd_mm: tuple[float, float] | None) -> list[Example]:
    orthos = discover([picture]).orthos
    if orthos:
        crs = metric_crs(orthos[0].crs, orthos[0].longitude, orthos[0].latitude)
        mosaic = Mosaic.of(orthos, crs)
        if not mosaic.has_colour:
            raise GeopipeError(
                f"{picture} does not say which of its bands are red, green and blue. Export it as RGB."
            )
        if chips := list(
            _chips(mosaic, read_features(path).reset_index(drop=True).to_crs(crs), path)
        ):
            return chips
        raise GeopipeError(f"The labels in {path} miss {picture}. Check the layer's CRS.")
    with open_photo(picture) as image:
        if image.getexif().get(ExifTags.Base.Orientation, 1) > 1:
            raise GeopipeError(
                f"{picture} is stored turned, and QGIS ignores that. Save it upright, then label it."
            )
    # QGIS lays a plain photo out with its top left corner at the origin, and y negative downwards.
    frame = pd.concat(
        [layer.set_crs(None, allow_override=True) for _, layer in read_layers(path)],
        ignore_index=True,
    )
    return [
        _labelled(
            photo_example(picture, gsd_mm),
            frame,
            Affine.scale(1, -1),
            describe_photo(picture).size_px[::-1],
            path,
        )
    ]
