"""From a survey's cells to zones with rates."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84, reproject
from geopipe.core.geometry import only_polygons, polygon_parts
from geopipe.core.overlaps import overlap_sums
from geopipe.core.types import Array
from geopipe.core.units import M2_PER_HA
from geopipe.prescription.exclusions import excluded_ground
from geopipe.prescription.options import PrescribeOptions
from geopipe.prescription.paddocks import Paddock, read_paddocks
from geopipe.prescription.products import Product, find_product
from geopipe.prescription.rates import group_rates, typical_rate
from geopipe.prescription.rules import Rule
from geopipe.prescription.totals import (
    EXCLUDED,
    NO_ESTIMATE,
    RULE,
    SKIPPED,
    Prescription,
    summarise,
)
from geopipe.prescription.zoning import (
    Machine,
    Zones,
    long_side_heading_deg,
    make_zones,
)
from geopipe.survey.survey import Survey
from geopipe.survey.withheld import reasons_of

_YEARLY_LOOKING_KG_HA = 100
_MOST_WITHHELD = 0.5
_MOST_SCALE = 3.0
_NEARLY_ALL = 0.97
_LEAST_GROUND_M2 = 1e-4


@dataclass(frozen=True)
class _Zoned:
    paddock: Paddock
    zones: Zones

    def rates(self, scale: float) -> Array:
        base_rate = self.paddock.base_rate
        return self.paddock.limits.allow(
            np.nan_to_num(scale * self.zones.rates, nan=base_rate), base_rate
        )


def _check(rule: Rule, survey: Survey, options: PrescribeOptions, latitude: float) -> None:
    rule.check_date(options.date, latitude)
    cells = survey.main_layer
    if rule.column not in cells or not pd.api.types.is_numeric_dtype(cells[rule.column]):
        raise GeopipeError(
            f"The rule {rule.name} needs {rule.column}, which this survey lacks. Map its --measure first, or choose another rule or --column."
        )
    for name, found in survey.summary.get("withheld", {}).items():
        if rule.column in found["columns"] and found["share"] > _MOST_WITHHELD:
            raise GeopipeError(
                f"The {name} model gave no number for {found['share']:.0%} of what it saw ({reasons_of(found)}), so there is too little to prescribe from. "
                "Check the scale, and map only pasture, with --boundary."
            )
    height_cm = survey.summary.get("cutting_height_cm")
    if rule.column.startswith("dm_") and rule.cutting_height_cm not in (None, height_cm):
        raise GeopipeError(
            f"The rule {rule.name} is for dry matter cut at {rule.cutting_height_cm:g} cm, but the survey's is at {height_cm:g} cm. Use a rule, or calibrate, at one height."
        )


def _known_step(paddock: Paddock, options: PrescribeOptions) -> float | None:
    """None where the rates will be scaled before they are rounded."""
    return None if options.total_product else paddock.limits.step


def _zone(
    paddock: Paddock,
    ground: shapely.Geometry,
    cells: gpd.GeoDataFrame,
    options: PrescribeOptions,
    most_rates: int,
) -> _Zoned:
    rule = paddock.rule
    assert rule is not None
    values = cells[rule.column].to_numpy(float)
    sd = (
        cells[f"{rule.column}_sd"].to_numpy(float)
        if f"{rule.column}_sd" in cells
        else np.zeros(len(cells))
    )
    rates = rule.rates_kg_ha(values, sd, paddock.base_rate)
    if options.total_product is None:  # so that no class is spent on rates that a limit will level
        rates = rates.clip(
            min(paddock.limits.lowest, paddock.limits.highest), paddock.limits.highest
        )
    machine = Machine(
        width_m=options.width_m,
        least_zone_m2=options.width_m**2 if options.min_area_m2 is None else options.min_area_m2,
        heading_deg=long_side_heading_deg(paddock.ground)
        if options.heading == "auto"
        else options.heading,
        most_rates=most_rates,
        rate_step=_known_step(paddock, options),
    )
    return _Zoned(
        paddock, make_zones(ground, cells.geometry.to_numpy(), rates, paddock.base_rate, machine)
    )


def _sharing_rates(zoned: list[_Zoned], most: int, options: PrescribeOptions) -> list[_Zoned]:
    """Paddocks with the same base rate and limits use one set of rates, and so one legend."""
    alike: dict[object, list[int]] = {}
    for index, each in enumerate(zoned):
        alike.setdefault((each.paddock.base_rate, each.paddock.limits), []).append(index)
    shared = list(zoned)
    for members in (members for members in alike.values() if len(members) > 1):
        parts = [zoned[index].zones for index in members]
        rates = np.concatenate([zones.rates for zones in parts])
        areas_m2 = shapely.area(np.concatenate([zones.shapes for zones in parts]))
        known = np.flatnonzero(np.isfinite(rates))
        room = max(most - (len(known) < len(rates)), 1)
        if len(np.unique(rates[known].round())) <= room:
            continue
        step = _known_step(zoned[members[0]].paddock, options)
        classes = group_rates(rates[known], areas_m2[known], room, step, tolerance=0)
        for same in (known[classes == each] for each in np.unique(classes)):
            rates[same] = typical_rate(
                rates[same], areas_m2[same], zoned[members[0]].paddock.base_rate
            )
        ends = np.cumsum([len(zones.rates) for zones in parts])[:-1]
        for index, zones, own in zip(members, parts, np.split(rates, ends), strict=True):
            shared[index] = replace(zoned[index], zones=Zones(zones.shapes, own))
    return shared


def _rates_for_total(zoned: list[_Zoned], n_kg: float) -> list[Array]:
    """The rule's pattern, scaled to use as much of `n_kg` as the limits and steps allow."""

    def used_kg(scale: float) -> float:
        return (
            sum(float(each.rates(scale) @ shapely.area(each.zones.shapes)) for each in zoned)
            / M2_PER_HA
        )

    low, high = 0.0, _MOST_SCALE
    if used_kg(low) > n_kg:
        raise GeopipeError(
            "--total-product is less than --min-rate and the ground with no estimate need. Raise it."
        )
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if used_kg(middle) <= n_kg else (low, middle)
    return [each.rates(low) for each in zoned]


