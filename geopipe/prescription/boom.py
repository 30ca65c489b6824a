"""A sprayer's sections along its passes, each of them on or off."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio import features
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import Delaunay

from geopipe.core.errors import GeopipeError
from geopipe.core.geometry import polygon_parts
from geopipe.core.types import Array

MOST_CELLS = 100_000_000
_OFF_TILE_M = 100.0  # one polygon with thousands of holes is slow in every program


@dataclass(frozen=True)
class Boom:
    """A lattice with a column for each section's track. Passes start at the field's edge."""

    transform: Affine
    shape: tuple[int, int]
    cell_m: tuple[float, float]
    """Across, and along."""

    @classmethod
    def over(
        cls, ground: shapely.Geometry, cell_m: tuple[float, float], heading_deg: float
    ) -> Boom:
        turn = Affine.translation(*ground.bounds[:2]) @ Affine.rotation(-heading_deg)
        corners = np.column_stack(~turn @ tuple(shapely.get_coordinates(ground).T))
        columns, rows = np.ceil(np.ptp(corners, axis=0) / cell_m - 1e-6).astype(int).tolist()
        if rows * columns > MOST_CELLS:
            raise GeopipeError(
                f"Sections of {cell_m[0]:g} m cut this field into over {MOST_CELLS:,} cells, the limit. Give a larger `width`."
            )
        transform = turn @ Affine.translation(*corners.min(axis=0)) @ Affine.scale(*cell_m)
        return cls(transform, (rows, columns), cell_m)

    def touching(self, shape: shapely.Geometry) -> Array:
        if shape.is_empty:
            return np.zeros(self.shape, bool)
        burnt = features.rasterize(
            [shape], self.shape, transform=self.transform, all_touched=True, dtype="uint8"
        )
        return np.asarray(burnt, bool)

    def mark_discs(self, edges: Array, centres_m: Array, radius_m: float) -> None:
        """Adds 1 to `edges` where each row enters a disc, and takes 1 where it has left."""
        (across_m, along_m), (rows, columns) = self.cell_m, self.shape
        x, y = ~self.transform @ tuple(centres_m.T)
        reach = int(np.ceil(radius_m / along_m))
        for step in range(-reach, reach + 1):
            row = np.floor(y).astype(int) + step
            apart_m = along_m * np.maximum(np.maximum(row - y, y - row - 1), 0)
            is_in = (apart_m < radius_m) & (row >= 0) & (row < rows)
            half = np.sqrt(radius_m**2 - apart_m[is_in] ** 2) / across_m
            for column, sign in ((np.floor(x[is_in] - half), 1), (np.ceil(x[is_in] + half), -1)):
                np.add.at(edges, (row[is_in], column.clip(0, columns).astype(int)), sign)

    def polygons(self, is_on: Array, ground: shapely.Geometry) -> tuple[Array, Array]:
        """They tile `ground`. Returns whether each is on, too."""
        tiles = (
            np.arange(count) * side_m // _OFF_TILE_M % 2
            for count, side_m in zip(self.shape, self.cell_m[::-1], strict=True)
        )
        down, across = (each.astype(np.uint8) for each in tiles)
        labels = np.where(is_on, np.uint8(2), down[:, None] ^ across)
        found = list(features.shapes(labels, transform=self.transform))
        shapes = np.array([shapely.geometry.shape(shape) for shape, _ in found])
        shapely.prepare(ground)
        is_cut = ~shapely.covers(ground, shapes)
        shapes[is_cut] = shapely.intersection(shapely.make_valid(shapes[is_cut]), ground)
        parts, owners = shapely.get_parts(shapes, return_index=True)
        pieces = [polygon_parts(part) if part.geom_type != "Polygon" else [part] for part in parts]
        owners = np.repeat(owners, list(map(len, pieces)))
        parts = np.array([piece for each in pieces for piece in each], object)
        has_area = shapely.area(parts) > 1e-8
        return parts[has_area], np.array([label == 2 for _, label in found])[owners[has_area]]


def _shortest_links(points_m: Array) -> Array:
    """The pairs of points that join them all by the least length, the shortest first."""
    if len(points_m) < 4:
        one, other = np.triu_indices(len(points_m), 1)
    else:
        triangles = Delaunay(points_m, qhull_options="QJ").simplices
        pairs = np.sort(np.column_stack([triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()]))
        one, other = np.unique(pairs, axis=0).T
    lengths_m = np.linalg.norm(points_m[one] - points_m[other], axis=1)
    tree = minimum_spanning_tree(
        coo_array((lengths_m, (one, other)), shape=(len(points_m),) * 2)
    ).tocoo()
    return np.asarray(np.column_stack([tree.row, tree.col])[np.argsort(tree.data)])


def joined(is_on: Array, cell_m: tuple[float, float], most: int) -> Array:
    """With at most `most` patches, and as many islands within them. Nothing is ever turned off."""
    marks = is_on.astype(np.uint8)
    count, labels, _, middles = cv2.connectedComponentsWithStats(marks, connectivity=4)
    if count - 1 > most:  # the nearest are linked, by a track one cell wide
        cells = np.argwhere(is_on)[:, ::-1]
        owners = labels[is_on].astype(int)
        order = np.lexsort((np.abs(cells - middles[owners]).sum(axis=1), owners))
        hubs = cells[order[np.unique(owners[order], return_index=True)[1]]]
        for one, other in _shortest_links(hubs * cell_m)[: count - 1 - most]:
            cv2.line(marks, hubs[one].tolist(), hubs[other].tolist(), (1,), lineType=cv2.LINE_4)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(1 - marks, connectivity=4)
    smallest = 1 + np.argsort(stats[1:, cv2.CC_STAT_AREA])[: max(count - 1 - most, 0)]
    return np.asarray((marks > 0) | np.isin(labels, smallest))
