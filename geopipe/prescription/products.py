"""Fertiliser products, and rates in the units that machines take."""

import math
import unicodedata
from dataclasses import dataclass
from typing import Any, Literal

from geopipe.core.errors import GeopipeError
from geopipe.core.tables import plain_name
from geopipe.core.units import AMOUNT_UNITS, RATE_UNITS, TON_KG
from geopipe.options.prescribing import ProductOptions

Kind = Literal["mass", "volume", "count"]
FINEST_DOSE = 0.01
"""The tractor's files hold two decimals."""

_KINDS: dict[str, Kind] = {"L": "volume", "gal": "volume", "seeds": "count"}
_MOST_N_KG_HA = 500.0
_MOST: dict[Kind, float] = {"mass": 100_000, "volume": 200_000, "count": 9_000_000}  # a hectare
_UNIT_WORDS = {
    "acre": "ac",
    "hectare": "ha",
    "tonne": "t",
    "litre": "l",
    "liter": "l",
    "gallon": "gal",
}


@dataclass(frozen=True)
class Product:
    name: str
    n_percent: float
    """By mass; 0 for one that is dosed in its own unit."""
    density_kg_l: float | None = None
    """Given for a liquid, which is dosed by volume."""

    @property
    def n_kg_per_unit(self) -> float:
        """In a kilogram, or in a litre of a liquid."""
        return self.n_percent / 100 * (self.density_kg_l or 1)

    def rate_unit(self, us_units: bool) -> str:
        units = ("L/ha", "gal/ac") if self.density_kg_l else ("kg/ha", "lb/ac")
        return units[us_units]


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


def is_nitrogen(name: str) -> bool:
    """Whether it is one of the known fertilisers."""
    return plain_name(name) in _SPELLINGS


def find_unit(typed: str) -> str:
    def plain(text: str) -> str:
        text = unicodedata.normalize("NFKC", text).casefold().replace(" per ", "/").replace(" ", "")
        return "/".join(
            _UNIT_WORDS.get(word, word) for word in (each.rstrip("s") for each in text.split("/"))
        )

    for unit in RATE_UNITS:
        if plain(unit) == plain(typed):
            return unit
    raise GeopipeError(f"`unit`: '{typed}' is not known. Choose from {', '.join(RATE_UNITS)}.")


@dataclass(frozen=True)
class Dosing:
    """What a zone's dose means: kg N/ha, or for a product with no nitrogen, its own rate in `unit`."""

    product: Product
    unit: str

    @classmethod
    def of(cls, options: ProductOptions) -> Dosing:
        if options.unit is None:
            product = find_product(options.product, options.n_percent, options.density)
            return cls(product, product.rate_unit(options.units == "us"))
        if options.n_percent or options.density:
            raise GeopipeError(
                "With `unit`, rates are of the product itself. Leave out `n_percent` and `density`."
            )
        return cls(Product(options.product, 0), find_unit(options.unit))

    @property
    def kind(self) -> Kind:
        return _KINDS.get(amount_unit(self.unit), "mass")

    @property
    def dose_unit(self) -> str:
        return "kg N/ha" if self.product.n_percent else self.unit

    @property
    def most(self) -> float:
        """The highest dose that could be meant."""
        return _MOST_N_KG_HA if self.product.n_percent else _MOST[self.kind] / RATE_UNITS[self.unit]

    def grain(self, usual: float) -> float:
        """What doses near `usual` are rounded to."""
        if self.product.n_percent:
            return 1.0 if usual >= 10 else 0.1
        return float(10.0 ** math.floor(math.log10(max(usual / 25, FINEST_DOSE))))

    def dose(self, product_rate: Any) -> Any:
        return product_rate / self.product_rate(1)

    def unit_system(self, asked: str) -> str:
        """A rate by the acre brings US units with it."""
        return "us" if self.unit.endswith("/ac") else asked

    def cost(self, dose_ha: float, price: float, units: str) -> float:
        """Fertiliser and other solids are priced by the ton, sprays by their own unit, and seed by the thousand."""
        if self.product.n_percent or self.kind == "mass":
            kg = self.metric_rate(dose_ha) * (self.product.density_kg_l or 1)
            return float(price * kg / TON_KG[self.unit_system(units)])
        return price * self.amount(dose_ha) / (1000 if self.kind == "count" else 1)

    def metric_rate(self, dose: Any) -> Any:
        """Of the product, in kg, L or seeds a hectare."""
        return (
            dose / self.product.n_kg_per_unit
            if self.product.n_percent
            else dose * RATE_UNITS[self.unit]
        )

    def product_rate(self, dose: Any) -> Any:
        return self.metric_rate(dose) / RATE_UNITS[self.unit]

    def amount(self, dose_ha: float) -> float:
        """Of the product, in the first part of `unit`, for a dose times its hectares."""
        return float(self.metric_rate(dose_ha) / AMOUNT_UNITS[amount_unit(self.unit)])

    def nitrogen(self, dose: Any) -> Any:
        return dose if self.product.n_percent else dose * math.nan

    def label(self, dose: float) -> str:
        return f"{dose:,.10g} {self.dose_unit}"
