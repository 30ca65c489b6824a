"""Everything that a model says about itself, stored as `card.json` beside its weights."""

from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt

from geopipe.core.settings import Settings
from geopipe.core.shares import RIGHT_ANGLE, evenness, share_sd
from geopipe.core.types import Array

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
QUADRAT_M = (0.7, 0.3)
"""Width and height of the cut quadrats on which masses and errors are measured."""


class Architecture(Settings):
    """A U-Net on `encoder`, or with no decoder channels, the encoder alone."""

    encoder: str
    depth: int = Field(4, ge=2, le=5)
    decoder_channels: tuple[int, ...] = ()
    blocks: tuple[PositiveInt, ...] = ()
    """Of a ResNet, how many blocks each stage keeps."""


class SecondReader(Settings):
    """A transformer that reads windows spread over each block, and gives its own clover share."""

    encoder: str
    layers: PositiveInt | None = None
    """How many of the encoder's it keeps."""
    window_px: int = Field(224, ge=28)
    enlarged_px: int | None = Field(None, ge=28)
    block_px: int = Field(1536, ge=256, le=2048)
    """By default, one set of windows spreads over a whole cart photo."""
    most_windows: int = Field(12, ge=1)
    """In each block."""
    least_windows: int = Field(0, ge=0)
    """In a whole photo or mosaic, as far as they fit. A small one has few blocks to average over."""
    weight: float = Field(0.5, ge=0, le=1)

    @property
    def input_px(self) -> int:
        return self.enlarged_px or self.window_px


class ErrorModel(Settings):
    """The SD of one quadrat's estimate at a new site: floor + slope x value ** power."""

    floor: float = Field(ge=0)
    slope: float = Field(0.0, ge=0)
    power: float = 0.5
    site_share: float = Field(0.7, ge=0, le=1)
    """The part of that SD which all of a site shares, and which averaging never shrinks."""

    is_share: bool = False
    """Then the formula gives the SD of the share's angle, and the value is share x (1 - share)."""
    per_disagreement: float = Field(0.0, ge=0)
    """How much of the angle between two networks' shares is added to that, in quadrature."""

    def total_sd(self, values: Array, disagreement: Array | float = 0.0) -> Array:
        if not self.is_share:
            return np.asarray(self.floor + self.slope * np.abs(values) ** self.power)
        usual = self.floor + self.slope * evenness(values) ** self.power
        extra = self.per_disagreement * RIGHT_ANGLE * np.nan_to_num(disagreement)
        return share_sd(values, np.hypot(usual, extra))

    def with_site_part(self, factor: float) -> ErrorModel:
        """The part that a site shares times `factor`, and the rest as it was."""
        site = float(factor) * self.site_share
        whole = float(np.hypot(site, np.sqrt(1 - self.site_share**2)))
        return self.widened(whole).model_copy(update={"site_share": site / max(whole, 1e-9)})

    def widened(self, factor: float) -> ErrorModel:
        terms = ("floor", "slope", "per_disagreement")
        return self.model_copy(update={name: factor * getattr(self, name) for name in terms})


class MassCurve(Settings):
    """Clover's share of dry matter from its share of green cover: a line in log-odds."""

    intercept: float = 0.0
    slope: float = 1.0

    def __call__(self, cover_share: Array) -> Array:
        share = np.clip(cover_share, 1e-4, 1 - 1e-4)
        return np.asarray(1 / (1 + np.exp(-self.intercept) * ((1 - share) / share) ** self.slope))


class Card(Settings):
    format_version: Literal[1] = 1
    name: str
    task: str
    """The name of the measure that runs it."""
    classes: tuple[str, ...]
    gsd_m: float = Field(gt=0)
    gsd_range_m: tuple[float, float]
    """Where it was found to work. Coarser imagery is refused; finer is averaged down."""
    finest_gsd_m: float | None = Field(None, gt=0)
    """It can also read pixels down to this size, where a crop's seedlings need them."""
    margin_px: int = Field(0, ge=0)
    output_stride: int = Field(1, ge=1)
    output_crop_px: int = Field(0, ge=0)
    """The rim of the input for which the network gives no output."""
    size_multiple_px: int = Field(16, ge=1)
    fixed_size_px: tuple[int, int] | None = None
    """Rows and columns of the only input that the network takes."""
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[float, float, float] = IMAGENET_STD
    normalises_itself: bool = True
    thresholds: dict[str, float] = {}
    mass_curve: MassCurve = MassCurve()
    errors: dict[str, ErrorModel] = {}
    error_growth: tuple[tuple[float, float], ...] = ()
    """(GSD in metres, factor on the errors)."""
    cutting_height_cm: float = 0.0
    architecture: Architecture | None = None
    second_reader: SecondReader | None = None
    seen: str = ""
    """Fingerprints of the labelled pictures that it, or a model it started from, was trained on."""
    licence: str = "unstated"
    credits: tuple[str, ...] = ()

    def error_factor(self, gsd_m: Array | float) -> Array:
        gsds_m, factors = zip(*self.error_growth or [(self.gsd_m, 1.0)], strict=True)
        return np.asarray(np.interp(gsd_m, gsds_m, factors))
