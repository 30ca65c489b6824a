"""Rasters whose values cannot be what their bands are said to hold."""

import numpy as np

from geopipe.core.errors import GeopipeError
from geopipe.imagery.ortho import Ortho, sample_of, true_samples

_LEAST_PLANT_INDEX = 0.3
_LEAST_PLANT_SHARE = 0.02
_NEARLY_ALL = 0.9
_MOST_INDEX = 1.5
_LOWEST_NDRE = -0.1
_TALLEST_SWARD_M = 1.5


def check_bands(ortho: Ortho) -> None:
    """Leaves reflect more at the red edge than in red, and more again in NIR."""
    for name in filter(ortho.has, ("ndvi", "ndre")):
        if np.abs(true_samples(ortho, sample_of(ortho), name)).max(initial=0) > _MOST_INDEX:
            raise GeopipeError(
                f"{ortho.name} holds values beyond -1 to 1, so it is not plain {name.upper()}. Export the index unscaled."
            )
    if not ortho.has("red", "rededge", "nir"):
        return
    red, edge, nir = true_samples(ortho, sample_of(ortho), "red", "rededge", "nir").astype(float).T
    ndvi, ndre = ((nir - low) / (nir + low + 1e-12) for low in (red, edge))
    is_plant = np.maximum(ndvi, ndre) > _LEAST_PLANT_INDEX
    if is_plant.sum() <= _LEAST_PLANT_SHARE * len(red):
        return
    for is_odd, sign, pair in (
        (ndre > ndvi, "NDRE above NDVI", "red and red edge"),
        (ndre < _LOWEST_NDRE, "a negative NDRE", "red edge and NIR"),
    ):
        if is_odd[is_plant].mean() > _NEARLY_ALL:
            raise GeopipeError(
                f"{ortho.name} has {sign} on nearly all its plants, so its {pair} bands are probably swapped. Check `bands`."
            )


def check_sward_heights(ortho: Ortho) -> None:
    heights_m = true_samples(ortho, sample_of(ortho), "sward_m")
    if heights_m.size and (usual_m := float(np.median(heights_m))) > _TALLEST_SWARD_M:
        raise GeopipeError(
            f"{ortho.name} has sward heights of about {usual_m:.3g} m, so it is probably in cm or mm, or holds elevations. Give metres above the ground."
        )
