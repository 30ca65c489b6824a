"""No fit outlives its inputs: a survey's samples are fitted again whenever it changes."""

from collections.abc import Mapping

import numpy as np

from geopipe.core.errors import GeopipeError
from geopipe.core.notes import collecting, note
from geopipe.measures.registry import quantity
from geopipe.survey.calibration.correction import apply_calibration, fit_calibration, fit_samples
from geopipe.survey.calibration.earlier import EarlierCuts
from geopipe.survey.evidence.home import Evidence
from geopipe.survey.fit import LEAST_SAMPLES, Fit
from geopipe.survey.survey import Survey


def merged(earlier: Mapping[str, Fit], later: Mapping[str, Fit]) -> dict[str, Fit]:
    """Later samples of a quantity replace earlier ones. All masses count as one, to keep one cutting height."""
    has_mass = any(quantity(name).is_cut for name in later)
    return {
        name: fit for name, fit in earlier.items() if not (has_mass and quantity(name).is_cut)
    } | dict(later)


def with_earlier(calibration: Mapping[str, Fit], earlier: EarlierCuts) -> dict[str, Fit]:
    """Brought up to date with the farm's earlier cuts, as they are now."""
    columns = dict.fromkeys([*calibration, *earlier.columns])
    own = {name: fit for name, fit in calibration.items() if fit.own_samples}
    height_cm = next(
        (fit.cutting_height_cm for name, fit in own.items() if quantity(name).is_cut),
        earlier.height_cm(list(columns)),
    )
    fits = {}
    for name in columns:
        fit, count = calibration.get(name), own[name].own_samples if name in own else 0
        pairs = (np.array(fit.raw[:count]), np.array(fit.true[:count])) if fit else np.empty((2, 0))
        raw, true, borrowed = earlier.joined(name, height_cm, *pairs)
        if fit and (fit.earlier and fit.earlier.digest) == (borrowed and borrowed.digest):
            fits[name] = fit
        elif len(raw) >= LEAST_SAMPLES:
            kept = {key: getattr(fit, key) for key in ("looks", "by_paddock") if fit and count}
            fits[name] = fit_samples(name, raw, true, np.empty((count, 0)), borrowed).but(
                **kept, **{"cutting_height_cm": height_cm} if quantity(name).is_cut else {}
            )
    return fits


def brought_up_to_date(survey: Survey, earlier: EarlierCuts) -> Survey:
    calibration = with_earlier(survey.summary.calibration, earlier)
    is_same = calibration == survey.summary.calibration
    return survey if is_same else apply_calibration(survey, calibration)


def refitted(survey: Survey, evidence: Evidence, earlier: EarlierCuts) -> Survey:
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
            calibration = merged(
                calibration, fit_calibration(survey, samples, earlier, is_strict=False)
            )
        except GeopipeError as error:
            note(f"The samples in {table.name} are kept, but were not used. {error}")
    calibration = with_earlier(calibration, earlier)
    return apply_calibration(survey, calibration) if calibration else survey
