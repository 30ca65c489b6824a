"""Numbers in the reader's units."""

from dataclasses import dataclass

import numpy as np

from geopipe.core.units import HA_PER_ACRE, KG_PER_LB, M2_PER_FT2, M2_PER_HA, M_PER_FT, RATE_UNITS
from geopipe.measures.registry import quantity
from geopipe.prescription.products import Dosing
from geopipe.prescription.record import Terms


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


@dataclass(frozen=True)
class Units:
    is_us: bool

    def area(self, hectares: float) -> str:
        value, unit = (hectares / HA_PER_ACRE, "ac") if self.is_us else (hectares, "ha")
        if value >= 0.1 or value == 0:
            return f"{value:,.2f} {unit}"
        value, unit = (
            (hectares * M2_PER_HA / M2_PER_FT2, "ft²")
            if self.is_us
            else (hectares * M2_PER_HA, "m²")
        )
        return f"{value:,.{0 if value >= 10 else 1}f} {unit}"

    def mass(self, kg: float) -> str:
        return f"{rounded(kg / KG_PER_LB)} lb" if self.is_us else f"{rounded(kg)} kg"

    def n_mass(self, kg: float) -> str:
        return f"{self.mass(kg)} N"

    def n_rate(self, kg_ha: float) -> str:
        return (
            f"{kg_ha / RATE_UNITS['lb/ac']:.3g} lb N/ac" if self.is_us else f"{kg_ha:.3g} kg N/ha"
        )

    def dosing(self, terms: Terms) -> Dosing:
        """A product that was prescribed in its own unit stays in it."""
        product = terms.product
        return Dosing(product, product.rate_unit(self.is_us)) if product.n_percent else terms.dosing

    def dose(self, terms: Terms, dose: float) -> str:
        return self.n_rate(dose) if terms.product.n_percent else terms.dosing.label(round(dose, 2))

    def of(self, column: str) -> tuple[float, str, int]:
        """The factor on a column's values, its unit, and its decimals."""
        shown = quantity(column)
        if shown.unit.startswith("share of"):
            return 100, shown.unit.replace("share", "%"), 0
        if self.is_us and shown.unit == "kg DM/ha":
            return 1 / RATE_UNITS["lb/ac"], "lb DM/ac", 0
        if self.is_us and shown.unit == "m":
            return 12 / M_PER_FT, "in", 1
        if self.is_us and shown.unit == "plants/m²":
            return M2_PER_FT2, "plants/ft²", 1
        return 1, "" if shown.unit == "index" else shown.unit, shown.decimals

    def number(self, column: str, value: float | None) -> str:
        factor, _, decimals = self.of(column)
        return "-" if value is None or np.isnan(value) else f"{value * factor:z,.{decimals}f}"

    def title(self, column: str) -> str:
        return f"{quantity(column).label}, {self.of(column)[1]}".rstrip(", ")

    def amount(self, column: str, value: float | None) -> str:
        """With its unit."""
        return f"{self.number(column, value)} {self.of(column)[1]}".replace(" %", "%").rstrip()

    def brief(self, column: str, value: float | None) -> str:
        """Where the unit has just been said; but people do say the sign of a percentage."""
        return self.number(column, value) + "%" * self.of(column)[1].startswith("%")

    def rate(self, terms: Terms, dose: float) -> str:
        """As the tractor's screen shows it, with any nitrogen that it holds."""
        if not terms.product.n_percent:
            return self.dose(terms, dose)
        dosing = self.dosing(terms)
        return f"{rounded(dosing.product_rate(dose))} {dosing.unit} ({self.n_rate(dose)})"
