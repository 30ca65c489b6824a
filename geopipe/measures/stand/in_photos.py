"""Plant density in one photo, free of how many rows happen to fall in the frame."""

from collections import Counter

import numpy as np
import shapely

from geopipe.core.types import Array
from geopipe.measures.findings import PhotoTally
from geopipe.measures.stand.crops import Crop
from geopipe.measures.stand.row_finding import FOUND
from geopipe.measures.stand.tiles import HALO_M, POINT_SUMS, analyse_tile, labels_of

_TILE_M = 4.0
_EDGE_M = 0.04  # a row nearer the edge than this has some of its plants outside the frame


def count_photo(
    points_m: Array,
    crop_probability: Array,
    size_m: tuple[float, float],
    seen: shapely.Geometry,
    crop: Crop,
) -> PhotoTally:
    """Where there are rows, the area counted is their length times their spacing."""
    inner = seen.buffer(-_EDGE_M, join_style="mitre")
    counts = np.maximum(np.divide(size_m, _TILE_M).round(), 1).astype(int)
    tile_m = size_m / counts
    homes = np.clip(points_m // tile_m, 0, counts - 1)
    is_crop = np.zeros(len(points_m), bool)
    totals, counted_plants, counted_m2 = np.zeros(len(POINT_SUMS)), 0.0, 0.0
    statuses: Counter[str] = Counter()
    for place in np.ndindex(*counts):
        low, high = place * tile_m, (np.array(place) + 1) * tile_m
        box, wide = shapely.box(*low, *high), shapely.box(*low - HALO_M, *high + HALO_M)
        near = np.flatnonzero(shapely.intersects_xy(wide, *points_m.T))
        is_own = (homes[near] == place).all(axis=1)
        tile = analyse_tile(
            points_m[near], crop_probability[near], is_own, box & inner, wide & seen, crop
        )
        is_crop[near[is_own]] = tile.is_crop
        totals += tile.sums.sum(axis=0)
        statuses[tile.status] += 1
        if len(tile.rows):
            counted_plants += shapely.intersects_xy(inner, *tile.on_row_m[tile.is_crop].T).sum()
            counted_m2 += shapely.length(tile.rows).sum() * tile.spacing_m
        else:
            counted_plants += tile.is_crop.sum()
            counted_m2 += (box & seen).area
    sums = dict(zip(POINT_SUMS, totals, strict=True)) | {
        "counted_plants": counted_plants,
        "counted_m2": counted_m2,
    }
    return PhotoTally(
        labels_of(is_crop), sums, FOUND if statuses[FOUND] else statuses.most_common(1)[0][0]
    )
