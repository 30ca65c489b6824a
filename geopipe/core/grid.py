"""A north-up grid of square pixels in a metric CRS."""

# Not odc-geo: it adds 0.4 s to every start, and takes ten times as long a block (benchmarks/plumbing.py).

import math
from dataclasses import dataclass, replace

import shapely
from affine import Affine

Bounds = tuple[float, float, float, float]
"""West, south, east, north."""


@dataclass(frozen=True)
class Grid:
    west_m: float
    north_m: float
    pixel_m: float
    rows: int
    columns: int

    @classmethod
    def covering(cls, bounds: Bounds, pixel_m: float, anchor: tuple[float, float] = (0, 0)) -> Grid:
        """The smallest grid over `bounds` that has a pixel corner at `anchor`."""
        west, south, east, north = bounds
        slack = 1e-4  # of a pixel: rounding noise must not add a row
        first_column = math.floor((west - anchor[0]) / pixel_m + slack)
        first_row = math.floor((anchor[1] - north) / pixel_m + slack)
        return cls(
            west_m=anchor[0] + first_column * pixel_m,
            north_m=anchor[1] - first_row * pixel_m,
            pixel_m=pixel_m,
            rows=max(math.ceil((anchor[1] - south) / pixel_m - slack) - first_row, 1),
            columns=max(math.ceil((east - anchor[0]) / pixel_m - slack) - first_column, 1),
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def transform(self) -> Affine:
        return Affine(self.pixel_m, 0, self.west_m, 0, -self.pixel_m, self.north_m)

    @property
    def bounds(self) -> Bounds:
        south_m = self.north_m - self.rows * self.pixel_m
        return self.west_m, south_m, self.west_m + self.columns * self.pixel_m, self.north_m

    @property
    def box(self) -> shapely.Polygon:
        return shapely.box(*self.bounds)

    def window(self, row: int, column: int, rows: int, columns: int) -> Grid:
        """Part of this grid's lattice. It may reach outside the grid."""
        west_m, north_m = self.west_m + column * self.pixel_m, self.north_m - row * self.pixel_m
        return replace(self, west_m=west_m, north_m=north_m, rows=rows, columns=columns)

    def padded(self, margin_px: int) -> Grid:
        return self.window(
            -margin_px, -margin_px, self.rows + 2 * margin_px, self.columns + 2 * margin_px
        )

    def slices(self, bounds: Bounds) -> tuple[slice, slice]:
        """The rows and columns that `bounds` touches, which may be none."""
        return self.place_of(Grid.covering(bounds, self.pixel_m, (self.west_m, self.north_m)))

    def part(self, rows: slice, columns: slice) -> Grid:
        return self.window(
            rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start
        )

    def place_of(self, other: Grid) -> tuple[slice, slice]:
        """The rows and columns that it shares with another part of its lattice."""
        row = round((self.north_m - other.north_m) / self.pixel_m)
        column = round((other.west_m - self.west_m) / self.pixel_m)
        return _within(row, other.rows, self.rows), _within(column, other.columns, self.columns)


def _within(start: int, length: int, limit: int) -> slice:
    return slice(min(max(start, 0), limit), min(max(start + length, 0), limit))
