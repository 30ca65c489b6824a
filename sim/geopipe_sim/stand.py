"""Seedling stands with exact plant centres."""

from dataclasses import dataclass, replace

import numpy as np

from geopipe.core.classes import Sward
from geopipe.core.types import Array
from geopipe_sim import ground, hardships
from geopipe_sim.camera import photograph, shake, smear_colour
from geopipe_sim.cutouts import Materials
from geopipe_sim.leaves import Outline, heading, make_leaves, vary_colour
from geopipe_sim.noise import log_uniform, patchy_points, smooth_noise
from geopipe_sim.render import Light, render
from geopipe_sim.seedlings import SPECIES, leaf_length_mm, seedlings
from geopipe_sim.sowing import Drill, sow

_CROP_CHANCES = {"canola": 0.26, "soybean": 0.28, "maize": 0.37, "beet": 0.07, "cereal": 0.02}
CROPS = tuple(_CROP_CHANCES)


@dataclass(frozen=True)
class StandSpec:
    """What to sow. Anything left as None is drawn at random."""

    crop: str | None = None
    row_spacing_mm: float | None = None
    plants_m2: float | None = None
    weeds_m2: float | None = None
    curved: bool | None = None
    is_harsh: bool = False
    """With the hardships that a model must be trained on."""
    breadth: float = 1.0
    leaning: float = 1.0
    """These two are factors on the usual shape of a seedling."""


@dataclass(frozen=True)
class Planting:
    drill: Drill
    size_mm: tuple[float, float]
    centres_mm: Array
    is_crop: Array
    width_mm: Array
    leaves: Array
    is_harsh: bool

    def from_row_mm(self, points_mm: Array) -> Array:
        spacing_mm = self.drill.row_spacing_mm
        sown_mm = self.drill.across(self.centres_mm[self.is_crop], self.size_mm)
        first_mm = (
            np.angle(np.exp(2j * np.pi * sown_mm / spacing_mm).sum()) * spacing_mm / 2 / np.pi
        )
        across_mm = self.drill.across(points_mm, self.size_mm) - first_mm
        return np.asarray(np.abs((across_mm + spacing_mm / 2) % spacing_mm - spacing_mm / 2))


def _drill(
    rng: np.random.Generator, spec: StandSpec, crop: str, leaf_mm: float, span_mm: float
) -> Drill:
    drilled = crop in ("canola", "cereal")
    row_mm = spec.row_spacing_mm or rng.uniform(*((150, 400) if drilled else (330, 760)))
    plant_mm = rng.uniform(100, 220) if crop == "maize" else rng.uniform(1.8, 5) * max(leaf_mm, 20)
    curved = rng.random() < 0.25 if spec.curved is None else spec.curved
    return Drill(
        row_spacing_mm=row_mm,
        plant_spacing_mm=1e6 / (spec.plants_m2 * row_mm) if spec.plants_m2 else plant_mm,
        angle=rng.uniform(0, np.pi),
        curvature_per_mm=curved / (rng.uniform(1.2, 3) * max(span_mm, 2000)),
        unevenness=rng.uniform(0.4, 0.9) if drilled else rng.uniform(0.15, 0.55),
        scatter_mm=rng.uniform(3, 18),
    )


def _cutouts(
    rng: np.random.Generator, centres_mm: Array, width_mm: float, hsv: Array, choices: Array
) -> Array:
    count = len(centres_mm)
    angle = rng.uniform(0, 2 * np.pi, count)
    size_mm = width_mm * rng.lognormal(0, 0.2, count)
    return make_leaves(
        count,
        base_mm=centres_mm - heading(angle) * size_mm[:, None] / 2,
        angle=angle,
        length_mm=size_mm,
        width_mm=size_mm,
        height=rng.random(count),
        hsv=vary_colour(rng, hsv, count),
        outline=Outline.CUTOUT,
        cutout=rng.choice(choices, count),
    )


