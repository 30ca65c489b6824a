"""Relative rules only move nitrogen about within a field, and none of it onto bare ground."""

import numpy as np
import pandas as pd

from geopipe.core.types import Array
from geopipe.measures.registry import kinds

_LEAST_CROP_SHARE = 0.15  # of what the field's better ground has


def has_no_crop(cells: pd.DataFrame) -> Array:
    """By the first column that can tell. Later measures are the plainer, so they come first."""
    signs = (pair for kind in reversed(kinds().values()) for pair in kind.on_bare_soil.items())
    for name, bare in signs:
        if name in cells and cells[name].notna().any():
            crop = (bare - cells[name] if bare == 1 else cells[name] - bare).to_numpy(float)
            return np.asarray(crop <= _LEAST_CROP_SHARE * max(np.nanpercentile(crop, 90), 0))
    return np.zeros(len(cells), bool)


def keeping_total(rates: Array, areas: Array, base_rate: float, has_both_sides: bool) -> Array:
    """Whichever is the larger, the additions or the cuts, shrinks to match the other. NaN stays."""
    change = np.nan_to_num(rates - base_rate)
    if not has_both_sides:
        known = np.isfinite(rates)
        used = rates[known] @ areas[known]
        return np.asarray(rates * base_rate * areas[known].sum() / used) if used else rates
    added, cut = change.clip(0) @ areas, -change.clip(None, 0) @ areas
    factors = np.where(change > 0, cut / max(added, 1e-9), added / max(cut, 1e-9)).clip(None, 1)
    return np.asarray(base_rate + (rates - base_rate) * factors)
