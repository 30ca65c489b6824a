"""Where training finds its data, and keeps whatever it need not compute twice."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from geopipe.core.errors import GeopipeError
from geopipe.core.folder import settle
from geopipe.core.progress import Progress
from geopipe.core.types import Array
from geopipe.observe.store import fingerprint


def digest(*parts: Any) -> str:
    """Of arrays by their content, and of anything else by its repr."""
    return fingerprint(
        [
            hashlib.sha256(np.ascontiguousarray(part).data).hexdigest()
            if isinstance(part, np.ndarray)
            else part
            for part in parts
        ]
    )


@dataclass(frozen=True)
class Workspace:
    folder: Path
    data: Path | None
    progress: Progress
    box_order: str | None = None

    def resolve(self, path: Path) -> Path:
        if self.data is None and not path.is_absolute():
            raise GeopipeError("This recipe needs data. Give its folder with `data`.")
        settle((self.data or Path()) / path)
        return (self.data or Path()) / path

    def path(self, *parts: str) -> Path:
        path = self.folder.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def remember(
        self, kind: str, key: str, compute: Callable[[], Mapping[str, Any]]
    ) -> dict[str, Array]:
        path = self.path(kind, f"{key}.npz")
        if not path.exists():
            partial = path.with_suffix(".partial.npz")
            np.savez(partial, **compute())
            partial.replace(path)
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
