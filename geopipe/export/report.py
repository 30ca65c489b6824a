"""The PDF that a consultant signs."""

import logging
import textwrap
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import geopandas as gpd
import matplotlib
import numpy as np
import rasterio
import shapely
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch, Rectangle
from matplotlib.path import Path as Outline
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from geopipe import __version__
from geopipe.core.geometry import polygon_parts
from geopipe.core.quantities import RAMPS, quantity
from geopipe.core.types import Array
from geopipe.export import report_text
from geopipe.export.colours import value_range, zone_colours
from geopipe.export.rasters import cell_raster
from geopipe.export.report_text import Units
from geopipe.prescription.totals import Prescription
from geopipe.survey.survey import Survey

_MARGIN_IN, _LINE_IN = 0.7, 0.185
_INK, _GREY, _GREEN, _WARNING = "#1c1c1c", "#666666", "#0b4f32", "#a33b00"
_HEADER_FILL = "#d9e4d7"
_LINE_CHARACTERS = 104
_M_PER_FT = 0.3048


@dataclass(frozen=True)
class Heading:
    client: str
    farm: str
    consultant: str


def _fonts(text: str) -> list[str]:
    """DejaVu, then whichever installed fonts have the letters that it lacks."""
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)  # a fallback may lack bold
    families = ["DejaVu Sans"]
    missing = {ord(letter) for letter in text if letter.isprintable()} - set(
        font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap()
    )
    for entry in sorted(
        font_manager.fontManager.ttflist, key=lambda entry: ("Sans" not in entry.name, entry.name)
    ):
        is_plain = entry.style == "normal" and entry.weight in (400, "normal")
        if missing and is_plain and "Last Resort" not in entry.name:
            covered = missing & set(font_manager.get_font(entry.fname).get_charmap())
            families += [entry.name] * bool(covered)
            missing -= covered
    return families


def _shortened(text: str, most: int) -> str:
    widths = np.cumsum([1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text])
    return (
        text
        if not len(text) or widths[-1] <= most
        else text[: int(np.searchsorted(widths, most - 1))] + "…"
    )


class _Pages:
    """Lays things out from the top of the page down, in inches."""

    def __init__(self, size_in: tuple[float, float]) -> None:
        self.size_in = size_in
        self.width_in = size_in[0] - 2 * _MARGIN_IN
        self.figures: list[Figure] = []
        self.top_in = 0.0

    def room(self, height_in: float) -> float:
        """Take that much of the page, starting a new one if need be. Returns its lower edge."""
        if self.top_in - height_in < _MARGIN_IN:
            self.figures.append(Figure(self.size_in))
            self.top_in = self.size_in[1] - _MARGIN_IN
        self.top_in -= height_in
        return self.top_in

    def text(self, x_in: float, y_in: float, text: str, **style: Any) -> None:
        figure = self.figures[-1]
        figure.text(
            _MARGIN_IN + x_in,
            y_in,
            text,
            transform=figure.dpi_scale_trans,
            **style,
        )

    def heading(self, text: str, keep_with_in: float = 0.6) -> None:
        self.top_in = self.room(0.4 + keep_with_in) + keep_with_in
        self.text(0, self.top_in + 0.1, text, size=12, weight="bold", color=_GREEN)

    def paragraphs(self, paragraphs: Sequence[str], colour: str = _INK) -> None:
        for paragraph in paragraphs:
            for line in textwrap.wrap(paragraph, _LINE_CHARACTERS):
                self.text(0, self.room(0.165), line, color=colour)
            self.top_in -= 0.05

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        widths = np.array(
            [min(max(len(row[index]) for row in rows), 30) + 3 for index in range(len(rows[0]))],
            float,
        )
        edges_in = np.cumsum(widths) / widths.sum() * self.width_in
        for number, row in enumerate(rows):
            if number and self.top_in - _LINE_IN < _MARGIN_IN:
                self._row(rows[0], edges_in, _HEADER_FILL)
            self._row(row, edges_in, ("#f1f4f0", "none")[number % 2] if number else _HEADER_FILL)
        self.top_in -= 0.1

    def _row(self, cells: Sequence[str], edges_in: Array, fill: str) -> None:
        y_in = self.room(_LINE_IN)
        band = Rectangle(
            (_MARGIN_IN, y_in - 0.05), self.width_in, _LINE_IN, color=fill, linewidth=0, zorder=0
        )
        band.set_transform(self.figures[-1].dpi_scale_trans)
        self.figures[-1].add_artist(band)
        self.text(0.05, y_in, _shortened(cells[0], 30), size=8)
        for cell, edge_in in zip(cells[1:], edges_in[1:], strict=True):
            self.text(edge_in - 0.05, y_in, _shortened(cell, 30), size=8, ha="right")

    def axes(self, x_in: float, y_in: float, width_in: float, height_in: float) -> Axes:
        left, bottom, width, height = np.array(
            [_MARGIN_IN + x_in, y_in, width_in, height_in]
        ) / np.tile(self.size_in, 2)
        return self.figures[-1].add_axes((left, bottom, width, height))


