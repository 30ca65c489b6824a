"""Model-labelled masks for real photos that have a weighed share, or no label at all."""

import cv2
import numpy as np
import torch
from scipy.optimize import brentq
from scipy.special import expit, logit
from torch import nn

from geopipe.core.classes import Sward
from geopipe.core.shares import from_angle, to_angle
from geopipe.core.types import Array
from geopipe_models import augment
from geopipe_models.loop import best_device, short_floats

_MOST_RAISE = 4.0  # in odds; a photo of grass weighed as clover must not teach that grass is clover


def network_shares(network: nn.Module, rgb: Array, sharpening: float) -> Array:
    """(row, column, class), averaged over the picture and its half-turn."""
    rows, columns = rgb.shape[:2]
    padded = np.pad(rgb, [(0, -rows % 32), (0, -columns % 32), (0, 0)], mode="symmetric")
    with torch.no_grad(), short_floats():
        logits = network.to(best_device()).eval()(augment.as_batch([padded, padded[::-1, ::-1]]))
    both = (sharpening * logits[:, : len(Sward)]).softmax(dim=1)
    mean = ((both[0] + both[1].flip(1, 2)) / 2).permute(1, 2, 0).contiguous().cpu().numpy()
    return np.asarray(cv2.resize(mean, padded.shape[1::-1])[:rows, :columns])


def colour_labels(rgb: Array) -> tuple[Array, Array]:
    """Pixels that are plainly not green, and those that plainly are."""
    red, green, blue = cv2.split(rgb.astype(np.float32))
    excess = (2 * green - red - blue) / (red + green + blue + 1)
    is_lit = green > 45
    is_bare = (
        is_lit & (green < 225) & (green < 1.02 * red) & ((excess < 0.06) | (green < 0.9 * red))
    )
    return is_bare, is_lit & (excess > 0.16) & (green > 1.06 * red)


def clover_share(shares: Array) -> float:
    return float(shares[..., Sward.CLOVER].sum() / shares[..., Sward.GRASS :].sum())


def blend(rgb: Array, own: Array, taught: tuple[Array, float] | None) -> Array:
    """The network finds the edges of plants, colour settles the obvious, and a teacher helps name them.

    `taught` is the teacher's shares and its weight.
    """
    is_bare, is_leafy = colour_labels(rgb)
    odds = np.exp(
        logit(own[..., 0].clip(1e-3, 1 - 1e-3)) + 2.5 * (is_bare.astype(np.float32) - is_leafy)
    )
    soil = (odds / (1 + odds))[..., None]
    other, weight = taught or (own, 0.0)
    kinds = (own[..., 1:] + 1e-6) ** (1 - weight) * (other[..., 1:] + 1e-6) ** weight
    shares = np.concatenate([soil, (1 - soil) * kinds / kinds.sum(axis=-1, keepdims=True)], axis=-1)
    angles = to_angle([clover_share(own), clover_share(other)])
    return with_clover_share(shares + 1e-7, float(from_angle(angles @ (1 - weight, weight))))


def with_clover_share(shares: Array, wanted: float, least_doubt: float = 1e-6) -> Array:
    """Raise or lower clover's odds alike at every pixel until it has the `wanted` share of the green."""
    green = shares[..., 1:].sum(axis=-1)
    log_odds = logit((shares[..., Sward.CLOVER] / green).clip(least_doubt, 1 - least_doubt))
    wanted = float(np.clip(wanted, 1e-4, 1 - 1e-4))

    def excess(shift: float) -> float:
        return float(
            np.average(expit(log_odds[::4, ::4] + shift), weights=green[::4, ::4]) - wanted
        )

    moved = shares.copy()
    moved[..., Sward.CLOVER] = green * expit(log_odds + brentq(excess, -40, 40, xtol=1e-3))
    rest = [Sward.GRASS, Sward.WEED]
    moved[..., rest] *= ((green - moved[..., Sward.CLOVER]) / shares[..., rest].sum(axis=-1))[
        ..., None
    ]
    return moved


def agree_with_weight(shares: Array, clover_fraction: float, slack: float) -> Array:
    """Move clover's share until its odds are within a factor of `slack` of the weighed one."""
    now, weighed = logit(np.clip([clover_share(shares), clover_fraction], 0.002, 0.998))
    nearest = np.clip(now, weighed - np.log(slack), weighed + np.log(slack))
    return with_clover_share(shares, float(expit(min(nearest, now + np.log(_MOST_RAISE)))))


def draw_mask(rng: np.random.Generator, shares: Array) -> Array:
    """A class for each pixel by lot, so that the mask keeps the shares on average."""
    lots = rng.random((*shares.shape[:2], 1))
    return np.asarray((lots > shares.cumsum(axis=-1)[..., :-1]).sum(axis=-1), np.uint8)
