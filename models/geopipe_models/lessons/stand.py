"""What a counting network learns from: plant centres.

Its outputs are a heat map that peaks at each plant's centre, and there, whether the plant is crop
and how wide it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from geopipe.core.types import Array
from geopipe.measures.stand.measure import WIDTH_RANGE_PX
from geopipe_models import augment
from geopipe_models.example import Example
from geopipe_models.lessons.lesson import Batch, Draw, Label, Lesson
from geopipe_models.recipe import Stage
from geopipe_models.workspace import digest

_SIGMA_PER_WIDTH = 0.09
_PEAK_WEIGHT = 3.0
_WIDTH_WEIGHT = 2.0
_SHARE_OF_USUAL_PEAK = 0.45


@dataclass(frozen=True)
class PointPicture:
    """A picture at the model's GSD. Pixel (0, 0) has its centre at x = y = 0.5."""

    rgb: Array
    centres_px: Array
    is_crop: Array
    width_px: Array
    """Zero where it is not known."""


def _targets(picture: PointPicture, view: Array, stage: Stage, stride: int) -> Array:
    """(heat, crop, width, labelled) on the output grid. An unknown width is negative."""
    side_px = stage.crop_px
    centres = (picture.centres_px - 0.5) @ view[:, :2].T + view[:, 2]
    width_px = picture.width_px * np.abs(view[:, :2]).max()
    sigma = np.maximum(_SIGMA_PER_WIDTH * width_px, stage.peak_sigma_px)
    near = ((centres > -3 * sigma[:, None]) & (centres < side_px + 3 * sigma[:, None])).all(axis=1)
    grid = np.arange(side_px // stride) * stride + (stride - 1) / 2
    targets = np.zeros((4, len(grid), len(grid)), np.float32)
    if near.any():
        x, y = (
            np.exp(-0.5 * ((grid - centres[near, axis, None]) / sigma[near, None]) ** 2).astype(
                np.float32
            )
            for axis in (0, 1)
        )
        bumps = y[:, :, None] * x[:, None, :]
        nearest = bumps.argmax(axis=0)
        width = np.interp(np.log(width_px + 1e-9), np.log(WIDTH_RANGE_PX), (0, 1))
        targets[0] = bumps.max(axis=0)
        targets[1] = picture.is_crop[near][nearest]
        targets[2] = np.where(width_px > 0, width, -1)[near][nearest]
    # Beyond the picture's edge the view shows mirrored plants, which have no points.
    targets[3] = augment.warp_extent(picture.rgb.shape, view, side_px)[::stride, ::stride]
    return targets


def _batch(
    rng: np.random.Generator,
    pictures: Sequence[PointPicture],
    count: int,
    stage: Stage,
    stride: int,
) -> Batch:
    views, targets = [], []
    for index in rng.integers(len(pictures), size=count):
        picture = pictures[index]
        view = augment.random_view(
            rng, picture.rgb.shape, stage.crop_px, augment.random_zoom(rng, 0.22)
        )
        rgb = augment.recolour(rng, augment.warp_rgb(picture.rgb, view, stage.crop_px))
        views.append(augment.coarsen(rng, rgb, share=0.12, most=2))
        targets.append(_targets(picture, view, stage, stride))
    batch = augment.as_batch(views)
    return batch, torch.from_numpy(np.stack(targets)).to(batch.device)


def _point_picture(example: Example, gsd_m: float) -> PointPicture:
    assert example.points is not None
    zoom = np.array(example.pixel_m) / gsd_m
    points = example.points
    return PointPicture(
        example.pixels(gsd_m).colour,
        points.xy_px * zoom,
        points.is_crop,
        points.width_px * zoom.mean(),
    )


@dataclass(frozen=True)
class StandLesson(Lesson):
    def draws(
        self, stage: Stage, sources: Sequence[Sequence[Example]], label: Label
    ) -> tuple[list[Draw], str]:
        real = [
            [_point_picture(each, self.card.gsd_m) for each in examples] for examples in sources
        ]
        simulated = (
            [PointPicture(**each) for each in self.simulation.stands()] if self.simulation else []
        )
        counts = [stage.simulated_per_step, *(source.per_step for source in stage.data)]
        draws: list[Draw] = [
            partial(_batch, pictures=pool, count=count, stage=stage, stride=self.card.output_stride)
            for pool, count in zip([simulated, *real], counts, strict=True)
            if count
        ]
        parts = ((each.rgb, each.centres_px, each.is_crop) for pool in real for each in pool)
        return draws, digest(*(array for arrays in parts for array in arrays))

    def loss(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        heat, crop, width, labelled = targets.unbind(dim=1)
        entropy = functional.binary_cross_entropy_with_logits
        loss = entropy(logits[:, 0], heat, weight=labelled * (1 + _PEAK_WEIGHT * heat))
        loss += entropy(logits[:, 1], crop, weight=labelled * heat * (2 - crop))
        if logits.shape[1] > 2:
            loss += entropy(
                logits[:, 2],
                width.clamp(min=0),
                weight=_WIDTH_WEIGHT * labelled * heat * (width >= 0),
            )
        return 10 * loss

    def thresholds(
        self, network: torch.nn.Module, draws: list[Draw], is_tuned: bool
    ) -> dict[str, float]:
        """From the usual peak on the user's plants. Large plants, with vague centres, peak lower."""
        if not is_tuned:
            return {}
        peaks = []
        for index in range(10):
            pictures, targets = draws[-1](np.random.default_rng([index, 2]))
            with torch.no_grad():
                nearby = functional.max_pool2d(network(pictures)[:, 0].sigmoid(), 5, 1, 2)
            peaks.append(nearby[targets[:, 0] * targets[:, 3] > 0.85])
        heights = torch.cat(peaks)
        usual = float(heights.median()) if len(heights) else 1.0
        # Widths drift without labels, and the tuned heat map no longer needs them.
        return {"plant": round(max(_SHARE_OF_USUAL_PEAK * usual, 0.15), 2), "radius_per_width": 0.0}
