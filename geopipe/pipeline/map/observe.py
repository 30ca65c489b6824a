"""The costly step of a mapping run, and the only one that is remembered."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.geometry import only_polygons
from geopipe.imagery.mosaic import Mosaic
from geopipe.inference.blocks import Plan, Tiling, plan_blocks
from geopipe.inference.workers import start_workers
from geopipe.measures.measure import Measure
from geopipe.observe.mosaics import (
    observe_appearance,
    observe_mosaic,
)
from geopipe.observe.observed import Observed
from geopipe.observe.observer import Observer
from geopipe.observe.photos import observe_photos
from geopipe.observe.recorded import OBSERVATIONS
from geopipe.observe.store import open_store
from geopipe.pipeline.map.request import MapRequest

_QUADRATS_WITHOUT_SAMPLING = 200
_QUADRATS_PER_CELL = 4
_PLOT_SAMPLING_CELL_M = 2.0


def _ground(request: MapRequest, mosaic: Mosaic) -> shapely.Geometry:
    if request.fields is None:
        return mosaic.extent
    plots = None if request.plots is None else request.plots.union_all()
    return only_polygons(mosaic.extent & shapely.union_all([request.fields.union_all(), plots]))


def _plan(request: MapRequest, measure: Measure, mosaic: Mosaic) -> tuple[Tiling, Plan]:
    if mosaic.extent.is_empty:
        raise GeopipeError(f"{mosaic.orthos[0].name} holds no pixels. Export it again.")
    options = request.options
    share = options.coverage or 1.0
    tiling = measure.tiling(mosaic.coarsest_pixel_m, sampled=share < 1)
    if options.block_px and not tiling.is_fixed:
        tiling = replace(tiling, block_px=(options.block_px, options.block_px))
    plots = None if request.plots is None else request.plots.union_all()
    ground = _ground(request, mosaic)
    cell_m = options.cell
    if tiling.is_quadrat:
        quadrat_m2 = math.prod(tiling.block_px) * tiling.pixel_m**2
        cell_m, plots = (cell_m if plots is None else min(cell_m, _PLOT_SAMPLING_CELL_M)), None
        if options.coverage is None and ground.area > _QUADRATS_WITHOUT_SAMPLING * quadrat_m2:
            share = _QUADRATS_PER_CELL * quadrat_m2 / cell_m**2
    return tiling, plan_blocks(
        mosaic.grid(tiling.pixel_m),
        tiling,
        ground,
        plots,
        (cell_m, share) if share < 1 else None,
        mosaic.is_striped,
    )


def plan_mosaics(request: MapRequest) -> list[tuple[Tiling, Plan]]:
    """For each of the request's mosaics. One past the limits is refused here, before any work."""
    return [_plan(request, measure, mosaic) for measure, mosaic in request.mosaics]


@contextmanager
def observing(
    request: MapRequest, plans: list[tuple[Tiling, Plan]], state: Path, only_recalls: bool = False
) -> Iterator[Observed]:
    """Observations stay readable inside the block. Those they outdate go only if it succeeds."""
    options, path = request.options, state / OBSERVATIONS
    with open_store(path) as store:
        with start_workers(request.device.thread_count, options.scheduler) as workers:
            observer = Observer(store, workers, options.progress, only_recalls)
            frame_mask = options.frame_mask and options.frame_mask.absolute()
            records = observe_photos(request.measures, request.photos, frame_mask, observer)
            runs = [
                observe_mosaic(*pair, *plan, observer)
                for pair, plan in zip(request.mosaics, plans, strict=True)
            ]
            coarse = request.coarse
            appearance = (
                observe_appearance(coarse, _ground(request, coarse), observer) if coarse else None
            )
        yield Observed(runs, appearance, records)
        if not only_recalls:
            store.forget_outdated()
    for earlier in set(state.glob("*.sqlite")) - {path}:  # earlier versions' caches can be large
        earlier.unlink()
