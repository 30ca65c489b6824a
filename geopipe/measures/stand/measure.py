"""Plant centres, and the densities that follow from them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.quantities import Quantity, count, share
from geopipe.core.records import Record
from geopipe.core.tables import Table
from geopipe.core.types import Array
from geopipe.core.units import HA_PER_ACRE, M2_PER_FT2, M2_PER_HA
from geopipe.imagery.pixels import Pixels
from geopipe.inference.blocks import Block
from geopipe.inference.loading import shipped_model
from geopipe.inference.model import Model
from geopipe.measures import withholding
from geopipe.measures.declarations import PLANTS, Layer, Points, Setup, Target
from geopipe.measures.findings import BlockTally, Core, PhotoTally, Reading, Rescaling, StoredBlocks
from geopipe.measures.measure import Measure
from geopipe.measures.network import ModelMeasure
from geopipe.measures.planes import at_stride, ratio, where_seen
from geopipe.measures.registry import register
from geopipe.measures.stand.crops import Crop, load_crop
from geopipe.measures.stand.crowding import TWO_OF_ANY, counted_by_density, reading_pixel_m
from geopipe.measures.stand.greenness import greenness
from geopipe.measures.stand.in_mosaics import count_blocks
from geopipe.measures.stand.in_photos import count_photo
from geopipe.measures.stand.peaks import Peaks, find_peaks
from geopipe.measures.stand.replanting import replant_patches
from geopipe.measures.stand.reseeding import (
    reseeding_decision,
    reseeding_lines,
    scout_layer,
    thin_ground,
    thin_photos,
)
from geopipe.measures.stand.summary import StandSummary
from geopipe.measures.stand.tiles import POINT_SUMS
from geopipe.measures.traits import FAINTEST_PLANT, traits
from geopipe.options.mapping import SampleSettings

WIDTH_RANGE_PX = (2.0, 150.0)
"""The network gives a plant's width as a place between these, on a log scale."""

_NEAR_A_ROW_M = 0.4
_LEAST_STEPS = 5
_RADIUS_PER_WIDTH = 0.3
_POOLING_PX, _CANOPY_POOLING_PX = (31, 31), (95, 95)  # of the output
_REACH_PER_WIDTH = 0.6
_LEAST_REACH_PX = 4

_ROW_SCALE_RANGE = (0.6, 1.6)  # beyond this, the rows found are not the rows meant
_ROW_SCALE_SD = 0.02
_MOST_PLANTS_M2 = 5000


def _widths_px(weighted: Array, weight: Array, stride: int, places: Array) -> Array:
    """In the output's pixels, from the sums nearby of width times heat, and of heat."""
    narrowest_px, widest_px = WIDTH_RANGE_PX
    place_in_range = weighted[*places.T] / (weight[*places.T] + 1e-9)
    return np.asarray(narrowest_px * (widest_px / narrowest_px) ** place_in_range / stride)


def _closed_ground(
    closed: Array | None, valid: Array, shape: tuple[int, ...], stride: int
) -> Array:
    """Judged over the ground nearby that was seen, since one dense clump is not a canopy."""
    if closed is None or closed.max() <= 0.5:
        return np.zeros(shape, bool)
    seen = valid[::stride, ::stride]
    votes = np.zeros(shape, np.float32)
    votes[: seen.shape[0], : seen.shape[1]] = seen
    return np.asarray(cv2.blur(votes * (closed - np.float32(0.5)), _CANOPY_POOLING_PX) > 1e-4)


