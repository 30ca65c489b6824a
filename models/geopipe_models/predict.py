"""Run an exported model over examples, by the same path as `geopipe map`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import pandas as pd

from geopipe.core.classes import UNLABELLED, Sward
from geopipe.core.types import Array
from geopipe.measures.clover.measure import Clover
from geopipe.measures.docks import Docks
from geopipe.measures.measure import Measure
from geopipe.measures.stand.measure import Stand
from geopipe.observe.candidates import in_metres
from geopipe.observe.photos import seen_part, tally_on
from geopipe.observe.pictures import observe_picture
from geopipe.survey.estimates.uncertainty import with_errors
from geopipe_models.example import Example


@dataclass(frozen=True)
class Prediction:
    example: Example
    area_m2: float
    estimates: dict[str, float]
    """The measure's columns, each with its `_sd`."""
    confusion: Array | None = None
    """Pixels by true class and class called."""
    plants_m: Array | None = None
    is_crop: Array | None = None
    docks_m: Array | None = None


def _confusion(example: Example, called: Array | None, shape: tuple[int, ...]) -> Array | None:
    if example.read_mask is None or called is None:
        return None
    called = cv2.resize(called, shape[::-1], interpolation=cv2.INTER_NEAREST)
    truth = cv2.resize(
        example.read_mask(), called.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT
    )
    is_scored = (truth < len(Sward)) & (called != UNLABELLED)
    side = len(Sward) + 1
    return np.bincount(truth[is_scored] * side + called[is_scored], minlength=side**2).reshape(
        side, side
    )


def predict(
    measure: Measure, degraded_m: float | None, use_readings: bool, example: Example
) -> Prediction:
    gsd_m = max(degraded_m or 0, float(np.mean(example.pixel_m)))
    photo_m2 = float(np.prod(example.read().shape[:2]) * np.prod(example.pixel_m))
    measure = measure.suited_to(gsd_m, photo_m2, is_photo=True)
    tiling = measure.tiling(0, sampled=False)
    pixels = example.pixels(tiling.pixel_m, degraded_m)
    area_m2 = pixels.valid.size * tiling.pixel_m**2
    reading = observe_picture(
        measure,
        tiling,
        pixels,
        example.readings if use_readings else {},
    )
    plants = measure.plants_among(in_metres(reading.points, pixels.grid))
    found_m = plants[:, :2] * (1, -1)
    if isinstance(measure, Stand):
        is_crop = tally_on(measure, pixels.grid, seen_part(pixels), plants).labels == "crop"
        return Prediction(example, area_m2, {}, plants_m=found_m, is_crop=is_crop)
    sums = pd.DataFrame([reading.means * area_m2], columns=list(measure.sums))
    if isinstance(measure, Docks):
        cover = {"dock_cover": float(sums["dock"].iloc[0] / area_m2)}
        return Prediction(example, area_m2, cover, docks_m=found_m)
    if isinstance(measure, Clover):  # dropping the hardest photos would flatter the score
        measure = replace(measure, withholds=False)
    estimates = with_errors(measure, sums, np.array([gsd_m]), np.zeros(1))
    estimates["withheld"] = estimates["withheld"].notna()
    return Prediction(
        example,
        area_m2,
        {str(name): value for name, value in estimates.iloc[0].items()},
        _confusion(example, reading.classes, pixels.valid.shape),
    )


def as_table(predictions: Sequence[Prediction]) -> pd.DataFrame:
    """One row an example, with each weighed column as `<column>_true`."""
    return pd.DataFrame(
        [
            {
                "image": each.example.name,
                "group": each.example.group,
                "is_lucerne": each.example.is_lucerne,
            }
            | each.estimates
            | {f"{name}_true": value for name, value in each.example.weighed.items()}
            for each in predictions
        ]
    )
