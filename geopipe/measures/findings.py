"""What a measure is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
import shapely

from geopipe.core.types import Array
from geopipe.inference.blocks import Block, Plan, block_grid

Core = tuple[slice, slice]
"""The rows and columns that a block answers for. The rest of its pixels are only context."""

FIRST_TRAIT = 4
CONFIRMED = np.inf
"""The probability of the first label where a person has said so, which nothing overrules."""


@dataclass(frozen=True)
class Reading:
    """What one block's core shows."""

    planes: list[Array]
    """One for each of the measure's `sums`, at any resolution; zero where nothing was seen."""
    points: Array = field(default_factory=lambda: np.empty((0, 4), np.float32))
    """Whatever may be a plant: x and y in the core's pixels, confidence, the probability that it
    has the measure's first label, and from `FIRST_TRAIT` on, how it looks."""
    classes: Array | None = None
    look: Array | None = None
    """An embedding of the whole core."""


class StoredBlocks(Protocol):
    @property
    def plan(self) -> Plan: ...

    def get(self, block: Block, name: str) -> Array | None:
        """One of its arrays, such as its `sums`; None if it has none."""

    def plants(self, block: Block) -> Array:
        """Those of its `Reading.points` that count, with x and y in metres and no traits."""


@dataclass(frozen=True)
class BlockTally:
    """The plants of one block of a mosaic."""

    block: Block
    points_m: Array
    confidence: Array
    labels: Array
    sums: Array
    """(plant, `Points.sums`)."""
    status: str = ""
    lines: Mapping[str, tuple[Array, Mapping[str, float]]] = field(default_factory=dict)
    """For each layer of lines, its shapes and the attributes that they share."""


@dataclass(frozen=True)
class PhotoTally:
    labels: Array
    sums: Mapping[str, float]
    """They join the photo's others, and replace any of the same name."""
    status: str = ""


class Rescaling(NamedTuple):
    """What a photo's content says of its scale."""

    factor: float = 1.0
    sd: float | None = None
    """None where it says nothing."""
    note: str | None = None


def points_within(stored: StoredBlocks, block: Block, ground: shapely.Geometry | None) -> Array:
    grid, points = block_grid(stored.plan.grid, block), stored.plants(block)
    if ground is None or ground.covers(grid.box):
        return points
    return np.asarray(points[shapely.intersects_xy(ground, points[:, 0], points[:, 1])])
