"""`geopipe simulate`."""

from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import Field

from geopipe.core.folder import open_output
from geopipe.core.settings import Settings, Size
from geopipe.core.types import Progress, SomePath, no_progress


class SimulateOptions(Settings):
    kind: Literal["sward", "field", "cart", "stand", "stand-field"]
    seed: int = Field(0, ge=0)
    count: int | None = Field(None, gt=0, le=100_000)
    gsd_mm: float | None = Field(None, ge=0.2, le=50)
    size_px: Size = (512, 512)
    size_m: Size | None = None
    cutouts: Path | None = None
    soil: Path | None = None
    plants_m2: float | None = Field(None, ge=0)
    clover_share: float | None = None
    weed_share: float | None = None
    flowers: bool | None = None
    crop: Literal["canola", "soybean", "maize", "beet", "cereal"] | None = None
    row_spacing_m: float | None = Field(None, ge=0.1, le=1.5, alias="row_spacing")
    weeds_m2: float | None = Field(None, ge=0, le=200)
    curved: bool | None = None


def simulate(
    kind: str, output: SomePath, *, progress: Progress = no_progress, **options: Any
) -> pd.DataFrame:
    """Draw imagery with exact truth into `output`. Returns the table that it writes as `truth.csv`."""
    from geopipe_sim import clover_field, datasets
    from geopipe_sim.cutouts import load_materials
    from geopipe_sim.stand import StandSpec
    from geopipe_sim.sward import SwardSpec

    given = SimulateOptions.checked(options | {"kind": kind})
    materials = load_materials([given.cutouts] if given.cutouts else [], given.soil)
    shape = (round(given.size_px[1]), round(given.size_px[0]))
    is_stand = given.kind.startswith("stand")
    gsd_mm = given.gsd_mm or (4.0 if is_stand else 1.0)
    if is_stand:
        stand = StandSpec(
            given.crop,
            given.row_spacing_m and 1000 * given.row_spacing_m,
            given.plants_m2,
            given.weeds_m2,
            given.curved,
        )
    else:
        sward = SwardSpec(
            shape, gsd_mm, given.clover_share, given.weed_share, given.plants_m2, given.flowers
        )
    with open_output(Path(output), "simulate") as folder:
        job = datasets.Job(folder.staging, given.seed, materials, progress)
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
