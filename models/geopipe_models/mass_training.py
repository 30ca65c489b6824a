"""Fit the head of a biomass model on a frozen encoder."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from geopipe.core.errors import GeopipeError
from geopipe.core.types import Array
from geopipe.inference.blocks import block_grid, plan_picture
from geopipe.inference.card import Card
from geopipe.inference.engine import Device, load_engine
from geopipe.inference.loading import load_model
from geopipe.inference.model import HEAD_FILE, WEIGHTS_FILE, Model
from geopipe.measures.biomass.head import (
    PARTS,
    READING_SETS,
    MassHead,
    parts_from_roots,
    root_targets,
)
from geopipe.measures.biomass.quadrats import quadrat_picture, quadrat_tiling
from geopipe_models.example import Example
from geopipe_models.export import write_card, write_weights
from geopipe_models.layouts.weighed import read_weighed_table
from geopipe_models.network import Embedder
from geopipe_models.recipe import Recipe
from geopipe_models.workspace import Workspace, digest

PART_COLUMNS = [f"dm_{part}_kg_ha" for part in PARTS]
_COMPONENTS = 14
_RIDGE, _RIDGE_WITH_READINGS = 0.3, 0.6
_FAMILIAR_MARGIN = 1.08


@dataclass(frozen=True)
class Quadrats:
    embeddings: Array
    table: pd.DataFrame
    """Masses, readings and `group`, row for row."""

    def __getitem__(self, chosen: Array) -> Quadrats:
        return Quadrats(self.embeddings[chosen], self.table[chosen])

    def readings(self, names: Sequence[str]) -> dict[str, Array]:
        return {name: self.table[name].to_numpy(float) for name in names}


def _basis(embeddings: Array) -> MassHead:
    centre, scale = (
        embeddings.mean(axis=0),
        (embeddings.std(axis=0) + 1e-6) * np.sqrt(embeddings.shape[1]),
    )
    components = np.linalg.svd((embeddings - centre) / scale, full_matrices=False)[2][:_COMPONENTS]
    empty = MassHead(centre, scale, components, np.array(np.inf), np.empty(0))
    width = empty.features(embeddings[:1], dict.fromkeys(READING_SETS[-1], np.ones(1))).shape[1]
    return replace(empty, weights=np.zeros((len(READING_SETS), width, 5)))


def _parts(quadrats: Quadrats, parent: MassHead | None) -> Array:
    """Where only the total was weighed, an earlier head divides it."""
    parts: Array = quadrats.table[PART_COLUMNS].to_numpy(float, copy=True)
    is_missing = np.isnan(parts).any(axis=1)
    if is_missing.any():
        totals = quadrats.table["dm_total_kg_ha"].to_numpy(float)[is_missing]
        if parent is None or np.isnan(totals).any():
            raise GeopipeError(
                "Every photo needs its clover, grass and dead masses; fine-tuning can do with dm_total_kg_ha."
            )
        guessed = parts_from_roots(parent.roots(quadrats.embeddings[is_missing], {}))
        parts[is_missing] = guessed * (totals / guessed.sum(axis=1))[:, None]
    return parts


def fit_head(quadrats: Quadrats, parent: MassHead | None) -> MassHead:
    """Ridge regression, shrunk towards the parent's weights if there is a parent."""
    head = parent or _basis(quadrats.embeddings)
    targets = root_targets(_parts(quadrats, parent))
    weights = head.weights.copy()
    for index, names in enumerate(READING_SETS):
        has_readings = quadrats.table[list(names)].notna().all(axis=1).to_numpy()
        if not has_readings.any():
            # These readings were never seen here: a parent shifts as it did without them, and a new head ignores them.
            weights[index] += weights[0] - head.weights[0]
            continue
        rows = quadrats[has_readings]
        features = head.features(rows.embeddings, rows.readings(names))
        residuals = targets[has_readings] - features @ weights[index, : features.shape[1]]
        ridge = (_RIDGE_WITH_READINGS if names else _RIDGE) * np.eye(len(features))
        weights[index, : features.shape[1]] += features.T @ np.linalg.solve(
            features @ features.T + ridge, residuals
        )
    groups = quadrats.table["group"].to_numpy()
    distances: list[ArrayLike]
    if parent:
        distances = [
            parent.distance(quadrats.embeddings),
            [parent.familiar_distance / _FAMILIAR_MARGIN],
        ]
    elif len(set(groups)) > 1:  # as far as any trip lies from all the others
        distances = [
            _basis(quadrats.embeddings[groups != group]).distance(
                quadrats.embeddings[groups == group]
            )
            for group in set(groups)
        ]
    else:
        distances = [[np.inf]]
    return replace(
        head,
        weights=weights,
        familiar_distance=np.array(_FAMILIAR_MARGIN * np.concatenate(distances).max()),
    )


