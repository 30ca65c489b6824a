"""Where to take photos."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from geopipe.core.errors import GeopipeError
from geopipe.core.notes import note
from geopipe.core.types import Array

MAX_PHOTOS = 5000
_EDGE_M = 4.0  # gateways, hedges and troughs are not the paddock
_LEAST_PER_FIELD = 3
_ROUNDS = 12


def _far_apart(tree: KDTree, count: int) -> list[int]:
    """Each is the point furthest from those before it."""
    chosen, distance = [0], np.full(tree.n, np.inf)
    for _ in range(count - 1):
        last = tree.data[chosen[-1]]
        near = np.array(tree.query_ball_point(last, distance[chosen[-1]]))
        distance[near] = np.minimum(distance[near], np.linalg.norm(tree.data[near] - last, axis=1))
        chosen.append(int(distance.argmax()))
    return chosen


def _even_centres(features: Array, centres: Array) -> Array:
    """K-means through a tree: the libraries' try every point against every centre."""
    for _ in range(_ROUNDS):
        means = pd.DataFrame(features).groupby(KDTree(centres).query(features)[1]).mean()
        centres[means.index] = means
    return centres


def _spread(points_m: Array, looks: Array, count: int) -> Array:
    """Indices of `count` points that between them cover both the ground and its looks."""
    if len(points_m) <= count:
        return np.arange(len(points_m))
    spacing_m = np.sqrt(np.prod(np.ptp(points_m, axis=0) + 1) / count)
    features = np.hstack(
        [
            (points_m - points_m.mean(axis=0)) / spacing_m,
            0.5 * looks / max(np.sqrt(looks.shape[1]), 1),
        ]
    )
    tree = KDTree(features)
    centres = _even_centres(features, features[_far_apart(tree, count)])
    chosen: dict[int, None] = {}
    for near in tree.query(centres, k=list(range(1, min(len(features), 20) + 1)))[1]:
        chosen[next(index for index in near if index not in chosen)] = None
    return np.array(list(chosen))


def _walking_order(points_m: Array, lane_m: float) -> Array:
    lane = ((points_m[:, 1] - points_m[:, 1].min()) // lane_m).astype(int)
    return np.lexsort((np.where(lane % 2, -1, 1) * points_m[:, 0], lane))


def photo_points(
    fields: gpd.GeoDataFrame, cells: gpd.GeoDataFrame, looks: Array, count: int
) -> gpd.GeoDataFrame:
    """`count` points, shared among the fields by area. `looks` is (cell, covariate)."""
    least = _LEAST_PER_FIELD
    if count < least * len(fields):
        count = least * len(fields)
        note(f"{count} points were planned, since each field needs {least}.")
    if count > MAX_PHOTOS:
        raise GeopipeError(
            f"A plan takes up to {MAX_PHOTOS:,} photos, not {count:,}. Plan fewer, or fewer fields."
        )
    ends = (
        (fields.area.cumsum() / fields.area.sum() * (count - least * len(fields)))
        .round()
        .astype(int)
    )
    centres_m = shapely.get_coordinates(cells.representative_point())
    parts = []
    for name, ground, share in zip(
        fields["field"], fields.geometry, least + np.diff(ends, prepend=0), strict=True
    ):
        own = np.flatnonzero(cells["field"] == name)
        inner = own[shapely.contains_xy(ground.buffer(-_EDGE_M), *centres_m[own].T)]
        own = inner if len(inner) >= share else own
        points_m = centres_m[own[_spread(centres_m[own], np.nan_to_num(looks[own]), share)]]
        points_m = points_m[_walking_order(points_m, 1.5 * np.sqrt(ground.area / share))]
        parts.append(
            gpd.GeoDataFrame(
                {"field": [name] * len(points_m)}, geometry=shapely.points(points_m), crs=fields.crs
            )
        )
    points = pd.concat(parts, ignore_index=True)
    points.insert(
        0, "name", [f"P{number:0{len(str(count))}d}" for number in range(1, len(points) + 1)]
    )
    return points
