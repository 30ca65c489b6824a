"""What to order and where it goes."""

from geopipe.core.notes import for_farmer
from geopipe.export.words.survey import headings, lead_columns
from geopipe.export.words.units import Units, rounded
from geopipe.measures.registry import quantity
from geopipe.prescription.prescription import Prescription, doses
from geopipe.prescription.products import amount_unit
from geopipe.prescription.reasons import BUFFER, EXCLUDED, NO_ESTIMATE, RULE
from geopipe.prescription.record import Terms
from geopipe.survey.survey import Survey


def order_lines(prescription: Prescription, units: Units) -> list[str]:
    record, product, dosing = (
        prescription.record,
        prescription.record.product,
        units.dosing(prescription.record),
    )
    total, saved = (
        f"{rounded(abs(amount) * dosing.amount(1) / record.dosing.amount(1))} {amount_unit(dosing.unit)}"
        for amount in (record.total_product, record.saving_product)
    )
    what, extent = product.name, f"{abs(record.saving_share):.0%}"
    if product.n_percent:
        what += f" ({product.n_percent:g}% N), which is {units.n_mass(record.total_n_kg)}"
        extent = f"{units.n_mass(abs(record.saving_n_kg))}, {extent}"
    verb = "saves" if record.saving_product >= 0 else "adds"
    lines = [
        f"Order {total} of {what}, to {'spray' if record.spot else 'spread'} on {record.settings.date}.",
        f"Against the uniform rate this {verb} {saved} ({extent}).",
    ]
    if record.cost is not None and record.saving_cost is not None:
        currency = "" if record.settings.currency else ", in your own currency"
        lines.append(
            f"The product costs {record.money(record.cost, 0)}, and the map {verb} {record.money(abs(record.saving_cost), 0)}{currency}."
        )
    if record.inspect_ha:
        lines.append(
            f"Inspect {units.area(record.inspect_ha)} of thin or uneven stand for reseeding."
        )
    return [*lines, *filter(None, map(for_farmer, record.warnings))]


def spared_lines(prescription: Prescription, units: Units) -> list[str]:
    """Of buffers and exclusions."""
    areas_ha = prescription.zones.groupby("reason")["area_ha"].sum()
    parts = [
        f"{units.area(areas_ha[reason])} {words}"
        for reason, words in ((BUFFER, "beside watercourses"), (EXCLUDED, "of excluded ground"))
        if reason in areas_ha
    ]
    sources = ", ".join(prescription.record.exclusions or ())
    lines = [
        f"Nothing is spread on {' and '.join(parts)}"
        + f", as given in {sources}" * bool(sources)
        + "."
    ] * bool(parts)
    return lines + ["No buffer beside a watercourse falls on this map."] * (BUFFER not in areas_ha)


def class_table(terms: Terms, units: Units) -> list[list[str]]:
    """Of the zones rule."""
    column = terms.settings.column or ""
    rows = [
        [
            "Zone",
            f"{quantity(column).label}, {units.of(column)[1]}".rstrip(", "),
            "Area",
            "Rate asked for",
        ]
    ]
    for number, (each, rate) in enumerate(
        zip(terms.zone_classes, terms.settings.rates, strict=True), 1
    ):
        rows.append(
            [
                str(number),
                units.number(column, each.mean),
                units.area(each.area_ha),
                units.dose(terms, rate),
            ]
        )
    return rows


def _why(basis: str, reason: str) -> str:
    if basis == NO_ESTIMATE != reason:
        return f"{basis}, {reason}"
    return "by the map" if reason == RULE else reason


def zone_table(prescription: Prescription, units: Units) -> list[list[str]]:
    zones, dosing = prescription.zones, units.dosing(prescription.record)
    name, unit = dosing.product.name, dosing.unit
    rows = [
        ["Nitrogen", f"{name}, {unit}", "Area", "Share", f"Product, {amount_unit(unit)}", "Reason"]
    ]
    for (dose, reason, basis), own in zones.groupby([doses(zones), "reason", "basis"]):
        area_ha = own["area_ha"].sum()
        rows.append(
            [
                units.n_rate(dose),
                f"{dosing.product_rate(dose):{',.1f' if dosing.product.n_percent else ',.10g'}}",
                units.area(area_ha),
                f"{area_ha / zones['area_ha'].sum():.0%}",
                rounded(dosing.amount(dose * area_ha)),
                _why(basis, reason),
            ]
        )
    return rows if dosing.product.n_percent else [row[1:] for row in rows]


def paddock_table(
    survey: Survey, prescription: Prescription | None, units: Units
) -> list[list[str]]:
    columns = lead_columns(survey, prescription)[: 2 if prescription else 3]
    rows = [["Field", "Area", *headings(columns, units)]]
    for name, totals in survey.summary.fields.items():
        rows.append(
            [
                name,
                units.area(totals.area_ha),
                *(units.number(column, totals.means[column]) for column in columns),
            ]
        )
    if prescription:
        record, dosing = prescription.record, units.dosing(prescription.record)
        shown = 3 if dosing.product.n_percent else 2
        rows[0] += ["Base rate", "Flat rate", f"Flat product, {dosing.unit}"][:shown]
        for row in rows[1:]:
            paddock = record.paddocks[row[0]]
            flat = record.dosing.dose(paddock.flat_product_rate)
            rates = [
                units.dose(record, paddock.base_rate_kg_ha),
                units.dose(record, round(flat, 6)),
                f"{dosing.product_rate(flat):,.0f}",
            ]
            row += (rates if paddock.rule else ["skipped", "-", "-"])[:shown]
    return rows
