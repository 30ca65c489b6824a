"""Lists as people give them."""

from collections.abc import Iterable
from typing import Any


def as_tuple(value: Any, splits: bool = True, is_pair: bool = False) -> tuple[Any, ...]:
    """One value or many. With `splits` a text may hold several, and with `is_pair` one stands for two."""
    is_many = (
        isinstance(value, Iterable) and not isinstance(value, str) and not hasattr(value, "columns")
    )
    items: list[Any] = []
    for item in value if is_many else [value]:
        is_list = splits and isinstance(item, str)
        items += filter(None, map(str.strip, item.split(","))) if is_list else [item]
    return tuple(items * 2 if is_pair and len(items) == 1 else items)
