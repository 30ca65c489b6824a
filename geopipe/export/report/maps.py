"""The report's maps."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import matplotlib
import numpy as np
import pandas as pd
import rasterio
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path as Outline
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from geopipe.core.geometry import polygon_parts
from geopipe.core.quantities import RAMPS
from geopipe.core.types import Array
from geopipe.core.units import M_PER_FT
from geopipe.export.colours import SPARED, value_range, zone_colours
from geopipe.export.evidence import marked_ground
from geopipe.export.gis.rasters import cell_raster
from geopipe.export.report.lettering import chart_fonts, shortened
from geopipe.export.report.pages import GREY, INK, Pages
from geopipe.export.words.units import Units
from geopipe.measures.registry import quantity
from geopipe.prescription.prescription import Prescription, doses
from geopipe.prescription.zone_preview import Preview
from geopipe.survey.survey import Survey

NORTH = "↑ N"


def _outline(shapes: Array) -> Outline:
    rings = shapely.get_rings(shapely.orient_polygons(polygon_parts(shapes)))
    return Outline.make_compound_path(
        *(Outline(np.array(ring.coords), closed=True) for ring in rings)
    )


def _frame(
    axes: Axes, fields: gpd.GeoDataFrame, units: Units, named_by: str | None = "field"
) -> PathPatch:
    """Field edges, a scale bar and north. Returns the edges, to clip by."""
    edges = PathPatch(
        _outline(fields.geometry.to_numpy()),
        fill=False,
        linewidth=0.8 if len(fields) <= 30 else 0.15,
        edgecolor=INK,
        zorder=5,
    )
    axes.add_artist(edges)
    west, south, east, north = fields.total_bounds
    pad_m = 0.02 * max(east - west, north - south)
    axes.set(xlim=(west - pad_m, east + pad_m), ylim=(south - pad_m, north + pad_m), aspect="equal")
    axes.set_axis_off()
    unit_m, unit = (M_PER_FT, "ft") if units.is_us else (1.0, "m")
    most = max(east - west, north - south) / 4 / unit_m
    length = max(
        step * 10 ** np.floor(np.log10(most))
        for step in (1, 2, 5)
        if step * 10 ** np.floor(np.log10(most)) <= most
    )
    axes.add_artist(
        AnchoredSizeBar(
            axes.transData,
            length * unit_m,
            f"{length:g} {unit}   {NORTH}",
            "upper left",
            frameon=False,
            bbox_to_anchor=(0, 0),
            bbox_transform=axes.transAxes,
            borderpad=0,
        )
    )
    if named_by and 1 < len(fields) <= 80:
        for name, point in zip(fields[named_by], fields.representative_point(), strict=True):
            axes.text(
                point.x,
                point.y,
                shortened(name, 14),
                size=6 if len(fields) <= 30 else 4.5,
                ha="center",
                zorder=6,
                bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1},
            )
    return edges


def _colours(
    column: str, values: Array, units: Units, marks: Sequence[float] = ()
) -> ScalarMappable:
    """For values in the reader's units."""
    low, high = units.of(column)[0] * np.array(value_range(values, quantity(column), marks))
    ramp = LinearSegmentedColormap.from_list("", RAMPS[quantity(column).ramp])
    return ScalarMappable(Normalize(low, high), ramp)


def _draw_plots(axes: Axes, plots: gpd.GeoDataFrame, values: Array, scale: ScalarMappable) -> None:
    outlines = [_outline(np.array([shape])) for shape in plots.geometry]
    axes.add_collection(PathCollection(outlines, facecolors=scale.to_rgba(values), linewidths=0))


def plot_panels(
    pages: Pages, dates: Mapping[str, gpd.GeoDataFrame], column: str, every: Array, units: Units
) -> None:
    """A map of the plots for each date, on the one scale that suits `every` value."""
    scale, width_in = _colours(column, every, units), (pages.width_in - 0.7) / len(dates)
    with pages.drawing(2.7) as drawing:
        for place, (name, plots) in enumerate(dates.items()):
            axes = drawing.axes(place * width_in, 0.3, width_in - 0.1, 2.05)
            _draw_plots(axes, plots, units.of(column)[0] * plots[column].to_numpy(float), scale)
            _frame(axes, plots, units, named_by=None)
            axes.set_title(shortened(name, 22), size=9)
        drawing.figure.colorbar(scale, drawing.axes(pages.width_in - 0.55, 0.3, 0.12, 2.05))


def _height_in(shapes: gpd.GeoDataFrame, width_in: float, most_in: float) -> float:
    """Of a drawing that holds their map and its scale bar."""
    west, south, east, north = shapes.total_bounds
    return float(np.clip(width_in * (north - south) / (east - west) + 0.4, 1.9, most_in))


def _draw_cells(
    axes: Axes, survey: Survey, column: str, scale: ScalarMappable, units: Units
) -> None:
    grid, values = cell_raster(survey.main_layer, survey.summary.settings.cell_m, [column])
    west, south, east, north = grid.bounds
    colours = scale.to_rgba(units.of(column)[0] * next(values))
    image = axes.imshow(colours, extent=(west, east, south, north), interpolation="nearest")
    image.set_clip_path(_frame(axes, survey.fields, units))
    outlines = [
        PathPatch(
            _outline(ground.geometry.to_numpy()),
            fill=False,
            edgecolor=layer.colour,
            linewidth=1.4,
            label=layer.label,
            zorder=6,
        )
        for layer, ground in marked_ground(survey)
    ]
    if outlines:
        handles = list(map(axes.add_artist, outlines))
        axes.figure.legend(handles=handles, loc="lower right", frameon=False, borderpad=0, ncols=2)


