"""A model's map from the air, as the pattern on which closer photos set the level."""

import numpy as np
import pandas as pd

from geopipe.core.types import Array

_SLOPE_PRIOR_SD = 0.5


def drift(
    aerial: pd.DataFrame, paddocks: Array, homes: Array, values: Array, own_sd: float
) -> Array:
    """What to take off the photos' `values` before kriging, and to add to each cell afterwards.

    It is each cell's departure from its paddock, scaled down if the photos do not bear it out.
    """
    departures = (aerial - aerial.groupby(paddocks).transform("mean")).fillna(0).to_numpy()
    pairs = pd.DataFrame({"air": departures[homes, 0], "close": values[:, 0]})
    air, close = (pairs - pairs.groupby(paddocks[homes]).transform("mean")).to_numpy().T
    free_slope = air @ close / (air @ air + 1e-12)
    noise = max(float(np.mean((close - free_slope * air) ** 2)), own_sd**2, 1e-6)
    trust = air @ air / noise
    slope = (trust * free_slope + _SLOPE_PRIOR_SD**-2) / (trust + _SLOPE_PRIOR_SD**-2)
    return np.asarray(np.clip(slope, 0, 1.5) * departures)
