"""A trial through its dates."""

import warnings
from itertools import batched
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats import f_oneway

from geopipe.export.report.lettering import shortened
from geopipe.export.report.maps import plot_panels
from geopipe.export.report.pages import Pages, document
from geopipe.export.words.story import Letterhead
from geopipe.export.words.survey import lead_columns
from geopipe.export.words.units import Units
from geopipe.measures.registry import quantity
from geopipe.prescription.fitness import is_provisional
from geopipe.survey.trial import Trial

_MAPS_ACROSS, _DATES_ACROSS = 4, 5
_BY_CHANCE = 0.05
_MOST_CHARTED, _MOST_LISTED = 10, 120


def _dates(trial: Trial) -> dict[str, str]:
    """What to call each survey."""
    days = {name: str(each.day) for name, each in trial.surveys.items() if each.day}
    return days if len(set(days.values())) == len(trial.surveys) else {n: n for n in trial.surveys}


def _means_of(trial: Trial, column: str, units: Units) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The means and their errors, as treatments by dates."""
    assert trial.means is not None
    own = trial.means[trial.means["quantity"] == column]
    names, dates = own[trial.by].agg(", ".join, axis=1), own["survey"].map(_dates(trial))
    mean, se = (
        (units.of(column)[0] * own[name])
        .set_axis(pd.MultiIndex.from_arrays([names, dates]))
        .unstack()
        .reindex(index=names.unique(), columns=dates.unique())
        for name in ("mean", "se")
    )
    return mean, se


def _chart(axes: Axes, mean: pd.DataFrame, se: pd.DataFrame, unit: str) -> None:
    width, places = 0.8 / len(mean), np.arange(len(mean.columns))
    bars = [
        axes.bar(places + width * (rank + 0.5) - 0.4, mean.iloc[rank], width, yerr=se.iloc[rank])
        for rank in range(len(mean))
    ]
    shown = places[:: len(places) // 7 + 1]
    axes.set_xticks(shown, [shortened(name, 12) for name in mean.columns[shown]])
    axes.set_ylabel(unit)
    axes.spines[["top", "right"]].set_visible(False)
    labels = [shortened(name, 20) for name in mean.index]
    axes.legend(
        bars, labels, loc="upper left", bbox_to_anchor=(1.01, 1.05), frameon=False, fontsize=7
    )


def _treatments(pages: Pages, trial: Trial, column: str, units: Units) -> None:
    mean, se = _means_of(trial, column, units)
    _, unit, decimals = units.of(column)
    if mean.empty or len(mean) > _MOST_LISTED:
        return
    if len(mean) <= _MOST_CHARTED:
        with pages.drawing(2.1) as drawing:
            _chart(drawing.axes(0.5, 0.3, pages.width_in - 2.1, 1.7), mean, se, unit)
    number = f"{{:z,.{decimals}f}}".format
    cells = mean.map(number, "ignore").fillna("-") + se.map(
        lambda error: "" if np.isnan(error) else f" ± {error:,.{decimals + 1}f}"
    )
    for dates in batched(cells.columns, _DATES_ACROSS, strict=False):
        rows = cells[list(dates)].reset_index().to_numpy().tolist()
        pages.table([[", ".join(trial.by), *dates], *rows])


def _how_sure(trial: Trial, columns: list[str]) -> list[str]:
    lines = [
        "Each ± shows how well the plots of that treatment agree. A treatment with one plot has none.",
        "Two treatments that differ by less than about three times their ± may differ by chance alone. Blocks and trends in the soil are not allowed for.",
        "Every treatment and quantity is in treatment_means.csv.",
    ] * (trial.means is not None)
    return [
        *lines,
        *(
            f"{quantity(column).label} has not been checked against samples on every date, so all the plots of a date may read high or low together."
            for column in columns
            if any(is_provisional(column, each.summary) for each in trial.surveys.values())
        ),
        "Every plot, on every date, is in trial_plots.csv.",
    ]


def _verdict(trial: Trial, column: str, units: Units) -> str:
    """Of the last survey that has the column."""
    known = trial.plots.dropna(subset=[column, *trial.by])
    if known.empty:
        return ""
    name = known["survey"].iloc[-1]
    last, what = known[known["survey"] == name], f"{quantity(column).label}, {_dates(trial)[name]}"
    groups = last[column].groupby(last[trial.by or ["plot"]].agg(", ".join, axis=1))
    means = groups.mean().sort_values()
    low, high = (f"{means.index[end]} ({units.amount(column, means.iloc[end])})" for end in (0, -1))
    line = f"{what}: {'plot ' * (not trial.by)}{high} is highest, and {low} lowest."
    if not 1 < len(means) < len(last):
        return line if len(means) > 1 else f"{what}: {high}."
    with warnings.catch_warnings(action="ignore"):  # of plots that are all alike
        is_real = f_oneway(*(own for _, own in groups)).pvalue < _BY_CHANCE
    return f"{line} The treatments differ by {'more' if is_real else 'no more'} than chance would explain."


def write_trial_report(path: Path, trial: Trial, head: Letterhead) -> None:
    units, dates = head.units, _dates(trial)
    leads = (name for each in trial.surveys.values() for name in lead_columns(each, None))
    columns, treatments = list(dict.fromkeys(leads)), trial.plots[trial.by].dropna()
    counts = {
        "plot": trial.plots["plot"].nunique(),
        "treatment": len(treatments.drop_duplicates()) * bool(trial.by),
        "survey": len(dates),
    }
    facts = [
        head.client,
        head.farm,
        *(f"{n} {what}{'s' * (n > 1)}" for what, n in counts.items() if n),
    ]
    with document(path, head) as pages:
        verdicts = (_verdict(trial, column, units) for column in columns)
        pages.open("Trial", list(filter(None, facts)), list(filter(None, verdicts)))
        for column in columns:
            pages.heading(units.title(column))
            maps = [
                (dates[name], each.plots)
                for name, each in trial.surveys.items()
                if each.is_trial and each.plots is not None and column in each.plots
            ]
            for row in batched(maps, _MAPS_ACROSS, strict=False):
                plot_panels(pages, dict(row), column, trial.plots[column].to_numpy(float), units)
            if trial.means is not None:
                _treatments(pages, trial, column, units)
        pages.close(_how_sure(trial, columns))
