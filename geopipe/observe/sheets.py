"""A mosaic's blocks and photos alike, as sheets of ground that a person can be asked about."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import shapely
from affine import Affine

from geopipe.core.classes import UNLABELLED
from geopipe.core.geometry import outline
from geopipe.core.grid import Grid
from geopipe.core.types import Array
from geopipe.imagery.mosaic import Mosaic, MosaicReader
from geopipe.imagery.ortho import is_url, without_secrets
from geopipe.imagery.photo import decode
from geopipe.imagery.pixels import FILL_RGB
from geopipe.inference.blocks import Block, block_grid
from geopipe.measures.measure import Measure
from geopipe.observe.candidates import Sift, in_metres
from geopipe.observe.mosaics import Observations
from geopipe.observe.observed import Observed
from geopipe.observe.photos import PhotoRecord, photo_size_px, reader_of, tally_marks, tally_on


class Sheet(ABC):
    """Its places are in metres on its `grid`. `to_place` gives them as a person sees them."""

    @property
    @abstractmethod
    def key(self) -> Hashable: ...

    @property
    @abstractmethod
    def image(self) -> str:
        """A photo's name; empty for a mosaic."""

    @property
    @abstractmethod
    def stamps(self) -> tuple[str, ...]:
        """What tells its imagery from another flight's, wherever the files are moved."""

    @property
    @abstractmethod
    def grid(self) -> Grid: ...

    @property
    @abstractmethod
    def gsd_m(self) -> float: ...

    @property
    @abstractmethod
    def to_place(self) -> Affine:
        """To the upright photo's pixels, or to the survey's CRS."""

    @abstractmethod
    def seen(self) -> shapely.Geometry: ...

    @abstractmethod
    def candidates(self) -> Array: ...

    @abstractmethod
    def marks(self, sift: Sift) -> tuple[Array, Array]:
        """(x, y) and the label of each plant that counts."""

    @abstractmethod
    def classes(self) -> Array | None: ...

    @abstractmethod
    def picture(self, grid: Grid) -> Array:
        """RGB."""

    def classes_at(self, points_m: Array) -> Array:
        if (classes := self.classes()) is None:
            return np.full(len(points_m), UNLABELLED)
        shares = (
            np.column_stack(~self.grid.transform @ tuple(points_m.T))[:, ::-1] / self.grid.shape
        )
        at = (shares * classes.shape).astype(int).clip(0, np.array(classes.shape) - 1)
        return np.asarray(classes[*at.T])


def mosaic_stamps(mosaic: Mosaic) -> tuple[str, ...]:
    paths = (ortho.paths[0] for ortho in mosaic.orthos)
    names = (
        without_secrets(path) if is_url(path) else f"{Path(path).stat().st_size} bytes"
        for path in paths
    )
    return tuple(f"{name} in {mosaic.crs.to_string()}" for name in names)


@dataclass(frozen=True)
class _MosaicView:
    run: Observations

    @cached_property
    def stamps(self) -> tuple[str, ...]:
        return mosaic_stamps(self.run.mosaic)


@dataclass(frozen=True)
class BlockSheet(Sheet):
    view: _MosaicView
    block: Block

    @property
    def key(self) -> Block:
        return self.block

    @property
    def image(self) -> str:
        return ""

    @property
    def stamps(self) -> tuple[str, ...]:
        return self.view.stamps

    @cached_property
    def grid(self) -> Grid:
        return block_grid(self.view.run.plan.grid, self.block)

    @property
    def gsd_m(self) -> float:
        return self.view.run.mosaic.orthos[0].gsd_m

    @property
    def to_place(self) -> Affine:
        return Affine.identity()

    def seen(self) -> shapely.Geometry:
        if (sums := self.view.run.get(self.block, "sums")) is None:
            return shapely.Polygon()
        square_m = self.grid.pixel_m * self.block.pool_px
        is_seen = self.view.run.measure.counted_m2(sums) > 0.95 * square_m**2
        transform = self.grid.transform @ Affine.scale(self.block.pool_px)
        return self.grid.box if is_seen.all() else outline(is_seen, transform)

    def candidates(self) -> Array:
        return self.view.run.candidates(self.block)

    def marks(self, sift: Sift) -> tuple[Array, Array]:
        run = replace(self.view.run, sift=sift)
        for tally in run.measure.tally_blocks(run, [self.block], None):
            return tally.points_m, tally.labels
        return np.empty((0, 2)), np.empty(0, str)

    def classes(self) -> Array | None:
        return self.view.run.get(self.block, "classes")

    def picture(self, grid: Grid) -> Array:
        pixels = MosaicReader(self.view.run.mosaic).read(grid)
        return pixels.colour if pixels else np.full((*grid.shape, 3), FILL_RGB, np.uint8)


