"""Dry matter, quadrat by quadrat."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from PIL import Image

from geopipe.core.types import Array
from geopipe.imagery.pixels import Pixels
from geopipe.inference.blocks import Tiling
from geopipe.inference.card import QUADRAT_M, Card
from geopipe.inference.engine import load_engine
from geopipe.inference.model import HEAD_FILE
from geopipe.measures.clover import Clover
from geopipe.measures.mass_head import PARTS, READING_SETS, MassHead, parts_from_roots
from geopipe.measures.measure import Core, ModelMeasure, Reading, ratio, where_seen

_OVERSAMPLING = 2  # read finer than the network's input, which is resampled once more
_LEAST_SEEN_SHARE = 0.7
_LEAST_SIDE_M = 0.1
_UNSEEN_GREEN_KG_HA = 200  # more than this could not hide on ground that shows no leaf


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
    """An embedding hardly notices colour, so the clover network checks that this is pasture."""

    @property
    def identity(self) -> object:
        return super().identity, self.lookout.identity

    @cached_property
    def head(self) -> MassHead:
        return MassHead.load(self.model.weights.with_name(HEAD_FILE))

    @property
    def sums(self) -> tuple[str, ...]:
        return ("observed_m2", "familiar_m2", *PARTS)

    def tiling(self, native_pixel_m: float, sampled: bool) -> Tiling:
        return quadrat_tiling(self.model.card)

    def _looks_right(self, picture: Array, green_kg_ha: float) -> bool:
        whole = Pixels(np.ones(picture.shape[:2], bool), picture)
        planes = self.lookout.observe(
            whole, (slice(0, len(picture)), slice(0, picture.shape[1]))
        ).planes
        sums = pd.DataFrame([[plane.mean() for plane in planes]], columns=list(self.lookout.sums))
        is_ground, has_leaves = (
            self.lookout.estimate(sums).loc[0, ["soil_cover", "clover_fraction"]].notna()
        )
        return bool(is_ground and (has_leaves or green_kg_ha < _UNSEEN_GREEN_KG_HA))

    def observe(self, pixels: Pixels, core: Core, with_classes: bool = False) -> Reading:
        pixels = pixels.part(*core)
        values = np.zeros(len(self.sums))
        picture = quadrat_picture(pixels, self.model.card)
        if picture is not None:
            embedding = load_engine(self.model, self.device)(picture)[None]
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
            values[0] = 1
            parts_kg_ha = parts_from_roots(self.head.roots(embedding, readings))[0]
            is_near = self.head.distance(embedding)[0] <= self.head.familiar_distance
            if is_near and self._looks_right(picture, parts_kg_ha[:2].sum()):
                values[1:] = 1, *parts_kg_ha
        (seen,) = where_seen(pixels.valid, [])
        return Reading([seen * np.float32(value) for value in values])

    def estimate(self, sums: pd.DataFrame) -> pd.DataFrame:
        familiar_m2 = sums["familiar_m2"].where(sums["familiar_m2"] >= 0.49 * sums["observed_m2"])
        clover, grass, dead = (ratio(sums[part], familiar_m2) for part in PARTS)
        masses = {
            "total": clover + grass + dead,
            "green": clover + grass,
            "clover": clover,
            "grass": grass,
            "dead": dead,
        }
        return pd.DataFrame({f"dm_{name}_kg_ha": mass for name, mass in masses.items()})
