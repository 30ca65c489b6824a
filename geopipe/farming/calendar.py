"""Days that come round each year: the closed period, and the start of the cap's year."""

import re
from datetime import date
from typing import NamedTuple

from geopipe.core.errors import GeopipeError

_MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_LEAP_YEAR = 2000


class YearDay(NamedTuple):
    month: int
    day: int

    @classmethod
    def of(cls, day: date) -> YearDay:
        return cls(day.month, day.day)

    @classmethod
    def parse(cls, text: str, option: str) -> YearDay:
        """With the month by name, or in numbers that can be read only one way."""
        numbers = [int(each) for each in re.findall(r"\d+", text)]
        words = re.findall(r"[a-z]{3,}", text.casefold())
        months = [
            number
            for number, name in enumerate(_MONTHS, start=1)
            if any(map(name.startswith, words))
        ]
        if len(months) == len(numbers) == 1:
            pairs = {(months[0], numbers[0])}
        else:
            pairs = (
                {(numbers[0], numbers[1]), (numbers[1], numbers[0])} if len(numbers) == 2 else set()
            )
        found = [pair for pair in pairs if _exists(*pair)]
        if len(found) != 1:
            raise GeopipeError(
                f"`{option}`: '{text}' is no clear day of the year. Write it as 15 Sep."
            )
        return cls(*found[0])

    def __str__(self) -> str:
        return f"{self.day} {_MONTHS[self.month - 1].capitalize()}"

    def last_before(self, day: date) -> date:
        """The latest such day, up to and including `day`."""
        year = day.year - (YearDay.of(day) < self)
        return date(year, self.month, min(self.day, 28) if self.month == 2 else self.day)


def _exists(month: int, day: int) -> bool:
    try:
        date(_LEAP_YEAR, month, day)
    except ValueError, OverflowError:
        return False
    return True


class ClosedPeriod(NamedTuple):
    """Both days are closed."""

    first: YearDay
    last: YearDay

    @classmethod
    def parse(cls, texts: tuple[str, ...]) -> ClosedPeriod:
        if len(texts) != 2:
            raise GeopipeError(
                "`closed` takes its first and its last day, such as '15 Sep,26 Jan'."
            )
        return cls(*(YearDay.parse(text, "closed") for text in texts))

    def holds(self, day: date) -> bool:
        has_begun, has_not_ended = YearDay.of(day) >= self.first, YearDay.of(day) <= self.last
        return (
            has_begun and has_not_ended if self.first <= self.last else has_begun or has_not_ended
        )

    def __str__(self) -> str:
        return f"{self.first} to {self.last}"
