"""Which limits a prescription was held to, in words."""

from geopipe.export.words.units import Units
from geopipe.prescription.record import PrescriptionRecord


def _cap(record: PrescriptionRecord, units: Units) -> str | None:
    spread = [each for each in record.paddocks.values() if each.rule]
    capped, given = sum(each.cap_kg_ha is not None for each in spread), record.settings.yearly_cap
    if given is None and not capped:
        return None
    words = (
        f"the yearly cap of {capped} of the {len(spread)} fields"
        if given is None
        else f"the yearly cap of {units.n_rate(given)}"
    )
    return words + (
        f", counting the dressings recorded since {record.farm.year_from}" if record.farm else ""
    )


def limit_lines(record: PrescriptionRecord, units: Units) -> list[str]:
    if not record.product.n_percent:
        return ["No limits on nutrients were checked for this product."]
    cap, closed = _cap(record, units), record.farm and record.farm.closed
    most = record.settings.max_rate
    checked = [
        cap,
        closed and f"the closed period, {closed}",
        most is not None and f"at most {units.n_rate(most)} in one dressing",
    ]
    if not (named := [each for each in checked if isinstance(each, str)]):
        is_limited = any(
            each.rule and each.highest_rate_kg_ha is not None for each in record.paddocks.values()
        )
        if not is_limited:
            return [
                "No limits on nitrogen were given, so none were checked. Check the rates and the day against your own."
            ]
        named = ["the highest rates set for single fields"]
    lacking = [
        name for name, given in (("yearly cap", cap), ("closed period", closed)) if not given
    ]
    lines = [f"Limits checked: {'; '.join(named)}."]
    lines += [f"No {' or '.join(lacking)} was given, so none was checked."] * bool(lacking)
    if record.farm and record.farm.law:
        lines.append(f"The rules are those of {record.farm.law}; check that they still hold.")
    return [" ".join(lines)]
