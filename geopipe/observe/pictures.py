"""Run a measure over one whole photo."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from geopipe.core.classes import UNLABELLED
from geopipe.core.types import Array
from geopipe.imagery.pixels import Pixels
from geopipe.inference.blocks import Tiling, block_grid, plan_picture
from geopipe.measures.measure import Measure
from geopipe.measures.planes import at_stride


@dataclass(frozen=True)
class PictureReading:
    means: Array
    """The mean of each of the measure's planes over the frame."""
    points: Array
    classes: Array | None
    """At the tiling's output stride."""
    look: Array | None


def observe_picture(
    measure: Measure, tiling: Tiling, pixels: Pixels, readings: Mapping[str, float]
) -> PictureReading:
    """`pixels` is at the tiling's pixel size. `readings` hold for the whole frame."""
    grid, stride = pixels.grid, tiling.output_stride
    layers = {
        name: np.broadcast_to(np.float32(value), grid.shape) for name, value in readings.items()
    }
    pixels = replace(pixels, layers=layers)
    means, areas_px, points, looks = [], [], [], []
    classes = (
        np.full(-(-np.array(grid.shape) // stride), UNLABELLED, np.uint8)
        if measure.classes
        else None
    )
    for block in plan_picture(grid, tiling):
        place = block_grid(grid, block)
        around = pixels.within(place.padded(tiling.margin_px))
        reading = measure.observe(around, around.grid.place_of(place))
        means.append([plane.mean(dtype=np.float32) for plane in reading.planes])
        areas_px.append(block.rows * block.columns)
        points.append(reading.points.copy())
        points[-1][:, :2] += (block.column, block.row)
        looks += [] if reading.look is None else [reading.look]
        if classes is not None and reading.classes is not None:
            own = classes[at_stride(grid.place_of(place), stride)]
            own[:] = cv2.resize(reading.classes, own.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return PictureReading(
        np.average(means, axis=0, weights=areas_px),
        np.concatenate(points),
        classes,
        np.asarray(np.mean(looks, axis=0), np.float32) if looks else None,
    )
