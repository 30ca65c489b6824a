"""`geopipe train` and `geopipe evaluate`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.folder import OutputFolder, is_output_folder, open_output, settle
from geopipe.core.manifest import STATE
from geopipe.core.records import write_json
from geopipe.core.tables import write_csv
from geopipe.export.gis.survey_files import SUMMARY
from geopipe.inference.engine import Device
from geopipe.inference.loading import SHIPPED, SHIPPED_FOLDER, load_model
from geopipe.inference.model import CARD_FILE
from geopipe.options.learning import EvaluateOptions, Learning, TrainOptions
from geopipe.survey.evidence.answers import REVIEW

if TYPE_CHECKING:
    from geopipe_models.recipe import Recipe


def _recipe(name: str, options: Learning) -> Recipe:
    """The recipe with the options laid over it. A model's folder stands for fine-tuning it."""
    if not find_spec("torch") or not find_spec("segmentation_models_pytorch"):
        raise GeopipeError(
            'Training needs PyTorch. Install geopipe with its train extra: pip install ".[train]".'
        )
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from geopipe_models.recipe import load_recipe

    settle(Path(name))
    is_model = name in SHIPPED or Path(name, CARD_FILE).is_file()
    recipe = load_recipe(load_model(name).card.task if is_model else name)
    given: dict[str, Any] = {"seed": options.seed, "folds": options.folds}
    values: dict[str, Any] = recipe.model_dump() | {
        key: value for key, value in given.items() if value is not None
    }
    if is_model:
        values["start_from"] = name
    if options.encoder:
        if recipe.start_from:
            raise GeopipeError(
                "`encoder` needs a recipe that trains from the start, not one that fine-tunes."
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
    return type(recipe).checked(values, name)


def _write_scores(folder: Path, scores: dict[str, Any], table: pd.DataFrame) -> None:
    from geopipe.export.report.charts import write_score_chart
    from geopipe_models.evaluation import scored_rows

    write_json(folder / "scores.json", scores)
    write_csv(table, folder / "predictions.csv")
    write_score_chart(folder / "scores.png", scored_rows(table))


def train_model(given: TrainOptions) -> dict[str, Any]:
    """`data` may be a survey, or its review folder, whose answers then teach the model."""
    folders = (
        (given.data, given.data.absolute().parent)
        if given.data and given.data.name == REVIEW
        else (given.data,)
    )
    if (
        survey := next(
            (
                each
                for each in folders
                if each and (each / SUMMARY).exists() and is_output_folder(each)
            ),
            None,
        )
    ) is None:
        return _train(given)
    if given.folds or not (parent := _recipe(given.recipe, given).start_from):
        raise GeopipeError(
            "A review's pictures are mostly model-labelled. They can fine-tune a model, but cannot score it in `folds` or train a new one."
        )
    from geopipe.pipeline.review import write_lessons

    with TemporaryDirectory() as scratch:
        pixel_m = write_lessons(survey, load_model(parent).card.task, Path(scratch))
        return _train(given.but(data=scratch, gsd_mm=1000 * pixel_m))


def _train(given: TrainOptions) -> dict[str, Any]:
    loaded, output, progress = _recipe(given.recipe, given), given.output, given.progress
    from geopipe_models.training import Training
    from geopipe_models.workspace import Workspace

    training = Training(
        loaded,
        Workspace(output / STATE / "training", given.data, progress, given.box_order),
    )
    with open_output(output, "train") as folder:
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
def _results(output: Path | None) -> Iterator[OutputFolder]:
    with (
        TemporaryDirectory() as scratch,
        open_output(Path(output or scratch), "evaluate") as folder,
    ):
        yield folder


def evaluate_model(given: EvaluateOptions) -> dict[str, Any]:
    from geopipe_models.evaluation import Scoring, chosen, score_model
    from geopipe_models.layouts.detect import read_examples
    from geopipe_models.workspace import Workspace

    model, output, progress = given.model, given.output, given.progress
    scoring = Scoring(
        Device.choose(given),
        given.crop,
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
            loaded = load_model(model)
            examples = chosen(
                read_examples(
                    space.resolve(Path()), loaded.card.task, given.gsd_mm, given.box_order
                ),
                given.only,
                given.skip,
            )
            is_task = model == loaded.card.task and loaded.weights.parent == SHIPPED_FOLDER / model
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
