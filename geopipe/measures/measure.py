"""The contract that every measure keeps."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import cv2
import numpy as np
import pandas as pd

from geopipe.core.classes import UNLABELLED
from geopipe.core.types import Array
from geopipe.imagery.pixels import FILL_RGB, Pixels
from geopipe.inference.blocks import Tiling
from geopipe.inference.card import QUADRAT_M, ErrorModel
from geopipe.inference.engine import Device, load_engine
from geopipe.inference.model import Model

Core = tuple[slice, slice]
"""The rows and columns that a block answers for. The rest of its pixels are only context."""

DISAGREEMENT = "clover_disagreement"
"""The column that says how far apart two networks were. It widens the errors of the others."""

_SAMPLED_BLOCK_PX = 512


@dataclass(frozen=True)
class Reading:
    """What one block's core shows."""

    planes: list[Array]
    """One for each of the measure's `sums`, at any resolution; zero where nothing was seen."""
    points: Array = field(default_factory=lambda: np.empty((0, 4), np.float32))
    """x and y in the core's pixels, confidence, and the probability of being crop."""
    classes: Array | None = None
    look: Array | None = None
    """An embedding of the whole core."""


@dataclass(frozen=True)
class Measure(ABC):
    """Pixels become sums over the ground (`observe`), and sums become estimates (`estimate`)."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def sums(self) -> tuple[str, ...]:
        """What is integrated over the ground. The first is `observed_m2`."""

    @abstractmethod
    def tiling(self, native_pixel_m: float, sampled: bool) -> Tiling: ...

    @abstractmethod
    def observe(self, pixels: Pixels, core: Core, with_classes: bool = False) -> Reading: ...

    @abstractmethod
    def estimate(self, sums: pd.DataFrame) -> pd.DataFrame:
        """The measure's columns, row for row. The first is the one that the others follow."""

    def withheld(self, sums: pd.DataFrame) -> "pd.Series[str]":
        """Why each row that was seen has no estimate in the first column; null where it has one."""
        return pd.Series(None, sums.index, object)

    def errors(
        self, column: str, estimates: pd.DataFrame, area_m2: Array, gsd_m: Array
    ) -> tuple[Array, Array]:
        """The SD that a whole site shares, and the SD of each estimate's own."""
        return np.zeros(len(estimates)), np.zeros(len(estimates))

    def is_share(self, column: str) -> bool:
        """Whether the column's error is that of `core.shares`."""
        return False

    def suited_to(self, gsd_m: float, area_m2: float, is_photo: bool) -> "Measure":
        """The form of it that reads a mosaic or a photo of that GSD and area."""
        return self

    @property
    def identity(self) -> object:
        """Everything about the measure that its observations depend on."""
        return self.name


