"""A model on disk: a folder with its card, its weights and what derives from them."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from geopipe.core.errors import UnreadableFileError
from geopipe.core.folder import settle
from geopipe.core.manifest import file_sha256
from geopipe.inference.card import Card

SHIPPED_FOLDER = Path(__file__).parent / "weights"
TASKS = ("clover", "biomass", "stand", "docks")
"""Each has a shipped model of its name."""
CLOSE, AIR = "clover-close", "clover-air"
SHIPPED = (*TASKS, CLOSE, AIR)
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
        is_ours = self.card.task != "cover" and self.weights.name == WEIGHTS_FILE and path.exists()
        return json.loads(path.read_text(encoding="utf-8")) if is_ours else {}

    @property
    def second(self) -> "Model | None":
        """Its second reader, as a model of one window."""
        if self.card.second_reader is None:
            return None
        size_px = (self.card.second_reader.input_px,) * 2
        card = self.card.model_copy(update={"fixed_size_px": size_px, "second_reader": None})
        return Model(card, self.weights.with_name(SECOND_FILE), f"{self.sha256}-second")


def _digest(paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        digest.update(bytes.fromhex(file_sha256(path)))
    return digest.hexdigest()


def shipped_card(name: str) -> Card:
    return Card.read(SHIPPED_FOLDER / name / CARD_FILE)


def shipped_model(name: str) -> Model:
    return load_model(SHIPPED_FOLDER / name)


def load_model(name_or_path: str | Path, on_cpu: bool = True) -> Model:
    """A model's folder or a file in it, a Deepness ONNX file, or else a shipped model's name."""
    path = Path(name_or_path).absolute()
    if name_or_path in SHIPPED and not (path / CARD_FILE).exists():
        path = SHIPPED_FOLDER / name_or_path
    settle(path)
    folder = path.parent if path.name in (CARD_FILE, WEIGHTS_FILE) else path
    if (folder / CARD_FILE).is_file() and (folder / WEIGHTS_FILE).is_file():
        names = (CARD_FILE, WEIGHTS_FILE, RANGES_FILE, HEAD_FILE, SECOND_FILE)
        files = [folder / name for name in names]
        return Model(
            Card.read(files[0]), files[1], _digest([file for file in files if file.exists()])
        )
    if path.is_file() and path.suffix.lower() == ".onnx":
        from geopipe.inference.deepness import deepness_model

        return deepness_model(path, _digest([path]), on_cpu)
    raise UnreadableFileError(
        f"{name_or_path} is not a model. Give a folder that `geopipe train` wrote, or an .onnx file."
    )
