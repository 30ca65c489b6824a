"""What was typed and not yet run. It is on disk as soon as it is typed."""

from pathlib import Path
from typing import Any, Literal

from geopipe.core.errors import GeopipeError
from geopipe.core.records import write_json
from geopipe.core.settings import Settings


class _File(Settings):
    format_version: Literal[1] = 1
    forms: dict[str, dict[str, Any]] = {}


class Drafts:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._forms = dict(_File.read(path).forms) if path.exists() else {}
        except GeopipeError:  # which is no reason to lock the farm
            path.replace(path.with_suffix(".unreadable"))
            self._forms = {}

    @property
    def names(self) -> list[str]:
        return list(self._forms)

    def get(self, form: str) -> dict[str, Any]:
        return dict(self._forms.get(form, {}))

    def set(self, form: str, /, **values: Any) -> None:
        self._save(self._forms | {form: self.get(form) | values})

    def forget(self, form: str) -> None:
        self._save({name: own for name, own in self._forms.items() if name != form})

    def _save(self, forms: dict[str, dict[str, Any]]) -> None:
        self._forms, partial = forms, self._path.with_suffix(".partial")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_json(partial, _File(forms=forms).model_dump())
        partial.replace(self._path)
