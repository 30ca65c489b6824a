"""Tables as people save them: any separator or encoding, decimal commas, title lines, blank rows, xlsx."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geopipe.core.errors import GeopipeError, UnreadableFileError
from geopipe.core.files import read_text
from geopipe.core.folder import settle
from geopipe.core.notes import note
from geopipe.core.sources import InMemory, Source

MAX_TABLE_BYTES = 200_000_000
_HEADER_SEARCH_ROWS = 30
_FIRST_YEAR, _YEARS_AHEAD = 1990, 10
_BLANKS = {"", "na", "n/a", "nan", "null", "none", "-", "#n/a"}
_FILLER_WORDS = {"of", "in", "per", "the", "as"}
_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")

Aliases = Mapping[str, Sequence[str]]
"""A column's own name, and the other names that people give it."""


def plain_name(text: object) -> str:
    """A heading or name without its letter case, spaces and punctuation. Percent signs stay."""
    return re.sub(r"[\W_]+", "", str(text).casefold().replace("%", "pct").replace("²", "2"))


class Layout(NamedTuple):
    """How to add a line to a table's file."""

    separator: str
    columns: tuple[str | None, ...]
    """In the file's order; None for one that is not ours."""


@dataclass(frozen=True)
class Table:
    """Text cells under their own column names, indexed by line number."""

    path: Source
    cells: pd.DataFrame
    unused: tuple[str, ...] = ()
    """The headings of its other columns."""
    layout: Layout = Layout(",", ())

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def require(self, *columns: str) -> None:
        if missing := [column for column in columns if column not in self]:
            raise GeopipeError(
                f"{self.path} needs a column named {' and one named '.join(missing)}."
            )

    def note_unused(self) -> None:
        if self.unused:
            note(f"These columns of {self.path.name} were not used: {', '.join(self.unused)}.")

    def refuse(self, bad: pd.Series[bool], column: str, reason: str) -> None:
        """Stop at the first bad row, naming it."""
        if bad.any():
            line = bad.idxmax()
            raise GeopipeError(
                f"{self.path}, line {line}: {column} is '{self.cells.at[line, column]}', {reason}."
            )

    def numbers(
        self, column: str, low: float = -np.inf, high: float = np.inf, grouped: bool = False
    ) -> pd.Series[float]:
        """Blank cells are NaN. With `grouped`, values are so large that 1,234 may mean 1234."""
        text = self.cells[column].str.replace(r"[\s'’]", "", regex=True).str.replace("\u2212", "-")
        blank = text.str.casefold().isin(_BLANKS)
        percent = text.str.endswith("%") & (high == 1)
        text = text.str.removesuffix("%").str.removesuffix("°")
        comma_last = text.str.contains(r",\d*$")
        both = text.str.contains(",") & text.str.contains(".", regex=False)
        several = text.str.count("[.,]") > 1
        if grouped:
            as_thousands = pd.to_numeric(text.str.replace("[.,]", "", regex=True), errors="coerce")
            unclear = text.str.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}") & (as_thousands <= high)
            # Another cell such as 987,5 settles which sign is the decimal one.
            decimals = (
                text[~unclear & (both | ~several)].str.extract(r"([.,])\d+$")[0].dropna().unique()
            )
            if len(decimals) != 1:
                self.refuse(
                    unclear,
                    column,
                    "which can be read two ways; write it with no thousands separator",
                )
            elif unclear.any():
                text = text.mask(unclear, text.str.replace("," if decimals[0] == "." else ".", ""))
        only_groups = several & ~both & text.str.fullmatch(r"-?\d{1,3}([.,]\d{3})+")
        text = text.mask(only_groups, text.str.replace("[.,]", "", regex=True))
        text = text.mask(both & comma_last, text.str.replace(".", "")).mask(
            both & ~comma_last, text.str.replace(",", "")
        )
        values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
        values = values.mask(percent, values / 100)
        self.refuse(~np.isfinite(values) & ~blank, column, "which is not a number")
        self.refuse(
            (values < low) | (values > high), column, f"but must be from {low:g} to {high:g}"
        )
        return values

    def times(
        self, column: str, beside: Sequence[str] = (), likely: Collection[pd.Timestamp] = ()
    ) -> pd.Series[pd.Timestamp]:
        """Dates or times, in UTC where the text names a zone and as written where it does not.

        Whether days or months come first may show in the columns `beside` it, or by which gives `likely` days.
        """
        text = self.cells[column].replace("", None)
        text = text.str.replace(r"^(\d{4}):(\d\d):(\d\d)", r"\1-\2-\3", regex=True)
        every = pd.concat([text, *(self.cells[name] for name in beside if name in self)])
        parts = every.str.extract(r"^(\d{1,2})([./-])(\d{1,2})[./-]\d{2,4}")
        first, second = (pd.to_numeric(parts[index]) for index in (0, 2))
        day_first = bool((first > 12).any() or (parts[1] == ".").any())
        month_first = bool((second > 12).any())
        first, second = first.iloc[: len(text)], second.iloc[: len(text)]
        read = partial(pd.to_datetime, format="mixed", utc=True, errors="coerce")
        times = read(text).dt.tz_localize(None)
        # Told that days come first, pandas would turn 2027-06-05 round too.
        turned = read(text.where(first.notna()), dayfirst=True).dt.tz_localize(None)
        is_either = (first <= 12) & (second <= 12) & (first != second)
        if not day_first and not month_first:
            day_first, month_first = (
                each[is_either].isin(likely).any() for each in (turned, times)
            )
        if day_first == month_first:
            self.refuse(is_either, column, "where day and month are unclear; write YYYY-MM-DD")
        times = times.mask(first.notna() & day_first, turned)
        self.refuse(
            times.isna() & text.notna(), column, "which is not a date; write YYYY-MM-DD HH:MM:SS"
        )
        return times

    def days(
        self, column: str, beside: Sequence[str] = (), likely: Collection[pd.Timestamp] = ()
    ) -> pd.Series[pd.Timestamp]:
        """Whole dates of farm work, as written. Blank cells are NaT."""
        text = self.cells[column].str.replace(r"(?i)[ T]\d\d?:\d\d.*", "", regex=True)
        days = replace(self, cells=self.cells.assign(**{column: text})).times(
            column, beside, likely
        )
        is_whole = (text.str.count(r"\d+|[^\W\d]{3,}") >= 3) | text.str.fullmatch(r"\d{8}")
        is_likely = days.dt.year.between(_FIRST_YEAR, date.today().year + _YEARS_AHEAD)
        self.refuse(
            days.notna() & ~(is_whole & is_likely),
            column,
            "which is no likely day, month and year; write YYYY-MM-DD",
        )
        return days


