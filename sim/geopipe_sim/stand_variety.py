"""The range of stands that a counting network is trained on."""

from dataclasses import replace

import numpy as np

from geopipe.core.types import Array
from geopipe_sim.cutouts import Materials
from geopipe_sim.noise import log_uniform
from geopipe_sim.stand import StandSpec, photograph_stand, plant_stand

# A crop's chance, its plants/m² from thin to crowded, and the finest scale at which it is read.
_RANGES = {
    "canola": (0.3, (12, 130), 0.5),
    "soybean": (0.3, (8, 65), 0.65),
    "maize": (0.31, (5, 16), 0.65),
    "beet": (0.07, (6, 25), 0.5),
    "cereal": (0.02, (30, 120), 0.6),
}
_BARE_SHARE = 0.08
_CANOPY_LEAF_AREAS = (3, 7)  # length x width of all leaves, over the ground's area


def varied_stand(rng: np.random.Generator, is_harsh: bool) -> tuple[StandSpec, float]:
    """What to sow, and a factor on the pixel size, which also stands in for other growth stages."""
    crop = str(rng.choice(list(_RANGES), p=[chance for chance, _, _ in _RANGES.values()]))
    _, densities_m2, finest = _RANGES[crop]
    spec = StandSpec(crop=crop, is_harsh=is_harsh)
    if rng.random() < _BARE_SHARE:
        spec = replace(spec, plants_m2=0, weeds_m2=0)
    elif rng.random() < 0.55:
        spec = replace(spec, plants_m2=log_uniform(rng, *densities_m2))
    return spec, 1.0 if rng.random() < 0.55 else log_uniform(rng, finest, 1.15)


def draw_canopy(
    rng: np.random.Generator, side_px: int, gsd_mm: float, materials: Materials
) -> Array:
    """RGB of a crop whose leaves hide nearly all of the ground."""
    crop = str(rng.choice(["canola", "soybean", "beet", "maize", "cereal"]))
    gsd_mm *= log_uniform(rng, 0.25, 0.8)
    size_mm = (side_px * gsd_mm,) * 2
    spec = StandSpec(crop, row_spacing_mm=20, plants_m2=5000, weeds_m2=0)
    planting = plant_stand(rng, spec, size_mm, materials)
    leaves = planting.leaves
    area = (leaves["length_mm"] * leaves["width_mm"]).sum() / (size_mm[0] + 300) ** 2
    kept = leaves[rng.random(len(leaves)) < rng.uniform(*_CANOPY_LEAF_AREAS) / area]
    closed = replace(planting, leaves=kept)
    return photograph_stand(rng, closed, (0, 0), (side_px, side_px), gsd_mm, materials)
