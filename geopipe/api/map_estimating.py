"""From a run's observations to its survey."""

import functools
from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.api.map_observing import Observed
from geopipe.api.map_request import MapRequest, photo_points_m
from geopipe.core.errors import GeopipeError
from geopipe.core.tables import plain_name
from geopipe.core.types import Array
from geopipe.measures.appearance import Appearance
from geopipe.measures.consistency import reconcile
from geopipe.measures.measure import Measure, ModelMeasure
from geopipe.measures.withholding import COLUMN as WITHHELD
from geopipe.survey import withheld
from geopipe.survey.cells import make_cells
from geopipe.survey.estimates import value_columns
from geopipe.survey.fields import covered, field_of_points, ground_around_photos, one_field
from geopipe.survey.from_mosaic import Regions, estimate_from_mosaic
from geopipe.survey.from_photos import Samples, average, estimate_from_photos, reach_m
from geopipe.survey.mosaic_plants import LayerSink
from geopipe.survey.photo_table import LEFT_OUT, photo_estimates, readers, with_unreadable
from geopipe.survey.preview import Preview, seen_ground
from geopipe.survey.survey import INTERPOLATED, Survey, sources


def _regions(
    request: MapRequest,
    observed: Observed,
    preview: Preview | None,
    photos: gpd.GeoDataFrame | None,
) -> Regions | None:
    options = request.options
    used = [record.photo for record in observed.records if record.sums]
    seen = seen_ground(observed.runs, preview, options.cell_m)
    if (seen.is_empty and not used and request.fields is None) or (not used and not observed.runs):
        if observed.records:
            first = observed.records[0]
            raise GeopipeError(
                f"Every photo was left out; {first.photo.name}: {first.verdicts[-1].reason}. Take sharp, well-lit photos straight down."
            )
        raise GeopipeError(
            "The imagery has no valid, readable pixels. Check its alpha and nodata, or export it again."
        )
    if request.crs is None:
        return None
    points_m = photo_points_m(used, request.crs)
    if request.fields is not None and options.boundary:
        fields = covered(
            options.boundary, request.fields, seen, shapely.points(points_m), options.all_fields
        )
    elif seen.is_empty and not len(points_m):
        return None
    else:
        off_mosaic = points_m[~shapely.intersects_xy(seen, *points_m.T)]
        around = (
            ground_around_photos(off_mosaic, options.cell_m, reach_m(points_m) / 2)
            if len(off_mosaic)
            else None
        )
        frames = (
            []
            if photos is None
            else photos.geometry[
                (photos["status"] != LEFT_OUT) & (photos.area > options.cell_m**2 / 4)
            ]
        )
        fields = one_field(shapely.union_all([seen, around, *frames]), request.crs)
    return Regions(
        fields,
        make_cells(fields, options.cell_m),
        options.cell_m,
        request.fields is not None,
        request.plots,
    )


def _plot_of_photos(samples: Samples, plots: gpd.GeoDataFrame) -> Array:
    """By the photo table where it names a plot, and otherwise by position."""
    homes = field_of_points(plots, samples.photos.centroid.to_numpy(), 0)
    if "plot" in samples.photos:
        places = {plain_name(name): place for place, name in enumerate(plots["plot"])} | {
            name: place for place, name in enumerate(plots["plot"])
        }
        named = samples.photos["plot"].dropna()
        found = named.map(lambda name: places.get(name, places.get(plain_name(name), -1)))
        if (found < 0).any():
            raise GeopipeError(
                f"The photo table names a plot '{named[found < 0].iloc[0]}' that --plots lacks; its plots have names such as '{plots['plot'].iloc[0]}'."
            )
        homes[samples.photos["plot"].notna()] = found
    return homes


