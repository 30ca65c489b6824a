"""Everything about a mapping run that can be checked, and refused, before any work is done."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from statistics import median_low

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS

from geopipe.api.map_options import MapOptions
from geopipe.api.map_photos import prepare_photos
from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84, metric_crs, transformer
from geopipe.core.geometry import only_polygons
from geopipe.core.notes import note
from geopipe.core.types import Array, SomePath
from geopipe.core.units import describe_length
from geopipe.imagery.bands import COLOURS
from geopipe.imagery.canopy import read_canopy, with_heights
from geopipe.imagery.discover import discover, stack_band_files
from geopipe.imagery.mosaic import Mosaic
from geopipe.imagery.ortho import Ortho
from geopipe.imagery.photo import Photo
from geopipe.imagery.plausibility import check_bands
from geopipe.imagery.quality import judge_tags
from geopipe.imagery.reader import layer_names
from geopipe.inference.engine import Device
from geopipe.inference.model import load_model
from geopipe.measures.appearance import Appearance
from geopipe.measures.choose import choose_measures, is_fine_enough, too_coarse
from geopipe.measures.crops import Crop, load_crop
from geopipe.measures.measure import Measure, ModelMeasure
from geopipe.measures.vegetation import Vegetation
from geopipe.survey.boundaries import read_areas
from geopipe.survey.cells import check_cell_count
from geopipe.survey.fields import near_imagery, without_overlaps
from geopipe.survey.observe_photos import unfit_reason

_FINEST_GSD_M = 2e-5
_SAME_SWARD_DAYS = 14


@dataclass(frozen=True)
class MapRequest:
    options: MapOptions
    measures: list[Measure]
    device: Device
    crop: Crop
    crs: CRS | None
    """None when nothing has a position."""
    mosaics: list[tuple[Measure, Mosaic]]
    photos: list[Photo]
    fields: gpd.GeoDataFrame | None
    plots: gpd.GeoDataFrame | None
    unreadable: dict[str, str]


def photo_points_m(photos: Sequence[Photo], crs: CRS) -> Array:
    places = np.array([photo.position for photo in photos if photo.position]).reshape(-1, 2)
    return np.column_stack(transformer(WGS84, crs).transform(*places.T))


def usable_orthos(found: Sequence[Ortho], has_photos: bool) -> list[Ortho]:
    orthos = stack_band_files(found)
    usable = [ortho for ortho in orthos if ortho.has(*COLOURS) or "ndvi" in layer_names(ortho)]
    for ortho in orthos:
        if ortho.gsd_m < _FINEST_GSD_M:
            raise GeopipeError(
                f"{ortho.name} claims {describe_length(ortho.gsd_m)} pixels, finer than any field camera's. Check its CRS and units."
            )
        if ortho in usable:
            check_bands(ortho)
            continue
        if ortho.bands.count("unknown") > 1:
            raise GeopipeError(
                f"{ortho.name} does not say what its {len(ortho.bands)} bands are. Name them in order, as in --bands blue,green,red,rededge,nir."
            )
        if not usable and not has_photos:
            raise GeopipeError(
                f"{ortho.name} has the bands {', '.join(ortho.bands)}: neither red, green and blue, nor red and NIR. Give the other bands' files too, or check --bands."
            )
        note(f"{ortho.name} was left out: it has neither colour nor red and NIR.")
    return usable


def index_names(mosaic: Mosaic) -> tuple[str, ...]:
    return tuple(name for name in ("ndvi", "ndre") if name in mosaic.layer_names)


def _refusal(measure: Measure, orthos: list[Ortho], photos: list[Photo]) -> GeopipeError:
    """Why nothing in the inputs suits a measure."""
    scaled = [(photo.gsd_m, photo.name) for photo in photos if photo.gsd_m]
    if photos and not scaled:
        return GeopipeError(
            f"{photos[0].path} has no georeferencing, and its tags do not give its scale. "
            "For photos give --gsd-mm, or --height-m if the camera is known; export an orthomosaic as a GeoTIFF."
        )
    finest_m, name = min(scaled + [(ortho.gsd_m, ortho.name) for ortho in orthos])
    if not is_fine_enough(measure, finest_m):
        return too_coarse(measure, name, finest_m)
    if not photos:
        return GeopipeError(
            f"{name} has no blue band, and {measure.name} needs colour. Use the RGB camera's imagery, or --measure vegetation."
        )
    reasons = [verdict.reason for verdict in judge_tags(photos[0]) if not verdict.is_usable] or [
        str(unfit_reason(photos[0], measure))
    ]
    return GeopipeError(
        f"No photo can be used for {measure.name}; {photos[0].name}: {reasons[0]}. Use colour photos taken straight down, and check --gsd-mm."
    )


def _mosaics(
    measures: list[Measure],
    orthos: list[Ortho],
    photos: list[Photo],
    crs: CRS | None,
    canopy: Ortho | None,
) -> list[tuple[Measure, Mosaic]]:
    """The mosaic for each measure that has one, and that of the covariates for the others."""
    pairs: list[tuple[Measure, Mosaic]] = []
    coarse: list[Ortho] = []
    for measure in measures:
        is_model = isinstance(measure, ModelMeasure)
        fine = [
            ortho
            for ortho in orthos
            if is_fine_enough(measure, ortho.gsd_m) and (ortho.has(*COLOURS) or not is_model)
        ]
        has_photos = any(
            not unfit_reason(photo, measure)
            and all(verdict.is_usable for verdict in judge_tags(photo))
            for photo in photos
        )
        if not fine and not has_photos:
            raise _refusal(measure, orthos, photos)
        rest = [ortho for ortho in orthos if ortho not in fine]
        if has_photos:
            coarse = coarse or rest
        else:
            for ortho in (ortho for ortho in rest if not layer_names(ortho)):
                note(f"{ortho.name} is not fit for {measure.name}, and was not used for it.")
        if fine and crs:
            extra = [*rest, *filter(None, [canopy])] if measure.name == "biomass" else []
            mosaic, gsd_m = Mosaic.of(fine, crs, extra), max(ortho.gsd_m for ortho in fine)
            pairs.append((measure.suited_to(gsd_m, mosaic.extent.area, is_photo=False), mosaic))
    if coarse and crs:
        mosaic = Mosaic.of(coarse, crs)
        pairs.append((Appearance(mosaic.has_colour, index_names(mosaic)), mosaic))
    return pairs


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
            plots.buffer(-options.plot_buffer_m, join_style="mitre").map(only_polygons)
        )
        if plots.is_empty.any():
            raise GeopipeError(
                f"--plot-buffer {options.plot_buffer_m:g} leaves nothing of plot {plots['plot'][plots.is_empty].iloc[0]}. Give it in metres."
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


def make_request(inputs: Sequence[SomePath], options: MapOptions) -> MapRequest:
    found = discover(inputs, options.bands)
    photos = prepare_photos(found.photos, options)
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
    vegetation = (
        Vegetation(everything.has_colour, index_names(everything)) if everything else Vegetation()
    )
    crop = load_crop(options.crop)
    crop = crop.model_copy(
        update={"target_plants_m2": options.target_plants_m2 or crop.target_plants_m2}
    )
    device = Device.choose(options.device, options.precision == "float32")
    measures = choose_measures(
        options.measure,
        [load_model(path, on_cpu=device.kind == "cpu") for path in options.model],
        device,
        crop,
        vegetation,
    )
    canopy = read_canopy(options.canopy_height) if options.canopy_height else None
    if canopy and all(measure.name != "biomass" for measure in measures):
        note("--canopy-height is for biomass, which was not asked for.")
    elif canopy:
        photos = with_heights(photos, canopy)
    mosaics = _mosaics(measures, orthos, photos, crs, canopy)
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
            options if orthos or places else options.model_copy(update={"boundary": None}),
            crs,
            imagery,
        )
        if fields is not None:
            check_cell_count(fields.area.sum(), tuple(fields.total_bounds), options.cell_m)
        elif not imagery.is_empty:
            check_cell_count(
                everything.extent.area if everything else 0, imagery.bounds, options.cell_m
            )
    if photos and not places:
        note("No photo has a position, so they are not on a map. Add --positions to get one.")
    return MapRequest(
        options,
        measures,
        device,
        crop,
        crs,
        mosaics,
        photos,
        fields,
        plots,
        found.unreadable,
    )
