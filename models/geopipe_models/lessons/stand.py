"""What a counting network learns from: plant centres, and ground where none can be told apart.

Its outputs are a heat map that peaks at each plant's centre, and there, whether the plant is crop
and how wide it is; whether the canopy is closed; and for each crop whose seedlings touch, a density
that adds up to the plants. One green patch is one soybean but three canola, so each has its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import torch
from torch.nn import functional

from geopipe.core.types import Array
from geopipe.inference.card import Card
from geopipe.measures.stand.crowding import PLANTS_PER_DENSITY, reading_pixel_m
from geopipe.measures.stand.measure import WIDTH_RANGE_PX
from geopipe_models import augment
from geopipe_models.example import Example, Points
from geopipe_models.lessons.lesson import Batch, Draw, Label, Lesson
from geopipe_models.recipe import Stage
from geopipe_models.workspace import digest
from geopipe_sim.leaves import to_rgb
from geopipe_sim.noise import log_uniform, smooth_noise

_SIGMA_PER_WIDTH = 0.09
_PEAK_WEIGHT = 3.0
_WIDTH_WEIGHT = 2.0
_DENSITY_WEIGHT = 3.0
_COUNT_WEIGHT = 0.5
_COUNTING_SQUARE_PX = 12  # of the output
_CLOSED_WEIGHT = 0.05
_CLOSED_IN_PATCHES = 0.25
_MOST_VIEWS_FOR_A_PLANT = 3
_CLOSED, _FIRST_DENSITY = 3, 4  # among the classes


@dataclass(frozen=True)
class PointPicture:
    """A picture at the model's GSD. Pixel (0, 0) has its centre at x = y = 0.5."""

    rgb: Array
    centres_px: Array
    is_crop: Array
    width_px: Array
    """Zero where it is not known."""
    crop: Array | str = ""
    """Its name, if that is known."""


