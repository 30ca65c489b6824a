"""Procedural plants. Each function draws one variety, and grows it at the given points."""

import numpy as np

from geopipe.core.classes import Sward
from geopipe.core.types import Array
from geopipe_sim.leaves import Outline, heading, make_leaves, vary_colour
from geopipe_sim.noise import log_uniform

PLANT_AREA_MM2 = 1500.0
"""Leaf area of an average plant of any species, so that shares of plants are shares of leaf."""

_CLOVER_TINT = np.array([1.06, 0.97, 0.97])  # a little bluer than the grass beside it, on average


def _owners(rng: np.random.Generator, plants: int, part_area_mm2: float) -> Array:
    """For each part (blade or leaf), the plant that it grows on."""
    return np.repeat(np.arange(plants), rng.poisson(PLANT_AREA_MM2 / part_area_mm2, plants))


def grass(rng: np.random.Generator, centres_mm: Array, green_hsv: Array) -> Array:
    """Tufts, from grazed fine fescue to long, broad phalaris."""
    width_mm = log_uniform(rng, 0.9, 4.0) if rng.random() < 0.85 else rng.uniform(4, 8)
    length_mm = min(width_mm * log_uniform(rng, 5, 40), 170)
    owner = _owners(rng, len(centres_mm), 0.6 * width_mm * length_mm)
    count = len(owner)
    vigour = rng.uniform(0.75, 1.25, len(centres_mm))[owner]
    lodging = rng.choice([0, 0, 0.5, 2])
    angle = rng.vonmises(rng.uniform(-np.pi, np.pi), lodging, count)
    spread_mm = log_uniform(rng, 4, 30)
    return make_leaves(
        count,
        base_mm=centres_mm[owner]
        + rng.normal(0, spread_mm, (count, 2))
        + heading(angle) * rng.uniform(0, 0.3 * length_mm, (count, 1)),
        angle=angle,
        length_mm=length_mm * vigour * rng.uniform(0.25, 1.5, count),
        width_mm=width_mm * vigour * rng.uniform(0.45, 1.3, count),
        bend=rng.normal(0, rng.uniform(0.05, 0.28), count),
        height=rng.random(count),
        hsv=vary_colour(rng, green_hsv, count, rng.uniform(3, 11)),
        fold=rng.normal(0, 0.15, count),
        midrib=rng.uniform(-0.15, 0.15),
        dry_tip=rng.uniform(0, 0.5, count) * (rng.random(count) < rng.uniform(0, 0.5)),
        outline=np.where(rng.random(count) < rng.uniform(0, 0.6), Outline.STRAP, Outline.BLADE),
        label=Sward.GRASS,
    )


def clover(rng: np.random.Generator, centres_mm: Array, green_hsv: Array) -> Array:
    """Trifoliate leaves on stalks, from tiny subterranean clover to large white clover."""
    leaflet_mm = log_uniform(rng, 3.5, 22)
    roundness = rng.uniform(0.72, 1.05)
    owner = _owners(rng, len(centres_mm), 1.5 * roundness * leaflet_mm**2)
    count = len(owner)
    reach_mm = rng.normal(0, rng.uniform(8, 22) + leaflet_mm, (count, 2))
    joint_mm = centres_mm[owner] + reach_mm
    size_mm = leaflet_mm * rng.uniform(0.75, 1.25, count) * rng.choice([0.6, 1, 1, 1], count)
    # Small leaves creep under the grass, and large ones are held above it.
    lift = np.interp(np.log(leaflet_mm), np.log([4, 18]), [-0.1, 0.3]) + rng.normal(0, 0.08)
    height = rng.random(count) * rng.uniform(0.6, 0.95) + lift
    hsv = vary_colour(rng, green_hsv * _CLOVER_TINT, count, rng.uniform(2, 7))
    turn = rng.uniform(0, 2 * np.pi, count)
    tilt = rng.uniform(0.1, 0.6)
    folded = rng.random(count) < rng.uniform(0, 0.35)
    outline = rng.choice([Outline.OVAL, Outline.OBOVATE, Outline.OBOVATE, Outline.HEART])
    chevron = rng.choice([0, 1]) * rng.uniform(0.05, 0.5)
    parts = [
        make_leaves(
            count,
            base_mm=joint_mm,
            angle=turn + side * rng.normal(1.9, 0.22, count),
            length_mm=size_mm * (1 - tilt * rng.random(count) ** 2),
            width_mm=size_mm * roundness * (1 - tilt * rng.random(count)) * (1 - 0.4 * folded),
            bend=rng.normal(0, 0.06, count),
            height=height + rng.normal(0, 0.015, count),
            hsv=hsv,
            fold=rng.normal(0, 0.09, count) * (1 + 2 * folded),
            midrib=rng.uniform(-0.2, 0.1),
            chevron=chevron * rng.random(count),
            outline=outline,
            label=Sward.CLOVER,
        )
        for side in (-1, 0, 1)
    ]
    stalks = make_leaves(
        count,
        base_mm=joint_mm,
        angle=np.arctan2(-reach_mm[:, 1], -reach_mm[:, 0]),
        length_mm=np.hypot(*reach_mm.T),
        width_mm=0.05 * size_mm,
        bend=rng.normal(0, 0.15, count),
        height=0.4 * height,
        hsv=hsv * [0.85, 0.9, 1.1],
        outline=Outline.STRAP,
        label=Sward.CLOVER,
    )
    return np.concatenate([*parts, stalks[rng.random(count) < 0.03 * leaflet_mm]])


