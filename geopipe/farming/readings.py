"""What one visit says of each of today's paddocks, whatever they were called or shaped then."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.types import Array
from geopipe.core.units import M2_PER_HA
from geopipe.survey.fields import GPS_SLACK_M, field_of_points
from geopipe.survey.ground_totals import weighted_means
from geopipe.survey.site_error import Level
from geopipe.survey.summary import Summary

_SAME_SHARE = 0.98
_LEAST_SHARE = 0.1
_USUAL_VARIATION = 0.3  # SD within a paddock over its mean, where nothing shows it


@dataclass(frozen=True)
class Visit:
    """One survey, with no more of it read than a season needs."""

    day: date
    summary: Summary
    fields: gpd.GeoDataFrame
    photos: gpd.GeoDataFrame | None
    cells_under: Callable[[gpd.GeoDataFrame], gpd.GeoDataFrame]


@dataclass(frozen=True)
class Readings:
    """Frames are (paddock, column), for the paddocks that the visit saw."""

    visit: Visit
    means: pd.DataFrame
    photo_sd: pd.DataFrame
    """How far one photo may be from its paddock's mean."""
    own_sd: pd.DataFrame
    """The error of each mean, without what the whole survey shares."""
    photos: pd.Series[int]
    mapped_as: dict[str, str]
    """The names that a paddock's ground then had, where they or its outline differ."""
    gone: list[str]
    """Those of the paddocks that are no longer in the farm."""

    def level(self, column: str) -> Level:
        return Level(self.visit.summary, column)


def _from_cells(visit: Visit, paddocks: gpd.GeoDataFrame) -> Iterator[tuple[str, dict[str, float]]]:
    cells = visit.cells_under(paddocks).to_crs(paddocks.crs)
    homes = field_of_points(paddocks, shapely.centroid(cells.geometry.to_numpy()), 0)
    for home, own in cells[homes >= 0].groupby(homes[homes >= 0]):
        seen_ha = own["observed_m2"].sum() / M2_PER_HA
        yield paddocks["field"].iloc[home], weighted_means(own, own.area) | {"seen_ha": seen_ha}


def _spread(values: Array, homes: Array) -> Array:
    """The SD of each column's photos about their own paddock's mean; 0 where none has two."""
    groups = pd.DataFrame(values).groupby(homes)
    freedom = (groups.count() - 1).clip(lower=0)
    return np.asarray(np.sqrt((groups.var() * freedom).sum() / freedom.sum().clip(lower=1)))


def _errors(
    visit: Visit, means: pd.DataFrame, grounds: gpd.GeoDataFrame, seen_share: Array
) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series[int]]:
    values, counts = means.to_numpy(), np.zeros(means.shape)
    spread = np.zeros(means.shape[1])
    if visit.photos is not None and len(visit.photos):
        points = shapely.centroid(visit.photos.geometry.to_numpy())
        homes = field_of_points(grounds, points, GPS_SLACK_M)
        photos = visit.photos.reindex(columns=means.columns).to_numpy(float)[homes >= 0]
        np.add.at(counts, homes[homes >= 0], np.isfinite(photos))
        spread = _spread(photos, homes[homes >= 0])
    photo_sd, least_sd, slope_sd = np.zeros((3, *means.shape))
    for index, column in enumerate(means):
        level = Level(visit.summary, column)
        own = level.error.total_sd(values[:, index]) * np.sqrt(1 - level.error.site_share**2)
        if fit := level.fit:  # the samples have shown how far off it is here
            own = np.minimum(fit.line.slope * own, fit.leave_one_out_rmse)
            least_sd[:, index] = fit.leave_one_out_rmse * fit.by_paddock
            slope_sd[:, index] = (
                fit.line.slope_sd / fit.line.slope * (values[:, index] - fit.line.true_mean)
            )
        photo_sd[:, index] = np.maximum(own, spread[index])
    of_unseen = _USUAL_VARIATION * np.abs(values) * (1 - seen_share[:, None]) ** 2
    is_sampled = (counts > 0) & (seen_share[:, None] < 0.5)
    own_sd = np.where(is_sampled, photo_sd / np.sqrt(counts.clip(1)), of_unseen)
    return (
        pd.DataFrame(photo_sd * is_sampled, means.index, means.columns),
        pd.DataFrame(np.hypot(np.maximum(own_sd, least_sd), slope_sd), means.index, means.columns),
        pd.Series(counts.max(axis=1, initial=0).astype(int), means.index),
    )


def read_visit(visit: Visit, paddocks: gpd.GeoDataFrame) -> Readings:
    """`visit` is in the paddocks' CRS."""
    then, now = visit.fields.geometry.to_numpy(), paddocks.geometry.to_numpy()
    old_names, names = visit.fields["field"].to_numpy(object), paddocks["field"].to_numpy(object)
    old, new = paddocks.sindex.query(then, predicate="intersects")
    shared_m2 = shapely.area(shapely.intersection(then[old], now[new]))
    areas_m2 = shapely.area(then[old]), shapely.area(now[new])
    is_same = shared_m2 > _SAME_SHARE * np.maximum(*areas_m2)
    is_part = (shared_m2 > _LEAST_SHARE * np.minimum(*areas_m2)) & ~np.isin(new, new[is_same])
    # A paddock that is gone keeps its old readings, unless another has taken its name.
    is_gone = ~np.isin(np.arange(len(then)), old[is_same | is_part]) & ~np.isin(old_names, names)
    totals = visit.summary.fields
    found = {
        name: totals[was].means | {"seen_ha": totals[was].measured_ha}
        for was, name in (
            *zip(old_names[old[is_same]], names[new[is_same]], strict=True),
            *zip(old_names[is_gone], old_names[is_gone], strict=True),
        )
        if was in totals
    }
    if is_part.any():
        found |= _from_cells(visit, paddocks.iloc[np.unique(new[is_part])])
    means = pd.DataFrame.from_dict(found, orient="index", dtype=float)
    seen_ha = means.pop("seen_ha") if found else pd.Series()
    means = means.dropna(how="all")
    outlines = dict(zip([*old_names, *names], [*then, *now], strict=True))
    grounds = gpd.GeoDataFrame(geometry=[outlines[name] for name in means.index], crs=paddocks.crs)
    seen_share = (M2_PER_HA * seen_ha[means.index].to_numpy(float) / grounds.area.to_numpy()).clip(
        0, 1
    )
    mapped_as: dict[str, list[str]] = {}
    is_other = is_part | (is_same & (old_names[old] != names[new]))
    for was, name in zip(old_names[old[is_other]], names[new[is_other]], strict=True):
        mapped_as.setdefault(name, []).append(was)
    return Readings(
        visit,
        means,
        *_errors(visit, means, grounds, seen_share),
        {name: " and ".join(others) for name, others in mapped_as.items()},
        [name for name in old_names[is_gone] if name in means.index],
    )
