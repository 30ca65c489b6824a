"""Ground cover of clover, grass, weeds and soil, and clover's share of green dry matter."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import pandas as pd

from geopipe.core.classes import CROP, OTHER, Sward
from geopipe.core.shares import RIGHT_ANGLE, from_angle, to_angle
from geopipe.core.types import Array
from geopipe.imagery.pixels import FILL_RGB, Pixels
from geopipe.inference.blocks import Tiling
from geopipe.inference.card import SecondReader
from geopipe.inference.engine import load_engine
from geopipe.measures import withholding
from geopipe.measures.measure import (
    DISAGREEMENT,
    Core,
    ModelMeasure,
    Reading,
    at_stride,
    class_mask,
    ratio,
    where_seen,
    winners,
)
from geopipe.measures.windows import enlarged, spread_windows

_GREEN = ("clover", "grass", "weed")
_PAIRED = ("first_clover", "first_green", "second_clover", "second_green")
"""What each of two readers found in the windows that both read."""
# Bare ground has no clover share, though its faint probabilities would add up to one.
_PLAINLY_LEAF = 0.7
_LEAST_LEAFY_SHARE = 0.002
# Dry, thin pasture is partly mistaken for these, and the wrong scene nearly wholly.
_MOST_OTHER_SHARE = 0.65
_STRANGE_PER_GREEN = 1.8
_LEAST_STRANGE_SHARE = 0.03
_GREY_SATURATION = 64  # of 255
_LEAST_WINDOW_SEEN = 0.6
_LARGEST_CLOSE_PHOTO_M2 = 6.0  # the second reader would take seconds for each larger one
_NEARLY = 0.995  # a GSD from georeferencing is never quite round


def _clover_and_green(shares: Array, seen: Array) -> list[float]:
    weights = cv2.resize(seen, shares.shape[:0:-1], interpolation=cv2.INTER_AREA)
    means = (shares[: len(Sward)] * weights).mean(axis=(1, 2))
    return [means[Sward.CLOVER], means[Sward.GRASS :].sum()]


@dataclass(frozen=True)
class Clover(ModelMeasure):
    """Sums probabilities, not winners: thin blades lose most votes yet cover much ground."""

    withholds: bool = True
    """Whether ground that does not look like pasture is left null."""
    checker: "Clover | None" = None
    """A network of the same classes and stride, which has an equal say on what looks like the wrong scene."""

    @property
    def sums(self) -> tuple[str, ...]:
        card = self.model.card
        return (
            "observed_m2",
            "unsure",
            "leafy",
            *card.classes,
            *(_PAIRED if card.second_reader else ()),
        )

    @property
    def identity(self) -> object:
        checker = self.checker and self.checker.identity
        return super().identity, self.sums, self.model.card.second_reader, checker

    def _with_reader(self, reader: SecondReader | None) -> "Clover":
        card = self.model.card.model_copy(update={"second_reader": reader})
        return Clover(replace(self.model, card=card), self.device, self.withholds, self.checker)

    def suited_to(self, gsd_m: float, area_m2: float, is_photo: bool) -> "Clover":
        card = self.model.card
        if (reader := card.second_reader) is None:
            return self
        blocks = max(area_m2 / (reader.block_px * card.gsd_m) ** 2, 1)
        most = max(reader.most_windows, round(reader.least_windows / blocks))
        return self._with_reader(reader.model_copy(update={"most_windows": most}))

    def first_reader(self) -> "Clover":
        """Without the slow second one, which only refines the share."""
        return self._with_reader(None)

    def tiling(self, native_pixel_m: float, sampled: bool) -> Tiling:
        tiling, reader = super().tiling(native_pixel_m, sampled), self.model.card.second_reader
        return (
            replace(tiling, block_px=(reader.block_px,) * 2) if reader and not sampled else tiling
        )

    def _paired(self, pixels: Pixels, shares: Array, stride: int) -> list[Array]:
        """The transformer is too slow for every pixel, so it samples, and the first reader fills in."""
        second, settings = self.model.second, self.model.card.second_reader
        if second is None or settings is None:
            return []
        side_px = settings.window_px
        found = [[0.0] * len(_PAIRED)]
        left, top, width, height = cv2.boundingRect(
            np.ascontiguousarray(pixels.valid).view(np.uint8)
        )
        for rows, columns in spread_windows((height, width), side_px, settings.most_windows):
            window = (
                slice(top + rows.start, top + rows.stop),
                slice(left + columns.start, left + columns.stop),
            )
            part = pixels.part(*window)
            if part.valid.mean() > _LEAST_WINDOW_SEEN and min(part.valid.shape) > side_px / 4:
                # Never mirrored: to the transformer, grass in a kaleidoscope is clover.
                rim = (0, side_px - part.valid.shape[0], 0, side_px - part.valid.shape[1])
                rgb = cv2.copyMakeBorder(part.colour, *rim, cv2.BORDER_CONSTANT, value=FILL_RGB)
                seen = part.valid.astype(np.float32)
                found.append(
                    _clover_and_green(shares[:, *at_stride(window, stride)], seen)
                    + _clover_and_green(
                        load_engine(second, self.device)(enlarged(rgb, settings.input_px)),
                        cv2.copyMakeBorder(seen, *rim, cv2.BORDER_CONSTANT),
                    )
                )
        means = np.sum(found, axis=0) / max(len(found) - 1, 1) * pixels.valid.mean()
        return [np.full((1, 1), mean, np.float32) for mean in means]

    def observe(self, pixels: Pixels, core: Core, with_classes: bool = False) -> Reading:
        card = self.model.card
        output, stride = self.infer(pixels, core)
        shares = output[:, *at_stride(core, stride)]
        if self.checker and shares[CROP:].sum() > shares[Sward.GRASS : OTHER].sum():
            shares = (shares + self.checker.infer(pixels, core)[0][:, *at_stride(core, stride)]) / 2
        if len(shares) == OTHER + 1:
            # A model of these five classes was taught no roads, and takes any grey soil for one.
            rgb = cv2.resize(pixels.colour[core], shares.shape[:0:-1], interpolation=cv2.INTER_AREA)
            grey = shares[OTHER] * (cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)[..., 1] < _GREY_SATURATION)
            shares[Sward.SOIL] += grey
            shares[OTHER] -= grey
        wins = winners(shares)
        is_sure = np.zeros(shares.shape[1:], bool)
        for name, share, is_winner in zip(card.classes, shares, wins, strict=True):
            if name in card.thresholds:
                is_sure |= is_winner & (share >= card.thresholds[name])
        is_leafy = shares[Sward.GRASS : Sward.WEED + 1].sum(axis=0) > _PLAINLY_LEAF
        planes = where_seen(pixels.valid[core], [~is_sure, is_leafy, *shares])
        return Reading(
            [*planes, *self._paired(pixels.part(*core), shares, stride)],
            classes=class_mask(wins, planes[0]) if with_classes else None,
        )

    def withheld(self, sums: pd.DataFrame) -> "pd.Series[str]":
        """Soil lies under crops and pasture alike, so between those the plants decide."""
        other_m2, crop_m2, wrong_m2 = (
            sums.get(name, 0 * sums["soil"]) for name in ("other", "crop", "wrong_scale")
        )
        seen_m2, green_m2 = sums["observed_m2"], sums[list(_GREEN)].sum(axis=1)
        is_strange = crop_m2 + wrong_m2 > np.maximum(
            _STRANGE_PER_GREEN * green_m2, _LEAST_STRANGE_SHARE * seen_m2
        )
        return withholding.first_of(
            {
                withholding.NOT_GROUND: other_m2 > _MOST_OTHER_SHARE * seen_m2,
                withholding.CROP: is_strange & (crop_m2 > wrong_m2),
                withholding.WRONG_SCALE: is_strange,
                withholding.BARE: sums["leafy"] < _LEAST_LEAFY_SHARE * seen_m2,
            }
        )

    def estimate(self, sums: pd.DataFrame) -> pd.DataFrame:
        card = self.model.card
        green_m2 = sums[list(_GREEN)].sum(axis=1)
        known_m2 = green_m2 + sums["soil"]
        share = ratio(sums["clover"], green_m2)
        if self.withholds:
            reasons = self.withheld(sums)
            known_m2 = known_m2.where(reasons.isna() | (reasons == withholding.BARE))
            share = share.where(reasons.isna())
        fraction, paired = share.to_numpy(), {}
        areas_m2 = sums[[*_GREEN, "soil"]].astype(float)
        if card.second_reader:
            first, second = (
                to_angle(ratio(sums[f"{reader}_clover"], sums[f"{reader}_green"]))
                for reader in ("first", "second")
            )
            apart = np.where(share.notna(), np.nan_to_num(second - first), np.nan)
            fraction = from_angle(to_angle(fraction) + card.second_reader.weight * apart)
            paired = {DISAGREEMENT: np.abs(apart) / RIGHT_ANGLE}
            # The covers follow both readers too.
            areas_m2["clover"] = (fraction * green_m2).fillna(sums["clover"])
            rest = ratio(green_m2 - areas_m2["clover"], green_m2 - sums["clover"]).fillna(1)
            areas_m2[["grass", "weed"]] = areas_m2[["grass", "weed"]].mul(rest, axis=0)
        return pd.DataFrame(
            {
                "clover_fraction": card.mass_curve(fraction),
                **{f"{name}_cover": ratio(area_m2, known_m2) for name, area_m2 in areas_m2.items()},
                "unsure_share": ratio(sums["unsure"], sums["observed_m2"]).where(known_m2.notna()),
                **paired,
            },
            index=sums.index,
        )


@dataclass(frozen=True, kw_only=True)
class ShippedClover(Clover):
    """Its own network is the fast one. It hands photos and coarser imagery to two others."""

    close: Clover
    air: Clover

    @property
    def identity(self) -> object:
        return super().identity, self.close.identity, self.air.identity

    @property
    def coarsest_m(self) -> float:
        return self.air.coarsest_m

    def suited_to(self, gsd_m: float, area_m2: float, is_photo: bool) -> Clover:
        if gsd_m > _NEARLY * self.air.model.card.gsd_range_m[0]:
            return self.air.suited_to(gsd_m, area_m2, is_photo)
        if not is_photo:
            return Clover(self.model, self.device)
        return self.close if area_m2 <= _LARGEST_CLOSE_PHOTO_M2 else self.close.first_reader()
