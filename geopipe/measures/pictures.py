"""Run a measure over one whole photo."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np

from geopipe.core.classes import UNLABELLED
from geopipe.core.types import Array
from geopipe.imagery.pixels import Pixels
from geopipe.inference.blocks import Tiling
from geopipe.measures.measure import Core, Measure

_MOST_QUADRATS_ACROSS = 3
_MOST_QUADRATS_DOWN = 3


@dataclass(frozen=True)
class PictureReading:
    means: Array
    """The mean of each of the measure's planes over the frame."""
    points: Array
    classes: Array | None
    look: Array | None


def quadrat_windows(shape: tuple[int, ...], tiling: Tiling) -> list[Core]:
    """Up to nine quadrats spread over a frame, lying along its longer side."""
    sides = tiling.block_px if shape[1] >= shape[0] else tiling.block_px[::-1]
    spans = []
    for length, side, most in zip(
        shape, sides, (_MOST_QUADRATS_DOWN, _MOST_QUADRATS_ACROSS), strict=False
    ):
        count = min(max(round(length / side), 1), most)
        starts = ((np.arange(count) + 0.5) * length / count - side / 2).clip(
            0, max(length - side, 0)
        )
        spans.append(
            [slice(start, min(start + side, length)) for start in starts.astype(int).tolist()]
        )
    return list(product(*spans))


def _cores(shape: tuple[int, ...], tiling: Tiling) -> Iterator[Core]:
    rows, columns = (
        [slice(start, min(start + side, length)) for start in range(0, length, side)]
        for length, side in zip(shape, tiling.block_px, strict=True)
    )
    return product(rows, columns)


def observe_picture(
    measure: Measure,
    tiling: Tiling,
    pixels: Pixels,
    readings: dict[str, float],
    with_classes: bool = False,
) -> PictureReading:
    """`pixels` is at the tiling's pixel size. `readings` hold for the whole frame."""
    shape = pixels.valid.shape
    pixels = replace(
        pixels,
        layers={
            name: np.broadcast_to(np.float32(value), shape) for name, value in readings.items()
        },
    )
    totals, area_px = np.zeros(len(measure.sums)), 0
    points, looks = [], []
    classes = None
    for core in quadrat_windows(shape, tiling) if tiling.is_quadrat else _cores(shape, tiling):
        context = [
            slice(max(span.start - tiling.margin_px, 0), span.stop + tiling.margin_px)
            for span in core
        ]
        rows, columns = (
            slice(span.start - wide.start, span.stop - wide.start)
            for span, wide in zip(core, context, strict=True)
        )
        reading = measure.observe(pixels.part(*context), (rows, columns), with_classes)
        core_shape = pixels.valid[core].shape
        totals += np.array([plane.mean(dtype=np.float32) for plane in reading.planes]) * np.prod(
            core_shape
        )
        area_px += int(np.prod(core_shape))
        points.append(reading.points + np.array([core[1].start, core[0].start, 0, 0]))
        looks += [] if reading.look is None else [reading.look]
        if reading.classes is not None:
            classes = np.full(shape, UNLABELLED, np.uint8) if classes is None else classes
            classes[core] = cv2.resize(
                reading.classes, core_shape[::-1], interpolation=cv2.INTER_NEAREST
            )
    return PictureReading(
        totals / area_px, np.concatenate(points), classes, np.mean(looks, axis=0) if looks else None
    )
