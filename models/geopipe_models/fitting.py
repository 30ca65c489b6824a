"""The few numbers in a card that are fitted on weighed photos."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.optimize import least_squares, minimize

from geopipe.core.shares import RIGHT_ANGLE, Z_90, evenness, to_angle
from geopipe.core.types import Array
from geopipe.inference.card import ErrorModel, MassCurve
from geopipe.measures.measure import DISAGREEMENT, model_sd
from geopipe_models.scores import CSIRO_WEIGHTS

_LEAST_PHOTOS = 10
_LEAST_WIDENING = 0.3  # a few dozen photos cannot show that disagreement does not matter
_OTHER_COVERS = ("grass_cover", "weed_cover", "soil_cover")


def fit_mass_curve(
    cover_share: Array, clover_fraction: Array, prior: float | tuple[float, float]
) -> MassCurve:
    """Robust, and held near the identity: a few trips can otherwise bend it any way."""

    def residuals(terms: Array) -> Array:
        misses = MassCurve(intercept=terms[0], slope=terms[1])(cover_share) - clover_fraction
        return np.concatenate(
            [misses / (1 + (misses / 0.2) ** 2) ** 0.25, np.multiply(prior, terms - (0, 1))]
        )

    intercept, slope = least_squares(residuals, (0.0, 1.0), bounds=((-3, 0.3), (3, 3))).x
    return MassCurve(intercept=round(intercept, 3), slope=round(slope, 3))


def _scaled(
    error: ErrorModel, standard: Array, groups: Array, least_site_share: float, margin: float
) -> ErrorModel:
    """Sized so that 90% of the errors fall inside. `standard` holds them in units of `error`."""
    factor = np.quantile(np.abs(standard), min(0.9 * (1 + 1 / len(standard)), 1)) / Z_90
    within = pd.Series(standard).groupby(groups).var().mean()
    shared = np.nan_to_num(1 - within / (np.mean(standard**2) + 1e-12), nan=1)
    values = error.widened(factor * margin).model_dump() | {
        "site_share": np.sqrt(np.clip(shared, least_site_share**2, 1)).round(2)
    }
    return ErrorModel(
        **{
            name: value if isinstance(value, bool) else round(value, 4)
            for name, value in values.items()
        }
    )


def _laplace_terms(
    errors: Array, spread_of: Callable[[Array], Array], bounds: list[tuple[float, float]]
) -> Array:
    def cost(terms: Array) -> float:
        spread = spread_of(terms)
        return float(np.sum(np.log(spread) + np.abs(errors) / spread))

    return np.asarray(minimize(cost, np.mean(bounds, axis=1) / 4, bounds=bounds).x)


def _fit_mass_error(estimates: Array, true: Array) -> tuple[ErrorModel, Array]:
    errors, usual = estimates - true, estimates.mean() + 1e-9
    size = np.abs(errors).mean() + 1e-9

    def spread_of(terms: Array) -> Array:
        return np.asarray(size * (terms[0] + terms[1] * np.sqrt(estimates / usual)))

    terms = _laplace_terms(errors, spread_of, [(0.05, 5), (0, 5)])
    error = ErrorModel(floor=size * terms[0], slope=size * terms[1] / np.sqrt(usual))
    return error, errors / spread_of(terms)


def _fit_share_error(
    estimates: Array, true: Array, disagreement: Array
) -> tuple[ErrorModel, Array]:
    errors = to_angle(estimates) - to_angle(true)

    def spread_of(terms: Array) -> Array:
        usual = terms[0] + terms[1] * np.sqrt(evenness(estimates))
        return np.asarray(np.hypot(usual, terms[2] * RIGHT_ANGLE * disagreement))

    terms = _laplace_terms(errors, spread_of, [(0.03, 1), (0, 1), (_LEAST_WIDENING, 2)])
    widening = terms[2] if disagreement.any() else 0
    error = ErrorModel(floor=terms[0], slope=terms[1], is_share=True, per_disagreement=widening)
    return error, errors / spread_of(terms)


def fit_errors(
    table: pd.DataFrame, least_site_share: float, margin: float = 1.0
) -> dict[str, ErrorModel]:
    """From predictions on trips that the model had not seen."""
    errors = {}
    for column in ("clover_fraction", *CSIRO_WEIGHTS):
        if column in table and f"{column}_true" in table:
            rows = table.dropna(subset=[column, f"{column}_true"])
            rows = rows[~rows["is_lucerne"]] if column == "clover_fraction" else rows
            if len(rows) >= _LEAST_PHOTOS:
                pair = rows[column].to_numpy(float), rows[f"{column}_true"].to_numpy(float)
                disagreement = np.zeros(len(rows)) + np.asarray(rows.get(DISAGREEMENT, 0.0), float)
                fitted = (
                    _fit_share_error(*pair, disagreement)
                    if column == "clover_fraction"
                    else _fit_mass_error(*pair)
                )
                errors[column] = _scaled(
                    *fitted, rows["group"].to_numpy(), least_site_share, margin
                )
    if (share := errors.get("clover_fraction")) is not None:
        # There are no real masks to measure the covers' errors on, so they borrow the share's.
        typical = round(float(np.nanmedian(model_sd(share, table, "clover_fraction"))), 4)
        errors |= dict.fromkeys(
            _OTHER_COVERS, ErrorModel(floor=typical, site_share=share.site_share)
        )
        errors["clover_cover"] = share
    return errors


def with_held_out_sd(table: pd.DataFrame, margin: float = 1.0) -> pd.DataFrame:
    """Each fold's `_sd` from an error model fitted on the other folds alone."""
    table = table.copy()
    for fold in table["fold"].unique():
        own = table["fold"] == fold
        for column, error in fit_errors(table[~own], 0, margin).items():
            table.loc[own, f"{column}_sd"] = model_sd(error, table[own], column)
    return table