def _targets(picture: PointPicture, view: Array, stage: Stage, card: Card) -> Array:
    """(labelled, then the card's classes) on the output grid. A negative value is not known."""
    side_px, stride = stage.crop_px, card.output_stride
    centres = (picture.centres_px - 0.5) @ view[:, :2].T + view[:, 2]
    width_px = picture.width_px * np.abs(view[:, :2]).max()
    sigma = np.maximum(_SIGMA_PER_WIDTH * width_px, stage.peak_sigma_px)
    near = ((centres > -3 * sigma[:, None]) & (centres < side_px + 3 * sigma[:, None])).all(axis=1)
    grid = np.arange(side_px // stride) * stride + (stride - 1) / 2
    heat, crop, width, density = np.zeros((4, len(grid), len(grid)), np.float32)
    if near.any():
        x, y = (
            np.exp(-0.5 * ((grid - centres[near, axis, None]) / sigma[near, None]) ** 2).astype(
                np.float32
            )
            for axis in (0, 1)
        )
        bumps = y[:, :, None] * x[:, None, :]
        nearest = bumps.argmax(axis=0)
        widths = np.interp(np.log(width_px + 1e-9), np.log(WIDTH_RANGE_PX), (0, 1))
        heat, crop = bumps.max(axis=0), picture.is_crop[near][nearest]
        width = np.where(width_px > 0, widths, -1)[near][nearest]
        density = np.tensordot(stride**2 / (2 * np.pi * sigma[near] ** 2), bumps, 1)
    # Beyond the picture's edge the view shows mirrored plants, which have no points.
    labelled = augment.warp_extent(picture.rgb.shape, view, side_px)[::stride, ::stride]
    densities = [
        (density / PLANTS_PER_DENSITY).clip(0, 1) if picture.crop in (name, "") else 0 * heat - 1
        for name in card.classes[_FIRST_DENSITY:]
    ]
    planes = [labelled, heat, crop, width, 0 * heat, *densities]
    return np.array(planes[: 1 + len(card.classes)], np.float32)


def _littered(rng: np.random.Generator, rgb: Array) -> Array:
    """With clumps of a seedling's size, in any colour but a leaf's, which no later cast can excuse."""
    cover = np.zeros((len(rgb), len(rgb)), np.uint8)
    length_px, width_px = log_uniform(rng, 2, 14), int(rng.integers(1, 5))
    for centre in rng.uniform(0, len(rgb), (rng.integers(2, 14), 2)):
        for _ in range(rng.integers(1, 6)):
            start, end = (centre + rng.normal(0, length_px / 2, (2, 2))).astype(int).tolist()
            cv2.line(cover, start, end, (255,), width_px, cv2.LINE_AA)
    is_cold = rng.random() < 0.6
    hue = rng.uniform(180, 235) if is_cold else rng.uniform(235, 408)
    colour = (
        255 * to_rgb((hue, rng.uniform(0.03, 0.4 if is_cold else 0.7), rng.uniform(0.3, 0.9)))[0]
    )
    share = cv2.GaussianBlur(cover / np.float32(255), (0, 0), rng.uniform(0.3, 1.2))[..., None]
    shading = 1 + 0.1 * smooth_noise(rng, cover.shape, 4)[..., None]
    return np.asarray((rgb + share * (colour * shading - rgb)).clip(0, 255), np.uint8)


def _rephotographed(rng: np.random.Generator, rgb: Array, littered: float) -> Array:
    rgb = augment.recolour(rng, rgb)
    if rng.random() < 0.12:  # evening light, or a camera set for another
        warmth = rng.uniform(-0.12, 0.25)
        rgb = cv2.transform(rgb, np.diag(np.exp([0.5 * warmth, 0, -2 * warmth])))
    rgb = _littered(rng, rgb) if rng.random() < littered else rgb
    rgb = augment.stitch(rng, rgb) if rng.random() < 0.15 else rgb
    return augment.coarsen(rng, rgb, share=0.15, most=2.5)


def _view(
    rng: np.random.Generator, pictures: Sequence[PointPicture], stage: Stage, card: Card
) -> tuple[Array, Array]:
    """Most views would fall between the rows, so an empty one is drawn again."""
    picture = pictures[int(rng.integers(len(pictures)))]
    for _ in range(_MOST_VIEWS_FOR_A_PLANT):
        view = augment.random_view(
            rng, picture.rgb.shape, stage.crop_px, augment.random_zoom(rng, 0.22)
        )
        targets = _targets(picture, view, stage, card)
        if targets[1].max() > 0.5:
            break
    return augment.warp_rgb(picture.rgb, view, stage.crop_px), targets


def _closed_view(
    rng: np.random.Generator,
    canopies: Sequence[Array],
    stands: Sequence[PointPicture],
    stage: Stage,
    card: Card,
) -> tuple[Array, Array]:
    """Now and then beside a stand, as at a headland."""
    canopy, side_px = canopies[int(rng.integers(len(canopies)))], stage.crop_px
    view = augment.random_view(rng, canopy.shape, side_px, float(np.exp(rng.uniform(-0.3, 0.8))))
    rgb = augment.recolour_boldly(rng, augment.warp_rgb(canopy, view, side_px))
    stride = card.output_stride
    targets = np.zeros((1 + len(card.classes), side_px // stride, side_px // stride), np.float32)
    targets[1 + _CLOSED] = 1
    if not stands or rng.random() > _CLOSED_IN_PATCHES:
        return rgb, targets
    is_open, (open_rgb, open_targets) = (
        augment.patches(rng, side_px),
        _view(rng, stands, stage, card),
    )
    return (
        np.where(is_open[..., None], open_rgb, rgb),
        np.where(is_open[::stride, ::stride], open_targets, targets),
    )


def _visibility(rgb: Array, least_greenness: float, side_px: int) -> Array:
    """From 0 where no leaf shows to 1 where one plainly does.

    Blur and colour casts hide many simulated seedlings. Taught as plants, they make it see things.
    """
    red, green, blue = cv2.split(cv2.blur(rgb, (3, 3)).astype(np.float32))
    over_red, over_blue = ((green - other) / (green + other + 20) for other in (red, blue))
    ground_red, ground_blue = (cv2.blur(each, (61, 61)) for each in (over_red, over_blue))
    leafy = np.minimum(
        over_red - np.minimum(ground_red, 0.02), 2 * (over_blue - np.minimum(ground_blue, 0.04))
    )
    nearby = cv2.blur(cv2.dilate(leafy, np.ones((13, 13), np.uint8)), (5, 5))
    return np.asarray(cv2.resize((nearby / least_greenness - 0.5).clip(0, 1), (side_px, side_px)))


def _batch(
    rng: np.random.Generator,
    view: Callable[[np.random.Generator], tuple[Array, Array]],
    count: int,
    stage: Stage,
) -> Batch:
    views, targets = zip(*(view(rng) for _ in range(count)), strict=True)
    pictures = [_rephotographed(rng, rgb, stage.littered) for rgb in views]
    for rgb, planes in zip(pictures, targets, strict=True):
        if stage.least_greenness:
            planes[1] *= _visibility(rgb, stage.least_greenness, planes.shape[1])
    batch = augment.as_batch(pictures)
    return batch, torch.from_numpy(np.stack(targets)).to(batch.device)


def _point_picture(example: Example, gsd_m: float, crop: str) -> PointPicture:
    zoom = np.array(example.pixel_m) / gsd_m
    points = example.points or Points(np.empty((0, 2)), np.empty(0, bool), np.empty(0))
    return PointPicture(
        example.pixels(gsd_m).colour,
        points.xy_px * zoom,
        points.is_crop,
        points.width_px * zoom.mean(),
        crop,
    )


@dataclass(frozen=True)
class StandLesson(Lesson):
    def draws(
        self, stage: Stage, sources: Sequence[Sequence[Example]], label: Label
    ) -> tuple[list[Draw], str]:
        gsd_m, card = self.card.gsd_m, self.card
        simulated = (
            [PointPicture(**each) for each in self.simulation.stands()] if self.simulation else []
        )
        stands, canopies = [(simulated, stage.simulated_per_step)], []
        for source, examples in zip(stage.data, sources, strict=True):
            if source.shows == "canopy":
                canopies.append([each.pixels(gsd_m).colour for each in examples])
            else:
                pictures = [
                    _point_picture(each, pixel_m, source.crop)
                    for each in examples
                    for pixel_m in self._pixels_m(each)
                ]
                stands.append((pictures, source.per_step))
        real = digest(
            *(rgb for pool in canopies for rgb in pool),
            *(
                part
                for pool, _ in stands[1:]
                for each in pool
                for part in (each.rgb, each.centres_px, each.is_crop)
            ),
        )
        if self.simulation:
            stands += [
                ([PointPicture(**each) for each in self.simulation.sown(sown)], sown.per_step)
                for sown in stage.sown
            ]
        views = [
            (partial(_view, pictures=pool, stage=stage, card=card), count) for pool, count in stands
        ]
        if self.simulation and stage.strange_per_step:
            # Every kind of canopy is drawn as often, however few its pictures.
            pools = [pool for pool in (*canopies, self.simulation.canopies()) if pool]
            even = [
                pool[index % len(pool)] for pool in pools for index in range(max(map(len, pools)))
            ]
            closed = partial(_closed_view, canopies=even, stands=simulated, stage=stage, card=card)
            views.insert(0, (closed, stage.strange_per_step))
        return [
            partial(_batch, view=view, count=count, stage=stage) for view, count in views if count
        ], real

    def _pixels_m(self, example: Example) -> set[float]:
        """Each size at which the model may come to read such a photo."""
        return {self.card.gsd_m, reading_pixel_m(self.card, float(np.mean(example.pixel_m)))}

    def loss(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        labelled, heat, crop, width, *others = targets.unbind(dim=1)
        weights = [
            labelled * (1 + _PEAK_WEIGHT * heat),
            labelled * heat * (2 - crop),
            _WIDTH_WEIGHT * labelled * heat * (width >= 0),
            *(_CLOSED_WEIGHT * (labelled + closed) for closed in others[:1]),
            *(_DENSITY_WEIGHT * labelled * (density >= 0) for density in others[1:]),
        ]
        count = logits.shape[1]
        wanted, weight = targets[:, 1 : 1 + count].clamp(min=0), torch.stack(weights[:count], dim=1)
        loss = count * functional.binary_cross_entropy_with_logits(logits, wanted, weight=weight)
        if count > _FIRST_DENSITY:
            excess = ((logits.sigmoid() - wanted) * (weight > 0))[:, _FIRST_DENSITY:]
            side_px = _COUNTING_SQUARE_PX
            plants = (
                functional.avg_pool2d(excess, side_px, side_px // 3)
                * side_px**2
                * PLANTS_PER_DENSITY
            )
            loss += _COUNT_WEIGHT * functional.smooth_l1_loss(plants, 0 * plants.detach(), beta=2)
        return 10 * loss

    def thresholds(
        self, network: torch.nn.Module, draws: list[Draw], is_tuned: bool
    ) -> dict[str, float]:
        """Widths drift without labels. And once it has seen the crop, its doubt of a plant means a weed."""
        return {"radius_per_width": 0.0, "crop": 0.5} if is_tuned else {}