def clover_flowers(rng: np.random.Generator, centres_mm: Array) -> Array:
    """Heads of white or pink florets."""
    owner = np.repeat(np.arange(len(centres_mm)), 45)
    count = len(owner)
    angle = rng.uniform(0, 2 * np.pi, count)
    radius_mm = rng.uniform(0, 6, count) * rng.uniform(0.6, 1.2, len(centres_mm))[owner]
    colour = (55, 0.15, 0.95) if rng.random() < 0.8 else (325, 0.4, 0.85)
    return make_leaves(
        count,
        base_mm=centres_mm[owner] + heading(angle) * radius_mm[:, None],
        angle=angle,
        length_mm=2 + 0.6 * radius_mm,
        width_mm=1.8,
        height=rng.uniform(0.85, 1.2, len(centres_mm))[owner] - 0.01 * radius_mm,
        hsv=vary_colour(rng, colour, count),
        outline=Outline.OVAL,
        label=Sward.CLOVER,
    )


def dock(rng: np.random.Generator, centre_mm: Array, green_hsv: Array) -> Array:
    """One plant, from a few leaves that show through the sward to a dense rosette."""
    count = int(log_uniform(rng, 3, 26))
    age = rng.uniform(0.45, 1.15, count)
    size_mm = rng.uniform(75, 180) * age
    angle = np.arange(count) * 2.4 + rng.normal(0, 0.6, count)
    return make_leaves(
        count,
        base_mm=centre_mm + heading(angle) * (size_mm * rng.uniform(0, 0.8, count))[:, None],
        angle=angle + rng.normal(0, 0.35, count),
        length_mm=size_mm,
        width_mm=size_mm * rng.uniform(0.3, 0.55) * rng.uniform(0.7, 1.2, count),
        bend=rng.normal(0, 0.1, count),
        height=1.5 - 0.3 * age,
        hsv=vary_colour(rng, green_hsv, count),
        fold=rng.normal(0, 0.08, count),
        midrib=rng.uniform(0, 0.3),
        dry_tip=rng.uniform(0, 0.6, count) * (rng.random(count) < 0.1),
        outline=rng.choice([Outline.OVAL, Outline.OVAL, Outline.LANCE], count),
        label=Sward.WEED,
    )


def weeds(rng: np.random.Generator, centres_mm: Array, green_hsv: Array) -> Array:
    """Rosettes: dock, plantain, dandelion and capeweed, or small mats like crumbweed."""
    outline, length_mm, slenderness = [
        (Outline.OVAL, rng.uniform(45, 130), rng.uniform(0.3, 0.55)),
        (Outline.LANCE, rng.uniform(35, 130), rng.uniform(0.18, 0.4)),
        (Outline.LOBED, rng.uniform(25, 110), rng.uniform(0.25, 0.45)),
        (Outline.LOBED, rng.uniform(7, 16), rng.uniform(0.45, 0.7)),
        (Outline.LANCE, rng.uniform(8, 20), rng.uniform(0.35, 0.55)),
        (Outline.OVAL, rng.uniform(6, 14), rng.uniform(0.35, 0.55)),
    ][rng.integers(6)]
    green_hsv = green_hsv * rng.uniform([0.8, 0.9, 0.95], [1.05, 1.15, 1.35])
    leaves_each = int(rng.integers(5, 11))
    rosette_mm2 = 0.5 * leaves_each * slenderness * length_mm**2
    rosettes_mm = centres_mm[_owners(rng, len(centres_mm), rosette_mm2)]
    rosettes_mm = rosettes_mm + rng.normal(0, 18, rosettes_mm.shape)
    owner = np.repeat(np.arange(len(rosettes_mm)), leaves_each)
    count = len(owner)
    angle = np.arange(count) * 2.4 + rng.normal(0, 0.25, count)
    age = rng.uniform(0.4, 1.2, count)
    size_mm = length_mm * age * rng.uniform(0.75, 1.25, len(rosettes_mm))[owner]
    return make_leaves(
        count,
        base_mm=rosettes_mm[owner] + heading(angle) * 0.12 * size_mm[:, None],
        angle=angle,
        length_mm=size_mm,
        width_mm=size_mm * slenderness * rng.uniform(0.7, 1.2, count),
        bend=rng.normal(0, 0.1, count),
        height=rng.uniform(0.6, 1.2, len(rosettes_mm))[owner] - 0.2 * age,
        hsv=vary_colour(rng, green_hsv, count),
        fold=rng.normal(0, 0.1, count),
        midrib=rng.uniform(0, 0.4),
        dry_tip=rng.uniform(0, 0.4, count) * (rng.random(count) < 0.15),
        outline=outline,
        label=Sward.WEED,
    )
