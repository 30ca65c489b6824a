"""Every measure, and the columns and layers that they declare. Nothing else needs to name one."""

import pkgutil
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache
from importlib import import_module

import pandas as pd

from geopipe import measures
from geopipe.core.quantities import CHANGE, CHANGED, Quantity, share
from geopipe.core.records import Record
from geopipe.measures.declarations import Layer
from geopipe.measures.measure import Measure

_kinds: dict[str, type[Measure]] = {}
_COMMON = {
    "observed_m2": Quantity("Observed area", "m²", 0, ramp="blue", is_count=True),
    "withheld": Quantity("Why there is no estimate"),
    "n_kg_ha": Quantity("Nitrogen rate", "kg N/ha", 0, ramp="blue", decimals=0),
    "product_rate": Quantity("Product rate", "in the product unit", 0, ramp="blue", decimals=1),
    "inspect_ha": Quantity("To inspect for reseeding", "ha", 0),
    "length_m": Quantity("Length", "m", 0),
    "gap_m": Quantity("Row length in gaps", "m", 0),
    "gsd_m": Quantity("Pixel size", "m", 0),
    "area_ha": Quantity("Area", "ha", 0),
}
_OTHER_LAYERS = {
    "rose": Layer("MultiPolygon", "#0072b2", label="Surely rose"),
    "fell": Layer("MultiPolygon", "#d55e00", label="Surely fell"),
}


def register[KindT: type[Measure]](kind: KindT) -> KindT:
    """Decorate a measure's class with this. Any module in `geopipe.measures` is found by itself."""
    ranked = sorted((_kinds | {kind.name: kind}).items(), key=lambda item: item[1].rank)
    _kinds.clear()
    _kinds.update(ranked)
    return kind


@cache
def _import_all() -> None:
    for module in pkgutil.walk_packages(measures.__path__, f"{measures.__name__}."):
        import_module(module.name)


def kinds() -> dict[str, type[Measure]]:
    """By name, in the order of their ranks."""
    _import_all()
    return dict(_kinds)


def kinds_in(columns: Collection[str]) -> list[type[Measure]]:
    """The measures that a table holds."""
    return [kind for kind in kinds().values() if next(iter(kind.quantities), None) in columns]


def owner(column: str) -> type[Measure] | None:
    return next((kind for kind in kinds().values() if column in kind.quantities), None)


def quantity(column: str) -> Quantity:
    """One that is not known is shown by its name."""
    if kind := owner(column):
        return kind.quantities[column]
    if column.endswith("_sd"):
        base = quantity(column.removesuffix("_sd"))
        return Quantity(f"{base.label}, SD", base.unit, 0, ramp="purple", decimals=base.decimals)
    if column.endswith("_raw"):
        base = quantity(column.removesuffix("_raw"))
        return replace(base, label=f"{base.label}, uncalibrated")
    if column.endswith(CHANGE):
        base = quantity(column.removesuffix(CHANGE))
        return Quantity(f"{base.label}, change", base.unit, ramp="change", decimals=base.decimals)
    if column.endswith(CHANGED):
        base = quantity(column.removesuffix(CHANGED))
        return Quantity(f"{base.label}: 1 surely rose, -1 surely fell", decimals=0)
    if column.endswith("_cover"):
        return share(column.replace("_", " ").capitalize(), "viridis")
    return _COMMON.get(column, Quantity(column))


def estimate_columns(columns: Iterable[str]) -> list[str]:
    """The columns that have an `_sd` beside them, the most telling first."""
    names = list(columns)
    order = [name for kind in kinds().values() for name in kind.quantities]
    estimates = [name for name in names if f"{name}_sd" in names]
    return sorted(estimates, key=lambda name: order.index(name) if name in order else -1)


def count_columns(columns: Iterable[str]) -> list[str]:
    return [name for name in columns if quantity(name).is_count]


def derived_layer(name: str) -> Layer | None:
    """With the labels of every measure that writes to it."""
    found = [kind.layers[name] for kind in kinds().values() if name in kind.layers]
    labels = {label: colour for each in found for label, colour in each.by_label.items()}
    return replace(found[0], by_label=labels) if found else _OTHER_LAYERS.get(name)


def reconcile(frame: pd.DataFrame, summary: Record) -> None:
    """Keep a table's columns within their bounds and in agreement, in place."""
    for column in estimate_columns(frame.columns):
        bounds = quantity(column)
        frame[column] = frame[column].clip(bounds.low, bounds.high)
    for kind in kinds_in(frame.columns):
        kind.reconcile(frame, summary)