def plant_stand(
    rng: np.random.Generator, spec: StandSpec, size_mm: tuple[float, float], materials: Materials
) -> Planting:
    """A crop in rows, and two kinds of weed between and within them."""
    crop = spec.crop or str(rng.choice(CROPS, p=list(_CROP_CHANCES.values())))
    crop_leaf_mm = leaf_length_mm(rng, crop)
    drill = _drill(rng, spec, crop, crop_leaf_mm, float(np.hypot(*size_mm)))
    crop_mm = sow(rng, drill, size_mm)
    if spec.plants_m2 == 0 or (spec.plants_m2 is None and rng.random() < 0.06):
        crop_mm = crop_mm[:0]
    weeds_m2 = spec.weeds_m2
    if weeds_m2 is None:
        weeds_m2 = log_uniform(rng, 0.5, 10) * (rng.random() < 0.45)
    stands = [(crop, crop_leaf_mm, crop_mm)]
    for species in rng.choice([name for name in SPECIES if name not in (crop, "maize")], 2):
        count = rng.poisson(weeds_m2 / 2 * size_mm[0] * size_mm[1] / 1e6)
        points_mm = rng.random((count, 2)) * size_mm
        stands.append((species, max(0.7 * leaf_length_mm(rng, species), 11), points_mm))
    green_hsv = np.array(
        [rng.triangular(73, 90, 155), rng.uniform(0.3, 0.65), rng.uniform(0.35, 0.68)]
    )
    if spec.is_harsh and rng.random() < 0.4:  # yellow, dull, dark or pale seedlings
        green_hsv = rng.uniform((68, 0.28, 0.25), (float(rng.choice([100, 150])), 0.8, 0.8))
    broadleaves = np.flatnonzero(np.array(materials.labels) == Sward.WEED)
    leaves = []
    for species, leaf_mm, points_mm in stands:
        hsv = green_hsv * rng.lognormal(0, [0.05, 0.12, 0.12])
        if len(broadleaves) and species not in ("maize", "cereal") and rng.random() < 0.25:
            leaves.append(_cutouts(rng, points_mm, 2.2 * leaf_mm, hsv, broadleaves))
        else:
            leaves.append(
                seedlings(rng, species, points_mm, leaf_mm, hsv, spec.breadth, spec.leaning)
            )
    counts = [len(points_mm) for _, _, points_mm in stands]
    return Planting(
        drill=drill,
        size_mm=size_mm,
        centres_mm=np.concatenate([points_mm for _, _, points_mm in stands]),
        is_crop=np.repeat([True, False, False], counts),
        width_mm=np.repeat([2 * leaf_mm for _, leaf_mm, _ in stands], counts),
        leaves=np.concatenate(leaves),
        is_harsh=spec.is_harsh,
    )


def _straw(rng: np.random.Generator, size_mm: tuple[float, float], cover: float) -> Array:
    """Last year's residue, from chaff to maize stalks and husks."""
    straw = ground.litter(rng, size_mm, cover / 30, top=0.5)
    straw["length_mm"] *= rng.uniform(1.5, 3.5)
    straw["width_mm"] *= rng.uniform(2, 8) * rng.lognormal(0, 0.4, len(straw))
    straw["bend"] *= 0.3
    straw["hsv"][:, 1] *= rng.uniform(0.3, 1.1, len(straw))
    if rng.random() < 0.3:  # weathered to a cold grey, which beside red soil looks almost green
        straw["hsv"][rng.random(len(straw)) < 0.3, :2] = rng.uniform(50, 230), rng.uniform(0, 0.07)
    straw["hsv"][:, 2] = straw["hsv"][:, 2] ** 0.7 * rng.uniform(0.7, 1.2, len(straw))
    return straw


def _stubble(rng: np.random.Generator, size_mm: tuple[float, float]) -> Array:
    """Standing stems, which are as tall as seedlings and cast the same shadows."""
    count = int(rng.choice([0, log_uniform(rng, 5, 150)]) * size_mm[0] * size_mm[1] / 1e6)
    return make_leaves(
        count,
        base_mm=patchy_points(rng, count, size_mm, 1.5),
        angle=rng.normal(rng.uniform(0, 7), 0.5, count),
        length_mm=rng.uniform(10, 70, count),
        width_mm=log_uniform(rng, 2, 14),
        height=rng.uniform(0, 5, count),
        hsv=vary_colour(rng, (40, 0.3, 0.8), count, 4),
        outline=Outline.STRAP,
    )


