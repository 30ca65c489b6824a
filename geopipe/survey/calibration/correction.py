"""Correct a survey for its site, from a few ground samples. It always starts from the raw values."""

from collections.abc import Mapping
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.notes import note
from geopipe.core.shares import share_sd, to_angle
from geopipe.core.types import Array
from geopipe.inference.card import ErrorModel
from geopipe.measures.measure import model_sd
from geopipe.measures.registry import estimate_columns, kinds_in, quantity, reconcile
from geopipe.survey.calibration.earlier import EarlierCuts
from geopipe.survey.calibration.looks import LookFit, onto_cells
from geopipe.survey.calibration.sample_places import estimates_at, raw_values, refuse_own_estimates
from geopipe.survey.calibration.walks import by_paddock
from geopipe.survey.evidence.samples import GroundSamples
from geopipe.survey.fit import LEAST_SAMPLES, Borrowed, Fit, Line, LookWeights, rms
from geopipe.survey.ground_totals import with_totals
from geopipe.survey.summary import Summary
from geopipe.survey.survey import Survey


def _looks_of(survey: Survey, column: str, images: pd.Series[str]) -> Array:
    """One row a photo; the mean for a sample whose look is not known, and no columns if none is."""
    if survey.looks is None or not quantity(column).is_cut:
        return np.empty((len(images), 0))
    looks = survey.looks.reindex(images).astype(float)
    return np.asarray(looks.fillna(looks.mean()).dropna(axis=1))


def fit_samples(
    column: str, raw: Array, true: Array, looks: Array, earlier: Borrowed | None = None
) -> Fit:
    """`looks` are of the survey's own samples, which come before any `earlier` ones."""
    weights = np.array(earlier.weights) if earlier else np.ones(len(raw))
    if earlier:
        usual = looks.mean(axis=0) if len(looks) else np.empty(0)
        looks = np.vstack([looks, np.tile(usual, (earlier.samples, 1))])

    def fitted(chosen: Array) -> tuple[Line, LookFit]:
        line = Line.fit(raw[chosen], true[chosen], weights[chosen])
        return line, LookFit.fit(looks[chosen], (true - line(raw))[chosen])

    def without(index: int) -> float:
        line, by_look = fitted(np.arange(len(raw)) != index)
        return float(line(raw[index]) + by_look(looks[index]))

    bounds = quantity(column)
    held_out = np.clip([without(index) for index in range(len(raw))], bounds.low, bounds.high)
    line, by_look = fitted(np.ones(len(raw), bool))
    fit = Fit(
        samples=len(raw),
        line=line,
        raw_rmse=rms(raw - true, weights),
        leave_one_out_rmse=rms(held_out - true, weights),
        raw=raw.tolist(),
        true=true.tolist(),
        leave_one_out=held_out.tolist(),
        **{"earlier": earlier} if earlier else {},
    )
    if looks.size:
        fit = fit.but(
            looks=LookWeights(centre=by_look.centre.tolist(), weights=by_look.weights.tolist())
        )
    # For whoever reads the summary. The program works them out anew, since older fits lack them.
    return fit.but(
        guess_rmse=fit.no_survey_rmse, applied=fit.is_applied, supported=fit.supports(column)
    )


def _sample_error(fit: Fit, is_share: bool, values: Array) -> Array:
    """The SD of one corrected sample at each of `values`, from the samples left out in turn."""
    if not is_share:
        return np.full(len(values), fit.leave_one_out_rmse)
    misses = to_angle(fit.leave_one_out) - to_angle(fit.true)
    return share_sd(values, rms(misses, fit.earlier.weights if fit.earlier else None))


def _look_corrections(survey: Survey, fit: Fit, layer: str) -> Array | float:
    if fit.looks is None or survey.looks is None or survey.photos is None:
        return 0.0
    by_look = LookFit(np.array(fit.looks.centre), np.array(fit.looks.weights))
    corrections = survey.photos["image"].map(
        pd.Series(by_look(survey.looks.to_numpy()), survey.looks.index)
    )
    if layer == "photos":
        return np.asarray(corrections.fillna(0))
    return onto_cells(corrections, survey.photos, survey.cells, survey.summary.settings.cell_m)


