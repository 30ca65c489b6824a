"""Paste leaves on soil, layer by layer.

Pasting only records which leaf is on top at each pixel. Colour is then worked out once a pixel,
so a dense canopy costs little more than a sparse one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from geopipe.core.types import Array
from geopipe_sim.leaves import Outline, heading, make_leaves, outlines_mm, to_rgb
from geopipe_sim.noise import smooth_noise

_SUBPIXEL_BITS = 4
_STRAW_RGB = np.array([0.78, 0.68, 0.36], np.float32)


@dataclass(frozen=True)
class Light:
    sun: float
    """0 is overcast and 1 is hard sun."""
    shadow_mm: tuple[float, float]
    """How far one layer's shadow falls from it."""
    occlusion: float
    """Share of the sky's light that a closed layer keeps from the one below."""
    gloss: float
    layers: int = 9
    under_leaves: bool = True
    """Light that has passed through a canopy is short of blue and red."""

    @classmethod
    def random(cls, rng: np.random.Generator) -> Light:
        x_mm, y_mm = rng.normal(0, 4, 2)
        return cls(
            sun=rng.uniform(0.3, 1) if rng.random() < 0.5 else rng.uniform(0, 0.2),
            shadow_mm=(x_mm, y_mm),
            occlusion=rng.uniform(0.2, 0.65),
            gloss=rng.uniform(0, 0.7) ** 2,
        )


def _paste_cutout(
    top: Array, texture: Array, number: int, leaf: np.void, cutout: Array, pixel_mm: float
) -> None:
    side_px = max(int(leaf["length_mm"] / pixel_mm), 2)
    zoom = side_px / max(cutout.shape[:2])
    size = (max(int(cutout.shape[1] * zoom), 1), max(int(cutout.shape[0] * zoom), 1))
    sprite = cv2.resize(cutout, size, interpolation=cv2.INTER_AREA)
    centre = (leaf["base_mm"] + heading(leaf["angle"]) * leaf["length_mm"] / 2) / pixel_mm
    left, upper = np.maximum(centre - 0.75 * side_px, 0).astype(int)
    right, lower = np.minimum(centre + 0.75 * side_px, top.shape[::-1]).astype(int)
    if right <= left or lower <= upper:
        return
    middle = np.array(size) / 2
    turn = cv2.getRotationMatrix2D(tuple(middle), float(np.degrees(leaf["angle"])), 1)
    turn[:, 2] += centre - middle - (left, upper)
    placed = cv2.warpAffine(sprite, turn, (right - left, lower - upper))
    opaque = placed[..., 3] > 160
    if opaque.any():
        colours = placed[..., :3][opaque]
        top[upper:lower, left:right][opaque] = number
        # Relative to its own mean, so that a cut-out takes on the scene's green.
        texture[upper:lower, left:right][opaque] = (colours + 1.0) / (colours.mean(axis=0) + 1)


def _shadow(layer: Array, light: Light, pixel_mm: float) -> Array:
    """The share of light that passes one layer."""
    shift = np.column_stack([np.eye(2), np.array(light.shadow_mm) / pixel_mm])
    cast = cv2.warpAffine(layer, shift, layer.shape[::-1], borderMode=cv2.BORDER_REFLECT)
    sharp_px, soft_px = (max(int(mm / pixel_mm), 1) | 1 for mm in (1.5, 7.0))
    cast = cv2.blur(cast, (sharp_px, sharp_px))
    sky = cv2.blur(cv2.blur(layer, (soft_px, soft_px)), (soft_px, soft_px))
    return np.asarray((1 - 0.5 * light.sun * cast) * (1 - light.occlusion * sky))


