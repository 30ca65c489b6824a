"""The one way in which blocks and photos alike are looked at: once, and then remembered."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from geopipe.core.progress import Progress
from geopipe.inference.workers import Workers
from geopipe.measures.measure import Measure
from geopipe.observe.store import Address, Packed, Store


class Job[PartT](Protocol):
    """One measure on one kind of source. Threads and cluster workers both map it over the parts."""

    @property
    def measure(self) -> Measure: ...

    def address(self, part: PartT, /) -> Address: ...

    def __call__(self, part: PartT, /) -> Packed | None:
        """None for a part that cannot be decoded, and is tried again next time."""


@dataclass(frozen=True)
class Observer:
    store: Store
    workers: Workers
    progress: Progress
    only_recalls: bool = False
    """Whether what is not stored must stay unseen, as in a review."""

    def observe[PartT](self, job: Job[PartT], parts: Iterable[PartT]) -> list[PartT]:
        """Store what the job sees in each part that is not stored yet. Returns those that failed."""
        is_missing = [not self.store.has(job.address(part)) for part in parts]
        if self.only_recalls:
            return list(itertools.compress(parts, is_missing))
        failed = []
        results = self.workers.map(job, itertools.compress(parts, is_missing))
        for done, (part, packed) in enumerate(results, start=is_missing.count(False) + 1):
            if packed is None:
                failed.append(part)
            else:
                self.store.put(job.address(part), packed)
            self.progress(f"Mapping {job.measure.name}", done, len(is_missing))
        self.store.commit()
        return failed
