"""What a clover network learns from: masks, and pictures that are not pasture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from geopipe.core.classes import CROP, UNLABELLED, WRONG_SCALE, Sward
from geopipe.core.types import Array
from geopipe_models.example import Example
from geopipe_models.lessons import sward_masks
from geopipe_models.lessons.lesson import Draw, Label, Lesson
from geopipe_models.lessons.sward_batches import Masked, Pool, mask_batch, strange_batch
from geopipe_models.recipe import Source, Stage
from geopipe_models.workspace import digest
from geopipe_sim.sward import Picture

_WANTED_PRECISION = 0.8
_SIMULATED_AT_WRONG_SCALE = 400


@dataclass(frozen=True)
class SwardLesson(Lesson):
    @cached_property
    def _swards(self) -> list[Picture]:
        return self.simulation.swards() if self.simulation else []

    @cached_property
    def _simulated(self) -> Pool:
        return list(map(self.simulation.at_model_scale, self._swards)) if self.simulation else []

    def _masked(self, example: Example, source: Source, stage: Stage, label: Label) -> list[Masked]:
        gsd_m, rng = self.card.gsd_m, np.random.default_rng(0)
        if source.shows == "crop":
            return [sward_masks.crop(example.pixels(gsd_m).colour, gsd_m)]
        if source.shows == "grass":
            return [sward_masks.grass(rng, example, gsd_m)]
        if example.read_mask:
            return sward_masks.drawn(example, gsd_m)
        return sward_masks.model_labelled(rng, example, gsd_m, label, stage.weighed_slack)

    def _wrong(self, pastures: Sequence[Example]) -> list[Pool]:
        """Crops, pasture seen too large, and pasture seen too small, as far as the card has classes."""
        assert self.simulation is not None
        gsd_m, classes = self.card.gsd_m, len(self.card.classes)
        pools: list[list[Masked]] = [[], [], []]
        if classes > CROP:
            pools[0] = [sward_masks.simulated_crop(each, gsd_m) for each in self.simulation.crops()]
        if classes > WRONG_SCALE:
            rng = np.random.default_rng(0)

            def add(rgb: Array, pixel_m: float) -> None:
                for pool, is_enlarged in zip(pools[1:], (True, False), strict=True):
                    pool.extend(sward_masks.wrong_scale(rng, rgb, pixel_m, gsd_m, is_enlarged))

            for sward in self._swards[:_SIMULATED_AT_WRONG_SCALE]:
                add(sward.rgb, self.simulation.sward_gsd_m)
            for example in pastures:
                rgb = example.read()[..., :3]
                for turns in range(4):
                    add(np.rot90(rgb, turns), float(np.mean(example.pixel_m)))
        return [pool for pool in pools if pool]

    def draws(
        self, stage: Stage, sources: Sequence[Sequence[Example]], label: Label
    ) -> tuple[list[Draw], str]:
        given = list(zip(stage.data, sources, strict=True))
        real = [
            [
                masked
                for example in examples
                for masked in self._masked(example, source, stage, label)
            ]
            for source, examples in given
        ]
        is_sward = [True, *(source.shows != "crop" for source in stage.data)]
        counts = [stage.simulated_per_step, *(source.per_step for source in stage.data)]
        pools = list(zip([self._simulated, *real], is_sward, counts, strict=True))
        swards = [pool for pool, is_one, _ in pools if is_one and pool]
        draws: list[Draw] = [
            partial(mask_batch, pool=pool, others=swards * is_one, count=count, stage=stage)
            for pool, is_one, count in pools
            if count
        ]
        if stage.strange_per_step:
            pastures = [each for source, own in given if source.shows != "crop" for each in own]
            draws.append(
                partial(strange_batch, swards=swards, wrong=self._wrong(pastures), stage=stage)
            )
        return draws, digest(*(array for pool in real for pair in pool for array in pair))

    def loss(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Cross-entropy against each class's share of an output pixel; unlabelled ones weigh nothing.

        Classes are not reweighted: mean probabilities must stay unbiased estimates of cover.
        """
        classes = torch.arange(logits.shape[1], device=targets.device).view(1, -1, 1, 1)
        stride = targets.shape[-1] // logits.shape[-1]
        shares = functional.avg_pool2d((targets[:, None] == classes).float(), stride)
        return -(shares * logits.log_softmax(dim=1)).sum() / shares.sum().clamp(min=1)

    def thresholds(self, network: nn.Module, draws: list[Draw], is_tuned: bool) -> dict[str, float]:
        """For each class, the least confidence above which four calls in five are right."""
        if self.card.thresholds.keys() >= {label.name.lower() for label in Sward}:
            return {}
        batches = (draws[0](np.random.default_rng([index, 2])) for index in range(20))
        pictures, masks = (torch.cat(parts).cpu() for parts in zip(*batches, strict=True))
        with torch.no_grad():
            confidence, called = torch.cat(
                [network(part).softmax(dim=1) for part in torch.split(pictures, 8)]
            ).max(dim=1)
        truth = masks[:, :: self.card.output_stride, :: self.card.output_stride]
        levels = np.arange(0.5, 0.91, 0.05).round(2).tolist()
        thresholds = {}
        for label in Sward:
            is_called = (called == label) & (truth != UNLABELLED)
            enough = (
                level
                for level in levels
                if (truth[is_called & (confidence >= level)] == label).float().mean()
                >= _WANTED_PRECISION
            )
            thresholds[label.name.lower()] = next(enough, levels[-1])
        return thresholds
