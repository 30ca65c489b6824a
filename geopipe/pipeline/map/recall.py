"""The options of a survey's mapping run, kept so that a review can find its observations again."""

import os
from pathlib import Path
from typing import Any

from geopipe.core.errors import GeopipeError
from geopipe.core.manifest import STATE
from geopipe.core.records import write_json
from geopipe.core.settings import Settings
from geopipe.core.sources import InMemory
from geopipe.core.tables import frame_as_csv
from geopipe.export.gis.geopackage import write_layer
from geopipe.imagery.ortho import is_url, without_secrets
from geopipe.options.mapping import Areas, MapOptions, MapSettings

_GIVEN = f"{STATE}/given"
_OPTIONS = f"{_GIVEN}/options.json"
_NAMES_OR_FILES = ("model", "crop")


class _Run(Settings):
    inputs: tuple[str, ...]
    settings: dict[str, Any]
    frames: dict[str, str]
    """By option, the file that holds what was given as a DataFrame."""


def _from_anywhere(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_from_anywhere, value))
    return os.path.abspath(value) if os.path.exists(value) else value


def _saved(folder: Path, name: str, frame: Any) -> str:
    if name in Areas.declared:
        write_layer(folder / f"{name}.gpkg", name, frame.reset_index(drop=frame.index.name is None))
        return f"{name}.gpkg"
    (folder / f"{name}.csv").write_text(frame_as_csv(frame), encoding="utf-8")
    return f"{name}.csv"


def remember(staging: Path, options: MapOptions) -> None:
    (staging / _GIVEN).mkdir(parents=True, exist_ok=True)
    values = vars(MapSettings.among(options, scheduler=None))
    frames = {
        name: _saved(staging / _GIVEN, name, each.frame)
        for name, each in values.items()
        if isinstance(each, InMemory)
    }
    paths = {
        name: _from_anywhere(each)
        for name, each in values.items()
        if isinstance(each, Path) or name in _NAMES_OR_FILES
    }
    inputs = [
        without_secrets(each) if is_url(each) else _from_anywhere(each) for each in options.inputs
    ]
    write_json(
        staging / _OPTIONS,
        _Run(inputs=inputs, settings=MapSettings(**values | paths).stored(), frames=frames),
    )


def recall(folder: Path) -> MapOptions:
    if not (folder / _OPTIONS).exists():
        raise GeopipeError(
            f"{folder} was mapped by an earlier geopipe, which kept too little for a review. Run `geopipe map` again."
        )
    run = _Run.read(folder / _OPTIONS)
    frames = {name: folder / _GIVEN / Path(file).name for name, file in run.frames.items()}
    return MapOptions.among(
        MapSettings.restored(run.settings), inputs=run.inputs, output=folder, **frames
    )
