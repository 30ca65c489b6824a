"""Whether a rule suits a survey, and whether ground samples vouch for what it reads."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.tables import plain_name
from geopipe.prescription.rules import Rule
from geopipe.survey.support import is_supported
from geopipe.survey.survey import Survey
from geopipe.survey.withheld import reasons_of

_MOST_WITHHELD = 0.5
_NEEDS_NO_MODEL = ("canopy_cover", "exg", "vari", "ndvi", "ndre")
_DERIVED_FROM = {
    "plants_ft2": "plants_m2",
    "target_share": "plants_m2",
    "clover_fraction_low": "clover_fraction",
    "clover_fraction_high": "clover_fraction",
}


def check_rule(rule: Rule, survey: Survey, day: date, latitude: float) -> None:
    rule.check_date(day, latitude)
    cells = survey.main_layer
    if rule.column not in cells or not pd.api.types.is_numeric_dtype(cells[rule.column]):
        raise GeopipeError(
            f"The rule {rule.name} needs {rule.column}, which this survey lacks. Map its --measure first, or choose another rule or --column."
        )
    crop = survey.summary.get("crop", {}).get("name")
    if rule.crops and crop and not any(plain_name(name) in plain_name(crop) for name in rule.crops):
        raise GeopipeError(
            f"The rule {rule.name} is for {rule.crops[0]}, but this survey's crop is '{crop}'. Choose another rule, or if it is {rule.crops[0]}, map it with --crop {rule.crops[0]}."
        )
    for name, found in survey.summary.get("withheld", {}).items():
        if rule.column in found["columns"] and found["share"] > _MOST_WITHHELD:
            raise GeopipeError(
                f"The {name} model gave no number for {found['share']:.0%} of what it saw ({reasons_of(found)}), so there is too little to prescribe from. "
                "Check the scale, and map only pasture, with --boundary."
            )
    height_cm = survey.summary.get("cutting_height_cm")
    if rule.column.startswith("dm_") and rule.cutting_height_cm not in (None, height_cm):
        raise GeopipeError(
            f"The rule {rule.name} is for dry matter cut at {rule.cutting_height_cm:g} cm, but the survey's is at {height_cm:g} cm. Use a rule, or calibrate, at one height."
        )


def is_provisional(column: str, summary: Mapping[str, Any]) -> bool:
    """Whether a model made the column, and no samples from the site bear it out."""
    if column in _NEEDS_NO_MODEL and "vegetation" in summary.get("measures", ["vegetation"]):
        return False
    sampled = _DERIVED_FROM.get(column, column)
    fit = summary.get("calibration", {}).get(sampled)
    return fit is None or not is_supported(sampled, fit)
