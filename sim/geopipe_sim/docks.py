"""Dock plants on their own, to paste into pictures of grassland."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from geopipe.core.classes import Sward
from geopipe.core.types import Array
from geopipe_sim import plants
from geopipe_sim.cutouts import Materials
from geopipe_sim.leaves import Outline
from geopipe_sim.render import Light, render

_SIDE_MM = 640.0
_FINER = 4  # drawn pixels along one of the result's


@dataclass(frozen=True)
class Dock:
    """The plant's centre is that of the square."""

    leaves: Array
    """RGB as a factor on the leaves' mean colour, already weighted by `opacity`."""
    opacity: Array
    shade: Array
    """The share of light that reaches the ground round it."""


def draw_dock(rng: np.random.Generator, gsd_mm: float, materials: Materials) -> Dock:
    """Its leaves are procedural, or the cut-outs among `materials`."""
    side_px = round(_SIDE_MM / gsd_mm)
    leaves = plants.dock(rng, np.full(2, _SIDE_MM / 2), np.array([90, 0.45, 0.6]))
    if materials.cutouts and rng.random() < 0.3:
        leaves["outline"] = Outline.CUTOUT
        leaves["cutout"] = rng.integers(len(materials.cutouts), size=len(leaves))
    light = replace(Light.random(rng), layers=3, under_leaves=False)
    light = replace(light, shadow_mm=(3 * light.shadow_mm[0], 3 * light.shadow_mm[1]))
    white = np.ones((_FINER * side_px, _FINER * side_px, 3), np.float32)
    rgb, labels = render(rng, white, leaves, materials.cutouts, light, gsd_mm / _FINER)
    is_leaf = labels == Sward.WEED
    relative = rgb / (rgb[is_leaf].mean(axis=0) if is_leaf.any() else 1)
    planes = (relative * is_leaf[..., None], is_leaf, np.where(is_leaf, 1, rgb[..., 1]))
    return Dock(
        *(
            cv2.resize(plane.astype(np.float32), (side_px, side_px), interpolation=cv2.INTER_AREA)
            for plane in planes
        )
    )
