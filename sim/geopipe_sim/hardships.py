"""What misleads a plant counter: ground of every colour, dead grass, markers and uneven focus."""

from collections.abc import Sequence

import cv2
import numpy as np

from geopipe.core.types import Array
from geopipe_sim import ground
from geopipe_sim.leaves import Outline, make_leaves, to_rgb, vary_colour
from geopipe_sim.noise import log_uniform, patchy_points, smooth_noise


def _lifeless_hsv(rng: np.random.Generator) -> Array:
    """Tan, rust, cold grey or blue; green only so faintly that no leaf could be meant."""
    hue, saturation = [
        (rng.uniform(22, 52), rng.uniform(0.1, 0.6)),
        (rng.uniform(-20, 25), rng.uniform(0.1, 0.6)),
        (rng.uniform(185, 270), rng.uniform(0.02, 0.38)),
        (rng.uniform(50, 185), rng.uniform(0, 0.09)),
    ][rng.choice(4, p=[0.42, 0.13, 0.3, 0.15])]
    return np.array([hue, saturation, rng.uniform(0.3, 0.95)])


def other_soil(
    rng: np.random.Generator, soil_rgb: Array, pixel_mm: float, thatches: Sequence[Array]
) -> Array:
    """Red, orange, olive or peaty, or under a mat of real grass that is drawn as if it had died."""
    hue = rng.uniform(-8, 48) if rng.random() < 0.88 else rng.uniform(48, 250)
    saturation = rng.uniform(0.05, 0.68 if hue < 48 else 0.16)
    colour = to_rgb((hue, saturation, rng.uniform(0.15, 0.7)))[0]
    if rng.random() < 0.65:
        soil_rgb = soil_rgb * (colour / soil_rgb.mean(axis=(0, 1)))
    if not thatches or rng.random() < 0.78:
        return soil_rgb
    grey = cv2.cvtColor(thatches[int(rng.integers(len(thatches)))], cv2.COLOR_RGB2GRAY)
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), log_uniform(rng, 1.5, 5) / pixel_mm)
    mat = cv2.warpAffine(
        cv2.equalizeHist(grey), turn, soil_rgb.shape[1::-1], borderMode=cv2.BORDER_REFLECT
    )
    bare = rng.uniform(0, 0.3) * smooth_noise(rng, mat.shape, rng.uniform(60, 300) / pixel_mm)
    cover = ((mat / np.float32(255) + bare).clip(0, 1) ** rng.uniform(1, 2.5))[..., None]
    return np.asarray(0.6 * soil_rgb * (1 - cover) + cover * to_rgb(_lifeless_hsv(rng))[0])


def weathered(rng: np.random.Generator, pieces: Array) -> Array:
    """Some or all of the straw, or the stones, in another colour."""
    pieces = pieces.copy()
    is_changed = rng.random(len(pieces)) < rng.choice([0, 0, 0.15, 0.5, 1])
    pieces["hsv"][is_changed] = vary_colour(rng, _lifeless_hsv(rng), int(is_changed.sum()), 3)
    return pieces


def dead_tufts(rng: np.random.Generator, size_mm: tuple[float, float]) -> Array:
    """Sprayed-off grass and weeds, which have a seedling's shape."""
    tufts = rng.poisson((rng.random() < 0.25) * log_uniform(rng, 4, 80) * np.prod(size_mm) / 1e6)
    owner = np.repeat(np.arange(tufts), rng.integers(3, 22))
    count, length_mm = len(owner), log_uniform(rng, 20, 120)
    return make_leaves(
        count,
        base_mm=patchy_points(rng, tufts, size_mm, 1)[owner],
        angle=rng.uniform(0, 2 * np.pi, count),
        length_mm=length_mm * rng.uniform(0.4, 1.2, count),
        width_mm=log_uniform(rng, 2, 10),
        bend=rng.normal(0, 0.3, count),
        height=rng.uniform(0, 2, count),
        hsv=vary_colour(
            rng, (rng.uniform(25, 54), *rng.uniform((0.2, 0.4), (0.65, 0.9))), count, 2
        ),
        outline=Outline.BLADE,
    )


def markers(rng: np.random.Generator, size_mm: tuple[float, float]) -> Array:
    """Flags, stakes and labels."""
    count = rng.poisson(2 * (rng.random() < 0.15))
    hsv = rng.uniform((175, 0.4, 0.6), (420, 1, 1), (count, 3))
    hsv[rng.random(count) < 0.4, 1] = 0.03
    return make_leaves(
        count,
        base_mm=rng.random((count, 2)) * size_mm,
        angle=rng.uniform(0, 2 * np.pi, count),
        length_mm=np.exp(rng.uniform(3, 6, count)),
        width_mm=np.exp(rng.uniform(2.3, 5, count)),
        height=9,
        hsv=hsv,
        outline=Outline.STRAP,
    )


def straw_on_top(rng: np.random.Generator, size_mm: tuple[float, float]) -> Array:
    """Seedlings come up through residue, which hides parts of them."""
    straw = ground.litter(rng, size_mm, (rng.random() < 0.3) * rng.uniform(0.002, 0.012), top=6)
    straw["length_mm"] *= 3
    straw["width_mm"] *= 5
    straw["bend"] *= 0.3
    return weathered(rng, straw)


def cleared(rng: np.random.Generator, pieces: Array, from_row_mm: Array) -> Array:
    """A planter's row cleaners push most residue aside."""
    half_mm = (rng.random() < 0.4) * rng.uniform(20, 70)
    return np.asarray(pieces[(from_row_mm >= half_mm) | (rng.random(len(pieces)) < 0.25)])


def uneven_focus(rng: np.random.Generator, scene_rgb: Array) -> Array:
    """A mosaic joins sharp photos to blurred ones."""
    if rng.random() < 0.75:
        return scene_rgb
    blurred = cv2.GaussianBlur(scene_rgb, (0, 0), rng.uniform(1.5, 4.5), sigmaY=rng.uniform(1.5, 4))
    share = (6 * smooth_noise(rng, scene_rgb.shape[:2], len(scene_rgb)) + 2).clip(0, 1)[..., None]
    return np.asarray(scene_rgb + share * (blurred - scene_rgb))
