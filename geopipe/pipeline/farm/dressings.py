"""What a farm asks of a prescription, and whether its ledger has one."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import geopandas as gpd
import pandas as pd
import shapely

from geopipe.core.errors import GeopipeError, UnreadableFileError
from geopipe.core.geometry import SLIVER_M2
from geopipe.core.notes import note
from geopipe.export.gis.survey_files import PRESCRIPTION, read_summary, read_zones
from geopipe.farming.home import Farm
from geopipe.farming.settings import LIMITS
from geopipe.pipeline.farm.surveys import summaries_in
from geopipe.prescription.constraints import Constraints
from geopipe.prescription.exclusions import described
from geopipe.prescription.record import FarmTerms, PrescriptionRecord
from geopipe.survey.evidence.home import SAME_VISIT_DAYS
from geopipe.survey.summary import Visit

_SAME_DRESSING_DAYS = 7
"""A survey that is prescribed again for a day this near is only being corrected."""
_FENCE_M = 1.0


def _is_unaccounted(farm: Farm, record: PrescriptionRecord) -> bool:
    """Whether nobody has said if it was spread."""
    is_recorded = farm.ledger.source_of(record) is not None
    return record.total_n_kg > 0 and not record.not_spread and not is_recorded


def _was_it_spread(folder: Path, record: PrescriptionRecord) -> GeopipeError:
    return GeopipeError(
        f"Was the prescription in {folder}, for {record.day}, spread? It is not in the ledger. "
        f"If it was or will be, run `geopipe applied {folder}`; if not, run that with `not_spread`."
    )


def _shares_ground(folder: Path, fields: gpd.GeoDataFrame) -> bool:
    zones = read_zones(folder).to_crs(fields.crs)
    spread = zones[zones["n_kg_ha"] > 0].make_valid().union_all()
    return bool(shapely.intersection(spread, fields.buffer(-_FENCE_M)).area.sum() > SLIVER_M2)


def ask_about_others(farm: Farm, folder: Path, fields: gpd.GeoDataFrame, day: date) -> None:
    """Unrecorded prescriptions of the same year and ground, which the cap would otherwise miss."""
    for other, summary in summaries_in(farm, folder).items():
        record = PrescriptionRecord.of(summary)
        if (
            record
            and farm.year_around(record.day) == farm.year_around(day)
            and _is_unaccounted(farm, record)
            and _shares_ground(other, fields)
        ):
            raise _was_it_spread(other, record)


def _is_other_visit(visit: Visit, then: Visit) -> bool:
    if visit.day and then.day:
        return abs((visit.day - then.day).days) > SAME_VISIT_DAYS
    return not set(visit.files) & set(then.files)


def ask_before_replacing(folder: Path, visit: Visit | None = None, day: date | None = None) -> None:
    """A survey's own prescription, if it may have been spread. `visit` and `day` are of what replaces it."""
    if not (farm := Farm.around(folder)):
        return
    try:
        summary = read_summary(folder)
    except UnreadableFileError:
        return
    is_other_visit = visit is not None and _is_other_visit(visit, summary.visit)
    if (record := PrescriptionRecord.of(summary)) and (path := folder / PRESCRIPTION).exists():
        has_had_time = date.fromtimestamp(path.stat().st_mtime) < date.today() >= record.day
        is_next = day is not None and (day - record.day).days > _SAME_DRESSING_DAYS
        if (is_other_visit or has_had_time or is_next) and _is_unaccounted(farm, record):
            raise _was_it_spread(folder, record)
    if is_other_visit and summary.visit.day and not summary.comparison:
        note(
            f"This replaces the visit of {summary.visit.day} in the farm's season. Each visit needs its own `output`."
        )


def refuse_closed(farm: Farm, day: date) -> None:
    if (closed := farm.rules.closed) and closed.holds(day):
        raise GeopipeError(
            f"{day} is in this farm's closed period, {closed}, when no nitrogen may be spread. Prescribe with another `date`."
        )


def refuse_tighter_limits(farm: Farm, record: PrescriptionRecord) -> None:
    for name in LIMITS:
        now, then = (getattr(each, name) for each in (farm.rules.settings, record.settings))
        if now is not None and (then is None or now < then):
            raise GeopipeError(
                f"The farm's `{name}` is stricter than when these zones were made. Run `geopipe prescribe` again; edited zones are kept in superseded/."
            )


def refuse_changing_recorded(farm: Farm, folder: Path, record: PrescriptionRecord) -> None:
    """The tractor's files and the ledger must not differ on one dressing."""
    if farm.ledger.last_of(farm.name_of(folder), record.day) and not farm.ledger.source_of(record):
        raise GeopipeError(
            f"The ledger has other zones of {folder} as spread on {record.day}. To replace them, first run `geopipe applied {folder}` with `undo`; for a further dressing, prescribe with another `date`."
        )


def on_farm(bounds: Constraints, farm: Farm, day: date) -> Constraints:
    """With what holds for any product: the farm's exclusions."""
    exclusions = farm.exclusions(bounds.exclusions.crs)
    terms = FarmTerms(
        exclusions=described(exclusions),
        year_from=farm.year_around(day)[0],
    )
    return Constraints(pd.concat([exclusions, bounds.exclusions], ignore_index=True), farm=terms)


def with_ledger(
    bounds: Constraints,
    farm: Farm,
    folder: Path,
    day: date,
    record: PrescriptionRecord | None = None,
) -> Constraints:
    """With the year's dressings, but for this survey's own of that day."""
    assert bounds.farm is not None
    own = farm.ledger.source_of(record) if record else None
    own = own or farm.ledger.last_of(farm.name_of(folder), day)
    rules, dressings = farm.rules, farm.dressings_in_year(day)
    return replace(
        bounds,
        dressings=dressings[dressings["source"] != own].to_crs(bounds.exclusions.crs),
        farm=bounds.farm.but(
            closed=rules.closed and str(rules.closed), law=rules.preset and str(rules.preset)
        ),
    )
