"""Ground samples, kept in a survey's folder as they were given, and fitted again whenever it changes."""

import re
import shutil
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from geopipe.core.errors import GeopipeError
from geopipe.core.notes import collecting, note
from geopipe.core.settings import Settings, TwoNumbers
from geopipe.survey.calibration import apply_calibration, fit_calibration
from geopipe.survey.samples import Weighings, read_weighings
from geopipe.survey.survey import Survey

FOLDER = "samples"
_INDEX = f"{FOLDER}/samples.json"
_SAME_VISIT_DAYS = 3


class CalibrateOptions(Settings):
    cutting_height_cm: float | None = Field(None, ge=0)
    plate_equation: TwoNumbers | None = None
    positions_crs: str | None = None

    def weighings(self, path: Path) -> Weighings:
        return read_weighings(path, self.cutting_height_cm, self.plate_equation)


class Visit(Settings):
    """What tells one visit's imagery from another's, whatever is corrected in it later."""

    day: date | None = None
    files: tuple[str, ...] = ()
    """The names and sizes of some of its files."""
    inputs: tuple[str, ...] = ()

    @classmethod
    def of(cls, summary: Mapping[str, Any]) -> "Visit":
        return cls(**summary.get("visit", {}), inputs=summary.get("inputs", ()))

    def is_same(self, other: "Visit") -> bool:
        if self.day and other.day:
            return abs((self.day - other.day).days) <= _SAME_VISIT_DAYS
        return (
            bool(set(self.files) & set(other.files)) if self.files else self.inputs == other.inputs
        )


class _Table(Settings):
    file: str = Field(pattern=r"^[^/\\]+$")
    options: CalibrateOptions
    visit: Visit


class _Index(Settings):
    format_version: Literal[1] = 1
    tables: tuple[_Table, ...] = ()
    """The oldest first."""


def _read_index(folder: Path) -> _Index:
    return _Index.read(folder / _INDEX) if (folder / _INDEX).exists() else _Index()


def has_samples(folder: Path) -> bool:
    return (folder / _INDEX).exists()


def stage_samples(
    folder: Path, staging: Path, path: Path, options: CalibrateOptions, survey: Survey
) -> None:
    """Add a copy of the table at `path` to those of the survey in `folder`."""
    tables = _read_index(folder).tables
    name = f"{len(tables) + 1:02d}-{re.sub(r'^[0-9]+-', '', path.name)}"
    (staging / FOLDER).mkdir()
    shutil.copyfile(path, staging / FOLDER / name)
    index = _Index(
        tables=(*tables, _Table(file=name, options=options, visit=Visit.of(survey.summary)))
    )
    (staging / _INDEX).write_text(index.model_dump_json(indent=2), encoding="utf-8")


def merged(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Later samples of a quantity replace earlier ones. All masses count as one, to keep one cutting height."""
    has_mass = any(name.startswith("dm_") for name in later)
    return {
        name: fit for name, fit in earlier.items() if not (has_mass and name.startswith("dm_"))
    } | dict(later)


def refitted(survey: Survey, folder: Path) -> Survey:
    """A fresh survey, calibrated with those of the folder's samples that are of its visit."""
    calibration: dict[str, Any] = {}
    for table in _read_index(folder).tables:
        name = f"{FOLDER}/{table.file}"
        if not table.visit.is_same(Visit.of(survey.summary)):
            note(
                f"The samples in {name} seem to be of another visit, and were not used. If they are of this one, run `geopipe calibrate` with them."
            )
            continue
        try:
            with collecting():  # what is unused in it was said when it was given
                weighings = table.options.weighings(folder / name)
            calibration = merged(
                calibration,
                fit_calibration(survey, weighings, table.options.positions_crs, is_strict=False),
            )
        except GeopipeError as error:
            note(f"The samples in {name} are kept, but were not used. {error}")
    return apply_calibration(survey, calibration) if calibration else survey
