"""Map a function over many tasks, on threads or on a cluster, with few in flight."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from geopipe.core.errors import GeopipeError
from geopipe.core.progress import Progress

_MAX_STREAMS = 4  # each holds a block's activations; more cores share the streams instead
_CONNECT_TIMEOUT_S = 10
_REUSED_BYTES = 12 * 2**20


def core_count() -> int:
    return os.process_cpu_count() or 1


def stream_count() -> int:
    return min(core_count(), _MAX_STREAMS)


@dataclass(frozen=True)
class Workers:
    executor: Executor
    in_flight: int

    def map[TaskT, ResultT](
        self, function: Callable[[TaskT], ResultT], tasks: Iterable[TaskT]
    ) -> Iterator[tuple[TaskT, ResultT]]:
        """Each task with its result, as they finish."""
        remaining = iter(tasks)
        running: dict[Future[ResultT], TaskT] = {}
        try:
            while True:
                for task in islice(remaining, self.in_flight - len(running)):
                    running[self.executor.submit(function, task)] = task
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        finally:
            for future in running:
                future.cancel()


@contextmanager
def start_workers(thread_count: int, scheduler: str | None = None) -> Iterator[Workers]:
    """Threads of this process, or the workers of the Dask scheduler at that address."""
    if scheduler is None:
        # Once glibc has freed a piece this large, it keeps smaller ones for reuse. Otherwise every
        # block's arrays are fresh pages, and the faults take a third of a light measure's time.
        bytes(_REUSED_BYTES)
        with ThreadPoolExecutor(thread_count) as executor:
            yield Workers(executor, 2 * thread_count)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise GeopipeError("`scheduler` needs Dask. Install geopipe's cluster extra.") from error
    try:
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise GeopipeError(
            f"No Dask scheduler answers at {scheduler}. Check the address."
        ) from error
    with client:
        threads = sum(client.nthreads().values())  # type: ignore[no-untyped-call]
        yield Workers(client.get_executor(pure=False), 4 * max(threads, thread_count))  # type: ignore[no-untyped-call]


def in_order[TaskT, ResultT](
    function: Callable[[TaskT], ResultT],
    tasks: Sequence[TaskT],
    progress: Progress,
    stage: str,
    thread_count: int | None = None,
) -> Iterator[ResultT]:
    """Each task's result in turn, from threads that work a few tasks ahead."""
    with start_workers(thread_count or stream_count()) as workers:
        results = workers.executor.map(function, tasks, buffersize=2 * workers.in_flight)
        for done, result in enumerate(results, start=1):
            progress(stage, done, len(tasks))
            yield result
