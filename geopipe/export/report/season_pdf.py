"""A farm's season on paper: the wedge, growth, clover and nitrogen."""

import io
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geopipe.core.shares import Z_90
from geopipe.export.report.lettering import shortened
from geopipe.export.report.pages import GREEN, GREY, WARNING, Drawing, Pages, document
from geopipe.export.words import season as words
from geopipe.export.words.story import Letterhead
from geopipe.export.words.units import Units
from geopipe.farming.season import Season
from geopipe.farming.wedge import Walk
from geopipe.measures.declarations import FEED_MASS

_GRASS = "#8fbf7f"
_MOST_LABELS = 70
_MOST_DAYS_SHOWN = 6


def _plain(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _wedge(axes: Axes, walk: Walk, units: Units) -> None:
    """A bar is as wide as its paddock is large, so that ground above the line is grass to spare."""
    (factor, unit, _), wedge, demand = units.of(FEED_MASS), walk.wedge, walk.demand
    _plain(axes)
    widths = (wedge["area_ha"] / wedge["area_ha"].sum()).to_numpy()
    middles, covers = widths.cumsum() - widths / 2, factor * wedge["value"].to_numpy()
    within = Z_90 * factor * wedge["sd"].to_numpy()
    axes.stairs(covers, np.append(0, widths.cumsum()), fill=True, color=_GRASS)
    axes.vlines(widths.cumsum(), 0, covers, color="white", linewidth=0.6)
    axes.vlines(middles, (covers - within).clip(0), covers + within, color=GREY, linewidth=0.6)
    if np.isfinite(demand.kg_ha_day):
        ends = factor * np.array([demand.pre_grazing_kg_ha, demand.residual_kg_ha])
        axes.plot((0, 1), ends, color=WARNING, label="What the stock need")
        axes.legend(frameon=False, loc="upper right")
    step = len(wedge) // _MOST_LABELS + 1
    names = [shortened(name, 12) for name in wedge["field"]]
    axes.set_xticks(
        middles[::step],
        names[::step],
        rotation=90 * (len(names) > 8),
        size=6 if len(names) > 25 else 8,
        parse_math=False,
    )
    axes.tick_params(axis="x", length=0)
    axes.set(xlim=(0, 1), ylim=(0, None), ylabel=f"Cover, {unit}")


def wedge_png(walk: Walk, units: Units) -> bytes:
    figure = Figure((10, 2.8), dpi=140, layout="constrained")
    _wedge(figure.add_subplot(), walk, units)
    figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()


def _trends(drawing: Drawing, width_in: float, season: Season, units: Units) -> None:
    (factor, unit, _), table = units.of(FEED_MASS), season.farm_table
    panels = {
        "average_cover_kg_ha": f"Average farm cover, {unit}",
        "growth_kg_ha_day": f"Growth, {unit} a day",
    }
    half_in = width_in / 2
    for index, (column, label) in enumerate(panels.items()):
        axes = _plain(drawing.axes(0.5 + index * half_in, 0.3, half_in - 0.75, 1.5))
        within = Z_90 * factor * table[f"{column}_sd"]
        axes.errorbar(
            table["date"],
            factor * table[column],
            within,
            marker="o",
            markersize=3,
            color=GREEN,
            elinewidth=0.6,
        )
        if index and table["demand_kg_ha_day"].notna().any():
            axes.plot(
                table["date"],
                factor * table["demand_kg_ha_day"],
                color=WARNING,
                label="What the stock eat",
            )
            axes.legend(fontsize=7, loc="lower left", edgecolor="none")
        axes.set_ylim(bottom=min(axes.get_ylim()[0], 0) if index else 0)
        axes.set_title(label, size=9)
        days = table["date"][:: len(table) // _MOST_DAYS_SHOWN + 1]
        axes.set_xticks(days, [f"{day.day} {day:%b}" for day in days])


def _grass(pages: Pages, season: Season, units: Units) -> None:
    walk = season.walks[-1]
    pages.heading(f"The grass on {walk.day:%Y-%m-%d}")
    pages.paragraphs([*words.grass_lines(walk, units), *words.photo_lines(season, units)])
    if len(walk.wedge):
        with pages.drawing(3.1) as drawing:
            _wedge(drawing.axes(0.6, 0.75, pages.width_in - 0.65, 2.25), walk, units)
    if len(season.walks) > 1:
        pages.heading("Through the season")
        with pages.drawing(2.1) as drawing:
            _trends(drawing, pages.width_in, season, units)


def write_season_report(path: Path, season: Season, head: Letterhead) -> None:
    units, facts = (
        head.units,
        list(filter(None, [head.client, head.farm, f"Up to {season.table['date'].max()}"])),
    )
    with document(path, head) as pages:
        pages.open("The farm through the season", facts, words.decision(season, units))
        if season.walks:
            _grass(pages, season, units)
        pages.heading(f"By paddock, up to {season.table['date'].max()}")
        pages.table(words.paddock_table(season, units))
        if season.oversowing is not None:
            pages.heading("Clover")
            pages.paragraphs(words.clover_line(season))
            if len(season.oversowing):
                pages.table(words.clover_table(season.oversowing, units))
        pages.heading("Nitrogen")
        pages.paragraphs(words.nitrogen_lines(season, units))
        if season.nitrogen["most_kg_ha"].any():
            pages.table(words.nitrogen_table(season, units))
        pages.close(words.sureness_lines(season))