class MassTrainer:
    """Embeddings come from the exported encoder, the very one that mapping runs."""

    def __init__(self, recipe: Recipe, card: Card, parent: Model | None, space: Workspace) -> None:
        if card.architecture is None or card.fixed_size_px is None:
            raise GeopipeError(
                "The recipe needs a [card.architecture] with an encoder, and a fixed_size_px."
            )
        self.card, self._space = card, space
        self.parent_head = MassHead.load(parent.weights.with_name(HEAD_FILE)) if parent else None
        self._key = digest(
            card.architecture.encoder,
            card.fixed_size_px,
            recipe.pretrained,
            parent and parent.sha256,
        )
        folder = space.path(f"encoder-{self._key}")
        if not parent and not (folder / "card.json").exists():
            torch.manual_seed(recipe.seed)
            write_weights(
                Embedder(card.architecture.encoder, card.fixed_size_px, recipe.pretrained),
                card,
                folder,
            )
            write_card(card, folder)
        self._encoder = parent or load_model(folder)
        self._embedded = space.resolve(recipe.embedded) if recipe.embedded else None

    def _embedding(self, example: Example, degraded_m: float | None) -> Array:
        tiling = quadrat_tiling(self.card)
        pixels = example.pixels(tiling.pixel_m, degraded_m)
        found = (
            quadrat_picture(pixels.within(block_grid(pixels.grid, block)), self.card)
            for block in plan_picture(pixels.grid, tiling)
        )
        pictures = [picture for picture in found if picture is not None]
        if not pictures:
            raise GeopipeError(
                f"{example.name} shows too little ground for a quadrat. Check `gsd_mm`."
            )

        def embed() -> dict[str, Array]:
            return {
                "mean": np.mean(
                    [load_engine(self._encoder, Device())(picture) for picture in pictures], axis=0
                )
            }

        return self._space.remember("embeddings", digest(self._key, *pictures), embed)["mean"]

    def embed(self, examples: Sequence[Example], degraded_m: float | None = None) -> Quadrats:
        embeddings = []
        for example in examples:
            embeddings.append(self._embedding(example, degraded_m))
            self._space.progress("Embedding", len(embeddings), len(examples))
        table = pd.DataFrame(
            [
                {"group": example.group, **example.weighed, **example.readings}
                for example in examples
            ]
        )
        return Quadrats(
            np.array(embeddings, float),
            table.reindex(columns=["group", "dm_total_kg_ha", *PART_COLUMNS, *READING_SETS[-1]]),
        )

    def with_embedded(self, own: Quadrats) -> Quadrats:
        """Add the quadrats that come as embeddings. Each joins the trip of the photos nearest in date."""
        if self._embedded is None:
            return own
        arrays, tables = sorted(self._embedded.glob("*.npy")), sorted(self._embedded.glob("*.csv"))
        if len(arrays) != 1 or len(tables) != 1:
            raise GeopipeError(
                f"{self._embedded} must hold one .npy of embeddings and one .csv of their masses."
            )
        embeddings, table = np.load(arrays[0], allow_pickle=False), read_weighed_table(tables[0])[1]
        if embeddings.shape != (len(table), own.embeddings.shape[1]):
            raise GeopipeError(
                f"{arrays[0]} does not come from this recipe's encoder. Take 'embedded' out of the recipe."
            )
        table["group"] = table["group"].map(lambda trip: _same_trip(trip, set(own.table["group"])))
        return Quadrats(
            np.vstack([own.embeddings, embeddings]),
            pd.concat([own.table, table.reindex(columns=own.table.columns)], ignore_index=True),
        )

    def train(self, examples: Sequence[Sequence[Sequence[Example]]], folder: Path) -> Card:
        weighed = [example for stage in examples for source in stage for example in source]
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self._encoder.weights, folder / WEIGHTS_FILE)
        fit_head(self.with_embedded(self.embed(weighed)), self.parent_head).save(folder / HEAD_FILE)
        heights_cm = {example.cutting_height_cm for example in weighed}
        if len(heights_cm) > 1:
            raise GeopipeError("These tables mix cutting heights. Train on masses of one height.")
        return self.card.model_copy(update={"cutting_height_cm": heights_cm.pop()})


def _same_trip(trip: str, known: set[str]) -> str:
    """A trip is named by its site and first day, and two tables may hold different days of it."""

    def days_apart(other: str) -> float:
        (site, _, day), (other_site, _, other_day) = trip.rpartition(" "), other.rpartition(" ")
        gap = pd.to_datetime(day, errors="coerce") - pd.to_datetime(other_day, errors="coerce")
        return abs(gap.days) if site == other_site and pd.notna(gap) else np.inf

    nearest = min(sorted(known), key=days_apart)
    return nearest if days_apart(nearest) <= 7 else trip
