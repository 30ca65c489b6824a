"""The contract that every measure keeps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.quantities import Quantity
from geopipe.core.records import Record
from geopipe.core.tables import Aliases, Table
from geopipe.core.types import Array
from geopipe.imagery.mosaic import Mosaic
from geopipe.imagery.ortho import Ortho
from geopipe.imagery.pixels import Pixels
from geopipe.inference.blocks import Block, Tiling
from geopipe.inference.card import ErrorModel
from geopipe.inference.engine import Device
from geopipe.inference.model import Model
from geopipe.measures.declarations import Layer, Needs, Percentile, Points, Setup, Target
from geopipe.measures.findings import (
    FIRST_TRAIT,
    BlockTally,
    Core,
    PhotoTally,
    Reading,
    Rescaling,
    StoredBlocks,
)
from geopipe.options.mapping import SampleSettings

DISAGREEMENT = "clover_disagreement"
"""The column that says how far apart two networks were. It widens the errors of the others."""


@dataclass(frozen=True)
class Measure(ABC):
    """Pixels become sums over the ground (`observe`), and sums become estimates (`estimate`).

    A measure needs a `name`, `quantities` and the four abstract members. The rest have defaults.
    Class methods work on stored surveys, with no model loaded; their `summary` is the survey's.
    """

    name: ClassVar[str]
    quantities: ClassVar[Mapping[str, Quantity]] = {}
    """Its columns, the most telling first."""
    rank: ClassVar[int] = 50
    """Lower ones come first in legends and reports."""
    asks: ClassVar[tuple[str, ...]] = ()
    """The options that a form shows once it is chosen."""
    job: ClassVar[str] = "Field survey"
    """The title of its report."""
    leads: ClassVar[tuple[str, ...]] = ()
    """The columns that a farmer asks about."""
    on_bare_soil: ClassVar[Mapping[str, float]] = {}
    """Columns that tell where the crop is, each with its value where there is none."""
    is_provisional: ClassVar[bool] = True
    """Whether a prescription from it is, until samples bear it out."""
    has_own_columns: ClassVar[bool] = True
    """False where a user's model names them. Then only that model can ask for the measure."""
    points: ClassVar[Points | None] = None
    covers: ClassVar[Mapping[str, str]] = {}
    """What a person may see at a spot, each with the column of its share of the ground."""
    layers: ClassVar[Mapping[str, Layer]] = {}
    targets: ClassVar[Mapping[str, Target]] = {}
    """For spot spraying, by the names that `target` takes."""

    # Making one

    @classmethod
    def create(cls, setup: Setup, model: Model | None) -> Measure:
        """`model` is a user's own, whose card names this measure as its task."""
        return cls()

    @classmethod
    def usual_needs(cls) -> Needs:
        """With no model of the user's."""
        return Needs()

    @property
    def needs(self) -> Needs:
        return self.usual_needs()

    def suited_to(self, gsd_m: float, area_m2: float, is_photo: bool) -> Measure:
        """The form of it that reads a mosaic or a photo of that GSD and area."""
        return self

    @property
    def own_files(self) -> Sequence[Ortho]:
        """Those whose layers it reads beside a mosaic."""
        return ()

    def prepared_on(self, mosaic: Mosaic) -> Measure:
        """With whatever it must learn from all of a mosaic before it reads a block."""
        return self

    @property
    def identity(self) -> object:
        """Everything about the measure that its readings depend on."""
        return self

    @property
    def network(self) -> tuple[Model, Device] | None:
        return None

    @property
    def facts(self) -> dict[str, Any]:
        """Its own entries in the summary."""
        return {}

    # Observing

    @property
    @abstractmethod
    def sums(self) -> tuple[str, ...]:
        """What is integrated over the ground. The first is `observed_m2`."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the values in `Reading.classes`."""
        return ()

    @abstractmethod
    def tiling(self, native_pixel_m: float, sampled: bool) -> Tiling: ...

    @abstractmethod
    def observe(self, pixels: Pixels, core: Core) -> Reading: ...

    def pixel_maps(self, pixels: Pixels) -> dict[str, Array]:
        """Those of its columns that each pixel has a value of, for `index_maps`."""
        return {}

    # Counting, for a measure with `points`

    @property
    def tally_identity(self) -> object:
        """What a photo's tally depends on, besides its readings."""
        return None

    @property
    def thresholds(self) -> tuple[float, float]:
        """The least confidence of a plant, and its least probability to get the first label."""
        return 0.5, 0.0

    def plants_among(self, points: Array) -> Array:
        """Those of `Reading.points` that count before any review, without their traits."""
        if self.points is None:
            return points
        return np.asarray(points[points[:, 2] >= self.thresholds[0], :FIRST_TRAIT])

    def counted_m2(self, sums: Array) -> Array:
        """Of a block's `sums`, the ground on which plants were counted."""
        return np.asarray(sums[0])

    def tally_photo(
        self, plants: Array, size_m: tuple[float, float], seen: shapely.Geometry
    ) -> PhotoTally:
        """Places are in metres, right and down from the top left corner."""
        return PhotoTally(np.empty(0, str), {})

    def tally_blocks(
        self, stored: StoredBlocks, blocks: Iterable[Block], ground: shapely.Geometry | None
    ) -> Iterator[BlockTally]:
        """Of the plants within `ground`, or of all."""
        return iter(())

    def tally_facts(
        self, statuses: Mapping[str, int], lengths_m: Mapping[str, float]
    ) -> dict[str, Any]:
        """Entries in the summary, from a mosaic's tallies and the length of each layer's lines."""
        return {}

    def rescaling(self, sums: Mapping[str, float]) -> Rescaling:
        return Rescaling()

    # Estimating

    @abstractmethod
    def estimate(self, sums: pd.DataFrame) -> pd.DataFrame:
        """Its columns, row for row, from its `sums` and those of its `points`. The others follow the first."""

    def percentiles(self, of_plots: bool) -> dict[str, Percentile]:
        """More columns, from a mosaic, for its plots or for its cells."""
        return {}

    def withheld(self, sums: pd.DataFrame) -> pd.Series[str]:
        """Why each row that was seen has no estimate in the first column; null where it has one."""
        return pd.Series(None, sums.index, object)

    @property
    def errors(self) -> Mapping[str, ErrorModel]:
        """At a new site, for each column that has a known one."""
        return {}

    def error_factor(self, gsd_m: Array | float) -> Array:
        return np.ones(np.shape(gsd_m))

    @classmethod
    def reconcile(cls, frame: pd.DataFrame, summary: Record) -> None:
        """Bring its columns into agreement, in place, after interpolation or calibration."""

    # Ground samples

    @classmethod
    def sample_columns(cls) -> Aliases:
        return {name: () for name, each in cls.quantities.items() if each.is_sampled}

    @classmethod
    def read_samples(cls, table: Table, settings: SampleSettings) -> pd.DataFrame:
        """Under the survey's column names, with a `cutting_height_cm` if any of them `is_cut`."""
        return pd.DataFrame(
            {
                name: table.numbers(name, each.low, each.high)
                for name, each in cls.quantities.items()
                if each.is_sampled and name in table
            },
            index=table.cells.index,
        )

    @classmethod
    def follow_calibration(cls, frame: pd.DataFrame, raw: pd.DataFrame, fitted: set[str]) -> None:
        """Move its other columns along with the `fitted` ones, in place."""

    def follow_covers(self, frame: pd.DataFrame, before: pd.DataFrame) -> None:
        """Move its other columns along with the `covers` that a review corrected, in place."""

    def errors_after_review(
        self, frame: pd.DataFrame, errors: Mapping[str, ErrorModel]
    ) -> dict[str, ErrorModel]:
        """Of those columns. `errors` has the review's for the covers, and the survey's for the rest."""
        return {}

    # Spot spraying

    @classmethod
    def target_points(cls, layer: Callable[[str], gpd.GeoDataFrame]) -> gpd.GeoSeries:
        """The plants to spray. `layer` reads one of the survey's as it is now, with any edits."""
        return gpd.GeoSeries()

    # Reporting

    @classmethod
    def flags(cls, frame: pd.DataFrame, summary: Record) -> dict[str, pd.Series[bool]]:
        """More columns for cells, plots and photos."""
        return {}

    @classmethod
    def ground_totals(cls, cells: gpd.GeoDataFrame, summary: Record) -> dict[str, Any]:
        return {}

    @classmethod
    def photo_totals(cls, photos: gpd.GeoDataFrame, summary: Record) -> dict[str, Any]:
        return {}

    @classmethod
    def derived_layers(
        cls, cells: gpd.GeoDataFrame | None, summary: Record
    ) -> dict[str, gpd.GeoDataFrame]:
        return {}

    @classmethod
    def findings(cls, summary: Record, area: Callable[[float], str]) -> list[str]:
        """Sentences for the report and the terminal. `area` words a number of hectares."""
        return []

    @classmethod
    def decision(
        cls, summary: Record, area: Callable[[float], str], amount: Callable[[str, float], str]
    ) -> list[str]:
        """What to do, to open the report. `amount` words a column's value."""
        return []

    @classmethod
    def marks(cls, summary: Record) -> dict[str, tuple[float, ...]]:
        """The thresholds that this survey's colour scales are to show."""
        return {}

    @classmethod
    def remarks(cls, summary: Record) -> list[str]:
        """Sentences for the terminal alone."""
        return []


def model_sd(error: ErrorModel, estimates: pd.DataFrame, column: str) -> Array:
    """The SD of one quadrat's estimate in each row."""
    disagreement = np.asarray(estimates.get(DISAGREEMENT, 0.0), float)
    return error.total_sd(estimates[column].to_numpy(float), disagreement)