@register
@dataclass(frozen=True)
class Stand(ModelMeasure):
    crop: Crop
    row_spacing_m: float | None = None
    """The drill's, by which a photo's scale is corrected."""

    name = "stand"
    rank = 20
    quantities = {
        "plants_m2": Quantity(
            "Crop density", "plants/m²", 0, decimals=1, scale_power=2, is_sampled=True
        ),
        "plants_ft2": Quantity("Crop density", "plants/ft²", 0, follows="plants_m2"),
        "plants_ha": Quantity("Crop density", "plants/ha", 0, decimals=0, follows="plants_m2"),
        "plants_acre": Quantity("Crop density", "plants/acre", 0, decimals=0, follows="plants_m2"),
        "weeds_m2": Quantity(
            "Weed density", "plants/m²", 0, ramp="brown", decimals=1, scale_power=2
        ),
        "target_share": Quantity("Stand", "share of target", 0, follows="plants_m2"),
        "row_spacing_m": Quantity("Row spacing", "m", 0, ramp="blue", scale_power=1),
        "spacing_cv": Quantity("Unevenness in the row", "0 is even, 1 is random", 0, ramp="brown"),
        "gap_share": share("Gaps", "brown", of="row length"),
        "plants": count("Crop plants counted", "plants_m2"),
        "weeds": count("Weeds counted", "weeds_m2"),
    }
    asks = ("crop",)
    job = "Crop stand"
    leads = ("plants_m2",)
    on_bare_soil = {"plants_m2": 0}
    points = Points(
        "plants",
        ring_m=0.03,
        sums=POINT_SUMS,
        labels=("crop", "weed"),
        noun="crop plant",
        status_column="rows",
    )
    layers = {
        PLANTS: Layer("Point", by_label={"crop": "#0072b2", "weed": "#e69f00"}),
        "rows": Layer("LineString", "#009e73"),
        "gaps": Layer("LineString", "#d55e00"),
        "replant": Layer("MultiPolygon", "#d55e00", label="Thin enough to drill again"),
        "scout": Layer("Point", "#d55e00"),
    }
    targets = {"weeds": Target("weeds_m2", plant_radius_m=0.05, blind="closed_m2")}
    mirrors_edges = False

    @classmethod
    def create(cls, setup: Setup, model: Model | None) -> Measure:
        options = setup.options
        crop = load_crop(options.crop)
        crop = crop.model_copy(
            update={"target_plants_m2": options.target_stand or crop.target_plants_m2}
        )
        return cls(model or shipped_model(cls.name), setup.device, crop, options.row_spacing)

    @property
    def sums(self) -> tuple[str, ...]:
        """`counted_m2` is the ground that density is over. In a photo, that is the rows' own."""
        return ("observed_m2", "counted_m2", "closed_m2")

    @property
    def tally_identity(self) -> object:
        return self.thresholds[1], self.crop.gap_m

    @property
    def facts(self) -> dict[str, Any]:
        return {"crop": self.crop.model_dump()}

    @property
    def identity(self) -> object:
        rules = tuple(self.model.card.thresholds.items()), self.thresholds[0]
        return (
            super().identity,
            rules,
            self.model.card.gsd_m,
            self.crop.least_distance_m,
            self.crop.counted_like,
        )

    @property
    def thresholds(self) -> tuple[float, float]:
        own = self.model.card.thresholds
        least_crop = max(self.crop.least_crop_probability, own.get("crop", 0))
        return self.crop.least_confidence or own["plant"], least_crop

    @property
    def _sown(self) -> Crop:
        return self.crop.model_copy(update={"least_crop_probability": self.thresholds[1]})

    def suited_to(self, gsd_m: float, area_m2: float, is_photo: bool) -> Stand:
        if not self.crop.reads_finer:
            return self
        card = self.model.card
        card = card.model_copy(update={"gsd_m": reading_pixel_m(card, gsd_m)})
        return replace(self, model=replace(self.model, card=card))

    def _peaks(self, heat: Array, widths_px: Callable[[Array], Array], stride: int) -> Peaks:
        """Large plants must stand further apart."""
        card = self.model.card
        per_width = card.thresholds.get("radius_per_width", _RADIUS_PER_WIDTH)
        least_px = self.crop.least_distance_m / card.gsd_m / stride
        return find_peaks(
            heat,
            lambda places: np.maximum(per_width * widths_px(places), least_px),
            min(FAINTEST_PLANT, self.thresholds[0]),
        )

    def observe(self, pixels: Pixels, core: Core) -> Reading:
        card = self.model.card
        output, stride = self.infer(pixels, core)
        (heat, crop, width), named = output[:3], dict(zip(card.classes, output, strict=False))
        # Widths are pooled nearby, so that neighbours agree.
        weighted, weight = (cv2.blur(each, _POOLING_PX) for each in (width * heat, heat))
        widths_px = partial(_widths_px, weighted, weight, stride)
        peaks = self._peaks(heat, widths_px, stride)
        like = self.crop.counted_like or (card.classes[-1] if TWO_OF_ANY in card.thresholds else "")
        if (density := named.get(like)) is not None:
            reach_px = np.maximum(_REACH_PER_WIDTH * widths_px(peaks.places), _LEAST_REACH_PX)
            two = card.thresholds.get(TWO_OF_ANY) or card.thresholds.get(f"two_{like}", 1.5)
            steps = card.thresholds.get(f"one_{like}", 0), two
            peaks = counted_by_density(density, peaks, reach_px, self.thresholds[0], steps)
        peaks = peaks.take(peaks.in_core(core, stride))
        is_closed = _closed_ground(named.get("closed"), pixels.valid, heat.shape, stride)
        at_px = peaks.places * stride
        is_kept = pixels.valid[*at_px.T] & ~is_closed[*peaks.places.T]
        if "greenness" in card.thresholds:  # such a model was never shown coloured straw
            is_kept &= greenness(pixels.colour, at_px) >= card.thresholds["greenness"]
        peaks = peaks.take(is_kept)
        looks = traits(pixels.colour, output, peaks.places, stride)
        points = np.column_stack(
            [peaks.xy_px(core, stride), peaks.heights, crop[*peaks.places.T], looks]
        )
        seen, closed = where_seen(pixels.valid[core], [is_closed[at_stride(core, stride)]])
        return Reading([seen, seen, closed], points.astype(np.float32))

    def counted_m2(self, sums: Array) -> Array:
        return np.asarray(sums[0] - sums[2])

    def tally_photo(
        self, plants: Array, size_m: tuple[float, float], seen: shapely.Geometry
    ) -> PhotoTally:
        return count_photo(plants[:, :2], plants[:, 3], size_m, seen, self._sown)

    def tally_blocks(
        self, stored: StoredBlocks, blocks: Iterable[Block], ground: shapely.Geometry | None
    ) -> Iterator[BlockTally]:
        return count_blocks(stored, blocks, ground, self._sown, self.counted_m2)

    def tally_facts(
        self, statuses: Mapping[str, int], lengths_m: Mapping[str, float]
    ) -> dict[str, Any]:
        rows_m, gaps_m = (lengths_m.get(name, 0.0) for name in ("rows", "gaps"))
        return {"rows": {"tiles": dict(statuses), "row_length_m": rows_m, "gap_length_m": gaps_m}}

    def rescaling(self, sums: Mapping[str, float]) -> Rescaling:
        if not self.row_spacing_m:
            return Rescaling()
        factor = (
            sums["row_plants"] and self.row_spacing_m * sums["row_plants"] / sums["row_spacing"]
        )
        if _ROW_SCALE_RANGE[0] < factor < _ROW_SCALE_RANGE[1]:
            return Rescaling(factor, _ROW_SCALE_SD)
        return Rescaling(note="scale not corrected: no rows near the given spacing")

    def withheld(self, sums: pd.DataFrame) -> pd.Series[str]:
        return withholding.first_of(
            {withholding.CANOPY: sums["closed_m2"] > sums["observed_m2"] / 2}
        )

    def estimate(self, sums: pd.DataFrame) -> pd.DataFrame:
        open_share = (1 - ratio(sums["closed_m2"], sums["observed_m2"])).where(
            self.withheld(sums).isna()
        )
        counted_m2 = sums["counted_m2"] * open_share
        stocked_m2 = ratio(sums["stocked_m2"], sums["row_plants"]) * sums["counted_plants"]
        has_rows = sums["row_plants"] > sums["plants"] / 2
        steps = sums["steps"].where(sums["steps"] >= _LEAST_STEPS)
        mean_step_m = sums["step_m"] / steps
        step_sd_m = ((sums["step_m2"] - steps * mean_step_m**2).clip(lower=0) / (steps - 1)) ** 0.5
        return pd.DataFrame(
            {
                "plants_m2": ratio(sums["counted_plants"], counted_m2),
                "weeds_m2": ratio(sums["weeds"], sums["observed_m2"] * open_share),
                "row_spacing_m": ratio(sums["row_spacing"], sums["row_plants"]),
                "spacing_cv": step_sd_m / mean_step_m,
                "gap_share": (1 - stocked_m2 / counted_m2).clip(0, 1).where(has_rows),
                "plants": sums["plants"],
                "weeds": sums["weeds"],
            }
        ).where(open_share.notna(), axis=0)

    @classmethod
    def reconcile(cls, frame: pd.DataFrame, summary: Record) -> None:
        target_m2 = StandSummary.of(summary).crop.target_plants_m2
        factors = {
            "plants_ft2": M2_PER_FT2,
            "plants_ha": M2_PER_HA,
            "plants_acre": M2_PER_HA * HA_PER_ACRE,
        } | ({"target_share": 1 / target_m2} if target_m2 else {})
        for column, factor in factors.items():
            frame[column] = frame["plants_m2"] * factor
            frame[f"{column}_sd"] = frame["plants_m2_sd"] * factor

    @classmethod
    def read_samples(cls, table: Table, settings: SampleSettings) -> pd.DataFrame:
        counted = (
            {"plants_m2": table.numbers("plants_m2", 0, _MOST_PLANTS_M2)}
            if "plants_m2" in table
            else {}
        )
        return pd.DataFrame(counted, index=table.cells.index)

    @classmethod
    def flags(cls, frame: pd.DataFrame, summary: Record) -> dict[str, pd.Series[bool]]:
        seeds_m2 = StandSummary.of(summary).settings.seeding_rate_m2
        return {"over_seeding_rate": frame["plants_m2"] > seeds_m2} if seeds_m2 else {}

    @classmethod
    def ground_totals(cls, cells: gpd.GeoDataFrame, summary: Record) -> dict[str, Any]:
        return thin_ground(cells, StandSummary.of(summary))

    @classmethod
    def photo_totals(cls, photos: gpd.GeoDataFrame, summary: Record) -> dict[str, Any]:
        rows = {"rows": photos["rows"].value_counts().to_dict()} if "rows" in photos else {}
        return rows | thin_photos(photos, StandSummary.of(summary))

    @classmethod
    def derived_layers(
        cls, cells: gpd.GeoDataFrame | None, summary: Record
    ) -> dict[str, gpd.GeoDataFrame]:
        found = StandSummary.of(summary)
        is_decided = cells is not None and found.crop.reseed_below_plants_m2
        return scout_layer(found) | (
            {"replant": replant_patches(cells, found)} if is_decided else {}
        )

    @classmethod
    def target_points(cls, layer: Callable[[str], gpd.GeoDataFrame]) -> gpd.GeoSeries:
        """Where no rows were found a weed passes for crop, so every plant there is one."""
        plants, rows = layer(PLANTS), layer("rows")
        is_spared = np.zeros(len(plants), bool)
        is_spared[rows.sindex.query(plants.geometry, "dwithin", distance=_NEAR_A_ROW_M)[0]] = True
        return plants.geometry[~(is_spared & plants["label"].str.strip().str.lower().eq("crop"))]

    @classmethod
    def findings(cls, summary: Record, area: Callable[[float], str]) -> list[str]:
        return reseeding_lines(StandSummary.of(summary), area)

    @classmethod
    def decision(
        cls, summary: Record, area: Callable[[float], str], amount: Callable[[str, float], str]
    ) -> list[str]:
        return reseeding_decision(StandSummary.of(summary), area, partial(amount, "plants_m2"))

    @classmethod
    def marks(cls, summary: Record) -> dict[str, tuple[float, ...]]:
        crop = StandSummary.of(summary).crop
        return {
            "plants_m2": tuple(filter(None, (crop.reseed_below_plants_m2, crop.target_plants_m2)))
        }

    @classmethod
    def remarks(cls, summary: Record) -> list[str]:
        found = StandSummary.of(summary)
        return [
            f"Rows: {', '.join(f'{status} in {number} {place}' for status, number in counts.items())}."
            for place, counts in (("tiles", found.rows.tiles), ("photos", found.photos.rows))
            if counts
        ]