def fit_calibration(
    survey: Survey, samples: GroundSamples, earlier: EarlierCuts, is_strict: bool = True
) -> dict[str, Fit]:
    """A fit for each quantity, as in the summary's `calibration`. New samples are checked strictly."""
    both = [name for name in estimate_columns(survey.main_layer.columns) if name in samples.values]
    columns = [
        name
        for name in both
        if quantity(name).is_sampled and quantity(name).gives_way_to not in both
    ]
    if not columns:
        raise GeopipeError(
            f"{samples.table.path} measures {', '.join(samples.values)}, none of which this survey maps. Map the matching `measure` first."
        )
    if samples.is_walk:
        raw, true = by_paddock(survey, samples, columns)
    else:
        raw, true = estimates_at(survey, samples, columns, is_strict), samples.values[columns]
    for name in columns if is_strict else ():
        refuse_own_estimates(samples.table, name, raw[name], true[name])
    is_paired = raw[columns].notna() & true.notna()
    fits = {}
    for name, paired in is_paired.items():
        own = (each[name][paired].to_numpy(float) for each in (raw, true))
        every_raw, every_true, borrowed = earlier.joined(name, samples.cutting_height_cm, *own)
        if paired.any() and len(every_raw) >= LEAST_SAMPLES:
            looks = _looks_of(survey, name, raw["image"][paired])
            fit = fit_samples(name, every_raw, every_true, looks, borrowed)
            fits[name] = fit.but(by_paddock=True) if samples.is_walk else fit
    if not fits:
        raise GeopipeError(
            f"Calibration needs {LEAST_SAMPLES} {'paddocks' if samples.is_walk else 'samples'} on ground that has an estimate, and {samples.table.path} has {is_paired.sum().max()}."
        )
    for name in set(columns) - set(fits):
        note(
            f"{samples.table.path.name} has only {is_paired[name].sum()} usable samples of {name}, and {LEAST_SAMPLES} are needed."
        )
    return {
        name: fit.but(cutting_height_cm=samples.cutting_height_cm) if quantity(name).is_cut else fit
        for name, fit in fits.items()
    }


def _corrected(survey: Survey, layer: str) -> gpd.GeoDataFrame:
    raw, summary = raw_values(survey.tables[layer]), survey.summary
    frame = raw.copy()
    fits = {
        name: fit for name, fit in summary.calibration.items() if name in raw and fit.is_applied
    }
    for name, fit in fits.items():
        line, model = fit.line, summary.errors.get(name, ErrorModel(floor=0))
        corrected = line(raw[name]) + _look_corrections(survey, fit, layer)
        frame[name] = corrected.clip(quantity(name).low, quantity(name).high)
        error = _sample_error(fit, model.is_share, frame[name].to_numpy())
        site_sd = model.site_share * model_sd(model, raw, name)
        own_variance = (raw[f"{name}_sd"] ** 2 - site_sd**2).clip(lower=0)
        # The site's bias is gone, and the line's own error, with Student's allowance, takes its place.
        level_variance = np.maximum(
            error**2 / (fit.samples - 2), fit.level_sd**2 * bool(fit.earlier)
        )
        line_variance = level_variance + (line.slope_sd * (raw[name] - line.raw_mean)) ** 2
        least = error**2 * (layer == "photos")
        frame[f"{name}_sd"] = (
            line_variance + np.maximum(line.slope**2 * own_variance, least)
        ) ** 0.5
    for kind in kinds_in(frame.columns):
        if fitted := fits.keys() & kind.quantities:
            kind.follow_calibration(frame, raw, fitted)
    reconcile(frame, summary)
    changed = [
        name
        for name in raw
        if f"{name}_sd" in raw
        and (name in fits or not np.allclose(frame[name], raw[name], equal_nan=True))
    ]
    return frame.assign(
        **{f"{name}{sd}_raw": raw[f"{name}{sd}"] for name in changed for sd in ("", "_sd")}
    )


def _with_cutting_height(summary: Summary, calibration: Mapping[str, Fit]) -> Summary:
    """That of the samples whose fit is applied, and else the model's."""
    if summary.cutting_height_cm is None:
        return summary
    own_cm = summary.model_cutting_height_cm
    if own_cm is None:  # 0.2.0 wrote the samples' height over the model's, which was 0
        was_calibrated = any(
            fit.cutting_height_cm is not None for fit in summary.calibration.values()
        )
        own_cm = 0.0 if was_calibrated else summary.cutting_height_cm
    heights_cm = (fit.cutting_height_cm for fit in calibration.values() if fit.is_applied)
    height_cm = next((each for each in heights_cm if each is not None), own_cm)
    return summary.but(cutting_height_cm=height_cm, model_cutting_height_cm=own_cm)


def apply_calibration(survey: Survey, calibration: Mapping[str, Fit]) -> Survey:
    summary = _with_cutting_height(survey.summary, calibration).but(calibration=calibration)
    survey = replace(survey, summary=summary)
    return with_totals(
        survey.with_tables({name: _corrected(survey, name) for name in survey.tables})
    )
