"""The one type in which imagery reaches a measure."""

from dataclasses import dataclass, field

from geopipe.core.grid import Grid
from geopipe.core.types import Array

FILL_RGB = (124, 116, 104)
"""Stands where nothing was seen. Networks normalise it to zero, as they do their own padding."""


@dataclass(frozen=True)
class Pixels:
    grid: Grid
    """In the survey's CRS, or for a photo from its top left corner."""
    valid: Array
    rgb: Array | None
    """8-bit colour, or None from a camera with no blue band."""
    layers: dict[str, Array] = field(default_factory=dict)
    """Indices, `height_cm` and elevations where they are known; NaN elsewhere."""

    @property
    def colour(self) -> Array:
        assert self.rgb is not None, "measures that need colour are refused before any is read"
        return self.rgb

    def part(self, rows: slice, columns: slice) -> Pixels:
        rgb = None if self.rgb is None else self.rgb[rows, columns]
        layers = {name: layer[rows, columns] for name, layer in self.layers.items()}
        valid = self.valid[rows, columns]
        grid = self.grid.window(rows.start or 0, columns.start or 0, *valid.shape)
        return Pixels(grid, valid, rgb, layers)

    def within(self, grid: Grid) -> Pixels:
        """What it shares with another part of its lattice."""
        return self.part(*self.grid.place_of(grid))
