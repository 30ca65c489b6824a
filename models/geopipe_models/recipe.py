"""Everything that decides a model, as one TOML file."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, model_validator

from geopipe.core.settings import Settings, Size, find_preset

TUNING = Path(__file__).parent / "tuning"


class Simulator(Settings):
    pictures: int = Field(gt=0, le=100_000)
    side_px: int = Field(256, ge=64, le=1024)
    gsd_mm: float | None = Field(None, gt=0)
    """Draw swards at this pixel size, and average them down to the model's."""
    stands: int = Field(0, ge=0, le=100_000)
    """Pictures of sown crops, which a clover model learns to withhold."""
    cutouts: tuple[Path, ...] = ()
    cutout_share: float = Field(0.4, ge=0, le=1)
    soil: Path | None = None
    thatch: Path | None = None
    """Close photos of pasture, from which stands get dead grass."""


class Source(Settings):
    """Real pictures. Paths are relative to the folder given with `--data`."""

    path: Path = Path()
    gsd_mm: Size | None = None
    per_step: int = Field(4, gt=0, le=256)
    hold_out: str | None = None
    """A regular expression for names that are never trained on."""
    crop: str = ""
    """Of a stand. Without it, the pictures teach every crop's density."""
    unlabelled: bool = False
    shows: Literal["grass", "crop", "no docks", "canopy", "bare"] | None = None
    """What holds for all of a folder. `grass` has no clover, and its points are broad-leaved weeds.

    `canopy` is pasture or a closed crop, in which no plants can be counted. `bare` has none.
    """


class Sown(Settings):
    """More simulated stands, of one crop. Each pair is a range to draw from."""

    crop: str
    pictures: int = Field(gt=0, le=100_000)
    per_step: int = Field(gt=0, le=256)
    plants_m2: Size
    breadth: Size = (1, 1)
    leaning: Size = (1, 1)
    scale: Size = (1, 1)
    """A factor on the pixel size."""


class ReaderTraining(Settings):
    """A transformer's head. Trained for long it fits the simulator, and misses real clover."""

    pictures: int = Field(3000, gt=0)
    steps: int = Field(400, gt=0, le=1_000_000)
    heads: int = Field(4, gt=0, le=16)
    """This many are trained apart, and averaged."""


class Stage(Settings):
    steps: int = Field(0, ge=0, le=10_000_000)
    learning_rate: float = Field(1e-3, gt=0, lt=1)
    crop_px: int = Field(160, ge=32, le=2048, multiple_of=32)
    freeze_normalisation: bool = False
    simulated_per_step: int = Field(0, ge=0, le=256)
    strange_per_step: int = Field(0, ge=0, le=256)
    """Pictures to withhold: for clover what is not pasture, and for stands a closed canopy."""
    data: tuple[Source, ...] = ()
    sown: tuple[Sown, ...] = ()
    least_greenness: float | None = Field(None, gt=0)
    """A plant that stands out less than this in its picture is taught as no peak."""
    littered: float = Field(0.2, ge=0, le=1)
    """The share of a stand's pictures that get clumps of lifeless colour."""
    outputs: int | None = Field(None, gt=0)
    """Train only this many of the card's classes; the rest join in a later stage."""
    peak_sigma_px: float = Field(2.8, gt=0)
    """The least spread of a plant's peak in the heat map."""
    teacher: str | None = None
    """A timm vision transformer that helps to label photos which have no masks."""
    labeller: Path | None = None
    """Or a clover recipe, beside this one, whose first stage and second reader label them."""
    labelling_reader: ReaderTraining | None = None
    """How the transformer that labels is trained, if not as its own recipe says."""
    coarsest: float = Field(4.0, gt=1.2)
    """Some pictures are blurred as if their pixels were up to this many times the model's."""
    collage: float = Field(0.0, ge=0, le=1)
    """The share of pictures into which patches of another are pasted."""
    stitched: float = Field(0.0, ge=0, le=1)
    """The share of pictures that are smeared and compressed as orthomosaics are."""
    weighed_slack: float = Field(1.0, ge=1)
    """The factor in odds by which clover's share of cover may differ from its share of mass."""


class Recipe(Settings):
    format_version: Literal[1] = 1
    seed: int = Field(0, ge=0)
    start_from: str | None = None
    """A shipped model's name or a model's folder."""
    pretrained: bool = True
    """Whether a new encoder starts from its published weights, which are downloaded."""
    folds: int = Field(0, ge=0)
    """Cross-validate first, and put the errors found in the card."""
    average_folds: bool = False
    """Ship the mean of the folds' networks, which is steadier than one more trained on all."""
    mass_curve_prior: NonNegativeFloat | tuple[NonNegativeFloat, NonNegativeFloat] = 0.5
    """How firmly the curve from cover to mass is held to the identity; or its intercept, and its slope."""
    least_site_share: float = Field(0.5, ge=0, le=1)
    """The least part of the fitted error that a whole site is taken to share."""
    error_margin: float = Field(1.0, ge=1)
    """A factor on the fitted errors, where too few trips make them too narrow for another."""
    sharpening: float = Field(1.0, gt=0)
    """A factor on a clover model's logits, which keeps faint doubts from adding up to clover."""
    embedded: Path | None = None
    """More quadrats for a biomass model, as embeddings from the same encoder."""
    card: dict[str, Any] = {}
    simulator: Simulator | None = None
    reader: ReaderTraining = ReaderTraining()
    reader_sees_photos: bool = False
    """Whether a second reader learns from the last stage's swards, or only from simulated ones."""
    stages: tuple[Stage, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for stage in self.stages:
            if (
                stage.simulated_per_step or stage.strange_per_step or stage.teacher or stage.sown
            ) and not self.simulator:
                raise ValueError("a stage that uses simulated pictures needs a [simulator] table")
            if not stage.simulated_per_step and not stage.data:
                raise ValueError("each stage needs simulated_per_step or a [[stages.data]] table")
        if self.stages[-1].outputs:
            raise ValueError("the last stage must train all the outputs")
        return self


def load_recipe(name_or_path: str | Path) -> Recipe:
    """A recipe file, or by a shipped model's name, the recipe that fine-tunes it."""
    path = find_preset(name_or_path, TUNING, "recipe")
    recipe = Recipe.read(path)
    stages = tuple(
        stage.model_copy(update={"labeller": stage.labeller and path.parent / stage.labeller})
        for stage in recipe.stages
    )
    return recipe.model_copy(update={"stages": stages})
