"""From a survey's cells to zones with rates."""

from dataclasses import replace
from datetime import date

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84, reproject
from geopipe.core.geometry import only_polygons
from geopipe.core.overlaps import overlap_sums
from geopipe.core.types import Array
from geopipe.core.units import M2_PER_HA
from geopipe.options.prescribing import RateSettings
from geopipe.prescription.amounts import skipped_zones, summarise
from geopipe.prescription.attributes import near_misses
from geopipe.prescription.constraints import Constraints
from geopipe.prescription.exclusions import described, excluded_zones, grounds
from geopipe.prescription.fitness import check_column, is_provisional
from geopipe.prescription.management_zones import described_zones, divide
from geopipe.prescription.paddock_rates import Zoned, rate_divided, zone_paddock
from geopipe.prescription.paddocks import Paddock, read_paddocks
from geopipe.prescription.prescription import Prescription
from geopipe.prescription.products import Dosing
from geopipe.prescription.rates import fewest_rates
from geopipe.prescription.record import PaddockTerms, Terms
from geopipe.survey.survey import Survey

_YEARLY_LOOKING_KG_HA = 100
_MOST_SCALE = 3.0
_NEARLY_ALL = 0.97
_COARSENING_TRIES = 8
LEAST_GROUND_M2 = 1e-4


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


def _warnings(paddocks: list[Paddock], fields: gpd.GeoDataFrame) -> list[str]:
    highest = max(paddock.base_rate for paddock in paddocks)
    is_yearly = highest > _YEARLY_LOOKING_KG_HA
    return [
        f"A base rate of {highest:g} kg N/ha looks like a yearly total. It should be for this one dressing."
    ] * is_yearly + [
        f"The boundary's column {heading} was not used." for heading in near_misses(fields.columns)
    ]


def _inspect_ha(zones: gpd.GeoDataFrame, zoned: list[Zoned], cells: gpd.GeoDataFrame) -> Array:
    flags = pd.concat([each.rule.needs_inspection(each.cells) for each in zoned])
    flagged = cells.geometry[flags.index[flags]].to_numpy()
    sums = overlap_sums(zones.geometry.to_numpy(), flagged, np.ones((len(flagged), 1)))
    return np.asarray(sums[:, 0] / M2_PER_HA)


def _paddock_terms(paddock: Paddock, excluded: shapely.Geometry) -> PaddockTerms:
    limits, headroom = paddock.limits, paddock.headroom
    uniform = min(paddock.base_rate, limits.highest)
    return PaddockTerms(
        rule=paddock.rule.name if paddock.rule else None,
        base_rate_kg_ha=paddock.base_rate,
        uniform_rate_kg_ha=headroom.mean_within(uniform, excluded) if headroom else uniform,
        highest_rate_kg_ha=limits.highest if np.isfinite(limits.highest) else None,
        even_highest_kg_ha=min(headroom.left_kg_ha.min(), limits.highest) if headroom else None,
        cap_kg_ha=paddock.cap_kg_ha if np.isfinite(paddock.cap_kg_ha) else None,
        least_dressing_kg_ha=limits.spreader_minimum,
        attributes={heading: str(value) for heading, value in paddock.attributes.items()},
    )


def mapped_fields(survey: Survey) -> gpd.GeoDataFrame:
    if survey.cells is None or survey.fields is None:
        raise GeopipeError(
            "This survey has no map, because its photos have no positions. Map it again with `positions`."
        )
    return survey.fields


def prescribe_zones(survey: Survey, options: RateSettings, bounds: Constraints) -> Prescription:
    fields, cells = mapped_fields(survey), survey.main_layer
    day = options.date or date.today()
    dosing, height_cm = Dosing.of(options), survey.summary.cutting_height_cm
    paddocks = [
        replace(each, rule=each.rule and each.rule.at_height(height_cm))
        for each in read_paddocks(fields, options, dosing, bounds.dressings)
    ]
    rules = {(each.rule.name, each.rule.column): each.rule for each in paddocks if each.rule}
    if not rules:
        raise GeopipeError("Every field is marked skip, so there is nothing to prescribe.")
    latitude = reproject(fields.geometry.iloc[0].centroid, fields.crs, WGS84).y
    for rule in {paddock.rule for paddock in paddocks if paddock.rule}:
        rule.check_date(day, latitude)
        check_column(rule, survey)
    excluded = grounds(bounds.exclusions)
    all_excluded = shapely.union_all(list(excluded.values()))
    cells_of = dict(list(cells.groupby("field")))
    rows, open_ground = [], {}
    for paddock in paddocks:
        if paddock.rule is None:
            rows += skipped_zones(paddock.name, paddock.ground)
            continue
        rows += excluded_zones(paddock.name, paddock.ground, excluded)
        if (ground := only_polygons(paddock.ground - all_excluded)).area > LEAST_GROUND_M2:
            open_ground[paddock.name] = ground
    to_divide = {
        each.name: (each.ground, open_ground[each.name])
        for each in paddocks
        if each.rule and each.rule.is_zoned and each.name in open_ground
    }
    divided = divide(to_divide, cells, options) if to_divide else {}
    zoned = [
        rate_divided(each, divided[each.name], cells[:0], options)
        if each.name in divided
        else zone_paddock(each, open_ground[each.name], cells_of.get(each.name, cells[:0]), options)
        for each in paddocks
        if each.name in open_ground
    ]
    # The user's own rates are never thinned out; zero and the base rate may join them.
    most = max(options.max_rates, len(options.rates) + 2) if divided else options.max_rates
    scale, has_zero = 1.0, bool(rows)
    if options.total_product:
        scale = _scale_for_total(zoned, options.total_product / dosing.amount(1), most, has_zero)
    for each, rates in zip(zoned, _farm_rates(zoned, scale, most, has_zero), strict=True):
        rows += each.rows(rates, scale)
    zones = gpd.GeoDataFrame(rows, crs=fields.crs)
    if any(each.rule.inspect for each in zoned):
        zones["inspect_ha"] = _inspect_ha(zones, zoned, cells)
    terms = Terms(
        options=options.but(date=day).stored(),
        product=dosing.product,
        unit=dosing.unit,
        rules={rule.name: rule for rule in rules.values()},
        paddocks={paddock.name: _paddock_terms(paddock, all_excluded) for paddock in paddocks},
        exclusions=described(bounds.exclusions),
        farm=bounds.farm,
        provisional=any(is_provisional(column, survey.summary) for _, column in rules),
        warnings=[] if options.unit else _warnings(paddocks, fields),
    )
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
