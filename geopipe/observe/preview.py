"""A small picture of the imagery, and the outline of the ground that was seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from geopipe.core.geometry import only_polygons, outline, polygon_parts
from geopipe.core.grid import Grid
from geopipe.core.types import Array
from geopipe.observe.mosaics import Observations, preview_pixel_m


@dataclass(frozen=True)
class Preview:
    grid: Grid
    rgba: Array


def _assemble(runs: Sequence[Observations]) -> Preview:
    bounds = tuple(shapely.total_bounds([shapely.box(*run.plan.bounds) for run in runs]))
    first = runs[0].plan.grid
    grid = Grid.covering(
        bounds,
        preview_pixel_m(bounds, min(run.plan.grid.pixel_m for run in runs)),
        (first.west_m, first.north_m),
    )
    rgba = np.zeros((*grid.shape, 4), np.uint8)
    for run in runs:
        for _, block, picture in run.each("preview"):
            target = rgba[grid.slices(block.bounds)]
            if target.size:
                is_finer = picture.shape[1] > 1.5 * target.shape[1]
                method = cv2.INTER_AREA if is_finer else cv2.INTER_LINEAR
                resized = cv2.resize(picture, target.shape[1::-1], interpolation=method)
                is_better = resized[..., 3] > target[..., 3]
                target[:] = cv2.copyTo(resized, is_better.view(np.uint8), target.copy())
    return Preview(grid, rgba)


def make_preview(runs: Sequence[Observations]) -> Preview | None:
    runs = [run for run in runs if len(run.plan)]
    return _assemble(runs) if runs else None


def _sampled_ground(run: Observations, cell_m: float) -> shapely.Geometry:
    """A sample stands for the whole of its cell."""
    centres = np.array([block.box.centroid.coords[0] for _, block, _ in run.each("sums")]).reshape(
        -1, 2
    )
    corners = np.unique(np.floor(centres / cell_m), axis=0) * cell_m
    return shapely.union_all(shapely.box(*corners.T, *(corners + cell_m).T)) & run.mosaic.extent


def seen_ground(
    runs: Sequence[Observations], preview: Preview | None, cell_m: float
) -> shapely.Geometry:
    if preview is None:
        return shapely.MultiPolygon()
    pixel_m = preview.grid.pixel_m
    # Close pinholes, such as glints that match nodata.
    mask = cv2.morphologyEx(
        np.pad(preview.rgba[..., 3] > 100, 2).view(np.uint8),
        cv2.MORPH_CLOSE,
        np.ones((3, 3), np.uint8),
    )
    pieces = [outline(mask[2:-2, 2:-2], preview.grid.transform).simplify(1.1 * pixel_m)]
    pieces += [_sampled_ground(run, cell_m) for run in runs if run.plan.is_sample]
    extent = shapely.union_all([run.mosaic.extent for run in runs])
    seen = shapely.union_all([only_polygons(piece) for piece in pieces]) & extent
    filled = [
        shapely.Polygon(
            part.exterior,
            [hole for hole in part.interiors if shapely.Polygon(hole).area > 25 * pixel_m**2],
        )
        for part in polygon_parts(seen)
    ]
    return only_polygons(shapely.union_all(filled))
