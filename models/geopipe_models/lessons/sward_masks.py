"""A training mask for each kind of real picture."""

import cv2
import numpy as np
from scipy.special import expit

from geopipe.core.classes import CROP, UNLABELLED, WRONG_SCALE, Sward
from geopipe.core.types import Array
from geopipe.imagery.photo import rescale
from geopipe_models import pseudo_labels
from geopipe_models.example import Example
from geopipe_models.lessons.docks import outlines
from geopipe_models.lessons.lesson import Label
from geopipe_models.lessons.sward_batches import Masked

_ZOOMS = (0.8, 0.9, 1, 1.1, 1.25)
_CROP_REACH_M = 0.03
_WRONG_BY = (4.5, 11.0)
_WRONG_SIDES_PX = (40, 224)


def drawn(example: Example, gsd_m: float) -> list[Masked]:
    """In pieces where polygons are few, since on a large photo they would hardly ever be drawn."""
    assert example.read_mask is not None
    pixels = example.pixels(gsd_m)
    rgb = pixels.colour
    mask = cv2.resize(example.read_mask(), rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    mask = np.where(pixels.valid, mask, np.uint8(UNLABELLED))
    if (mask != UNLABELLED).mean() > 0.5:
        return [(rgb, mask)]
    _, _, boxes, _ = cv2.connectedComponentsWithStats(
        cv2.dilate((mask != UNLABELLED).view(np.uint8), np.ones((129, 129), np.uint8))
    )
    return [(rgb[y : y + h, x : x + w], mask[y : y + h, x : x + w]) for x, y, w, h, _ in boxes[1:]]


def model_labelled(
    rng: np.random.Generator, example: Example, gsd_m: float, label: Label, slack: float
) -> list[Masked]:
    """A photo much finer than the model gives several sizes, each sharper than a zoomed view would be."""
    shares = label(example) + 1e-6
    if "clover_fraction" in example.weighed:
        shares = pseudo_labels.agree_with_weight(shares, example.weighed["clover_fraction"], slack)
    rgb = example.pixels(gsd_m).colour
    finest, masked = example.read()[..., :3], []
    for zoom in _ZOOMS if len(finest) > 5 * len(rgb) else (1,):
        size_px = (round(zoom * rgb.shape[1]), round(zoom * rgb.shape[0]))
        mask = pseudo_labels.draw_mask(rng, rescale(shares, size_px))
        masked.append((rgb if zoom == 1 else rescale(finest, size_px), mask))
    return masked


def grass(rng: np.random.Generator, example: Example, gsd_m: float) -> Masked:
    """Green is grass, or within a plant's box a weed."""
    rgb = example.pixels(gsd_m).colour
    red, green, blue = cv2.split(rgb.astype(np.float32))
    excess = (2 * green - red - blue) / (red + green + blue + 1)
    leaf = expit(25 * (excess - 0.13) + 30 * (green - red) / (green + red + 1))
    weed = leaf * outlines(example, gsd_m, rgb.shape)
    shares = np.stack([1 - leaf, leaf - weed, 0 * leaf, weed], axis=-1)
    return rgb, pseudo_labels.draw_mask(rng, shares)


def crop(rgb: Array, gsd_m: float, plants: Array | None = None) -> Masked:
    """Plants, known or else found by colour, and the ground close to them. The rest is bare."""
    if plants is None:
        plants = pseudo_labels.colour_labels(cv2.blur(rgb, (3, 3)))[1]
    distance_m = gsd_m * cv2.distanceTransform((~plants).view(np.uint8), cv2.DIST_L2, 3)
    mask = np.where(distance_m < 2 * _CROP_REACH_M, UNLABELLED, Sward.SOIL).astype(np.uint8)
    mask[distance_m < _CROP_REACH_M] = CROP
    return rgb, mask


def simulated_crop(stand: dict[str, Array], gsd_m: float) -> Masked:
    plants = np.zeros(stand["rgb"].shape[:2], np.uint8)
    for centre, width in zip(stand["centres_px"], stand["width_px"], strict=True):
        cv2.circle(plants, centre.astype(int).tolist(), int(0.35 * width), (1,), cv2.FILLED)
    return crop(stand["rgb"], gsd_m, plants.view(bool))


def wrong_scale(
    rng: np.random.Generator, rgb: Array, pixel_m: float, gsd_m: float, is_enlarged: bool
) -> list[Masked]:
    """What the model sees when the picture's pixel size is mistaken, if that could be told at all."""
    zoom = pixel_m / gsd_m * np.exp(rng.uniform(*np.log(_WRONG_BY)) * (1 if is_enlarged else -1))
    least_px, most_px = _WRONG_SIDES_PX
    rgb = rgb[: round(most_px / zoom), : round(most_px / zoom)]
    size_px = (round(rgb.shape[1] * zoom), round(rgb.shape[0] * zoom))
    # Much enlarging would teach that blur is the sign, and bare ground looks alike at any scale.
    if zoom > 3.6 or min(size_px) < least_px or pseudo_labels.colour_labels(rgb)[1].mean() < 0.1:
        return []
    return [(rescale(rgb, size_px), np.full(size_px[::-1], WRONG_SCALE, np.uint8))]
