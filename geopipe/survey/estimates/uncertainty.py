"""From sums to estimates with their uncertainty."""

import numpy as np
import pandas as pd

from geopipe.core.types import Array
from geopipe.inference.card import QUADRAT_M
from geopipe.measures.measure import Measure, model_sd
from geopipe.measures.registry import count_columns, quantity
from geopipe.measures.withholding import COLUMN as WITHHELD
from geopipe.survey.cells import KEY


def value_columns(frame: pd.DataFrame) -> list[str]:
    others = (*count_columns(frame.columns), WITHHELD)
    return [name for name in frame.columns if name not in others and not name.endswith("_sd")]


def _model_sds(
    measure: Measure, column: str, estimates: pd.DataFrame, gsd_m: Array
) -> tuple[Array, Array]:
    """Of one quadrat: the part that a whole site shares, and its own."""
    if (error := measure.errors.get(column)) is None:
        return np.zeros(len(estimates)), np.zeros(len(estimates))
    total_sd = model_sd(error, estimates, column) * measure.error_factor(gsd_m)
    return total_sd * error.site_share, total_sd * np.sqrt(1 - error.site_share**2)


def site_sd(
    measure: Measure, column: str, estimates: pd.DataFrame, gsd_m: Array, scale_sd: Array
) -> Array:
    """The error that no amount of averaging removes."""
    by_scale = quantity(column).scale_power * scale_sd * estimates[column].to_numpy(float)
    return np.asarray(np.hypot(_model_sds(measure, column, estimates, gsd_m)[0], by_scale))


def with_errors(
    measure: Measure, sums: pd.DataFrame, gsd_m: Array, scale_sd: Array
) -> pd.DataFrame:
    """A measure's columns, each with its `_sd`, between `observed_m2` and why a row is `withheld`."""
    estimates = measure.estimate(sums)
    area_m2 = sums["observed_m2"].to_numpy()
    quadrats = np.maximum(area_m2 / (QUADRAT_M[0] * QUADRAT_M[1]), 1)
    columns = {"observed_m2": area_m2}
    for name in estimates:
        columns[name] = estimates[name].to_numpy(float)
        if quantity(name).is_count:  # ground that was not seen has no count, not a count of none
            columns[name] = np.where(area_m2 > 0, columns[name], np.nan)
        else:
            own_sd = _model_sds(measure, name, estimates, gsd_m)[1] / np.sqrt(quadrats)
            columns[f"{name}_sd"] = np.hypot(
                site_sd(measure, name, estimates, gsd_m, scale_sd), own_sd
            )
    return pd.DataFrame(columns, index=sums.index).assign(**{WITHHELD: measure.withheld(sums)})


def _sampling_sd(
    measure: Measure, by_block: pd.DataFrame, cell_m2: pd.Series[float]
) -> pd.DataFrame:
    """From the spread between the blocks of a cell, pooled with that of all other cells."""
    pooled_weight = 3
    blocks = by_block[by_block["observed_m2"] > 0.3 * by_block["observed_m2"].median()]
    values = measure.estimate(blocks)
    groups = values[value_columns(values)].groupby(KEY)
    counts = groups.count().reindex(cell_m2.index).fillna(0)
    freedom = (counts - 1).clip(lower=0)
    squares = (groups.var().reindex(cell_m2.index) * freedom).fillna(0)
    pooled = (squares.sum() / freedom.sum()).fillna(values[counts.columns].var()).fillna(0)
    variance = (squares + pooled_weight * pooled) / (freedom + pooled_weight)
    unseen = (1 - by_block["observed_m2"].groupby(KEY).sum().reindex(cell_m2.index) / cell_m2).clip(
        0, 1
    )
    return (variance / counts.clip(lower=1)).mul(unseen, axis=0) ** 0.5


def from_blocks(
    measure: Measure,
    by_block: pd.DataFrame,
    area_m2: pd.Series[float],
    gsd_m: float,
    is_sample: bool,
) -> pd.DataFrame:
    """Estimates for the cells or plots that index `area_m2`."""
    sums = by_block.groupby(KEY).sum().reindex(area_m2.index).fillna(0.0)
    frame = with_errors(measure, sums, np.full(len(sums), gsd_m), np.zeros(len(sums)))
    if is_sample and len(by_block):
        for name, sd in _sampling_sd(measure, by_block, area_m2).items():
            frame[f"{name}_sd"] = np.hypot(frame[f"{name}_sd"], sd)
    return frame
