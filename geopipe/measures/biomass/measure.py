"""Dry matter, quadrat by quadrat."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geopipe.core.quantities import Quantity
from geopipe.core.records import Record, View
from geopipe.core.tables import Aliases, Table
from geopipe.core.types import Array
from geopipe.core.units import M2_PER_HA
from geopipe.imagery.photo import as_pixels
from geopipe.imagery.pixels import Pixels
from geopipe.inference.blocks import Tiling
from geopipe.inference.card import QUADRAT_M, Card
from geopipe.inference.engine import load_engine
from geopipe.inference.loading import shipped_model
from geopipe.inference.model import HEAD_FILE, Model
from geopipe.measures import withholding
from geopipe.measures.biomass.cuts import FRESH_COLUMNS, MASS_COLUMNS, PLATE_COLUMNS, read_cuts
from geopipe.measures.biomass.head import PARTS, READING_SETS, MassHead, parts_from_roots
from geopipe.measures.biomass.parts import rebuild_masses, reconcile_masses
from geopipe.measures.biomass.quadrats import quadrat_picture, quadrat_tiling
from geopipe.measures.clover.measure import Clover
from geopipe.measures.declarations import FEED_MASS, Needs, Setup
from geopipe.measures.findings import Core, Reading
from geopipe.measures.measure import Measure
from geopipe.measures.network import ModelMeasure
from geopipe.measures.planes import ratio, where_seen
from geopipe.measures.registry import register
from geopipe.options.mapping import SampleSettings

_LEAST_THATCH_KG_HA = 600
_REASONS = (
    withholding.CROP,
    withholding.NOT_GROUND,
    withholding.WRONG_SCALE,
    withholding.UNFAMILIAR,
)


def _mass(label: str, ramp: str = "green", **more: Any) -> Quantity:
    # One dressing grows about 300 kg DM/ha.
    return Quantity(
        label,
        "kg DM/ha",
        0,
        ramp=ramp,
        decimals=0,
        scale_power=1,
        small_error=150,
        is_cut=True,
        **more,
    )


class _Summary(View):
    cutting_height_cm: float | None = None


@register
@dataclass(frozen=True)
class Biomass(ModelMeasure):
    lookout: Clover
    """An embedding hardly notices colour or scale, so a clover network checks that this is pasture."""
    takes_ndvi_alone: bool = True

    name = "biomass"
    rank = 30
    quantities = {
        "dm_total_kg_ha": _mass("Total dry matter", is_sampled=True),
        "dm_green_kg_ha": _mass("Green dry matter", is_sampled=True),
        "dm_clover_kg_ha": _mass(
            "Clover dry matter", is_sampled=True, gives_way_to="clover_fraction"
        ),
        "dm_grass_kg_ha": _mass("Grass and weed dry matter"),
        "dm_dead_kg_ha": _mass("Dead dry matter", "brown"),
    }
    job = "Pasture survey"
    leads = (FEED_MASS,)
    on_bare_soil = {"dm_green_kg_ha": 0}

    @classmethod
    def create(cls, setup: Setup, model: Model | None) -> Measure:
        return cls(model or shipped_model(cls.name), setup.device, Clover.create(setup, None))

    @classmethod
    def _needs_of(cls, card: Card) -> Needs:
        return replace(super()._needs_of(card), takes_layers=True)

    @property
    def facts(self) -> dict[str, Any]:
        return {"cutting_height_cm": self.model.card.cutting_height_cm}

    @property
    def identity(self) -> object:
        return super().identity, self.lookout.identity, self.takes_ndvi_alone

    @cached_property
    def head(self) -> MassHead:
        return MassHead.load(self.model.weights.with_name(HEAD_FILE))

    @property
    def sums(self) -> tuple[str, ...]:
        return ("observed_m2", "familiar_m2", "bare_m2", *PARTS, *_REASONS)

    def tiling(self, native_pixel_m: float, sampled: bool) -> Tiling:
        return quadrat_tiling(self.model.card)

    def suited_to(self, gsd_m: float, area_m2: float, is_photo: bool) -> Biomass:
        """A camera's NDVI is not on the scale of training, so it only goes with a height that was given."""
        lookout = self.lookout.suited_to(gsd_m, QUADRAT_M[0] * QUADRAT_M[1], is_photo=True)
        return replace(self, lookout=lookout.first_reader(), takes_ndvi_alone=is_photo)

    def _scene(self, picture: Array) -> str | None:
        """Why the lookout would withhold the quadrat, if it would."""
        pixel_m = self.lookout.model.card.gsd_m
        width_px, height_px = (round(side_m / pixel_m) for side_m in QUADRAT_M)
        whole = (slice(0, height_px), slice(0, width_px))
        planes = self.lookout.observe(
            as_pixels(picture, (width_px, height_px), pixel_m), whole
        ).planes
        sums = pd.DataFrame([[plane.mean() for plane in planes]], columns=list(self.lookout.sums))
        reason: str | None = self.lookout.withheld(sums).iloc[0]
        return reason

    def _readings(self, pixels: Pixels) -> dict[str, Array]:
        layers = {
            name: pixels.layers[name][pixels.valid]
            for name in READING_SETS[-1]
            if name in pixels.layers
        }
        readings = {
            name: np.nanmean(layer, keepdims=True)
            for name, layer in layers.items()
            if np.isfinite(layer).mean() > 0.5
        }
        return readings if self.takes_ndvi_alone or "height_cm" in readings else {}

    def _weigh(self, picture: Array, pixels: Pixels) -> tuple[dict[str, float], Array | None]:
        """The quadrat's sums for each square metre, and its look if it is a sward."""
        scene = self._scene(picture)
        if scene in _REASONS:
            return {str(scene): 1}, None
        embedding = load_engine(self.model, self.device)(picture)[None]
        parts_kg_ha = dict(
            zip(
                PARTS,
                parts_from_roots(self.head.roots(embedding, self._readings(pixels)))[0],
                strict=True,
            )
        )
        is_familiar = self.head.distance(embedding)[0] <= self.head.familiar_distance
        if scene == withholding.BARE:  # soil, unless it is plainly thatch
            is_thatch = is_familiar and parts_kg_ha["dead"] > _LEAST_THATCH_KG_HA
            return {"familiar_m2": 1, "bare_m2": 1, "dead": parts_kg_ha["dead"] * is_thatch}, None
        if not is_familiar:
            return {withholding.UNFAMILIAR: 1}, None
        return {"familiar_m2": 1, **parts_kg_ha}, self.head.standard(embedding)[0]

    def observe(self, pixels: Pixels, core: Core) -> Reading:
        pixels = pixels.part(*core)
        found: dict[str, float] = {}
        look = None
        if (picture := quadrat_picture(pixels, self.model.card)) is not None:
            found, look = self._weigh(picture, pixels)
            found["observed_m2"] = 1
        (seen,) = where_seen(pixels.valid, [])
        return Reading([seen * np.float32(found.get(name, 0)) for name in self.sums], look=look)

    def withheld(self, sums: pd.DataFrame) -> pd.Series[str]:
        """Bare ground lies between the rows of a crop too, so it has no say."""
        strange_m2 = sums[list(_REASONS)]
        is_strange = strange_m2.sum(axis=1) > 1.02 * (sums["familiar_m2"] - sums["bare_m2"]).clip(
            lower=0
        )
        most_m2 = strange_m2.max(axis=1)
        return withholding.first_of(
            {name: is_strange & (strange_m2[name] == most_m2) for name in _REASONS}
        )

    def estimate(self, sums: pd.DataFrame) -> pd.DataFrame:
        familiar_m2 = sums["familiar_m2"].where(self.withheld(sums).isna())
        clover, grass, dead = (ratio(sums[part], familiar_m2) for part in PARTS)
        masses = {
            "total": clover + grass + dead,
            "green": clover + grass,
            "clover": clover,
            "grass": grass,
            "dead": dead,
        }
        return pd.DataFrame({f"dm_{name}_kg_ha": mass for name, mass in masses.items()})

    @classmethod
    def reconcile(cls, frame: pd.DataFrame, summary: Record) -> None:
        reconcile_masses(frame)

    @classmethod
    def sample_columns(cls) -> Aliases:
        return MASS_COLUMNS | FRESH_COLUMNS | PLATE_COLUMNS

    @classmethod
    def read_samples(cls, table: Table, settings: SampleSettings) -> pd.DataFrame:
        return read_cuts(table, settings)

    @classmethod
    def follow_calibration(cls, frame: pd.DataFrame, raw: pd.DataFrame, fitted: set[str]) -> None:
        rebuild_masses(frame, raw, fitted)

    @classmethod
    def ground_totals(cls, cells: gpd.GeoDataFrame, summary: Record) -> dict[str, Any]:
        return {"dm_total_kg": (cells["dm_total_kg_ha"] * cells.area / M2_PER_HA).sum(min_count=1)}

    @classmethod
    def remarks(cls, summary: Record) -> list[str]:
        height_cm = _Summary.of(summary).cutting_height_cm
        return [] if height_cm is None else [f"Dry matter is as cut at {height_cm:g} cm."]
