"""Batches of swards with their masks, and of pictures that are not pasture."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from geopipe.core.classes import OTHER, UNLABELLED
from geopipe.core.types import Array
from geopipe_models import augment
from geopipe_models.lessons.lesson import Batch
from geopipe_models.pseudo_labels import colour_labels
from geopipe_models.recipe import Stage
from geopipe_sim import strange

Masked = tuple[Array, Array]
"""RGB and its mask, at the model's GSD."""
Pool = Sequence[Masked]

_ZOOMS = 0.3  # the spread of their logarithm
_CUT_OFF_SHARE = 0.08


def _any[ItemT](rng: np.random.Generator, items: Sequence[ItemT]) -> ItemT:
    return items[int(rng.integers(len(items)))]


def _view(
    rng: np.random.Generator, pool: Pool, side_px: int, seams: float, zooms: float = _ZOOMS
) -> Masked:
    """A small picture is quilted from several views, and for a share `seams` so is a large one.

    Mirroring would give the small ones a symmetry by which the network could tell their source.
    """
    rgb, mask = _any(rng, pool)
    zoom = augment.random_zoom(rng, zooms)
    across = math.ceil(side_px / (min(rgb.shape[:2]) * zoom))
    if seams and rng.random() < seams:
        across = max(across, int(rng.integers(2, 4)))
    piece_px = math.ceil(side_px / across)
    views = [
        [augment.random_view(rng, rgb.shape, piece_px, zoom) for _ in range(across)]
        for _ in range(across)
    ]
    rgb, mask = (
        np.vstack([np.hstack([warp(whole, view, piece_px) for view in row]) for row in views])[
            :side_px, :side_px
        ].copy()
        for warp, whole in ((augment.warp_rgb, rgb), (augment.warp_labels, mask))
    )
    return rgb, mask


def collage(
    rng: np.random.Generator,
    pool: Pool,
    others: Sequence[Pool],
    stage: Stage,
    seams: float,
    zooms: float = _ZOOMS,
) -> Masked:
    """A view, often with patches of another in much its colours, so that only leaves tell them apart."""
    rgb, mask = _view(rng, pool, stage.crop_px, seams, zooms)
    if others and rng.random() < stage.collage:
        patch_rgb, patch_mask = _view(rng, _any(rng, others), stage.crop_px, 0)
        pasted = augment.patches(rng, stage.crop_px)
        rgb[pasted] = augment.coloured_like(patch_rgb, rgb, min(rng.uniform(0.5, 1.3), 1))[pasted]
        mask[pasted] = patch_mask[pasted]
    return rgb, mask


def _batch(rng: np.random.Generator, views: list[Masked], stage: Stage) -> Batch:
    pictures = [augment.rephotograph(rng, rgb, stage) for rgb, _ in views]
    masks = np.stack([mask for _, mask in views])
    for rgb, mask in zip(pictures, masks, strict=True):
        if rng.random() < _CUT_OFF_SHARE:
            mask[augment.cut_off(rng, rgb)] = UNLABELLED
    batch = augment.as_batch(pictures)
    return batch, torch.from_numpy(masks).to(batch.device)


def mask_batch(
    rng: np.random.Generator, pool: Pool, others: Sequence[Pool], count: int, stage: Stage
) -> Batch:
    return _batch(
        rng, [collage(rng, pool, others, stage, stage.collage) for _ in range(count)], stage
    )


def _not_ground(rng: np.random.Generator, swards: Sequence[Pool], side_px: int) -> Masked:
    rgb, mask = _view(rng, _any(rng, swards), side_px, 0)
    if colour_labels(rgb)[1].mean() > 0.25 and rng.random() < 0.6:
        rgb = strange.false_colour(rng, rgb)
    else:
        rgb = (strange.road if rng.random() < 0.4 else strange.surface)(rng, side_px)
    return rgb, np.full_like(mask, OTHER)


def strange_batch(
    rng: np.random.Generator, swards: Sequence[Pool], wrong: Sequence[Pool], stage: Stage
) -> Batch:
    """Pictures from the `wrong` pools, which hold crops and mistaken scales, and of no ground at all."""
    views = [
        _view(rng, wrong[int(kind)], stage.crop_px, stage.collage)
        if kind < len(wrong)
        else _not_ground(rng, swards, stage.crop_px)
        for kind in rng.integers(len(wrong) + 1, size=stage.strange_per_step)
    ]
    return _batch(rng, views, stage)
