"""What `summary.json` holds under `prescription`."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

from geopipe.core.records import Number, Record
from geopipe.options.prescribing import ExportSettings, RateSettings
from geopipe.prescription.products import Dosing, Product
from geopipe.prescription.rules import Rule
from geopipe.survey.summary import Summary


class PaddockTerms(Record):
    rule: str | None
    """None for a paddock that is skipped."""
    base_rate_kg_ha: float
    uniform_rate_kg_ha: float
    highest_rate_kg_ha: float | None
    least_dressing_kg_ha: float = 0
    attributes: dict[str, str] | None = None
    """Those of the boundary that were used. 0.2.0 did not record them, nor the exclusions."""


class Terms(Record):
    """What the zones were made under."""

    options: dict[str, Any]
    product: Product
    unit: str
    rules: dict[str, Rule]
    paddocks: Mapping[str, PaddockTerms]
    exclusions: list[str] | None = None
    provisional: bool
    warnings: list[str]

    @cached_property
    def settings(self) -> RateSettings:
        return RateSettings.restored(self.options)

    @property
    def dosing(self) -> Dosing:
        return Dosing(self.product, self.unit)


class Amounts(Record):
    """What zones add up to. Those of nitrogen are null for a product that has none."""

    area_ha: float
    no_estimate_ha: float
    total_n_kg: Number
    uniform_n_kg: Number
    saving_n_kg: Number
    flat_n_kg_ha: Number
    fallback_n_kg_ha: Number
    flat_product_rate: float
    total_product: float
    saving_product: float
    inspect_ha: float | None = None
    cost: float | None = None
    saving_cost: float | None = None


class PaddockRecord(Amounts, PaddockTerms):
    pass


class PrescriptionRecord(Amounts, Terms):
    paddocks: Mapping[str, PaddockRecord]
    amount_unit: str
    export: dict[str, Any] = {}
    zones_sha256: str | None = None

    @classmethod
    def of(cls, summary: Summary) -> Self | None:
        return cls.model_validate(summary["prescription"]) if "prescription" in summary else None

    @property
    def exported_with(self) -> ExportSettings:
        return ExportSettings.restored(self.export)