def _prefer(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """A mosaic's own estimate wherever it saw the ground, and the photos' elsewhere."""
    return first.where(first["observed_m2"] > 0, second.reindex(columns=first.columns), axis=0)


def _is_much_finer(reader: Measure, observed: Observed) -> bool:
    """Whether the photos' network sees leaves that the mosaic's can only guess at."""
    return isinstance(reader, ModelMeasure) and any(
        isinstance(run.measure, ModelMeasure)
        and run.measure.name == reader.name
        and run.measure.model.card.gsd_m > 2 * reader.model.card.gsd_m
        for run in observed.runs
    )


def _levelled(aerial: pd.DataFrame, close: pd.DataFrame) -> pd.DataFrame:
    """The close photos' estimate wherever there is one, unless the mosaic saw that it is not pasture."""
    is_seen = aerial["observed_m2"] > 0
    is_closer = (close.iloc[:, 1].notna() & aerial[WITHHELD].isna()) | ~is_seen
    frame = close.where(is_closer, aerial.reindex(columns=close.columns), axis=0)
    kept = [name for name in ("observed_m2", "source") if name in frame]
    frame[kept] = frame[kept].mask(is_seen, aerial[kept], axis=0)
    return frame


def _joined(
    base: gpd.GeoDataFrame, frames: Sequence[pd.DataFrame], target_plants_m2: float | None
) -> gpd.GeoDataFrame:
    """All measures side by side. A user's attribute of the same name gets a prefix."""
    values = pd.concat(
        [
            frame.drop(columns=["observed_m2", "source", WITHHELD], errors="ignore")
            for frame in frames
        ],
        axis=1,
    )
    areas = pd.concat([frame["observed_m2"] for frame in frames], axis=1)
    values.insert(
        0, "observed_m2", areas.where(areas > 0).bfill(axis=1).iloc[:, 0].fillna(areas.max(axis=1))
    )
    values = values.astype(float)
    if "source" in frames[0]:
        each = pd.concat([frame["source"] for frame in frames], axis=1)
        values.insert(
            1, "source", sources(each.notna().any(axis=1), (each == INTERPOLATED).any(axis=1))
        )
    reconcile(values, target_plants_m2)
    reasons = functools.reduce(pd.Series.combine_first, (frame[WITHHELD] for frame in frames))
    if reasons.notna().any():
        values[WITHHELD] = reasons.astype("string")
    own = base.rename(columns=lambda name: f"plot_{name}" if name.lower() in values else name)
    return gpd.GeoDataFrame(
        own.drop(columns="geometry").join(values), geometry=base.geometry
    ).reset_index(drop=True)


def _plots(request: MapRequest, photos: gpd.GeoDataFrame | None) -> gpd.GeoDataFrame | None:
    """The user's plots, or those that only the photo table names, which have no shape."""
    if request.plots is not None or photos is None or "plot" not in photos:
        return request.plots
    names = photos["plot"].dropna().unique()
    return gpd.GeoDataFrame({"plot": names}, geometry=[None] * len(names), crs=photos.crs)


def _looks(observed: Observed) -> pd.DataFrame | None:
    if any(run.measure.name == "biomass" for run in observed.runs):
        return None
    found = {
        record.photo.name: look
        for record in observed.records
        if (look := observed.photo_store.get(record.key, "look")) is not None
    }
    return pd.DataFrame(np.stack(list(found.values())), list(found)) if found else None


def estimate_survey(
    request: MapRequest, observed: Observed, preview: Preview | None, sink: LayerSink
) -> Survey:
    """Its summary holds only what the estimating found."""
    photos, by_measure = (
        photo_estimates(
            observed.records, request.measures, request.crs, request.options.row_spacing_m
        )
        if observed.records
        else (None, {})
    )
    regions = _regions(request, observed, preview, photos)
    plots = _plots(request, photos)
    found: dict[str, Any] = {}
    cells_of: dict[str, pd.DataFrame] = {}
    plots_of: dict[str, pd.DataFrame] = {}
    appearance = None
    for run in observed.runs if regions else ():
        assert regions is not None
        result = estimate_from_mosaic(run, regions, sink)
        if isinstance(run.measure, Appearance):
            appearance = result.cells[value_columns(result.cells)].dropna(axis=1, how="all")
            continue
        cells_of[run.measure.name] = result.cells.assign(
            source=sources(result.cells[value_columns(result.cells)].notna().any(axis=1))
        )
        if result.plots is not None:
            plots_of[run.measure.name] = result.plots
        found |= {"rows": result.rows} if result.rows else {}
    photo_counts = np.zeros(0 if plots is None else len(plots), int)
    for measure in request.measures:
        if photos is None or measure.name not in by_measure:
            continue
        estimates = by_measure[measure.name]
        reader = readers(observed.records, measure)[0][0]
        samples = Samples(reader, photos, estimates)[estimates.notna().any(axis=1).to_numpy()]
        is_finer = _is_much_finer(reader, observed)
        merge = _levelled if is_finer else _prefer
        if regions:
            aerial = cells_of.get(measure.name)
            looks = appearance if appearance is not None and appearance.size else None
            frame, report = estimate_from_photos(
                samples, regions, looks, aerial if is_finer else None
            )
            cells_of[measure.name] = frame if aerial is None else merge(aerial, frame)
            found.setdefault("interpolation", {}).update(report)
        if plots is not None:
            homes = _plot_of_photos(samples, plots)
            aerial, frame = plots_of.get(measure.name), average(samples, homes, plots)
            plots_of[measure.name] = frame if aerial is None else merge(aerial, frame)
            photo_counts = np.maximum(
                photo_counts, np.bincount(homes[homes >= 0], minlength=len(plots))
            )

    def joined(base: gpd.GeoDataFrame, frames: dict[str, pd.DataFrame]) -> gpd.GeoDataFrame:
        ordered = [frames[measure.name] for measure in request.measures if measure.name in frames]
        return _joined(base, ordered, request.crop.target_plants_m2) if ordered else base

    found["withheld"] = withheld.summarise(by_measure, cells_of, regions.cells if regions else None)
    if plots is not None and plots_of:
        plots = joined(plots, plots_of)
        plots = plots.assign(
            photo_count=photo_counts,
            observed_share=(plots["observed_m2"] / plots.area).clip(upper=1),
        )
    return Survey(
        found,
        fields=regions.fields if regions and cells_of else None,
        cells=joined(regions.cells, cells_of) if regions and cells_of else None,
        photos=None
        if photos is None
        else with_unreadable(joined(photos, by_measure), request.unreadable),
        plots=plots if plots_of else None,
        looks=None if plots_of else _looks(observed),
    )
