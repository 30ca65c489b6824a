"""What `summary.json` holds under `prescription`."""

import math
from collections.abc import Mapping
from datetime import date
from functools import cached_property
from typing import Any, Self

from geopipe.core.records import Number, Record
from geopipe.options.prescribing import ExportSettings, RateSettings
from geopipe.prescription.products import Dosing, Product
from geopipe.prescription.rules import Rule
from geopipe.survey.summary import Summary


class PaddockTerms(Record):
    """Its rates are doses, whatever their names say."""

    rule: str | None
    """None for a paddock that is skipped."""
    base_rate_kg_ha: float
    uniform_rate_kg_ha: float
    highest_rate_kg_ha: float | None
    even_highest_kg_ha: float | None = None
    """What its fullest ground has room for, where earlier dressings were uneven."""
    cap_kg_ha: float | None = None
    """The yearly cap, less what was spread besides the ledger."""
    least_dressing_kg_ha: float = 0
    attributes: dict[str, str] | None = None
    """Those of the boundary that were used. 0.2.0 did not record them, nor the exclusions."""

    @property
    def flat_highest_kg_ha(self) -> float:
        """The highest rate that all of it may get."""
        limits = (self.highest_rate_kg_ha, self.even_highest_kg_ha)
        return min((each for each in limits if each is not None), default=math.inf)


class FarmTerms(Record):
    """What a farm adds to a prescription's options."""

    year_from: date
    """The first day on which the ledger's dressings were counted."""
    closed: str | None = None
    """The closed period, in words."""
    law: str | None = None
    """The preset of limits, with its year."""
    exclusions: list[str] = []
    """Those of the prescription's that are kept in the farm's folder."""


class ZoneClass(Record):
    """One of the zones rule's, over all the paddocks."""

    mean: Number
    """Of the column."""
    area_ha: float


class SpotTerms(Record):
    cell_length_m: float
    """The least distance for which a section is on."""
    margin_m: float
    unseen_ha: float
    """Sprayed because the imagery does not show it, or nothing can be told there."""


class Terms(Record):
    """What the zones were made under."""

    options: dict[str, Any]
    product: Product
    unit: str
    rules: dict[str, Rule]
    paddocks: Mapping[str, PaddockTerms]
    exclusions: list[str] | None = None
    farm: FarmTerms | None = None
    spot: SpotTerms | None = None
    zone_classes: list[ZoneClass] = []
    """From the column's lowest to its highest."""
    provisional: bool
    warnings: list[str]

    @cached_property
    def settings(self) -> RateSettings:
        return RateSettings.restored(self.options)

    @property
    def day(self) -> date:
        """Of spreading."""
        return date.fromisoformat(self.options["date"])

    def money(self, amount: float, decimals: int) -> str:
        currency = self.settings.currency
        return f"{amount:z,.{decimals}f}" + (f" {currency}" if currency else "")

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
    sprayed_ha: float | None = None
    sprayed_share: float | None = None
    """Of a spot map, over all the fields' ground."""
    inspect_ha: float | None = None
    cost: float | None = None
    saving_cost: float | None = None

    @property
    def saving_share(self) -> float:
        """Of the uniform rate's total."""
        uniform = self.total_product + self.saving_product
        return self.saving_product / uniform if uniform > 1e-9 * self.total_product else 0.0


class PaddockRecord(Amounts, PaddockTerms):
    pass


class PrescriptionRecord(Amounts, Terms):
    paddocks: Mapping[str, PaddockRecord]
    amount_unit: str
    export: dict[str, Any] = {}
    zones_sha256: str | None = None
    not_spread: bool = False
    """Whether the user has said so, and a farm need not ask again."""

    @classmethod
    def of(cls, summary: Summary) -> Self | None:
        return cls.model_validate(summary["prescription"]) if "prescription" in summary else None

    @property
    def exported_with(self) -> ExportSettings:
        return ExportSettings.restored(self.export)
