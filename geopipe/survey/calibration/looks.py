"""How each photo looks to the biomass model, so that cuts can correct swards of one look more than another."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.types import Array
from geopipe.survey.cells import cell_centres
from geopipe.survey.fields import GPS_SLACK_M, field_of_points

_RIDGE = 0.3  # as in the model's own head


@dataclass(frozen=True)
class LookFit:
    """Ridge regression of what a calibration line leaves over, on the photos' embeddings."""

    centre: Array
    weights: Array

    @classmethod
    def fit(cls, looks: Array, residuals: Array) -> LookFit:
        centre = looks.mean(axis=0)
        centred = looks - centre
        dual = np.linalg.solve(centred @ centred.T + _RIDGE * np.eye(len(looks)), residuals)
        return cls(centre, centred.T @ dual)

    def __call__(self, looks: Array) -> Array:
        return np.asarray((looks - self.centre) @ self.weights)


def onto_cells(
    corrections: pd.Series[float],
    photos: gpd.GeoDataFrame,
    cells: gpd.GeoDataFrame,
    cell_m: float,
) -> Array:
    """The photos' corrections, kriged as their estimates were; 0 in paddocks with no photo."""
    from geopipe.survey.spatial.kriging import Places, fit_covariance

    photos = photos[corrections.notna() & photos.geometry.notna()]
    homes = field_of_points(cells, photos.centroid.to_numpy(), GPS_SLACK_M)
    photos, homes = photos[homes >= 0], homes[homes >= 0]
    if photos.empty:
        return np.zeros(len(cells))
    targets = Places(cell_centres(cells), pd.factorize(cells["field"])[0])
    places = Places(shapely.get_coordinates(photos.centroid), targets.paddock[homes])
    values = corrections[photos.index].to_numpy()[:, None]
    covariance = fit_covariance(places, values, values.std(axis=0))
    return np.nan_to_num(covariance.predict(places, values, targets, cell_m)[0][:, 0])
