"""From a run's observations to its survey."""

from dataclasses import dataclass, field, replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.types import Array
from geopipe.measures.measure import Measure
from geopipe.observe.mosaics import Observations
from geopipe.observe.observed import Observed
from geopipe.observe.preview import Preview, seen_ground
from geopipe.pipeline.map.request import MapRequest, photo_points_m
from geopipe.survey.cells import Regions, make_cells, with_keys
from geopipe.survey.estimates.from_mosaic import appearance_of_cells, estimate_from_mosaic
from geopipe.survey.estimates.from_photos import (
    MeasuredPhotos,
    average,
    estimate_from_photos,
    plot_of_photos,
    reach_m,
)
from geopipe.survey.estimates.merging import joined, merged_sources
from geopipe.survey.estimates.photo_table import LEFT_OUT, photo_estimates, readers, with_unreadable
from geopipe.survey.estimates.plant_layers import LayerSink
from geopipe.survey.estimates.uncertainty import value_columns
from geopipe.survey.estimates.withheld import summarise_withheld
from geopipe.survey.fields import covered, ground_around_photos, one_field
from geopipe.survey.summary import Kriged, Summary
from geopipe.survey.survey import Survey, sources


def _regions(
    request: MapRequest,
    observed: Observed,
    preview: Preview | None,
    photos: gpd.GeoDataFrame | None,
) -> Regions | None:
    options = request.options
    used = [record.photo for record in observed.records if record.sums]
    seen = seen_ground(observed.every_run, preview, options.cell)
    if (seen.is_empty and not used and request.fields is None) or (
        not used and not observed.every_run
    ):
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
            ground_around_photos(off_mosaic, options.cell, reach_m(points_m) / 2)
            if len(off_mosaic)
            else None
        )
        frames = (
            []
            if photos is None
            else photos.geometry[
                (photos["status"] != LEFT_OUT) & (photos.area > options.cell**2 / 4)
            ]
        )
        fields = one_field(shapely.union_all([seen, around, *frames]), request.crs)
    return Regions(
        fields,
        make_cells(fields, options.cell),
        options.cell,
        request.fields is not None,
        request.plots,
    )


def _is_much_finer(reader: Measure, observed: Observed) -> bool:
    """Whether the photos' network sees leaves that the mosaic's can only guess at."""
    return any(
        run.measure.name == reader.name
        and (run.measure.needs.pixel_m or 0) > 2 * (reader.needs.pixel_m or np.inf)
        for run in observed.runs
    )


def _plots(request: MapRequest, photos: gpd.GeoDataFrame | None) -> gpd.GeoDataFrame | None:
    """The user's plots, or those that only the photo table names, which have no shape."""
    if request.plots is not None or photos is None or "plot" not in photos:
        return request.plots
    names = photos["plot"].dropna().unique()
    return gpd.GeoDataFrame({"plot": names}, geometry=[None] * len(names), crs=photos.crs)


def _looks(observed: Observed) -> pd.DataFrame | None:
    """Of the measures that no mosaic has a share in."""
    aerial = {run.measure.name for run in observed.runs}
    found = {
        record.photo.name: look
        for record in observed.records
        for name in record.sums.keys() - aerial
        if (look := record.get("look", name)) is not None
    }
    return pd.DataFrame(np.stack(list(found.values())), list(found)) if found else None


@dataclass
class _Estimates:
    """Each measure's tables by its name, as they are found."""

    cells: dict[str, pd.DataFrame] = field(default_factory=dict)
    plots: dict[str, pd.DataFrame] = field(default_factory=dict)
    photos_in_plots: Array | int = 0
    interpolation: dict[str, Kriged] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)

    def add_mosaic(self, run: Observations, regions: Regions, sink: LayerSink) -> None:
        result = estimate_from_mosaic(run, regions, sink)
        has_estimate = result.cells[value_columns(result.cells)].notna().any(axis=1)
        self.cells[run.measure.name] = result.cells.assign(source=sources(has_estimate))
        if result.plots is not None:
            self.plots[run.measure.name] = result.plots
        self.facts |= result.facts

    def add_to_cells(
        self,
        measured: MeasuredPhotos,
        regions: Regions,
        appearance: pd.DataFrame | None,
        is_finer: bool,
    ) -> None:
        aerial = self.cells.get(measured.measure.name)
        frame, report = estimate_from_photos(
            measured, regions, appearance, aerial if is_finer else None
        )
        self.cells[measured.measure.name] = merged_sources(aerial, frame, is_finer)
        self.interpolation |= report

    def add_to_plots(
        self, measured: MeasuredPhotos, plots: gpd.GeoDataFrame, is_finer: bool
    ) -> None:
        name, homes = measured.measure.name, plot_of_photos(measured, plots)
        self.plots[name] = merged_sources(
            self.plots.get(name), average(measured, homes, plots), is_finer
        )
        self.photos_in_plots = np.maximum(
            self.photos_in_plots, np.bincount(homes[homes >= 0], minlength=len(plots))
        )


def estimate_survey(
    request: MapRequest,
    observed: Observed,
    preview: Preview | None,
    summary: Summary,
    sink: LayerSink,
) -> Survey:
    """`summary` says how the run was made, and gains what the estimating found."""
    photos, of_photos = (
        photo_estimates(observed.records, request.measures, request.crs)
        if observed.records
        else (None, {})
    )
    regions, plots = _regions(request, observed, preview, photos), _plots(request, photos)
    found, appearance = _Estimates(), None
    if regions:
        for run in observed.runs:
            found.add_mosaic(run, regions, sink)
        if (
            observed.appearance
            and (looks := appearance_of_cells(observed.appearance, regions)).size
        ):
            appearance = looks
    for measure in request.measures:
        if (estimates := of_photos.get(measure.name)) is not None:
            reader = readers(observed.records, measure)[0][0]
            measured = MeasuredPhotos(reader, photos, estimates)[
                estimates.notna().any(axis=1).to_numpy()
            ]
            if regions:
                found.add_to_cells(measured, regions, appearance, _is_much_finer(reader, observed))
            if plots is not None:
                found.add_to_plots(measured, plots, _is_much_finer(reader, observed))

    def table(base: gpd.GeoDataFrame, frames: dict[str, pd.DataFrame]) -> gpd.GeoDataFrame:
        ordered = [frames[measure.name] for measure in request.measures if measure.name in frames]
        return joined(base, ordered, summary) if ordered else base

    survey = Survey(
        summary.but(
            **found.facts,
            **{"interpolation": found.interpolation} if found.interpolation else {},
            withheld=summarise_withheld(of_photos, found.cells, regions.cells if regions else None),
        ),
        looks=None if found.plots else _looks(observed),
    )
    if regions and found.cells:
        cells = with_keys(table(regions.cells, found.cells), regions.cell_m)
        survey = replace(survey, fields=regions.fields, cells=cells)
    if photos is not None:
        survey = replace(
            survey, photos=with_unreadable(table(photos, of_photos), request.unreadable)
        )
    if found.plots:
        plots = table(plots, found.plots)
        seen = (plots["observed_m2"] / shapely.area(plots.geometry.to_numpy())).clip(upper=1)
        survey = replace(
            survey, plots=plots.assign(photo_count=found.photos_in_plots, observed_share=seen)
        )
    return survey
