"""What a page opens with: the job, whom it is for, and the decision."""

from dataclasses import dataclass
from pathlib import Path

from geopipe.export.words.rates import order_lines
from geopipe.export.words.spraying import spot_lines
from geopipe.export.words.survey import findings, lead_columns
from geopipe.export.words.units import Units
from geopipe.measures.registry import kinds_in
from geopipe.prescription.fitness import is_provisional
from geopipe.prescription.prescription import Prescription
from geopipe.survey.estimates.withheld import withheld_lines
from geopipe.survey.survey import Survey

PROVISIONAL = "PROVISIONAL: nothing measured on this site bears the survey out yet, so the whole map may read high or low."


@dataclass(frozen=True)
class Letterhead:
    client: str = ""
    farm: str = ""
    consultant: str = ""
    logo: Path | None = None
    comments: str = ""
    units: Units = Units(is_us=False)


@dataclass(frozen=True)
class Story:
    title: str
    facts: list[str]
    decision: list[str]
    findings: list[str]
    """Those that the decision has not given."""
    is_provisional: bool


def _title(survey: Survey, prescription: Prescription | None) -> str:
    if prescription:
        record = prescription.record
        if record.product.n_percent:
            return "Nitrogen prescription"
        job = "Spot spraying" if record.spot else "Zones" if record.zone_classes else "Prescription"
        return f"{job}: {record.product.name}"
    if survey.summary.comparison:
        return "Change between two surveys"
    if survey.is_trial:
        return "Trial survey"
    return next((kind.job for kind in kinds_in(survey.main_layer.columns)), "Field survey")


def tell(survey: Survey, prescription: Prescription | None, head: Letterhead) -> Story:
    summary, units = survey.summary, head.units
    found = findings(survey, prescription, units)
    decision = [
        line
        for kind in (() if survey.is_trial else kinds_in(survey.main_layer.columns))
        for line in kind.decision(summary, units.area, units.amount)
    ]
    is_unsure = any(
        is_provisional(name, summary) for name in lead_columns(survey, prescription)[:1]
    )
    if prescription:
        record = prescription.record
        found = [*decision, *found]
        decision, is_unsure = (
            [*order_lines(prescription, units), *spot_lines(record, units)],
            record.provisional,
        )
    elif not decision:
        decision, found = found or withheld_lines(summary, units.area), []
    fields = list(summary.fields) if len(summary.fields) == 1 and summary.boundary else []
    day = f"Visit of {survey.day}" if survey.day else f"Mapped {summary.created[:10]}"
    facts = list(filter(None, [head.client, head.farm, *fields, day]))
    return Story(_title(survey, prescription), facts, decision, found, is_unsure)
