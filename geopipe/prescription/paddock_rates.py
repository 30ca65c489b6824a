"""One paddock's zones, and the rates that they get within its limits."""

import math
from dataclasses import dataclass, replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.geometry import polygon_parts
from geopipe.core.types import Array
from geopipe.options.prescribing import RateSettings
from geopipe.prescription import reasons
from geopipe.prescription.management_zones import Divided
from geopipe.prescription.paddocks import Paddock
from geopipe.prescription.rates import Limits
from geopipe.prescription.relative import has_no_crop, keeping_total
from geopipe.prescription.rules import Rule
from geopipe.prescription.squares import Ceilings
from geopipe.prescription.zoning import Machine, Zones, make_zones


@dataclass(frozen=True)
class Zoned:
    paddock: Paddock
    rule: Rule
    cells: gpd.GeoDataFrame
    zones: Zones
    limits: Limits
    """The paddock's, or with a fixed total and no maximum rate, the rule's own highest."""

    @property
    def highest(self) -> Array:
        return np.asarray(np.minimum(self.zones.ceilings, self.limits.highest))

    def wanted(self, scale: float) -> Array:
        return np.nan_to_num(scale * self.zones.rates, nan=self.paddock.base_rate)

    def rates(self, scale: float) -> Array:
        wanted, rates = self.wanted(scale), np.empty(len(self.highest))
        for highest in set(self.highest):
            own, limits = self.highest == highest, replace(self.limits, highest=highest)
            rates[own] = limits.allow(wanted[own], self.paddock.base_rate)
        return rates

    def rows(self, rates: Array, scale: float) -> list[dict[str, Any]]:
        """A row for each polygon, with the reason for its rate."""
        wanted, limits, is_empty = self.wanted(scale), self.paddock.limits, self.zones.has_no_crop
        is_unknown = np.isnan(self.zones.rates) & ~is_empty
        could_be_more = limits.highest < max(scale, 1) * self.rule.highest_kg_ha(
            self.paddock.base_rate
        )
        is_lowest = (rates > 0) & (
            wanted <= max(limits.lowest, limits.spreader_minimum - limits.grain / 2)
        )
        causes, names = zip(
            (self.zones.ceilings < np.minimum(wanted, self.limits.highest), reasons.CAP),
            (could_be_more & (wanted >= limits.highest - 1e-6), self.paddock.limited_by),
            (is_unknown, reasons.NO_ESTIMATE),
            (is_empty, reasons.NO_CROP),
            (is_lowest, reasons.MIN_RATE),
            strict=True,
        )
        classes = pd.DataFrame(
            {
                "dose": rates,
                "basis": np.where(is_unknown, reasons.NO_ESTIMATE, reasons.RULE),
                "reason": np.select(list(map(np.asarray, causes)), np.array(names), reasons.RULE),
            }
        )
        return [
            {"field": self.paddock.name, **dict(zip(classes, key, strict=True)), "geometry": part}
            for key, members in classes.groupby(list(classes)).indices.items()
            for part in polygon_parts(shapely.union_all(self.zones.shapes[members]))
        ]


def _limits(paddock: Paddock, rule: Rule, options: RateSettings) -> Limits:
    limits = paddock.limits
    if (
        options.total_product is None
        or paddock.limited_by == reasons.MAX_RATE
        or options.max_rate is not None
    ):
        return limits
    most = max(rule.highest_kg_ha(paddock.base_rate), limits.lowest)
    return replace(limits, highest=min(limits.highest, most))


def _ceilings(
    paddock: Paddock, rule: Rule, limits: Limits, options: RateSettings
) -> Ceilings | None:
    """Room that the rule could never use would only split zones."""
    if not (headroom := paddock.headroom):
        return None
    useful = max(rule.highest_kg_ha(paddock.base_rate), limits.lowest, limits.spreader_minimum)
    useful = limits.highest if options.total_product else useful + (limits.step or 1)
    return replace(headroom, left_kg_ha=headroom.left_kg_ha.clip(0, useful)).least_on


def rate_divided(
    paddock: Paddock, divided: Divided, cells: gpd.GeoDataFrame, options: RateSettings
) -> Zoned:
    """With the user's own rate for each zone."""
    rule = paddock.rule
    assert rule is not None
    limits, rates = _limits(paddock, rule, options), np.array(rule.rates)
    merged = divided.merged(rates, paddock.base_rate, _ceilings(paddock, rule, limits, options))
    own_rates = np.append(rates, np.nan)[merged.classes]
    zones = Zones(merged.shapes, own_rates, np.zeros(len(own_rates), bool), merged.ceilings)
    return Zoned(paddock, rule, cells, zones, limits)


def zone_paddock(
    paddock: Paddock, ground: shapely.Geometry, cells: gpd.GeoDataFrame, options: RateSettings
) -> Zoned:
    """`ground` is the paddock without its exclusions."""
    rule, base_rate = paddock.rule, paddock.base_rate
    assert rule is not None
    limits, values = _limits(paddock, rule, options), cells[rule.column].to_numpy(float)
    sd = np.zeros(len(cells)) + np.asarray(cells.get(f"{rule.column}_sd", 0), float)
    is_bare = has_no_crop(cells) if rule.relative else np.zeros(len(cells), bool)
    typical = ~is_bare
    if rule.relative and ground.area < paddock.ground.area - 1:
        typical &= cells.representative_point().intersects(ground).to_numpy()
    rates, machine = (
        rule.rates_kg_ha(values, sd, base_rate, typical),
        Machine.of(options, paddock.ground),
    )
    if options.total_product is None:  # so that no class is spent on rates that a limit will level
        rates = rates.clip(min(limits.lowest, limits.highest), limits.highest)
        least_rate = min(limits.spreader_minimum, limits.highest)
        machine = replace(machine, rate_step=limits.step, least_rate=least_rate)
    shapes, ceilings_on = cells.geometry.to_numpy(), _ceilings(paddock, rule, limits, options)
    zones = make_zones(ground, shapes, rates, base_rate, machine, is_bare, ceilings_on)
    if rule.relative:
        level = min(base_rate, math.inf if options.total_product else limits.highest)
        shares = [share for _, share in rule.points] or [1]
        kept = keeping_total(
            zones.rates, shapely.area(zones.shapes), level, min(shares) < 1 < max(shares)
        )
        zones = replace(zones, rates=kept)
    return Zoned(paddock, rule, cells, zones, limits)
