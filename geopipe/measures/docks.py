"""Dock plants in grassland, and the ground that they cover."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.quantities import Quantity, count, share
from geopipe.core.records import Record, View
from geopipe.core.types import Array
from geopipe.imagery.pixels import Pixels
from geopipe.inference.blocks import Block
from geopipe.measures import withholding
from geopipe.measures.declarations import PLANTS, Layer, Points, Target
from geopipe.measures.findings import (
    BlockTally,
    Core,
    PhotoTally,
    Reading,
    StoredBlocks,
    points_within,
)
from geopipe.measures.network import ModelMeasure
from geopipe.measures.planes import at_stride, ratio, where_seen
from geopipe.measures.registry import register
from geopipe.measures.stand.peaks import find_peaks
from geopipe.measures.traits import FAINTEST_PLANT, traits

USUAL_WIDTH_M = 0.33

_LABEL = "dock"
_LEAST_DISTANCE_M = 0.17
_PLAINLY_DOCK = 0.1  # fainter doubts would add up to cover on ground that has none


class _Totals(View):
    docks: float | None = None


class _Summary(View):
    totals: _Totals = _Totals()


@register
@dataclass(frozen=True)
class Docks(ModelMeasure):
    name = "docks"
    rank = 40
    quantities = {
        "dock_cover": share("Dock cover", "brown", decimals=3),
        "docks_m2": Quantity("Dock density", "plants/m²", 0, ramp="brown", scale_power=2),
        "docks": count("Docks counted", "docks_m2"),
    }
    leads = ("docks_m2",)
    points = Points("docks", ring_m=0.2, sums={"docks": 0}, labels=(_LABEL,), noun="dock")
    layers = {PLANTS: Layer("Point", by_label={_LABEL: "#cc79a7"})}
    # Counting misses one dock in four, nearly all of which still show as some cover.
    targets = {
        "docks": Target("dock_cover", 0.1, "dock", least_share=0.05, reach=0.4, blind="crop")
    }
    mirrors_edges = False

    @property
    def sums(self) -> tuple[str, ...]:
        return ("observed_m2", "dock", "crop")

    @property
    def identity(self) -> object:
        return super().identity, self.thresholds

    def observe(self, pixels: Pixels, core: Core) -> Reading:
        card = self.model.card
        output, stride = self.infer(pixels, core)
        heat = output[0]
        radius_px = _LEAST_DISTANCE_M / card.gsd_m / stride
        faintest = min(FAINTEST_PLANT, self.thresholds[0])
        peaks = find_peaks(heat, lambda at: np.full(len(at), radius_px), faintest)
        peaks = peaks.take(peaks.in_core(core, stride))
        is_seen, is_crop = (
            pixels.valid[*(peaks.places * stride).T],
            output[2][*peaks.places.T] >= 0.5,
        )
        peaks = peaks.take(is_seen & ~is_crop)
        looks = traits(pixels.colour, output, peaks.places, stride)
        points = np.column_stack(
            [peaks.xy_px(core, stride), peaks.heights, np.ones(len(looks)), looks]
        )
        _, cover, crop = output[:, *at_stride(core, stride)]
        plain = cover * np.minimum(cover / _PLAINLY_DOCK, 1)
        return Reading(where_seen(pixels.valid[core], [plain, crop]), points.astype(np.float32))

    def tally_photo(
        self, plants: Array, size_m: tuple[float, float], seen: shapely.Geometry
    ) -> PhotoTally:
        return PhotoTally(np.full(len(plants), _LABEL), {"docks": len(plants)})

    def tally_blocks(
        self, stored: StoredBlocks, blocks: Iterable[Block], ground: shapely.Geometry | None
    ) -> Iterator[BlockTally]:
        for block in blocks:
            points = points_within(stored, block, ground)
            labels, ones = np.full(len(points), _LABEL), np.ones((len(points), 1))
            yield BlockTally(block, points[:, :2], points[:, 2], labels, ones)

    def withheld(self, sums: pd.DataFrame) -> pd.Series[str]:
        return withholding.first_of({withholding.CROP: sums["crop"] > sums["observed_m2"] / 2})

    def estimate(self, sums: pd.DataFrame) -> pd.DataFrame:
        known_m2 = sums["observed_m2"].where(self.withheld(sums).isna())
        return pd.DataFrame(
            {
                "dock_cover": ratio(sums["dock"], known_m2),
                "docks_m2": ratio(sums["docks"], known_m2),
                "docks": sums["docks"].where(known_m2 > 0),
            }
        )

    @classmethod
    def target_points(cls, layer: Callable[[str], gpd.GeoDataFrame]) -> gpd.GeoSeries:
        plants = layer(PLANTS)
        return plants.geometry[plants["label"].fillna(_LABEL).str.strip().str.lower() == _LABEL]

    @classmethod
    def findings(cls, summary: Record, area: Callable[[float], str]) -> list[str]:
        docks = _Summary.of(summary).totals.docks
        return [] if docks is None else [f"Docks counted: {docks:,.0f}."]
