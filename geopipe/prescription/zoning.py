"""Zones that a machine can follow: unions of squares one spreading width across."""

from dataclasses import dataclass

import numpy as np
import shapely

from geopipe.core.types import Array
from geopipe.options.prescribing import MachineOptions
from geopipe.prescription.rates import class_means, group_rates, typical_rate
from geopipe.prescription.squares import Ceilings, Squares

_LEAST_BARE_SHARE = 0.1
_NEAR_BASE_SHARE = 0.85  # from here up, a square could join a class that is above the base rate


@dataclass(frozen=True)
class Machine:
    width_m: float
    least_zone_m2: float
    heading_deg: float = 0.0
    most_rates: int = 5
    rate_step: float | None = None
    least_rate: float = 0.0
    """Above zero."""

    @classmethod
    def of(cls, options: MachineOptions, field: shapely.Geometry) -> Machine:
        return cls(
            options.width,
            options.width**2 if options.min_area is None else options.min_area,
            long_side_heading_deg(field) if options.heading == "auto" else options.heading,
            options.max_rates,
        )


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


def make_zones(
    ground: shapely.Geometry,
    cells: Array,
    rates: Array,
    base_rate: float,
    machine: Machine,
    is_bare: Array | None = None,
    ceilings_on: Ceilings | None = None,
) -> Zones:
    """Polygons that tile `ground`. `rates` are what each cell should get, or NaN.

    A square that is partly on `is_bare` cells gets no more than the base rate. `ceilings_on` gives
    the most that shapes may get.
    """
    squares = Squares.over(ground, machine.width_m, machine.heading_deg)
    is_known, square_m2 = np.isfinite(rates), squares.areas_m2
    values = [
        np.ones(len(rates)),
        rates - base_rate,
        np.zeros(len(rates)) if is_bare is None else is_bare,
    ]
    known_m2, change, bare_m2 = squares.sums(cells[is_known], np.column_stack(values)[is_known])
    # Ground with no estimate counts at the base rate in a square that mostly has one.
    wanted = base_rate + change / square_m2
    is_too_little = wanted < machine.least_rate  # so that no class is spent on such rates
    wanted[is_too_little] = machine.least_rate * (wanted[is_too_little] >= machine.least_rate / 2)
    has_no_crop = (bare_m2 > _LEAST_BARE_SHARE * square_m2) & (
        wanted > _NEAR_BASE_SHARE * base_rate
    )
    wanted[has_no_crop] = base_rate
    is_estimated = (known_m2 >= 0.5 * square_m2) & ~has_no_crop
    unknown_class = machine.most_rates
    classes = unknown_class + has_no_crop.astype(int)
    if is_estimated.any():
        most = max(machine.most_rates - int(not is_estimated.all()), 1)
        classes[is_estimated] = group_rates(
            wanted[is_estimated], square_m2[is_estimated], most, machine.rate_step
        )
    class_rates = class_means(classes, wanted, square_m2)
    class_rates[unknown_class:] = np.nan
    merged = squares.merged(classes, class_rates, base_rate, machine.least_zone_m2, ceilings_on)
    members = (merged.of_pieces == each for each in merged.classes)
    zone_rates = np.array(
        [
            typical_rate(wanted[squares.square_of][own], squares.piece_m2[own], base_rate)
            for own in members
        ]
    )
    zone_rates[merged.classes >= unknown_class] = np.nan
    return Zones(merged.shapes, zone_rates, merged.classes > unknown_class, merged.ceilings)