@dataclass(frozen=True)
class ModelMeasure(Measure):
    model: Model
    device: Device

    mirrors_edges: ClassVar[bool] = True
    """A network takes a blank rim for broad leaves. But a mirrored plant could be counted twice."""

    @property
    def coarsest_m(self) -> float:
        return self.model.card.gsd_range_m[1]

    def suited_to(self, gsd_m: float, area_m2: float, is_photo: bool) -> "ModelMeasure":
        return self

    @property
    def name(self) -> str:
        return self.model.card.task

    @property
    def identity(self) -> object:
        return self.model.sha256, self.device

    def tiling(self, native_pixel_m: float, sampled: bool) -> Tiling:
        card = self.model.card
        if card.fixed_size_px:
            rows, columns = (side - 2 * card.margin_px for side in card.fixed_size_px)
            return Tiling(card.gsd_m, (rows, columns), card.margin_px, int(np.gcd(rows, columns)))
        side = min(self.model.block_px, _SAMPLED_BLOCK_PX) if sampled else self.model.block_px
        return Tiling(
            card.gsd_m, (side, side), card.margin_px, card.size_multiple_px, card.output_stride
        )

    def errors(
        self, column: str, estimates: pd.DataFrame, area_m2: Array, gsd_m: Array
    ) -> tuple[Array, Array]:
        card = self.model.card
        if column not in card.errors:
            return super().errors(column, estimates, area_m2, gsd_m)
        error = card.errors[column]
        total_sd = model_sd(error, estimates, column) * card.error_factor(gsd_m)
        quadrats = np.maximum(area_m2 / (QUADRAT_M[0] * QUADRAT_M[1]), 1)
        return total_sd * error.site_share, total_sd * np.sqrt((1 - error.site_share**2) / quadrats)

    def is_share(self, column: str) -> bool:
        return column in self.model.card.errors and self.model.card.errors[column].is_share

    def _run(self, rgb: Array) -> tuple[Array, int]:
        card = self.model.card
        rows, columns = rgb.shape[:2]
        size = card.fixed_size_px or [
            side + -side % card.size_multiple_px for side in (rows, columns)
        ]
        if (rows, columns) != tuple(size):
            rgb = cv2.copyMakeBorder(
                rgb, 0, size[0] - rows, 0, size[1] - columns, cv2.BORDER_CONSTANT, value=FILL_RGB
            )
        output = load_engine(self.model, self.device)(rgb)
        if card.output_crop_px:
            output = np.pad(output, [(0, 0), *[(card.output_crop_px,) * 2] * 2], mode="edge")
        return output, round(size[1] / output.shape[2])

    def _run_mirrored(self, rgb: Array, is_edge: Sequence[bool]) -> tuple[Array, int]:
        """`is_edge` says whether the imagery ends at the top, bottom, left and right."""
        card = self.model.card
        if not self.mirrors_edges or not any(is_edge):
            return self._run(rgb)
        step_px = card.size_multiple_px
        top, bottom, left, right = (step_px * each for each in is_edge)
        rows, columns = rgb.shape[:2]
        bottom, right = bottom + -rows % step_px, right + -columns % step_px
        output, stride = self._run(
            cv2.copyMakeBorder(rgb, top, bottom, left, right, cv2.BORDER_REFLECT)
        )
        return output[
            :, *at_stride((slice(top, top + rows), slice(left, left + columns)), stride)
        ], stride

    def infer(self, pixels: Pixels, core: Core) -> tuple[Array, int]:
        """The network's (channel, row, column) output over the pixels, and its stride."""
        card = self.model.card
        if card.fixed_size_px or card.output_crop_px:
            return self._run(pixels.colour)
        (bottom, right), top, left = pixels.valid.shape, 0, 0
        if not pixels.valid.all():  # a flat surround costs time, and misleads the network
            left, top, width, height = cv2.boundingRect(
                np.ascontiguousarray(pixels.valid).view(np.uint8)
            )
            bottom, right = top + max(height, 1), left + max(width, 1)
            top, left = top - top % card.size_multiple_px, left - left % card.size_multiple_px
        rows, columns = core
        is_edge = (
            top >= rows.start,
            bottom <= rows.stop,
            left >= columns.start,
            right <= columns.stop,
        )
        seen, stride = self._run_mirrored(pixels.colour[top:bottom, left:right], is_edge)
        missing = [
            (start // stride, max(-(-side // stride) - start // stride - has, 0))
            for side, start, has in zip(
                pixels.valid.shape, (top, left), seen.shape[1:], strict=True
            )
        ]
        return (np.pad(seen, [(0, 0), *missing]) if np.any(missing) else seen), stride


def model_sd(error: ErrorModel, estimates: pd.DataFrame, column: str) -> Array:
    """The SD of one quadrat's estimate in each row."""
    disagreement = np.asarray(estimates.get(DISAGREEMENT, 0.0), float)
    return error.total_sd(estimates[column].to_numpy(float), disagreement)


def at_stride(core: Core, stride: int) -> Core:
    rows, columns = (slice(span.start // stride, -(-span.stop // stride)) for span in core)
    return rows, columns


def where_seen(valid: Array, planes: Sequence[Array]) -> list[Array]:
    """The share of each of their pixels that was seen, then each plane weighted by it."""
    if valid.all():
        return [np.ones((1, 1), np.float32), *planes]
    seen: Array = valid.astype(np.float32)
    if planes:
        seen = cv2.resize(seen, planes[0].shape[::-1], interpolation=cv2.INTER_AREA)
    return [seen, *(plane * seen for plane in planes)]


def winners(scores: Array) -> list[Array]:
    """Where each class has the best score. Many times faster than argmax across the first axis."""
    best = functools.reduce(cv2.max, scores)
    wins, is_won = [], np.zeros(best.shape, bool)
    for score in scores:
        wins.append((score == best) > is_won)
        is_won |= wins[-1]
    return wins


def class_mask(wins: Sequence[Array], seen: Array) -> Array:
    classes = sum(np.uint8(index) * is_winner for index, is_winner in enumerate(wins))
    return np.where(seen > 0.5, classes, np.uint8(UNLABELLED))


def ratio(top: "pd.Series[float]", bottom: "pd.Series[float]") -> "pd.Series[float]":
    """Null, never zero, where nothing was seen."""
    return top / bottom.where(bottom > 0)
