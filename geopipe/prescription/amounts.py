"""What zones add up to."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.geometry import polygon_parts
from geopipe.core.names import as_counted
from geopipe.core.units import M2_PER_HA
from geopipe.prescription.prescription import Prescription, doses
from geopipe.prescription.products import amount_unit
from geopipe.prescription.rates import Limits, fewest_rates
from geopipe.prescription.reasons import EXCLUDED, NO_ESTIMATE, SKIPPED
from geopipe.prescription.record import Amounts, PrescriptionRecord, Terms


def skipped_zones(field: str, ground: shapely.Geometry) -> list[dict[str, Any]]:
    return [
        {"field": field, "dose": 0.0, "basis": SKIPPED, "reason": SKIPPED, "geometry": part}
        for part in polygon_parts(ground)
    ]


def _spread(zones: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    return zones[~zones["basis"].isin([EXCLUDED, SKIPPED])]


def _mean_rate(zones: gpd.GeoDataFrame, terms: Terms) -> float:
    """Without its map, a spot sprayer must spray all."""
    spread = _spread(zones)
    if terms.spot:
        return float(doses(zones).max())
    return float(np.average(doses(spread), weights=spread["area_ha"])) if len(spread) else 0.0


def _flat_rates(zones: gpd.GeoDataFrame, terms: Terms) -> pd.Series[float]:
    """For each paddock, the one rate nearest its mean that keeps within the limits and the number of rates."""
    options, rows = terms.settings, {}
    for name, own in zones.groupby("field"):
        paddock = terms.paddocks[name]
        base_rate = paddock.base_rate_kg_ha
        limits = Limits(
            0,
            paddock.flat_highest_kg_ha,
            options.step,
            paddock.least_dressing_kg_ha,
            terms.dosing.grain(max(base_rate, *options.rates, 0)),
        )
        rows[name] = (
            base_rate,
            limits.allow(np.array([_mean_rate(own, terms)]), base_rate)[0],
            own["area_ha"].sum(),
            limits.highest,
        )
    table = pd.DataFrame.from_dict(
        rows, "index", columns=["base_rate", "flat", "area_ha", "highest"]
    )
    for _, own in table.groupby("base_rate"):
        mapped = doses(zones)[zones["field"].isin(own.index)].unique()
        table.loc[own.index, "flat"] = fewest_rates(
            np.append(own["flat"], mapped),
            np.append(own["area_ha"], 0 * mapped),
            np.append(own["highest"], mapped),
            max(options.max_rates, len(mapped)),
            fixed=mapped,
        )[: len(own)]
    return table["flat"]


def fallback_dose(zones: gpd.GeoDataFrame, terms: Terms) -> float:
    """For a terminal with no position: one that the map itself uses, and that any ground may get."""
    mean, paddocks = (
        _mean_rate(zones, terms),
        (terms.paddocks[name] for name in set(zones["field"])),
    )
    highest = max(paddock.flat_highest_kg_ha for paddock in paddocks)
    allowed = (dose for dose in doses(_spread(zones)) if dose <= highest + 1e-6)
    return float(min(allowed, key=lambda dose: abs(dose - mean), default=0.0))


def _amounts(zones: gpd.GeoDataFrame, terms: Terms, flat_dose: float) -> Amounts:
    dosing, options, spread = terms.dosing, terms.settings, _spread(zones)
    uniform_doses = spread["field"].map(lambda name: terms.paddocks[name].uniform_rate_kg_ha)
    total = float(doses(zones) @ zones["area_ha"])
    uniform = float((uniform_doses.astype(float) * spread["area_ha"]).sum())
    amounts = Amounts(
        area_ha=zones["area_ha"].sum(),
        no_estimate_ha=zones["area_ha"][zones["basis"] == NO_ESTIMATE].sum(),
        total_n_kg=dosing.nitrogen(total),
        uniform_n_kg=dosing.nitrogen(uniform),
        saving_n_kg=dosing.nitrogen(uniform - total),
        flat_n_kg_ha=dosing.nitrogen(flat_dose),
        fallback_n_kg_ha=dosing.nitrogen(fallback_dose(zones, terms)),
        flat_product_rate=dosing.product_rate(flat_dose),
        total_product=dosing.amount(total),
        saving_product=dosing.amount(uniform - total),
    )
    if terms.spot:
        sprayed_ha = zones["area_ha"][doses(zones) > 0].sum()
        amounts = amounts.but(sprayed_ha=sprayed_ha, sprayed_share=sprayed_ha / amounts.area_ha)
    if "inspect_ha" in zones:
        amounts = amounts.but(inspect_ha=zones["inspect_ha"].sum())
    if options.price is not None:
        price = dosing.cost(1, options.price, options.units)
        amounts = amounts.but(cost=total * price, saving_cost=(uniform - total) * price)
    return amounts


def summarise(zones: gpd.GeoDataFrame, terms: Terms) -> Prescription:
    """Fill in everything that follows from each zone's shape and `dose`."""
    zones = zones.assign(
        n_kg_ha=terms.dosing.nitrogen(zones["dose"]),
        product_rate=terms.dosing.product_rate(zones["dose"]).round(2),
        product_unit=terms.unit,
        area_ha=zones.area / M2_PER_HA,
        provisional=terms.provisional,
    ).sort_values(
        ["field", "dose"],
        kind="stable",
        ignore_index=True,
        key=lambda column: column.map(as_counted) if column.name == "field" else column,
    )
    first = ["field", "n_kg_ha", "product_rate", "product_unit", "area_ha", "basis", "reason"]
    zones = zones[first + [name for name in zones if name not in (*first, "dose")]]
    flat_doses = _flat_rates(zones, terms)
    farm_flat_dose = flat_doses.iloc[(flat_doses - _mean_rate(zones, terms)).abs().argmin()]
    paddocks = {
        name: terms.paddocks[name].given() | _amounts(own, terms, flat_doses[name]).given()
        for name, own in zones.groupby("field", sort=False)
    }
    whole = terms.given() | _amounts(zones, terms, farm_flat_dose).given()
    record = PrescriptionRecord.model_validate(
        whole | {"amount_unit": amount_unit(terms.unit), "paddocks": paddocks}
    )
    return Prescription(zones, record)
