"""`geopipe train` and `geopipe evaluate`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
from pydantic import Field

from geopipe.core.errors import GeopipeError
from geopipe.core.folder import OutputFolder, open_output, settle
from geopipe.core.settings import Numbers, Settings, Size
from geopipe.core.tables import write_csv
from geopipe.core.types import Progress, SomePath, no_progress
from geopipe.export.survey_files import write_json
from geopipe.inference.engine import Device
from geopipe.inference.model import CARD_FILE, SHIPPED, SHIPPED_FOLDER, TASKS, load_model
from geopipe.measures.crops import load_crop

if TYPE_CHECKING:
    from geopipe_models.recipe import Recipe


class TrainOptions(Settings):
    data: Path | None = None
    gsd_mm: Size | None = None
    box_order: Literal["xy", "yx"] | None = None
    steps: int | None = Field(None, gt=0)
    seed: int | None = Field(None, ge=0)
    folds: int | None = Field(None, ge=0)
    encoder: str | None = None


class EvaluateOptions(TrainOptions):
    only: str | None = None
    skip: str | None = None
    crop: str | Path = "other"
    radius_cm: float = Field(2.5, gt=0, le=100)
    degrade_mm: Numbers = ()
    with_readings: bool = False
    device: str = "auto"
    precision: Literal["auto", "float32"] = "auto"


def _recipe(name: SomePath, options: TrainOptions) -> "Recipe":
    """The recipe with the options laid over it. A model's folder stands for fine-tuning it."""
    if not find_spec("torch") or not find_spec("segmentation_models_pytorch"):
        raise GeopipeError(
            'Training needs PyTorch. Install geopipe with its train extra: pip install ".[train]".'
        )
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from geopipe_models.recipe import load_recipe

    settle(Path(name))
    is_model = str(name) in SHIPPED or Path(name, CARD_FILE).is_file()
    recipe = load_recipe(load_model(os.fspath(name)).card.task if is_model else os.fspath(name))
    values = recipe.model_dump() | options.model_dump(include={"seed", "folds"}, exclude_none=True)
    if is_model:
        values["start_from"] = os.fspath(name)
    if options.encoder:
        if recipe.start_from:
            raise GeopipeError(
                "--encoder needs a recipe that trains from the start, not one that fine-tunes."
            )
        values["card"]["architecture"] = values["card"].get("architecture", {}) | {
            "encoder": options.encoder
        }
        values["embedded"] = None
    for stage in values["stages"]:
        stage["steps"] = options.steps or stage["steps"]
        stage["data"] = [
            source | {"gsd_mm": source["gsd_mm"] or options.gsd_mm} for source in stage["data"]
        ]
    return type(recipe).checked(values, os.fspath(name))


def _write_scores(folder: Path, scores: dict[str, Any], table: pd.DataFrame) -> None:
    from geopipe.export.charts import write_score_chart

    write_json(folder / "scores.json", scores)
    write_csv(table, folder / "predictions.csv")
    write_score_chart(folder / "scores.png", table)


def train(
    recipe: SomePath, output: SomePath, *, progress: Progress = no_progress, **options: Any
) -> dict[str, Any]:
    """Train from a recipe file, or fine-tune a model given by name or folder, into `output`.

    The same call resumes an interrupted run. Returns the cross-validation scores, if any.
    """
    given = TrainOptions.checked(options)
    loaded = _recipe(recipe, given)
    from geopipe_models.training import Training
    from geopipe_models.workspace import Workspace

    training = Training(
        loaded,
        Workspace(Path(output, ".geopipe", "training"), given.data, progress, given.box_order),
    )
    with open_output(Path(output), "train") as folder:
        validation = training.run(folder.staging)
        if validation:
            _write_scores(folder.staging, *validation)
        (folder.staging / "recipe.json").write_text(
            loaded.model_dump_json(indent=2), encoding="utf-8"
        )
        folder.publish(
            replacing=("int8.json", "head.npz", "second.onnx", "scores.*", "predictions.csv")
        )
    return validation[0] if validation else {}


@contextmanager
def _results(output: SomePath | None) -> Iterator[OutputFolder]:
    with (
        TemporaryDirectory() as scratch,
        open_output(Path(output or scratch), "evaluate") as folder,
    ):
        yield folder


def evaluate(
    model: SomePath,
    output: SomePath | None = None,
    *,
    progress: Progress = no_progress,
    **options: Any,
) -> dict[str, Any]:
    """Score a model on labelled `data`. A recipe, or a model with `folds`, is trained again for each fold."""
    from geopipe_models.evaluation import Scoring, chosen, score_model
    from geopipe_models.layouts.detect import read_examples
    from geopipe_models.workspace import Workspace

    given = EvaluateOptions.checked(options)
    scoring = Scoring(
        Device.choose(given.device, given.precision == "float32"),
        load_crop(given.crop),
        given.radius_cm / 100,
        None,
        given.with_readings,
    )
    with _results(output) as folder:
        space = Workspace(folder.state / "training", given.data, progress, given.box_order)
        if given.folds or Path(model).suffix.lower() == ".toml":
            recipe = _recipe(model, given)
            from geopipe_models.training import Training

            scorer = partial(Training(recipe, space).cross_validate, recipe.folds or 5)
        else:
            loaded = load_model(os.fspath(model))
            examples = chosen(
                read_examples(
                    space.resolve(Path()), loaded.card.task, given.gsd_mm, given.box_order
                ),
                given.only,
                given.skip,
            )
            is_task = loaded.weights.parent in (
                SHIPPED_FOLDER / task for task in TASKS if task == model
            )
            scoring = replace(scoring, is_shipped_task=is_task)
            scorer = partial(score_model, loaded, examples, progress)
        scores, table = scorer(scoring)
        if given.degrade_mm:
            scores["by_gsd_mm"] = {
                f"{mm:g}": scorer(replace(scoring, degraded_m=mm / 1000))[0]
                for mm in given.degrade_mm
            }
        if output:
            _write_scores(folder.staging, scores, table)
            folder.publish()
    return scores
