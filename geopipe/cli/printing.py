"""What the commands say."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from geopipe.cli.building import as_typed
from geopipe.core.units import describe_length
from geopipe.export.gis.survey_files import SHOWN_ZONES
from geopipe.export.words.limits import limit_lines
from geopipe.export.words.spraying import spot_lines
from geopipe.export.words.units import Units
from geopipe.farming.changes import change_lines
from geopipe.measures.registry import kinds_in, quantity
from geopipe.pipeline.inspection import Inspected
from geopipe.prescription.prescription import Prescription, doses
from geopipe.prescription.reasons import EDITED, RULE
from geopipe.prescription.record import PrescriptionRecord, ZoneClass
from geopipe.survey.estimates.withheld import withheld_lines
from geopipe.survey.evidence.answers import REVIEW
from geopipe.survey.fit import LEAST_SAMPLES
from geopipe.survey.review.correction import SURE_WITHIN
from geopipe.survey.review.rounds import review_lines
from geopipe.survey.summary import Summary

if TYPE_CHECKING:
    from geopipe.pipeline.review import Round
    from geopipe.prescription.zone_preview import Preview

_MOST_FIELDS = 20


def _area(hectares: float) -> str:
    return f"{hectares:,.2f} ha" if hectares >= 0.1 else f"{hectares * 1e4:,.1f} m²"


def _means(means: Mapping[str, float], most: int) -> list[str]:
    known = [(quantity(name), value) for name, value in means.items() if not math.isnan(value)]
    return [f"{shown.label}: {shown.format(value)} {shown.unit}" for shown, value in known[:most]]


def _interpolation_lines(summary: Summary) -> Iterator[str]:
    for name, report in list(summary.interpolation.items())[:1]:
        if report.leave_one_out_rmse is not None:
            yield f"Leave-one-out RMSE of {name}: {quantity(name).format(report.leave_one_out_rmse)}."
        if report.orthomosaic:
            yield f"The orthomosaic's colour and texture were {report.orthomosaic}."


def survey(summary: Summary, folder: Path) -> None:
    lines = [f"Model {model.name} ran on {model.device}." for model in summary.models.values()]
    if photos := summary.photos:
        lines.append(f"{photos.count} photos, {photos.with_position} with a position.")
    if totals := summary.totals:
        lines.append(
            f"{_area(totals.area_ha)}: {_area(totals.measured_ha)} measured, {_area(totals.interpolated_ha)} interpolated."
        )
    lines += [f"  {line}" for line in _means(summary.means, 16)]
    lines += [*withheld_lines(summary, _area), *change_lines(summary, _area)]
    for kind in kinds_in(summary.means):
        lines += [*kind.remarks(summary), *kind.findings(summary, _area)]
    if 1 < len(summary.fields) <= _MOST_FIELDS:
        lines += [
            f"{name}, {_area(own.area_ha)}. {''.join(_means(own.means, 1)) or 'No estimate'}"
            for name, own in summary.fields.items()
        ]
    lines += [*review_lines(summary), *_interpolation_lines(summary)]
    click.echo("\n".join([*lines, *(f"Note: {as_typed(note)}" for note in summary.notes)]))
    calibration(summary)
    click.echo(f"Results are in {folder}.")


def review(result: Round, folder: Path) -> None:
    summary, lines = result.survey.summary, []
    if result.taken:
        given = sum(each.answer is not None for each in result.taken)
        lines.append(
            f"Answers taken: {given}. Left blank: {len(result.taken) - given}."
            + " To get that round back, use --undo." * (not given)
        )
    lines += [*_means(summary.means, 1), *review_lines(summary)]
    for kind in kinds_in(summary.means):
        lines += kind.findings(summary, _area)
    if result.questions:
        lines.append(
            f"Look at the {len(result.questions)} pictures in {folder / REVIEW}, type the answers into questions.csv there, and run this again."
        )
    else:
        lines.append("There are no more questions.")
        for found in summary.review.values():
            if not found.points and not found.is_sure:
                lines.append(
                    f"{quantity(found.columns[1]).label} is not yet known to within {SURE_WITHIN:.0%}, so it stays provisional. Count more with --squares 12; photos also need a sure scale."
                )
    click.echo("\n".join(lines))


def calibration(summary: Summary) -> None:
    for name, fit in summary.calibration.items():
        shown = quantity(name)
        height = "" if fit.cutting_height_cm is None else f", cut at {fit.cutting_height_cm:g} cm"
        errors = f"RMSE {shown.format(fit.raw_rmse)} raw, {shown.format(fit.leave_one_out_rmse)} calibrated (leave-one-out)"
        click.echo(
            f"{shown.title}, {fit.described}{height}: {errors}, {shown.format(fit.no_survey_rmse)} by guessing their mean."
        )
        if not fit.is_applied:
            click.echo("  The correction did no better than none, so it is not applied.")
        if fit.own_samples < LEAST_SAMPLES:
            click.echo(
                f"  Prescriptions stay provisional until this visit has {LEAST_SAMPLES} samples of its own."
            )
        elif not fit.supports(name):
            click.echo(
                "  The samples do not bear the survey out, so prescriptions stay provisional. Check that each is matched to its place, or take more."
            )


def _zone_lines(column: str, classes: Sequence[ZoneClass]) -> list[str]:
    shown = quantity(column)
    return [
        f"Zone {number}: {_area(each.area_ha)}"
        + f", mean {shown.format(each.mean)} {shown.unit}".rstrip() * bool(each.area_ha)
        for number, each in enumerate(classes, 1)
    ]


def zones(preview: Preview, folder: Path) -> None:
    click.echo(
        "\n".join(
            [f"{quantity(preview.column).label}:", *_zone_lines(preview.column, preview.classes)]
        )
    )
    click.echo(
        f"See {folder / SHOWN_ZONES}.png, or the .gpkg in QGIS. To prescribe, add --rates with one for each zone, in this order."
    )


def _total_lines(record: PrescriptionRecord) -> list[str]:
    is_nitrogen, unit = bool(record.product.n_percent), record.amount_unit
    size = record.uniform_n_kg if is_nitrogen else record.total_product
    decimals = 0 if size >= 100 else 1 if size >= 1 else 3
    total, saving, total_n, saving_n = (
        f"{each:z,.{decimals}f}"
        for each in (
            record.total_product,
            record.saving_product,
            record.total_n_kg,
            record.saving_n_kg,
        )
    )
    what, area, share = (
        f"{total} {unit} of {record.product.name}",
        _area(record.area_ha),
        f" ({record.saving_share:z.0%})" * bool(record.saving_share or not record.saving_product),
    )
    if not is_nitrogen:
        return [
            f"Total: {what} on {area}.",
            f"Saving against the uniform rate: {saving} {unit}{share}.",
        ]
    return [
        f"Total N: {total_n} kg on {area}, as {what}.",
        f"Saving against the uniform rate: {saving_n} kg N{share}, or {saving} {unit} of product.",
    ]


def _own_rate_lines(found: Prescription) -> list[str]:
    record, typed = found.record, found.record.settings.rates
    pairs = zip(_zone_lines(record.settings.column or "", record.zone_classes), typed, strict=False)
    held = sorted(set(doses(found.zones)[found.zones["basis"].isin([RULE, EDITED])].round(2)))
    if not record.zone_classes or set(held) <= {round(rate, 2) for rate in typed}:
        return [f"{line}, at {record.dosing.label(rate)}." for line, rate in pairs]
    return [
        *(f"{line}, asked at {record.dosing.label(rate)}." for line, rate in pairs),
        f"Limits or edits changed those. The files hold {', '.join(f'{rate:g}' for rate in held)} {record.dosing.dose_unit}.",
    ]


def prescription(found: Prescription, folder: Path) -> None:
    record = found.record
    lines = [*_own_rate_lines(found), *_total_lines(record)]
    if record.cost is not None and record.saving_cost is not None:
        lines.append(
            f"Cost: {record.money(record.cost, 2)}. Saving: {record.money(record.saving_cost, 2)}."
        )
    lines += spot_lines(record, Units(record.settings.units == "us"))
    if record.no_estimate_ha and not record.spot:
        lines.append(
            f"{_area(record.no_estimate_ha)} has no estimate, and gets the base rate within the limits."
        )
    if record.inspect_ha:
        lines.append(f"Inspect {_area(record.inspect_ha)} of thin or uneven stand for reseeding.")
    if record.provisional:
        lines.append(
            "Provisional: no samples from this site bear the survey out yet; see `geopipe calibrate`, or for counts `geopipe review`."
        )
    used = Counter(
        heading for paddock in record.paddocks.values() for heading in paddock.attributes or ()
    )
    if used:
        counts = (
            f"{heading} ({count} of {len(record.paddocks)} fields)"
            for heading, count in used.items()
        )
        lines.append(f"From the boundary: {', '.join(counts)}. Of two limits, the stricter holds.")
    if record.exclusions:
        lines.append(f"Excluded, until --clear-exclusions: {', '.join(record.exclusions)}.")
    if record.farm and record.product.n_percent:
        lines += limit_lines(record, Units(record.settings.units == "us"))
        lines.append(f"Once it is spread, run: geopipe applied {folder}")
    lines += [f"Warning: {warning}" for warning in record.warnings]
    click.echo(
        "\n".join(
            [
                *lines,
                f"Zones are in {folder}/prescription.gpkg and map.html, and the tractor's files in {folder}/rx.",
            ]
        )
    )


def inspected(row: Inspected) -> None:
    facts: list[str] = [row.kind]
    if row.gsd_m:
        facts += [f"{describe_length(row.gsd_m)} pixels", f"{row.valid_area_m2:,.2f} m²"]
    facts += (
        [f"at {row.latitude:.6f}, {row.longitude:.6f}"]
        if row.latitude is not None
        else ["no position"]
    )
    facts += [f"{row.height_m:.1f} m up"] if row.height_m else []
    facts += [str(row.crs), "bands " + ",".join(row.bands)] if row.bands else []
    click.echo(
        f"{row.path}\n  {'; '.join(facts)}\n  fine enough for: {', '.join(row.measures) or 'nothing'}"
    )
    if row.note:
        click.echo(f"  note: {row.note}")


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
