"""The plants, rows and gaps of one tile of ground, for mosaics and photos alike."""

from dataclasses import dataclass

import numpy as np
import shapely

from geopipe.core.types import Array
from geopipe.measures.stand.crops import Crop
from geopipe.measures.stand.row_analysis import RowAnalysis, analyse_rows, clip_lines, rows_and_gaps

HALO_M = 0.5
"""Neighbouring ground that helps to find a tile's rows."""

POINT_SUMS = {
    "plants": 0,
    "weeds": 0,
    "counted_plants": 0,
    "row_plants": 0,
    "row_spacing": 1,
    "steps": 0,
    "step_m": 1,
    "step_m2": 2,
    "stocked_m2": 2,
}


def labels_of(is_crop: Array) -> Array:
    return np.where(is_crop, "crop", "weed")


@dataclass(frozen=True)
class PlantTile:
    """Arrays hold the tile's own plants, not those of its halo."""

    status: str
    spacing_m: float
    points_m: Array
    is_crop: Array
    on_row_m: Array
    """Each crop plant moved sideways onto its row."""
    sums: Array
    """(plant, `POINT_SUMS`)."""
    rows: Array
    gaps: Array


def _clipped(lines: Array, ground: shapely.Geometry, origin_m: Array) -> Array:
    parts = shapely.get_parts(clip_lines(lines, ground))
    return np.asarray(
        shapely.transform(parts[shapely.length(parts) > 0.01], lambda points: points + origin_m)
    )


def _sums(analysis: RowAnalysis, spacing_m: float, gap_m: float) -> Array:
    in_row = np.isfinite(analysis.number)
    step_m = np.nan_to_num(analysis.step_m)
    spacing = np.where(in_row, spacing_m, 0)
    # The row from a plant to the next is stocked unless it is a gap. A row's last plant gets the usual.
    has_step = np.isfinite(analysis.step_m)
    stocked_m = np.where(step_m < gap_m, step_m, 0)
    stocked_m[~has_step] = stocked_m.sum() / max(has_step.sum(), 1)
    return np.column_stack(
        [
            analysis.is_crop,
            ~analysis.is_crop,
            analysis.is_crop,
            in_row,
            spacing,
            has_step,
            step_m,
            step_m**2,
            stocked_m * spacing,
        ]
    )


def analyse_tile(
    points_m: Array,
    crop_probability: Array,
    is_own: Array,
    own: shapely.Geometry,
    window: shapely.Geometry,
    crop: Crop,
) -> PlantTile:
    """`own` and `window` are the ground that was seen in the tile, and in it with its halo."""
    origin_m = points_m.mean(axis=0) if len(points_m) else np.zeros(2)
    own, window = shapely.transform([own, window], lambda points: points - origin_m)
    analysis = analyse_rows(points_m - origin_m, crop_probability, crop)
    rows = analysis.rows
    spacing_m = rows.spacing_m if rows else np.nan
    lines, gaps = rows_and_gaps(analysis, window, crop.gap_m)
    return PlantTile(
        status=analysis.status,
        spacing_m=spacing_m,
        points_m=points_m[is_own],
        is_crop=analysis.is_crop[is_own],
        on_row_m=(rows.place(analysis.number, analysis.along_m) + origin_m if rows else points_m)[
            is_own
        ],
        sums=_sums(analysis, spacing_m, crop.gap_m)[is_own],
        rows=_clipped(lines, own, origin_m),
        gaps=_clipped(gaps, own, origin_m),
    )
