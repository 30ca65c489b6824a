"""A model on disk: a folder with its card, its weights and what derives from them."""

import json
from dataclasses import dataclass
from pathlib import Path

from geopipe.inference.card import Card

CARD_FILE = "card.json"
WEIGHTS_FILE = "weights.onnx"
RANGES_FILE = "int8.json"
HEAD_FILE = "head.npz"
SECOND_FILE = "second.onnx"
BLOCK_PX = 1024

Ranges = dict[str, tuple[float, float]]
"""The span of each tensor that is quantised, by its name in the ONNX graph."""


@dataclass(frozen=True)
class Model:
    card: Card
    weights: Path
    sha256: str
    """Of all its files."""
    exported_px: tuple[int, int] | None = None
    """The rows and columns that a user's own file was exported for."""
    block_px: int = BLOCK_PX
    """The side of its blocks, if it takes any size."""

    @property
    def int8_ranges(self) -> Ranges:
        path = self.weights.with_name(RANGES_FILE)
        is_ours = self.exported_px is None and self.weights.name == WEIGHTS_FILE and path.exists()
        return json.loads(path.read_text(encoding="utf-8")) if is_ours else {}

    @property
    def second(self) -> Model | None:
        """Its second reader, as a model of one window."""
        if self.card.second_reader is None:
            return None
        size_px = (self.card.second_reader.input_px,) * 2
        card = self.card.model_copy(update={"fixed_size_px": size_px, "second_reader": None})
        return Model(card, self.weights.with_name(SECOND_FILE), f"{self.sha256}-second")