class _Reading(NamedTuple):
    """One way of splitting a file into rows of cells: by a separator, or a workbook's sheet."""

    rows: list[list[str]]
    separator: str = ""
    sheet: str = ""


def _as_shown(cell: Any) -> str:
    if isinstance(cell.value, int | float) and re.search(
        r'%(?!")', cell.number_format.replace("\\%", "")
    ):
        return f"{100 * cell.value:.12g}%"
    return "" if cell.value is None else str(cell.value)


def _sheets(path: Path) -> list[_Reading]:
    import openpyxl

    with (
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for sheet in shown:
            sheet.reset_dimensions()  # some programs state a wrong size
        return [
            _Reading([[_as_shown(cell) for cell in row] for row in sheet.rows], sheet=sheet.title)
            for sheet in shown
        ]


def frame_as_csv(frame: pd.DataFrame) -> str:
    """With its index if that has a name, and its points as latitude and longitude."""
    if getattr(frame, "crs", None):
        points = frame.representative_point().to_crs("EPSG:4326")
        frame = frame.assign(latitude=points.y, longitude=points.x).drop(
            columns=frame.geometry.name
        )
    return str(
        frame.to_csv(index=frame.index.name not in (None, *frame.columns), lineterminator="\n")
    )


def _readings(path: Source) -> list[_Reading]:
    if isinstance(path, InMemory):
        return [_Reading(list(csv.reader(io.StringIO(frame_as_csv(path.frame)))), ",")]
    settle(path.parent)
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise GeopipeError(
                f"{path} is over {MAX_TABLE_BYTES // 10**6} MB, the limit for a table."
            )
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            return _sheets(path)
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise UnreadableFileError(
                f"{path} is not of a kind that geopipe reads. Save it as xlsx or CSV."
            )
        text = read_text(path)
        return [
            _Reading(
                list(
                    csv.reader(
                        io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True
                    )
                ),
                separator,
            )
            for separator in ",;\t|"
            if separator == "," or separator in text[:10_000]
        ]
    except (OSError, ValueError, KeyError, csv.Error, zipfile.BadZipFile) as error:
        raise UnreadableFileError(f"Cannot read the table {path}: {error}.") from error


def _words(heading: str) -> frozenset[str]:
    """So that `Total DM (kg/ha)` is `dm_total_kg_ha`."""
    text = re.sub(r"[(\[](°|deg\w*|wgs ?84)[)\]]", "", heading.casefold())
    words = re.split(r"[\W_]+", re.sub(r"%|percent(age)?", " pct ", text).replace("²", "2"))
    return frozenset(words) - _FILLER_WORDS - {""}


class Headings:
    """Finds a column's own name for whatever a user has called it."""

    def __init__(self, aliases: Aliases) -> None:
        spellings = [(other, name) for name, others in aliases.items() for other in (name, *others)]
        self._known = {
            form(other): (name, rank)
            for rank, (other, name) in enumerate(spellings)
            for form in (plain_name, _words)
        }

    def _find(self, heading: str) -> tuple[str | None, int]:
        return self._known.get(plain_name(heading)) or self._known.get(_words(heading), (None, 0))

    def name(self, heading: str) -> str | None:
        return self._find(heading)[0]

    def rank(self, heading: str) -> int:
        """Of two names for one column, such as image and name, the earlier alias is the better."""
        return self._find(heading)[1]


def _header(path: Source, aliases: Aliases, headings: Headings) -> tuple[_Reading, int]:
    """The reading and the row that hold most of the wanted columns."""
    candidates = [
        (len({headings.name(cell) for cell in row} - {None}), line, reading)
        for reading in _readings(path)
        for line, row in enumerate(reading.rows[:_HEADER_SEARCH_ROWS])
    ]
    found, line, reading = max(
        candidates, key=lambda item: (item[0], -item[1]), default=(0, 0, None)
    )
    if not found or reading is None:
        raise GeopipeError(
            f"{path} has no header row with any of the columns {', '.join(aliases)}."
        )
    sheets = dict.fromkeys(
        other.sheet
        for count, place, other in candidates
        if count >= min(found, 2) and any(map(any, other.rows[place + 1 :]))
    )
    if len(sheets) > 1:
        raise GeopipeError(
            f"{path} has such a table on the sheets {' and '.join(map(repr, sheets))}. Save the one to use as a file of its own."
        )
    return reading, line


def _is_comment(row: list[str], columns: int) -> bool:
    """A sample may be called #3, but then it fills its row."""
    return row[0].startswith("#") and (len(row) < columns or not re.search(r"\d", "".join(row[1:])))


def _refuse_lost_lines(path: Source, rows: list[list[str]], header_line: int) -> None:
    for line, row in enumerate(rows):
        if "\n" in "".join(row):
            raise GeopipeError(
                f"{path}, line {line + 1} runs on into the next. Close its quotation mark, or take out the line break."
            )
        if line < header_line and sum(bool(re.search(r"\d", cell)) for cell in row) > 1:
            raise GeopipeError(
                f"{path}, line {line + 1} lies above the headings. Move the headings to the top."
            )


def read_table(path: Source, aliases: Aliases, is_log: bool = False) -> Table:
    """The columns that `aliases` names, whatever their headings' case, punctuation and word order.

    A log may have no rows yet, and no line that could be one is passed over.
    """
    headings = Headings(aliases)
    (rows, separator, _), line = _header(path, aliases, headings)
    header = rows[line]
    if is_log:
        _refuse_lost_lines(path, rows, line)
    places: dict[str, int] = {}
    for place, heading in sorted(enumerate(header), key=lambda item: headings.rank(item[1])):
        name = headings.name(heading)
        if name in places and headings.rank(header[places[name]]) == headings.rank(heading):
            raise GeopipeError(f"{path} has two columns named {heading}. Remove or rename one.")
        if name:
            places.setdefault(name, place)
    places = dict(sorted(places.items(), key=lambda item: item[1]))
    records = {}
    for number, row in enumerate(rows[line + 1 :], start=line + 2):
        cells = [row[place].strip() if place < len(row) else "" for place in places.values()]
        if not any(row if is_log else cells) or row == header:
            continue
        # A spreadsheet turns a date that it cannot show into ####.
        if _is_comment(row, max(places.values()) + 1) and not (is_log and row[0].startswith("##")):
            continue
        if separator and any(cell.strip() for cell in row[len(header) :]):
            raise GeopipeError(
                f"{path}, line {number} has more cells than the header. Quote any value that holds a '{separator}'."
            )
        records[number] = cells
    if not records and not is_log:
        raise GeopipeError(f"{path} has a header but no rows.")
    frame = pd.DataFrame.from_dict(records, orient="index", columns=list(places), dtype=str)
    unused = (
        heading.strip() for place, heading in enumerate(header) if place not in places.values()
    )
    names = {place: name for name, place in places.items()}
    layout = Layout(separator, tuple(map(names.get, range(len(header)))))
    return Table(path, frame, tuple(filter(None, unused)), layout)


def match_file_names(table: Table, column: str, names: Collection[str]) -> pd.Series[str]:
    """Which of `names` each row means, whatever its case, folder or extension; NaN for none."""

    def keys(name: str) -> list[str]:
        parts = name.replace("\\", "/").casefold().split("/")
        tails = ["/".join(parts[start:]) for start in range(len(parts))]
        return tails + [tail.rsplit(".", 1)[0] for tail in tails]

    owners: dict[str, set[str]] = {}
    for name in names:
        for key in keys(name):
            owners.setdefault(key, set()).add(name)
    matches = table.cells[column].map(
        lambda text: next(
            (owners[key] for key in keys(text.removeprefix("'")) if key in owners), set()
        )
    )
    table.refuse(matches.map(len) > 1, column, "which fits several photos; add its folder")
    return matches.map(lambda found: next(iter(found), None))


def inert(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    is_formula = isinstance(value, str) and value.startswith(_FORMULA_START)
    return f"'{value}" if is_formula and not re.fullmatch(r"-\d+(\.\d+)?", str(value)) else value


def write_csv(frame: pd.DataFrame, path: Path, append: bool = False) -> None:
    plain = pd.DataFrame(frame).drop(columns="geometry", errors="ignore")
    text = plain.select_dtypes(include=["object", "string"]).columns
    plain[text] = plain[text].map(inert)
    plain.rename(columns=inert).to_csv(
        path, index=False, float_format="%.10g", mode="a" if append else "w", header=not append
    )
