"""What a mapping run finds, and every later step starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from geopipe.core.types import Array
from geopipe.survey.evidence.home import Evidence
from geopipe.survey.summary import Summary

MEASURED, INTERPOLATED = "measured", "interpolated"


@dataclass(frozen=True)
class Survey:
    summary: Summary
    fields: gpd.GeoDataFrame | None = None
    """None, like `cells`, when no photo has a position."""
    cells: gpd.GeoDataFrame | None = None
    """`field`, `cell_x` and `cell_y` name a cell in every survey of that CRS and cell size."""
    photos: gpd.GeoDataFrame | None = None
    plots: gpd.GeoDataFrame | None = None
    looks: pd.DataFrame | None = None
    """A model's embedding of each photo, by name, where the photos alone make the map."""
    evidence: Evidence | None = None
    """What people have told us of it, once it has a folder."""

    @property
    def main_layer(self) -> gpd.GeoDataFrame:
        return self.photos if self.cells is None else self.cells

    @property
    def is_trial(self) -> bool:
        """Whether it has plots that can be drawn."""
        return self.plots is not None and bool(self.plots.geometry.notna().all())

    def shown_layer(self, has_prescription: bool) -> gpd.GeoDataFrame:
        """What people see of it: a trial's plots, unless rates were made from its cells."""
        return self.plots if self.is_trial and not has_prescription else self.main_layer

    @property
    def day(self) -> date | None:
        """Of the visit, if the imagery or the user said."""
        return self.summary.visit.day

    @property
    def tables(self) -> dict[str, gpd.GeoDataFrame]:
        """Those of `cells`, `photos` and `plots` that it has."""
        every = {"cells": self.cells, "photos": self.photos, "plots": self.plots}
        return {name: frame for name, frame in every.items() if frame is not None}

    def with_tables(self, tables: Mapping[str, gpd.GeoDataFrame]) -> Survey:
        return replace(
            self, cells=tables.get("cells"), photos=tables.get("photos"), plots=tables.get("plots")
        )


def sources(has_estimate: ArrayLike, is_interpolated: ArrayLike = False) -> Array:
    """The `source` column."""
    names = np.array([None, MEASURED, INTERPOLATED], object)
    return np.asarray(
        names[np.asarray(has_estimate, bool) * (1 + np.asarray(is_interpolated, int))]
    )
