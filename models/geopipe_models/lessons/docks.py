"""What a dock network learns from: boxed plants, and simulated ones pasted into grassland.

Its outputs are a heat map that peaks at each plant's centre, the ground that docks cover, and
whether the scene is a sown crop, whose plants must not pass for docks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import torch
from torch.nn import functional

from geopipe.core.types import Array
from geopipe.measures.docks import USUAL_WIDTH_M
from geopipe_models import augment
from geopipe_models.example import OUTLINE_PER_BOX, Example
from geopipe_models.lessons.lesson import Batch, Draw, Label, Lesson
from geopipe_models.lessons.sward_batches import Masked, Pool, collage
from geopipe_models.recipe import Stage
from geopipe_models.workspace import digest
from geopipe_sim.docks import Dock
from geopipe_sim.noise import smooth_noise

_SIGMA_PER_WIDTH = 0.19
_ZOOMS = 0.12  # few, because a plant counts by its size
_PEAK_WEIGHT = 3.0
# Below the first leaf area a plant is only cover, as small ones are in the real tiles.
_COUNTED_LEAF_M2 = (0.015, 0.035)
_PASTED_PER_PICTURE = 1.0


def _distances(example: Example, gsd_m: float, shape: tuple[int, ...]) -> Array:
    """From each pixel to the nearest plant's centre, in widths of its box."""
    assert example.points is not None
    zoom = np.array(example.pixel_m) / gsd_m
    sides_px = example.points.boxes_px(USUAL_WIDTH_M / example.pixel_m[0]) * zoom
    rows, columns = np.indices(shape[:2], sparse=True)
    nearest = np.full(shape[:2], 9.0, np.float32)
    for (x, y), (width, height) in zip(example.points.xy_px * zoom - 0.5, sides_px, strict=True):
        nearest = np.minimum(nearest, np.hypot((columns - x) / width, (rows - y) / height))
    return nearest


def outlines(example: Example, gsd_m: float, shape: tuple[int, ...]) -> Array:
    """1 within the ellipse that each plant's box holds, fading to 0 at its rim."""
    return np.asarray(
        (0.5 + 6 * (OUTLINE_PER_BOX / 2 - _distances(example, gsd_m, shape))).clip(0, 1)
    )


def _without_docks(rgb: Array, is_crop: bool) -> Masked:
    """Its targets are bytes."""
    return rgb, np.full((*rgb.shape[:2], 3), (0, 0, 255 * is_crop), np.uint8)


def _boxed(example: Example, gsd_m: float, is_crop: bool) -> Masked:
    rgb, targets = _without_docks(example.pixels(gsd_m).colour, is_crop)
    if example.points is not None:
        targets[..., 0] = 255 * np.exp(
            -0.5 * (_distances(example, gsd_m, rgb.shape) / _SIGMA_PER_WIDTH) ** 2
        )
        targets[..., 1] = 255 * outlines(example, gsd_m, rgb.shape)
    return rgb, targets


