"""A field as the squares that a machine can follow, one spreading width across, and their unions."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from geopipe.core.errors import GeopipeError
from geopipe.core.geometry import polygon_parts
from geopipe.core.overlaps import is_box, overlap_sums
from geopipe.core.types import Array
from geopipe.survey.cells import squares_over

MAX_SQUARES = 400_000
_LEAST_BORDER_M = 1e-4
_WHOLE = 0.999

Ceilings = Callable[[Array], Array]
"""Gives the most that each of some shapes may get."""


def _borders(pieces: Array) -> tuple[Array, Array, Array]:
    """Each pair of pieces that share an edge, both ways round, and the edge's length."""
    one, other = shapely.STRtree(pieces).query(pieces)
    bounds = shapely.bounds(pieces)
    length_m = (
        np.minimum(bounds[one, 2:], bounds[other, 2:])
        - np.maximum(bounds[one, :2], bounds[other, :2])
    ).max(axis=1)
    is_square = is_box(pieces)
    is_ragged = ~(is_square[one] & is_square[other]) & (one != other)
    length_m[is_ragged] = shapely.length(
        shapely.intersection(pieces[one[is_ragged]], pieces[other[is_ragged]])
    )
    touches = (one != other) & (length_m > _LEAST_BORDER_M)
    return one[touches], other[touches], length_m[touches]


def _hosts(pieces: Array, borders: tuple[Array, Array, Array], width_m: float) -> Array:
    """For each piece, the one whose rate it takes: a part-square at the edge joins a whole one."""
    one, other, length_m = borders
    count = len(pieces)
    hosts = np.where(shapely.area(pieces) > _WHOLE * width_m**2, np.arange(count), -1)
    order = np.argsort(length_m, kind="stable")

    def attach(rounds: int) -> None:
        for _ in range(rounds):
            open_borders = order[(hosts[one[order]] < 0) & (hosts[other[order]] >= 0)]
            if not len(open_borders):
                return
            hosts[one[open_borders]] = hosts[
                other[open_borders]
            ]  # the longest border comes last, and wins

    attach(4)
    # Where the field itself is narrower than the machine, a full width's length of it stands alone.
    bounds = shapely.bounds(pieces)
    is_long = (bounds[:, 2:] - bounds[:, :2]).max(axis=1) > _WHOLE * width_m
    for piece in np.argsort(-shapely.area(pieces), kind="stable"):
        if hosts[piece] < 0 and is_long[piece]:
            hosts[piece] = piece
            beside = other[one == piece]
            beside = beside[
                (hosts[beside] < 0) & (shapely.area(pieces[beside]) < 0.5 * pieces[piece].area)
            ]
            hosts[beside] = piece
    attach(count)
    is_alone = (hosts[one] < 0) & (hosts[other] < 0)
    return np.where(hosts < 0, count + _components(count, one[is_alone], other[is_alone]), hosts)


def _components(count: int, one: Array, other: Array) -> Array:
    graph = coo_array((np.ones(len(one), bool), (one, other)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1])


def _absorb_small(
    classes: Array,
    class_rates: Array,
    areas_m2: Array,
    one: Array,
    other: Array,
    least_m2: float,
    base_rate: float,
) -> Array:
    """Each zone below `least_m2`, smallest first, joins the neighbour nearest to it in rate.

    A class whose rate is NaN gets the base rate. It mixes with the others only where it must.
    """
    alike = classes[one] == classes[other]
    zone_of = _components(len(classes), one[alike], other[alike])
    zone_m2 = np.bincount(zone_of, areas_m2)
    zone_class = np.zeros(len(zone_m2), int)
    zone_class[zone_of] = classes
    neighbours: list[set[int]] = [set() for _ in zone_m2]
    for a, b in zip(zone_of[one[~alike]].tolist(), zone_of[other[~alike]].tolist(), strict=True):
        neighbours[a].add(b)
    joined = np.arange(len(zone_m2))
    waiting = sorted((area, zone) for zone, area in enumerate(zone_m2))
    while waiting and waiting[0][0] < _WHOLE * least_m2:
        area, zone = heapq.heappop(waiting)
        if joined[zone] != zone or area != zone_m2[zone] or not neighbours[zone]:
            continue
        near = sorted(neighbours[zone])
        own, others = class_rates[zone_class[zone]], class_rates[zone_class[near]]
        gaps = np.abs(np.nan_to_num(others, nan=base_rate) - np.nan_to_num(own, nan=base_rate))
        host = near[np.lexsort((gaps, np.isnan(others) != np.isnan(own)))[0]]
        joined[zone] = host
        zone_m2[host] += area
        for each in near:
            neighbours[each].discard(zone)
            if each != host:
                neighbours[each].add(host)
                neighbours[host].add(each)
        heapq.heappush(waiting, (zone_m2[host], host))
    while (joined[joined] != joined).any():
        joined = joined[joined]
    return np.asarray(zone_class[joined[zone_of]])


