"""Where a user's table or shapes come from: a file, or from Python a frame."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SomePath = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class InMemory:
    """A DataFrame or GeoDataFrame in a file's place. Messages call it by its `name`."""

    name: str
    frame: Any
    suffix = ""

    def __str__(self) -> str:
        return self.name


Source = Path | InMemory