def _seedbed(
    rng: np.random.Generator,
    planting: Planting,
    corner_mm: tuple[float, float],
    shape: tuple[int, int],
    pixel_mm: float,
    light: Light,
    materials: Materials,
) -> Array:
    size_mm = (shape[1] * pixel_mm, shape[0] * pixel_mm)
    soil_rgb = ground.soil(rng, shape, pixel_mm / 2, materials.soils)
    stones = ground.stones(rng, size_mm, rng.uniform(0, 0.6) ** 2 / 6)
    for side in ("length_mm", "width_mm"):
        stones[side] *= 2.5
    if rng.random() < 0.6:  # clods have the soil's own colour
        stones["hsv"] = vary_colour(rng, ground.mean_hsv(soil_rgb), len(stones), 2)
    heavy = rng.random() < 0.45
    residue = [
        _straw(rng, size_mm, log_uniform(rng, *((0.4, 1.6) if heavy else (0.01, 0.3))))
        for _ in range(2)
    ]
    pieces = np.concatenate([stones, *residue])
    if planting.is_harsh:
        soil_rgb = hardships.other_soil(rng, soil_rgb, pixel_mm, materials.thatches)
        pieces = np.concatenate([hardships.weathered(rng, each) for each in (stones, *residue)])
        middles_mm = pieces["base_mm"] + heading(pieces["angle"]) * pieces["length_mm"][:, None] / 2
        pieces = hardships.cleared(rng, pieces, planting.from_row_mm(middles_mm + corner_mm))
        pieces = pieces[rng.random(len(pieces)) < rng.choice([0.1, 1, 1, 1])]
    rgb, _ = render(rng, soil_rgb, pieces, (), light, pixel_mm)
    rgb += rng.uniform(0, 0.6) * (rgb.mean(axis=2, keepdims=True) - rgb)
    # Wet patches, and the furrows and wheel tracks that run with the rows.
    rows, columns = np.indices(shape, dtype=np.float32, sparse=True)
    angle = planting.drill.angle
    across_px = rows * np.cos(angle) - columns * np.sin(angle) + sum(shape)
    tracks = smooth_noise(rng, (1, 2 * sum(shape) + 1), rng.uniform(40, 200) / pixel_mm)[0]
    wet = np.tanh(3 * smooth_noise(rng, shape, rng.uniform(100, 600) / pixel_mm))
    darkness = rng.uniform(0, 0.17) * tracks[across_px.astype(int)] + rng.uniform(0, 0.12) * wet
    return np.asarray(rgb * np.exp(darkness)[..., None] * (rng.uniform(0.28, 0.6) / rgb.mean()))


def photograph_stand(
    rng: np.random.Generator,
    planting: Planting,
    corner_mm: tuple[float, float],
    shape: tuple[int, int],
    gsd_mm: float,
    materials: Materials,
) -> Array:
    """RGB of one window. Windows drawn from equal generators share their soil, light and camera."""
    pixel_mm = gsd_mm / 2
    drawn_shape = (2 * shape[0], 2 * shape[1])
    size_mm = (shape[1] * gsd_mm, shape[0] * gsd_mm)
    ground_rng, plant_rng, camera_rng = rng.spawn(3)
    light = replace(Light.random(rng), layers=4, under_leaves=False)
    seedbed_rgb = _seedbed(ground_rng, planting, corner_mm, drawn_shape, pixel_mm, light, materials)
    leaves = planting.leaves.copy()
    leaves["base_mm"] -= np.add(corner_mm, pixel_mm / 2)  # pixels are drawn about their centres
    near = ((leaves["base_mm"] > -250) & (leaves["base_mm"] < np.add(size_mm, 250))).all(axis=1)
    shadow_mm = heading(np.arctan2(*light.shadow_mm[::-1])) * rng.uniform(10, 50)
    tall = replace(
        light,
        sun=min(2.8 * light.sun, 1.8) if light.sun > 0.2 else light.sun,
        shadow_mm=(shadow_mm[0], shadow_mm[1]),
        gloss=light.gloss / 2,
        layers=1,
        under_leaves=False,
    )
    standing = np.concatenate(
        [leaves[near], _stubble(ground_rng, size_mm), make_leaves(1, length_mm=1, width_mm=1)]
    )
    if planting.is_harsh:
        clutter = (hardships.dead_tufts, hardships.markers, hardships.straw_on_top)
        standing = np.concatenate([standing, *(each(ground_rng, size_mm) for each in clutter)])
    scene_rgb, _ = render(plant_rng, seedbed_rgb, standing, materials.cutouts, tall, pixel_mm)
    if planting.is_harsh:
        scene_rgb = hardships.uneven_focus(camera_rng, scene_rgb)
    if camera_rng.random() < 0.65:
        scene_rgb = shake(camera_rng, scene_rgb, camera_rng.uniform(3, 11))
    if camera_rng.random() < 0.07:  # a purple cast, as from a camera with no white balance
        scene_rgb = scene_rgb * np.array(
            [1, camera_rng.uniform(0.75, 1), camera_rng.uniform(1, 1.2)], np.float32
        )
    rgb = photograph(camera_rng, scene_rgb.astype(np.float32), shape)
    return smear_colour(rgb, camera_rng.uniform(0.5, 2.5)) if camera_rng.random() < 0.6 else rgb
