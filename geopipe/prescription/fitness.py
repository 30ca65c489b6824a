"""Whether a rule suits a survey, and whether ground samples vouch for what it reads."""

import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.quantities import CHANGE
from geopipe.measures.registry import owner, quantity
from geopipe.prescription.rules import Rule
from geopipe.survey.summary import Summary
from geopipe.survey.survey import Survey

_MOST_WITHHELD = 0.5


def check_column(rule: Rule, survey: Survey) -> None:
    cells = survey.main_layer
    if rule.column not in cells or not pd.api.types.is_numeric_dtype(cells[rule.column]):
        raise GeopipeError(
            f"The rule {rule.name} needs {rule.column}, which this survey lacks. Map its `measure` first, or choose another rule or `column`."
        )
    crop = survey.summary.crop and survey.summary.crop.name
    if crop and not rule.suits(crop):
        raise GeopipeError(
            f"The rule {rule.name} is for {rule.crops[0]}, but this survey's crop is '{crop}'. Choose another rule, or if it is {rule.crops[0]}, map it with `crop=\"{rule.crops[0]}\"`."
        )
    for name, found in survey.summary.withheld.items():
        if rule.column in found.columns and found.share > _MOST_WITHHELD:
            raise GeopipeError(
                f"The {name} model gave no number for {found.share:.0%} of what it saw ({'; '.join(found.reasons)}), so there is too little to prescribe from. "
                "Check the scale, and map only the ground that suits it, with `boundary`."
            )
    height_cm = survey.summary.cutting_height_cm
    if quantity(rule.column).is_cut and rule.cutting_height_cm not in (None, height_cm):
        raise GeopipeError(
            f"The rule {rule.name} is for dry matter cut at {rule.cutting_height_cm:g} cm, but the survey's is at {height_cm:g} cm. Use a rule, or calibrate, at one height."
        )


def is_provisional(column: str, summary: Summary) -> bool:
    """Whether a model made the column, and neither samples from the site nor a review bear it out."""
    if summary.comparison:
        changed = summary.comparison.columns.get(column.removesuffix(CHANGE))
        return changed is None or changed.is_provisional
    kind, described = owner(column), quantity(column)
    # A user's own model may name a column as another measure does.
    if kind and not kind.is_provisional and kind.name in (summary.measures or [kind.name]):
        return False
    sampled = column if described.is_count else described.follows or column
    if any(each.is_sure and sampled in each.columns for each in summary.review.values()):
        return False
    fit = summary.calibration.get(sampled)
    return fit is None or not fit.supports(sampled)
