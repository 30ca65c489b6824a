"""The same colours for a value in QGIS, the web map and the report."""

from collections.abc import Iterable

import numpy as np

from geopipe.core.quantities import RAMPS, Quantity
from geopipe.core.types import Array
from geopipe.measures.registry import quantity


def value_range(values: Array, shown: Quantity) -> tuple[float, float]:
    """The span that the ramp covers: all but the extremes, and never too narrow to label."""
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, [1, 99]) if len(known) else (0, 0)
    step = 10.0**-shown.decimals
    if shown.ramp == "change":  # so that no change is its middle
        most = max(np.ceil(max(-low, high) / step), 3) * step
        return float(-most), float(most)
    low = max(min(np.floor(low / step) * step, shown.high - 6 * step), shown.low)
    return float(low), float(max(np.ceil(high / step) * step, low + 6 * step))


def colour_at(shown: Quantity, share: float) -> str:
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in RAMPS[shown.ramp]])
    rgb = (round(np.interp(share, np.linspace(0, 1, len(stops)), channel)) for channel in stops.T)
    return f"#{bytes(rgb).hex()}"


def zone_colours(doses: Iterable[float]) -> dict[float, str]:
    """By rank, so that close rates can still be told apart."""
    rates = sorted(set(doses))
    shares = np.linspace(0, 1, len(rates)) if len(rates) > 1 else [0.6 * (rates[0] > 0)]
    return {
        rate: colour_at(quantity("n_kg_ha"), share)
        for rate, share in zip(rates, shares, strict=True)
    }
