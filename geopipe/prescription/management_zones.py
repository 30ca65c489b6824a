"""A column divided into a few zones over all the paddocks, for rates that the user chooses."""

from collections.abc import Mapping
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.types import Array
from geopipe.core.units import M2_PER_HA
from geopipe.options.prescribing import RateSettings
from geopipe.prescription.record import ZoneClass
from geopipe.prescription.squares import Ceilings, Merged, Squares
from geopipe.prescription.zoning import Machine

_USUAL_COUNT = 3
_BINS = 256
_FREAK_SHARE = 0.005  # at each end, which is too little to make a zone of its own


def zone_count(options: RateSettings) -> int:
    count = options.zones or len(options.rates) or _USUAL_COUNT
    if options.rates and not 2 <= len(options.rates) == count <= 20:
        raise GeopipeError(
            f"`rates` takes one for each of 2 to 20 `zones`, and has {len(options.rates)}. Write decimals with a point, as in 1.5,2,2.5."
        )
    return count


def _quantiles(values: Array, areas: Array, shares: Array) -> Array:
    return np.asarray(np.quantile(values, shares, weights=areas, method="inverted_cdf"))


def natural_breaks(values: Array, areas: Array, count: int) -> Array:
    """The upper ends of all but the last class, for the least scatter within them: Fisher's method, by area."""
    low, high = _quantiles(values, areas, np.array([_FREAK_SHARE, 1 - _FREAK_SHARE]))
    order = np.argsort(values)
    values, areas = values[order], areas[order]
    scaled = (values.clip(low, high) - low) / (high - low or 1)
    ends = np.flatnonzero(np.diff((scaled * _BINS).round(), append=np.inf))
    area, total, squares = (
        np.append(0, (areas * scaled**power).cumsum()[ends]) for power in range(3)
    )
    between = area - area[:, None]
    scatter = squares - squares[:, None] - (total - total[:, None]) ** 2 / between.clip(1e-12)
    scatter[between <= 0] = np.inf
    best, starts = scatter[0], []
    for _ in range(min(count, len(ends)) - 1):
        starts.append((best[:, None] + scatter).argmin(axis=0))
        best = (best[:, None] + scatter).min(axis=0)
    cuts = [len(ends)]
    for start in reversed(starts):
        cuts.append(start[cuts[-1]])
    return np.asarray(values[ends[np.array(cuts[:0:-1], int) - 1]])


def _breaks(values: Array, areas: Array, options: RateSettings) -> Array:
    count, breaks = zone_count(options), np.empty(0)
    if len(values):
        breaks = (
            natural_breaks(values, areas, count)
            if options.breaks == "natural"
            else _quantiles(values, areas, np.arange(1, count) / count)
        )
    if len(np.unique(np.searchsorted(breaks, values))) < count:
        raise GeopipeError(
            f"Over squares of {options.width:g} m, {options.column} has too few different values for {count} zones. Ask for fewer `zones`, or give a smaller `width`."
        )
    return breaks


@dataclass(frozen=True)
class Divided:
    """One paddock. The class after the last zone's is ground with no estimate."""

    squares: Squares
    values: Array
    classes: Array
    count: int
    least_zone_m2: float

    def merged(
        self, rates: Array | None = None, base_rate: float = 0, ceilings_on: Ceilings | None = None
    ) -> Merged:
        """A small patch joins the zone nearest in rank, as it was shown, unless rates must meet ceilings."""
        if rates is None or ceilings_on is None:
            rates, base_rate = np.arange(self.count), (self.count - 1) / 2
        return self.squares.merged(
            self.classes, np.append(rates, np.nan), base_rate, self.least_zone_m2, ceilings_on
        )


def divide(
    grounds: Mapping[str, tuple[shapely.Geometry, shapely.Geometry]],
    cells: gpd.GeoDataFrame,
    options: RateSettings,
) -> dict[str, Divided]:
    """`grounds` has each paddock whole, and without its exclusions."""
    known, found = cells.dropna(subset=options.column), {}
    for name, (whole, ground) in grounds.items():
        machine, own = Machine.of(options, whole), known[known["field"] == name]
        squares = Squares.over(ground, machine.width_m, machine.heading_deg)
        known_m2, total = squares.sums(
            own.geometry.to_numpy(),
            np.column_stack([np.ones(len(own)), own[options.column].astype(float)]),
        )
        means = total / np.where(known_m2 >= squares.areas_m2 / 2, known_m2, np.nan)
        found[name] = (
            squares,
            means.astype(np.float32).astype(float),
            machine.least_zone_m2,
        )  # so that equal ground is equal
    values = np.concatenate([np.empty(0), *(means for _, means, _ in found.values())])
    areas = np.concatenate([np.empty(0), *(squares.areas_m2 for squares, *_ in found.values())])
    breaks = _breaks(values[np.isfinite(values)], areas[np.isfinite(values)], options)
    count = len(breaks) + 1
    return {
        name: Divided(
            squares,
            means,
            np.where(np.isnan(means), count, np.searchsorted(breaks, means)),
            count,
            least_m2,
        )
        for name, (squares, means, least_m2) in found.items()
    }


def described_zones(divided: Mapping[str, Divided], options: RateSettings) -> list[ZoneClass]:
    """As they are once small patches have joined their neighbours."""
    parts = [
        (each.merged().of_pieces, each.values[each.squares.square_of], each.squares.piece_m2)
        for each in divided.values()
    ]
    classes, values, areas_m2 = map(np.concatenate, zip(*parts, strict=True))
    found = []
    for index in range(zone_count(options)):
        own = (classes == index) & np.isfinite(values)
        found.append(
            ZoneClass(
                mean=np.average(values[own], weights=areas_m2[own]) if own.any() else np.nan,
                area_ha=areas_m2[classes == index].sum() / M2_PER_HA,
            )
        )
    return found
