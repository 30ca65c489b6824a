"""One picture of a sward with its exact mask."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from geopipe.core.classes import Sward
from geopipe.core.errors import GeopipeError
from geopipe.core.types import Array
from geopipe_sim import ground, plants
from geopipe_sim.camera import photograph
from geopipe_sim.cutouts import Materials, cutout_plants
from geopipe_sim.leaves import areas_mm2
from geopipe_sim.noise import log_uniform, patchy_points
from geopipe_sim.render import Light, render

MAX_WEED_SHARE = 1 / 8
_INFESTED_SHARE = 0.6
FULL_COVER_PLANTS_M2 = 3000.0
MAX_SIDE_MM = 3000.0
_DRAWING_PIXEL_MM = 0.5
_GROW = {Sward.GRASS: plants.grass, Sward.CLOVER: plants.clover, Sward.WEED: plants.weeds}


@dataclass(frozen=True)
class SwardSpec:
    """What to draw. A share or density left as None is drawn at random for each picture."""

    shape: tuple[int, int] = (512, 512)
    gsd_mm: float = 1.0
    clover_share: float | None = None
    """Clover's share of the clover and grass plants."""
    weed_share: float | None = None
    plants_m2: float | None = None
    flowers: bool | None = None
    cutout_share: float = 1.0
    """Chance that a variety comes from cut-outs, for the classes that have any."""

    def __post_init__(self) -> None:
        limits = {
            "The GSD in mm": (self.gsd_mm, 0.2, 50),
            "The picture's side in pixels": (min(self.shape), 8, 8192),
            "The picture's side in mm": (max(self.shape) * self.gsd_mm, 10, MAX_SIDE_MM),
            "The clover share": (self.clover_share, 0, 1),
            "The weed share": (self.weed_share, 0, 1),
            "Plants per m²": (self.plants_m2, 0, 4 * FULL_COVER_PLANTS_M2),
        }
        for name, (value, low, high) in limits.items():
            if value is not None and not low <= value <= high:
                raise GeopipeError(f"{name} must be from {low:g} to {high:g}, not {value:g}.")


@dataclass(frozen=True)
class Picture:
    rgb: Array
    mask: Array
    clover_leaf_share: float
    """Of all green leaf area, hidden leaves included. It stands in for the share of dry matter."""

    def cover(self, label: Sward) -> float:
        return float((self.mask == label).mean())


def _plant_shares(rng: np.random.Generator, spec: SwardSpec) -> dict[Sward, float]:
    clover, weed = spec.clover_share, spec.weed_share
    if clover is None:
        clover = float(rng.choice([0, rng.beta(1, 4), rng.random(), 1], p=[0.25, 0.3, 0.35, 0.1]))
    if weed is None:
        weed = rng.random() * rng.choice([0, MAX_WEED_SHARE, _INFESTED_SHARE], p=[0.4, 0.45, 0.15])
    return {
        Sward.GRASS: (1 - weed) * (1 - clover),
        Sward.CLOVER: (1 - weed) * clover,
        Sward.WEED: weed,
    }


def _canopy(
    rng: np.random.Generator, spec: SwardSpec, size_mm: tuple[float, float], materials: Materials
) -> list[Array]:
    plants_m2 = spec.plants_m2
    if plants_m2 is None:
        plants_m2 = log_uniform(rng, 10 if rng.random() < 0.15 else 250, FULL_COVER_PLANTS_M2)
    area_m2 = (size_mm[0] + 70) * (size_mm[1] + 70) / 1e6
    # Every species varies around one green, so colour alone never tells them apart.
    green_hsv = np.array([np.clip(rng.normal(91, 15), 65, 140), rng.uniform(0.3, 0.8), 0.6])
    # A closed canopy has no room for clumps.
    patchiness = rng.uniform(0.2, 2.0) * max(1 - plants_m2 / FULL_COVER_PLANTS_M2, 0.2)
    parts = []
    for label, share in _plant_shares(rng, spec).items():
        for variety_share in rng.dirichlet(np.ones(rng.integers(1, 3))):
            count = rng.poisson(plants_m2 * area_m2 * share * variety_share)
            centres_mm = patchy_points(rng, count, size_mm, patchiness)
            hsv = green_hsv * rng.lognormal(0, [0.07, 0.13, 0.12])
            if label in materials.labels and rng.random() < spec.cutout_share:
                parts.append(cutout_plants(rng, centres_mm, hsv, label, materials))
            else:
                parts.append(_GROW[label](rng, centres_mm, hsv))
            flowers = rng.random() < 0.15 if spec.flowers is None else spec.flowers
            if label == Sward.CLOVER and flowers:
                parts.append(plants.clover_flowers(rng, centres_mm[:: rng.integers(8, 30)]))
    return parts


def _clover_leaf_share(canopy: Array, size_mm: tuple[float, float]) -> float:
    canopy = canopy[((canopy["base_mm"] >= 0) & (canopy["base_mm"] < size_mm)).all(axis=1)]
    areas = areas_mm2(canopy)
    return float(areas[canopy["label"] == Sward.CLOVER].sum() / (areas.sum() + 1e-9))


def _light(rng: np.random.Generator) -> Light:
    light = Light.random(rng)
    # Low, hard sun breaks blades into flecks, which pass for small clover.
    is_hard = light.sun > 0.7
    return replace(light, sun=1.6 * light.sun, gloss=1.5 * light.gloss) if is_hard else light


def draw_sward(
    rng: np.random.Generator, spec: SwardSpec, materials: Materials | None = None
) -> Picture:
    """The same generator state always gives the same picture."""
    materials = materials or Materials()
    size_mm = (spec.shape[1] * spec.gsd_mm, spec.shape[0] * spec.gsd_mm)
    pixel_mm = min(spec.gsd_mm, _DRAWING_PIXEL_MM)
    drawn_shape = (round(size_mm[1] / pixel_mm), round(size_mm[0] / pixel_mm))
    canopy = np.concatenate(_canopy(rng, spec, size_mm, materials))
    leaves = [
        canopy,
        ground.stones(rng, size_mm, rng.uniform(0, 0.7) ** 2 * (rng.random() < 0.5)),
        ground.litter(rng, size_mm, log_uniform(rng, 0.02, 2.5), rng.uniform(-0.1, 0.6)),
        ground.litter(rng, size_mm, log_uniform(rng, 0.005, 0.5), rng.uniform(0.3, 1.1)),
    ]
    soil_rgb = ground.soil(rng, drawn_shape, pixel_mm, materials.soils)
    scene_rgb, labels = render(
        rng, soil_rgb, np.concatenate(leaves), materials.cutouts, _light(rng), pixel_mm
    )
    mask = cv2.resize(labels, spec.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return Picture(
        photograph(rng, scene_rgb, spec.shape), mask, _clover_leaf_share(canopy, size_mm)
    )
