"""Random views of a picture, as other cameras, heights and days would give."""

import cv2
import numpy as np
import torch

from geopipe.core.types import Array
from geopipe.imagery.pixels import FILL_RGB
from geopipe_models.loop import best_device
from geopipe_models.recipe import Stage
from geopipe_sim.camera import shake, smear_colour
from geopipe_sim.noise import smooth_noise


def random_view(
    rng: np.random.Generator, shape: tuple[int, ...], side_px: int, zoom: float
) -> Array:
    """The 2 x 3 matrix from a picture's pixels to a turned, flipped and zoomed square of it."""
    turn = np.linalg.matrix_power([[0, -1], [1, 0]], int(rng.integers(4)))
    linear = turn * [rng.choice([-1, 1]), 1] * zoom
    half_px = side_px / zoom / 2
    centre = np.array(
        [rng.uniform(min(half_px, n / 2), max(n - half_px, n / 2)) for n in shape[1::-1]]
    )
    # Whole-pixel offsets keep a view at zoom 1 as sharp as its picture.
    return np.column_stack([linear, np.round((side_px - 1) / 2 - linear @ (centre - 0.5))])


def random_zoom(rng: np.random.Generator, spread: float) -> float:
    return 1.0 if rng.random() < 0.4 else float(np.exp(rng.uniform(-spread, spread)))


def warp_rgb(rgb: Array, view: Array, side_px: int) -> Array:
    return cv2.warpAffine(
        rgb, view, (side_px, side_px), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )


def warp_labels(labels: Array, view: Array, side_px: int) -> Array:
    return cv2.warpAffine(
        labels, view, (side_px, side_px), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT
    )


def warp_extent(shape: tuple[int, ...], view: Array, side_px: int) -> Array:
    """1 where the view shows the picture itself, and 0 where it shows a mirror image."""
    return cv2.warpAffine(np.ones(shape[:2], np.uint8), view, (side_px, side_px))


def recolour(rng: np.random.Generator, rgb: Array) -> Array:
    """Another exposure, white balance, saturation and contrast."""
    saturation = rng.uniform(0.75, 1.25)
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    mix *= rng.lognormal(0, 0.04, (3, 1)) * rng.lognormal(0, 0.12)
    curve = 255 * np.linspace(0, 1, 256) ** rng.lognormal(0, 0.13)
    return cv2.LUT(cv2.transform(rgb, mix), curve.astype(np.uint8))


def recolour_boldly(rng: np.random.Generator, rgb: Array) -> Array:
    """Pasture comes in many more colours than any set of photos shows."""
    if rng.random() < 0.4:
        hue, saturation, value = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL))
        hue = hue + np.uint8(round(rng.normal(0, 7)) % 256)
        saturation = cv2.convertScaleAbs(saturation, alpha=rng.lognormal(0.05, 0.3))
        value = cv2.convertScaleAbs(value, alpha=rng.lognormal(-0.05, 0.2))
        rgb = cv2.cvtColor(cv2.merge([hue, saturation, value]), cv2.COLOR_HSV2RGB_FULL)
    return recolour(rng, rgb)


def coloured_like(rgb: Array, model_rgb: Array, strength: float = 1.0) -> Array:
    """`rgb` moved towards the mean colour and the contrast of another picture."""
    (mean, sd), (model_mean, model_sd) = (cv2.meanStdDev(each) for each in (rgb, model_rgb))
    gain = ((model_sd + 1) / (sd + 1)) ** strength
    offset = mean + strength * (model_mean - mean) - gain * mean
    return cv2.transform(rgb, np.hstack([np.diagflat(gain), offset]))


def patches(rng: np.random.Generator, side_px: int) -> Array:
    """True on rounded patches that take up some part of a square."""
    noise = smooth_noise(rng, (side_px, side_px), side_px * rng.uniform(0.25, 0.8))
    return np.asarray(noise > np.quantile(noise[::8, ::8], rng.uniform(0.3, 0.8)))


def stitch(rng: np.random.Generator, rgb: Array) -> Array:
    """As an orthomosaic shows it: moved, denoised, sharpened again, flat in colour and compressed."""
    if rng.random() < 0.6:
        rgb = shake(rng, rgb, rng.uniform(1, 3 if rng.random() < 0.85 else 7))
    if rng.random() < 0.3:
        rgb = cv2.bilateralFilter(rgb, 3, rng.uniform(10, 50), 2)
    crispness, contrast = rng.uniform(0, 1.2), rng.uniform(0.6, 1.25)
    rgb = cv2.addWeighted(rgb, 1 + crispness, cv2.GaussianBlur(rgb, (0, 0), 1.2), -crispness, 0)
    rgb = cv2.addWeighted(rgb, contrast, cv2.blur(rgb, (25, 25)), 1 - contrast, 0)
    rgb = smear_colour(rgb, rng.uniform(0.3, 2.5))
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 96))]
    return np.asarray(
        cv2.imdecode(cv2.imencode(".jpg", rgb[..., ::-1], quality)[1], cv2.IMREAD_COLOR_RGB)
    )


def cut_off(rng: np.random.Generator, rgb: Array) -> Array:
    """Blank one side in place, as at an orthomosaic's edge. Returns where."""
    rows, columns = np.ogrid[: len(rgb), : len(rgb)]
    angle, side_px = rng.uniform(0, 2 * np.pi), len(rgb)
    across = (rows - side_px / 2) * np.sin(angle) + (columns - side_px / 2) * np.cos(angle)
    is_blank = np.asarray(across > rng.uniform(0.1, 0.4) * side_px)
    rgb[is_blank] = FILL_RGB
    return is_blank


def rephotograph(rng: np.random.Generator, rgb: Array, stage: Stage) -> Array:
    """Every kind of picture gets the same flaws, so that none can be told by them."""
    rgb = coarsen(rng, recolour_boldly(rng, rgb), share=0.3, most=stage.coarsest)
    return stitch(rng, rgb) if rng.random() < stage.stitched else rgb


def coarsen(rng: np.random.Generator, rgb: Array, share: float, most: float) -> Array:
    """For `share` of the calls, the picture as seen at up to `most` times its pixel size."""
    if rng.random() >= share:
        return rgb
    shrink = np.exp(-rng.uniform(0.1, np.log(most)))
    small = cv2.resize(rgb, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, rgb.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def as_batch(pictures: list[Array]) -> torch.Tensor:
    """8-bit pictures as the network's input."""
    return torch.from_numpy(np.stack(pictures)).to(best_device()).permute(0, 3, 1, 2) / 255
