"""Train a clover, stand or dock network through a recipe's stages, and export it."""

from collections.abc import Sequence
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from geopipe.core.errors import GeopipeError
from geopipe.core.types import Array
from geopipe.inference.card import Card, SecondReader
from geopipe.inference.model import Model
from geopipe_models import pseudo_labels
from geopipe_models.example import Example
from geopipe_models.export import read_weights, write_ranges, write_second_reader, write_weights
from geopipe_models.lessons.docks import DockLesson
from geopipe_models.lessons.lesson import Draw, Label, Lesson
from geopipe_models.lessons.stand import StandLesson
from geopipe_models.lessons.swards import SwardLesson
from geopipe_models.loop import fit
from geopipe_models.network import DenseNetwork, PatchReader
from geopipe_models.recipe import ReaderTraining, Recipe, Stage, load_recipe
from geopipe_models.second_reader import (
    drawn_windows,
    reader_shares,
    simulated_windows,
    train_reader,
)
from geopipe_models.simulated import Simulation
from geopipe_models.workspace import Workspace, digest

Sources = Sequence[Sequence[Example]]

_LESSONS: dict[str, type[Lesson]] = {
    "clover": SwardLesson,
    "stand": StandLesson,
    "docks": DockLesson,
}
_RANGE_BATCHES = 6


