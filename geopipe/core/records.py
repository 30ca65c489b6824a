"""Results that are stored as JSON, and typed in the program."""

import json
import math
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    SerializerFunctionWrapHandler,
    model_serializer,
)


class Record(BaseModel):
    """Immutable. It is written back as it was read: unknown keys stay, and absent ones stay absent."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True, protected_namespaces=())

    @model_serializer(mode="wrap")
    def _as_given(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if key in self.model_fields_set}

    def given(self) -> dict[str, Any]:
        values = vars(self) | (self.model_extra or {})
        return {key: value for key, value in values.items() if key in self.model_fields_set}

    def but(self, **changes: Any) -> Self:
        return self.model_validate(self.given() | changes)

    def without(self, key: str) -> Self:
        return self.model_validate(
            {name: value for name, value in self.given().items() if name != key}
        )


def plain(value: Any) -> Any:
    """As JSON holds it, which has no NaN and no NumPy."""
    if isinstance(value, BaseModel):
        value = value.model_dump()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, date):
        return value.isoformat()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(plain(value), indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


class View(BaseModel):
    """A few of a record's keys, typed by the code that knows them."""

    model_config = ConfigDict(frozen=True, from_attributes=True, defer_build=True)

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls.model_validate(record.given())


Number = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]
"""NaN in the program, and null in JSON."""
