"""The report's maps."""

import warnings
from collections.abc import Callable, Mapping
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
from geopipe.export.colours import value_range, zone_colours
from geopipe.export.gis.rasters import cell_raster
from geopipe.export.report.pages import GREY, INK, Pages, fonts, shortened
from geopipe.export.report.units import Units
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
    if named_by and 1 < len(fields) <= 30:
        for name, point in zip(fields[named_by], fields.representative_point(), strict=True):
            axes.text(
                point.x,
                point.y,
                shortened(name, 14),
                size=6,
                ha="center",
                zorder=6,
                bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1},
            )
    return edges


def _colours(column: str, values: Array, units: Units) -> ScalarMappable:
    """For values in the reader's units."""
    low, high = units.of(column)[0] * np.array(value_range(values, quantity(column)))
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
    y_in = pages.room(2.6) + 0.35
    for place, (name, plots) in enumerate(dates.items()):
        axes = pages.axes(place * width_in, y_in, width_in - 0.1, 2.0)
        _draw_plots(axes, plots, units.of(column)[0] * plots[column].to_numpy(float), scale)
        _frame(axes, plots, units, named_by=None)
        axes.set_title(shortened(name, 22), size=9)
    pages.figures[-1].colorbar(scale, pages.axes(pages.width_in - 0.55, y_in, 0.12, 2.0))


def measure_panel(
    pages: Pages,
    survey: Survey,
    frame: gpd.GeoDataFrame,
    column: str,
    height_in: float,
    units: Units,
) -> None:
    """A map of `frame`, one of the survey's tables, with its distribution beside it."""
    factor, unit, _ = units.of(column)
    what = "area" if frame is survey.cells else "plots" if frame is survey.plots else "photos"
    scale = _colours(column, frame[column].to_numpy(float), units)
    (low, high), ramp = scale.get_clim(), scale.get_cmap()
    y_in = pages.room(height_in)
    if what != "photos":
        axes = pages.axes(0, y_in + 0.35, 0.62 * pages.width_in, height_in - 0.45)
    if what == "plots":
        _draw_plots(axes, frame, factor * frame[column].to_numpy(float), scale)
        _frame(axes, frame, units, "plot")
    elif what == "area":
        grid, values = cell_raster(frame, survey.summary.settings.cell_m, [column])
        west, south, east, north = grid.bounds
        image = axes.imshow(
            factor * next(values),
            ramp,
            vmin=low,
            vmax=high,
            extent=(west, east, south, north),
            interpolation="none",
        )
        image.set_clip_path(_frame(axes, survey.fields, units))
    frame = frame.dropna(subset=column)
    bars = pages.axes(
        0.72 * pages.width_in, y_in + 0.3 * height_in, 0.28 * pages.width_in, 0.55 * height_in
    )
    weights = frame.area.to_numpy() if what == "area" else np.ones(len(frame))
    shares, edges = np.histogram(
        (factor * frame[column]).clip(low, high),
        14,
        (low, high),
        weights=100 * weights / weights.sum(),
    )
    bars.bar(
        edges[:-1],
        shares,
        np.diff(edges),
        align="edge",
        color=ramp(np.linspace(0, 1, 14)),
        edgecolor=GREY,
        linewidth=0.3,
    )
    bars.set(
        xlim=(low, high),
        xticks=[],
        ylabel=f"% of the {what}",
    )
    bars.set_title(quantity(column).label, size=10)
    bars.spines[["top", "right"]].set_visible(False)
    pages.figures[-1].colorbar(
        scale, bars.inset_axes((0, -0.12, 1, 0.08)), orientation="horizontal", label=unit
    )


def _draw_zones(
    axes: Axes, zones: gpd.GeoDataFrame, keys: pd.Series[float], label: Callable[[float], str]
) -> None:
    colours = zone_colours(keys)
    for key, own in zones.groupby(keys):
        outline = _outline(own.geometry.to_numpy())
        # `add_patch` would walk every vertex, for limits that the frame sets.
        axes.add_artist(PathPatch(outline, facecolor=colours[key], edgecolor=GREY, linewidth=0.3))
    shown = list(colours.items())[:: len(colours) // 21 + 1]
    axes.legend(
        handles=[
            Patch(facecolor=colour, edgecolor=GREY, label=label(key)) for key, colour in shown
        ],
        loc="upper left",
        bbox_to_anchor=(1.02, 1),
        frameon=False,
    )


def zone_panel(
    pages: Pages, survey: Survey, prescription: Prescription, preview: Path, units: Units
) -> None:
    height_in = 3.6
    axes = pages.axes(0, pages.room(height_in) + 0.35, 0.74 * pages.width_in, height_in - 0.4)
    if preview.exists():
        with rasterio.open(preview) as dataset:
            west, south, east, north = dataset.bounds
            axes.imshow(
                dataset.read()[:, ::2, ::2].transpose(1, 2, 0), extent=(west, east, south, north)
            )
    zones, record = prescription.zones, prescription.record
    _draw_zones(axes, zones, doses(zones), lambda dose: units.dose(record, dose))
    _frame(axes, survey.fields, units)


def write_zone_picture(
    path: Path, preview: Preview, fields: gpd.GeoDataFrame, units: Units
) -> None:
    def label(zone: float) -> str:
        own = preview.classes[int(zone) - 1]
        return f"{zone}: {units.number(preview.column, own.mean)}, on {units.area(own.area_ha)}"

    style: Any = {"font.family": fonts("".join(fields["field"])), "text.parse_math": False}
    with matplotlib.rc_context(style), warnings.catch_warnings(action="ignore"):
        figure = Figure((8, 6))
        axes = figure.add_subplot(
            title=f"{quantity(preview.column).label}, {units.of(preview.column)[1]}"
        )
        _draw_zones(axes, preview.zones, preview.zones["zone"], label)
        _frame(axes, fields, units)
        figure.savefig(path, dpi=130, bbox_inches="tight")
