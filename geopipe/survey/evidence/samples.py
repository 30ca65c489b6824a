"""Ground samples: whatever was cut, weighed or counted, for any measure."""

import functools
from dataclasses import dataclass

import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.names import DATE_COLUMN, FIELD_COLUMN
from geopipe.core.places import IMAGE_COLUMN, PLACE_COLUMNS, has_places
from geopipe.core.sources import Source
from geopipe.core.tables import Table, read_table
from geopipe.measures.registry import kinds, quantity
from geopipe.options.mapping import SampleSettings


@dataclass(frozen=True)
class GroundSamples:
    table: Table
    values: pd.DataFrame
    """Under the survey's column names, by line."""
    cutting_height_cm: float | None
    crs: str | None
    """Of the table's x and y, if the user gave one."""

    @property
    def is_walk(self) -> bool:
        """Whether its rows stand for whole paddocks."""
        return "field" in self.table and "image" not in self.table and not has_places(self.table)


def read_samples(path: Source, settings: SampleSettings) -> GroundSamples:
    every = kinds().values()
    headings = {name: others for kind in every for name, others in kind.sample_columns().items()}
    table = read_table(path, IMAGE_COLUMN | PLACE_COLUMNS | FIELD_COLUMN | DATE_COLUMN | headings)
    table.note_unused()
    each = (kind.read_samples(table, settings) for kind in every)
    values = (
        functools.reduce(pd.DataFrame.combine_first, each).astype(float).dropna(axis=1, how="all")
    )
    height_cm = (
        float(values.pop("cutting_height_cm").iloc[0]) if "cutting_height_cm" in values else None
    )
    if values.columns.empty:
        sampled = (name for kind in every for name in kind.leads if quantity(name).is_sampled)
        raise GeopipeError(
            f"{path} holds no measurements that can calibrate a map. Add a column such as {', '.join(sampled)}."
        )
    return GroundSamples(table, values, height_cm, settings.positions_crs)
