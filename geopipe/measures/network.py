"""A measure that runs a network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from geopipe.core.types import Array
from geopipe.imagery.pixels import FILL_RGB, Pixels
from geopipe.inference.blocks import Tiling
from geopipe.inference.card import Card, ErrorModel
from geopipe.inference.engine import Device, load_engine
from geopipe.inference.loading import shipped_card, shipped_model
from geopipe.inference.model import Model
from geopipe.measures.declarations import Needs, Setup
from geopipe.measures.findings import Core
from geopipe.measures.measure import Measure
from geopipe.measures.planes import at_stride

_SAMPLED_BLOCK_PX = 512


def seen_box(valid: Array) -> Core:
    """The least rows and columns that hold all valid pixels; one pixel if there is none."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(valid).view(np.uint8))
    return slice(top, top + max(height, 1)), slice(left, left + max(width, 1))


@dataclass(frozen=True)
class ModelMeasure(Measure):
    model: Model
    device: Device

    mirrors_edges: ClassVar[bool] = True
    """A network takes a blank rim for broad leaves. But a mirrored plant could be counted twice."""

    @classmethod
    def create(cls, setup: Setup, model: Model | None) -> Measure:
        return cls(model or shipped_model(cls.name), setup.device)

    @classmethod
    def _needs_of(cls, card: Card) -> Needs:
        return Needs(card.gsd_m, card.gsd_range_m[1])

    @classmethod
    def usual_needs(cls) -> Needs:
        return cls._needs_of(shipped_card(cls.name))

    @property
    def needs(self) -> Needs:
        return self._needs_of(self.model.card)

    @property
    def identity(self) -> object:
        return self.model.sha256, self.device

    @property
    def network(self) -> tuple[Model, Device]:
        return self.model, self.device

    @property
    def thresholds(self) -> tuple[float, float]:
        return self.model.card.thresholds["plant"], 0.0

    @property
    def errors(self) -> Mapping[str, ErrorModel]:
        return self.model.card.errors

    def error_factor(self, gsd_m: Array | float) -> Array:
        return self.model.card.error_factor(gsd_m)

    def tiling(self, native_pixel_m: float, sampled: bool) -> Tiling:
        card = self.model.card
        if card.fixed_size_px:
            rows, columns = (side - 2 * card.margin_px for side in card.fixed_size_px)
            multiple_px = int(np.gcd(rows, columns))
            return Tiling(
                card.gsd_m,
                (rows, columns),
                card.margin_px,
                multiple_px,
                card.output_stride,
                is_fixed=True,
            )
        side = min(self.model.block_px, _SAMPLED_BLOCK_PX) if sampled else self.model.block_px
        return Tiling(
            card.gsd_m, (side, side), card.margin_px, card.size_multiple_px, card.output_stride
        )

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
            box = seen_box(pixels.valid)
            top, left = (span.start - span.start % card.size_multiple_px for span in box)
            bottom, right = (span.stop for span in box)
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
