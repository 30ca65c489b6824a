"""The ground of one quadrat, as the network takes it."""

import numpy as np
from PIL import Image

from geopipe.core.types import Array
from geopipe.imagery.pixels import Pixels
from geopipe.inference.blocks import Tiling
from geopipe.inference.card import QUADRAT_M, Card

_OVERSAMPLING = 2  # read finer than the network's input, which is resampled once more
_LEAST_SEEN_SHARE = 0.7
_LEAST_SIDE_M = 0.1


def quadrat_tiling(card: Card) -> Tiling:
    pixel_m = card.gsd_m / _OVERSAMPLING
    return Tiling(
        pixel_m,
        (round(QUADRAT_M[1] / pixel_m), round(QUADRAT_M[0] / pixel_m)),
        is_fixed=True,
        is_quadrat=True,
    )


def quadrat_picture(pixels: Pixels, card: Card) -> Array | None:
    """The network's input. Less ground than a quadrat is mirrored to fill one, keeping its scale."""
    tiling = quadrat_tiling(card)
    rows, columns = (np.flatnonzero(pixels.valid.any(axis=axis)) for axis in (1, 0))
    if min(len(rows), len(columns)) * tiling.pixel_m < _LEAST_SIDE_M:
        return None
    seen = pixels.part(slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1))
    if seen.valid.mean() < _LEAST_SEEN_SHARE:
        return None
    rgb = (
        np.where(seen.valid[..., None], seen.colour, seen.colour[::-1, ::-1])
        if not seen.valid.all()
        else seen.colour
    )
    if rgb.shape[0] > tiling.block_px[0]:
        rgb = np.rot90(rgb)
    missing = [(0, want - has) for want, has in zip(tiling.block_px, rgb.shape, strict=False)]
    whole = np.pad(rgb, [*missing, (0, 0)], mode="symmetric")
    assert card.fixed_size_px is not None
    return np.asarray(
        Image.fromarray(whole).resize(card.fixed_size_px[::-1], Image.Resampling.BICUBIC)
    )
