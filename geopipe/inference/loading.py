"""From a name or a path to a model."""

import hashlib
from functools import cache
from pathlib import Path

from geopipe.core.errors import UnreadableFileError
from geopipe.core.folder import settle
from geopipe.core.manifest import file_sha256
from geopipe.inference.card import Card
from geopipe.inference.model import (
    CARD_FILE,
    HEAD_FILE,
    RANGES_FILE,
    SECOND_FILE,
    WEIGHTS_FILE,
    Model,
)

SHIPPED_FOLDER = Path(__file__).parent / "weights"
SHIPPED = tuple(sorted(path.parent.name for path in SHIPPED_FOLDER.glob(f"*/{CARD_FILE}")))


def _digest(paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        digest.update(bytes.fromhex(file_sha256(path)))
    return digest.hexdigest()


@cache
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
        from geopipe.inference.deepness import deepness_model  # it starts OpenVINO

        return deepness_model(path, _digest([path]), on_cpu)
    raise UnreadableFileError(
        f"{name_or_path} is not a model. Give a folder that `geopipe train` wrote, or an .onnx file."
    )
