"""A prescription: zones, each with a dose of one product."""

from dataclasses import dataclass, replace

import geopandas as gpd
import pandas as pd

from geopipe.prescription.reasons import SKIPPED
from geopipe.prescription.record import PrescriptionRecord


def doses(zones: pd.DataFrame) -> pd.Series[float]:
    """Each zone's, as `Dosing` means it, under the name of the column that holds it."""
    return zones["n_kg_ha" if zones["n_kg_ha"].notna().any() else "product_rate"]


def rate_labels(zones: pd.DataFrame) -> dict[float, str]:
    """For each dose, in rising order."""
    first = zones.assign(dose=doses(zones)).drop_duplicates("dose").sort_values("dose")
    return {
        row["dose"]: f"{row['n_kg_ha']:.4g} kg N/ha = " * bool(pd.notna(row["n_kg_ha"]))
        + f"{row['product_rate']:{'.4g' if row['product_rate'] < 1e4 else ',.0f'}} {row['product_unit']}"
        for row in first.to_dict("records")
    }


@dataclass(frozen=True)
class Prescription:
    zones: gpd.GeoDataFrame
    record: PrescriptionRecord

    def tasks(self) -> list[tuple[str, gpd.GeoDataFrame]]:
        """The name and zones of each paddock that is to be spread."""
        groups = self.zones.groupby("field", sort=False)
        return [(name, zones) for name, zones in groups if (zones["basis"] != SKIPPED).any()]

    def warned(self, warning: str) -> Prescription:
        return replace(self, record=self.record.but(warnings=[*self.record.warnings, warning]))
