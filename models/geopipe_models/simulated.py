"""A recipe's simulated pictures, each drawn once and then kept."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any

import cv2
import numpy as np

from geopipe.core.types import Array
from geopipe.imagery.photo import rescale
from geopipe.inference.workers import in_order
from geopipe_models.recipe import Simulator, Sown
from geopipe_models.workspace import Workspace, digest
from geopipe_sim.cutouts import Materials, load_materials
from geopipe_sim.docks import Dock, draw_dock
from geopipe_sim.stand import StandSpec, photograph_stand, plant_stand
from geopipe_sim.stand_variety import draw_canopy, varied_stand
from geopipe_sim.sward import Picture, SwardSpec, draw_sward

_STAND_SIDE_PX = 192
_DOCKS = 600
_HARSH_SHARE = 0.75
_STANDS_PER_CANOPY = 40


@dataclass(frozen=True)
class Simulation:
    settings: Simulator
    gsd_m: float
    """The model's."""
    seed: int
    space: Workspace

    @cached_property
    def _materials(self) -> Materials:
        return load_materials(
            map(self.space.resolve, self.settings.cutouts),
            *(
                folder and self.space.resolve(folder)
                for folder in (self.settings.soil, self.settings.thatch)
            ),
        )

    def _drawn(
        self, count: int, draw: Callable[[np.random.Generator], Mapping[str, Any]], *what: object
    ) -> list[dict[str, Array]]:
        materials = self.settings.model_dump(
            mode="json", include={"cutouts", "soil", "thatch"}, exclude_none=True
        )
        kind = f"simulated-{digest(materials, self.seed, *what)}"

        def remembered(index: int) -> dict[str, Array]:
            rng = np.random.default_rng([self.seed, index])
            return self.space.remember(kind, f"{index:05d}", partial(draw, rng))

        return list(in_order(remembered, range(count), self.space.progress, "Simulating"))

    @property
    def sward_gsd_m(self) -> float:
        return self.settings.gsd_mm / 1000 if self.settings.gsd_mm else self.gsd_m

    def swards(self, weed_share: float | None = None) -> list[Picture]:
        """At `sward_gsd_m`."""
        spec = SwardSpec(
            (self.settings.side_px,) * 2,
            self.settings.gsd_mm or 1000 * self.gsd_m,
            weed_share=weed_share,
            cutout_share=self.settings.cutout_share,
        )
        drawn = self._drawn(
            self.settings.pictures, lambda rng: asdict(draw_sward(rng, spec, self._materials)), spec
        )
        return [
            Picture(each["rgb"], each["mask"], float(each["clover_leaf_share"])) for each in drawn
        ]

    def at_model_scale(self, sward: Picture) -> tuple[Array, Array]:
        """Its RGB and its mask."""
        size_px = (round(len(sward.rgb) * self.sward_gsd_m / self.gsd_m),) * 2
        mask = cv2.resize(sward.mask, size_px, interpolation=cv2.INTER_NEAREST_EXACT)
        return rescale(sward.rgb, size_px), mask

    def _stand(
        self,
        rng: np.random.Generator,
        spec: StandSpec,
        side_px: int,
        gsd_mm: float,
        is_aimed: bool,
    ) -> dict[str, Array]:
        side_mm = side_px * gsd_mm
        # A small window would mostly fall between the rows.
        ground_mm = max(side_mm, 1000) if is_aimed else side_mm
        planting = plant_stand(rng, spec, (ground_mm,) * 2, self._materials)
        corner_mm = np.zeros(2)
        if ground_mm > side_mm and planting.is_crop.any():
            corner_mm = rng.choice(planting.centres_mm[planting.is_crop]) - side_mm / 2
        corner = (corner_mm[0], corner_mm[1])
        return {
            "rgb": photograph_stand(rng, planting, corner, (side_px,) * 2, gsd_mm, self._materials),
            "centres_px": (planting.centres_mm - corner_mm) / gsd_mm,
            "is_crop": planting.is_crop,
            "width_px": planting.width_mm / gsd_mm,
        }

    def stands(self) -> list[dict[str, Array]]:
        """Each has `rgb`, and its plants' `centres_px`, `is_crop` and `width_px`, and its `crop`."""

        def draw(rng: np.random.Generator) -> dict[str, Array]:
            spec, scale = varied_stand(rng, is_harsh=rng.random() < _HARSH_SHARE)
            stand = self._stand(rng, spec, self.settings.side_px, 1000 * self.gsd_m * scale, False)
            return stand | {"crop": np.array(spec.crop)}

        return self._drawn(
            self.settings.pictures, draw, "stands", self.settings.side_px, self.gsd_m
        )

    def sown(self, sown: Sown) -> list[dict[str, Array]]:
        """Like `stands`."""

        def draw(rng: np.random.Generator) -> dict[str, Array]:
            ranges = (sown.plants_m2, sown.breadth, sown.leaning, sown.scale)
            plants_m2, breadth, leaning, scale = (rng.uniform(*each) for each in ranges)
            spec = StandSpec(
                sown.crop,
                plants_m2=plants_m2,
                is_harsh=rng.random() < _HARSH_SHARE,
                breadth=breadth,
                leaning=leaning,
            )
            stand = self._stand(rng, spec, self.settings.side_px, 1000 * self.gsd_m * scale, False)
            return stand | {"crop": np.array(sown.crop)}

        what = sown.model_dump(exclude={"pictures", "per_step"})
        return self._drawn(sown.pictures, draw, what, self.settings.side_px, self.gsd_m)

    def canopies(self) -> list[Array]:
        """Crops that have grown together."""

        def draw(rng: np.random.Generator) -> dict[str, Array]:
            rgb = draw_canopy(rng, self.settings.side_px, 1000 * self.gsd_m, self._materials)
            return {"rgb": rgb}

        count = self.settings.pictures // _STANDS_PER_CANOPY
        drawn = self._drawn(count, draw, "canopies", self.settings.side_px, self.gsd_m)
        return [each["rgb"] for each in drawn]

    def crops(self) -> list[dict[str, Array]]:
        """Small stands, for a clover model to tell from pasture."""
        view = (StandSpec(weeds_m2=0), _STAND_SIDE_PX, 1000 * self.gsd_m, True)
        return self._drawn(self.settings.stands, lambda rng: self._stand(rng, *view), *view)

    def docks(self) -> list[Dock]:
        drawn = self._drawn(
            min(_DOCKS, self.settings.pictures),
            lambda rng: asdict(draw_dock(rng, 1000 * self.gsd_m, self._materials)),
            "docks",
            self.gsd_m,
        )
        return [Dock(**each) for each in drawn]
