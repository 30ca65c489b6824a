"""A survey's means and totals, for all of it and for each field."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd

from geopipe.core.units import M2_PER_HA
from geopipe.measures.registry import count_columns, estimate_columns, kinds_in
from geopipe.survey.summary import GroundTotals, PhotoTotals, Summary
from geopipe.survey.survey import Survey


def weighted_means(frame: pd.DataFrame, weights: pd.Series[float]) -> dict[str, float]:
    means, shares = {}, weights.to_numpy(float)
    for name in estimate_columns(frame.columns):
        values = frame[name].to_numpy(float, na_value=np.nan)
        known = ~np.isnan(values)
        means[name] = (
            float(np.average(values[known], weights=shares[known])) if known.any() else np.nan
        )
    return means


def _ground_totals(cells: gpd.GeoDataFrame, summary: Summary) -> GroundTotals:
    area_ha = cells.area / M2_PER_HA
    is_estimated = cells["source"].notna()
    measured_ha = np.minimum(cells["observed_m2"].fillna(0) / M2_PER_HA, area_ha)[
        is_estimated
    ].sum()
    own = {name: cells[name].sum(min_count=1) for name in count_columns(cells.columns)}
    for kind in kinds_in(cells.columns):
        own |= kind.ground_totals(cells, summary)
    return GroundTotals(
        area_ha=area_ha.sum(),
        observed_m2=cells["observed_m2"].sum(),
        measured_ha=measured_ha,
        interpolated_ha=area_ha[is_estimated].sum() - measured_ha,
        means=weighted_means(cells, area_ha),
        **{name: value for name, value in own.items() if name not in GroundTotals.model_fields},
    )


def _photo_totals(photos: gpd.GeoDataFrame, summary: Summary) -> PhotoTotals:
    return PhotoTotals(
        count=len(photos),
        with_position=int(photos.geometry.notna().sum()),
        status=photos["status"].value_counts().to_dict(),
        means=weighted_means(photos, pd.Series(1.0, photos.index)),
        **{
            name: value
            for kind in kinds_in(photos.columns)
            for name, value in kind.photo_totals(photos, summary).items()
        },
    )


def _flagged(frame: gpd.GeoDataFrame, summary: Summary) -> gpd.GeoDataFrame:
    for kind in kinds_in(frame.columns):
        frame = frame.assign(**kind.flags(frame, summary))
    return frame


def with_totals(survey: Survey) -> Survey:
    """The survey with its summary's totals, and its flags, brought up to date."""
    summary = survey.summary
    survey = survey.with_tables(
        {name: _flagged(frame, summary) for name, frame in survey.tables.items()}
    )
    if survey.cells is not None:
        by_field = survey.cells.groupby("field", sort=False)
        summary = summary.but(
            totals=_ground_totals(survey.cells, summary),
            fields={name: _ground_totals(cells, summary) for name, cells in by_field},
        )
    if survey.photos is not None:
        summary = summary.but(photos=_photo_totals(survey.photos, summary))
    return replace(survey, summary=summary)
