"""Once rows are known: which plants are weeds, how evenly the crop stands, and where it has gaps."""

from dataclasses import dataclass

import numpy as np
import shapely

from geopipe.core.overlaps import is_box
from geopipe.core.types import Array
from geopipe.measures.findings import CONFIRMED
from geopipe.measures.stand.crops import Crop
from geopipe.measures.stand.row_finding import Rows, find_rows, planted_rows

_OFF_ROW_SHARE = 0.25  # of the row spacing
_LEAST_OFF_ROW_M = 0.05
_MOST_OFF_ROW_SHARE = 0.3
_VERTEX_EVERY_M = 0.75


@dataclass(frozen=True)
class RowAnalysis:
    status: str
    rows: Rows | None
    planted: Array
    """Where the rows that stand out lie, as `Rows.number` counts."""
    is_crop: Array
    """This and the rest have one entry for each point that was given."""
    number: Array
    """The plant's row; NaN for a weed, or where there are no rows."""
    along_m: Array
    step_m: Array
    """To the next plant in the row."""


def _all_rows(planted: Array, low: float, high: float) -> Array:
    """With the thin or missed rows between the planted ones, and beyond them from `low` to `high`."""
    ranks = np.concatenate([[0], np.diff(planted).round().clip(1).cumsum()])
    between = np.interp(np.arange(ranks[-1]), ranks, planted)
    before = planted[0] - np.arange(np.ceil(planted[0] - low), 0, -1)
    after = planted[-1] + np.arange(max(np.ceil(high - planted[-1]), 0) + 1)
    return np.concatenate([before, between, after])


def _fits_locally(points_m: Array, is_off: Array) -> Array:
    """False in any square metre where so many plants miss the rows that the rows must be wrong."""
    squares = (points_m - points_m.min(axis=0)).astype(int)
    square = squares[:, 0] * (squares[:, 1].max() + 1) + squares[:, 1]
    off, count = np.bincount(square, is_off)[square], np.bincount(square)[square]
    return np.asarray((off <= _MOST_OFF_ROW_SHARE * count) | (count < 15))


def analyse_rows(points_m: Array, crop_probability: Array, crop: Crop) -> RowAnalysis:
    """Points are in metres from the middle of their window."""
    is_crop = crop_probability >= crop.least_crop_probability
    rows, status = find_rows(points_m[is_crop])
    unknown = np.full(len(points_m), np.nan)
    if rows is None:
        return RowAnalysis(status, None, np.empty(0), is_crop, unknown, unknown, unknown)
    exact = rows.number(points_m)
    planted = planted_rows(exact[is_crop])
    every = _all_rows(planted, exact.min(), exact.max())
    nearest = every[np.searchsorted((every[1:] + every[:-1]) / 2, exact)]
    is_off = np.abs(exact - nearest) > max(_OFF_ROW_SHARE, _LEAST_OFF_ROW_M / rows.spacing_m)
    is_crop &= ~(is_off & _fits_locally(points_m, is_off & is_crop)) | (
        crop_probability == CONFIRMED
    )
    number = np.where(is_crop, nearest, np.nan)
    along_m = rows.along_across(points_m)[0]
    order = np.lexsort((along_m, number))
    step_m = unknown.copy()
    step_m[order[:-1]] = np.where(np.diff(number[order]) == 0, np.diff(along_m[order]), np.nan)
    return RowAnalysis(status, rows, planted, is_crop, number, along_m, step_m)


def _lines(rows: Rows, numbers: Array, starts_m: Array, ends_m: Array) -> Array:
    vertices = int(np.max(ends_m - starts_m, initial=0) / _VERTEX_EVERY_M) + 2
    along_m = np.linspace(starts_m, ends_m, vertices, axis=1)
    return np.asarray(shapely.linestrings(rows.place(numbers[:, None], along_m)))


def rows_and_gaps(
    analysis: RowAnalysis, window: shapely.Geometry, gap_m: float
) -> tuple[Array, Array]:
    """Lines right across the window, and their stretches in it that hold no plant for `gap_m`."""
    rows = analysis.rows
    if rows is None or window.is_empty:
        return np.empty(0, object), np.empty(0, object)
    corners_m = shapely.get_coordinates(window.envelope)
    span, reach_m = rows.number(corners_m), rows.along_across(corners_m)[0]
    every = _all_rows(analysis.planted, span.min(), span.max())
    starts_m, ends_m = np.full_like(every, reach_m.min()), np.full_like(every, reach_m.max())
    number = np.concatenate([analysis.number[analysis.is_crop], every, every])
    along_m = np.concatenate([analysis.along_m[analysis.is_crop], starts_m, ends_m])
    order = np.lexsort((along_m, number))
    number, along_m = number[order], along_m[order]
    before = np.flatnonzero((np.diff(number) == 0) & (np.diff(along_m) >= gap_m))
    gaps = (
        _lines(rows, number[before], along_m[before], along_m[before + 1])
        if len(before)
        else np.empty(0, object)
    )
    gaps = shapely.get_parts(clip_lines(gaps, window))
    return _lines(rows, every, starts_m, ends_m), gaps[shapely.length(gaps) >= gap_m]


def clip_lines(lines: Array, ground: shapely.Geometry) -> Array:
    """Most tiles are whole rectangles, which clip many times faster."""
    return np.asarray(
        shapely.clip_by_rect(lines, *ground.bounds)
        if is_box(ground)
        else shapely.intersection(lines, ground)
    )
