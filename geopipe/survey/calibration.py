"""Correct a survey for its site, from a few ground samples. It always starts from the raw values."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84, transformer
from geopipe.core.places import has_places, read_places
from geopipe.core.quantities import quantity
from geopipe.core.shares import share_sd, to_angle
from geopipe.core.tables import match_file_names
from geopipe.core.types import Array
from geopipe.inference.card import ErrorModel
from geopipe.measures.consistency import MASS_PARTS, reconcile
from geopipe.measures.measure import model_sd
from geopipe.survey.fields import field_of_points
from geopipe.survey.looks import LookFit, onto_cells
from geopipe.survey.samples import Weighings
from geopipe.survey.statistics import with_totals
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
_SAME_SPOT_M = 1.0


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


def _raw(frame: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    kept = [name for name in frame if name.endswith("_raw") and name.removesuffix("_raw") in frame]
    return frame.assign(**{name.removesuffix("_raw"): frame[name] for name in kept}).drop(
        columns=kept
    )


def _estimates_at(
    survey: Survey, samples: Weighings, columns: list[str], crs: str | None
) -> pd.DataFrame:
    """The raw estimate for each sample: of its photo if it has one, else of its cell.

    The column `image` names the photo.
    """
    table = samples.table
    columns = [*columns, "image"]
    found = pd.DataFrame(np.nan, table.cells.index, columns).astype({"image": object})
    if "image" in table and survey.photos is not None:
        names = match_file_names(table, "image", survey.photos["image"])
        by_name = (
            _raw(survey.photos)
            .drop_duplicates("image")
            .set_index("image", drop=False)
            .reindex(columns=columns)
        )
        found = by_name.reindex(names).set_axis(found.index).astype({"image": object})
        is_lost = names.isna()
    elif has_places(table):
        is_lost = pd.Series(True, found.index)
    else:
        raise GeopipeError(
            f"{table.path} needs an image column that names the survey's photos, or latitude and longitude."
        )
    if has_places(table) and survey.cells is not None:
        places = read_places(table, crs)[is_lost].dropna()
        points = shapely.points(
            *transformer(WGS84, survey.cells.crs).transform(
                places["longitude"].to_numpy(), places["latitude"].to_numpy()
            )
        )
        for layer in (survey.photos, survey.cells):
            if layer is not None and len(points):
                homes = field_of_points(layer, points, _SAME_SPOT_M)
                values = (
                    _raw(layer)
                    .reindex(columns=columns)
                    .iloc[homes[homes >= 0]]
                    .set_axis(places.index[homes >= 0])
                )
                found = found.fillna(values)
                is_lost[values.index] = False
        table.refuse(
            is_lost,
            "latitude" if "latitude" in table else "x",
            "which lies outside the survey; are latitude and longitude swapped?",
        )
    table.refuse(
        is_lost,
        table.cells.columns[0] if "image" not in table else "image",
        "which is not in the survey",
    )
    return found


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
        "raw_rmse": _rms(raw - true),
        "leave_one_out_rmse": _rms(held_out - true),
        "raw": raw.tolist(),
        "true": true.tolist(),
        "leave_one_out": held_out.tolist(),
    }
    if looks.size:
        fit["looks"] = {name: values.tolist() for name, values in asdict(by_look).items()}
    return fit


def _rms(errors: Array) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _sample_error(fit: dict[str, Any], is_share: bool, values: Array) -> Array:
    """The SD of one corrected sample at each of `values`, from the samples left out in turn."""
    if not is_share:
        return np.full(len(values), fit["leave_one_out_rmse"])
    return share_sd(values, _rms(to_angle(fit["leave_one_out"]) - to_angle(fit["true"])))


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


def fit_calibration(survey: Survey, samples: Weighings, crs: str | None) -> dict[str, Any]:
    """The summary's `calibration`. Samples of a quantity replace that quantity's earlier ones."""
    mapped = survey.main_layer.columns
    columns = [name for name in _CALIBRATED if name in samples.values and name in mapped]
    if "clover_fraction" in columns:  # it already divides the green
        columns = [name for name in columns if name != "dm_clover_kg_ha"]
    if not columns:
        raise GeopipeError(
            f"{samples.table.path} measures {', '.join(samples.values)}, none of which this survey maps. Map the matching --measure first."
        )
    raw = _estimates_at(survey, samples, columns, crs)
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
    is_mass = {name: name.startswith("dm_") for name in _CALIBRATED}
    has_mass = any(is_mass[name] for name in fits)
    earlier = {
        name: fit
        for name, fit in survey.summary.get("calibration", {}).items()
        if not (has_mass and is_mass[name])
    }
    heights = {
        name: {"cutting_height_cm": samples.cutting_height_cm} if is_mass[name] else {}
        for name in fits
    }
    return earlier | {name: fit | heights[name] for name, fit in fits.items()}


def _corrected(survey: Survey, layer: str) -> gpd.GeoDataFrame:
    raw, summary = _raw(getattr(survey, layer)), survey.summary
    frame = raw.copy()
    fits = {name: fit for name, fit in summary["calibration"].items() if name in raw}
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
    for fit in calibration.values():
        if "cutting_height_cm" in fit:
            summary["cutting_height_cm"] = fit["cutting_height_cm"]
    survey = replace(survey, summary=summary)
    layers = {
        name: _corrected(survey, name)
        for name in ("cells", "photos", "plots")
        if getattr(survey, name) is not None
    }
    return with_totals(replace(survey, **layers))
