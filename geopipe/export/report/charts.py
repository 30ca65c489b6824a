"""Estimates against what was measured on the ground."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from geopipe.measures.registry import quantity
from geopipe.survey.fit import Fit

_PANEL_IN = 4.0
_PANELS_ACROSS = 3

Series = Mapping[str, tuple[Any, Any]]
"""Each label's measured and estimated values."""


def _write_panels(path: Path, panels: Mapping[str, Series]) -> None:
    across = min(len(panels), _PANELS_ACROSS)
    down = -(-len(panels) // across)
    figure = Figure((_PANEL_IN * across, _PANEL_IN * down), layout="constrained")
    for index, (title, series) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(down, across, index)
        for (label, (measured, estimated)), colour, marker in zip(
            series.items(), ("#0072b2", "#e69f00"), "ox", strict=False
        ):
            error = np.sqrt(np.nanmean((np.asarray(estimated) - measured) ** 2))
            axes.scatter(
                measured,
                estimated,
                s=18,
                c=colour,
                marker=marker,
                alpha=0.8,
                label=f"{label}, RMSE {error:,.3g}"
                if error < 100
                else f"{label}, RMSE {error:,.0f}",
            )
        top = max(axes.get_xlim()[1], axes.get_ylim()[1])
        axes.axline((0, 0), slope=1, color="#888888", linewidth=0.8)
        axes.set(
            title=title,
            xlabel="Measured",
            ylabel="Estimated",
            xlim=(-0.03 * top, top),
            ylim=(-0.03 * top, top),
        )
        axes.legend(loc="upper left", fontsize=8)
    figure.savefig(path, dpi=110)


def write_calibration_chart(path: Path, calibration: Mapping[str, Fit]) -> None:
    panels = {
        quantity(name).title: {
            "Calibrated, left out in turn" + " (not applied)" * (not fit.is_applied): (
                fit.true,
                fit.leave_one_out,
            ),
            "Raw": (fit.true, fit.raw),
        }
        for name, fit in calibration.items()
    }
    _write_panels(path, panels)


def write_score_chart(path: Path, table: pd.DataFrame) -> None:
    """A panel for each column that has a `_true` one beside it."""
    panels = {
        quantity(name).title: {"Model": (table[f"{name}_true"], table[name])}
        for name in map(str, table)
        if f"{name}_true" in table
    }
    if panels and len(table):
        _write_panels(path, panels)
