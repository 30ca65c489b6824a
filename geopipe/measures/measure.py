"""The contract that every measure keeps."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
import pandas as pd

from geopipe.core.classes import UNLABELLED
from geopipe.core.types import Array
from geopipe.imagery.pixels import FILL_RGB, Pixels
from geopipe.inference.blocks import Tiling
from geopipe.inference.card import QUADRAT_M
from geopipe.inference.engine import Device, load_engine
from geopipe.inference.model import Model

Core = tuple[slice, slice]
"""The rows and columns that a block answers for. The rest of its pixels are only context."""

_SAMPLED_BLOCK_PX = 512


@dataclass(frozen=True)
class Reading:
    """What one block's core shows."""

    planes: list[Array]
    """One for each of the measure's `sums`, at any resolution; zero where nothing was seen."""
    points: Array = field(default_factory=lambda: np.empty((0, 4), np.float32))
    """x and y in the core's pixels, confidence, and the probability of being crop."""
    classes: Array | None = None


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

    def errors(
        self, column: str, values: Array, area_m2: Array, gsd_m: Array
    ) -> tuple[Array, Array]:
        """The SD that a whole site shares, and the SD of each estimate's own."""
        return np.zeros(len(values)), np.zeros(len(values))

    @property
    def identity(self) -> object:
        """Everything about the measure that its observations depend on."""
        return self.name


@dataclass(frozen=True)
class ModelMeasure(Measure):
    model: Model
    device: Device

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
        self, column: str, values: Array, area_m2: Array, gsd_m: Array
    ) -> tuple[Array, Array]:
        card = self.model.card
        if column not in card.errors:
            return super().errors(column, values, area_m2, gsd_m)
        error = card.errors[column]
        total_sd = error.total_sd(values) * card.error_factor(gsd_m)
        quadrats = np.maximum(area_m2 / (QUADRAT_M[0] * QUADRAT_M[1]), 1)
        return total_sd * error.site_share, total_sd * np.sqrt((1 - error.site_share**2) / quadrats)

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

    def infer(self, pixels: Pixels) -> tuple[Array, int]:
        """The network's (channel, row, column) output over the pixels, and its stride."""
        card = self.model.card
        if card.fixed_size_px or card.output_crop_px or pixels.valid.all():
            return self._run(pixels.colour)
        # A network knows a picture's edge better than a flat surround, and the surround costs time.
        left, top, width, height = cv2.boundingRect(
            np.ascontiguousarray(pixels.valid).view(np.uint8)
        )
        bottom, right = top + max(height, 1), left + max(width, 1)
        top, left = top - top % card.size_multiple_px, left - left % card.size_multiple_px
        seen, stride = self._run(pixels.colour[top:bottom, left:right])
        missing = [
            max(-(-side // stride) - start // stride - has, 0)
            for side, start, has in zip(
                pixels.valid.shape, (top, left), seen.shape[1:], strict=True
            )
        ]
        return np.pad(
            seen, [(0, 0), (top // stride, missing[0]), (left // stride, missing[1])]
        ), stride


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
