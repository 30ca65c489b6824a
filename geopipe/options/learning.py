"""The options of `train`, `evaluate`, `simulate` and `demo`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from geopipe.options.declaring import (
    Flag,
    Location,
    Maybe,
    MaybeFile,
    MaybePair,
    NameOrFile,
    Numbers,
    Option,
    Options,
    Plain,
    option,
)
from geopipe.options.shared import CROP_PRESET, GSD_MM, Hardware, Watched


class Learning(Watched, group="Data and training"):
    data: MaybeFile = option(
        "Labelled pictures, or the folder that a recipe's paths start from.", "PATH", default=None
    )
    gsd_mm: MaybePair = GSD_MM
    box_order: Maybe[Literal["xy", "yx"]] = option(
        "Of USask boxes, where the pictures cannot tell.", default=None
    )
    folds: Maybe[int] = option(
        "Cross-validate, keeping each group of pictures in one fold.", "N", default=None, ge=0
    )
    steps: Maybe[int] = option("Instead of the recipe's.", "N", default=None, gt=0)
    seed: Maybe[int] = option("Instead of the recipe's.", "N", default=None, ge=0)
    encoder: Maybe[str] = option("Instead of the recipe's.", "NAME", default=None)


class TrainOptions(Learning):
    recipe: NameOrFile = option(
        "A shipped model's name, a model's folder or a recipe.", "MODEL_OR_RECIPE", kw_only=False
    )
    output: Location = option("Where the model goes. Running again resumes.", "DIR", kw_only=False)


class EvaluateOptions(Learning, Hardware):
    model: NameOrFile = option(
        "A shipped model's name, a model's folder or a recipe.", "MODEL_OR_RECIPE", kw_only=False
    )
    output: MaybeFile = option(
        "Also write the scores, predictions and plots here.", "DIR", default=None, kw_only=False
    )
    only: Maybe[str] = option("Score the pictures whose names match.", "PATTERN", default=None)
    skip: Maybe[str] = option("Leave out those whose names match.", "PATTERN", default=None)
    crop: NameOrFile = CROP_PRESET
    radius_cm: Plain[float] = option(
        "Within which a plant is found.", "CM", default=2.5, gt=0, le=100
    )
    degrade_mm: Numbers = option("Also score as if taken at these GSDs.", "X,...", default=(), gt=0)
    with_readings: Flag = option(
        "Let the biomass model use the table's NDVI and height.", default=False
    )


class SimulatedSward(Options, group="Swards"):
    clover_share: Maybe[float] = option("Of the clover and grass plants.", "FRACTION", default=None)
    weed_share: Maybe[float] = option("Of all plants.", "FRACTION", default=None)
    flowers: Maybe[bool] = option("Whether the clover is in flower.", default=None)


class SimulatedStand(Options, group="Stands"):
    crop: Maybe[Literal["canola", "soybean", "maize", "beet", "cereal"]] = option(
        "What is sown.", default=None
    )
    row_spacing: Maybe[float] = option("Between the rows.", "METRES", default=None, ge=0.1, le=1.5)
    weeds_m2: Maybe[float] = option(
        "Weeds among the crop.", "PLANTS_PER_M2", default=None, ge=0, le=200
    )
    curved: Maybe[bool] = option("Whether the rows bend.", "straight", default=None)


class SimulateOptions(SimulatedSward, SimulatedStand, Watched):
    kind: Plain[Literal["sward", "field", "cart", "stand", "stand-field"]] = option(
        "What to draw.", kw_only=False
    )
    output: Location = option("Where the imagery and its truth go.", "DIR", kw_only=False)
    seed: Plain[int] = option("Another gives other pictures.", "N", default=0, ge=0)
    count: Maybe[int] = option("Pictures or photos.", "N", default=None, gt=0, le=100_000)
    gsd_mm: Maybe[float] = option(
        "By default 1, or 4 for stands.", "MM", default=None, ge=0.2, le=50
    )
    size_px: Option[str | int | Sequence[int], tuple[float, float]] = option(
        "Of a picture.", "W[,H]", default=(512, 512), is_size=True, gt=0
    )
    size_m: MaybePair = option("Of a field.", "W[,H]", default=None, is_size=True, gt=0)
    cutouts: MaybeFile = option(
        "RGBA plants; folders named clover or grass are those, and others weeds.",
        "DIR",
        default=None,
    )
    soil: MaybeFile = option("Photos of bare soil.", "DIR", default=None)
    plants_m2: Maybe[float] = option(
        "From 10 to 3000 (full cover) in a sward, or the crop's density.",
        "PLANTS_PER_M2",
        default=None,
        ge=0,
    )


class DemoOptions(Watched):
    output: Location = option(
        "Where the field and its results go.", "DIR", default=Path("geopipe-demo"), kw_only=False
    )
