"""Cell and plot estimates from a mosaic's observations."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.grid import Grid
from geopipe.inference.blocks import block_grid
from geopipe.measures.docks import LABEL, Docks
from geopipe.measures.stand import Stand
from geopipe.survey.cells import KEY
from geopipe.survey.estimates import from_blocks
from geopipe.survey.fields import field_of_points
from geopipe.survey.mosaic_plants import LayerSink, PlantLayers, plant_tiles
from geopipe.survey.observe_mosaic import Observations
from geopipe.survey.plant_tiles import POINT_SUMS
from geopipe.survey.totals import Totals


@dataclass(frozen=True)
class Regions:
    fields: gpd.GeoDataFrame
    cells: gpd.GeoDataFrame
    cell_m: float
    has_boundary: bool
    plots: gpd.GeoDataFrame | None = None


@dataclass(frozen=True)
class MosaicEstimates:
    cells: pd.DataFrame
    plots: pd.DataFrame | None
    rows: dict[str, Any] | None
    """For the summary of a stand."""


def _add_plants(
    run: Observations, stand: Stand, regions: Regions, totals: list[Totals], sink: LayerSink
) -> dict[str, Any]:
    numbers = {block: number for number, block in enumerate(run.plan)}
    layers = PlantLayers(sink, regions.fields.crs)
    ground = regions.fields.union_all() if regions.has_boundary else None
    for block, tile, confidence in plant_tiles(run, stand.crop, ground):
        layers.add(tile, confidence)
        for total in totals:
            total.add_points(
                numbers[block],
                block_grid(run.plan.grid, block),
                POINT_SUMS,
                tile.points_m,
                tile.sums,
            )
    layers.flush()
    return {
        "tiles": dict(layers.statuses),
        "row_length_m": layers.length_m["rows"],
        "gap_length_m": layers.length_m["gaps"],
    }


def _add_docks(run: Observations, regions: Regions, totals: list[Totals], sink: LayerSink) -> None:
    numbers = {block: number for number, block in enumerate(run.plan)}
    found = [np.empty((0, 3))]
    for block, grid, points in run.each("points"):
        points_m = np.column_stack(grid.transform @ tuple(points[:, :2].astype(float).T))
        for total in totals:
            total.add_points(numbers[block], grid, ("docks",), points_m, np.ones((len(points), 1)))
        found.append(np.column_stack([points_m, points[:, 2]]))
    x, y, confidence = np.concatenate(found).T
    docks = gpd.GeoDataFrame(
        {"label": np.full(len(x), LABEL), "confidence": confidence.round(3)},
        geometry=shapely.points(x, y),
        crs=regions.fields.crs,
    )
    sink("plants", docks.clip(regions.fields).sort_index() if regions.has_boundary else docks)


def _onto_nearest_cells(by_block: pd.DataFrame, regions: Regions) -> pd.DataFrame:
    """Sums at the imagery's very edge can spill over a cell line that its outline does not cross."""
    keys = by_block.index.to_frame(index=False)
    is_stray = ~by_block.index.droplevel("block").isin(regions.cells.index)
    centres = shapely.points((keys.loc[is_stray, KEY[1:]].to_numpy() + 0.5) * regions.cell_m)
    nearest = field_of_points(regions.cells, centres, regions.cell_m)
    keys.loc[keys.index[is_stray][nearest >= 0], KEY] = (
        regions.cells.index[nearest[nearest >= 0]].to_frame().to_numpy()
    )
    return by_block.set_axis(pd.MultiIndex.from_frame(keys))


def estimate_from_mosaic(run: Observations, regions: Regions, sink: LayerSink) -> MosaicEstimates:
    measure = run.measure
    totals = [Totals(regions.fields.geometry.to_numpy(), regions.cell_m, clip=regions.has_boundary)]
    areas_m2 = [regions.cells.area]
    if regions.plots is not None:
        totals.append(Totals(regions.plots.geometry.to_numpy(), None))
        index = pd.MultiIndex.from_product([range(len(regions.plots)), [0], [0]], names=KEY)
        areas_m2.append(pd.Series(regions.plots.area.to_numpy(), index))
    for number, block in enumerate(run.plan):
        if (sums := run.get(block, "sums")) is not None:
            grid = block_grid(run.plan.grid, block)
            squares = Grid(grid.west_m, grid.north_m, grid.pixel_m * block.pool_px, *sums.shape[1:])
            for total in totals:
                total.add_squares(number, squares, measure.sums, sums)
    rows = _add_plants(run, measure, regions, totals, sink) if isinstance(measure, Stand) else None
    counts: tuple[str, ...] = POINT_SUMS if rows else ()
    if isinstance(measure, Docks):
        counts = ("docks",)
        _add_docks(run, regions, totals, sink)
    gsd_m = float(np.median([ortho.gsd_m for ortho in run.mosaic.orthos]))
    frames = []
    for total, area_m2 in zip(totals, areas_m2, strict=True):
        by_block = total.by_block(measure.sums + counts)
        if total is totals[0] and not regions.has_boundary:
            by_block = _onto_nearest_cells(by_block, regions)
        if rows:
            by_block = by_block.assign(
                counted_plants=by_block["plants"], counted_m2=by_block["observed_m2"]
            )
        frames.append(from_blocks(measure, by_block, area_m2, gsd_m, run.plan.is_sample))
    return MosaicEstimates(
        frames[0], frames[1].reset_index(drop=True) if len(frames) > 1 else None, rows
    )
