"""From a survey's cells to zones with rates."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.overlaps import overlap_sums
from geopipe.core.types import Array
from geopipe.core.units import M2_PER_HA
from geopipe.options.prescribing import RateSettings
from geopipe.prescription.amounts import summarise
from geopipe.prescription.constraints import Constraints
from geopipe.prescription.layout import lay_out
from geopipe.prescription.management_zones import described_zones, divide
from geopipe.prescription.paddock_rates import Zoned, rate_divided, zone_paddock
from geopipe.prescription.prescription import Prescription
from geopipe.prescription.rates import fewest_rates
from geopipe.survey.survey import Survey

_MOST_SCALE = 3.0
_NEARLY_ALL = 0.97
_COARSENING_TRIES = 8


def _farm_rates(zoned: list[Zoned], scale: float, most: int, has_zero: bool) -> list[Array]:
    """Paddocks of one base rate share one short list of rates, and so one legend."""
    rates = [each.rates(scale) for each in zoned]
    for base_rate in {each.paddock.base_rate for each in zoned}:
        members = [index for index, each in enumerate(zoned) if each.paddock.base_rate == base_rate]
        counts = [len(rates[index]) for index in members]
        own = np.concatenate([rates[index] for index in members])
        shared = fewest_rates(
            own,
            shapely.area(np.concatenate([zoned[index].zones.shapes for index in members])),
            np.concatenate([zoned[index].highest for index in members]),
            most - (has_zero and 0 not in own),
            fixed=(0, base_rate, *zoned[members[0]].rule.rates),
        )
        for index, part in zip(members, np.split(shared, np.cumsum(counts)[:-1]), strict=True):
            rates[index] = part
    return rates


def _scale_for_total(zoned: list[Zoned], dose_ha: float, most: int, has_zero: bool) -> float:
    """The factor on the rule's pattern that uses as much of `dose_ha` as the limits and steps allow."""

    def used(scale: float) -> float:
        pairs = zip(zoned, _farm_rates(zoned, scale, most, has_zero), strict=True)
        return (
            sum(float(rates @ shapely.area(each.zones.shapes)) for each, rates in pairs) / M2_PER_HA
        )

    low, high = 0.0, _MOST_SCALE
    if used(low) > dose_ha:
        raise GeopipeError(
            "`total_product` is less than `min_rate` and the ground with no estimate need. Raise it."
        )
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if used(middle) <= dose_ha else (low, middle)
    return low


def _inspect_ha(zones: gpd.GeoDataFrame, zoned: list[Zoned], cells: gpd.GeoDataFrame) -> Array:
    flags = pd.concat([each.rule.needs_inspection(each.cells) for each in zoned])
    flagged = cells.geometry[flags.index[flags]].to_numpy()
    sums = overlap_sums(zones.geometry.to_numpy(), flagged, np.ones((len(flagged), 1)))
    return np.asarray(sums[:, 0] / M2_PER_HA)


def prescribe_zones(survey: Survey, options: RateSettings, bounds: Constraints) -> Prescription:
    layout, cells = lay_out(survey, options, bounds), survey.main_layer
    rows, terms, cells_of = list(layout.spared), layout.terms, dict(list(cells.groupby("field")))
    to_divide = {
        each.name: (each.ground, ground)
        for each, ground in layout.open_ground
        if each.rule and each.rule.is_zoned
    }
    divided = divide(to_divide, cells, options) if to_divide else {}
    zoned = [
        rate_divided(each, divided[each.name], cells[:0], options)
        if each.name in divided
        else zone_paddock(each, ground, cells_of.get(each.name, cells[:0]), options)
        for each, ground in layout.open_ground
    ]
    # The user's own rates are never thinned out; zero and the base rate may join them.
    most = max(options.max_rates, len(options.rates) + 2) if divided else options.max_rates
    scale, has_zero = 1.0, bool(rows)
    if options.total_product:
        scale = _scale_for_total(
            zoned, options.total_product / terms.dosing.amount(1), most, has_zero
        )
    for each, rates in zip(zoned, _farm_rates(zoned, scale, most, has_zero), strict=True):
        rows += each.rows(rates, scale)
    zones = gpd.GeoDataFrame(rows, crs=cells.crs)
    if any(each.rule.inspect for each in zoned):
        zones["inspect_ha"] = _inspect_ha(zones, zoned, cells)
    if divided:
        terms = terms.but(zone_classes=described_zones(divided, options))
    prescription = summarise(zones, terms)
    if prescription.record.total_product < _NEARLY_ALL * (options.total_product or 0):
        return prescription.warned(
            "The rule and the limits on rates leave part of the product unused."
        )
    return prescription


def within_polygon_limit(
    survey: Survey, options: RateSettings, bounds: Constraints, most: int | None
) -> Prescription:
    prescription = prescribe_zones(survey, options, bounds)
    for _ in range(_COARSENING_TRIES):
        if most is None or prescription.zones.groupby("field").size().max() <= most:
            break
        options = options.but(min_area=2 * max(options.min_area or 0, options.width**2))
        prescription = prescribe_zones(survey, options, bounds).warned(
            f"The smallest zone was raised to {options.min_area:,.0f} m², to keep within the terminal's {most:,} polygons."
        )
    return prescription
