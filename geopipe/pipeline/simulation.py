"""`geopipe simulate`."""

import pandas as pd

from geopipe.core.folder import open_output
from geopipe.options.learning import SimulateOptions


def draw_imagery(given: SimulateOptions) -> pd.DataFrame:
    from geopipe_sim import clover_field, datasets
    from geopipe_sim.cutouts import load_materials
    from geopipe_sim.stand import StandSpec
    from geopipe_sim.sward import SwardSpec

    materials = load_materials([given.cutouts] if given.cutouts else [], given.soil)
    shape = (round(given.size_px[1]), round(given.size_px[0]))
    is_stand = given.kind.startswith("stand")
    gsd_mm = given.gsd_mm or (4.0 if is_stand else 1.0)
    if is_stand:
        stand = StandSpec(
            given.crop,
            given.row_spacing and 1000 * given.row_spacing,
            given.plants_m2,
            given.weeds_m2,
            given.curved,
        )
    else:
        sward = SwardSpec(
            shape, gsd_mm, given.clover_share, given.weed_share, given.plants_m2, given.flowers
        )
    with open_output(given.output, "simulate") as folder:
        job = datasets.Job(folder.staging, given.seed, materials, given.progress)
        if given.kind == "sward":
            truth = datasets.write_swards(job, sward, given.count or 10)
        elif given.kind == "field":
            truth = clover_field.write_orthomosaic(job, sward, given.size_m or (10, 6))
        elif given.kind == "cart":
            truth = clover_field.write_cart_run(
                job, sward, given.size_m or (220, 140), given.count or 150
            )
        elif given.kind == "stand":
            truth = datasets.write_stands(job, stand, shape, gsd_mm, given.count or 10)
        else:
            truth = datasets.write_stand_field(job, stand, given.size_m or (12, 8), gsd_mm)
        truth.to_csv(folder.staging / "truth.csv", index=False)
        folder.publish()
    return truth
