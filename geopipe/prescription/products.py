"""Fertiliser products, and rates in the units that machines take."""

import math
from dataclasses import dataclass
from typing import Any

from geopipe.core.errors import GeopipeError
from geopipe.core.tables import plain_name
from geopipe.core.units import AMOUNT_UNITS, RATE_UNITS


@dataclass(frozen=True)
class Product:
    name: str
    n_percent: float
    """By mass; 0 for lime and the like."""
    density_kg_l: float | None = None
    """Given for a liquid, which is dosed by volume."""

    @property
    def n_kg_per_unit(self) -> float:
        """In a kilogram, or in a litre of a liquid."""
        return self.n_percent / 100 * (self.density_kg_l or 1)

    def rate_unit(self, us_units: bool) -> str:
        units = ("L/ha", "gal/ac") if self.density_kg_l else ("kg/ha", "lb/ac")
        return units[us_units]

    def rate(self, n_kg_ha: Any, unit: str) -> Any:
        return n_kg_ha / self.n_kg_per_unit / RATE_UNITS[unit]

    def n_kg_ha(self, rate: Any, unit: str) -> Any:
        return rate * RATE_UNITS[unit] * self.n_kg_per_unit

    def amount(self, n_kg: float, rate_unit: str) -> float:
        """In the kg, L, lb or gal of `rate_unit`."""
        return n_kg / self.n_kg_per_unit / AMOUNT_UNITS[amount_unit(rate_unit)]


def amount_unit(rate_unit: str) -> str:
    return rate_unit.split("/")[0]


PRODUCTS = {
    "urea": Product("Urea", 46),
    "protected-urea": Product("Protected urea", 46),
    "can": Product("CAN", 27),
    "an": Product("Ammonium nitrate", 34.5),
    "ammonium-sulphate": Product("Ammonium sulphate", 21),
    "uan28": Product("UAN 28", 28, 1.283),
    "uan30": Product("UAN 30", 30, 1.303),
    "uan32": Product("UAN 32", 32, 1.320),
}
_SPELLINGS = {
    plain_name(name): product for key, product in PRODUCTS.items() for name in (key, product.name)
}
_SPELLINGS["ammoniumsulfate"] = _SPELLINGS["as"] = PRODUCTS["ammonium-sulphate"]


def find_product(name: str, n_percent: float | None, density_kg_l: float | None) -> Product:
    """A known product, with the bag's own analysis if that is given, or the user's own."""
    known = _SPELLINGS.get(plain_name(name))
    if known:
        return Product(known.name, n_percent or known.n_percent, density_kg_l or known.density_kg_l)
    if n_percent is None:
        raise GeopipeError(
            f"'{name}' is not a known product. Choose from {', '.join(PRODUCTS)}, or give its `n_percent`."
        )
    return Product(name, n_percent, density_kg_l)


@dataclass(frozen=True)
class Dosing:
    """What a zone's dose means: kg N/ha, or for a product with no nitrogen, its own rate in `unit`."""

    product: Product
    unit: str

    def metric_rate(self, dose: Any) -> Any:
        """Of the product, in kg/ha or L/ha."""
        return (
            dose / self.product.n_kg_per_unit
            if self.product.n_percent
            else dose * RATE_UNITS[self.unit]
        )

    def product_rate(self, dose: Any) -> Any:
        return self.metric_rate(dose) / RATE_UNITS[self.unit]

    def amount(self, dose_ha: float) -> float:
        """Of the product, in the kg, L, lb or gal of `unit`, for a dose times its hectares."""
        return float(self.metric_rate(dose_ha) / AMOUNT_UNITS[amount_unit(self.unit)])

    def nitrogen(self, dose: Any) -> Any:
        return dose if self.product.n_percent else dose * math.nan

    def label(self, dose: float) -> str:
        return f"{dose:g} {'kg N/ha' if self.product.n_percent else self.unit}"
