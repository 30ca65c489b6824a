"""A prescription, and what it adds up to."""

import math
import re
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.geometry import polygon_parts
from geopipe.core.units import KG_PER_LB, M2_PER_HA
from geopipe.prescription.products import Product, amount_unit
from geopipe.prescription.rates import Limits, fewest_rates
from geopipe.prescription.reasons import EXCLUDED, NO_ESTIMATE, SKIPPED

_TON_KG = {"metric": 1000.0, "us": 2000 * KG_PER_LB}


@dataclass(frozen=True)
class Prescription:
    zones: gpd.GeoDataFrame
    record: dict[str, Any]
    """As under `prescription` in `summary.json`."""

    @property
    def product(self) -> Product:
        return Product(**self.record["product"])

    def tasks(self) -> list[tuple[str, gpd.GeoDataFrame]]:
        """The name and zones of each paddock that is to be spread."""
        groups = self.zones.groupby("field", sort=False)
        return [(name, zones) for name, zones in groups if (zones["basis"] != SKIPPED).any()]


def skipped_zones(field: str, ground: shapely.Geometry) -> list[dict[str, Any]]:
    return [
        {"field": field, "n_kg_ha": 0.0, "basis": SKIPPED, "reason": SKIPPED, "geometry": part}
        for part in polygon_parts(ground)
    ]


def _as_counted(name: str) -> str:
    """Sorts P2 before P10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()) + "\0" + name


def _spread(zones: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    return zones[~zones["basis"].isin([EXCLUDED, SKIPPED])]


def _mean_rate(zones: gpd.GeoDataFrame) -> float:
    spread = _spread(zones)
    return float(np.average(spread["n_kg_ha"], weights=spread["area_ha"])) if len(spread) else 0.0


def _flat_rates(zones: gpd.GeoDataFrame, record: dict[str, Any]) -> "pd.Series[float]":
    """For each paddock, the one rate nearest its mean that keeps within the limits and the number of rates."""
    options, rows = record["options"], {}
    for name, own in zones.groupby("field"):
        paddock = record["paddocks"][name]
        base_rate, highest = paddock["base_rate_kg_ha"], paddock["highest_rate_kg_ha"]
        limits = Limits(
            0,
            math.inf if highest is None else highest,
            options["step"],
            paddock.get("least_dressing_kg_ha", 0),
        )
        rows[name] = (
            base_rate,
            limits.allow(np.array([_mean_rate(own)]), base_rate)[0],
            own["area_ha"].sum(),
            limits.highest,
        )
    table = pd.DataFrame.from_dict(
        rows, "index", columns=["base_rate", "flat", "area_ha", "highest"]
    )
    for _, own in table.groupby("base_rate"):
        mapped = zones["n_kg_ha"][zones["field"].isin(own.index)].unique()
        table.loc[own.index, "flat"] = fewest_rates(
            np.append(own["flat"], mapped),
            np.append(own["area_ha"], 0 * mapped),
            np.append(own["highest"], mapped),
            max(options["max_rates"], len(mapped)),
            fixed=mapped,
        )[: len(own)]
    return table["flat"]


def _totals(zones: gpd.GeoDataFrame, record: dict[str, Any], flat_rate: float) -> dict[str, Any]:
    product, unit, options = Product(**record["product"]), record["unit"], record["options"]
    spread = _spread(zones)
    uniform_rates = spread["field"].map(lambda name: record["paddocks"][name]["uniform_rate_kg_ha"])
    n_kg = float(zones["n_kg_ha"] @ zones["area_ha"])
    uniform_n_kg = float((uniform_rates.astype(float) * spread["area_ha"]).sum())
    mean_rate = _mean_rate(zones)
    totals = {
        "area_ha": float(zones["area_ha"].sum()),
        "no_estimate_ha": float(zones["area_ha"][zones["basis"] == NO_ESTIMATE].sum()),
        "total_n_kg": n_kg,
        "uniform_n_kg": uniform_n_kg,
        "saving_n_kg": uniform_n_kg - n_kg,
        "flat_n_kg_ha": flat_rate,
        # For a terminal with no position: a rate that the map itself uses, so within every limit.
        "fallback_n_kg_ha": min(
            spread["n_kg_ha"], key=lambda rate: abs(rate - mean_rate), default=0.0
        ),
        "flat_product_rate": product.rate(flat_rate, unit),
        "total_product": product.amount(n_kg, unit),
        "saving_product": product.amount(uniform_n_kg - n_kg, unit),
    }
    if "inspect_ha" in zones:
        totals["inspect_ha"] = float(zones["inspect_ha"].sum())
    if options["price"] is not None:
        price_per_kg_n = options["price"] / _TON_KG[options["units"]] / (product.n_percent / 100)
        totals |= {
            "cost": n_kg * price_per_kg_n,
            "saving_cost": (uniform_n_kg - n_kg) * price_per_kg_n,
        }
    return totals


def summarise(zones: gpd.GeoDataFrame, record: dict[str, Any]) -> Prescription:
    """Fill in everything that follows from each zone's shape and `n_kg_ha`."""
    zones = zones.assign(
        product_rate=Product(**record["product"]).rate(zones["n_kg_ha"], record["unit"]).round(2),
        product_unit=record["unit"],
        area_ha=zones.area / M2_PER_HA,
        provisional=record["provisional"],
    )
    first = ["field", "n_kg_ha", "product_rate", "product_unit", "area_ha", "basis", "reason"]
    zones = zones[first + [name for name in zones if name not in first]].sort_values(
        ["field", "n_kg_ha"],
        kind="stable",
        ignore_index=True,
        key=lambda column: column.map(_as_counted) if column.name == "field" else column,
    )
    flat_rates = _flat_rates(zones, record)
    farm_flat_rate = flat_rates.iloc[(flat_rates - _mean_rate(zones)).abs().argmin()]
    paddocks = {
        name: record["paddocks"][name] | _totals(own, record, flat_rates[name])
        for name, own in zones.groupby("field", sort=False)
    }
    return Prescription(
        zones,
        record
        | _totals(zones, record, farm_flat_rate)
        | {"amount_unit": amount_unit(record["unit"]), "paddocks": paddocks},
    )
