"""Correct a survey for its site, from a few ground samples. It always starts from the raw values."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.notes import note
from geopipe.core.quantities import quantity
from geopipe.core.shares import share_sd, to_angle
from geopipe.core.types import Array
from geopipe.inference.card import ErrorModel
from geopipe.measures.consistency import MASS_PARTS, reconcile
from geopipe.measures.measure import model_sd
from geopipe.survey.looks import LookFit, onto_cells
from geopipe.survey.sample_places import estimates_at, raw_values, refuse_own_estimates
from geopipe.survey.samples import Weighings
from geopipe.survey.statistics import with_totals
from geopipe.survey.support import guess_rmse, is_applied, is_supported, rms
from geopipe.survey.survey import Survey

LEAST_SAMPLES = 5
_CALIBRATED = (
    "clover_fraction",
    "dm_total_kg_ha",
    "dm_green_kg_ha",
    "dm_clover_kg_ha",
    "plants_m2",
)
_MASSES = ("dm_total_kg_ha", "dm_green_kg_ha", *MASS_PARTS)
_SLOPE_PRIOR_SD = 0.25


@dataclass(frozen=True)
class Line:
    """Mostly an offset: the slope leaves 1 only as far as the samples insist."""

    raw_mean: float
    true_mean: float
    slope: float
    slope_sd: float

    @classmethod
    def fit(cls, raw: Array, true: Array) -> "Line":
        spread, errors = raw - raw.mean(), true - raw - (true - raw).mean()
        free_slope = spread @ errors / (spread @ spread + 1e-12)
        noise = ((errors - free_slope * spread) ** 2).sum() / (len(raw) - 2) + 1e-12
        precision = spread @ spread / noise + _SLOPE_PRIOR_SD**-2
        slope = max(1 + spread @ errors / noise / precision, 0.1)
        return cls(float(raw.mean()), float(true.mean()), float(slope), float(precision**-0.5))

    def __call__(self, raw: Any) -> Any:
        return self.true_mean + self.slope * (raw - self.raw_mean)


def _looks_of(survey: Survey, column: str, images: "pd.Series[str]") -> Array:
    """One row a photo; the mean for a sample whose look is not known, and no columns if none is."""
    if survey.looks is None or not column.startswith("dm_"):
        return np.empty((len(images), 0))
    looks = survey.looks.reindex(images).astype(float)
    return np.asarray(looks.fillna(looks.mean()).dropna(axis=1))


def _fit(column: str, raw: Array, true: Array, looks: Array) -> dict[str, Any]:
    def fitted(chosen: Array) -> tuple[Line, LookFit]:
        line = Line.fit(raw[chosen], true[chosen])
        return line, LookFit.fit(looks[chosen], (true - line(raw))[chosen])

    def without(index: int) -> float:
        line, by_look = fitted(np.arange(len(raw)) != index)
        return float(line(raw[index]) + by_look(looks[index]))

    bounds = quantity(column)
    held_out = np.clip([without(index) for index in range(len(raw))], bounds.low, bounds.high)
    line, by_look = fitted(np.ones(len(raw), bool))
    fit = {
        "samples": len(raw),
        "line": asdict(line),
        "raw_rmse": rms(raw - true),
        "leave_one_out_rmse": rms(held_out - true),
        "raw": raw.tolist(),
        "true": true.tolist(),
        "leave_one_out": held_out.tolist(),
    }
    if looks.size:
        fit["looks"] = {name: values.tolist() for name, values in asdict(by_look).items()}
    return fit | {
        "guess_rmse": guess_rmse(true),
        "applied": is_applied(fit),
        "supported": is_supported(column, fit),
    }


def _sample_error(fit: dict[str, Any], is_share: bool, values: Array) -> Array:
    """The SD of one corrected sample at each of `values`, from the samples left out in turn."""
    if not is_share:
        return np.full(len(values), fit["leave_one_out_rmse"])
    return share_sd(values, rms(to_angle(fit["leave_one_out"]) - to_angle(fit["true"])))


def _look_corrections(survey: Survey, fit: dict[str, Any], layer: str) -> Array | float:
    if "looks" not in fit or survey.looks is None or survey.photos is None:
        return 0.0
    by_look = LookFit(**{name: np.array(values) for name, values in fit["looks"].items()})
    corrections = survey.photos["image"].map(
        pd.Series(by_look(survey.looks.to_numpy()), survey.looks.index)
    )
    if layer == "photos":
        return np.asarray(corrections.fillna(0))
    return onto_cells(
        corrections, survey.photos, survey.cells, survey.summary["settings"]["cell_m"]
    )


def fit_calibration(
    survey: Survey, samples: Weighings, crs: str | None, is_strict: bool = True
) -> dict[str, Any]:
    """A fit for each quantity, as in the summary's `calibration`. New samples are checked strictly."""
    mapped = survey.main_layer.columns
    columns = [name for name in _CALIBRATED if name in samples.values and name in mapped]
    if "clover_fraction" in columns:  # it already divides the green
        columns = [name for name in columns if name != "dm_clover_kg_ha"]
    if not columns:
        raise GeopipeError(
            f"{samples.table.path} measures {', '.join(samples.values)}, none of which this survey maps. Map the matching --measure first."
        )
    raw = estimates_at(survey, samples, columns, crs, is_strict)
    for name in columns if is_strict else ():
        refuse_own_estimates(samples, name, raw[name])
    is_paired = raw[columns].notna() & samples.values[columns].notna()
    fits = {
        name: _fit(
            name,
            raw[name][paired].to_numpy(),
            samples.values[name][paired].to_numpy(),
            _looks_of(survey, name, raw["image"][paired]),
        )
        for name, paired in is_paired.items()
        if paired.sum() >= LEAST_SAMPLES
    }
    if not fits:
        raise GeopipeError(
            f"Calibration needs {LEAST_SAMPLES} samples on ground that has an estimate, and {samples.table.path} has {is_paired.sum().max()}."
        )
    for name in set(columns) - set(fits):
        note(
            f"{samples.table.path.name} has only {is_paired[name].sum()} usable samples of {name}, and {LEAST_SAMPLES} are needed."
        )
    height = {"cutting_height_cm": samples.cutting_height_cm}
    return {name: fit | (height if name.startswith("dm_") else {}) for name, fit in fits.items()}