def _rows(each: _Zoned, rates: Array) -> list[dict[str, Any]]:
    classes = pd.DataFrame(
        {"n_kg_ha": rates, "basis": np.where(np.isnan(each.zones.rates), NO_ESTIMATE, RULE)}
    )
    return [
        {"field": each.paddock.name, "n_kg_ha": rate, "basis": basis, "geometry": part}
        for (rate, basis), members in classes.groupby(["n_kg_ha", "basis"]).indices.items()
        for part in polygon_parts(shapely.union_all(each.zones.shapes[members]))
    ]


def _warnings(paddocks: list[Paddock]) -> list[str]:
    highest = max(paddock.base_rate for paddock in paddocks)
    is_yearly = highest > _YEARLY_LOOKING_KG_HA
    return [
        f"A base rate of {highest:g} kg N/ha looks like a yearly total. It should be for this one dressing."
    ] * is_yearly


def product_of(options: PrescribeOptions) -> Product:
    return find_product(options.product, options.n_percent, options.density_kg_l)


def prescribe_zones(survey: Survey, options: PrescribeOptions) -> Prescription:
    if survey.cells is None or survey.fields is None:
        raise GeopipeError(
            "This survey has no map, because its photos have no positions. Map it again with --positions."
        )
    product = product_of(options)
    unit = product.rate_unit(options.units == "us")
    crs, farm = survey.fields.crs, survey.fields.union_all()
    paddocks = read_paddocks(survey.fields, options, product.n_kg_ha(options.spreader_min, unit))
    rules = {paddock.rule.name: paddock.rule for paddock in paddocks if paddock.rule}
    if not rules:
        raise GeopipeError("Every field is marked skip, so there is nothing to prescribe.")
    for paddock in paddocks:
        if paddock.rule:
            _check(paddock.rule, survey, options, reproject(farm.centroid, crs, WGS84).bounds[1])
    excluded = excluded_ground(options, farm, crs)
    cells_of = dict(list(survey.cells.groupby("field")))
    rows, zoned = [], []
    for paddock in paddocks:
        spared = polygon_parts(paddock.ground & excluded if paddock.rule else paddock.ground)
        rows += [
            {
                "field": paddock.name,
                "n_kg_ha": 0.0,
                "basis": EXCLUDED if paddock.rule else SKIPPED,
                "geometry": part,
            }
            for part in spared
        ]
        ground = only_polygons(paddock.ground - excluded)
        if paddock.rule and ground.area > _LEAST_GROUND_M2:
            cells = cells_of.get(paddock.name, survey.cells[:0])
            zoned.append(
                _zone(paddock, ground, cells, options, options.max_rates - bool(len(spared)))
            )
    zoned = _sharing_rates(zoned, options.max_rates - bool(rows), options)
    if options.total_product:
        all_rates = _rates_for_total(zoned, options.total_product / product.amount(1, unit))
    else:
        all_rates = [each.rates(1) for each in zoned]
    rows += [
        row for each, rates in zip(zoned, all_rates, strict=True) for row in _rows(each, rates)
    ]
    zones = gpd.GeoDataFrame(rows, crs=crs)
    if any(rule.inspect for rule in rules.values()):
        flags = pd.concat(
            [
                each.paddock.rule.needs_inspection(cells_of[each.paddock.name])
                for each in zoned
                if each.paddock.rule
            ]
        )
        flagged = survey.cells.geometry[flags.index[flags]].to_numpy()
        zones["inspect_ha"] = (
            overlap_sums(zones.geometry.to_numpy(), flagged, np.ones((len(flagged), 1)))[:, 0]
            / M2_PER_HA
        )
    modelled = {rule.column.replace("plants_ft2", "plants_m2") for rule in rules.values()} & set(
        survey.summary["errors"]
    )
    record: dict[str, Any] = {
        "options": options.model_dump(mode="json"),
        "product": asdict(product),
        "unit": unit,
        "rules": {name: rule.model_dump(mode="json") for name, rule in rules.items()},
        "paddocks": {
            paddock.name: {
                "rule": paddock.rule and paddock.rule.name,
                "base_rate_kg_ha": paddock.base_rate,
                "uniform_rate_kg_ha": min(paddock.base_rate, paddock.limits.highest),
                "highest_rate_kg_ha": paddock.limits.highest
                if np.isfinite(paddock.limits.highest)
                else None,
            }
            for paddock in paddocks
        },
        "provisional": bool(modelled - set(survey.summary.get("calibration", {}))),
        "warnings": _warnings(paddocks),
    }
    prescription = summarise(zones, record)
    if (
        options.total_product
        and prescription.record["total_product"] < _NEARLY_ALL * options.total_product
    ):
        record["warnings"].append(
            "The rule, limits and steps leave part of --total-product unused."
        )
    return prescription
