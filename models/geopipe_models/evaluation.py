"""Score an exported model. This needs no torch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.progress import Progress
from geopipe.inference.engine import Device
from geopipe.inference.model import Model
from geopipe.inference.workers import in_order
from geopipe.measures.choose import measure_for
from geopipe.measures.declarations import Setup
from geopipe.measures.registry import kinds
from geopipe.options.mapping import MapSettings
from geopipe_models.example import Example
from geopipe_models.predict import Prediction, predict
from geopipe_models.scores import Scores, score


@dataclass(frozen=True)
class Scoring:
    device: Device = Device()
    crop: str = "other"
    radius_m: float = 0.025
    degraded_m: float | None = None
    use_readings: bool = False
    is_shipped_task: bool = False
    """Whether the model stands for `--measure`, which picks a network to suit each picture."""


def chosen(examples: Sequence[Example], only: str | None, skip: str | None) -> list[Example]:
    """Those whose names match the regular expression `only`, and do not match `skip`."""
    try:
        kept = [
            each
            for each in examples
            if re.search(only or "", each.name) and not (skip and re.search(skip, each.name))
        ]
    except re.error as error:
        raise GeopipeError(
            f"'{error.pattern!s}' is not a regular expression: {error.msg}."
        ) from error
    if not kept:
        raise GeopipeError("No picture is left once the names are filtered. Check the pattern.")
    return kept


def predict_with(
    model: Model, examples: Sequence[Example], progress: Progress, scoring: Scoring
) -> list[Prediction]:
    setup = Setup(MapSettings(crop=scoring.crop), scoring.device)
    measure = (
        kinds()[model.card.task].create(setup, None)
        if scoring.is_shipped_task
        else measure_for(model, setup)
    )
    one = partial(predict, measure, scoring.degraded_m, scoring.use_readings)
    return list(in_order(one, examples, progress, "Scoring", scoring.device.thread_count))


def score_model(
    model: Model, examples: Sequence[Example], progress: Progress, scoring: Scoring
) -> tuple[Scores, pd.DataFrame]:
    card = model.card
    if card.task == "biomass" and (
        others := {each.cutting_height_cm for each in examples} - {card.cutting_height_cm, None}
    ):
        raise GeopipeError(
            f"The model gives masses cut at {card.cutting_height_cm:g} cm, and these were cut at {others.pop():g} cm. Fine-tune it on them with `folds`."
        )
    return score(predict_with(model, examples, progress, scoring), scoring.radius_m)


def scored_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Lucerne is scored apart from clover."""
    return table[~table["is_lucerne"]] if {"is_lucerne", "clover_fraction"} <= set(table) else table
