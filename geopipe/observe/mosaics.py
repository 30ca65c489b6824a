"""Run a measure over a mosaic's blocks, and keep what it saw."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import rasterio
import shapely
from cachetools import LRUCache, cached
from rasterio.errors import RasterioError

from geopipe.core.grid import Bounds, Grid
from geopipe.core.types import Array
from geopipe.imagery.jpeg_tiles import TILE_CACHE_BYTES
from geopipe.imagery.mosaic import Mosaic, MosaicReader
from geopipe.imagery.ortho import RETRYING, is_url, not_fetched
from geopipe.imagery.photo import miniature
from geopipe.imagery.pixels import Pixels
from geopipe.imagery.reader import INDICES
from geopipe.inference.blocks import Block, Plan, Tiling, block_grid, plan_blocks
from geopipe.measures.appearance import Appearance
from geopipe.measures.measure import Measure
from geopipe.observe.candidates import Sift, in_metres
from geopipe.observe.observer import Observer
from geopipe.observe.store import Address, Packed, Store, observation_key, pack

PREVIEW_SIDE_PX = 2048
_MOST_CACHE_BYTES = 768 * 2**20


def _key(mosaic: Mosaic, measure: Measure, tiling: Tiling) -> str:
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
    paths = (path for ortho in orthos for path in ortho.paths)
    return observation_key(paths, (readings, mosaic.crs.to_wkt()), measure, tiling)


@cached(LRUCache(8), key=lambda key, mosaic: key, condition=threading.Condition())
def _reader(key: str, mosaic: Mosaic) -> MosaicReader:
    """A process's threads share one, and so its decoded tiles."""
    return MosaicReader(mosaic)


def _pooled(plane: Array, shape: tuple[int, int]) -> Array:
    return cv2.resize(np.asarray(plane, np.float32), shape[::-1], interpolation=cv2.INTER_AREA)


def as_rgba(pixels: Pixels, shrink: float) -> Array:
    """RGBA. Imagery with no colour is shown by its first index, in grey."""
    rgb = pixels.rgb
    if rgb is None:
        index = next(pixels.layers[name] for name in INDICES if name in pixels.layers)
        rgb = cv2.merge([(255 * np.nan_to_num(index).clip(0, 1)).astype(np.uint8)] * 3)
    rows, columns = (math.ceil(side / shrink) for side in pixels.valid.shape)
    planes = (rgb, pixels.valid.view(np.uint8) * np.uint8(255))
    return cv2.merge([miniature(plane, (columns, rows)) for plane in planes])


def block_address(measure: str, key: str, block: Block) -> Address:
    return Address(measure, key, str(tuple(block)))


@dataclass(frozen=True)
class BlockJob:
    key: str
    mosaic: Mosaic
    measure: Measure
    tiling: Tiling
    grid: Grid
    preview_shrink: float

    def address(self, block: Block) -> Address:
        return block_address(self.measure.name, self.key, block)

    def _read(self, grid: Grid) -> Pixels | None:
        orthos = self.mosaic.orthos + self.mosaic.layers_only
        if not (remote := [ortho.name for ortho in orthos if is_url(ortho.paths[0])]):
            return _reader(self.key, self.mosaic).read(grid)
        try:
            with rasterio.Env(**RETRYING):
                return _reader(self.key, self.mosaic).read(grid)
        except RasterioError:
            # A server that stops answering looks just like damage, and must not leave a hole in the map.
            raise not_fetched(remote[0]) from None

    def __call__(self, block: Block) -> Packed | None:
        place = block_grid(self.grid, block)
        try:
            pixels = self._read(place.padded(self.tiling.margin_px))
        except RasterioError:
            return None
        if pixels is None or not pixels.within(place).valid.any():
            return pack({"sums": np.empty(0)})
        reading = self.measure.observe(pixels, pixels.grid.place_of(place))
        shape = (block.rows // block.pool_px, block.columns // block.pool_px)
        square_m2 = np.float32((block.pool_px * self.grid.pixel_m) ** 2)
        return pack(
            {
                "sums": np.stack([_pooled(plane, shape) for plane in reading.planes]) * square_m2,
                "points": reading.points,
                "classes": reading.classes,
                "preview": as_rgba(pixels.within(place), self.preview_shrink),
            }
        )


@dataclass(frozen=True)
class Observations:
    job: BlockJob
    plan: Plan
    store: Store
    damaged: list[Block]
    sift: Sift | None = None
    """A review's, in place of the measure's own."""

    @property
    def measure(self) -> Measure:
        return self.job.measure

    @property
    def mosaic(self) -> Mosaic:
        return self.job.mosaic

    def get(self, block: Block, name: str) -> Array | None:
        values = self.store.get(self.job.address(block), name)
        return values if values is not None and values.size else None

    def candidates(self, block: Block) -> Array:
        """Its `Reading.points`, with x and y in metres."""
        return in_metres(
            self.store.get(self.job.address(block), "points"), block_grid(self.plan.grid, block)
        )

    def plants(self, block: Block) -> Array:
        found = self.candidates(block)
        if self.sift is None:
            return self.measure.plants_among(found)
        return self.sift(block, found)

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


def preview_pixel_m(bounds: Bounds, pixel_m: float) -> float:
    west, south, east, north = bounds
    return max(max(east - west, north - south) / PREVIEW_SIDE_PX, pixel_m)


def observe_mosaic(
    measure: Measure, mosaic: Mosaic, tiling: Tiling, plan: Plan, observer: Observer
) -> Observations:
    shrink = preview_pixel_m(plan.bounds, tiling.pixel_m) / tiling.pixel_m if len(plan) else 1
    key = _key(mosaic, measure, tiling)
    if observer.only_recalls and any(is_url(ortho.paths[0]) for ortho in mosaic.orthos):
        key = observer.store.key_of(measure.name) or key  # a URL's is new on every run
    job = BlockJob(key, mosaic, measure, tiling, plan.grid, shrink)
    try:
        with rasterio.Env(GDAL_CACHEMAX=_cache_bytes(mosaic, tiling)):
            damaged = observer.observe(job, plan)
    finally:
        _reader.cache_clear()  # Windows cannot move a file that is open
    return Observations(job, plan, observer.store, sorted(damaged))


def observe_appearance(
    mosaic: Mosaic, ground: shapely.Geometry, observer: Observer
) -> Observations:
    measure = Appearance(mosaic.has_colour, mosaic.index_names)
    tiling = measure.tiling(mosaic.coarsest_pixel_m, sampled=False)
    plan = plan_blocks(mosaic.grid(tiling.pixel_m), tiling, ground, by_rows=mosaic.is_striped)
    return observe_mosaic(measure, mosaic, tiling, plan, observer)
