"""What `summary.json` holds. Measures add entries of their own, and a prescription adds its record."""

import math
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

from geopipe.core.records import Number, Record, plain
from geopipe.inference.card import ErrorModel
from geopipe.survey.fit import Fit

FORMAT_VERSION = 1


class SurveySettings(Record):
    cell_m: float


class ModelUsed(Record):
    name: str
    sha256: str
    device: str


class Visit(Record):
    day: date | None = None
    files: list[str] = []
    """The names and sizes of some of its files."""


class BoundaryStamp(Record):
    """Where a boundary is, and a digest of its shapes and attributes."""

    path: str
    sha256: str


class BlockCount(Record):
    count: int
    corrupt: int
    sampled: bool


class NamedCrop(Record):
    name: str


class Kriged(Record):
    photos: int
    leave_one_out_rmse: float | None
    range_m: Number
    orthomosaic: str | None = None
    """Whether a mosaic's colour and texture were used."""


class Withheld(Record):
    """Of one measure. Photos and ground are by reason, the commonest first."""

    photos: dict[str, int]
    area_m2: dict[str, float]
    of_photos: int = 0
    share: float
    columns: list[str]

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys([*self.photos, *self.area_m2]))


class GroundTotals(Record):
    area_ha: float
    observed_m2: float
    measured_ha: float
    interpolated_ha: float
    means: dict[str, Number]


class PhotoTotals(Record):
    count: int
    with_position: int
    status: dict[str, int]
    means: dict[str, Number]


class Reviewed(Record):
    """What a person's answers say of one measure, with its 90% interval."""

    columns: list[str]
    """Those that they correct; the first is the one that `low` and `high` are of."""
    total: Number = math.nan
    """Of plants, on the observed ground."""
    mean: Number = math.nan
    """Of a cover."""
    low: Number
    high: Number
    questions: int = 0
    """This and the next three count only what was answered."""
    edits: int = 0
    squares: int = 0
    points: int = 0
    is_counted: bool = False
    """Whether the interval rests on the person's squares or points, and not on the model."""
    is_sure: bool = False


class Changed(Record):
    """The ground on which one column moved by more than its noise."""

    rose_ha: float
    fell_ha: float
    is_provisional: bool


class Comparison(Record):
    earlier_day: date | None
    bias_kept: float
    """The correlation that was assumed between the two visits' biases, if neither was calibrated."""
    columns: dict[str, Changed]


class Summary(Record, Mapping[str, Any]):
    """Also a mapping, of the keys and values of `summary.json`."""

    format_version: int
    created: str
    versions: dict[str, str] = {}
    inputs: list[str] = []
    measures: list[str] = []
    settings: SurveySettings
    crs: str | None = None
    models: dict[str, ModelUsed] = {}
    errors: dict[str, ErrorModel] = {}
    visit: Visit = Visit()
    boundary: BoundaryStamp | None = None
    blocks: dict[str, BlockCount] = {}
    cutting_height_cm: float | None = None
    model_cutting_height_cm: float | None = None
    """What `cutting_height_cm` was before any calibration."""
    crop: NamedCrop | None = None
    interpolation: dict[str, Kriged] = {}
    withheld: dict[str, Withheld] = {}
    notes: list[str] = []
    totals: GroundTotals | None = None
    fields: dict[str, GroundTotals] = {}
    photos: PhotoTotals | None = None
    review: dict[str, Reviewed] = {}
    calibration: dict[str, Fit] = {}
    comparison: Comparison | None = None

    @property
    def means(self) -> dict[str, float]:
        """Over the ground, or else over the photos."""
        whole = self.totals or self.photos
        return whole.means if whole else {}

    def __getitem__(self, key: str) -> Any:
        return plain(self.given()[key])

    def __iter__(self) -> Iterator[str]:  # type: ignore[override]
        return iter(self.given())

    def __len__(self) -> int:
        return len(self.model_fields_set)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mapping) and dict(self) == dict(other)
