"""Cell and plot estimates from photos. Photos are samples: they are averaged, never added."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.geometry import polygon_parts
from geopipe.core.names import Names
from geopipe.core.overlaps import shared_areas_m2
from geopipe.core.shares import evenness
from geopipe.core.tables import plain_name
from geopipe.core.types import Array
from geopipe.measures.measure import Measure
from geopipe.measures.registry import count_columns, quantity
from geopipe.measures.withholding import BARE
from geopipe.measures.withholding import COLUMN as WITHHELD
from geopipe.survey.cells import Regions, cell_centres
from geopipe.survey.estimates.uncertainty import site_sd, value_columns
from geopipe.survey.estimates.withheld import around_photos
from geopipe.survey.fields import GPS_SLACK_M, field_of_points
from geopipe.survey.spatial.drift import drift
from geopipe.survey.summary import Kriged
from geopipe.survey.survey import sources

_REACH_M = (50.0, 200.0)
_EXPECTED_VARIATION = 0.3  # SD within a paddock over its mean, until the photos say otherwise
_LEAST_EVENNESS = 0.02


def _nearest_m(points_m: Array, others_m: Array, rank: int = 1) -> Array:
    from scipy.spatial import KDTree

    return np.asarray(KDTree(others_m).query(points_m, k=[rank])[0][:, 0])


def reach_m(points_m: Array) -> float:
    """How far from a photo its estimate is carried: twice the wider gaps between photos."""
    distinct = np.unique((points_m / 5).round(), axis=0) * 5
    if len(distinct) < 2:
        return _REACH_M[0]
    return float(np.clip(2 * np.percentile(_nearest_m(distinct, distinct, rank=2), 90), *_REACH_M))


def _area_under(footprints: Array, regions: gpd.GeoDataFrame) -> Array:
    """The area of each region that the photos show, counting overlaps once."""
    parts = polygon_parts(shapely.disjoint_subset_union_all(footprints))
    shapes = regions.geometry.to_numpy()
    part, region = shapely.STRtree(shapes).query(parts, predicate="intersects")
    areas_m2 = shared_areas_m2(parts, shapes, part, region)
    return np.bincount(region, areas_m2, minlength=len(regions)).astype(float)


@dataclass(frozen=True)
class MeasuredPhotos:
    """The photos on which one measure was made."""

    measure: Measure
    photos: gpd.GeoDataFrame
    estimates: pd.DataFrame

    def __getitem__(self, chosen: Array) -> MeasuredPhotos:
        return MeasuredPhotos(self.measure, self.photos[chosen], self.estimates[chosen])

    def site_sd(self, column: str, estimates: pd.DataFrame) -> Array:
        gsd_m, scale_sd = (
            np.full(len(estimates), self.photos[name].fillna(0).median())
            for name in ("gsd_m", "scale_sd")
        )
        return site_sd(self.measure, column, estimates, gsd_m, scale_sd)

    def own_sd(self, column: str) -> float:
        shared = self.site_sd(column, self.estimates)
        return float(
            np.sqrt((self.estimates[f"{column}_sd"] ** 2 - shared**2).clip(lower=0).mean())
        )

    def finished(self, frame: pd.DataFrame, observed_m2: Array) -> pd.DataFrame:
        """Add the site's error, the area seen and the plants on it."""
        for name in value_columns(self.estimates):
            frame[f"{name}_sd"] = np.hypot(frame[f"{name}_sd"], self.site_sd(name, frame))
        frame["observed_m2"] = observed_m2
        for name in count_columns(self.estimates.columns):
            if density := quantity(name).follows:
                frame[name] = (
                    (frame[density].clip(lower=0) * observed_m2).round().where(observed_m2 > 0)
                )
        return frame.reindex(columns=self.estimates.columns).astype({WITHHELD: object})


def average(measured: MeasuredPhotos, homes: Array, regions: gpd.GeoDataFrame) -> pd.DataFrame:
    """The mean of each region's own photos. `homes` holds each photo's region by position, or -1."""
    measured, homes = measured[homes >= 0], homes[homes >= 0]
    names = value_columns(measured.estimates)
    groups = measured.estimates[names].groupby(homes)
    frame = groups.mean()
    for name in names:
        # Photos of one region differ both by the model's error and by the ground that they saw.
        spread = np.fmax(np.sqrt(groups[name].var().mean()), measured.own_sd(name))
        frame[f"{name}_sd"] = spread / np.sqrt(groups[name].count().replace(0, np.nan))
    frame = frame.reindex(range(len(regions))).set_axis(regions.index)
    is_placed = (
        measured.photos.geometry.notna().to_numpy()
        & measured.estimates["observed_m2"].notna().to_numpy()
    )
    observed_m2 = np.bincount(
        homes[~is_placed],
        measured.estimates["observed_m2"].fillna(0)[~is_placed],
        minlength=len(regions),
    ).astype(float)
    for home, footprints in measured.photos.geometry[is_placed].groupby(homes[is_placed]):
        observed_m2[home] += footprints.union_all().area
    return measured.finished(frame, np.fmin(observed_m2, shapely.area(regions.geometry.to_numpy())))


