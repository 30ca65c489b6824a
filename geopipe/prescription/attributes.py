"""A boundary's attributes that bear on rates, under the headings that people give them."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.tables import plain_name

# Shapefiles cut a heading off at ten letters, even in the middle of its unit.
_UNIT = r"(kg?)?n?(per)?(ha?)?(yr|year)?"
_N = "(n|nitrogen)"
_HEADINGS = {
    "base_rate": rf"base{_N}?rate{_N}?{_UNIT}|base{_N}{_UNIT}",
    "n_applied": rf"(total)?({_N}(already)?applied|applied{_N}|{_N}(todate|sofar|spread|used))(todate|sofar|ytd|\d{{4}})?{_UNIT}",
    "slurry_n": rf"((slurry|manure|organic){_N}|{_N}(slurry|manure|organic)){_UNIT}",
    "yearly_cap": rf"((yearly|annual|year){_N}?(cap|limit)|{_N}(cap|limit)|cap){_N}?{_UNIT}",
    "max_rate": rf"max(imum)?{_N}?rate{_UNIT}",
    "skip": r"skip(ped|field|paddock|yn)?",
    "rule": r"n?rule(name)?",
}
_US_UNIT = re.compile(r"(lbs?|units?)n?(per)?(ac|acre)?$")
_LOOKS_RELEVANT = re.compile(r"applied|slurry|skip|baserate|yearlycap")
_YES = {"true", "yes", "y", "x", "skip", "t", "ja", "oui", *"✓✔☑✅√✗✘☒"}
_NO = {"false", "no", "n", "f", "nej", "nein", "nee", "non", "-", "☐"}


def recognise(headings: Iterable[str], is_nitrogen: bool = True) -> dict[str, str]:
    """The attribute that each heading stands for, where it stands for one. All but `skip` are of nitrogen."""
    found = {}
    for heading in headings:
        plain, is_us = _US_UNIT.subn("", plain_name(heading))
        for name, pattern in _HEADINGS.items():
            if re.fullmatch(pattern, plain) and (is_nitrogen or name == "skip"):
                if is_us:
                    raise GeopipeError(
                        f"The boundary's {heading} is not in kg N/ha. Convert it, and call it {name}."
                    )
                found[heading] = name
    return found


def near_misses(headings: Iterable[str]) -> list[str]:
    headings = list(headings)
    known = recognise(headings)
    return [
        each for each in headings if each not in known and _LOOKS_RELEVANT.search(plain_name(each))
    ]


def _number(value: Any) -> float:
    try:
        return float(re.sub(r"\s*kg.*", "", str(value), flags=re.IGNORECASE).replace(",", "."))
    except ValueError:
        return math.nan


class Attributes:
    """Those of one paddock that are filled in."""

    def __init__(self, paddock: str, row: Mapping[str, Any], meanings: Mapping[str, str]) -> None:
        self._paddock, self._meanings = paddock, meanings
        self.given = {
            heading: row[heading]
            for heading in meanings
            if pd.notna(row[heading]) and str(row[heading]).strip()
        }

    def _of(self, name: str) -> dict[str, Any]:
        return {key: value for key, value in self.given.items() if self._meanings[key] == name}

    def rates(self, name: str) -> list[float]:
        """From each heading that stands for `name`."""
        for heading, value in self._of(name).items():
            if not 0 <= _number(value) <= 1000:
                raise GeopipeError(
                    f"Field {self._paddock} has {heading} '{value}', which is not a rate in kg N/ha. Correct it in the boundary."
                )
        return list(map(_number, self._of(name).values()))

    @property
    def rule(self) -> str | None:
        return next((str(value).strip() for value in self._of("rule").values()), None)

    @property
    def is_skipped(self) -> bool:
        answers = [False]
        for heading, value in self._of("skip").items():
            word = str(value).strip().rstrip("\ufe0f").casefold()
            if word not in _YES | _NO and _number(word) not in (0, 1, -1):
                raise GeopipeError(
                    f"Field {self._paddock} has {heading} '{value}'. Write yes or no."
                )
            answers.append(word in _YES or abs(_number(word)) == 1)
        return any(answers)