def _colour(
    rng: np.random.Generator, leaves: Array, top: Array, light: Light, pixel_mm: float
) -> Array:
    """RGB of the top leaf at every pixel, before shadows."""

    def at(values: Array) -> Array:
        return np.take(values.astype(np.float32), top, axis=0)

    count = len(leaves)
    rows, columns = np.indices((len(top), top.shape[1]), dtype=np.float32, sparse=True)
    x_mm = columns * pixel_mm - at(leaves["base_mm"][:, 0])
    y_mm = rows * pixel_mm - at(leaves["base_mm"][:, 1])
    cos, sin = at(np.cos(leaves["angle"])), at(np.sin(leaves["angle"]))
    length_mm = at(leaves["length_mm"] + 0.1)
    u = ((x_mm * cos + y_mm * sin) / length_mm).clip(0, 1)
    across_mm = y_mm * cos - x_mm * sin - at(leaves["bend"]) * u * u * length_mm
    v = (across_mm / at(leaves["width_mm"] / 2 + 0.1)).clip(-1, 1)

    # A leaf curves towards and away from the light along its length.
    facing = np.sin(u * at(rng.uniform(1, 5, count)) + at(rng.uniform(0, 7, count)) + 0.5 * v)
    brightness = (
        1
        + (0.12 + 0.22 * min(light.sun, 1)) * facing
        + (1 + min(light.sun, 1)) * at(leaves["fold"]) * (4 * v).clip(-1, 1)
        + at(leaves["midrib"]) * (1 - 7 * np.abs(v)).clip(0, 1)
        + rng.uniform(-0.1, 0.2) * v**4
        + rng.uniform(0.01, 0.07) * smooth_noise(rng, top.shape, max(2 / pixel_mm, 1))
    )
    chevron = at(leaves["chevron"]) * (1 - 9 * np.abs(u - 0.55 + 0.22 * np.abs(v))).clip(0, 1)
    glint = at(light.gloss * rng.random(count) ** 3 * 2) * facing.clip(0, 1) ** 4
    dry = (6 * (u + at(leaves["dry_tip"]) - 1)).clip(0, 1)[..., None]
    rgb = at(to_rgb(leaves["hsv"]))
    rgb += dry * (_STRAW_RGB - rgb)
    rgb += (0.6 * chevron + glint).clip(0, 1)[..., None] * (0.95 - rgb)
    return np.asarray(rgb * brightness.clip(0.15, None)[..., None])


def render(
    rng: np.random.Generator,
    soil_rgb: Array,
    leaves: Array,
    cutouts: Sequence[Array],
    light: Light,
    pixel_mm: float,
) -> tuple[Array, Array]:
    """RGB (about 0-1) and the label of every pixel."""
    # Leaf 0 stands for the soil.
    leaves = np.concatenate([make_leaves(1), leaves[np.argsort(leaves["height"], kind="stable")]])
    polygons = (outlines_mm(leaves) / pixel_mm * 2**_SUBPIXEL_BITS).astype(np.int32)
    is_cutout = leaves["outline"] == Outline.CUTOUT
    top = np.zeros(soil_rgb.shape[:2], np.int32)
    lit = np.ones(top.shape, np.float32)
    texture = np.ones_like(soil_rgb)
    # Layers of equal leaf area: stones and tiny leaves must not use them all up.
    area = np.cumsum(leaves["length_mm"] * leaves["width_mm"])
    starts = np.searchsorted(area, np.linspace(0, area[-1], light.layers + 1), side="right")
    for first, end in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True):
        for number in range(first, end):
            if is_cutout[number]:
                leaf = leaves[number]
                _paste_cutout(top, texture, number, leaf, cutouts[leaf["cutout"]], pixel_mm)
            else:
                cv2.fillPoly(top, [polygons[number]], (number,), shift=_SUBPIXEL_BITS)
        layer = (top >= first).astype(np.float32)
        lit = np.maximum(lit * _shadow(layer, light, pixel_mm), layer)
    rgb = _colour(rng, leaves, top, light, pixel_mm)
    if is_cutout.any():
        rgb = np.where(is_cutout[top][..., None], rgb * texture, rgb)
    rgb = np.where((top == 0)[..., None], soil_rgb, rgb)
    shade = lit[..., None] ** np.array([1.08, 0.95, 1.2] if light.under_leaves else [1], np.float32)
    return rgb * shade, leaves["label"][top]
