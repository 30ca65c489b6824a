"""A second process for the slow work, so that the page stays alive and a cancel is immediate.

Killing it loses nothing: every verb publishes its results all at once, and mapping resumes.
"""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from geopipe.core.errors import GeopipeError
from geopipe.core.notes import collecting

_STEP_BYTES = 200
_shared: list[Any] = []


def _start(*shared: Any) -> None:
    def follow_the_server() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    _shared[:] = shared
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_the_server, daemon=True).start()


def report(step: str, done: int, total: int) -> None:
    """The `Progress` of a job."""
    _shared[0].value, _shared[1].value = step.encode()[: _STEP_BYTES - 1], done / max(total, 1)


def _with_notes[ResultT](job: Callable[[], ResultT]) -> tuple[ResultT, list[str]]:
    with collecting() as notes:
        return job(), notes


class StoppedError(GeopipeError):
    """The job was cancelled, or its process died."""


class Worker:
    def __init__(self) -> None:
        self._context = multiprocessing.get_context("spawn")
        self._step, self._share = (
            self._context.RawArray("c", _STEP_BYTES),
            self._context.RawValue("d"),
        )
        self._pool: ProcessPoolExecutor | None = None

    @property
    def progress(self) -> tuple[str, float]:
        """The job's step, and the share of it that is done."""
        return self._step.value.decode(errors="ignore"), self._share.value

    async def run[ResultT](self, job: Callable[[], ResultT]) -> tuple[ResultT, list[str]]:
        """With its notes."""
        self._step.value, self._share.value = b"", 0
        pool = self._pool = self._pool or ProcessPoolExecutor(
            1, self._context, _start, (self._step, self._share)
        )
        try:
            return await asyncio.wrap_future(pool.submit(_with_notes, job))
        except BrokenProcessPool as error:
            why = (
                "The work stopped by itself; the computer may be short of memory"
                if self._pool
                else "Stopped"
            )
            self._pool = None
            raise StoppedError(f"{why}. Nothing is lost: start it again to carry on.") from error

    def close(self) -> None:
        """Stops any job. The next starts a new process."""
        pool, self._pool = self._pool, None
        if pool:
            pool.kill_workers()
