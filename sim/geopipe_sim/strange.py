"""Pictures that are not pasture, from which a model learns to say that it does not know."""

import cv2
import numpy as np

from geopipe.core.types import Array
from geopipe_sim.leaves import to_rgb
from geopipe_sim.noise import log_uniform, smooth_noise

# As a camera without its infrared filter sees leaves: red, magenta, blue or near white.
_FALSE_COLOURS = ([1, 0, 2], [1, 2, 0], [1, 2, 1], [1, 0, 1], [0, 2, 1], [2, 0, 1])


def false_colour(rng: np.random.Generator, sward_rgb: Array) -> Array:
    # Red leaves come most often, being the hardest to tell from dead ones.
    order = _FALSE_COLOURS[rng.integers(len(_FALSE_COLOURS)) * (rng.random() < 0.4)]
    return np.ascontiguousarray(sward_rgb[..., order])


def road(rng: np.random.Generator, side_px: int) -> Array:
    """Asphalt or concrete: even grey grain, with stains and now and then a painted line."""
    shape = (side_px, side_px)
    grain = rng.uniform(0.04, 0.3) * smooth_noise(rng, shape, log_uniform(rng, 1, 6))
    stains = rng.uniform(0, 0.08) * smooth_noise(rng, shape, side_px / 3)
    colour = to_rgb((rng.uniform(180, 250), rng.uniform(0, 0.1), rng.uniform(0.2, 0.75)))[0]
    rgb = colour * np.exp(grain + stains)[..., None]
    if rng.random() < 0.3:
        left = rng.integers(side_px)
        rgb[:, left : left + side_px // 4] += 0.5
    return np.asarray(rgb.clip(0, 1) * 255, np.uint8)


def surface(rng: np.random.Generator, side_px: int) -> Array:
    """Water, a tarpaulin, paint or sensor noise: any colour, with ripples or grain but no leaves."""
    shape = (side_px, side_px)
    hue = rng.uniform(70, 230) if rng.random() < 0.75 else rng.uniform(0, 360)
    colour = to_rgb((hue, rng.uniform(0.1, 0.9), rng.uniform(0.15, 0.9)))[0]
    if rng.random() < 0.1:  # muddy water
        colour = to_rgb((rng.uniform(30, 70), rng.uniform(0.2, 0.6), rng.uniform(0.2, 0.6)))[0]
    stretch = int(rng.integers(1, 6))
    ripples = smooth_noise(rng, (side_px, side_px // stretch), log_uniform(rng, 6, 100))
    rgb = colour * (1 + rng.uniform(0, 0.25) * cv2.resize(ripples, shape))[..., None]
    grain = rng.standard_normal((*shape, rng.choice([1, 3]))) * log_uniform(rng, 0.003, 0.25)
    return np.asarray((rgb + grain).clip(0, 1) * 255, np.uint8)
