"""Everything about a mapping run that can be checked, and refused, before any work is done."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from statistics import median_low

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS

from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84, metric_crs, transformer
from geopipe.core.geometry import only_polygons
from geopipe.core.notes import note
from geopipe.core.types import Array
from geopipe.farming.home import Farm, refuse_as_output
from geopipe.imagery.canopy import read_canopy, with_heights
from geopipe.imagery.discover import discover
from geopipe.imagery.mosaic import Mosaic
from geopipe.imagery.ortho import Ortho, is_url
from geopipe.imagery.photo import Photo
from geopipe.inference.engine import Device
from geopipe.measures.choose import choose_measures
from geopipe.measures.declarations import Setup
from geopipe.measures.measure import Measure
from geopipe.options.mapping import MapOptions
from geopipe.pipeline.map.photos import prepare_photos
from geopipe.pipeline.map.sources import pair_with_mosaics, usable_orthos
from geopipe.survey.boundaries import read_areas
from geopipe.survey.cells import check_cell_count
from geopipe.survey.fields import near_imagery, without_overlaps

_SAME_SWARD_DAYS = 14


@dataclass(frozen=True)
class MapRequest:
    options: MapOptions
    measures: list[Measure]
    device: Device
    crs: CRS | None
    """None when nothing has a position."""
    mosaics: list[tuple[Measure, Mosaic]]
    coarse: Mosaic | None
    photos: list[Photo]
    fields: gpd.GeoDataFrame | None
    plots: gpd.GeoDataFrame | None
    unreadable: dict[str, str]

    @property
    def orthos(self) -> list[Ortho]:
        mosaics = [*(mosaic for _, mosaic in self.mosaics), *filter(None, [self.coarse])]
        return [ortho for mosaic in mosaics for ortho in mosaic.orthos]


def photo_points_m(photos: Sequence[Photo], crs: CRS) -> Array:
    places = np.array([photo.position for photo in photos if photo.position]).reshape(-1, 2)
    return np.column_stack(transformer(WGS84, crs).transform(*places.T))


def _note_dates(orthos: list[Ortho], photos: list[Photo]) -> None:
    days: list[date] = [photo.taken.date() for photo in photos if photo.taken]
    days = [min(days), median_low(days), max(days)] if days else []
    days += [ortho.taken for ortho in orthos if ortho.taken]
    if days and (apart := (max(days) - min(days)).days) > _SAME_SWARD_DAYS:
        note(
            f"The imagery was taken {apart} days apart ({min(days)} to {max(days)}); the field may have changed in between."
        )


def _areas(
    options: MapOptions, crs: CRS, imagery: shapely.Geometry
) -> tuple[gpd.GeoDataFrame | None, gpd.GeoDataFrame | None]:
    fields = plots = None
    if options.boundary:
        every = read_areas(options.boundary, crs, "field")
        near = near_imagery(options.boundary, every, imagery)
        fields = without_overlaps(every if options.all_fields else near)
    if options.plots:
        plots = read_areas(options.plots, crs, "plot")
        if not imagery.is_empty:
            near_imagery(options.plots, plots, imagery)
        plots = plots.set_geometry(
            plots.buffer(-options.plot_buffer, join_style="mitre").map(only_polygons)
        )
        if plots.is_empty.any():
            raise GeopipeError(
                f"A `plot_buffer` of {options.plot_buffer:g} leaves nothing of plot {plots['plot'][plots.is_empty].iloc[0]}. Give it in metres."
            )
    return fields, plots


def _home(places: Array, options: MapOptions) -> Array:
    """The photo whose UTM zone the survey takes: a middle one, of those near the boundary."""
    if options.boundary and np.ptp(places, axis=0).max() > 1:
        fields = read_areas(options.boundary, WGS84, "field")
        return np.asarray(
            places[
                shapely.distance(shapely.box(*fields.total_bounds), shapely.points(places)).argmin()
            ]
        )
    return np.asarray(np.median(places, axis=0))


def make_request(options: MapOptions) -> MapRequest:
    refuse_as_output(options.output)
    if options.boundary is None and (farm := Farm.around(options.output)):
        options = options.but(boundary=farm.boundary)
    inputs = list(options.inputs)
    if options.scheduler:  # its workers have their own working folders
        inputs = [path if is_url(path) else os.path.abspath(path) for path in inputs]
    found = discover(inputs, options.bands, besides=filter(None, [options.dsm, options.ground]))
    photos = prepare_photos(found.photos, options, options.boundary is not None)
    orthos = usable_orthos(found.orthos, bool(photos))
    places = [photo.position for photo in photos if photo.position]
    crs = None
    if orthos:
        finest = min(orthos, key=lambda ortho: (round(ortho.gsd_m, 5), ortho.name))
        crs = metric_crs(finest.crs, finest.longitude, finest.latitude)
    elif places:
        crs = metric_crs(None, *_home(np.array(places), options))
    elif options.plots:
        crs = metric_crs(None, *read_areas(options.plots, WGS84, "plot").total_bounds[:2])
    everything = Mosaic.of(orthos, crs) if orthos and crs else None
    device = Device.choose(options)
    bands = (everything.has_colour, everything.index_names) if everything else ()
    measures = choose_measures(Setup(options, device, *bands))
    if (options.dsm or options.ground) and not any(measure.own_files for measure in measures):
        note("`dsm` and `ground` are of no use to the measures that were asked for.")
    canopy = read_canopy(options.canopy_height) if options.canopy_height else None
    if canopy and not any(measure.needs.takes_layers for measure in measures):
        note("`canopy_height` is of no use to the measures that were asked for.")
    elif canopy:
        photos = with_heights(photos, canopy)
    mosaics, coarse = pair_with_mosaics(measures, orthos, photos, crs, canopy)
    _note_dates(orthos, photos)
    fields = plots = None
    if crs:
        imagery = shapely.GeometryCollection(
            [
                *(everything.extents if everything else ()),
                *shapely.points(photo_points_m(photos, crs)),
            ]
        )
        fields, plots = _areas(
            options if orthos or places else options.but(boundary=None),
            crs,
            imagery,
        )
        if fields is not None:
            check_cell_count(fields.area.sum(), tuple(fields.total_bounds), options.cell)
        elif not imagery.is_empty:
            check_cell_count(
                everything.extent.area if everything else 0, imagery.bounds, options.cell
            )
    if photos and not places:
        note("No photo has a position, so they are not on a map. Add `positions` to get one.")
    return MapRequest(
        options,
        measures,
        device,
        crs,
        mosaics,
        coarse,
        photos,
        fields,
        plots,
        found.unreadable,
    )
