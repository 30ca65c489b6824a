"""Every mapped quantity: its label, unit, bounds and colours."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

RAMPS = {
    "green": ("#f7f7d4", "#a9d18e", "#4a9a5c", "#0b4f32"),
    "viridis": ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"),
    "brown": ("#fff6e0", "#eab765", "#b3641e", "#562a08"),
    "blue": ("#f2f7fc", "#9cc3e2", "#3b7fbb", "#0a2f6b"),
    "purple": ("#f7f4fa", "#b9add6", "#7459a6", "#35106b"),
}
"""Each runs steadily in lightness, so it reads in any colour vision and in grey print."""


@dataclass(frozen=True)
class Quantity:
    label: str
    unit: str = ""
    low: float = -math.inf
    high: float = math.inf
    ramp: str = "viridis"
    decimals: int = 2

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    def format(self, value: float) -> str:
        return f"{value:,.{self.decimals}f}"


def _share(label: str, ramp: str = "green", of: str = "ground") -> Quantity:
    return Quantity(label, f"share of {of}", 0, 1, ramp)


def _mass(label: str, ramp: str = "green") -> Quantity:
    return Quantity(label, "kg DM/ha", 0, ramp=ramp, decimals=0)


_QUANTITIES = {
    "clover_fraction": _share("Clover", "viridis", "green dry matter"),
    "clover_cover": _share("Clover cover", "viridis"),
    "grass_cover": _share("Grass cover"),
    "weed_cover": _share("Weed cover", "brown"),
    "soil_cover": _share("Soil and dead matter", "brown"),
    "unsure_share": _share("Unsure pixels", "purple"),
    "clover_disagreement": Quantity("Disagreement on clover", "0 to 1", 0, 1, "purple"),
    "dock_cover": Quantity("Dock cover", "share of ground", 0, 1, "brown", decimals=3),
    "docks_m2": Quantity("Dock density", "plants/m²", 0, ramp="brown"),
    "dm_total_kg_ha": _mass("Total dry matter"),
    "dm_green_kg_ha": _mass("Green dry matter"),
    "dm_clover_kg_ha": _mass("Clover dry matter"),
    "dm_grass_kg_ha": _mass("Grass and weed dry matter"),
    "dm_dead_kg_ha": _mass("Dead dry matter", "brown"),
    "plants_m2": Quantity("Crop density", "plants/m²", 0, decimals=1),
    "plants_ft2": Quantity("Crop density", "plants/ft²", 0),
    "weeds_m2": Quantity("Weed density", "plants/m²", 0, ramp="brown", decimals=1),
    "target_share": Quantity("Stand", "share of target", 0),
    "row_spacing_m": Quantity("Row spacing", "m", 0, ramp="blue"),
    "spacing_cv": Quantity("Unevenness in the row", "SD over mean spacing", 0, ramp="brown"),
    "canopy_cover": _share("Canopy cover"),
    "exg": Quantity("Excess green", "index", -1, 2, "green"),
    "vari": Quantity("VARI", "index", -1, 1, "green"),
    "ndvi": Quantity("NDVI", "index", -1, 1, "green"),
    "ndre": Quantity("NDRE", "index", -1, 1, "green"),
    "observed_m2": Quantity("Observed area", "m²", 0, ramp="blue"),
    "plants": Quantity("Crop plants counted", low=0, decimals=0),
    "weeds": Quantity("Weeds counted", low=0, decimals=0),
    "docks": Quantity("Docks counted", low=0, decimals=0),
    "withheld": Quantity("Why there is no estimate"),
    "clover_fraction_low": _share("Clover, low end of 90% interval", "viridis", "green dry matter"),
    "clover_fraction_high": _share(
        "Clover, high end of 90% interval", "viridis", "green dry matter"
    ),
    "n_kg_ha": Quantity("Nitrogen rate", "kg N/ha", 0, ramp="blue", decimals=0),
    "product_rate": Quantity("Product rate", "in the product unit", 0, decimals=1),
    "inspect_ha": Quantity("To inspect for reseeding", "ha", 0),
    "length_m": Quantity("Length", "m", 0),
    "gsd_m": Quantity("Pixel size", "m", 0),
    "area_ha": Quantity("Area", "ha", 0),
}
COUNTS = ("observed_m2", "plants", "weeds", "docks")
"""Added up over observed ground. They have no `_sd`, and are never interpolated."""


def quantity(column: str) -> Quantity:
    """How to show a column. One that is not known is shown by its name."""
    if column in _QUANTITIES:
        return _QUANTITIES[column]
    if column.endswith("_sd"):
        base = quantity(column.removesuffix("_sd"))
        return Quantity(f"{base.label}, SD", base.unit, 0, ramp="purple", decimals=base.decimals)
    if column.endswith("_raw"):
        base = quantity(column.removesuffix("_raw"))
        return Quantity(
            f"{base.label}, uncalibrated", base.unit, base.low, base.high, base.ramp, base.decimals
        )
    if column.endswith("_cover"):
        return _share(column.replace("_", " ").capitalize(), "viridis")
    return Quantity(column)


def estimate_columns(columns: Iterable[str]) -> list[str]:
    """The columns that have an `_sd` beside them, the most telling first."""
    names = list(columns)
    order = list(_QUANTITIES)
    estimates = [name for name in names if f"{name}_sd" in names]
    return sorted(estimates, key=lambda name: order.index(name) if name in order else -1)
