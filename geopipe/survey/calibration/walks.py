"""A plate-meter walk, or any samples that are known only by their paddock."""

from datetime import timedelta

import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.names import Names
from geopipe.core.notes import note
from geopipe.survey.calibration.sample_places import raw_values
from geopipe.survey.evidence.home import SAME_VISIT_DAYS
from geopipe.survey.evidence.samples import GroundSamples
from geopipe.survey.ground_totals import weighted_means
from geopipe.survey.survey import Survey

_MOST_NAMED = 5


def _of_this_visit(survey: Survey, samples: GroundSamples) -> pd.Series[bool]:
    """One sheet often holds a whole season's walks."""
    table = samples.table
    near = range(-SAME_VISIT_DAYS, SAME_VISIT_DAYS + 1)
    likely = [pd.Timestamp(survey.day + timedelta(each)) for each in near] if survey.day else []
    if "date" not in table or (days := table.days("date", likely=likely).ffill()).isna().all():
        return pd.Series(True, table.cells.index)
    day = pd.Timestamp(survey.day) if survey.day else days.max()
    is_near = (days - day).dt.days.abs() <= SAME_VISIT_DAYS
    if not survey.day and not is_near.all():
        raise GeopipeError(
            f"{table.path} holds several walks, and this survey has no day. Map it again with `date`."
        )
    if not is_near.any():
        raise GeopipeError(
            f"{table.path} has no walk within {SAME_VISIT_DAYS} days of this survey, which is of {survey.day}."
        )
    return is_near


def by_paddock(
    survey: Survey, samples: GroundSamples, columns: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each paddock's raw estimate, and the mean of its samples."""
    table = samples.table
    if survey.cells is None:
        raise GeopipeError(f"{table.path} is by paddock, and this survey has no map of any.")
    typed = table.cells["field"][_of_this_visit(survey, samples)]
    names = typed.map(Names(survey.cells["field"].unique()).find)
    if names.isna().all():
        table.refuse(
            names.isna(),
            "field",
            f"but the survey's paddocks have names such as '{survey.cells['field'].iloc[0]}'",
        )
    if len(others := typed[names.isna()].unique()):
        shown = ", ".join(name or "one with no name" for name in others[:_MOST_NAMED])
        note(
            f"{len(others)} paddocks in {table.path.name} are not in this survey, and were not used: {shown}."
        )
    true = samples.values.loc[names.index, columns].groupby(names).mean()
    cells = raw_values(survey.cells).groupby("field")
    raw = {name: weighted_means(own, own.area) for name, own in cells if name in true.index}
    return pd.DataFrame(raw).T.reindex(true.index, columns=columns).assign(image=None), true
