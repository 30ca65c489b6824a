"""What the commands say."""

import logging
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

from geopipe.core.quantities import quantity
from geopipe.core.units import describe_length
from geopipe.core.withheld_text import withheld_lines

_MOST_FIELDS = 20
_SHOW_BAR_AFTER_S = 1.0


class Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"Note: {record.getMessage()}")


class _Bars:
    def __init__(self) -> None:
        self._bar: Any = None

    def __call__(self, step: str, done: int, total: int) -> None:
        if self._bar is None or self._bar.desc != step or done < self._bar.n:
            from tqdm import tqdm

            self.close()
            is_terminal = sys.stderr.isatty()
            self._bar = tqdm(
                desc=step,
                total=total,
                initial=done,
                delay=_SHOW_BAR_AFTER_S if is_terminal else 5,
                mininterval=0.2 if is_terminal else 10,
                bar_format="{desc}: {percentage:3.0f}%|{bar}| {n}/{total}, {remaining} left",
            )
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def progress_bars() -> Iterator[_Bars]:
    """A bar with the time left appears for each step that takes long enough to need one."""
    bars = _Bars()
    try:
        yield bars
    finally:
        bars.close()


def _area(hectares: float) -> str:
    return f"{hectares:,.2f} ha" if hectares >= 0.1 else f"{hectares * 1e4:,.1f} m²"


def _means(means: Mapping[str, float | None], most: int) -> list[str]:
    known = [(quantity(name), value) for name, value in means.items() if value is not None]
    return [f"{shown.label}: {shown.format(value)} {shown.unit}" for shown, value in known[:most]]


def survey(summary: Mapping[str, Any], folder: str) -> None:
    lines = [
        f"Model {model['name']} ran on {model['device']}." for model in summary["models"].values()
    ]
    if photos := summary.get("photos"):
        lines.append(f"{photos['count']} photos, {photos['with_position']} with a position.")
    if totals := summary.get("totals"):
        lines.append(
            f"{_area(totals['area_ha'])}: {_area(totals['measured_ha'])} measured, {_area(totals['interpolated_ha'])} interpolated."
        )
    lines += [f"  {line}" for line in _means((totals or photos or {})["means"], 16)]
    if totals and totals.get("docks") is not None:
        lines.append(f"  Docks counted: {totals['docks']:,.0f}")
    lines += withheld_lines(summary, _area)
    if "cutting_height_cm" in summary:
        lines.append(f"Dry matter is as cut at {summary['cutting_height_cm']:g} cm.")
    if 1 < len(summary.get("fields", ())) <= _MOST_FIELDS:
        lines += [
            f"{name}, {_area(own['area_ha'])}. {''.join(_means(own['means'], 1)) or 'No estimate'}"
            for name, own in summary["fields"].items()
        ]
    for name, report in list(summary.get("interpolation", {}).items())[:1]:
        if report["leave_one_out_rmse"] is not None:
            lines.append(
                f"Leave-one-out RMSE of {name}: {quantity(name).format(report['leave_one_out_rmse'])}."
            )
        if "orthomosaic" in report:
            lines.append(f"The orthomosaic's colour and texture were {report['orthomosaic']}.")
    for place, counts in (
        ("tiles", summary.get("rows", {}).get("tiles")),
        ("photos", (photos or {}).get("rows")),
    ):
        if counts:
            lines.append(
                "Rows: "
                + ", ".join(f"{status} in {count} {place}" for status, count in counts.items())
                + "."
            )
    if thin := (photos or {}).get("below_reseeding"):
        lines.append(
            f"Below the reseeding threshold: {thin['share']:.0%} of photos ({thin['interval_90'][0]:.0%} to {thin['interval_90'][1]:.0%})."
        )
    elif totals and "below_reseeding_ha" in totals:
        lines.append(f"Below the reseeding threshold: {_area(totals['below_reseeding_ha'])}.")
    click.echo("\n".join([*lines, *(f"Note: {note}" for note in summary["notes"])]))
    if "calibration" in summary:
        calibration(summary)
    click.echo(f"Results are in {folder}.")


