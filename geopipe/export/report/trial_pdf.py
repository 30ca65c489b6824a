"""A trial through its dates."""

from itertools import batched
from pathlib import Path

import numpy as np
import pandas as pd

from geopipe.export.report.document import document, title
from geopipe.export.report.maps import NORTH, plot_panels
from geopipe.export.report.pages import Pages, shortened
from geopipe.export.report.text import lead_columns
from geopipe.export.report.units import Units
from geopipe.measures.registry import quantity
from geopipe.prescription.fitness import is_provisional
from geopipe.survey.trial import Trial

_MAPS_ACROSS, _DATES_ACROSS = 4, 5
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


def _chart(pages: Pages, mean: pd.DataFrame, se: pd.DataFrame, unit: str) -> None:
    axes = pages.axes(0.5, pages.room(2.2) + 0.35, pages.width_in - 2.1, 1.7)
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
        _chart(pages, mean, se, unit)
    number = f"{{:z,.{decimals}f}}".format
    cells = mean.map(number, "ignore").fillna("-") + se.map(
        lambda error: "" if np.isnan(error) else f" ± {error:,.{decimals + 1}f}"
    )
    for dates in batched(cells.columns, _DATES_ACROSS, strict=False):
        rows = cells[list(dates)].reset_index().to_numpy().tolist()
        pages.table([[", ".join(trial.by), *dates], *rows])


def _how_sure(trial: Trial, columns: list[str]) -> list[str]:
    lines = [
        "Each ± is a standard error: how well the plots of that treatment agree. A treatment with one plot has none.",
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


def write_trial_report(path: Path, trial: Trial, us_units: bool) -> None:
    units, dates = Units(us_units), _dates(trial)
    leads = (name for each in trial.surveys.values() for name in lead_columns(each, None))
    columns, treatments = list(dict.fromkeys(leads)), trial.plots[trial.by].dropna()
    words = [NORTH, *dates.values(), *trial.by, *treatments.to_numpy().ravel()]
    counts = {
        "plot": trial.plots["plot"].nunique(),
        "treatment": len(treatments.drop_duplicates()) * bool(trial.by),
        "survey": len(dates),
    }
    with document(path, words, us_units) as pages:
        title(pages, "Trial", (f"{n} {what}{'s' * (n > 1)}" for what, n in counts.items() if n))
        for column in columns:
            heading = f"{quantity(column).label}, {units.of(column)[1]}".rstrip(", ")
            pages.heading(heading, keep_with_in=5.4 if trial.by else 2.6)
            maps = [
                (dates[name], each.plots)
                for name, each in trial.surveys.items()
                if each.is_trial and each.plots is not None and column in each.plots
            ]
            for row in batched(maps, _MAPS_ACROSS, strict=False):
                plot_panels(pages, dict(row), column, trial.plots[column].to_numpy(float), units)
            if trial.means is not None:
                _treatments(pages, trial, column, units)
        pages.heading("How sure the numbers are")
        pages.paragraphs(_how_sure(trial, columns))
