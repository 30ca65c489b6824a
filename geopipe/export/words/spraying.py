"""A spot map in words: the share sprayed, and the tank mix."""

from geopipe.export.words.units import Units, rounded
from geopipe.prescription.record import PrescriptionRecord


def spot_lines(record: PrescriptionRecord, units: Units) -> list[str]:
    if not (spot := record.spot):
        return []
    area, settings = units.area(record.sprayed_ha or 0), record.settings
    lines = [
        f"The boom is on over {area}, which is {record.sprayed_share or 0:.0%} of the ground: the {settings.target} with a margin of {spot.margin_m:g} m, in sections of {settings.width:g} m.",
        f"Tank mix: {rounded(record.total_product)} {record.amount_unit} at the same strength as for a blanket spray, so put in each chemical's rate for {area}. "
        "Add what the lines hold; wider sections will use more.",
    ]
    return lines + [
        f"{units.area(spot.unseen_ha)} could not be seen or judged, and is sprayed."
    ] * (spot.unseen_ha > 1e-4)
