"""Reading and checking the TOML and JSON files that users write."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, PositiveFloat, ValidationError

from geopipe.core.errors import GeopipeError, UnreadableFileError
from geopipe.core.files import read_text
from geopipe.core.lists import as_tuple

Size = Annotated[
    tuple[PositiveFloat, PositiveFloat],
    BeforeValidator(lambda value: as_tuple(value, is_pair=True)),
]
"""Width and height, or one number for both."""


class Settings(BaseModel):
    """Immutable. An unknown key is an error, because it is usually a misspelt one."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Mapping[str, Any], where: str) -> Self:
        """`where` names the file."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
            key = ".".join(str(part) for part in first["loc"])
            reason = first["msg"].removeprefix("Value error, ")
            if first["type"] == "extra_forbidden":
                reason = "there is no such setting; check its spelling"
            if key.endswith("format_version"):
                reason = "this version of geopipe does not know that format; upgrade geopipe"
            raise GeopipeError(": ".join(filter(None, [where, key, reason])) + ".") from error

    @classmethod
    def read(cls, path: Path) -> Self:
        parse = json.loads if path.suffix.lower() == ".json" else tomllib.loads
        try:
            values = parse(read_text(path))
        except (OSError, ValueError) as error:
            raise UnreadableFileError(f"Cannot read {path}: {error}.") from error
        return cls.checked(values, str(path))


def find_preset(name_or_path: str | Path, folder: Path, kind: str) -> Path:
    """A user's own TOML file, or the built-in one of that name."""
    if Path(name_or_path).is_file():
        return Path(name_or_path)
    presets = {path.stem: path for path in sorted(folder.glob("*.toml"))}
    if (found := presets.get(str(name_or_path).strip().lower())) is None:
        raise GeopipeError(
            f"There is no {kind} '{name_or_path}'. Give a TOML file or one of: {', '.join(presets)}."
        )
    return found