def calibration(summary: Mapping[str, Any]) -> None:
    from geopipe.survey.support import guess_rmse, is_applied, is_supported

    for name, fit in summary["calibration"].items():
        shown = quantity(name)
        height = f", cut at {fit['cutting_height_cm']:g} cm" if "cutting_height_cm" in fit else ""
        errors = f"RMSE {shown.format(fit['raw_rmse'])} raw, {shown.format(fit['leave_one_out_rmse'])} calibrated (leave-one-out)"
        click.echo(
            f"{shown.title}, {fit['samples']} samples{height}: {errors}, {shown.format(guess_rmse(fit['true']))} by guessing their mean."
        )
        if not is_applied(fit):
            click.echo("  The correction did no better than none, so it is not applied.")
        if not is_supported(name, fit):
            click.echo(
                "  The samples do not bear the survey out, so prescriptions stay provisional. Check that each is matched to its place, or take more."
            )


def prescription(record: Mapping[str, Any], folder: str) -> None:
    unit, saving = record["amount_unit"], record["saving_n_kg"]
    decimals = 0 if record["uniform_n_kg"] >= 100 else 1 if record["uniform_n_kg"] >= 1 else 3
    share = f" ({saving / record['uniform_n_kg']:.0%})" if record["uniform_n_kg"] else ""
    lines = [
        f"Total N: {record['total_n_kg']:,.{decimals}f} kg on {_area(record['area_ha'])}, as {record['total_product']:,.{decimals}f} {unit} of {record['product']['name']}.",
        f"Saving against the uniform rate: {saving:,.{decimals}f} kg N{share}, or {record['saving_product']:,.{decimals}f} {unit} of product.",
    ]
    if "cost" in record:
        lines.append(f"Cost: {record['cost']:,.2f}. Saving: {record['saving_cost']:,.2f}.")
    if record["no_estimate_ha"]:
        lines.append(
            f"{_area(record['no_estimate_ha'])} has no estimate, and gets the base rate within the limits."
        )
    if record.get("inspect_ha"):
        lines.append(
            f"Inspect {_area(record['inspect_ha'])} of thin or uneven stand for reseeding."
        )
    if record["provisional"]:
        lines.append(
            "Provisional: no samples from this site bear the survey out yet; see `geopipe calibrate`."
        )
    used = Counter(
        heading
        for paddock in record["paddocks"].values()
        for heading in paddock.get("attributes", ())
    )
    if used:
        counts = (
            f"{heading} ({count} of {len(record['paddocks'])} fields)"
            for heading, count in used.items()
        )
        lines.append(f"From the boundary: {', '.join(counts)}. Of two limits, the stricter holds.")
    if record["exclusions"]:
        lines.append(f"Excluded, until --clear-exclusions: {', '.join(record['exclusions'])}.")
    lines += [f"Warning: {warning}" for warning in record["warnings"]]
    click.echo(
        "\n".join(
            [
                *lines,
                f"Zones are in {folder}/prescription.gpkg and map.html, and the tractor's files in {folder}/rx.",
            ]
        )
    )


def inspected(row: Mapping[str, Any]) -> None:
    facts = [row["kind"]]
    if row["gsd_m"]:
        facts += [f"{describe_length(row['gsd_m'])} pixels", f"{row['valid_area_m2']:,.2f} m²"]
    facts += (
        [f"at {row['latitude']:.6f}, {row['longitude']:.6f}"]
        if row["latitude"] is not None
        else ["no position"]
    )
    facts += [f"{row['height_m']:.1f} m up"] if row["height_m"] else []
    facts += [row["crs"], "bands " + ",".join(row["bands"])] if row["bands"] else []
    click.echo(
        f"{row['path']}\n  {'; '.join(facts)}\n  fine enough for: {', '.join(row['measures']) or 'nothing'}"
    )
    if row["note"]:
        click.echo(f"  note: {row['note']}")


def scores(values: Mapping[str, Any], indent: str = "") -> None:
    for name, value in values.items():
        if isinstance(value, Mapping):
            click.echo(f"{indent}{name}:")
            scores(value, indent + "  ")
        else:
            click.echo(
                f"{indent}{name}: "
                + " to ".join(
                    f"{number:.4g}" for number in (value if isinstance(value, list) else [value])
                )
            )
