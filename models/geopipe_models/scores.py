"""Scores for masks, weighed photos and plant centres."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from geopipe.core.classes import SWARD_CLASSES
from geopipe.core.shares import Z_90, share_at
from geopipe.core.types import Array
from geopipe.core.units import M2_PER_FT2
from geopipe.measures.docks import USUAL_WIDTH_M
from geopipe.prescription.rules import load_rule
from geopipe_models.example import OUTLINE_PER_BOX
from geopipe_models.predict import Prediction, as_table

CSIRO_WEIGHTS = {
    "dm_total_kg_ha": 0.5,
    "dm_green_kg_ha": 0.2,
    "dm_clover_kg_ha": 0.1,
    "dm_grass_kg_ha": 0.1,
    "dm_dead_kg_ha": 0.1,
}
_RESAMPLES = 1000
_DECIDING_CLOVER = 0.4

Scores = dict[str, Any]


def rmse(errors: Any) -> float:
    return float(np.sqrt(np.mean(np.square(errors)))) if len(errors) else np.nan


def r_squared(estimated: Any, true: Any, weights: Any = 1.0) -> float:
    estimated, true = np.asarray(estimated, float), np.asarray(true, float)
    weights = np.broadcast_to(weights, true.shape)
    spread = np.sum(weights * (true - np.average(true, weights=weights)) ** 2)
    return float(1 - np.sum(weights * (true - estimated) ** 2) / spread) if spread else np.nan


def mask_scores(confusion: Array) -> Scores:
    right, true = np.diag(confusion), confusion.sum(axis=1)
    present = np.flatnonzero(true)
    iou = right[present] / (true + confusion.sum(axis=0) - right)[present]
    return {
        "pixel_accuracy": right.sum() / true.sum(),
        "mean_iou": iou.mean(),
        "frequency_weighted_iou": iou @ true[present] / true.sum(),
        "iou": {SWARD_CLASSES[index]: value for index, value in zip(present, iou, strict=True)},
    }


def _by_group_90(groups: Array, score: Callable[[Array], float]) -> list[float]:
    """A bootstrap interval that redraws whole groups, since a trip's errors go together."""
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    draws = np.random.default_rng(0).integers(len(members), size=(_RESAMPLES, len(members)))
    values = [score(np.concatenate([members[index] for index in draw])) for draw in draws]
    return [float(value) for value in np.nanpercentile(values, [5, 95])]


def _column_scores(rows: pd.DataFrame, column: str) -> Scores:
    errors = (rows[column] - rows[f"{column}_true"]).to_numpy()
    estimate, sd, true = (
        rows[f"{column}{ending}"].to_numpy(float) for ending in ("", "_sd", "_true")
    )
    low, high = (
        share_at(estimate, sd, z) if column == "clover_fraction" else estimate + z * sd
        for z in (-Z_90, Z_90)
    )
    return {
        "photos": len(rows),
        "rmse": rmse(errors),
        "rmse_90": _by_group_90(rows["group"].to_numpy(), lambda chosen: rmse(errors[chosen])),
        "bias": errors.mean(),
        "r2": r_squared(rows[column], rows[f"{column}_true"]),
        "inside_90": ((low <= true) & (true <= high)).mean(),
        "interval_width": (high - low).mean(),
    }


def _clover_scores(table: pd.DataFrame) -> Scores:
    rows, lucerne = table[~table["is_lucerne"]], table[table["is_lucerne"]]
    scores = (
        {"lucerne_rmse": rmse(lucerne["clover_fraction"] - lucerne["clover_fraction_true"])}
        if len(lucerne)
        else {}
    )
    if rows.empty:
        return scores
    estimate, sd, true = (
        rows[f"clover_fraction{ending}"].to_numpy() for ending in ("", "_sd", "_true")
    )
    rule = load_rule("clover-grazed")
    rate_errors = rule.rates_kg_ha(estimate, sd, 1) - rule.rates_kg_ha(true, 0 * true, 1)
    return (
        _column_scores(rows, "clover_fraction")
        | scores
        | {
            "rmse_below_40_percent": rmse((estimate - true)[true <= _DECIDING_CLOVER]),
            "median_without_clover": np.median(estimate[true == 0])
            if (true == 0).any()
            else np.nan,
            "n_rate_mae_share_of_base": np.abs(rate_errors).mean(),
            "n_rate_bias_share_of_base": rate_errors.mean(),
            "rmse_by_group": (rows["clover_fraction"] - true)
            .groupby(rows["group"])
            .agg(rmse)
            .to_dict(),
        }
    )