def _pairs(classes: Array, ceilings: Array) -> tuple[Array, Array]:
    """Each distinct (class, ceiling), and which of them each place has."""
    levels, level_of = np.unique(ceilings, return_inverse=True)
    codes, code_of = np.unique(classes * len(levels) + level_of, return_inverse=True)
    return np.column_stack([codes // len(levels), levels[codes.astype(int) % len(levels)]]), code_of


def _turned(geometry: Array, degrees: float, before: Array, after: Array) -> Array:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.asarray(
        shapely.transform(
            geometry, lambda points: (points + before) @ np.array([[cos, sin], [-sin, cos]]) + after
        )
    )


class Merged(NamedTuple):
    """One entry for each class and ceiling."""

    shapes: Array
    classes: Array
    ceilings: Array
    of_pieces: Array
    """The class that each piece ended in."""


@dataclass(frozen=True)
class Squares:
    """A part-square at the edge is a piece of the whole one beside it."""

    pieces: Array
    """Turned upright, so that their edges are exact."""
    square_of: Array
    borders: tuple[Array, Array, Array]
    turn_back: Callable[[Array], Array]

    @classmethod
    def over(cls, ground: shapely.Geometry, width_m: float, heading_deg: float) -> Squares:
        if ground.area / width_m**2 > MAX_SQUARES:
            raise GeopipeError(
                f"A width of {width_m:g} m cuts this field into over {MAX_SQUARES:,} squares, the limit. Give `width` in metres."
            )
        origin, zero = np.array(ground.bounds[:2]), np.zeros(2)
        turned = shapely.make_valid(_turned(np.array([ground]), heading_deg, -origin, zero)[0])
        corner = np.array(turned.bounds[:2])  # passes start at the field's edge
        pieces = polygon_parts(
            squares_over(shapely.transform(turned, lambda points: points - corner), width_m)[1]
        )
        borders = _borders(pieces)
        _, square_of = np.unique(_hosts(pieces, borders, width_m), return_inverse=True)
        return cls(
            pieces, square_of, borders, lambda shapes: _turned(shapes, -heading_deg, corner, origin)
        )

    @cached_property
    def _on_ground(self) -> Array:
        return self.turn_back(self.pieces)

    @cached_property
    def piece_m2(self) -> Array:
        return np.asarray(shapely.area(self.pieces))

    @cached_property
    def areas_m2(self) -> Array:
        return np.bincount(self.square_of, self.piece_m2)

    def sums(self, cells: Array, values: Array) -> list[Array]:
        """For each column of the cells' `values`, its sum over each square's area."""
        sums = overlap_sums(self._on_ground, cells, values)
        return [np.bincount(self.square_of, column) for column in sums.T]

    def merged(
        self,
        classes: Array,
        class_rates: Array,
        base_rate: float,
        least_m2: float,
        ceilings_on: Ceilings | None,
    ) -> Merged:
        """`classes` are of the squares. A class whose rate is NaN gets the base rate."""
        ceilings = np.full(len(classes), np.inf)
        if ceilings_on:
            np.minimum.at(ceilings, self.square_of, ceilings_on(self._on_ground))
        # A class is split by its ceilings, so that full ground holds back only itself.
        kinds, kind_of = _pairs(classes, ceilings)
        kind_rates = np.minimum(class_rates[kinds[:, 0].astype(int)], kinds[:, 1])
        one, other, _ = self.borders
        kind_of = _absorb_small(
            kind_of[self.square_of], kind_rates, self.piece_m2, one, other, least_m2, base_rate
        )
        is_alike = kind_of[one] == kind_of[other]
        zone_of = _components(len(self.pieces), one[is_alike], other[is_alike])
        zone_ceilings = np.full(zone_of.max() + 1, np.inf)
        np.minimum.at(zone_ceilings, zone_of, ceilings[self.square_of])
        of_pieces = kinds[kind_of, 0].astype(int)
        used, used_of = _pairs(of_pieces, zone_ceilings[zone_of])
        shapes = np.array(
            [shapely.union_all(self.pieces[used_of == each]) for each in range(len(used))]
        )
        return Merged(
            shapely.make_valid(self.turn_back(shapes)),
            used[:, 0].astype(int),
            used[:, 1],
            of_pieces,
        )
