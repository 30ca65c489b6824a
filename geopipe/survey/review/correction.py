"""Bring a survey's tables into line with the squares and spots that a person has checked."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd

from geopipe.core.shares import Z_90
from geopipe.inference.card import ErrorModel
from geopipe.measures.measure import model_sd
from geopipe.measures.registry import quantity, reconcile
from geopipe.observe.candidates import Sift
from geopipe.survey.review.case import Case, Ground
from geopipe.survey.review.spots import checked_covers
from geopipe.survey.review.squares import counted_total
from geopipe.survey.summary import Reviewed
from geopipe.survey.survey import Survey

SURE_WITHIN = 0.1

_MOST_SCALING = 2.0  # a model that finds less than half says little of where the rest stand
_SITE_ERROR_LEFT = 0.5  # squares check the total, and the model may still err from place to place
_LEAST_COVER = 0.005
_BALANCING_ROUNDS = 50
_NO_ERROR = ErrorModel(floor=0)


def _site_sd(error: ErrorModel, frame: pd.DataFrame, column: str) -> pd.Series[float]:
    return pd.Series(error.site_share * model_sd(error, frame, column), frame.index)


def _changed(
    survey: Survey,
    change: Callable[[gpd.GeoDataFrame], gpd.GeoDataFrame],
    errors: Mapping[str, ErrorModel],
    column: str,
) -> Survey:
    """Each table that has `column` is changed, and the site's part of its errors is replaced."""
    summary, tables = survey.summary, survey.tables
    for name, before in survey.tables.items():
        if column not in before:
            continue
        frame = tables[name] = change(before)
        for each, error in errors.items():
            was = _site_sd(summary.errors.get(each, _NO_ERROR), before, each)
            own_variance = (before[f"{each}_sd"] ** 2 - was**2).clip(lower=0)
            frame[f"{each}_sd"] = np.sqrt(own_variance + _site_sd(error, frame, each) ** 2)
        reconcile(frame, summary)
    return replace(
        survey.with_tables(tables), summary=summary.but(errors=summary.errors | dict(errors))
    )


def _with_review(survey: Survey, name: str, review: Reviewed) -> Survey:
    return replace(
        survey, summary=survey.summary.but(review=survey.summary.review | {name: review})
    )


def _scale_sd(ground: Ground, density: str) -> float:
    """Counting cannot check a photo's size on the ground."""
    of_photos = 0.0 if ground.has_mosaic else ground.rows["scale_sd"].fillna(0).median()
    return float(quantity(density).scale_power * of_photos)


def with_counts(survey: Survey, case: Case, sift: Sift) -> Survey:
    assert case.measure.points is not None
    column = case.measure.points.count_column
    density, ground = str(quantity(column).follows), Ground.of(case, survey, column)
    if not ground.area_m2:
        return survey
    found, error = float(ground.rows[column].sum()), survey.summary.errors.get(density, _NO_ERROR)
    plants = [question for question, _ in case.answered("plant")]
    facts = {
        "columns": [column, density],
        "questions": sum(bool(each.id) for each in plants),
        "edits": sum(not each.id for each in plants),
    }
    if (total := counted_total(case, ground, sift)) is None:
        half = (
            Z_90
            * error.site_share
            * float(error.total_sd(np.array(found / ground.area_m2)))
            * ground.area_m2
        )
        review = Reviewed(
            total=found,
            low=max(found - half, 0),
            high=found + half,
            squares=0,
            is_counted=False,
            is_sure=False,
            **facts,
        )
        return _with_review(survey, column, review)
    factor = min(total.plants / found, _MOST_SCALING) if found else 1.0
    extra_m2 = (total.plants - factor * found) / ground.area_m2

    def corrected(before: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        return before.assign(
            **{
                column: factor * before[column] + extra_m2 * before["observed_m2"],
                density: factor * before[density] + extra_m2,
            }
        )

    of_total = total.half_width / max(total.plants, 1)
    left = _SITE_ERROR_LEFT * error.site_share
    slope = np.hypot(of_total / Z_90, left * error.slope)
    site = ErrorModel(floor=left * error.floor, slope=slope, power=1, site_share=1)
    review = Reviewed(
        total=total.plants,
        low=max(total.plants - total.half_width, 0),
        high=total.plants + total.half_width,
        squares=total.squares,
        is_counted=True,
        is_sure=np.hypot(of_total, Z_90 * _scale_sd(ground, density)) <= SURE_WITHIN,
        **facts,
    )
    return _with_review(_changed(survey, corrected, {density: site}, column), column, review)


def _reweighted(covers: pd.DataFrame, factors: pd.Series[float]) -> pd.DataFrame:
    scaled = (covers + _LEAST_COVER) * factors
    return scaled.div(scaled.sum(axis=1), axis=0)


def with_covers(survey: Survey, case: Case) -> Survey:
    """Each cover is scaled everywhere alike, so the map keeps its pattern."""
    measure, columns = case.measure, list(case.measure.covers.values())
    ground = Ground.of(case, survey, columns[0])
    if not ground.area_m2 or (checked := checked_covers(case, ground)) is None:
        return survey
    areas, factors = ground.rows["observed_m2"] / ground.area_m2, pd.Series(1.0, columns)
    for _ in range(_BALANCING_ROUNDS):
        factors *= (checked.means + 1e-4) / (areas @ _reweighted(ground.rows[columns], factors))
    errors = {name: ErrorModel(floor=sd, site_share=1) for name, sd in checked.sds.items()}

    def corrected(before: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        frame = before.assign(**_reweighted(before[columns], factors))
        measure.follow_covers(frame, before)
        return frame

    errors |= measure.errors_after_review(corrected(ground.rows), survey.summary.errors | errors)
    mean, sd = checked.means[columns[0]], checked.sds[columns[0]]
    low, high = np.clip([mean - Z_90 * sd, mean + Z_90 * sd], 0, 1)
    review = Reviewed(
        columns=columns,
        mean=mean,
        low=low,
        high=high,
        points=checked.spots,
        is_counted=True,
        is_sure=False,
    )
    return _with_review(_changed(survey, corrected, errors, columns[0]), columns[0], review)
