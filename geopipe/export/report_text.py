"""The words and tables of the report, in the reader's units."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geopipe.core.quantities import estimate_columns, quantity
from geopipe.core.shares import Z_90
from geopipe.core.units import HA_PER_ACRE, KG_PER_LB, M2_PER_FT2, M2_PER_HA, RATE_UNITS
from geopipe.core.withheld_text import withheld_lines
from geopipe.prescription.fitness import is_provisional
from geopipe.prescription.products import amount_unit
from geopipe.prescription.reasons import NO_ESTIMATE
from geopipe.prescription.totals import Prescription
from geopipe.survey.support import is_applied, is_supported, survey_rmse
from geopipe.survey.survey import Survey

_LEADS = ("clover_fraction", "plants_m2", "dm_total_kg_ha", "docks_m2", "ndvi", "canopy_cover")


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


@dataclass(frozen=True)
class Units:
    is_us: bool

    def area(self, hectares: float) -> str:
        value, unit = (hectares / HA_PER_ACRE, "ac") if self.is_us else (hectares, "ha")
        if value >= 0.1 or value == 0:
            return f"{value:,.2f} {unit}"
        value, unit = (
            (hectares * M2_PER_HA / M2_PER_FT2, "ft²")
            if self.is_us
            else (hectares * M2_PER_HA, "m²")
        )
        return f"{value:,.{0 if value >= 10 else 1}f} {unit}"

    def n_mass(self, kg: float) -> str:
        return f"{_amount(kg / KG_PER_LB)} lb N" if self.is_us else f"{_amount(kg)} kg N"

    def n_rate(self, kg_ha: float) -> str:
        return (
            f"{kg_ha / RATE_UNITS['lb/ac']:.3g} lb N/ac" if self.is_us else f"{kg_ha:.3g} kg N/ha"
        )

    def of(self, column: str) -> tuple[float, str, int]:
        """The factor on a column's values, its unit, and its decimals."""
        shown = quantity(column)
        if shown.unit.startswith("share of"):
            return 100, shown.unit.replace("share", "%"), 0
        if self.is_us and shown.unit == "kg DM/ha":
            return 1 / RATE_UNITS["lb/ac"], "lb DM/ac", 0
        if self.is_us and shown.unit == "plants/m²":
            return M2_PER_FT2, "plants/ft²", 1
        return 1, shown.unit, shown.decimals

    def number(self, column: str, value: float | None) -> str:
        factor, _, decimals = self.of(column)
        return "-" if value is None or np.isnan(value) else f"{value * factor:,.{decimals}f}"


def lead_columns(survey: Survey) -> list[str]:
    """The one quantity of each measure that a farmer asks about, that of the rule first."""
    mapped = [
        name
        for name in estimate_columns(survey.main_layer.columns)
        if survey.main_layer[name].notna().any()
    ]
    ruled = [
        rule["column"].replace("plants_ft2", "plants_m2")
        for rule in survey.summary.get("prescription", {}).get("rules", {}).values()
    ]
    return list(dict.fromkeys(name for name in (*ruled, *_LEADS, *mapped[:1]) if name in mapped))[
        :3
    ]


def _mean_sd(frame: pd.DataFrame, column: str) -> float:
    return float(frame[f"{column}_sd"].mean())


def findings(survey: Survey, units: Units) -> list[str]:
    summary = survey.summary
    totals = summary.get("totals") or summary["photos"]
    lines = []
    for column in lead_columns(survey):
        low, high = (
            units.number(column, value) for value in survey.main_layer[column].quantile([0.1, 0.9])
        )
        height = f", cut at {summary['cutting_height_cm']:g} cm" if column.startswith("dm_") else ""
        lines.append(
            f"{quantity(column).label}: {units.number(column, totals['means'][column])} {units.of(column)[1]} on average{height}; most of the ground is between {low} and {high}."
        )
    if thin := summary.get("photos", {}).get("below_reseeding"):
        lines.append(
            f"{thin['share']:.0%} of the photos ({thin['interval_90'][0]:.0%} to {thin['interval_90'][1]:.0%}) are below the reseeding threshold."
        )
    elif "below_reseeding_ha" in totals:
        lines.append(
            f"{units.area(totals['below_reseeding_ha'])} is below the reseeding threshold."
        )
    return lines


def order_lines(prescription: Prescription, units: Units) -> list[str]:
    record, product = prescription.record, prescription.product
    unit = product.rate_unit(units.is_us)
    total, saved = (
        f"{_amount(abs(product.amount(record[name], unit)))} {amount_unit(unit)}"
        for name in ("total_n_kg", "saving_n_kg")
    )
    share = abs(record["saving_n_kg"]) / record["uniform_n_kg"] if record["uniform_n_kg"] else 0
    verb = "saves" if record["saving_n_kg"] >= 0 else "adds"
    lines = [
        f"Order {total} of {product.name} ({product.n_percent:g}% N), which is {units.n_mass(record['total_n_kg'])}, to spread on {record['options']['date']}.",
        f"Against the uniform rate this {verb} {saved} ({units.n_mass(abs(record['saving_n_kg']))}, {share:.0%}).",
    ]
    if "cost" in record:
        lines.append(
            f"At your price the product costs {record['cost']:,.0f}, and the map {verb} {abs(record['saving_cost']):,.0f}."
        )
    if record.get("inspect_ha"):
        lines.append(
            f"Inspect {units.area(record['inspect_ha'])} of thin or uneven stand for reseeding."
        )
    if record.get("exclusions"):
        lines.append(f"Nothing is spread on: {', '.join(record['exclusions'])}.")
    return [*lines, *record["warnings"]]