def _corrected(survey: Survey, layer: str) -> gpd.GeoDataFrame:
    raw, summary = raw_values(getattr(survey, layer)), survey.summary
    frame = raw.copy()
    fits = {
        name: fit for name, fit in summary["calibration"].items() if name in raw and is_applied(fit)
    }
    for name, fit in fits.items():
        line, model = Line(**fit["line"]), ErrorModel(**summary["errors"].get(name, {"floor": 0}))
        corrected = line(raw[name]) + _look_corrections(survey, fit, layer)
        if name in _MASSES:  # ground that shows nothing has nothing on it, at any site
            corrected = corrected.mask(raw["dm_total_kg_ha"] == 0, 0)
        frame[name] = corrected.clip(quantity(name).low, quantity(name).high)
        error = _sample_error(fit, model.is_share, frame[name].to_numpy())
        site_sd = model.site_share * model_sd(model, raw, name)
        own_variance = (raw[f"{name}_sd"] ** 2 - site_sd**2).clip(lower=0)
        # The site's bias is gone, and the line's own error, with Student's allowance, takes its place.
        line_variance = (
            error**2 / (fit["samples"] - 2) + (line.slope_sd * (raw[name] - line.raw_mean)) ** 2
        )
        least = error**2 * (layer == "photos")
        frame[f"{name}_sd"] = (
            line_variance + np.maximum(line.slope**2 * own_variance, least)
        ) ** 0.5
    if any(name in fits for name in _MASSES):
        _rebuild_masses(frame, raw, set(fits))
    reconcile(frame, summary.get("crop", {}).get("target_plants_m2"))
    changed = [
        name
        for name in raw
        if f"{name}_sd" in raw
        and (name in fits or not np.allclose(frame[name], raw[name], equal_nan=True))
    ]
    return frame.assign(
        **{f"{name}{sd}_raw": raw[f"{name}{sd}"] for name in changed for sd in ("", "_sd")}
    )


def _rebuild_masses(frame: gpd.GeoDataFrame, raw: gpd.GeoDataFrame, fitted: set[str]) -> None:
    """A mass that was not sampled keeps its raw share of the one that was."""
    total, green, clover, grass, dead = _MASSES
    for part, whole in ((green, total), (clover, green)):
        share = raw[part] / raw[whole].clip(lower=1e-9)
        if part not in fitted:
            frame[part] = frame[whole] * share
        elif whole == total and total not in fitted:
            frame[total] = frame[green] / share.clip(lower=1e-9)
        frame[part] = np.minimum(frame[part], frame[whole])
    frame[grass], frame[dead] = frame[green] - frame[clover], frame[total] - frame[green]
    for name in set(_MASSES) - fitted:
        frame[f"{name}_sd"] = raw[f"{name}_sd"] * (frame[total] / raw[total].clip(lower=1e-9)).clip(
            lower=1
        )


def apply_calibration(survey: Survey, calibration: dict[str, Any]) -> Survey:
    summary = survey.summary | {"calibration": calibration}
    if "cutting_height_cm" in summary:
        was_calibrated = any(
            "cutting_height_cm" in fit for fit in survey.summary.get("calibration", {}).values()
        )
        own_cm = summary.setdefault(
            "model_cutting_height_cm", 0.0 if was_calibrated else summary["cutting_height_cm"]
        )
        heights_cm = (
            fit["cutting_height_cm"]
            for fit in calibration.values()
            if "cutting_height_cm" in fit and is_applied(fit)
        )
        summary["cutting_height_cm"] = next(heights_cm, own_cm)
    survey = replace(survey, summary=summary)
    layers = {
        name: _corrected(survey, name)
        for name in ("cells", "photos", "plots")
        if getattr(survey, name) is not None
    }
    return with_totals(replace(survey, **layers))
