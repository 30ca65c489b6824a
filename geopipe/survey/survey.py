"""What a mapping run finds, and every later step starts from."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from geopipe.core.types import Array

FORMAT_VERSION = 1
MEASURED, INTERPOLATED = "measured", "interpolated"


@dataclass(frozen=True)
class Survey:
    summary: dict[str, Any]
    """As in `summary.json`."""
    fields: gpd.GeoDataFrame | None = None
    """None, like `cells`, when no photo has a position."""
    cells: gpd.GeoDataFrame | None = None
    photos: gpd.GeoDataFrame | None = None
    plots: gpd.GeoDataFrame | None = None
    looks: pd.DataFrame | None = None
    """The biomass model's embedding of each photo, by name, where the photos alone make the map."""

    @property
    def main_layer(self) -> gpd.GeoDataFrame:
        return self.photos if self.cells is None else self.cells


def sources(has_estimate: ArrayLike, is_interpolated: ArrayLike = False) -> Array:
    """The `source` column."""
    names = np.array([None, MEASURED, INTERPOLATED], object)
    return np.asarray(
        names[np.asarray(has_estimate, bool) * (1 + np.asarray(is_interpolated, int))]
    )
