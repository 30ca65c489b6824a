"""Dry matter, quadrat by quadrat."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from PIL import Image

from geopipe.core.types import Array
from geopipe.imagery.photo import as_pixels
from geopipe.imagery.pixels import Pixels
from geopipe.inference.blocks import Tiling
from geopipe.inference.card import QUADRAT_M, Card
from geopipe.inference.engine import load_engine
from geopipe.inference.model import HEAD_FILE
from geopipe.measures import withholding
from geopipe.measures.clover import Clover
from geopipe.measures.mass_head import PARTS, READING_SETS, MassHead, parts_from_roots
from geopipe.measures.measure import Core, ModelMeasure, Reading, ratio, where_seen

_OVERSAMPLING = 2  # read finer than the network's input, which is resampled once more
_LEAST_SEEN_SHARE = 0.7
_LEAST_SIDE_M = 0.1
_LEAST_THATCH_KG_HA = 600
_REASONS = (
    withholding.CROP,
    withholding.NOT_GROUND,
    withholding.WRONG_SCALE,
    withholding.UNFAMILIAR,
)


def quadrat_tiling(card: Card) -> Tiling:
    pixel_m = card.gsd_m / _OVERSAMPLING
    return Tiling(
        pixel_m, (round(QUADRAT_M[1] / pixel_m), round(QUADRAT_M[0] / pixel_m)), is_quadrat=True
    )


def quadrat_picture(pixels: Pixels, card: Card) -> Array | None:
    """The network's input. Less ground than a quadrat is mirrored to fill one, keeping its scale."""
    tiling = quadrat_tiling(card)
    rows, columns = (np.flatnonzero(pixels.valid.any(axis=axis)) for axis in (1, 0))
    if min(len(rows), len(columns)) * tiling.pixel_m < _LEAST_SIDE_M:
        return None
    seen = pixels.part(slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1))
    if seen.valid.mean() < _LEAST_SEEN_SHARE:
        return None
    rgb = (
        np.where(seen.valid[..., None], seen.colour, seen.colour[::-1, ::-1])
        if not seen.valid.all()
        else seen.colour
    )
    if rgb.shape[0] > tiling.block_px[0]:
        rgb = np.rot90(rgb)
    missing = [(0, want - has) for want, has in zip(tiling.block_px, rgb.shape, strict=False)]
    whole = np.pad(rgb, [*missing, (0, 0)], mode="symmetric")
    assert card.fixed_size_px is not None
    return np.asarray(
        Image.fromarray(whole).resize(card.fixed_size_px[::-1], Image.Resampling.BICUBIC)
    )


@dataclass(frozen=True)
class Biomass(ModelMeasure):
    lookout: Clover
    """An embedding hardly notices colour or scale, so a clover network checks that this is pasture."""
    takes_ndvi_alone: bool = True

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

    def suited_to(self, gsd_m: float, area_m2: float, is_photo: bool) -> "Biomass":
        """A camera's NDVI is not on the scale of training, so it only goes with a height that was given."""
        lookout = self.lookout.suited_to(gsd_m, QUADRAT_M[0] * QUADRAT_M[1], is_photo=True)
        return replace(self, lookout=lookout.first_reader(), takes_ndvi_alone=is_photo)

    def _scene(self, picture: Array) -> str | None:
        """Why the lookout would withhold the quadrat, if it would."""
        width_px, height_px = (
            round(side_m / self.lookout.model.card.gsd_m) for side_m in QUADRAT_M
        )
        whole = (slice(0, height_px), slice(0, width_px))
        planes = self.lookout.observe(as_pixels(picture, (width_px, height_px)), whole).planes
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

    def observe(self, pixels: Pixels, core: Core, with_classes: bool = False) -> Reading:
        pixels = pixels.part(*core)
        found: dict[str, float] = {}
        look = None
        if (picture := quadrat_picture(pixels, self.model.card)) is not None:
            found, look = self._weigh(picture, pixels)
            found["observed_m2"] = 1
        (seen,) = where_seen(pixels.valid, [])
        return Reading([seen * np.float32(found.get(name, 0)) for name in self.sums], look=look)

    def withheld(self, sums: pd.DataFrame) -> "pd.Series[str]":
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
