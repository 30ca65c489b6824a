"""Run a measure over a mosaic's blocks, and keep what it saw."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import rasterio
from rasterio.errors import RasterioError

from geopipe.core.grid import Grid
from geopipe.core.types import Array, Progress
from geopipe.imagery.jpeg_tiles import TILE_CACHE_BYTES
from geopipe.imagery.mosaic import Mosaic, MosaicReader
from geopipe.imagery.ortho import RETRYING, is_url, not_fetched
from geopipe.imagery.photo import miniature
from geopipe.imagery.pixels import Pixels
from geopipe.inference.blocks import Block, Plan, Tiling, block_grid
from geopipe.inference.store import Store, file_stamps, fingerprint, pack
from geopipe.inference.workers import Workers
from geopipe.measures.measure import Measure

PREVIEW_SIDE_PX = 2048
_MOST_CACHE_BYTES = 768 * 2**20

_readers: dict[str, MosaicReader] = {}
_readers_lock = threading.Lock()


def mosaic_key(mosaic: Mosaic, measure: Measure, tiling: Tiling) -> str:
    """Changes with anything that would change a block's observation."""
    orthos = mosaic.orthos + mosaic.layers_only
    readings = [
        (
            ortho.crs.to_wkt(),
            tuple(ortho.transform),
            ortho.bands,
            ortho.exposure,
            ortho.nodata,
            ortho.scaling,
        )
        for ortho in orthos
    ]
    stamps = file_stamps(path for ortho in orthos for path in ortho.paths)
    return fingerprint(
        stamps, readings, mosaic.crs.to_wkt(), measure.identity, tiling.pixel_m, tiling.margin_px
    )


def _pooled(plane: Array, shape: tuple[int, int]) -> Array:
    return cv2.resize(np.asarray(plane, np.float32), shape[::-1], interpolation=cv2.INTER_AREA)


def _preview(pixels: Pixels, shrink: float) -> Array:
    """RGBA. Imagery with no colour is shown by its NDVI, in grey."""
    rgb = pixels.rgb
    if rgb is None:
        rgb = cv2.merge(
            [(255 * np.nan_to_num(pixels.layers["ndvi"]).clip(0, 1)).astype(np.uint8)] * 3
        )
    rows, columns = (math.ceil(side / shrink) for side in pixels.valid.shape)
    planes = (rgb, pixels.valid.view(np.uint8) * np.uint8(255))
    return cv2.merge([miniature(plane, (columns, rows)) for plane in planes])


@dataclass(frozen=True)
class BlockJob:
    """The one function that threads and cluster workers both map over blocks."""

    key: str
    mosaic: Mosaic
    measure: Measure
    tiling: Tiling
    grid: Grid
    preview_shrink: float
    with_classes: bool

    def _reader(self) -> MosaicReader:
        with _readers_lock:
            if self.key not in _readers:
                if len(_readers) > 8:
                    del _readers[next(iter(_readers))]
                _readers[self.key] = MosaicReader(self.mosaic)
            return _readers[self.key]

    def __call__(self, block: Block) -> dict[str, bytes] | None:
        """None for a block that cannot be decoded."""
        margin = self.tiling.margin_px
        try:
            with rasterio.Env(**RETRYING):
                pixels = self._reader().read(block_grid(self.grid, block).padded(margin))
        except RasterioError:
            # A server that stops answering looks just like damage, and must not leave a hole in the map.
            if remote := [
                ortho.name
                for ortho in self.mosaic.orthos + self.mosaic.layers_only
                if is_url(ortho.paths[0])
            ]:
                raise not_fetched(remote[0]) from None
            return None
        core = (slice(margin, margin + block.rows), slice(margin, margin + block.columns))
        if pixels is None or not pixels.valid[core].any():
            return pack({name: np.empty(0) for name in ("sums", "classes")})
        reading = self.measure.observe(pixels, core, self.with_classes)
        shape = (block.rows // block.pool_px, block.columns // block.pool_px)
        square_m2 = np.float32((block.pool_px * self.grid.pixel_m) ** 2)
        record = {
            "sums": np.stack([_pooled(plane, shape) for plane in reading.planes]) * square_m2,
            "points": reading.points,
            "preview": _preview(pixels.part(*core), self.preview_shrink),
        }
        if self.with_classes:
            record["classes"] = np.empty(0) if reading.classes is None else reading.classes
        return pack(record)


@dataclass(frozen=True)
class Observations:
    measure: Measure
    mosaic: Mosaic
    plan: Plan
    store: Store
    damaged: list[Block]

    def get(self, block: Block, name: str) -> Array | None:
        values = self.store.get(str(tuple(block)), name)
        return values if values is not None and values.size else None

    def each(self, name: str) -> Iterator[tuple[Block, Grid, Array]]:
        """Each block that has the array `name`, with the block's pixel grid."""
        for block in self.plan:
            if (values := self.get(block, name)) is not None:
                yield block, block_grid(self.plan.grid, block), values


def _cache_bytes(mosaic: Mosaic, tiling: Tiling) -> int:
    """A striped file needs a whole band of rows in the cache, or each block decodes them again."""
    band_m = (tiling.block_px[0] + 2 * tiling.margin_px) * tiling.pixel_m
    stripes = max(
        1.3 * ortho.stripe_bytes_per_row * band_m / ortho.gsd_m for ortho in mosaic.orthos
    )
    return int(min(max(stripes, TILE_CACHE_BYTES), _MOST_CACHE_BYTES))


def observe_mosaic(
    job: BlockJob, plan: Plan, store: Store, workers: Workers, progress: Progress
) -> Observations:
    """Blocks that the store already has are skipped."""
    needed = "classes" if job.with_classes else "sums"
    is_missing = [not store.has(str(tuple(block)), needed) for block in plan]
    done = len(plan) - sum(is_missing)
    damaged = []
    try:
        with rasterio.Env(GDAL_CACHEMAX=_cache_bytes(job.mosaic, job.tiling)):
            for block, packed in workers.map(
                job, (block for block, missing in zip(plan, is_missing, strict=True) if missing)
            ):
                if packed is None:
                    damaged.append(block)
                else:
                    store.put(str(tuple(block)), packed)
                done += 1
                progress(f"Mapping {job.measure.name}", done, len(plan))
    finally:
        _readers.pop(job.key, None)
    store.commit()
    return Observations(job.measure, job.mosaic, plan, store, sorted(damaged))
