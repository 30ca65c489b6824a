"""What each paddock is to get, from the options and the boundary's own attributes."""

import math
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.options.prescribing import SPOT, RateSettings
from geopipe.prescription.attributes import Attributes, recognise
from geopipe.prescription.headroom import Headroom
from geopipe.prescription.products import FINEST_DOSE, Dosing
from geopipe.prescription.rates import Limits
from geopipe.prescription.reasons import CAP, MAX_RATE
from geopipe.prescription.rules import Rule, load_rule

_FEWEST_SEEDS_HA = 1000
LEAST_DRESSING_KG_HA = 9.0
"""The lowest rate of nitrogen that advisers give."""


@dataclass(frozen=True)
class Paddock:
    name: str
    ground: shapely.Geometry
    rule: Rule | None
    """None for a paddock that is skipped."""
    base_rate: float
    limits: Limits
    limited_by: str
    """Which limit sets `limits.highest`."""
    attributes: dict[str, Any]
    """Those that were used, by their headings."""
    cap_kg_ha: float = math.inf
    """The yearly cap, less what its attributes say was spread besides the ledger."""
    headroom: Headroom | None = None
    """Where earlier dressings have left some ground less room than `limits.highest`."""


def _rule(name: str, options: RateSettings) -> Rule:
    rule = load_rule(name, options.column if name == options.rule else None)
    if rule.feed and options.unit:
        raise GeopipeError(f"The rule {rule.name} works out nitrogen. Leave out `unit`.")
    if rule.is_spot != (name.casefold() == SPOT) or rule.is_spot != bool(options.target):
        raise GeopipeError('`target` goes with `rule="spot"`, given by that name.')
    if rule.is_zoned and not options.rates:
        raise GeopipeError(f"The rule {rule.name} needs `rates`.")
    if name == options.rule and not rule.is_zoned and (options.rates or options.zones):
        raise GeopipeError('`rates` and `zones` go with `rule="zones"`.')
    return rule.model_copy(update={"rates": options.rates}) if rule.is_zoned else rule


def _paddock(
    name: str,
    ground: shapely.Geometry,
    attributes: Attributes,
    options: RateSettings,
    dosing: Dosing,
    dressings: gpd.GeoDataFrame | None,
) -> Paddock:
    base_rate = min(attributes.rates("base_rate"), default=options.base_rate)
    if attributes.is_skipped or base_rate == 0:
        return Paddock(name, ground, None, 0, Limits(highest=0), CAP, attributes.given)
    if (rule_name := attributes.rule or options.rule) is None:
        raise GeopipeError(f"Field {name} has no rule. Give `rule`; `geopipe rules` lists them.")
    rule = _rule(rule_name, options)
    if base_rate is None and rule.is_zoned:
        base_rate = rule.rates[(len(rule.rates) - 1) // 2]
    if base_rate is None:
        raise GeopipeError(
            f"Field {name} has no base rate. Give `base_rate`: the {dosing.dose_unit} that this one dressing would be if spread evenly."
        )

    def stricter(key: str) -> float:
        option = getattr(options, key)
        return min([math.inf if option is None else option, *attributes.rates(key)])

    cap = stricter("yearly_cap") - sum(attributes.rates("slurry_n"))
    own_cap = cap - max(attributes.rates("n_applied"), default=0)
    headroom = Headroom.of(ground, own_cap, dressings)
    left = max(min(cap - options.n_applied, float(headroom.left_kg_ha.max())), 0)
    most = stricter("max_rate")
    if options.spreader_min is None:  # unless the user's own rates are lower still
        usual = 0 if options.unit else LEAST_DRESSING_KG_HA
        least = min(usual, most, *filter(None, [base_rate, options.min_rate, *rule.rates]))
    else:
        least = dosing.dose(options.spreader_min)
    is_exact = rule.is_zoned and not options.total_product
    grain = FINEST_DOSE if is_exact else dosing.grain(max(base_rate, *rule.rates, 0))
    return Paddock(
        name,
        ground,
        rule,
        base_rate,
        Limits(options.min_rate, min(left, most), options.step, least, grain),
        CAP if left <= most else MAX_RATE,
        attributes.given,
        own_cap,
        None if headroom.is_even else headroom,
    )


def _check_rates(options: RateSettings, dosing: Dosing) -> None:
    if options.unit and (options.yearly_cap is not None or options.n_applied):
        raise GeopipeError(
            "`yearly_cap` and `n_applied` count nitrogen, which a product with `unit` is not. Limit it with `max_rate`."
        )
    for name, rates in (("base_rate", [options.base_rate or 0]), ("rates", options.rates)):
        for rate in filter(None, rates):
            if rate > dosing.most:
                raise GeopipeError(
                    f"`{name}`: over {dosing.label(round(dosing.most))} is too much. Check it against `unit`."
                )
            if dosing.kind == "count" and dosing.metric_rate(rate) < _FEWEST_SEEDS_HA:
                raise GeopipeError(
                    f"`{name}`: {dosing.label(rate)} is too little. Write thousands with no separator, and check `unit`."
                )
            if options.unit and not math.isclose(rate, round(rate, 2), rel_tol=0.002):
                raise GeopipeError(
                    f"`{name}`: the tractor's files hold two decimals, too few for {dosing.label(rate)}. Round it, or give a smaller `unit`."
                )


def read_paddocks(
    fields: gpd.GeoDataFrame,
    options: RateSettings,
    dosing: Dosing,
    dressings: gpd.GeoDataFrame | None,
) -> list[Paddock]:
    """An attribute overrides the rule and the base rate. Of two limits, the stricter holds."""
    if options.max_rate is not None and options.min_rate > options.max_rate:
        raise GeopipeError("`min_rate` is above `max_rate`. Exchange them.")
    _check_rates(options, dosing)
    meanings = recognise(fields.columns, bool(dosing.product.n_percent))
    return [
        _paddock(
            row["field"],
            row["geometry"],
            Attributes(row["field"], row, meanings),
            options,
            dosing,
            dressings,
        )
        for row in fields.to_dict("records")
    ]
