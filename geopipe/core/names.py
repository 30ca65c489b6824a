"""Paddocks' names: which one a typed name means, and their order."""

import re
import unicodedata
from collections.abc import Iterable

DATE_COLUMN = {"date": ("day", "date_spread", "date_applied", "date_in", "from", "start")}
FIELD_COLUMN = {
    "field": ("paddock", "field_name", "paddock_name", "paddock_no", "field_no", "paddock_id")
}


def _as_typed(name: str) -> str:
    """Letter case and spaces do not count, nor what a spreadsheet does to 007 and 1.10. But 1.1 is not 11."""
    text = "".join(unicodedata.normalize("NFKC", name).casefold().removeprefix("'").split())
    return re.sub(r"^0*(\d+)(?:(\.\d*[1-9])0*|\.0+)?$", r"\1\2", text)


class Names:
    def __init__(self, names: Iterable[str]) -> None:
        self._exact = set(names)
        self._alike: dict[str, list[str]] = {}
        for name in self._exact:
            self._alike.setdefault(_as_typed(name), []).append(name)

    def find(self, typed: str) -> str | None:
        """None if it fits no name, or several."""
        alike = [typed] if typed in self._exact else self._alike.get(_as_typed(typed), [])
        return alike[0] if len(alike) == 1 else None


def as_counted(name: str) -> str:
    """Sorts P2 before P10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()) + "\0" + name