def _outline(shapes: Array) -> Outline:
    rings = shapely.get_rings(shapely.orient_polygons(polygon_parts(shapes)))
    return Outline.make_compound_path(
        *(Outline(np.array(ring.coords), closed=True) for ring in rings)
    )


def _frame(axes: Axes, fields: gpd.GeoDataFrame, units: Units) -> PathPatch:
    """Field edges, a scale bar and north. Returns the edges, to clip by."""
    edges = PathPatch(
        _outline(fields.geometry.to_numpy()), fill=False, linewidth=0.8, edgecolor=_INK, zorder=5
    )
    axes.add_patch(edges)
    west, south, east, north = fields.total_bounds
    pad_m = 0.02 * max(east - west, north - south)
    axes.set(xlim=(west - pad_m, east + pad_m), ylim=(south - pad_m, north + pad_m), aspect="equal")
    axes.set_axis_off()
    unit_m, unit = (_M_PER_FT, "ft") if units.is_us else (1.0, "m")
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
            f"{length:g} {unit}   ↑ N",
            "upper left",
            frameon=False,
            bbox_to_anchor=(0, 0),
            bbox_transform=axes.transAxes,
            borderpad=0,
        )
    )
    if 1 < len(fields) <= 30:
        for name, point in zip(fields["field"], fields.representative_point(), strict=True):
            axes.text(
                point.x,
                point.y,
                _shortened(name, 14),
                size=6,
                ha="center",
                zorder=6,
                bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1},
            )
    return edges


def _measure_panel(
    pages: _Pages, survey: Survey, column: str, height_in: float, units: Units
) -> None:
    """A map with its distribution beside it."""
    factor, unit, _ = units.of(column)
    frame = survey.main_layer.dropna(subset=column)
    low, high = (
        factor * value for value in value_range(frame[column].to_numpy(), quantity(column))
    )
    ramp = LinearSegmentedColormap.from_list("", RAMPS[quantity(column).ramp])
    y_in = pages.room(height_in)
    if survey.cells is not None:
        axes = pages.axes(0, y_in + 0.35, 0.62 * pages.width_in, height_in - 0.45)
        grid, values = cell_raster(survey.cells, survey.summary["settings"]["cell_m"], [column])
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
    bars = pages.axes(
        0.72 * pages.width_in, y_in + 0.3 * height_in, 0.28 * pages.width_in, 0.55 * height_in
    )
    weights = frame.area.to_numpy() if survey.cells is not None else np.ones(len(frame))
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
        edgecolor=_GREY,
        linewidth=0.3,
    )
    bars.set(
        xlim=(low, high),
        xticks=[],
        ylabel="% of the area" if survey.cells is not None else "% of the photos",
    )
    bars.set_title(quantity(column).label, size=10)
    bars.spines[["top", "right"]].set_visible(False)
    scale = matplotlib.cm.ScalarMappable(matplotlib.colors.Normalize(low, high), ramp)
    pages.figures[-1].colorbar(
        scale, bars.inset_axes((0, -0.12, 1, 0.08)), orientation="horizontal", label=unit
    )


