"""Zones that a machine can follow: unions of squares one spreading width across."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from geopipe.core.errors import GeopipeError
from geopipe.core.geometry import polygon_parts
from geopipe.core.overlaps import is_box, overlap_sums
from geopipe.core.types import Array
from geopipe.prescription.rates import class_means, group_rates, typical_rate
from geopipe.survey.cells import squares_over

MAX_SQUARES = 400_000
_LEAST_BORDER_M = 1e-4
_LEAST_BARE_SHARE = 0.1
_NEAR_BASE_SHARE = 0.85  # from here up, a square could join a class that is above the base rate
_WHOLE = 0.999


@dataclass(frozen=True)
class Machine:
    width_m: float
    least_zone_m2: float
    heading_deg: float = 0.0
    most_rates: int = 5
    rate_step: float | None = None
    least_rate: float = 0.0
    """Above zero."""


@dataclass(frozen=True)
class Zones:
    shapes: Array
    rates: Array
    """Means of the wanted rates, before any limit. NaN marks ground that gets the base rate."""
    has_no_crop: Array
    """Whether that is for want of a crop, and not of an estimate."""
    ceilings: Array
    """The most that all of each zone may get."""


def long_side_heading_deg(ground: shapely.Geometry) -> float:
    sides = np.diff(shapely.get_coordinates(shapely.oriented_envelope(ground))[:3], axis=0)
    east, north = sides[np.linalg.norm(sides, axis=1).argmax()]
    return float(np.degrees(np.arctan2(east, north)) % 180)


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


def make_zones(
    ground: shapely.Geometry,
    cells: Array,
    rates: Array,
    base_rate: float,
    machine: Machine,
    is_bare: Array | None = None,
    ceilings_on: Callable[[Array], Array] | None = None,
) -> Zones:
    """Polygons that tile `ground`. `rates` are what each cell should get, or NaN.

    A square that is partly on `is_bare` cells gets no more than the base rate. `ceilings_on` gives
    the most that shapes may get.
    """
    if ground.area / machine.width_m**2 > MAX_SQUARES:
        raise GeopipeError(
            f"A width of {machine.width_m:g} m cuts this field into over {MAX_SQUARES:,} squares, the limit. Give `width` in metres."
        )
    origin, zero = np.array(ground.bounds[:2]), np.zeros(2)
    turned = shapely.make_valid(_turned(np.array([ground]), machine.heading_deg, -origin, zero)[0])
    corner = np.array(turned.bounds[:2])  # passes start at the field's edge
    pieces = polygon_parts(
        squares_over(shapely.transform(turned, lambda points: points - corner), machine.width_m)[1]
    )
    borders = _borders(pieces)
    _, unit_of = np.unique(_hosts(pieces, borders, machine.width_m), return_inverse=True)
    is_known = np.isfinite(rates)
    on_ground = _turned(pieces, -machine.heading_deg, corner, origin)
    sums = overlap_sums(
        on_ground,
        cells[is_known],
        np.column_stack(
            [
                np.ones(len(rates)),
                rates - base_rate,
                np.zeros(len(rates)) if is_bare is None else is_bare,
            ]
        )[is_known],
    )
    areas_m2 = shapely.area(pieces)
    unit_m2, known_m2, change, bare_m2 = (
        np.bincount(unit_of, column) for column in (areas_m2, *sums.T)
    )
    # Ground with no estimate counts at the base rate in a square that mostly has one.
    wanted = base_rate + change / unit_m2
    is_too_little = wanted < machine.least_rate  # so that no class is spent on such rates
    wanted[is_too_little] = machine.least_rate * (wanted[is_too_little] >= machine.least_rate / 2)
    has_no_crop = (bare_m2 > _LEAST_BARE_SHARE * unit_m2) & (wanted > _NEAR_BASE_SHARE * base_rate)
    wanted[has_no_crop] = base_rate
    is_estimated = (known_m2 >= 0.5 * unit_m2) & ~has_no_crop
    unknown_class = machine.most_rates
    classes = unknown_class + has_no_crop.astype(int)
    if is_estimated.any():
        most = max(machine.most_rates - int(not is_estimated.all()), 1)
        classes[is_estimated] = group_rates(
            wanted[is_estimated], unit_m2[is_estimated], most, machine.rate_step
        )
    class_rates = class_means(classes, wanted, unit_m2)
    class_rates[unknown_class:] = np.nan
    unit_ceilings = np.full(len(unit_m2), np.inf)
    if ceilings_on:
        np.minimum.at(unit_ceilings, unit_of, ceilings_on(on_ground))
    # A class is split by its ceilings, so that full ground holds back only itself.
    kinds, kind_of = _pairs(classes, unit_ceilings)
    kind_rates = np.minimum(class_rates[kinds[:, 0].astype(int)], kinds[:, 1])
    one, other, _ = borders
    kind_of = _absorb_small(
        kind_of[unit_of], kind_rates, areas_m2, one, other, machine.least_zone_m2, base_rate
    )
    is_alike = kind_of[one] == kind_of[other]
    zone_of = _components(len(pieces), one[is_alike], other[is_alike])
    zone_ceilings = np.full(zone_of.max() + 1, np.inf)
    np.minimum.at(zone_ceilings, zone_of, unit_ceilings[unit_of])
    classes = kinds[kind_of, 0]
    used, used_of = _pairs(classes, zone_ceilings[zone_of])
    shapes = np.array([shapely.union_all(pieces[used_of == each]) for each in range(len(used))])
    zone_rates = np.array(
        [
            typical_rate(wanted[unit_of][classes == each], areas_m2[classes == each], base_rate)
            for each in used[:, 0]
        ]
    )
    zone_rates[used[:, 0] >= unknown_class] = np.nan
    return Zones(
        shapely.make_valid(_turned(shapes, -machine.heading_deg, corner, origin)),
        zone_rates,
        used[:, 0] > unknown_class,
        used[:, 1],
    )