@dataclass(frozen=True)
class PhotoSheet(Sheet):
    record: PhotoRecord
    measure: Measure

    @property
    def key(self) -> str:
        return self.record.photo.name

    @property
    def image(self) -> str:
        return self.record.photo.name

    @property
    def stamps(self) -> tuple[str, ...]:
        return (f"{self.record.photo.path.stat().st_size} bytes",)

    @cached_property
    def _reader(self) -> Measure:
        return reader_of(self.record.photo, self.measure)

    @cached_property
    def grid(self) -> Grid:
        columns, rows = photo_size_px(self.record.photo, self.measure)
        return Grid(0, 0, self._reader.tiling(self.gsd_m, sampled=False).pixel_m, rows, columns)

    @property
    def gsd_m(self) -> float:
        return self.record.photo.gsd_m or 1.0

    @property
    def to_place(self) -> Affine:
        width_px, height_px = self.record.photo.size_px
        zoom = Affine.scale(width_px / self.grid.columns, height_px / self.grid.rows)
        return zoom @ ~self.grid.transform

    def seen(self) -> shapely.Geometry:
        return shapely.from_wkb(np.asarray(self.record.get("ground", self.measure.name)).tobytes())

    def candidates(self) -> Array:
        return in_metres(self.record.get("candidates", self.measure.name), self.grid)

    def marks(self, sift: Sift) -> tuple[Array, Array]:
        plants = sift(self.key, self.candidates())
        return plants[:, :2], tally_on(self._reader, self.grid, self.seen(), plants).labels

    def recounted(self, sift: Sift) -> PhotoRecord:
        record, name = self.record, self.measure.name
        plants = sift(self.key, self.candidates())
        tally, marks = tally_marks(self._reader, record.photo, self.grid, self.seen(), plants)
        return replace(
            record,
            sums=record.sums | {name: {**record.sums[name], **tally.sums}},
            statuses=record.statuses | {name: tally.status},
            revised={**record.revised, name: marks},
        )

    def classes(self) -> Array | None:
        return self.record.get("classes", self.measure.name)

    def picture(self, grid: Grid) -> Array:
        photo, finer = self.record.photo, self.grid.pixel_m / grid.pixel_m
        rgb = decode(photo.path, (round(self.grid.columns * finer), round(self.grid.rows * finer)))
        shrink = Affine.scale(*np.divide(rgb.shape[1::-1], photo.size_px))
        centre = Affine.translation(0.5, 0.5)
        view = ~centre @ shrink @ self.to_place @ grid.transform @ centre
        return cv2.warpAffine(
            np.ascontiguousarray(rgb[..., :3]),
            np.reshape(view[:6], (2, 3)),
            grid.shape[::-1],
            flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
            borderValue=FILL_RGB,
        )


def sheets_of(observed: Observed, measure: Measure) -> list[Sheet]:
    views = [_MosaicView(run) for run in observed.runs if run.measure.name == measure.name]
    return [
        *(BlockSheet(view, block) for view in views for block in view.run.plan),
        *(
            PhotoSheet(record, measure)
            for record in observed.records
            if measure.name in record.sums
        ),
    ]


def sifted(observed: Observed, measure: Measure, sift: Sift) -> Observed:
    """With the measure's plants counted anew."""
    return replace(
        observed,
        runs=[
            replace(run, sift=sift) if run.measure.name == measure.name else run
            for run in observed.runs
        ],
        records=[
            PhotoSheet(record, measure).recounted(sift) if measure.name in record.sums else record
            for record in observed.records
        ],
    )