def measure_panel(
    pages: Pages,
    survey: Survey,
    frame: gpd.GeoDataFrame,
    column: str,
    marks: Sequence[float],
    units: Units,
) -> None:
    """A map of `frame`, one of the survey's tables, with its distribution beside it."""
    factor, unit, _ = units.of(column)
    what = "area" if frame is survey.cells else "plots" if frame is survey.plots else "photos"
    scale, map_in = (
        _colours(column, frame[column].to_numpy(float), units, marks),
        0.6 * pages.width_in,
    )
    height_in = 2.1 if what == "photos" else max(_height_in(frame, map_in, 2.9), 2.1)
    with pages.drawing(height_in) as drawing:
        if what == "area":
            _draw_cells(
                drawing.axes(0, 0.3, map_in, height_in - 0.35), survey, column, scale, units
            )
        elif what == "plots":
            axes = drawing.axes(0, 0.3, map_in, height_in - 0.35)
            _draw_plots(axes, frame, factor * frame[column].to_numpy(float), scale)
            _frame(axes, frame, units, "plot")
        left_in = 0.5 if what == "photos" else 0.7 * pages.width_in
        bars = drawing.axes(left_in, 0.8, pages.width_in - left_in - 0.15, height_in - 1.1)
        known, span = frame.dropna(subset=column), scale.get_clim()
        weights = known.area.to_numpy() if what == "area" else np.ones(len(known))
        shares, edges = np.histogram(
            (factor * known[column]).clip(*span), 12, span, weights=100 * weights / weights.sum()
        )
        colours = scale.to_rgba(edges[:-1] + np.diff(edges) / 2)
        bars.bar(
            edges[:-1],
            shares,
            np.diff(edges),
            align="edge",
            color=colours,
            edgecolor=GREY,
            linewidth=0.3,
        )
        for mark in marks:
            bars.axvline(factor * mark, color=INK, linewidth=0.6, linestyle=":")
        bars.set(xlim=span, xticks=[], ylabel=f"% of the {what}")
        bars.set_title(quantity(column).label, size=10)
        bars.spines[["top", "right"]].set_visible(False)
        key = drawing.figure.colorbar(
            scale,
            drawing.axes(left_in, 0.65, pages.width_in - left_in - 0.15, 0.1),
            orientation="horizontal",
            label=unit,
        )
        if marks:
            key.set_ticks(
                [factor * mark for mark in marks],
                labels=[units.number(column, mark) for mark in marks],
            )


def imagery_panel(pages: Pages, survey: Survey, preview: Path, units: Units) -> None:
    with rasterio.open(preview) as dataset:
        (west, south, east, north), step = dataset.bounds, max(dataset.shape) // 1000 + 1
        rgba = dataset.read()[:, ::step, ::step].transpose(1, 2, 0)
    height_in = _height_in(survey.fields, 0.6 * pages.width_in, 2.9)
    with pages.drawing(height_in) as drawing:
        axes = drawing.axes(0, 0.3, 0.6 * pages.width_in, height_in - 0.35)
        axes.imshow(rgba, extent=(west, east, south, north))
        _frame(axes, survey.fields, units)
        drawing.figure.text(0.63, 0.5, "The imagery that was measured.", color=GREY)


def _draw_zones(
    axes: Axes, zones: gpd.GeoDataFrame, keys: pd.Series[float], label: Callable[[float], str]
) -> None:
    colours, handles = zone_colours(keys), []
    reasons = zones.get("reason", pd.Series("", zones.index))
    is_spared = reasons.isin(list(SPARED))
    looks: list[tuple[gpd.GeoDataFrame, dict[str, Any]]] = [
        (own, {"facecolor": colours[key], "edgecolor": GREY, "label": label(key)})
        for key, own in zones[~is_spared].groupby(keys)
    ]
    step = len(looks) // 21 + 1
    for reason, own in zones[is_spared].groupby(reasons):
        words, colour = SPARED[reason]
        looks.append(
            (own, {"facecolor": "white", "edgecolor": colour, "label": words, "hatch": "xxxxxx"})
        )
    for rank, (own, look) in enumerate(looks):
        # `add_patch` would walk every vertex, for limits that the frame sets.
        axes.add_artist(PathPatch(_outline(own.geometry.to_numpy()), linewidth=0.3, **look))
        handles += [Patch(linewidth=0.3, **look)] * (not rank % step or "hatch" in look)
    axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False)


def zone_panel(pages: Pages, survey: Survey, prescription: Prescription, units: Units) -> None:
    zones, record, map_in = prescription.zones, prescription.record, 0.66 * pages.width_in
    least_in = 0.5 + 0.17 * min(doses(zones).nunique() + 2, 23)  # for the legend
    height_in = max(_height_in(zones, map_in, 3.5), least_in)
    with pages.drawing(height_in) as drawing:
        axes = drawing.axes(0, 0.3, map_in, height_in - 0.35)
        _draw_zones(axes, zones, doses(zones), lambda dose: units.rate(record, dose))
        _frame(axes, survey.fields, units)
        axes.set_anchor("N")


def write_zone_picture(
    path: Path, preview: Preview, fields: gpd.GeoDataFrame, units: Units
) -> None:
    def label(zone: float) -> str:
        own = preview.classes[int(zone) - 1]
        return f"{zone}: {units.number(preview.column, own.mean)}, on {units.area(own.area_ha)}"

    style: Any = {"font.family": chart_fonts("".join(fields["field"])), "text.parse_math": False}
    with matplotlib.rc_context(style), warnings.catch_warnings(action="ignore"):
        figure = Figure((8, 6))
        axes = figure.add_subplot(title=units.title(preview.column))
        _draw_zones(axes, preview.zones, preview.zones["zone"], label)
        _frame(axes, fields, units)
        figure.savefig(path, dpi=130, bbox_inches="tight")