def weighed_scores(table: pd.DataFrame) -> Scores:
    columns = [
        name
        for name in ("clover_fraction", *CSIRO_WEIGHTS)
        if name in table and f"{name}_true" in table
    ]
    scores: Scores = (
        {"withheld_by_map": int(table["withheld"].sum())} if "withheld" in table else {}
    )
    for column in columns:
        rows = table.dropna(subset=[column, f"{column}_true"])
        if len(rows):
            scores[column] = (
                _clover_scores(rows)
                if column == "clover_fraction"
                else _column_scores(rows, column)
            )
    if set(CSIRO_WEIGHTS) <= set(scores):
        truths = [f"{name}_true" for name in CSIRO_WEIGHTS]
        rows = table.dropna(subset=[*CSIRO_WEIGHTS, *truths])
        estimated, true, weights = (
            rows[list(CSIRO_WEIGHTS)].to_numpy(),
            rows[truths].to_numpy(),
            list(CSIRO_WEIGHTS.values()),
        )
        scores["weighted_r2"] = r_squared(estimated, true, weights)
        scores["weighted_r2_90"] = _by_group_90(
            rows["group"].to_numpy(),
            lambda chosen: r_squared(estimated[chosen], true[chosen], weights),
        )
    return scores


def match(found_m: Array, true_m: Array, radius_m: float) -> Array:
    """Indices of the true points that are matched. Pairs beyond the radius are dropped first."""
    distances_m = cdist(found_m.reshape(-1, 2), true_m.reshape(-1, 2))
    is_near = distances_m <= radius_m
    rows, columns = linear_sum_assignment(
        np.where(is_near, distances_m, radius_m * (len(true_m) + 1))
    )
    return np.asarray(columns[is_near[rows, columns]])


def count_table(predictions: Sequence[Prediction], radius_m: float) -> pd.DataFrame:
    rows = []
    for each in predictions:
        assert each.example.points is not None and each.plants_m is not None
        true_m, is_crop = (
            each.example.points.xy_px * each.example.pixel_m,
            each.example.points.is_crop,
        )
        found_m = each.plants_m[each.is_crop]
        matched = len(match(found_m, true_m[is_crop], radius_m))
        rows.append(
            {
                "image": each.example.name,
                "area_m2": each.area_m2,
                "plants": len(found_m),
                "plants_true": is_crop.sum(),
                "matched": matched,
                "weeds_true": (~is_crop).sum(),
                # Matching against all plants can only gain by using weeds.
                "weeds_as_crop": len(match(found_m, true_m, radius_m)) - matched,
            }
        )
    return pd.DataFrame(rows)


def dock_table(predictions: Sequence[Prediction]) -> pd.DataFrame:
    """A find is right if it lies in a box that no other find has taken."""
    rows = []
    for each in predictions:
        points, pixel_m = each.example.points, np.array(each.example.pixel_m)
        assert points is not None and each.docks_m is not None
        boxes_m = points.boxes_px(USUAL_WIDTH_M / pixel_m[0]) * pixel_m
        is_inside = (np.abs(each.docks_m[:, None] - points.xy_px * pixel_m) <= boxes_m / 2).all(
            axis=2
        )
        rows.append(
            {
                "image": each.example.name,
                "area_m2": each.area_m2,
                "plants": len(each.docks_m),
                "plants_true": len(boxes_m),
                "matched": is_inside[linear_sum_assignment(is_inside, maximize=True)].sum(),
                "weeds_true": 0,
                "dock_cover": each.estimates["dock_cover"],
                "dock_cover_true": np.pi
                / 4
                * (OUTLINE_PER_BOX * boxes_m).prod(axis=1).sum()
                / each.area_m2,
            }
        )
    return pd.DataFrame(rows)


def count_scores(table: pd.DataFrame) -> Scores:
    found, true, matched = (table[name].sum() for name in ("plants", "plants_true", "matched"))
    errors = (table["plants"] - table["plants_true"]).abs()
    scores = {
        "images": len(table),
        "f1": 2 * matched / max(found + true, 1),
        "accuracy": matched / max(found + true - matched, 1),
        "precision": matched / max(found, 1),
        "recall": matched / max(true, 1),
        "r2": r_squared(table["plants"], table["plants_true"]),
        "mape": (errors / table["plants_true"])[table["plants_true"] > 0].mean(),
        "count_error": errors.sum() / max(true, 1),
        "count_bias": found / max(true, 1) - 1,
        "density_mae_m2": (errors / table["area_m2"]).mean(),
        "density_mae_ft2": (errors / table["area_m2"]).mean() * M2_PER_FT2,
    }
    return scores | (
        {"weeds_as_crop": table["weeds_as_crop"].sum() / table["weeds_true"].sum()}
        if table["weeds_true"].any()
        else {}
    )


def score(predictions: Sequence[Prediction], radius_m: float) -> tuple[Scores, pd.DataFrame]:
    """The scores, and the table of one row an example behind them."""
    if predictions[0].plants_m is not None:
        table = count_table(predictions, radius_m)
        return count_scores(table), table
    if predictions[0].docks_m is not None:
        table = dock_table(predictions)
        cover = {"cover_rmse": rmse(table["dock_cover"] - table["dock_cover_true"])}
        return count_scores(table) | cover, table.drop(columns="weeds_true")
    table = as_table(predictions)
    confusions = [each.confusion for each in predictions if each.confusion is not None]
    return (mask_scores(np.sum(confusions, axis=0)) if confusions else {}) | weighed_scores(
        table
    ), table
