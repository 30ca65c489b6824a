"""How an option is declared. Python's signatures, the commands and any form are made from it."""

import datetime
import inspect
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Literal,
    Self,
    TypeVar,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
)

from geopipe.core.errors import GeopipeError
from geopipe.core.lists import as_tuple
from geopipe.core.sources import InMemory, SomePath, Source

if TYPE_CHECKING:
    from pandas import DataFrame

ValueT = TypeVar("ValueT")  # a `type` statement would hide the aliases below from `get_args`
REQUIRED: Any = inspect.Parameter.empty


class Option[GivenT, ValueT]:
    """The annotation of an option: the type that a caller may give, and the one that is then read."""

    if TYPE_CHECKING:

        def __get__(self, instance: object, owner: type) -> ValueT: ...
        def __set__(self, instance: object, value: GivenT | None) -> None: ...


Plain = Option[ValueT, ValueT]
Maybe = Option[ValueT, ValueT | None]
Flag = Plain[bool]
Names = Option[str | Sequence[str], tuple[str, ...]]
Numbers = Option[str | float | Sequence[float], tuple[float, ...]]
MaybePair = Option[str | float | Sequence[float], tuple[float, float] | None]
Location = Option[SomePath, Path]
MaybeFile = Option[SomePath, Path | None]
NameOrFile = Option[SomePath, str]
MaybeNameOrFile = Option[SomePath, str | None]
NamesOrFiles = Option[SomePath | Sequence[SomePath], tuple[str, ...]]
MaybeDate = Option[str | datetime.date, datetime.date | None]
FileOrFrame = Union[SomePath, "DataFrame"]
Data = Option[FileOrFrame, Source]
MaybeData = Option[FileOrFrame, Source | None]
ManyData = Option[FileOrFrame | Sequence[FileOrFrame], tuple[Source, ...]]


@dataclass(frozen=True)
class Declared:
    help: str
    default: Any = REQUIRED
    unit: str = ""
    """Of a number. Of a choice of yes or no, the word for no; of anything else, the value's form."""
    limits: Mapping[str, float] = field(default_factory=dict)
    """`gt`, `ge`, `le` or `multiple_of`, for each of its numbers."""
    is_positional: bool = False
    is_size: bool = False
    """Whether one number may stand for both of a pair."""
    stored_as: str = ""
    name: str = ""
    group: str = ""
    given_type: Any = Any
    value_type: Any = Any

    @property
    def kinds(self) -> tuple[Any, ...]:
        """The types that its value can have, besides None."""
        is_union = get_origin(self.value_type) is Union
        every = get_args(self.value_type) if is_union else (self.value_type,)
        return tuple(kind for kind in every if kind is not type(None))

    @property
    def choices(self) -> tuple[Any, ...]:
        return get_args(self.kinds[0]) if get_origin(self.kinds[0]) is Literal else ()

    @property
    def is_repeatable(self) -> bool:
        return get_args(self.kinds[0])[1:] == (...,) and len(self.kinds) == 1

    def _item(self, value: Any) -> Any:
        if hasattr(value, "columns"):  # a frame, known without importing pandas
            return InMemory(f"the {self.name} {type(value).__name__}", value)
        if isinstance(value, str) and value in map(str, self.choices):
            return next(choice for choice in self.choices if str(choice) == value)
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    def checked(self, given: Any) -> Any:
        from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

        if get_origin(self.kinds[0]) is tuple:
            # A path may hold a comma, and so may a number that is typed on its own.
            forms = get_args(self.given_type)
            items = as_tuple(given, str in forms and os.PathLike[str] not in forms, self.is_size)
            value = tuple(self._item(item) for item in items)
            if self.limits and all(re.search(comma, str(given)) for comma in (r"\d,\d", r",\s")):
                raise GeopipeError(f"`{self.name}`: write decimals with a point, as in 2.5, 1.5.")
            if self.limits and any(re.fullmatch(r"0\d\d", str(item)) for item in items[1:]):
                raise GeopipeError(f"`{self.name}`: write thousands with no separator.")
        else:
            value = self._item(given)
        try:
            config = ConfigDict(allow_inf_nan=False)
            value = TypeAdapter(self.value_type, config=config).validate_python(value)
            if self.limits:
                within = TypeAdapter(list[Annotated[float, Field(**self.limits)]])
                within.validate_python(as_tuple(value))
        except ValidationError as error:
            raise GeopipeError(f"`{self.name}`: {error.errors()[0]['msg']}.") from error
        return value


def option(
    help: str,
    unit: str = "",
    *,
    default: Any = REQUIRED,
    kw_only: bool = True,
    is_size: bool = False,
    stored_as: str = "",
    **limits: float,
) -> Any:
    """`stored_as` is its key in a survey's files, if not its name. For `limits`, see `Declared`."""
    return Declared(help, default, unit, limits, not kw_only, is_size, stored_as)


def _stored(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_stored, value))
    return str(value) if isinstance(value, Source | datetime.date) else value


@dataclass_transform(kw_only_default=True, field_specifiers=(option,))
class Options:
    """Checked and immutable. None stands for an option that was not given."""

    __slots__ = ("__dict__", "_given")  # so that `vars` holds the options alone
    declared: ClassVar[dict[str, Declared]] = {}
    signature: ClassVar[inspect.Signature]

    def __init_subclass__(cls, group: str = "Options") -> None:
        """`group` is the heading of the class's own options, in help and in forms."""
        own = {}
        for name, hint in inspect.get_annotations(cls).items():
            given, value = get_args(hint)
            own[name] = replace(
                vars(cls)[name], name=name, group=group, given_type=given, value_type=value
            )
        every = own | {
            name: each
            for base in cls.__bases__
            for name, each in vars(base)["declared"].items()
            if name not in own
        }
        cls.declared = dict(sorted(every.items(), key=lambda item: not item[1].is_positional))
        kind = inspect.Parameter
        cls.signature = inspect.Signature(
            [
                kind(
                    name,
                    kind.POSITIONAL_OR_KEYWORD if each.is_positional else kind.KEYWORD_ONLY,
                    default=each.default,
                    annotation=each.given_type,
                )
                for name, each in cls.declared.items()
            ]
        )

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        for name in keywords.keys() - self.declared.keys():
            raise GeopipeError(f"`{name}`: there is no such option; check its spelling.")
        given = self.signature.bind_partial(*arguments, **keywords).arguments
        for name, each in self.declared.items():
            value = given.get(name)
            if value is None and each.default is REQUIRED:
                raise GeopipeError(f"`{name}` must be given.")
            is_default = value is None or value is each.default
            vars(self)[name] = each.default if is_default else each.checked(value)
        named = {name for name, value in given.items() if value is not None}
        object.__setattr__(self, "_given", named)

    def given(self) -> dict[str, Any]:
        """Those that the caller named, even at their usual value. A copy counts all as named."""
        named = object.__getattribute__(self, "_given")
        return {name: value for name, value in vars(self).items() if name in named}

    if not TYPE_CHECKING:  # or any name would pass for an attribute

        def __setattr__(self, name, value):
            raise AttributeError("options cannot be changed")

    def but(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)

    @classmethod
    def among(cls, options: Options, **changes: Any) -> Self:
        """Those of `options` that this class declares too."""
        shared = {name: value for name, value in vars(options).items() if name in cls.declared}
        return cls(**shared | changes)

    def stored(self) -> dict[str, Any]:
        """As JSON. `restored` reads it back."""
        return {
            each.stored_as or name: _stored(vars(self)[name])
            for name, each in self.declared.items()
        }

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            **{name: stored.get(each.stored_as or name) for name, each in cls.declared.items()}
        )
