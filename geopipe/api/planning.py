"""`geopipe plan` and `geopipe plots`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import geopandas as gpd
import numpy as np
from pydantic import Field

from geopipe.api.map_request import index_names, usable_orthos
from geopipe.core.errors import GeopipeError, OutputFolderError
from geopipe.core.folder import open_output
from geopipe.core.geodesy import WGS84, metric_crs, transformer
from geopipe.core.geometry import only_polygons
from geopipe.core.settings import Names, Numbers, Settings, TwoNumbers
from geopipe.core.tables import plain_name
from geopipe.core.types import Array, Progress, SomePath, no_progress
from geopipe.core.vectors import read_features
from geopipe.export.geopackage import write_layer
from geopipe.export.waypoints import write_waypoints
from geopipe.imagery.cameras import NAMED_FOCAL_PX
from geopipe.imagery.discover import discover
from geopipe.imagery.mosaic import Mosaic
from geopipe.imagery.photo import describe_photo
from geopipe.inference.blocks import plan_blocks
from geopipe.inference.engine import Device
from geopipe.inference.model import TASKS, shipped_card
from geopipe.inference.store import open_store
from geopipe.inference.workers import start_workers
from geopipe.measures.appearance import Appearance
from geopipe.measures.choose import coarsest_shipped_m
from geopipe.survey.boundaries import read_areas
from geopipe.survey.cells import make_cells
from geopipe.survey.estimates import value_columns
from geopipe.survey.fields import covered, near_imagery, without_overlaps
from geopipe.survey.from_mosaic import Regions, estimate_from_mosaic
from geopipe.survey.observe_mosaic import BlockJob, mosaic_key, observe_mosaic
from geopipe.survey.planning import photo_points, plot_grid

_CANDIDATES_PER_PHOTO = 30


class PlanOptions(Settings):
    photos: int = Field(100, gt=0)
    ortho: str | Path | None = None
    bands: Names = ()
    camera: str | Path | None = None
    measure: Names = ("clover",)


class PlotOptions(Settings):
    corners: Numbers | Path = Field(union_mode="left_to_right")
    """A file of four points or one polygon, or four times latitude and longitude."""
    rows: int
    columns: int
    alley_m: TwoNumbers | float = Field(0.0, alias="alley")


def _flight(camera: str | Path, measures: tuple[str, ...]) -> dict[str, float]:
    if not measures or set(measures) - set(TASKS):
        raise GeopipeError(
            f"A flight height is for {', '.join(TASKS)}. Vegetation works at any height."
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
    gsd_m = min(shipped_card(name).gsd_m for name in measures)
    coarsest_m = min(map(coarsest_shipped_m, measures))
    return {
        "height_m": gsd_m * focal_px,
        "gsd_m": gsd_m,
        "highest_m": coarsest_m * focal_px,
        "coarsest_gsd_m": coarsest_m,
    }


def _looks(mosaic: Mosaic, regions: Regions, progress: Progress) -> Array:
    from geopipe.survey.fusion import standardise

    measure = Appearance(mosaic.has_colour, index_names(mosaic))
    tiling = measure.tiling(
        max(mosaic.native_pixel_m(ortho) for ortho in mosaic.orthos), sampled=False
    )
    blocks = plan_blocks(
        mosaic.grid(tiling.pixel_m),
        tiling,
        only_polygons(mosaic.extent & regions.fields.union_all()),
    )
    job = BlockJob(
        mosaic_key(mosaic, measure, tiling),
        mosaic,
        measure,
        tiling,
        blocks.grid,
        tiling.block_px[0],
        with_classes=False,
    )
    with (
        TemporaryDirectory() as scratch,
        open_store(Path(scratch, "looks.sqlite")) as store,
        start_workers(Device().thread_count) as workers,
    ):
        cells = estimate_from_mosaic(
            observe_mosaic(job, blocks, store, workers, progress), regions, lambda name, frame: None
        ).cells
    return standardise(
        cells[value_columns(cells)], cells.index.get_level_values("region").to_numpy()
    )


def plan(
    boundary: SomePath, output: SomePath, *, progress: Progress = no_progress, **options: Any
) -> gpd.GeoDataFrame:
    """Where to take photos, as GPX, KML and CSV. With a `camera`, `attrs["flight"]` has the height."""
    given = PlanOptions.checked(options)
    flight = _flight(given.camera, given.measure) if given.camera else None
    fields = read_areas(Path(boundary), WGS84, "field")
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
            Path(boundary),
            near_imagery(Path(boundary), fields, mosaic.extent),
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
    looks = _looks(mosaic, regions, progress) if mosaic else np.empty((len(regions.cells), 0))
    points = photo_points(fields, regions.cells, looks, given.photos).to_crs(WGS84)
    with open_output(Path(output), "plan") as folder:
        write_waypoints(
            folder.staging / "photo_points", points, flight["height_m"] if flight else None
        )
        folder.publish()
    points.attrs["flight"] = flight
    return points


def plots(output: SomePath, **options: Any) -> gpd.GeoDataFrame:
    """A grid of trial plots between four corners, as a new GeoPackage for `map --plots`."""
    given = PlotOptions.checked(options)
    if isinstance(given.corners, Path):
        corners = read_features(given.corners).get_coordinates().drop_duplicates().to_numpy()
    else:
        corners = np.array(given.corners[: len(given.corners) // 2 * 2]).reshape(-1, 2)[:, ::-1]
    if corners.shape != (4, 2) or (np.abs(corners) > (180, 90)).any():
        raise GeopipeError(
            "--corners needs four corners, each as latitude,longitude, or a file of four points."
        )
    crs = metric_crs(None, *corners[0])
    alley_m = given.alley_m if isinstance(given.alley_m, tuple) else (given.alley_m, given.alley_m)
    grid = plot_grid(
        np.column_stack(transformer(WGS84, crs).transform(*corners.T)).tolist(),
        given.rows,
        given.columns,
        alley_m,
        crs,
    )
    path = Path(output)
    if path.exists() or path.suffix.lower() != ".gpkg":
        raise OutputFolderError(
            f"{path} exists already, or is not a .gpkg name. Name a new .gpkg file."
        )
    try:
        write_layer(path, "plots", grid)
    except OSError as error:
        raise OutputFolderError(
            f"Cannot write {path}. Check that its folder exists and is writable."
        ) from error
    return grid
