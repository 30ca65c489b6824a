"""The terms in which a measure describes itself."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from geopipe.inference.engine import Device
from geopipe.options.mapping import MapSettings

PLANTS = "plants"
"""The layer that holds every measure's points."""
FEED_MASS, CLOVER_SHARE = "dm_total_kg_ha", "clover_fraction"
"""The columns that a farm's season follows."""


@dataclass(frozen=True)
class Needs:
    pixel_m: float | None = None
    """The pixel size that it reads. With one, it needs sharp colour imagery of a known scale."""
    coarsest_m: float = math.inf
    takes_layers: bool = False
    """Whether other files' NDVI and height add to its own imagery."""
    takes_photos: bool = True


class Percentile(NamedTuple):
    """Of one of a measure's sums over another, across the squares that have any of the second."""

    top: str
    bottom: str
    percent: int


@dataclass(frozen=True)
class Points:
    """Of a measure that finds single plants."""

    name: str
    """In the names of its annotated pictures."""
    ring_m: float
    sums: Mapping[str, int]
    """What is added up over them, each with the power of a photo's scale that it grows by."""
    labels: tuple[str, ...]
    """What a plant can be. The first of `sums` counts the first of these."""
    noun: str
    """One of those, in a question."""
    status_column: str = ""
    """Where a photo's `PhotoTally.status` is shown."""

    @property
    def count_column(self) -> str:
        return next(iter(self.sums))


@dataclass(frozen=True)
class Target:
    """What a sprayer can be aimed at."""

    column: str
    """The one that tells how much of it there is."""
    plant_radius_m: float = 0.0
    """Round each of the measure's `target_points`; zero where it has none."""
    cover: str = ""
    """The one of its sums that is the target's area. A square counts from both of the next two."""
    least_share: float = 0.0
    least_m2: float = 0.0
    reach: float = 0.5**0.5
    """From such a square's middle, in squares; by default to its corners."""
    blind: str = ""
    """The one of its sums that is ground on which it cannot tell."""


@dataclass(frozen=True)
class Layer:
    """How a layer that a measure derives is stored and drawn."""

    geometry: Literal["Point", "LineString", "MultiPolygon"]
    colour: str = ""
    by_label: Mapping[str, str] = field(default_factory=dict)
    """Or a colour for each `label`."""
    label: str = ""
    """With one, its polygons are outlined on the maps that a farmer sees."""


@dataclass(frozen=True)
class Setup:
    """All that a measure can be made from."""

    options: MapSettings = field(default_factory=MapSettings)
    device: Device = Device()
    has_colour: bool = True
    indices: tuple[str, ...] = ()
    """Those that the mosaics' bands allow."""
