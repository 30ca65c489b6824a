"""A recipe's simulated pictures."""

from dataclasses import asdict
from functools import cache, partial

import numpy as np

from geopipe.core.types import Array
from geopipe.inference.card import Card
from geopipe.inference.workers import in_order
from geopipe_models.recipe import Simulator
from geopipe_models.workspace import Workspace, digest
from geopipe_sim.cutouts import Materials, load_materials
from geopipe_sim.stand import StandSpec, photograph_stand, plant_stand
from geopipe_sim.sward import SwardSpec, draw_sward


def simulated_key(simulator: Simulator | None, card: Card, seed: int) -> str:
    return digest(
        simulator and simulator.model_dump(mode="json", exclude={"pictures"}),
        card.task,
        card.gsd_m,
        seed,
    )


def simulated_pictures(
    simulator: Simulator, card: Card, seed: int, space: Workspace
) -> list[dict[str, Array]]:
    """Each has `rgb`, and a `mask` or the plants' centres."""
    gsd_mm, shape = card.gsd_m * 1000, (simulator.side_px, simulator.side_px)

    @cache
    def materials() -> Materials:
        return load_materials(
            map(space.resolve, simulator.cutouts),
            space.resolve(simulator.soil) if simulator.soil else None,
        )

    def draw(index: int) -> dict[str, Array]:
        rng = np.random.default_rng([seed, index])
        if card.task == "clover":
            return asdict(
                draw_sward(
                    rng, SwardSpec(shape, gsd_mm, cutout_share=simulator.cutout_share), materials()
                )
            )
        planting = plant_stand(rng, StandSpec(), (shape[0] * gsd_mm,) * 2, materials())
        return {
            "rgb": photograph_stand(rng, planting, (0, 0), shape, gsd_mm, materials()),
            "centres_px": planting.centres_mm / gsd_mm,
            "is_crop": planting.is_crop,
            "width_px": planting.width_mm / gsd_mm,
        }

    kind = f"simulated-{simulated_key(simulator, card, seed)}"

    def remembered(index: int) -> dict[str, Array]:
        return space.remember(kind, f"{index:05d}", partial(draw, index))

    return list(in_order(remembered, range(simulator.pictures), space.progress, "Simulating"))
