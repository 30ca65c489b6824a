"""What holds rates back, besides the options."""

from dataclasses import dataclass

import geopandas as gpd

from geopipe.prescription.record import FarmTerms


@dataclass(frozen=True)
class Constraints:
    """All in the survey's CRS."""

    exclusions: gpd.GeoDataFrame
    dressings: gpd.GeoDataFrame | None = None
    """In a farm, the year's other dressings, each with its `n_kg_ha`."""
    farm: FarmTerms | None = None
