"""The one primitive of a scene: a bent, flat shape with a colour and a height.

A leaf has its own frame. `u` runs from 0 at the base to 1 at the tip, and `v` from -1 to 1
across it. Straw, stones and petals are leaves too.
"""

from enum import IntEnum

import cv2
import numpy as np
from numpy.typing import ArrayLike

from geopipe.core.types import Array


class Outline(IntEnum):
    BLADE = 0
    STRAP = 1
    OVAL = 2
    OBOVATE = 3
    HEART = 4
    LANCE = 5
    LOBED = 6
    CUTOUT = 7


LEAF = np.dtype(
    [
        ("base_mm", "f4", 2),
        ("angle", "f4"),
        ("length_mm", "f4"),
        ("width_mm", "f4"),
        ("bend", "f4"),  # sideways offset of the tip, as a share of the length
        ("height", "f4"),  # only its order matters
        ("hsv", "f4", 3),  # degrees, 0-1, 0-1
        ("fold", "f4"),  # brightness step across the midrib
        ("midrib", "f4"),  # brightness of the midrib against the leaf
        ("chevron", "f4"),  # clover's pale band
        ("dry_tip", "f4"),  # share of the length that has yellowed
        ("outline", "u1"),
        ("label", "u1"),
        ("cutout", "i4"),
    ]
)

_STEPS = np.linspace(0, 1, 14)
_ROUND = (1 - np.cos(np.pi * _STEPS)) / 2
_ARC = np.sin(np.pi * _STEPS)
_HALF_OUTLINES = {
    Outline.BLADE: (_STEPS, np.minimum(0.6 + 2 * _STEPS, 1) * (1 - _STEPS**3)),
    Outline.STRAP: (_STEPS, np.ones_like(_STEPS)),
    Outline.OVAL: (_ROUND, _ARC),
    Outline.OBOVATE: (_ROUND, _ARC * (0.68 + 0.56 * _ROUND)),
    Outline.HEART: (_ROUND - 0.17 * _STEPS**14, _ARC**0.8 * (0.4 + 0.9 * _ROUND)),
    Outline.LANCE: (_STEPS, _ARC**0.9),
    Outline.LOBED: (_STEPS, _ARC**0.5 * (0.45 + 0.55 * _STEPS) * np.resize([0.45, 1.3], 14)),
    Outline.CUTOUT: (_STEPS, np.ones_like(_STEPS)),
}
_U = np.array([np.r_[u, u[::-1]] for u, _ in _HALF_OUTLINES.values()])
_V = np.array([np.r_[v, -v[::-1]] for _, v in _HALF_OUTLINES.values()])
_FILL = np.array([np.trapezoid(v, u) for u, v in _HALF_OUTLINES.values()])
_FILL[Outline.CUTOUT] = 0.3


def make_leaves(count: int, **fields: ArrayLike) -> Array:
    """`count` leaves. Fields that are not given are zero."""
    leaves = np.zeros(count, LEAF)
    for name, value in fields.items():
        leaves[name] = value
    return leaves


def heading(angle: Array) -> Array:
    return np.stack([np.cos(angle), np.sin(angle)], axis=-1)


def outlines_mm(leaves: Array) -> Array:
    """Each leaf's polygon, as (leaf, corner, xy)."""
    u, v = _U[leaves["outline"]], _V[leaves["outline"]]
    length = leaves["length_mm"][:, None]
    along = u * length
    across = v * leaves["width_mm"][:, None] / 2 + leaves["bend"][:, None] * u**2 * length
    forward = heading(leaves["angle"])[:, None]
    sideways = heading(leaves["angle"] + np.pi / 2)[:, None]
    offsets = along[..., None] * forward + across[..., None] * sideways
    return np.asarray(leaves["base_mm"][:, None] + offsets)


def areas_mm2(leaves: Array) -> Array:
    return np.asarray(_FILL[leaves["outline"]] * leaves["length_mm"] * leaves["width_mm"])


def vary_colour(rng: np.random.Generator, hsv: ArrayLike, count: int, hue_sd: float = 5) -> Array:
    """Colours around `hsv`, with saturation within ±25%."""
    varied = np.broadcast_to(np.asarray(hsv), (count, 3)).astype(np.float32)
    varied[:, 0] += rng.normal(0, hue_sd, count)
    varied[:, 1] *= rng.uniform(0.75, 1.25, count)
    varied[:, 2] *= rng.uniform(0.82, 1.18, count)
    return varied


def to_rgb(hsv: ArrayLike) -> Array:
    """(n, 3) colours in 0-1."""
    pixels = np.array(hsv, np.float32).reshape(1, -1, 3)
    pixels[..., 0] %= 360
    pixels[..., 1:] = pixels[..., 1:].clip(0, 1)
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_HSV2RGB)[0])
