"""The change between two surveys of one piece of ground."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.notes import note
from geopipe.core.overlaps import shared_areas_m2
from geopipe.core.quantities import CHANGE, CHANGED
from geopipe.core.shares import Z_90
from geopipe.core.types import Array
from geopipe.core.units import M2_PER_HA
from geopipe.measures.registry import estimate_columns, quantity
from geopipe.prescription.fitness import is_provisional
from geopipe.survey.calibration.correction import apply_calibration
from geopipe.survey.cells import make_cells, with_keys
from geopipe.survey.ground_totals import with_totals
from geopipe.survey.site_error import Level, bias_kept
from geopipe.survey.summary import Changed, Comparison, Summary, SurveySettings
from geopipe.survey.survey import INTERPOLATED, Survey, sources

_LEAST_SHARE = 0.9
_LEAST_PAIRS = 20
_SD_PER_MEDIAN = 1.4826


def _onto(cells: gpd.GeoDataFrame, source: gpd.GeoDataFrame, columns: list[str]) -> pd.DataFrame:
    """Means by area, on cells of which nearly all is known. An SD is averaged too, as neighbours err together."""
    source = source.to_crs(cells.crs)
    shapes, targets = source.geometry.to_numpy(), cells.geometry.to_numpy()
    shape, target = shapely.STRtree(targets).query(shapes)
    shared_m2 = shared_areas_m2(shapes, targets, shape, target)
    # A cell that reaches over the fence is partly of other ground.
    in_field_m2 = (
        pd.Series(shared_m2).groupby([shape, cells["field"].to_numpy()[target]]).transform("sum")
    )
    shared_m2 = shared_m2 * (in_field_m2.to_numpy() > _LEAST_SHARE * shapely.area(shapes)[shape])
    values = source[[*columns, *(f"{name}_sd" for name in columns)]].assign(
        seen=source["observed_m2"] / source.area,
        interpolated=source["source"].eq(INTERPOLATED).astype(float),
    )
    means = {}
    for name, column in values.items():
        own = column.to_numpy(float)[shape]
        known_m2 = np.bincount(target, shared_m2 * np.isfinite(own), len(cells))
        sums = np.bincount(target, shared_m2 * np.nan_to_num(own), len(cells))
        is_known = known_m2 > _LEAST_SHARE * shapely.area(targets)
        means[name] = sums / np.where(is_known, known_m2, np.nan)
    return pd.DataFrame(means, cells.index)


def _speckle_sd(change: pd.Series[float], cells: gpd.GeoDataFrame) -> float:
    """From how much the change differs between cells that lie side by side."""
    order = np.lexsort((cells["cell_x"], cells["cell_y"]))
    steps = np.diff(change.to_numpy()[order])[np.diff(cells["cell_x"].to_numpy()[order]) == 1]
    steps = np.abs(steps[np.isfinite(steps)])
    return (
        float(_SD_PER_MEDIAN * np.median(steps) / np.sqrt(2)) if len(steps) >= _LEAST_PAIRS else 0
    )


def _differences(
    frames: tuple[pd.DataFrame, pd.DataFrame],
    summaries: tuple[Summary, Summary],
    columns: list[str],
    least_sd: Callable[[pd.Series[float]], float],
) -> Iterator[tuple[str, Array]]:
    """Each pair is the earlier and the later."""
    for name in columns:
        then, now = (frame[name] for frame in frames)
        levels = [Level(summary, name) for summary in summaries]
        variance = pd.Series(levels[1].change_sd(now, levels[0], then) ** 2, now.index)
        for frame, level in zip(frames, levels, strict=True):
            variance += (frame[f"{name}_sd"] ** 2 - level.sd(frame[name]) ** 2).clip(lower=0)
        change, step = now - then, 10.0 ** -quantity(name).decimals
        sd = (variance**0.5).clip(lower=max(least_sd(change), step)).where(change.notna())
        yield name + CHANGE, change.to_numpy()
        yield f"{name}{CHANGE}_sd", sd.to_numpy()
        yield name + CHANGED, (np.sign(change) * (change.abs() > Z_90 * sd) + 0).to_numpy()


def _at_one_height(earlier: Survey, later: Survey) -> tuple[Survey, Survey]:
    def as_modelled(survey: Survey) -> Survey:
        fits = survey.summary.calibration
        return apply_calibration(
            survey, {name: fits[name] for name in fits if not quantity(name).is_cut}
        )

    heights_cm = {each.summary.cutting_height_cm for each in (earlier, later)}
    if len(heights_cm - {None}) < 2:
        return earlier, later
    earlier, later = as_modelled(earlier), as_modelled(later)
    if earlier.summary.cutting_height_cm != later.summary.cutting_height_cm:
        raise GeopipeError(
            "The two surveys' models give dry matter from different cutting heights. Map both with one `model`."
        )
    note(
        "The surveys are calibrated at different cutting heights, so dry matter is compared without its calibration."
    )
    return earlier, later


def _plots(earlier: Survey, later: Survey, columns: list[str]) -> gpd.GeoDataFrame | None:
    if earlier.plots is None or later.plots is None:
        return None
    now = later.plots
    then = earlier.plots.set_index("plot").reindex(now["plot"]).set_axis(now.index)
    shared = [name for name in columns if name in now and name in then]
    found = _differences((then, now), (earlier.summary, later.summary), shared, lambda _: 0)
    return now[["plot", "observed_m2", "geometry"]].assign(**dict(found))


def compared(earlier: Survey, later: Survey, summary: Summary) -> Survey:
    """On the later one's fields, in the larger of their cells. `summary` says how this run was made."""
    earlier, later = _at_one_height(earlier, later)
    assert earlier.cells is not None and later.cells is not None and later.fields is not None
    before = estimate_columns(earlier.cells.columns)
    if not (columns := [name for name in estimate_columns(later.cells.columns) if name in before]):
        raise GeopipeError(
            "The two surveys have no measure in common. Map both with one `measure`."
        )
    cell_m = max(each.summary.settings.cell_m for each in (earlier, later))
    cells = with_keys(make_cells(later.fields, cell_m).reset_index(drop=True), cell_m)
    then, now = (_onto(cells, each, columns) for each in (earlier.cells, later.cells))
    is_known = then[columns].notna() & now[columns].notna()
    if not is_known.any(axis=None):
        raise GeopipeError(
            "The two surveys have no measured ground in common. Check that they are of one field."
        )
    columns = [name for name in columns if is_known[name].any()]
    summaries = earlier.summary, later.summary
    changes = _differences((then, now), summaries, columns, lambda each: _speckle_sd(each, cells))
    cells = cells.assign(
        observed_m2=np.minimum(then["seen"], now["seen"]).fillna(0) * cells.area,
        source=sources(
            is_known.any(axis=1), np.fmax(then["interpolated"], now["interpolated"]) > 0.5
        ),
        **dict(changes),
    )
    comparison = Comparison(
        earlier_day=earlier.day,
        bias_kept=bias_kept((later.day - earlier.day).days if earlier.day and later.day else None),
        columns={
            name: Changed(
                rose_ha=cells.area[cells[name + CHANGED] > 0].sum() / M2_PER_HA,
                fell_ha=cells.area[cells[name + CHANGED] < 0].sum() / M2_PER_HA,
                is_provisional=any(is_provisional(name, each) for each in summaries),
            )
            for name in columns
        },
    )
    summary = summary.but(
        settings=SurveySettings(cell_m=cell_m),
        crs=later.summary.crs,
        visit=later.summary.visit,
        boundary=later.summary.boundary,
        comparison=comparison,
    )
    survey = Survey(summary, later.fields, cells)
    return with_totals(replace(survey, plots=_plots(earlier, later, columns)))
