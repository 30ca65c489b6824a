"""All that a run has seen."""

from dataclasses import dataclass

from geopipe.observe.mosaics import Observations
from geopipe.observe.photos import PhotoRecord


@dataclass(frozen=True)
class Observed:
    runs: list[Observations]
    """Of each measure that has a mosaic."""
    appearance: Observations | None
    """Of mosaics too coarse for a measure, to guide the map between photos."""
    records: list[PhotoRecord]

    @property
    def every_run(self) -> list[Observations]:
        return [*self.runs, *filter(None, [self.appearance])]
