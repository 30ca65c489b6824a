"""Whether a photo can be trusted."""

from dataclasses import dataclass

import cv2
import numpy as np

from geopipe.imagery.photo import Photo
from geopipe.imagery.pixels import Pixels

# Each pair is the level at which a photo is flagged, and that at which it is left out.
_TILT_DEG = (10.0, 25.0)
_BURNT_SHARE = (0.2, 0.6)
_BRIGHTEST_LEVEL = (60.0, 25.0)
_SHARPNESS = (0.2, 0.155)
_JUDGED_SIDE_PX = 768


@dataclass(frozen=True)
class Verdict:
    reason: str
    is_usable: bool


def _judge(reason: str, value: float, levels: tuple[float, float]) -> list[Verdict]:
    flagged, left_out = levels
    excess = (value - flagged) / (left_out - flagged)
    return [Verdict(reason, is_usable=excess < 1)] if excess > 0 else []


def judge_tags(photo: Photo) -> list[Verdict]:
    if photo.is_thermal:
        return [Verdict("a thermal picture", False)]
    single_band = [] if photo.is_colour else [Verdict("one band only, not a colour photo", False)]
    return single_band + _judge(
        f"oblique, {photo.tilt_deg:.0f}° from straight down", photo.tilt_deg, _TILT_DEG
    )


def sharpness(pixels: Pixels) -> float:
    """Contrast between neighbouring pixels, against that between pixels eight apart."""
    top, left = (max(side - _JUDGED_SIDE_PX, 0) // 2 for side in pixels.valid.shape)
    middle = pixels.part(slice(top, top + _JUDGED_SIDE_PX), slice(left, left + _JUDGED_SIDE_PX))
    grey = cv2.blur(middle.colour[..., 1].astype(np.float32), (2, 2))
    if min(grey.shape) < 16 or middle.valid.mean() < 0.1:
        return 1.0
    ratios = []
    for plane in (grey, cv2.transpose(grey)):  # motion blurs one direction only
        near, far = (
            cv2.norm(plane[step:], plane[:-step], cv2.NORM_L1) / plane[step:].size
            for step in (1, 8)
        )
        ratios.append(near / (far + 0.5))
    return min(ratios)


def judge_pixels(pixels: Pixels, needs_detail: bool) -> list[Verdict]:
    sample = pixels.colour[::4, ::4][pixels.valid[::4, ::4]]
    if not len(sample):
        return [Verdict("wholly masked or transparent", False)]
    verdicts = _judge("overexposed", float(np.mean(sample[:, 1] >= 250)), _BURNT_SHARE)
    verdicts += _judge("underexposed", float(np.percentile(sample[:, 1], 95)), _BRIGHTEST_LEVEL)
    if needs_detail:
        verdicts += _judge("blurred", sharpness(pixels), _SHARPNESS)
    return verdicts