class DenseTrainer:
    """Stages are checkpointed under a key of all that went into them, so folds share what they can."""

    def __init__(self, recipe: Recipe, card: Card, parent: Model | None, space: Workspace) -> None:
        if card.architecture is None or not card.architecture.decoder_channels:
            raise GeopipeError(
                "The recipe needs a [card.architecture] with an encoder and decoder_channels."
            )
        if card.second_reader and not recipe.simulator:
            raise GeopipeError(
                "A second reader learns from simulated swards. Add a [simulator] table."
            )
        if card.second_reader and card.second_reader.enlarged_px and not recipe.stages[-1].labeller:
            raise GeopipeError(
                "A second reader that enlarges its windows needs a labeller in the last stage."
            )
        self._recipe, self._parent, self._space = recipe, parent, space
        self._architecture = card.architecture
        stride = 2 ** (card.architecture.depth - len(card.architecture.decoder_channels))
        self.card = card.model_copy(
            update={"output_stride": stride, "size_multiple_px": 2**card.architecture.depth}
        )
        self._simulation = (
            None
            if recipe.simulator is None
            else Simulation(recipe.simulator, card.gsd_m, recipe.seed, space)
        )
        self._lesson = _LESSONS[card.task](self.card, self._simulation)
        self._reader = cache(self._train_reader)
        self._labeller = cache(self._load_labeller)

    def _train_reader(self, settings: SecondReader, training: ReaderTraining) -> PatchReader:
        assert self._simulation is not None
        swards = self._simulation.swards()[: training.pictures]
        windows = partial(simulated_windows, swards, settings, self._recipe.seed)
        key = digest(*(sward.rgb for sward in swards))
        return train_reader(settings, training, windows, key, self._recipe, self._space)

    def _reader_from_photos(
        self, settings: SecondReader, sources: Sources, label: Label
    ) -> PatchReader:
        recipe, last = self._recipe, self._recipe.stages[-1]
        swards = [pair for pair in zip(last.data, sources, strict=True) if pair[0].shows != "crop"]
        data, examples = zip(*swards, strict=True)
        stage = last.model_copy(
            update={"crop_px": settings.window_px, "strange_per_step": 0, "data": data}
        )
        draws, real = self._lesson.draws(stage, examples, label)
        windows = partial(drawn_windows, draws, settings, recipe.seed)
        key = digest(stage.model_dump(mode="json", exclude={"labeller"}), recipe.simulator, real)
        return train_reader(settings, recipe.reader, windows, key, recipe, self._space)

    def _load_labeller(self, path: Path) -> DenseTrainer:
        recipe = load_recipe(path)
        if recipe.start_from or recipe.stages[0].data:
            raise GeopipeError(
                f"{path} cannot label photos for folds that must not have seen them. Its first stage must use only the simulator."
            )
        return DenseTrainer(recipe, Card.checked(recipe.card, str(path)), None, self._space)

    @cached_property
    def _first_stage(self) -> tuple[nn.Module, str]:
        network, _, key = self._fit([[]])
        return network, key

    def _label(
        self,
        trained: tuple[nn.Module, str],
        reader: SecondReader | None,
        stage: Stage,
        example: Example,
    ) -> Array:
        """`trained` is a network and its key."""
        (network, key), training = trained, stage.labelling_reader or self._recipe.reader
        rgb = example.pixels(self.card.gsd_m).colour

        def label() -> dict[str, Array]:
            own = pseudo_labels.network_shares(network, rgb, self._recipe.sharpening)
            taught = (
                (reader_shares(self._reader(reader, training), rgb), reader.weight)
                if reader
                else None
            )
            return {"shares": pseudo_labels.blend(rgb, own, taught).astype(np.float16)}

        name = digest(key, reader and (reader.model_dump(), training), self._recipe.sharpening, rgb)
        return self._space.remember("labels", name, label)["shares"].astype(np.float32)

    def _label_for(self, stage: Stage, network: nn.Module, key: str) -> Label:
        if stage.labeller:
            other = self._labeller(stage.labeller)
            return partial(other._label, other._first_stage, other.card.second_reader, stage)
        reader = SecondReader(encoder=stage.teacher) if stage.teacher else self.card.second_reader
        return partial(self._label, (network, key), reader, stage)

    def _network(self, stage: Stage, earlier: nn.Module | None) -> DenseNetwork:
        torch.manual_seed(self._recipe.seed)
        is_new = earlier is None and self._parent is None
        outputs = stage.outputs or len(self.card.classes)
        network = DenseNetwork(self._architecture, outputs, is_new and self._recipe.pretrained)
        if earlier is not None:
            network.take_weights(earlier.state_dict())
        elif self._parent is not None:
            network.take_weights(read_weights(self._parent.weights))
        return network

    def _loss(
        self, draws: list[Draw], network: nn.Module, rng: np.random.Generator
    ) -> torch.Tensor:
        pictures, targets = (
            torch.cat(parts) for parts in zip(*(draw(rng) for draw in draws), strict=True)
        )
        return self._lesson.loss(network(pictures), targets)

    def _fit(self, examples: Sequence[Sources]) -> tuple[DenseNetwork, list[Draw], str]:
        """As many stages as there are examples for. Returns the last one's draws and key too."""
        recipe = self._recipe
        key = digest(
            self._parent.sha256 if self._parent else recipe.pretrained,
            self._architecture.model_dump(),
            recipe.simulator and recipe.simulator.model_dump(mode="json"),
            self.card.task,
            self.card.gsd_m,
            recipe.seed,
        )
        network = None
        for stage, sources in zip(recipe.stages, examples, strict=False):
            network = self._network(stage, network)
            draws, real = self._lesson.draws(stage, sources, self._label_for(stage, network, key))
            key = digest(
                key,
                stage.model_dump(mode="json", exclude={"labeller", "labelling_reader"}),
                real,
                network.unet.segmentation_head[0].out_channels,
            )
            fit(
                network,
                partial(self._loss, draws),
                stage,
                recipe.seed,
                self._space.path("checkpoints", f"{key}.safetensors"),
                self._space.progress,
            )
        assert network is not None
        return network, draws, key

    def train(self, examples: Sequence[Sources], folder: Path) -> Card:
        """`examples` is by stage, then by source. Writes the weights, and returns their card."""
        network, draws, key = self._fit(examples)
        network.sharpen(self._recipe.sharpening)
        batches = [
            draw(np.random.default_rng([self._recipe.seed, index, 1]))
            for index in range(_RANGE_BATCHES)
            for draw in draws
        ]
        pictures = torch.cat([pictures for pictures, _ in batches]).cpu()
        write_weights(network, self.card, folder)
        write_ranges(folder, self.card, list((pictures.permute(0, 2, 3, 1) * 255).round().numpy()))
        if reader := self.card.second_reader:
            label = self._label_for(self._recipe.stages[-1], network, key)
            trained = (
                self._reader_from_photos(reader, examples[-1], label)
                if self._recipe.reader_sees_photos
                else self._reader(reader, self._recipe.reader)
            )
            write_second_reader(trained, reader.input_px, folder)
        found = self._lesson.thresholds(network, draws, is_tuned=self._parent is not None)
        return self.card.model_copy(update={"thresholds": self.card.thresholds | found})
