"""A mosaic's plants and lines, written in batches so that millions never sit in memory."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS

from geopipe.measures.declarations import PLANTS
from geopipe.measures.findings import BlockTally

LayerSink = Callable[[str, gpd.GeoDataFrame], None]
"""Takes a layer's name and its next features."""

_BATCH_PLANTS = 120_000


@dataclass
class PlantLayers:
    sink: LayerSink
    crs: CRS
    statuses: Counter[str] = field(default_factory=Counter)
    lengths_m: dict[str, float] = field(default_factory=dict)
    _waiting: list[BlockTally] = field(default_factory=list)
    _waiting_plants: int = 0

    def add(self, tally: BlockTally) -> None:
        self.statuses[tally.status] += 1
        self._waiting.append(tally)
        self._waiting_plants += len(tally.labels) + 10
        if self._waiting_plants > _BATCH_PLANTS:
            self.flush()

    def _write_lines(self, name: str) -> None:
        lines, attributes = zip(*(tally.lines[name] for tally in self._waiting), strict=True)
        shapes = np.concatenate(lines)
        columns = {"length_m": shapely.length(shapes).astype(float)} | {
            key: np.repeat([own[key] for own in attributes], list(map(len, lines)))
            for key in attributes[0]
        }
        self.lengths_m[name] = self.lengths_m.get(name, 0) + float(columns["length_m"].sum())
        self.sink(name, gpd.GeoDataFrame(columns, geometry=shapes, crs=self.crs))

    def flush(self) -> None:
        if not (tallies := self._waiting):
            return
        plants = {
            "label": np.concatenate([tally.labels for tally in tallies]),
            "confidence": np.concatenate([tally.confidence for tally in tallies]).round(3),
        }
        points = shapely.points(np.concatenate([tally.points_m for tally in tallies]))
        self.sink(PLANTS, gpd.GeoDataFrame(plants, geometry=points, crs=self.crs))
        for name in tallies[0].lines:
            self._write_lines(name)
        self._waiting, self._waiting_plants = [], 0
