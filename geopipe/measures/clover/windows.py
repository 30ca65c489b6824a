"""The windows that a second reader reads."""

import math
from itertools import product

import cv2
import numpy as np

from geopipe.core.classes import OTHER, Sward
from geopipe.core.types import Array
from geopipe.imagery.pixels import FILL_RGB, Pixels
from geopipe.inference.engine import Device, load_engine
from geopipe.inference.model import Model
from geopipe.measures.network import seen_box
from geopipe.measures.planes import at_stride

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


PAIRED = ("first_clover", "first_green", "second_clover", "second_green")
"""What each of two readers found in the windows that both read."""
_LEAST_WINDOW_SEEN = 0.6
# Ground with less sward than this for each part of wrong scene is withheld, so a few windows will do.
_LEAST_SWARD_SHARE = 0.2
_FEW_WINDOWS = 8


def _clover_and_green(shares: Array, seen: Array) -> list[float]:
    weights = cv2.resize(seen, shares.shape[:0:-1], interpolation=cv2.INTER_AREA)
    means = (shares[: len(Sward)] * weights).mean(axis=(1, 2))
    return [means[Sward.CLOVER], float(means[Sward.GRASS :].sum())]


def read_twice(
    pixels: Pixels, shares: Array, stride: int, model: Model, device: Device
) -> list[Array]:
    """The planes of `PAIRED`. The transformer is too slow for every pixel, so it samples."""
    second, settings = model.second, model.card.second_reader
    if second is None or settings is None:
        return []
    side_px, box = settings.window_px, seen_box(pixels.valid)
    found = [[0.0] * len(PAIRED)]
    is_wasted = shares[Sward.GRASS : OTHER].sum() < _LEAST_SWARD_SHARE * shares[OTHER:].sum()
    most = min(_FEW_WINDOWS, settings.most_windows) if is_wasted else settings.most_windows
    for spans in spread_windows(pixels.valid[box].shape, side_px, most):
        rows, columns = (
            slice(outer.start + span.start, outer.start + span.stop)
            for outer, span in zip(box, spans, strict=True)
        )
        part = pixels.part(rows, columns)
        if part.valid.mean() > _LEAST_WINDOW_SEEN and min(part.valid.shape) > side_px / 4:
            # Never mirrored: to the transformer, grass in a kaleidoscope is clover.
            rim = (0, side_px - part.valid.shape[0], 0, side_px - part.valid.shape[1])
            rgb = cv2.copyMakeBorder(part.colour, *rim, cv2.BORDER_CONSTANT, value=FILL_RGB)
            seen = part.valid.astype(np.float32)
            found.append(
                _clover_and_green(shares[:, *at_stride((rows, columns), stride)], seen)
                + _clover_and_green(
                    load_engine(second, device)(enlarged(rgb, settings.input_px)),
                    cv2.copyMakeBorder(seen, *rim, cv2.BORDER_CONSTANT),
                )
            )
    means = np.sum(found, axis=0) / max(len(found) - 1, 1) * pixels.valid.mean()
    return [np.full((1, 1), mean, np.float32) for mean in means]
