"""Square windows spread evenly over a picture."""

import math
from itertools import product

import cv2
import numpy as np

from geopipe.core.types import Array

_SLACK = 0.15  # of a window; a strip this narrow is not worth another row of them


def spread_windows(
    shape: tuple[int, ...], side_px: int, most: int | None
) -> list[tuple[slice, slice]]:
    """Enough to cover it, or else the `most` that sample it best. With no limit, none of it is missed."""
    counts = [max(math.ceil(length / side_px - (_SLACK if most else 0)), 1) for length in shape[:2]]
    while most and math.prod(counts) > most:
        rows_are_closer = shape[0] / counts[0] < shape[1] / counts[1]
        counts[0 if counts[1] == 1 or (rows_are_closer and counts[0] > 1) else 1] -= 1
    spans = []
    for length, count in zip(shape, counts, strict=False):
        starts = (np.arange(count) + 0.5) * length / count - side_px / 2
        starts = starts.round().clip(0, max(length - side_px, 0)).astype(int)
        spans.append([slice(start, min(start + side_px, length)) for start in starts.tolist()])
    return list(product(*spans))


def enlarged(window: Array, side_px: int) -> Array:
    return cv2.resize(window, (side_px, side_px), interpolation=cv2.INTER_CUBIC)
