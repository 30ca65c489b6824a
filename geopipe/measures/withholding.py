"""Why ground that was seen gets no number, in words that a farmer can read."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

COLUMN = "withheld"

CROP = "a sown crop, not pasture"
NOT_GROUND = "water, road or false colour"
WRONG_SCALE = "leaves far too large or small for the stated scale"
UNFAMILIAR = "unlike any pasture that the model knows"
CANOPY = "pasture or a closed canopy, where plants cannot be told apart"
BARE = "bare ground"


def first_of(tests: Mapping[str, pd.Series[bool]]) -> pd.Series[str]:
    """For each row, the first reason that holds; null where none does."""
    holds = pd.DataFrame(dict(tests))
    reasons = np.array(list(tests), object)[holds.to_numpy().argmax(axis=1)]
    return pd.Series(reasons, holds.index, object).where(holds.any(axis=1), None)