def _zone_panel(
    pages: _Pages, survey: Survey, prescription: Prescription, preview: Path, units: Units
) -> None:
    height_in = 3.6
    axes = pages.axes(0, pages.room(height_in) + 0.35, 0.74 * pages.width_in, height_in - 0.4)
    if preview.exists():
        with rasterio.open(preview) as dataset:
            west, south, east, north = dataset.bounds
            axes.imshow(
                dataset.read()[:, ::2, ::2].transpose(1, 2, 0), extent=(west, east, south, north)
            )
    colours = zone_colours(prescription.zones["n_kg_ha"])
    for rate, own in prescription.zones.groupby("n_kg_ha"):
        axes.add_artist(  # `add_patch` would walk every vertex, for limits that the frame sets
            PathPatch(
                _outline(own.geometry.to_numpy()),
                facecolor=colours[rate],
                edgecolor=_GREY,
                linewidth=0.3,
            )
        )
    _frame(axes, survey.fields, units)
    shown = list(colours.items())[:: len(colours) // 14 + 1]
    axes.legend(
        handles=[
            Patch(facecolor=colour, edgecolor=_GREY, label=units.n_rate(rate))
            for rate, colour in shown
        ],
        loc="upper left",
        bbox_to_anchor=(1.02, 1),
        frameon=False,
    )


def _lay_out(
    pages: _Pages,
    survey: Survey,
    prescription: Prescription | None,
    preview: Path,
    heading: Heading,
    units: Units,
) -> None:
    pages.text(
        0,
        pages.room(0.3),
        "Nitrogen prescription" if prescription else "Field survey",
        size=20,
        weight="bold",
        color=_GREEN,
    )
    facts = [heading.client, heading.farm, f"Mapped {survey.summary['created'][:10]}"]
    pages.text(
        0, pages.room(0.28), _shortened("  ·  ".join(filter(None, facts)), 90), size=10, color=_GREY
    )
    pages.top_in -= 0.1
    if prescription and prescription.record["provisional"]:
        pages.paragraphs(
            ["PROVISIONAL: no samples from this site bear the survey out yet."],
            _WARNING,
        )
    if prescription:
        pages.heading("What to spread")
        pages.paragraphs(report_text.order_lines(prescription, units))
        _zone_panel(pages, survey, prescription, preview, units)
        pages.table(report_text.zone_table(prescription, units))
    if survey.cells is not None:
        pages.heading(
            "By field, with one flat rate for a spreader without rate control"
            if prescription
            else "By field"
        )
        pages.table(report_text.paddock_table(survey, prescription, units))
    columns = report_text.lead_columns(survey)
    height_in = 3.3 if len(columns) == 1 else 2.5
    pages.heading("What the survey found", keep_with_in=height_in + 0.8)
    pages.paragraphs(report_text.findings(survey, units))
    for column in columns:
        _measure_panel(pages, survey, column, height_in, units)
    pages.heading(
        "How sure the numbers are", keep_with_in=1.2 if len(pages.figures) > 1 else pages.top_in
    )
    pages.paragraphs(report_text.confidence(survey, prescription, units))
    y_in = pages.room(0.7)
    pages.text(0, y_in, f"Prepared by  {_shortened(heading.consultant, 36) or '_' * 30}")
    pages.text(0.5 * pages.width_in, y_in, f"Signature  {'_' * 22}   Date  {'_' * 11}")


def write_report(
    path: Path,
    survey: Survey,
    prescription: Prescription | None,
    preview: Path,
    heading: Heading,
    us_units: bool,
) -> None:
    names = "".join(
        [
            heading.client,
            heading.farm,
            heading.consultant,
            *survey.summary.get("fields", ()),
            prescription.product.name if prescription else "",
        ]
    )
    style: Any = {
        "font.family": _fonts(names),
        "font.size": 8.5,
        "text.color": _INK,
        "text.parse_math": False,
        "pdf.fonttype": 42,
    }
    pages = _Pages((8.5, 11) if us_units else (8.27, 11.69))
    with (
        matplotlib.rc_context(style),
        warnings.catch_warnings(),
        PdfPages(path, metadata={"Creator": f"geopipe {__version__}"}) as pdf,
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _lay_out(pages, survey, prescription, preview, heading, Units(us_units))
        for number, figure in enumerate(pages.figures, start=1):
            figure.text(
                0.5,
                0.03,
                f"geopipe {__version__}  ·  {date.today()}  ·  page {number} of {len(pages.figures)}",
                ha="center",
                size=7,
                color=_GREY,
            )
            pdf.savefig(figure)
