"""Anti-aliased resampling whose result does not depend on where a block starts."""

# rasterio's warp takes nine times as long (benchmarks/plumbing.py).

import math

import cv2
import numpy as np
from affine import Affine

from geopipe.core.types import Array

_EXACT_PX = 0.02


def shrinkage(to_source: Affine) -> tuple[float, float]:
    """Source pixels per target pixel, along the source's columns and rows."""
    return math.hypot(to_source.a, to_source.b), math.hypot(to_source.d, to_source.e)


def whole_pixel_shift(to_source: Affine, shape: tuple[int, int]) -> tuple[int, int] | None:
    """(column, row) of the target in the source, if their pixels coincide."""
    column, row = round(to_source.c), round(to_source.f)
    for x, y in ((0, 0), (shape[1], 0), (0, shape[0])):
        if math.dist(to_source @ (x, y), (x + column, y + row)) > _EXACT_PX:
            return None
    return column, row


def _box_kernel(width_px: float) -> Array:
    reach = math.ceil(width_px / 2 - 0.5)
    weights = (width_px / 2 + 0.5 - np.abs(np.arange(-reach, reach + 1))).clip(0, 1)
    return np.asarray(weights / weights.sum(), np.float32)


def _warp(
    values: Array, to_source: Affine, shape: tuple[int, int], method: int, border: int
) -> Array:
    across, down = shrinkage(to_source)
    if max(across, down) > 1.15:
        values = cv2.sepFilter2D(
            values, -1, _box_kernel(max(across, 1)), _box_kernel(max(down, 1)), borderType=border
        )
    centred = Affine.translation(-0.5, -0.5) @ to_source @ Affine.translation(0.5, 0.5)
    matrix = np.array(centred[:6]).reshape(2, 3)
    return cv2.warpAffine(
        values, matrix, shape[::-1], flags=method | cv2.WARP_INVERSE_MAP, borderMode=border
    )


def resample_mask(valid: Array, to_source: Affine, shape: tuple[int, int]) -> Array:
    """True where at least half of a target pixel is valid. Beyond the source nothing is."""
    return np.asarray(
        _warp(
            valid.view(np.uint8) * np.uint8(255),
            to_source,
            shape,
            cv2.INTER_LINEAR,
            cv2.BORDER_CONSTANT,
        )
        > 127
    )


def resample(values: Array, valid: Array, to_source: Affine, shape: tuple[int, int]) -> Array:
    """Average `values` over each target pixel, keeping invalid pixels out of the average."""
    if not valid.all():
        # Carry the valid colours a little way outwards, so no collar bleeds in.
        side = 2 * math.ceil(max(shrinkage(to_source)) / 2) + 5
        known = np.where(valid if values.ndim == 2 else valid[..., None], values, 0).astype(
            np.float32
        )
        weight = np.maximum(cv2.blur(valid.astype(np.float32), (side, side)), 1e-6)
        rim = ~valid & (weight > 1e-4)
        known[rim] = (cv2.blur(known, (side, side))[rim].T / weight[rim]).T
        values = known.astype(values.dtype)
    # Bilinear would blur the leaf edges that models rely on, unless the source is far finer.
    is_sharp = values.dtype == np.uint8 and min(shrinkage(to_source)) < 2
    return _warp(
        values,
        to_source,
        shape,
        cv2.INTER_CUBIC if is_sharp else cv2.INTER_LINEAR,
        cv2.BORDER_REPLICATE,
    )
