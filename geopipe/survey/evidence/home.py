"""Where a survey's evidence lives. It is kept as it was given, and no command replaces it with a result."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Literal

import geopandas as gpd
from pydantic import Field

from geopipe.core.errors import UnreadableFileError
from geopipe.core.records import write_json
from geopipe.core.settings import Settings
from geopipe.core.sources import InMemory, Source
from geopipe.core.tables import frame_as_csv
from geopipe.core.vectors import read_layers
from geopipe.options.mapping import SampleSettings
from geopipe.survey.evidence.answers import ANSWERS, Answers
from geopipe.survey.evidence.samples import GroundSamples, read_samples
from geopipe.survey.summary import Summary

SAMPLES, EXCLUSIONS = "samples", "exclusions.gpkg"
_INDEX = f"{SAMPLES}/samples.json"
SAME_VISIT_DAYS = 3


class _SampledVisit(Settings):
    """What tells one visit's imagery from another's, whatever is corrected in it later."""

    day: date | None = None
    files: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()


class SampleTable(Settings):
    file: str = Field(pattern=r"^[^/\\]+$")
    options: dict[str, Any]
    visit: _SampledVisit

    @property
    def name(self) -> str:
        return f"{SAMPLES}/{self.file}"

    def is_of(self, summary: Summary) -> bool:
        own, other = self.visit, summary.visit
        if own.day and other.day:
            return abs((own.day - other.day).days) <= SAME_VISIT_DAYS
        return (
            bool(set(own.files) & set(other.files))
            if own.files
            else list(own.inputs) == summary.inputs
        )


class _Index(Settings):
    format_version: Literal[1] = 1
    tables: tuple[SampleTable, ...] = ()


@dataclass(frozen=True)
class Evidence:
    folder: Path

    @property
    def samples(self) -> tuple[SampleTable, ...]:
        """The tables of ground samples, the oldest first."""
        path = self.folder / _INDEX
        return _Index.read(path).tables if path.exists() else ()

    @property
    def answers(self) -> Answers:
        """Those of every review."""
        path = self.folder / ANSWERS
        return Answers.read(path) if path.exists() else Answers()

    @property
    def exclusions(self) -> gpd.GeoDataFrame | None:
        """With any that were drawn into the file."""
        if not (path := self.folder / EXCLUSIONS).exists():
            return None
        if not (layers := read_layers(path, only="exclusions")):
            raise UnreadableFileError(
                f"{path} has lost its exclusions layer. Give `clear_exclusions`, and give them again."
            )
        return layers[0][1].reindex(columns=["source", "buffer_m", "geometry"])

    def read(self, table: SampleTable) -> GroundSamples:
        return read_samples(self.folder / table.name, SampleSettings.restored(table.options))

    def stage_samples(
        self, staging: Path, given: Source, settings: SampleSettings, summary: Summary
    ) -> None:
        """Add a copy of a table to the others."""
        if isinstance(given, InMemory):
            name, content = "samples.csv", frame_as_csv(given.frame).encode()
        else:
            name, content = re.sub(r"^[0-9]+-", "", given.name), given.read_bytes()
        visit = _SampledVisit(
            day=summary.visit.day, files=summary.visit.files, inputs=summary.inputs
        )
        table = SampleTable(
            file=f"{len(self.samples) + 1:02d}-{name}", options=settings.stored(), visit=visit
        )
        (staging / SAMPLES).mkdir()
        (staging / table.name).write_bytes(content)
        write_json(staging / _INDEX, _Index(tables=(*self.samples, table)))


def stage_answers(staging: Path, answers: Answers) -> None:
    (staging / ANSWERS).parent.mkdir(exist_ok=True)
    write_json(
        staging / ANSWERS,
        answers.model_dump(exclude_defaults=True) | {"format_version": answers.format_version},
    )
