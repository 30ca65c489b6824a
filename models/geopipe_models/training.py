"""Train a recipe, and cross-validate it."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.inference.card import Card, MassCurve
from geopipe.inference.loading import SHIPPED, load_model, shipped_model
from geopipe.inference.model import Model
from geopipe.measures.biomass.head import READING_SETS, parts_from_roots
from geopipe_models.averaging import write_mean
from geopipe_models.balancing import with_balanced_count
from geopipe_models.dense_training import DenseTrainer
from geopipe_models.evaluation import Scoring, chosen, predict_with
from geopipe_models.example import Example
from geopipe_models.export import write_card
from geopipe_models.fingerprints import already_seen, with_pictures
from geopipe_models.fitting import fit_errors, fit_mass_curve, with_held_out_sd
from geopipe_models.layouts.detect import read_examples, read_unlabelled
from geopipe_models.mass_training import PART_COLUMNS, MassTrainer, Quadrats, fit_head
from geopipe_models.predict import Prediction, as_table
from geopipe_models.recipe import Recipe, Source
from geopipe_models.scores import Scores, score, weighed_scores
from geopipe_models.workspace import Workspace, digest


class Training:
    def __init__(self, recipe: Recipe, space: Workspace) -> None:
        self.recipe, self._space = recipe, space
        load = shipped_model if recipe.start_from in SHIPPED else load_model
        self._parent = load(recipe.start_from) if recipe.start_from else None
        # A second reader could not learn from the user's photos, and would outvote what the first learns.
        inherited = self._parent.card.model_dump(exclude={"second_reader"}) if self._parent else {}
        self.card = Card.checked(inherited | recipe.card, "The recipe's [card]")
        if self.card.task in ("stand", "docks") and "plant" not in self.card.thresholds:
            raise GeopipeError("The recipe's [card] needs thresholds = { plant = ... }.")
        self._examples = [[self._read(source) for source in stage.data] for stage in recipe.stages]
        self._fold_models: dict[str, Model] = {}
        self._quadrats: Quadrats | None = None

    def _read(self, source: Source) -> list[Example]:
        path = self._space.resolve(source.path)
        if source.unlabelled or source.shows in ("crop", "no docks", "canopy", "bare"):
            examples = read_unlabelled(path, source.gsd_mm)
        else:
            task = "docks" if source.shows == "grass" else self.card.task
            examples = read_examples(path, task, source.gsd_mm, self._space.box_order)
        return chosen(examples, None, source.hold_out)

    @cached_property
    def _trainer(self) -> DenseTrainer | MassTrainer:
        kind = MassTrainer if self.card.task == "biomass" else DenseTrainer
        return kind(self.recipe, self.card, self._parent, self._space)

    @property
    def labelled(self) -> list[Example]:
        """Those that can be scored."""
        every = (
            example
            for stage, sources in zip(self.recipe.stages, self._examples, strict=True)
            for source, examples in zip(stage.data, sources, strict=True)
            if not source.shows
            for example in examples
        )
        return list(
            {
                (each.group, each.name): each
                for each in every
                if each.weighed or each.read_mask or each.points
            }.values()
        )

    def _train(self, folder: Path, without: Collection[str], is_whole: bool = True) -> Card:
        """`is_whole` runs the recipe to its end, averaging included, as for the model that ships."""

        def is_used(example: Example) -> bool:
            return example.group not in without and not (
                example.is_lucerne and self.card.task == "clover"
            )

        examples = [[list(filter(is_used, source)) for source in stage] for stage in self._examples]
        if not all(source for stage in examples for source in stage):
            raise GeopipeError(
                "One of the recipe's data folders has nothing left to train on. Use more pictures, or fewer folds."
            )
        if is_whole and self.recipe.average_folds and self.recipe.folds:
            parts = self.folds(self.recipe.folds, without)
            card = write_mean(
                [self.model_without({*without, *part}, is_whole=False) for part in parts], folder
            )
        else:
            card = self._trainer.train(examples, folder)
        weighed = [
            example
            for example in self.labelled
            if is_used(example) and "clover_fraction" in example.weighed
        ]
        if card.task == "clover" and weighed:
            write_card(card.model_copy(update={"mass_curve": MassCurve()}), folder)
            table = as_table(
                predict_with(load_model(folder), weighed, self._space.progress, Scoring())
            )
            card = card.model_copy(
                update={
                    "mass_curve": fit_mass_curve(
                        table["clover_fraction"].to_numpy(),
                        table["clover_fraction_true"].to_numpy(),
                        self.recipe.mass_curve_prior,
                    )
                }
            )
        write_card(card, folder)
        if card.task == "stand" and self._parent:
            taught = list(filter(is_used, self.labelled))
            card = with_balanced_count(load_model(folder), taught, self._space.progress)
            write_card(card, folder)
        return card

    def model_without(self, groups: Collection[str], is_whole: bool = True) -> Model:
        key = digest(self.card.name, sorted(groups), is_whole)
        if key not in self._fold_models:
            folder = self._space.path("folds", key)
            self._train(folder, groups, is_whole)
            self._fold_models[key] = load_model(folder)
        return self._fold_models[key]

    def _refuse_seen(self) -> None:
        if self._parent and (seen := already_seen(self._parent.card.seen, self.labelled)):
            raise GeopipeError(
                f"{self.recipe.start_from} was trained on {len(seen)} of these pictures, such as {seen[0].name}, so folds that start from it hold nothing out. "
                "Use other pictures, or a recipe that trains from the start."
            )

    def folds(self, count: int, without: Collection[str] = ()) -> list[tuple[str, ...]]:
        """Groups dealt out in the order of their names, which no label can influence."""
        groups = sorted({example.group for example in self.labelled} - set(without))
        if min(count, len(groups)) < 2:
            raise GeopipeError(
                "Cross-validation needs at least two folds, and two groups of labelled pictures."
            )
        return [tuple(groups[start::count]) for start in range(min(count, len(groups)))]

    def _held_out_masses(
        self, trainer: MassTrainer, fold: tuple[str, ...], held: list[Example], scoring: Scoring
    ) -> list[Prediction]:
        quadrats = self._quadrats = self._quadrats or trainer.with_embedded(
            trainer.embed(self.labelled)
        )
        head = fit_head(
            quadrats[~quadrats.table["group"].isin(fold).to_numpy()], trainer.parent_head
        )
        predictions = []
        for example, embedding in zip(
            held, trainer.embed(held, scoring.degraded_m).embeddings[:, None], strict=True
        ):
            readings = {
                name: np.array([example.readings[name]])
                for name in READING_SETS[-1]
                if scoring.use_readings and name in example.readings
            }
            parts = parts_from_roots(head.roots(embedding, readings))[0]
            masses = dict(zip(PART_COLUMNS, parts, strict=True)) | {
                "dm_green_kg_ha": parts[:2].sum(),
                "dm_total_kg_ha": parts.sum(),
            }
            is_familiar = head.distance(embedding)[0] <= head.familiar_distance
            predictions.append(
                Prediction(
                    example,
                    np.nan,
                    masses
                    | {f"{name}_sd": np.nan for name in masses}
                    | {"withheld": not is_familiar},
                )
            )
        return predictions

    def cross_validate(self, count: int, scoring: Scoring) -> tuple[Scores, pd.DataFrame]:
        """Every picture is scored by a model that saw nothing of its group."""
        self._refuse_seen()
        predictions, numbers = [], []
        for number, fold in enumerate(self.folds(count)):
            held = [example for example in self.labelled if example.group in fold]
            if isinstance(self._trainer, MassTrainer):
                predictions += self._held_out_masses(self._trainer, fold, held, scoring)
            else:
                predictions += predict_with(
                    self.model_without(fold), held, self._space.progress, scoring
                )
            numbers += [number] * len(held)
        scores, table = score(predictions, scoring.radius_m)
        table = (
            with_held_out_sd(table.assign(fold=numbers), self.recipe.error_margin)
            if "group" in table
            else table.assign(fold=numbers)
        )
        return scores | weighed_scores(table), table

    def run(self, folder: Path) -> tuple[Scores, pd.DataFrame] | None:
        """Write the model into `folder`. Returns its cross-validation, if the recipe asks for one."""
        validation = (
            self.cross_validate(self.recipe.folds, Scoring()) if self.recipe.folds else None
        )
        card = self._train(folder, without=())
        found = (
            fit_errors(validation[1], self.recipe.least_site_share, self.recipe.error_margin)
            if validation
            else {}
        )
        known = {"errors": card.errors | found, "seen": with_pictures(card.seen, self.labelled)}
        write_card(card.model_copy(update=known), folder)
        return validation