def _paste(rng: np.random.Generator, rgb: Array, targets: Array, dock: Dock, gsd_m: float) -> None:
    side_px = len(rgb)
    turn: Array = cv2.getRotationMatrix2D(
        (len(dock.opacity) / 2,) * 2, rng.uniform(0, 360), rng.uniform(0.7, 1.15)
    )
    turn[:, 2] += rng.uniform(0, side_px, 2) - len(dock.opacity) / 2
    leaves, opacity, dark = (
        cv2.warpAffine(plane, turn, (side_px, side_px))
        for plane in (dock.leaves, dock.opacity, 1 - dock.shade)
    )
    # Blades and clover lie over parts of it.
    open_share = (
        1.5 * smooth_noise(rng, opacity.shape, rng.uniform(1.5, 5)) + rng.uniform(1.5, 5)
    ).clip(0, 1)
    opacity = opacity * open_share
    if opacity.sum() < 1:
        return
    colour = np.array(cv2.mean(rgb)[:3])
    colour = 0.7 * colour + 0.3 * colour[1] * np.array([0.78, 1, 0.5])
    colour += rng.uniform(-0.1, 0.45) * (colour[1] - colour)
    colour *= rng.uniform(0.95, 1.6) * rng.lognormal(0, 0.04, 3)
    behind = rgb * ((1 - opacity) * (1 - rng.uniform(0.3, 1) * dark))[..., None]
    rgb[:] = (behind + leaves * open_share[..., None] * colour).clip(0, 255)
    moments = cv2.moments(opacity.astype(np.float32))
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    width_px = max(4.5 * np.sqrt((moments["mu20"] + moments["mu02"]) / 2 / moments["m00"]), 8)
    rows, columns = np.indices(opacity.shape, sparse=True)
    heat = np.exp(
        -0.5
        * (np.hypot(columns - centre[0], rows - centre[1]) / (_SIGMA_PER_WIDTH * width_px)) ** 2
    )
    heat *= np.interp(moments["m00"] * gsd_m**2, _COUNTED_LEAF_M2, (0, 1))
    cover = (3 * cv2.GaussianBlur(opacity, (0, 0), 0.02 / gsd_m) - 0.3).clip(0, 1)
    np.maximum(targets, (255 * np.dstack([heat, cover, 0 * cover])).astype(np.uint8), out=targets)


@dataclass(frozen=True)
class DockLesson(Lesson):
    def _batch(
        self,
        rng: np.random.Generator,
        pool: Pool,
        others: Sequence[Pool],
        docks: Sequence[Dock],
        pasted: float,
        count: int,
        stage: Stage,
    ) -> Batch:
        pictures, targets = [], []
        for _ in range(count):
            rgb, target = collage(rng, pool, others, stage, seams=0, zooms=_ZOOMS)
            for index in rng.integers(len(docks), size=rng.poisson(pasted)) if docks else ():
                _paste(rng, rgb, target, docks[index], self.card.gsd_m)
            rgb = augment.rephotograph(rng, rgb, stage)
            if rng.random() < 0.05:
                target[augment.cut_off(rng, rgb)] = 0
            pictures.append(rgb)
            targets.append(target)
        batch = augment.as_batch(pictures)
        return batch, torch.from_numpy(np.stack(targets)).to(batch.device).permute(0, 3, 1, 2) / 255

    def draws(
        self, stage: Stage, sources: Sequence[Sequence[Example]], label: Label
    ) -> tuple[list[Draw], str]:
        real = [
            [_boxed(example, self.card.gsd_m, source.shows == "crop") for example in examples]
            for source, examples in zip(stage.data, sources, strict=True)
        ]
        docks, swards, crops = [], [], []
        if simulation := self.simulation:
            docks = simulation.docks()
            drawn = map(simulation.at_model_scale, simulation.swards(weed_share=0))
            swards = [_without_docks(rgb, is_crop=False) for rgb, _ in drawn]
            crops = [_without_docks(each["rgb"], is_crop=True) for each in simulation.crops()]
        pools = [
            (swards, "no docks", stage.simulated_per_step),
            (crops, "crop", stage.strange_per_step),
            *(
                (pool, source.shows, source.per_step)
                for pool, source in zip(real, stage.data, strict=True)
            ),
        ]
        free = [pool for pool, shows, _ in pools if shows == "no docks" and pool]
        draws: list[Draw] = [
            partial(
                self._batch,
                pool=pool,
                others=free if shows == "no docks" else [],
                docks=docks,
                pasted=_PASTED_PER_PICTURE * (shows == "no docks"),
                count=count,
                stage=stage,
            )
            for pool, shows, count in pools
            if count and pool
        ]
        return draws, digest(*(array for pool in real for pair in pool for array in pair))

    def loss(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        heat, cover, crop = functional.avg_pool2d(targets, self.card.output_stride).unbind(dim=1)
        entropy = functional.binary_cross_entropy_with_logits
        peaks = entropy(logits[:, 0], heat, weight=1 + _PEAK_WEIGHT * heat)
        return 5 * (peaks + entropy(logits[:, 1], cover)) + 0.5 * entropy(logits[:, 2], crop)
