"""The contract between the training loop and a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from geopipe.core.types import Array
from geopipe.inference.card import Card
from geopipe_models.example import Example
from geopipe_models.recipe import Stage
from geopipe_models.simulated import Simulation

Batch = tuple[torch.Tensor, torch.Tensor]
Draw = Callable[[np.random.Generator], Batch]
Label = Callable[[Example], Array]
"""A photo's class shares as (row, column, class), at any resolution."""


@dataclass(frozen=True)
class Lesson(ABC):
    card: Card
    simulation: Simulation | None

    @abstractmethod
    def draws(
        self, stage: Stage, sources: Sequence[Sequence[Example]], label: Label
    ) -> tuple[list[Draw], str]:
        """How to draw each part of a batch, and a digest of the real pictures among them."""

    @abstractmethod
    def loss(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor: ...

    def thresholds(self, network: nn.Module, draws: list[Draw], is_tuned: bool) -> dict[str, float]:
        """Those of the card that follow from the trained network."""
        return {}
