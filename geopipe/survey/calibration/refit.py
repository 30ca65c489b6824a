"""No fit outlives its inputs: a survey's samples are fitted again whenever it changes."""

from collections.abc import Mapping

from geopipe.core.errors import GeopipeError
from geopipe.core.notes import collecting, note
from geopipe.measures.registry import quantity
from geopipe.survey.calibration.correction import apply_calibration, fit_calibration
from geopipe.survey.evidence.home import Evidence
from geopipe.survey.fit import Fit
from geopipe.survey.survey import Survey


def merged(earlier: Mapping[str, Fit], later: Mapping[str, Fit]) -> dict[str, Fit]:
    """Later samples of a quantity replace earlier ones. All masses count as one, to keep one cutting height."""
    has_mass = any(quantity(name).is_cut for name in later)
    return {
        name: fit for name, fit in earlier.items() if not (has_mass and quantity(name).is_cut)
    } | dict(later)


def refitted(survey: Survey, evidence: Evidence) -> Survey:
    """A fresh survey, calibrated with those of the samples that are of its visit."""
    calibration: dict[str, Fit] = {}
    for table in evidence.samples:
        if not table.is_of(survey.summary):
            note(
                f"The samples in {table.name} seem to be of another visit, and were not used. If they are of this one, run `geopipe calibrate` with them."
            )
            continue
        try:
            with collecting():  # what is unused in it was said when it was given
                samples = evidence.read(table)
            calibration = merged(calibration, fit_calibration(survey, samples, is_strict=False))
        except GeopipeError as error:
            note(f"The samples in {table.name} are kept, but were not used. {error}")
    return apply_calibration(survey, calibration) if calibration else survey
