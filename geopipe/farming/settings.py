"""`farm.toml`: what is said once, and holds for every survey in the farm."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import tomlkit
from pydantic import ConfigDict, Field

from geopipe.core.errors import GeopipeError, respelled
from geopipe.core.settings import Settings, find_preset
from geopipe.core.units import RATE_UNITS, TON_KG
from geopipe.farming.calendar import ClosedPeriod, YearDay
from geopipe.options.declaring import Options
from geopipe.options.farming import FarmSettings
from geopipe.prescription.products import Product, find_product

PRESETS = Path(__file__).parent / "presets"
_NEW_FILE = """# A farm for geopipe. Each key is an option of `geopipe farm`, and may be edited here.
format_version = 1
ledger_format_version = 1  # of applications.csv, grazings.csv and applied.gpkg
"""
_USUAL = {"product": "urea", "units": "metric"}
LIMITS = ("yearly_cap", "max_rate")
_OF_NITROGEN = {"product", "n_percent", "density", "price", "spreader_min", *LIMITS}


class Preset(Settings):
    """One country's limits, as they were in `year`."""

    format_version: Literal[1] = 1
    name: str
    year: int
    source: str
    yearly_cap: float | None = None
    closed: tuple[str, ...] = ()
    year_starts: str | None = None
    buffer: float | None = Field(None, gt=0, le=1000)

    def __str__(self) -> str:
        return f"{self.name} ({self.year})"


class _File(Settings):
    model_config = ConfigDict(extra="allow")
    format_version: Literal[1] = 1
    ledger_format_version: Literal[1] = 1
    preset: Preset | None = None


def _product(settings: Mapping[str, Any]) -> Product:
    return find_product(
        settings.get("product", _USUAL["product"]),
        settings.get("n_percent"),
        settings.get("density"),
    )


def overridden(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """What belongs to one product goes with it, and what is in its units follows them."""
    kept, was = dict(stored), _product(stored)
    if "product" in given and find_product(given["product"], 1, None).name != was.name:
        kept = {key: kept[key] for key in kept.keys() - {"n_percent", "density", "price"}}
    units = [each.get("units", _USUAL["units"]) for each in (stored, kept | dict(given))]
    before, now = was.rate_unit(units[0] == "us"), _product(kept | dict(given))
    if "price" in kept:
        kept["price"] *= TON_KG[units[1]] / TON_KG[units[0]]
    if "spreader_min" in kept:
        kept["spreader_min"] *= RATE_UNITS[before] / RATE_UNITS[now.rate_unit(units[1] == "us")]
        if bool(was.density_kg_l) != bool(now.density_kg_l):  # a sprayer is another machine
            del kept["spreader_min"]
    return kept | dict(given)


@dataclass(frozen=True)
class FarmRules:
    own: Mapping[str, Any]
    """Those that the file sets, checked."""
    preset: Preset | None

    @classmethod
    def parse(cls, text: str, where: str) -> FarmRules:
        try:
            stored = _File.checked(tomlkit.parse(text).unwrap(), where)
        except tomlkit.exceptions.TOMLKitError as error:
            raise GeopipeError(f"Cannot read {where}: {error}.") from error
        if "format_version" not in stored.model_fields_set:
            raise GeopipeError(
                f"{where} is empty, or has lost its line format_version = 1. Put back an earlier copy, since the farm's limits may be lost too."
            )
        try:
            rules = cls(FarmSettings(**stored.model_extra or {}).given(), stored.preset)
            _ = rules.closed, rules.year_starts, _product(rules.own)
        except GeopipeError as error:
            raise GeopipeError(
                f"{where}: {respelled(str(error), lambda name, _: name)}" if where else str(error)
            ) from error
        return rules

    @property
    def values(self) -> dict[str, Any]:
        """With the preset's, where it has none of its own."""
        keys = set(FarmSettings.declared)
        law = self.preset.model_dump(include=keys, exclude_defaults=True) if self.preset else {}
        return law | dict(self.own)

    @cached_property
    def settings(self) -> FarmSettings:
        return FarmSettings(**self.values)

    @property
    def closed(self) -> ClosedPeriod | None:
        days = self.settings.closed
        return ClosedPeriod.parse(days) if days else None

    @property
    def year_starts(self) -> YearDay:
        return YearDay.parse(self.settings.year_starts or "1 Jan", "year_starts")

    @property
    def buffer_m(self) -> float:
        return (self.preset and self.preset.buffer) or 0

    def under[OptionsT: Options](self, options: OptionsT) -> OptionsT:
        """`options` as the caller gave them, with the farm's for the rest. Of two limits, the stricter."""
        given = options.given()
        if given.get("unit"):  # another product, to which nothing about nitrogen applies
            shared = self.values.keys() & options.declared.keys() - given.keys() - _OF_NITROGEN
            return options.but(**{key: self.values[key] for key in shared})
        values = overridden(self.values, given)
        for key in given.keys() & self.values.keys() & set(LIMITS):
            values[key] = min(given[key], self.values[key])
        return options.but(**{key: values[key] for key in values.keys() & options.declared.keys()})


def _as_typed(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_as_typed, value))
    return (
        (int(value) if value.is_integer() else round(value, 4))
        if isinstance(value, float)
        else value
    )


def updated(
    text: str | None, where: str, given: Mapping[str, Any], preset: str | None, unset: Sequence[str]
) -> str:
    """The file's new text. The user's comments stay."""
    own = FarmRules.parse(text or _NEW_FILE, where).own
    document = tomlkit.parse(text or _NEW_FILE)
    forgotten = {name.replace("-", "_").lstrip("_").lower() for name in unset}
    for name in forgotten - {"preset", *FarmSettings.declared}:
        raise GeopipeError(f"`unset`: a farm has no setting called '{name}'.")
    usual = {key: value for key, value in _USUAL.items() if key in forgotten}
    wanted = overridden(own, usual | dict(given))
    wanted = {key: value for key, value in wanted.items() if key in given or key not in forgotten}
    for key in (own.keys() - wanted.keys()) | (forgotten & {"preset"}):
        document.pop(key, None)
    for key, value in wanted.items():
        if own.get(key) != value:
            document[key] = _as_typed(value)
    if preset:
        found = Preset.read(find_preset(preset, PRESETS, "preset")).model_dump(
            exclude_defaults=True
        )
        document["preset"] = {key: _as_typed(value) for key, value in found.items()}
    FarmRules.parse(text := tomlkit.dumps(document), "")
    return text
