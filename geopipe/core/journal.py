"""Swapping a folder's files all at once.

The plan is written down before the first rename, so whoever comes after a kill can finish it.
"""

import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from geopipe.core.errors import OutputFolderError
from geopipe.core.manifest import MANIFEST, STATE, SUPERSEDED, files_in

JOURNAL = f"{STATE}/journal.json"
_PAUSES_S = (0.05, 0.2, 0.5)


@dataclass(frozen=True)
class Swap:
    """Names are relative to the folder. The defaults are those of a journal that 0.2.0 left."""

    old: list[str]
    new: list[str]
    files: Any
    """The manifest afterwards."""
    kept: list[str] = field(default_factory=lambda: ["prescription.gpkg"])
    """Those of `old` that go to `superseded/`."""
    token: str = ""
    """Ends the names of the staging and outgoing folders."""


def in_use(path: Path) -> OutputFolderError:
    return OutputFolderError(
        f"{path} is open in another program, such as QGIS. Close it and run again; nothing was changed."
    )


def sync(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _write_json(path: Path, value: object) -> None:
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(value), encoding="utf-8")
    sync(partial)
    _move(partial, path)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    for pause_s in _PAUSES_S:  # virus scanners and OneDrive hold a new file for a moment
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause_s)
    source.replace(target)


def _move_all(names: list[str], source: Path, target: Path) -> Path | None:
    """Returns the file that another program holds, if one stops it."""
    for name in names:
        try:
            if (source / name).exists():
                _move(source / name, target / name)
        except PermissionError:
            return Path(name)
    return None


def _undo(folder: Path, swap: Swap, moved_in: list[str]) -> None:
    staging, outgoing = scratch_folders(folder, swap.token)
    old = files_in(outgoing)
    held = _move_all(moved_in, folder, staging)
    if not held:
        begin(folder, replace(swap, old=sorted({*swap.old, *old})))
        held = _move_all(old, outgoing, folder)
    if held:
        raise OutputFolderError(
            f"{folder / held} is open in another program, so the results are only partly in place. Close it; the next command finishes them."
        )
    (folder / JOURNAL).unlink()


def scratch_folders(folder: Path, token: str) -> tuple[Path, Path]:
    """Where new files wait, and where old ones go."""
    return folder / STATE / f"staging{token}", folder / STATE / f"outgoing{token}"


def begin(folder: Path, swap: Swap) -> None:
    _write_json(folder / JOURNAL, asdict(swap))


def finish(folder: Path) -> None:
    """Carry out the folder's journal. If a file is held open, all goes back as it was."""
    try:
        swap = Swap(**json.loads((folder / JOURNAL).read_bytes()))
    except ValueError:  # a power cut kept it from the disk
        (folder / JOURNAL).unlink()
        return
    staging, outgoing = scratch_folders(folder, swap.token)
    if swap.old:
        if held := _move_all(swap.old, folder, outgoing):
            _undo(folder, swap, [])
            raise in_use(folder / held)
        begin(folder, replace(swap, old=[]))
    if held := _move_all(swap.new, staging, folder):
        _undo(folder, swap, [name for name in swap.new if not (staging / name).exists()])
        raise in_use(folder / held)
    stamp = datetime.now().astimezone().strftime("%Y%m%d-%H%M%S-%f")
    for name in swap.kept:
        if (outgoing / name).exists():
            _move(outgoing / name, folder / SUPERSEDED / f"{stamp}-{name}")
    _write_json(folder / MANIFEST, swap.files)
    (folder / JOURNAL).unlink()
    for emptied in sorted(
        {up for name in swap.old for up in Path(name).parents[:-1]}, reverse=True
    ):
        with suppress(OSError):
            (folder / emptied).rmdir()
