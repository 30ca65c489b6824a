"""The list of what geopipe wrote into a folder: each file's writer, and its content then."""

import hashlib
import json
from pathlib import Path
from typing import Literal, NamedTuple

STATE = ".geopipe"
SUPERSEDED = "superseded"
MANIFEST = f"{STATE}/files.json"

Writer = Literal["map", "simulate", "plan", "train", "evaluate", "batch", "farm", "trial"]
"""`map` includes the commands that carry on from its survey."""


class Entry(NamedTuple):
    """Both are None where the list was written by 0.2.0, or has been damaged."""

    writer: Writer | None = None
    sha256: str | None = None


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_in(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


def as_entries(stored: list[str] | dict[str, list[str]]) -> dict[str, Entry]:
    if isinstance(stored, list):
        return dict.fromkeys(stored, Entry())
    return {name: Entry._make(entry) for name, entry in stored.items()}


def read_manifest(folder: Path) -> dict[str, Entry]:
    try:
        return as_entries(json.loads((folder / MANIFEST).read_bytes()))
    except FileNotFoundError, NotADirectoryError:
        return {}
    except ValueError, TypeError, AttributeError:
        return as_entries([name for name in files_in(folder) if not name.startswith(SUPERSEDED)])


def results_in(folder: Path) -> set[Path]:
    """What geopipe made from imagery, which must not be taken for imagery itself."""
    return {
        folder / name
        for name, (writer, _) in read_manifest(folder).items()
        if writer != "simulate"
        and (
            writer
            or name.startswith(
                ("rasters/", "overlays/", "masks/", "rx/", "calibration.", "scores.")
            )
        )
    }
