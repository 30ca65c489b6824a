"""What is open, and what is running. It outlives any tab."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import click
from nicegui import background_tasks

from geopipe.app import jobs
from geopipe.app.drafts import Drafts
from geopipe.app.worker import StoppedError, Worker
from geopipe.core.errors import GeopipeError
from geopipe.core.manifest import STATE
from geopipe.export.gis.survey_files import SUMMARY, read_summary
from geopipe.farming.home import SETTINGS, Farm
from geopipe.options.mapping import InspectOptions, MapSettings
from geopipe.pipeline.farm.surveys import summaries_in
from geopipe.pipeline.map.recall import recall
from geopipe.survey.summary import Summary

_MOST_RECENT = 6


@dataclass(frozen=True)
class Job:
    label: str
    form: str
    """The one that is told of any mistake."""


def as_draft(value: Any) -> Any:
    """A stored option, as it would be typed."""
    if isinstance(value, list | tuple):
        return ",".join(map(as_draft, value))
    return (
        value
        if isinstance(value, bool)
        else f"{value:.10g}"
        if isinstance(value, float)
        else str(value)
    )


class Desk:
    def __init__(self, worker: Worker) -> None:
        self.worker, self._usual = worker, Drafts(Path(click.get_app_dir("geopipe"), "app.json"))
        self.home: Path | None = None
        self.drafts = self._usual
        self.job: Job | None = None
        self.problems: dict[str, GeopipeError] = {}
        self.notes: list[str] = []
        self.looked: jobs.Looked | None = None
        self.season: jobs.SeasonShown | None = None
        self.version = 0
        """Goes up whenever the page must be drawn again."""
        self._looked_at: object = None

    @property
    def recent(self) -> list[Path]:
        return [
            path
            for path in map(Path, self._usual.get("recent").get("folders", ()))
            if path.is_dir()
        ]

    def open(self, folder: Path | None) -> None:
        """A farm, a survey, or a folder that is to become a farm. None closes it."""
        folder, visit = folder and folder.expanduser().resolve(), None
        if folder and not folder.is_dir():
            raise GeopipeError(f"There is no folder {folder}. Choose one that exists.")
        if folder and (folder / SUMMARY).exists():
            farm = Farm.around(folder)
            folder, visit = (farm.folder, farm.name_of(folder)) if farm else (folder, ".")
        self.drafts = Drafts(folder / STATE / "app.json") if folder else self._usual
        self.home, self.season = folder, None
        if folder:
            others = (each for each in self.recent if each != folder)
            with suppress(OSError):
                self._usual.set("recent", folders=list(map(str, [folder, *others]))[:_MOST_RECENT])
            self.choose_visit(
                visit or self.drafts.get("place").get("visit") or next(reversed(self.visits), None)
            )
        self.go(self.step)

    @property
    def farm(self) -> Farm | None:
        return Farm(self.home) if self.home and (self.home / SETTINGS).exists() else None

    @property
    def is_lone_survey(self) -> bool:
        return bool(self.home and (self.home / SUMMARY).exists())

    @property
    def visits(self) -> list[str]:
        assert self.home is not None
        mapped = map(Farm(self.home).name_of, summaries_in(Farm(self.home)))
        begun = (name.removesuffix(":map") for name in self.drafts.names if name.endswith(":map"))
        return sorted({*mapped, *begun})

    @property
    def visit(self) -> str:
        return str(self.drafts.get("place")["visit"])

    @property
    def folder(self) -> Path:
        """The visit's."""
        assert self.home is not None
        return self.home / self.visit

    @property
    def summary(self) -> Summary | None:
        return read_summary(self.folder) if (self.folder / SUMMARY).exists() else None

    @property
    def step(self) -> str:
        return str(self.drafts.get("place").get("step", ""))

    def form(self, verb: str) -> str:
        """The name of the visit's own form."""
        return f"{self.visit}:{verb}"

    def go(self, step: str, /) -> None:
        if self.home:
            self.drafts.set("place", step=step)
        self.problems, self.notes = {}, []
        self.version += 1

    def choose_visit(self, name: str | None) -> None:
        """None begins a new one."""
        names = (f"{date.today()}" + f" ({number})" * (number > 1) for number in count(1))
        self.drafts.set(
            "place", visit=name or next(each for each in names if each not in self.visits)
        )
        self.looked = self._looked_at = None
        if not self.drafts.get(self.form("map")):
            self.drafts.set(self.form("map"), **self._as_mapped())
        self.go(self.step if name else "")

    def _as_mapped(self) -> dict[str, Any]:
        try:
            options = recall(self.folder)
        except GeopipeError:
            return {"inputs": []}
        usual, own = vars(MapSettings()), vars(MapSettings.among(options))
        if own["gsd_mm"] and len(set(own["gsd_mm"])) == 1:
            own["gsd_mm"] = own["gsd_mm"][0]
        if self.farm and own["boundary"] == self.farm.boundary:
            own["boundary"] = None
        return {name: as_draft(value) for name, value in own.items() if value != usual[name]} | {
            "inputs": list(options.inputs)
        }

    def typed(self, form: str) -> dict[str, Any]:
        return {
            name: value
            for name, value in self.drafts.get(form).items()
            if value not in ("", None, [], False)
        }

    def start[ResultT](
        self,
        job: Job,
        work: Callable[[], ResultT],
        then: Callable[[ResultT], object] = lambda _: None,
    ) -> asyncio.Task[bool] | None:
        """One at a time. The task says whether it went well."""

        async def finish() -> bool:
            try:
                result, notes = await self.worker.run(work)
                then(result)
                self.notes = notes
            except GeopipeError as error:
                self.problems["" if isinstance(error, StoppedError) else job.form] = error
                return False
            except Exception as error:
                logging.getLogger(__name__).exception(job.label)
                self.problems[""] = GeopipeError(
                    f"Something went wrong inside geopipe: {error!r}. Earlier results are whole."
                )
                return False
            finally:
                self.job, self.version = None, self.version + 1
            return True

        if self.job:
            return None
        self.job, self.problems, self.notes = job, {}, []
        return background_tasks.create(finish())

    def call(
        self, job: Job, verb: str, values: dict[str, Any], then: Callable[[], object] = lambda: None
    ) -> asyncio.Task[bool] | None:
        self.season = None
        return self.start(job, partial(jobs.call, verb, values), lambda _: then())

    def look(self, again: bool = False) -> None:
        """At the visit's imagery, unless that was done as it now is."""
        values = {
            name: each
            for name, each in self.typed(self.form("map")).items()
            if name in InspectOptions.declared
        }
        if self.home and not self.job and (again or values != self._looked_at):
            self.looked, self._looked_at = None, values
            if "inputs" in values:
                work = partial(jobs.look, values, self.home / STATE / "views")
                self.start(
                    Job("Looking at the imagery", self.form("map")),
                    work,
                    partial(setattr, self, "looked"),
                )