def estimate_from_photos(
    measured: MeasuredPhotos,
    regions: Regions,
    appearance: pd.DataFrame | None,
    aerial: pd.DataFrame | None = None,
) -> tuple[pd.DataFrame, dict[str, Kriged]]:
    """Every cell's estimate and `source`, and a report on the interpolation.

    `aerial` is the same measure's cells from a coarser mosaic, whose pattern fills in between photos.
    """
    cells = regions.cells
    measured = measured[measured.photos.geometry.notna().to_numpy()]
    homes = field_of_points(cells, measured.photos.centroid.to_numpy(), GPS_SLACK_M)
    measured, homes = measured[homes >= 0], homes[homes >= 0]
    report: dict[str, Kriged] = {}
    if regions.plots is not None or not len(homes):  # treatments differ from one plot to the next
        frame = average(measured, homes, cells)
        frame["source"] = sources(frame.iloc[:, 1].notna())
    else:
        frame, report = _interpolated(measured, homes, regions, appearance, aerial)
    paddocks = cells.index.get_level_values("region").to_numpy()
    reasons = around_photos(measured.estimates[WITHHELD], homes, paddocks).set_axis(cells.index)
    # Bare ground still has its covers.
    frame.loc[reasons.notna() & (reasons != BARE), frame.columns.drop("observed_m2")] = None
    frame.loc[reasons == BARE, frame.columns[1:3]] = np.nan
    return frame.assign(**{WITHHELD: reasons}), report


def _interpolated(
    measured: MeasuredPhotos,
    homes: Array,
    regions: Regions,
    appearance: pd.DataFrame | None,
    aerial: pd.DataFrame | None,
) -> tuple[pd.DataFrame, dict[str, Kriged]]:
    # These take a second to import, which mapping a mosaic need not pay.
    from geopipe.survey.spatial.fusion import covariates_of, interpolate
    from geopipe.survey.spatial.kriging import Places

    cells = regions.cells
    targets = Places(cell_centres(cells), cells.index.get_level_values("region").to_numpy())
    places = Places(shapely.get_coordinates(measured.photos.centroid), targets.paddock[homes])
    covariates = None if appearance is None else covariates_of(appearance, targets)
    names = value_columns(measured.estimates)
    frame = pd.DataFrame(np.nan, cells.index, [*names, *(f"{name}_sd" for name in names)])
    alike: dict[bytes, list[str]] = {}
    for name in names:
        alike.setdefault(measured.estimates[name].notna().to_numpy().tobytes(), []).append(name)
    report = {}
    for columns in alike.values():
        known = measured.estimates[columns[0]].notna().to_numpy()
        if not known.any():
            continue
        values = measured.estimates.loc[known, columns].to_numpy()
        is_near = _is_near(
            targets.apart, places[known].apart, max(reach_m(places.xy_m), regions.cell_m)
        )
        pattern = np.zeros((len(cells), len(columns)))
        if aerial is not None:
            seen = aerial.reindex(columns=columns)
            is_near |= seen[columns[0]].notna().to_numpy() & np.isin(
                targets.paddock, places[known].paddock
            )
            pattern = drift(
                seen, targets.paddock, homes[known], values, measured.own_sd(columns[0])
            )
        near = np.flatnonzero(is_near)
        expected_sd = np.hypot(
            [measured.own_sd(name) for name in columns], _EXPECTED_VARIATION * values.mean(axis=0)
        )
        helped = None if covariates is None else (covariates[homes[known]], covariates[near])
        result = interpolate(
            places[known],
            values - pattern[homes[known]],
            expected_sd,
            targets[near],
            regions.cell_m,
            helped,
        )
        mean, sd = result.mean + pattern[near], result.sd
        for index, name in enumerate(columns):
            if (error := measured.measure.errors.get(name)) and error.is_share:
                sd[:, index] *= _relative_share_sd(mean[:, index], values[:, index])
        frame.iloc[
            near,
            frame.columns.get_indexer(pd.Index([*columns, *(f"{name}_sd" for name in columns)])),
        ] = np.hstack([mean, sd])
        report[columns[0]] = result.report
    observed_m2 = _area_under(
        measured.photos.geometry[measured.estimates["observed_m2"].notna()].to_numpy(), cells
    )
    is_measured = np.isin(np.arange(len(cells)), homes) | (observed_m2 > cells.area.to_numpy() / 2)
    source = sources(frame[names].notna().any(axis=1), ~is_measured)
    return measured.finished(frame, observed_m2).assign(source=source), report


def _relative_share_sd(shares: Array, sampled: Array) -> Array:
    """Kriging gives one SD for a layout of photos, but shares vary least near their bounds."""
    return np.asarray(
        np.sqrt((evenness(shares) + _LEAST_EVENNESS) / (evenness(sampled).mean() + _LEAST_EVENNESS))
    )


def _is_near(targets_m: Array, photos_m: Array, distance_m: float) -> Array:
    return np.asarray(_nearest_m(targets_m, photos_m) <= distance_m)


def plot_of_photos(measured: MeasuredPhotos, plots: gpd.GeoDataFrame) -> Array:
    """By the photo table where it names a plot, and otherwise by position."""
    homes = field_of_points(plots, shapely.centroid(measured.photos.geometry.to_numpy()), 0)
    if "plot" in measured.photos:
        places = {plain_name(name): place for place, name in enumerate(plots["plot"])} | {
            name: place for place, name in enumerate(plots["plot"])
        }
        named = measured.photos["plot"].dropna()
        names = Names(plots["plot"])
        found = named.map(lambda name: places.get(names.find(name) or plain_name(name), -1))
        if (found < 0).any():
            raise GeopipeError(
                f"The photo table names a plot '{named[found < 0].iloc[0]}' that `plots` lacks; its plots have names such as '{plots['plot'].iloc[0]}'."
            )
        homes[measured.photos["plot"].notna()] = found
    return homes
