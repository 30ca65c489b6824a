"""The costly step of a mapping run, and the only one that is remembered."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import shapely

from geopipe.api.map_request import MapRequest
from geopipe.core.errors import GeopipeError
from geopipe.core.geometry import only_polygons
from geopipe.core.types import Progress
from geopipe.imagery.mosaic import Mosaic
from geopipe.inference.blocks import Plan, Tiling, plan_blocks
from geopipe.inference.store import Store, open_store
from geopipe.inference.workers import start_workers
from geopipe.measures.appearance import Appearance
from geopipe.measures.measure import Measure, ModelMeasure
from geopipe.survey.observe_mosaic import BlockJob, Observations, mosaic_key, observe_mosaic
from geopipe.survey.observe_photos import PhotoJob, PhotoRecord, observe_photos
from geopipe.survey.preview import preview_pixel_m

_QUADRATS_WITHOUT_SAMPLING = 200
_QUADRATS_PER_CELL = 4
_PLOT_SAMPLING_CELL_M = 2.0


@dataclass(frozen=True)
class Observed:
    runs: list[Observations]
    records: list[PhotoRecord]
    photo_store: Store


def _plan(request: MapRequest, measure: Measure, mosaic: Mosaic) -> tuple[Tiling, Plan]:
    options = request.options
    share = 1.0 if options.coverage is None or isinstance(measure, Appearance) else options.coverage
    tiling = measure.tiling(
        max(mosaic.native_pixel_m(ortho) for ortho in mosaic.orthos), sampled=share < 1
    )
    if options.block_px and not (
        isinstance(measure, ModelMeasure) and measure.model.card.fixed_size_px
    ):
        tiling = replace(tiling, block_px=(options.block_px, options.block_px))
    plots = None if request.plots is None else request.plots.union_all()
    ground = mosaic.extent
    if request.fields is not None:
        ground = only_polygons(ground & shapely.union_all([request.fields.union_all(), plots]))
    cell_m = options.cell_m
    if tiling.is_quadrat:
        quadrat_m2 = math.prod(tiling.block_px) * tiling.pixel_m**2
        cell_m, plots = (cell_m if plots is None else min(cell_m, _PLOT_SAMPLING_CELL_M)), None
        if options.coverage is None and ground.area > _QUADRATS_WITHOUT_SAMPLING * quadrat_m2:
            share = _QUADRATS_PER_CELL * quadrat_m2 / cell_m**2
    is_striped = any(ortho.stripe_bytes_per_row for ortho in mosaic.orthos)
    return tiling, plan_blocks(
        mosaic.grid(tiling.pixel_m),
        tiling,
        ground,
        plots,
        (cell_m, share) if share < 1 else None,
        is_striped,
    )


def plan_jobs(request: MapRequest) -> list[tuple[BlockJob, Plan]]:
    jobs = []
    for measure, mosaic in request.mosaics:
        if mosaic.extent.is_empty:
            raise GeopipeError(f"{mosaic.orthos[0].name} holds no pixels. Export it again.")
        tiling, plan = _plan(request, measure, mosaic)
        shrink = preview_pixel_m(plan.bounds, tiling.pixel_m) / tiling.pixel_m if len(plan) else 1
        with_classes = request.options.masks and measure.name in ("clover", "cover")
        jobs.append(
            (
                BlockJob(
                    mosaic_key(mosaic, measure, tiling),
                    mosaic,
                    measure,
                    tiling,
                    plan.grid,
                    shrink,
                    with_classes,
                ),
                plan,
            )
        )
    return jobs


@contextmanager
def observing(
    request: MapRequest, jobs: list[tuple[BlockJob, Plan]], state: Path, progress: Progress
) -> Iterator[Observed]:
    """Observations stay readable inside the block. Those they outdate go only if it succeeds."""
    options = request.options
    paths = [state / f"{job.measure.name}-{job.key}.sqlite" for job, _ in jobs]
    with ExitStack() as stack:
        photo_store = stack.enter_context(open_store(state / "photos.sqlite"))
        with start_workers(request.device.thread_count, options.scheduler) as workers:
            photo_job = PhotoJob(
                tuple(request.measures),
                options.frame_mask and options.frame_mask.absolute(),
                options.masks,
            )
            records = observe_photos(photo_job, request.photos, photo_store, workers, progress)
            runs = [
                observe_mosaic(job, plan, stack.enter_context(open_store(path)), workers, progress)
                for (job, plan), path in zip(jobs, paths, strict=True)
            ]
        yield Observed(runs, records, photo_store)
    for job, _ in jobs:
        for stale in set(state.glob(f"{job.measure.name}-*.sqlite")) - set(paths):
            stale.unlink()
