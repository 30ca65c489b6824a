"""What a survey found, and how sure that is."""

import itertools

import pandas as pd

from geopipe.core.names import as_counted
from geopipe.core.notes import is_for_operator
from geopipe.core.quantities import CHANGE
from geopipe.core.shares import Z_90
from geopipe.core.units import M2_PER_HA
from geopipe.export.words.units import Units
from geopipe.farming.changes import change_lines
from geopipe.measures.registry import estimate_columns, kinds, kinds_in, quantity
from geopipe.prescription.fitness import is_provisional
from geopipe.prescription.prescription import Prescription
from geopipe.survey.estimates.withheld import withheld_lines
from geopipe.survey.fit import LEAST_SAMPLES, Fit
from geopipe.survey.review.rounds import review_lines
from geopipe.survey.summary import GroundTotals
from geopipe.survey.survey import Survey


def lead_columns(survey: Survey, prescription: Prescription | None) -> list[str]:
    """The one quantity of each measure that a farmer asks about, that of the rule first."""
    frame = survey.shown_layer(bool(prescription))
    mapped = [name for name in estimate_columns(frame.columns) if frame[name].notna().any()]
    rules = prescription.record.rules.values() if prescription else ()
    ruled = [quantity(rule.column).follows or rule.column for rule in rules]
    ending = CHANGE if survey.summary.comparison else ""
    leads = [name + ending for kind in kinds().values() for name in kind.leads]
    return list(dict.fromkeys(name for name in (*ruled, *leads, *mapped[:1]) if name in mapped))[:3]


def _mean_sd(frame: pd.DataFrame, column: str) -> float:
    return float(frame[f"{column}_sd"].mean())


def findings(survey: Survey, prescription: Prescription | None, units: Units) -> list[str]:
    summary, frame = survey.summary, survey.shown_layer(bool(prescription))
    is_trial, lines = frame is survey.plots, []
    for column in lead_columns(survey, prescription):
        mean = frame[column].mean() if is_trial else summary.means[column]
        low, high = (units.brief(column, value) for value in frame[column].quantile([0.1, 0.9]))
        height = f", cut at {summary.cutting_height_cm:g} cm" if quantity(column).is_cut else ""
        most = "most plots are" if is_trial else "most of the ground is"
        lines.append(
            f"{quantity(column).label}: {units.amount(column, mean)} on average{height}; {most} between {low} and {high}."
        )
    if is_trial:  # the summary's totals take in the alleys
        return lines
    own = (kind.findings(summary, units.area) for kind in kinds_in(survey.main_layer.columns))
    return [*lines, *itertools.chain(*own), *change_lines(summary, units.area)]


def headings(columns: list[str], units: Units) -> list[str]:
    return [
        f"{quantity(name).label}, {units.of(name)[1].split(' of ')[0]}".rstrip(", ")
        for name in columns
    ]


def plot_table(plots: pd.DataFrame, columns: list[str], units: Units) -> list[list[str]]:
    rows = sorted(plots[["plot", *columns]].to_numpy(), key=lambda row: as_counted(row[0]))
    return [
        ["Plot", *headings(columns, units)],
        *([name, *map(units.number, columns, values, strict=True)] for name, *values in rows),
    ]


def _coverage(totals: GroundTotals, units: Units) -> str:
    line = f"Of {units.area(totals.area_ha)}, the imagery measured {units.area(totals.measured_ha)}"
    is_filled_in = bool(totals.interpolated_ha > 0.005 * totals.area_ha)
    return (
        line
        + f", and {units.area(totals.interpolated_ha)} was estimated from the ground nearby"
        * is_filled_in
        + "."
    )


def checked_line(column: str, fit: Fit, units: Units) -> str:
    verb = "Corrected with" if fit.is_applied else "Checked against"
    line = f" {verb} {fit.described}, which it misses by about {units.amount(column, fit.survey_rmse)}."
    if fit.own_samples < LEAST_SAMPLES:
        return f"{line} That is too few from this visit to bear the map out."
    return (
        line
        + " They do not bear the map out: take more, and check that each is matched to its place."
        * (not fit.supports(column))
    )


def confidence(survey: Survey, prescription: Prescription | None, units: Units) -> list[str]:
    summary, frame = survey.summary, survey.shown_layer(bool(prescription))
    lines, place = [], "plot" if frame is survey.plots else "spot"
    if place == "plot":
        lines.append(
            f"The imagery measured {frame['observed_m2'].gt(0).sum()} of {len(frame)} plots."
        )
    elif totals := summary.totals:
        lines.append(_coverage(totals, units))
        if prescription and prescription.record.no_estimate_ha and not prescription.record.spot:
            lines.append(
                f"{units.area(prescription.record.no_estimate_ha)} of the zones has no estimate, and gets the base rate within the limits."
            )
        elif not prescription and (columns := lead_columns(survey, prescription)):
            unknown_ha = (
                survey.main_layer.area[survey.main_layer[columns[0]].isna()].sum() / M2_PER_HA
            )
            lines += [f"{units.area(unknown_ha)} has no estimate."] * bool(unknown_ha)
    lines += withheld_lines(summary, units.area)
    for column in lead_columns(survey, prescription):
        if (sd := _mean_sd(frame, column)) == 0:
            continue
        line = f"{quantity(column).label}: nine times in ten, a {place}'s true value is within {units.amount(column, Z_90 * sd)} of its estimate."
        if f"{column}_low" in frame:
            middle = frame.dropna(subset=column).sort_values(column)
            value, low, high = (
                units.brief(column, middle[f"{column}{ending}"].iloc[len(middle) // 2])
                for ending in ("", "_low", "_high")
            )
            line = f"{quantity(column).label}: where the map reads {value}, the true value is between {low} and {high} nine times in ten."
        if fit := summary.calibration.get(column):
            line += checked_line(column, fit, units)
        elif is_provisional(column, summary) and not any(
            column in each.columns and each.is_counted for each in summary.review.values()
        ):
            line += " It has not been checked against samples from this site, so the whole map may read high or low."
        lines.append(line)
    lines += review_lines(summary)
    for rule in prescription.record.rules.values() if prescription else ():
        lines.append(f"Where the rates come from: {rule.basis} {rule.source}")
    if prescription:
        lines.append(
            "Where an estimate is unsure, its rate is moved towards the base rate. "
            * (not prescription.record.zone_classes and not prescription.record.spot)
            + "Ground with no estimate gets the base rate."
        )
    return [*lines, *(each for each in summary.notes if not is_for_operator(each))]
