"""Ground cover of clover, grass, weeds and soil, and clover's share of green dry matter."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np
import pandas as pd

from geopipe.core.classes import CROP, OTHER, Sward
from geopipe.core.quantities import Quantity, share
from geopipe.core.records import Record
from geopipe.core.shares import (
    RIGHT_ANGLE,
    Z_90,
    from_angle,
    from_log_odds,
    log_odds,
    share_at,
    to_angle,
)
from geopipe.core.tables import Aliases, Table
from geopipe.imagery.pixels import Pixels
from geopipe.inference.blocks import Tiling
from geopipe.inference.card import ErrorModel, SecondReader
from geopipe.inference.engine import Device
from geopipe.inference.loading import shipped_card, shipped_model
from geopipe.inference.model import Model
from geopipe.measures import withholding
from geopipe.measures.clover.samples import SHARE_COLUMNS, read_share
from geopipe.measures.clover.windows import PAIRED, read_twice
from geopipe.measures.declarations import CLOVER_SHARE, Needs, Setup
from geopipe.measures.findings import Core, Reading
from geopipe.measures.measure import DISAGREEMENT
from geopipe.measures.network import ModelMeasure
from geopipe.measures.planes import at_stride, class_mask, ratio, where_seen, winners
from geopipe.measures.registry import register
from geopipe.options.mapping import SampleSettings

CLOSE, AIR = "clover-close", "clover-air"

_GREEN = ("clover", "grass", "weed")
_COVERS = [f"{name}_cover" for name in (*_GREEN, "soil")]
_OF_GREEN = "green dry matter"
_LARGEST_CLOSE_PHOTO_M2 = 6.0  # the second reader would take seconds for each larger one
_NEARLY = 0.995  # a GSD from georeferencing is never quite round
# Bare ground has no clover share, though its faint probabilities would add up to one.
_PLAINLY_LEAF = 0.7
_LEAST_LEAFY_SHARE = 0.002
# Dry, thin pasture is partly mistaken for these, and the wrong scene nearly wholly.
_MOST_OTHER_SHARE = 0.65
_STRANGE_PER_GREEN = 1.8
_LEAST_STRANGE_SHARE = 0.03
# Hardly any field camera has pixels this fine, so a scale that claims them gets less benefit of the doubt.
_SUSPECT_GSD_M = 0.00015
_WRONG_PER_GREEN_IF_SUSPECT = 0.3
_LEAST_FRAME_IF_SUSPECT_M2 = 0.01
_GREY_SATURATION = 64  # of 255


@register
@dataclass(frozen=True)
class Clover(ModelMeasure):
    """Sums probabilities, not winners: thin blades lose most votes yet cover much ground."""

    withholds: bool = True
    """Whether ground that does not look like pasture is left null."""
    checker: Clover | None = None
    """A network of the same classes and stride, which has an equal say on what looks like the wrong scene."""
    is_scale_suspect: bool = False

    name = "clover"
    rank = 10
    quantities = {
        "clover_fraction": share(
            "Clover", "viridis", _OF_GREEN, is_sampled=True, small_error=0.05, marks=(0.1, 0.2, 0.3)
        ),
        "clover_cover": share("Clover cover", "viridis"),
        "grass_cover": share("Grass cover"),
        "weed_cover": share("Weed cover", "brown"),
        "soil_cover": share("Soil and dead matter", "brown"),
        "unsure_share": share("Unsure pixels", "purple"),
        DISAGREEMENT: Quantity("Disagreement on clover", "0 to 1", 0, 1, "purple"),
        **{
            f"clover_fraction_{end}": share(
                f"Clover, {end} end of 90% interval",
                "viridis",
                _OF_GREEN,
                follows="clover_fraction",
            )
            for end in ("low", "high")
        },
    }
    asks = ("masks",)
    job = "Pasture survey"
    leads = (CLOVER_SHARE,)
    on_bare_soil = {"soil_cover": 1}
    covers = dict(zip((*_GREEN, "soil"), _COVERS, strict=True))

    @classmethod
    def create(cls, setup: Setup, model: Model | None) -> Clover:
        return Clover(model, setup.device) if model else ShippedClover.on(setup.device)

    @classmethod
    def usual_needs(cls) -> Needs:
        return Needs(shipped_card(cls.name).gsd_m, shipped_card(AIR).gsd_range_m[1])

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.card.classes

    @property
    def sums(self) -> tuple[str, ...]:
        card = self.model.card
        return (
            "observed_m2",
            "unsure",
            "leafy",
            *card.classes,
            *(PAIRED if card.second_reader else ()),
        )

    @property
    def identity(self) -> object:
        checker = self.checker and self.checker.identity
        return (
            super().identity,
            self.sums,
            self.model.card.second_reader,
            checker,
            self.is_scale_suspect,
        )

    def _with_reader(self, reader: SecondReader | None) -> Clover:
        card = self.model.card.model_copy(update={"second_reader": reader})
        return Clover(
            replace(self.model, card=card),
            self.device,
            self.withholds,
            self.checker,
            self.is_scale_suspect,
        )

    def suited_to(self, gsd_m: float, area_m2: float, is_photo: bool) -> Clover:
        card = self.model.card
        if (reader := card.second_reader) is None:
            return self
        blocks = max(area_m2 / (reader.block_px * card.gsd_m) ** 2, 1)
        most = max(reader.most_windows, round(reader.least_windows / blocks))
        return self._with_reader(reader.model_copy(update={"most_windows": most}))

    def first_reader(self) -> Clover:
        """Without the slow second one, which only refines the share."""
        return self._with_reader(None)

    def tiling(self, native_pixel_m: float, sampled: bool) -> Tiling:
        tiling, reader = super().tiling(native_pixel_m, sampled), self.model.card.second_reader
        return (
            replace(tiling, block_px=(reader.block_px,) * 2) if reader and not sampled else tiling
        )

    def observe(self, pixels: Pixels, core: Core) -> Reading:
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
        for name, own, is_winner in zip(card.classes, shares, wins, strict=True):
            if name in card.thresholds:
                is_sure |= is_winner & (own >= card.thresholds[name])
        is_leafy = shares[Sward.GRASS : Sward.WEED + 1].sum(axis=0) > _PLAINLY_LEAF
        planes = where_seen(pixels.valid[core], [~is_sure, is_leafy, *shares])
        return Reading(
            [*planes, *read_twice(pixels.part(*core), shares, stride, self.model, self.device)],
            classes=class_mask(wins, planes[0]),
        )

    def withheld(self, sums: pd.DataFrame) -> pd.Series[str]:
        """Soil lies under crops and pasture alike, so between those the plants decide."""
        other_m2, crop_m2, wrong_m2 = (
            sums.get(name, 0 * sums["soil"]) for name in ("other", "crop", "wrong_scale")
        )
        seen_m2, green_m2 = sums["observed_m2"], sums[list(_GREEN)].sum(axis=1)
        is_strange = crop_m2 + wrong_m2 > np.maximum(
            _STRANGE_PER_GREEN * green_m2, _LEAST_STRANGE_SHARE * seen_m2
        )
        is_unlikely = (wrong_m2 > _WRONG_PER_GREEN_IF_SUSPECT * green_m2) | seen_m2.between(
            0, _LEAST_FRAME_IF_SUSPECT_M2, "neither"
        )
        return withholding.first_of(
            {
                withholding.NOT_GROUND: other_m2 > _MOST_OTHER_SHARE * seen_m2,
                withholding.CROP: is_strange & (crop_m2 > wrong_m2),
                withholding.WRONG_SCALE: is_strange | (is_unlikely & self.is_scale_suspect),
                withholding.BARE: sums["leafy"] < _LEAST_LEAFY_SHARE * seen_m2,
            }
        )

    def estimate(self, sums: pd.DataFrame) -> pd.DataFrame:
        card = self.model.card
        green_m2 = sums[list(_GREEN)].sum(axis=1)
        known_m2 = green_m2 + sums["soil"]
        of_cover = ratio(sums["clover"], green_m2)
        if self.withholds:
            reasons = self.withheld(sums)
            known_m2 = known_m2.where(reasons.isna() | (reasons == withholding.BARE))
            of_cover = of_cover.where(reasons.isna())
        fraction, paired = of_cover.to_numpy(), {}
        areas_m2 = sums[[*_GREEN, "soil"]].astype(float)
        if card.second_reader:
            first, second = (
                to_angle(ratio(sums[f"{reader}_clover"], sums[f"{reader}_green"]))
                for reader in ("first", "second")
            )
            apart = np.where(of_cover.notna(), np.nan_to_num(second - first), np.nan)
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

    @classmethod
    def reconcile(cls, frame: pd.DataFrame, summary: Record) -> None:
        for end, z in (("low", -Z_90), ("high", Z_90)):
            frame[f"clover_fraction_{end}"] = share_at(
                frame["clover_fraction"], frame["clover_fraction_sd"], z
            )
        if set(_COVERS) <= set(frame.columns):
            frame[_COVERS] = frame[_COVERS].div(frame[_COVERS].sum(axis=1), axis=0)

    def follow_covers(self, frame: pd.DataFrame, before: pd.DataFrame) -> None:
        was, now = (
            log_odds(ratio(each["clover_cover"], 1 - each["soil_cover"]))
            for each in (before, frame)
        )
        moved = self.model.card.mass_curve.slope * (now - was)
        frame["clover_fraction"] = from_log_odds(log_odds(before["clover_fraction"]) + moved)

    def errors_after_review(
        self, frame: pd.DataFrame, errors: Mapping[str, ErrorModel]
    ) -> dict[str, ErrorModel]:
        """Spots check cover alone, so the share of dry matter stays as unsure as on close photos."""
        own, close = errors.get("clover_fraction"), shipped_card(CLOSE).errors["clover_fraction"]
        if own is None or not own.is_share:
            return {}
        usual = frame["clover_fraction"].mean()
        by_points = errors["clover_cover"].floor / max(1 - frame["soil_cover"].mean(), 0.05)
        left = np.hypot(close.site_share * close.total_sd(usual), by_points)
        return {
            "clover_fraction": own.with_site_part(
                min(float(left / (own.site_share * own.total_sd(usual))), 1)
            )
        }

    @classmethod
    def sample_columns(cls) -> Aliases:
        return SHARE_COLUMNS

    @classmethod
    def read_samples(cls, table: Table, settings: SampleSettings) -> pd.DataFrame:
        return read_share(table)


@dataclass(frozen=True, kw_only=True)
class ShippedClover(Clover):
    """Its own network is the fast one. It hands photos and coarser imagery to two others."""

    close: Clover
    air: Clover

    @classmethod
    def on(cls, device: Device) -> ShippedClover:
        fast, air = (Clover(shipped_model(name), device) for name in (cls.name, AIR))
        return cls(
            fast.model, device, close=Clover(shipped_model(CLOSE), device, checker=fast), air=air
        )

    @property
    def needs(self) -> Needs:
        return self.usual_needs()

    def suited_to(self, gsd_m: float, area_m2: float, is_photo: bool) -> Clover:
        if gsd_m > _NEARLY * self.air.model.card.gsd_range_m[0]:
            return self.air.suited_to(gsd_m, area_m2, is_photo)
        if not is_photo:
            return Clover(self.model, self.device)
        close = replace(self.close, is_scale_suspect=gsd_m < _SUSPECT_GSD_M)
        return close if area_m2 <= _LARGEST_CLOSE_PHOTO_M2 else close.first_reader()
