"""`geopipe plan`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import geopandas as gpd
import numpy as np

from geopipe.core.errors import GeopipeError
from geopipe.core.folder import open_output
from geopipe.core.geodesy import WGS84, metric_crs
from geopipe.core.geometry import only_polygons
from geopipe.core.progress import Progress
from geopipe.core.tables import plain_name
from geopipe.core.types import Array
from geopipe.export.machine.waypoints import write_waypoints
from geopipe.imagery.cameras import NAMED_FOCAL_PX
from geopipe.imagery.discover import discover
from geopipe.imagery.mosaic import Mosaic
from geopipe.imagery.photo import describe_photo
from geopipe.inference.engine import Device
from geopipe.inference.workers import start_workers
from geopipe.measures.choose import offered
from geopipe.observe.mosaics import observe_appearance
from geopipe.observe.observer import Observer
from geopipe.observe.store import open_store
from geopipe.options.planning import PlanOptions
from geopipe.pipeline.map.sources import usable_orthos
from geopipe.survey.boundaries import read_areas
from geopipe.survey.cells import Regions, make_cells
from geopipe.survey.estimates.from_mosaic import appearance_of_cells
from geopipe.survey.fields import covered, near_imagery, without_overlaps
from geopipe.survey.photo_points import photo_points
from geopipe.survey.spatial.fusion import standardise

_CANDIDATES_PER_PHOTO = 30


class Flight(NamedTuple):
    height_m: float
    gsd_m: float
    highest_m: float
    coarsest_gsd_m: float


def _flight(camera: str, measures: tuple[str, ...]) -> Flight:
    needs = {name: each for name, kind in offered().items() if (each := kind.usual_needs()).pixel_m}
    if not measures or set(measures) - set(needs):
        raise GeopipeError(
            f"A flight height is for {', '.join(needs)}. Any other `measure` works at any height."
        )
    known = {plain_name(name): focal_px for name, focal_px in NAMED_FOCAL_PX.items()}
    focal_px = (
        describe_photo(Path(camera)).focal_px
        if Path(camera).is_file()
        else known.get(plain_name(camera).removeprefix("dji"))
    )
    if focal_px is None:
        raise GeopipeError(
            f"The lens of '{camera}' is not known. Give an unedited photo from it, or one of: {', '.join(NAMED_FOCAL_PX)}."
        )
    gsd_m = min(needs[name].pixel_m or np.inf for name in measures)
    coarsest_m = min(needs[name].coarsest_m for name in measures)
    return Flight(gsd_m * focal_px, gsd_m, coarsest_m * focal_px, coarsest_m)


def _looks(mosaic: Mosaic, regions: Regions, progress: Progress) -> Array:
    ground = only_polygons(mosaic.extent & regions.fields.union_all())
    with (
        TemporaryDirectory() as scratch,
        open_store(Path(scratch, "looks.sqlite")) as store,
        start_workers(Device().thread_count) as workers,
    ):
        cells = appearance_of_cells(
            observe_appearance(mosaic, ground, Observer(store, workers, progress)), regions
        )
    return standardise(cells, cells.index.get_level_values("region").to_numpy())


def plan_photos(given: PlanOptions) -> tuple[gpd.GeoDataFrame, Flight | None]:
    flight = _flight(given.camera, given.measure) if given.camera else None
    fields = read_areas(given.boundary, WGS84, "field")
    crs = metric_crs(None, *fields.total_bounds[:2])
    fields = fields.to_crs(crs)
    mosaic = None
    if given.ortho:
        if not (orthos := usable_orthos(discover([given.ortho], given.bands).orthos, False)):
            raise GeopipeError(
                f"{given.ortho} has no georeferencing. Give an orthomosaic as a GeoTIFF."
            )
        mosaic = Mosaic.of(orthos, crs)
        fields = covered(
            given.boundary,
            near_imagery(given.boundary, fields, mosaic.extent),
            mosaic.extent,
            [],
            keep_all=False,
        )
    fields = without_overlaps(fields)
    cell_m = float(
        np.sqrt(min(fields.area.sum() / given.photos, fields.area.min()) / _CANDIDATES_PER_PHOTO)
    )
    cell_m = max(cell_m, float(np.sqrt(fields.area.sum() / 200_000)))
    cell_m = min(cell_m, max(float(np.sqrt(fields.area.min() / 4)), cell_m / 2))
    regions = Regions(fields, make_cells(fields, cell_m), cell_m, has_boundary=True)
    looks = _looks(mosaic, regions, given.progress) if mosaic else np.empty((len(regions.cells), 0))
    points = photo_points(fields, regions.cells, looks, given.photos).to_crs(WGS84)
    with open_output(given.output, "plan") as folder:
        write_waypoints(
            folder.staging / "photo_points", points, flight.height_m if flight else None
        )
        folder.publish()
    return points, flight
