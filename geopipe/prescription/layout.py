"""What every prescription starts from: each paddock's terms, the ground that gets nothing, and the rest."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84, reproject
from geopipe.core.geometry import only_polygons
from geopipe.options.prescribing import RateSettings
from geopipe.prescription.amounts import skipped_zones
from geopipe.prescription.attributes import near_misses
from geopipe.prescription.constraints import Constraints
from geopipe.prescription.exclusions import described, excluded_zones, grounds
from geopipe.prescription.fitness import check_column, is_provisional
from geopipe.prescription.paddocks import Paddock, read_paddocks
from geopipe.prescription.products import Dosing
from geopipe.prescription.record import PaddockTerms, Terms
from geopipe.survey.survey import Survey

LEAST_GROUND_M2 = 1e-4
_YEARLY_LOOKING_KG_HA = 100


@dataclass(frozen=True)
class Layout:
    terms: Terms
    spared: list[dict[str, Any]]
    """The zones that are excluded or skipped."""
    open_ground: list[tuple[Paddock, shapely.Geometry]]


def _warnings(paddocks: list[Paddock], fields: gpd.GeoDataFrame) -> list[str]:
    highest = max(paddock.base_rate for paddock in paddocks)
    is_yearly = highest > _YEARLY_LOOKING_KG_HA
    return [
        f"A base rate of {highest:g} kg N/ha looks like a yearly total. It should be for this one dressing."
    ] * is_yearly + [
        f"The boundary's column {heading} was not used." for heading in near_misses(fields.columns)
    ]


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


def lay_out(survey: Survey, options: RateSettings, bounds: Constraints) -> Layout:
    fields = mapped_fields(survey)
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
    spared, open_ground = [], []
    for paddock in paddocks:
        if paddock.rule is None:
            spared += skipped_zones(paddock.name, paddock.ground)
            continue
        spared += excluded_zones(paddock.name, paddock.ground, excluded)
        if (ground := only_polygons(paddock.ground - all_excluded)).area > LEAST_GROUND_M2:
            open_ground.append((paddock, ground))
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
    return Layout(terms, spared, open_ground)
