"""Cell and plot estimates from a mosaic's observations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geopipe.inference.blocks import block_grid, squares_of
from geopipe.measures.declarations import Percentile
from geopipe.observe.mosaics import Observations
from geopipe.survey.cells import KEY, Regions
from geopipe.survey.estimates.accumulator import Accumulator
from geopipe.survey.estimates.percentiles import percentiles
from geopipe.survey.estimates.plant_layers import LayerSink, PlantLayers
from geopipe.survey.estimates.uncertainty import from_blocks, value_columns
from geopipe.survey.fields import field_of_points


@dataclass(frozen=True)
class MosaicEstimates:
    cells: pd.DataFrame
    plots: pd.DataFrame | None
    facts: dict[str, Any]
    """The measure's own entries in the summary."""


def _add_plants(
    run: Observations, regions: Regions, totals: list[Accumulator], sink: LayerSink
) -> dict[str, Any]:
    if (points := run.measure.points) is None:
        return {}
    numbers = {block: number for number, block in enumerate(run.plan)}
    layers = PlantLayers(sink, regions.fields.crs)
    plots = None if regions.plots is None else regions.plots.union_all()
    ground = (
        shapely.union_all([regions.fields.union_all(), plots]) if regions.has_boundary else None
    )
    shapely.prepare(ground)
    for tally in run.measure.tally_blocks(run, run.plan, ground):
        layers.add(tally)
        place = block_grid(run.plan.grid, tally.block)
        for total in totals:
            total.add_points(
                numbers[tally.block], place, tuple(points.sums), tally.points_m, tally.sums
            )
    layers.flush()
    return run.measure.tally_facts(layers.statuses, layers.lengths_m)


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


def _with_percentiles(
    frame: pd.DataFrame, found: pd.DataFrame, wanted: Mapping[str, Percentile]
) -> pd.DataFrame:
    """Each shares the error of its mean."""
    columns: dict[str, pd.Series] = {}
    found = found.reindex(frame.index)
    for name, each in wanted.items():
        mean = each.top if each.top in frame else frame.columns[1]
        columns |= {name: found[name], f"{name}_sd": frame[f"{mean}_sd"].where(found[name].notna())}
    return frame.assign(**columns)


def estimate_from_mosaic(run: Observations, regions: Regions, sink: LayerSink) -> MosaicEstimates:
    measure = run.measure
    totals = [
        Accumulator(regions.fields.geometry.to_numpy(), regions.cell_m, clip=regions.has_boundary)
    ]
    areas_m2 = [regions.cells.area]
    if regions.plots is not None:
        totals.append(Accumulator(regions.plots.geometry.to_numpy(), None))
        index = pd.MultiIndex.from_product([range(len(regions.plots)), [0], [0]], names=KEY)
        areas_m2.append(pd.Series(regions.plots.area.to_numpy(), index))
    for number, block in enumerate(run.plan):
        if (sums := run.get(block, "sums")) is not None:
            squares = squares_of(run.plan.grid, block)
            for total in totals:
                total.add_squares(number, squares, measure.sums, sums)
    facts = _add_plants(run, regions, totals, sink)
    counts = tuple(measure.points.sums) if measure.points else ()
    gsd_m = float(np.median([ortho.gsd_m for ortho in run.mosaic.orthos]))
    frames = []
    for total, area_m2 in zip(totals, areas_m2, strict=True):
        by_block = total.by_block(measure.sums + counts)
        if total is totals[0] and not regions.has_boundary:
            by_block = _onto_nearest_cells(by_block, regions)
        frames.append(from_blocks(measure, by_block, area_m2, gsd_m, run.plan.is_sample))
    if wanted := measure.percentiles(of_plots=False):
        found = percentiles(run, wanted, regions.fields.geometry.to_numpy(), regions.cell_m)
        frames[0] = _with_percentiles(frames[0], found, wanted)
    if regions.plots is not None and (wanted := measure.percentiles(of_plots=True)):
        found = percentiles(run, wanted, regions.plots.geometry.to_numpy(), None)
        frames[1] = _with_percentiles(frames[1], found, wanted)
    return MosaicEstimates(
        frames[0], frames[1].reset_index(drop=True) if len(frames) > 1 else None, facts
    )


def appearance_of_cells(run: Observations, regions: Regions) -> pd.DataFrame:
    cells = estimate_from_mosaic(run, regions, lambda name, frame: None).cells
    return cells[value_columns(cells)].dropna(axis=1, how="all")
