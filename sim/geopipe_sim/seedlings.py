"""Seedlings, grown around exact centres."""

import numpy as np

from geopipe.core.types import Array
from geopipe_sim.leaves import Outline, heading, make_leaves, vary_colour
from geopipe_sim.noise import log_uniform

# Leaf length (mm), leaves a plant, width over length, outlines, and the turn between leaves.
_SPECIES = {
    "canola": ((8, 42), (2, 6), (0.75, 1.25), (Outline.HEART, Outline.OBOVATE), 2.4),
    "soybean": ((14, 40), (2, 5), (0.6, 0.9), (Outline.OVAL,), np.pi / 2),
    "beet": ((15, 60), (2, 6), (0.3, 0.6), (Outline.OVAL, Outline.LANCE), 2.4),
    "maize": ((55, 160), (3, 5), (0.06, 0.17), (Outline.BLADE, Outline.LANCE), np.pi),
    "cereal": ((25, 70), (1, 4), (0.04, 0.1), (Outline.BLADE,), np.pi),
    "rosette": ((6, 35), (4, 12), (0.3, 0.7), (Outline.LOBED, Outline.LANCE, Outline.OVAL), 2.4),
}
SPECIES = tuple(_SPECIES)


def leaf_length_mm(rng: np.random.Generator, species: str) -> float:
    """A growth stage, as the length of a full leaf."""
    return log_uniform(rng, *_SPECIES[species][0])


def seedlings(
    rng: np.random.Generator,
    species: str,
    centres_mm: Array,
    length_mm: float,
    green_hsv: Array,
    breadth: float = 1.0,
    leaning: float = 1.0,
) -> Array:
    """The leaves of one species at one growth stage. Older stages have more leaves.

    `breadth` and `leaning` are factors on the leaves' usual width, and on how far they lie to one side.
    """
    (shortest, longest), (fewest, most), slenderness, outlines, turn = _SPECIES[species]
    plants = len(centres_mm)
    vigour = rng.lognormal(0, rng.uniform(0.1, 0.28), plants)
    stage = np.log(length_mm * vigour / shortest) / np.log(longest / shortest)
    counts = fewest + (most - fewest) * stage + rng.normal(0, 0.5, plants)
    counts = counts.round().clip(fewest, most).astype(int)
    owner = np.repeat(np.arange(plants), counts)
    count = len(owner)
    rank = np.arange(count) - (np.cumsum(counts) - counts)[owner]
    is_grass = turn == np.pi
    # Broadleaves put out opposite pairs; grasses alternate in one plane.
    angle = rank * np.pi + (0 if is_grass else rank // 2 * turn)
    angle = (
        angle
        + rng.uniform(0, 2 * np.pi, plants)[owner]
        + rng.normal(0, 0.25 + 0.35 * is_grass, count)
    )
    size_mm = length_mm * vigour[owner]
    seen_mm = size_mm * rng.uniform(0.35 if is_grass else 0.6, 1.1, count)
    # Wind and an off-centre view lean all plants one way.
    lean = heading(angle) + leaning * rng.normal(0, 0.25 if is_grass else 0.1, 2)
    stalk = 0.0 if is_grass else rng.uniform(0, 0.3)
    return make_leaves(
        count,
        base_mm=centres_mm[owner] + lean * stalk * size_mm[:, None],
        angle=np.arctan2(lean[:, 1], lean[:, 0]),
        length_mm=seen_mm * np.hypot(*lean.T),
        width_mm=breadth * size_mm * rng.uniform(*slenderness) * rng.uniform(0.55, 1, count),
        bend=rng.normal(0, 0.3 if is_grass else 0.08, count),
        height=rank + rng.random(count),
        hsv=vary_colour(rng, vary_colour(rng, green_hsv, plants)[owner], count, 3),
        fold=rng.normal(0, 0.15, count),
        midrib=rng.uniform(0, 0.2),
        outline=rng.choice(outlines, count),
    )