def zone_table(prescription: Prescription, units: Units) -> list[list[str]]:
    product = prescription.product
    unit = product.rate_unit(units.is_us)
    zones = prescription.zones
    rows = [
        [
            "Nitrogen",
            f"{product.name}, {unit}",
            "Area",
            "Share",
            f"Product, {amount_unit(unit)}",
            "Reason",
        ]
    ]
    for (rate, reason, basis), own in zones.groupby(["n_kg_ha", "reason", "basis"]):
        area_ha = own["area_ha"].sum()
        cells = [
            units.n_rate(rate),
            f"{product.rate(rate, unit):,.1f}",
            units.area(area_ha),
            f"{area_ha / zones['area_ha'].sum():.0%}",
        ]
        rows.append(
            [
                *cells,
                _amount(product.amount(rate * area_ha, unit)),
                f"{basis}, {reason}" if basis == NO_ESTIMATE != reason else reason,
            ]
        )
    return rows


def paddock_table(
    survey: Survey, prescription: Prescription | None, units: Units
) -> list[list[str]]:
    columns = lead_columns(survey)[: 1 if prescription else 3]
    rows = [
        [
            "Field",
            "Area",
            *(f"{quantity(name).label}, {units.of(name)[1].split(' of ')[0]}" for name in columns),
        ]
    ]
    for name, totals in survey.summary.get("fields", {}).items():
        rows.append(
            [
                name,
                units.area(totals["area_ha"]),
                *(units.number(column, totals["means"][column]) for column in columns),
            ]
        )
    if prescription:
        product = prescription.product
        unit = product.rate_unit(units.is_us)
        rows[0] += ["Base rate", "Flat rate", f"Flat product, {unit}"]
        for row in rows[1:]:
            paddock: dict[str, Any] = prescription.record["paddocks"][row[0]]
            rates = [
                units.n_rate(paddock["base_rate_kg_ha"]),
                units.n_rate(paddock["flat_n_kg_ha"]),
                f"{product.rate(paddock['flat_n_kg_ha'], unit):,.0f}",
            ]
            row += rates if paddock["rule"] else ["skipped", "-", "-"]
    return rows


def _coverage(totals: dict[str, Any], units: Units) -> str:
    line = f"Of {units.area(totals['area_ha'])}, the imagery measured {units.area(totals['measured_ha'])}"
    is_filled_in = bool(totals["interpolated_ha"] > 0.005 * totals["area_ha"])
    return (
        line
        + f", and {units.area(totals['interpolated_ha'])} was estimated from the ground nearby"
        * is_filled_in
        + "."
    )


def _checked(column: str, fit: dict[str, Any], units: Units) -> str:
    verb = "Corrected with" if is_applied(fit) else "Checked against"
    line = f" {verb} {fit['samples']} ground samples, which it misses by about {units.number(column, survey_rmse(fit))}."
    return (
        line
        + " They do not bear the map out: take more, and check that each is matched to its place."
        * (not is_supported(column, fit))
    )


def confidence(survey: Survey, prescription: Prescription | None, units: Units) -> list[str]:
    summary = survey.summary
    lines = []
    if totals := summary.get("totals"):
        lines.append(_coverage(totals, units))
        if prescription and prescription.record["no_estimate_ha"]:
            lines.append(
                f"{units.area(prescription.record['no_estimate_ha'])} of the zones has no estimate, and gets the base rate within the limits."
            )
        elif not prescription and (columns := lead_columns(survey)):
            unknown_ha = (
                survey.main_layer.area[survey.main_layer[columns[0]].isna()].sum() / M2_PER_HA
            )
            lines += [f"{units.area(unknown_ha)} has no estimate."] * bool(unknown_ha)
    lines += withheld_lines(summary, units.area)
    for column in lead_columns(survey):
        if (sd := _mean_sd(survey.main_layer, column)) == 0:
            continue
        line = f"{quantity(column).label}: nine times in ten, a spot's true value is within {units.number(column, Z_90 * sd)} of its estimate ({units.of(column)[1]})."
        if f"{column}_low" in survey.main_layer:
            middle = survey.main_layer.dropna(subset=column).sort_values(column)
            value, low, high = (
                units.number(column, middle[f"{column}{ending}"].iloc[len(middle) // 2])
                for ending in ("", "_low", "_high")
            )
            line = f"{quantity(column).label}: where the map reads {value}, the true value is between {low} and {high} nine times in ten ({units.of(column)[1]})."
        if fit := summary.get("calibration", {}).get(column):
            line += _checked(column, fit, units)
        elif is_provisional(column, summary):
            line += " It has not been checked against samples from this site, so the whole map may read high or low."
        lines.append(line)
    for rule in prescription.record["rules"].values() if prescription else ():
        lines.append(f"Rule {rule['name']}. {rule['basis']} {rule['source']}")
    if prescription:
        lines.append(
            "Where an estimate is unsure, its rate is moved towards the base rate. Ground with no estimate gets the base rate. Check the rates against your own nutrient limits."
        )
    return [*lines, *(each for each in summary["notes"] if not re.search("--|`|superseded", each))]
