"""From the names that a user gives to the measures that will run."""

from collections.abc import Sequence

from geopipe.core.errors import GeopipeError, TooCoarseError
from geopipe.core.units import describe_length
from geopipe.inference.engine import Device
from geopipe.inference.model import AIR, CLOSE, TASKS, Model, shipped_card, shipped_model
from geopipe.measures.biomass import Biomass
from geopipe.measures.clover import Clover, ShippedClover
from geopipe.measures.cover import Cover
from geopipe.measures.crops import Crop
from geopipe.measures.docks import Docks
from geopipe.measures.measure import Measure, ModelMeasure
from geopipe.measures.stand import Stand
from geopipe.measures.vegetation import Vegetation

NAMES = (*TASKS, "vegetation")
_ORDER = ("stand", "docks", "clover", "cover", "biomass", "vegetation")
"""The first of these that runs sets `observed_m2`, on which plants are counted."""

_GSD_SLACK = 1.02


def shipped_clover(device: Device) -> ShippedClover:
    fast, air = (Clover(shipped_model(name), device) for name in ("clover", AIR))
    close = Clover(shipped_model(CLOSE), device, checker=fast)
    return ShippedClover(fast.model, device, close=close, air=air)


def measure_for(model: Model, device: Device, crop: Crop) -> ModelMeasure:
    if model.card.task == "stand":
        return Stand(model, device, crop)
    if model.card.task == "biomass":
        return Biomass(model, device, lookout=shipped_clover(device))
    if model.card.task == "docks":
        return Docks(model, device)
    return Clover(model, device) if model.card.task == "clover" else Cover(model, device)


def shipped_measure(task: str, device: Device, crop: Crop) -> ModelMeasure:
    return (
        shipped_clover(device)
        if task == "clover"
        else measure_for(shipped_model(task), device, crop)
    )


def choose_measures(
    names: Sequence[str], own: Sequence[Model], device: Device, crop: Crop, vegetation: Vegetation
) -> list[Measure]:
    """A user's own model takes the place of the shipped one for its task."""
    names = [name.strip().lower() for name in names if name.strip()]
    if unknown := [name for name in names if name not in NAMES]:
        raise GeopipeError(f"'{unknown[0]}' is not a measure. Choose from {', '.join(NAMES)}.")
    if not names and not own:
        raise GeopipeError(f"Say what to map, with --measure {','.join(NAMES)} or with --model.")
    models = {model.card.task: model for model in own}
    if len(models) < len(own) or (
        "cover" in models and len({*names, *models} - {"vegetation"}) > 1
    ):
        raise GeopipeError(
            "These models would write the same columns. Map them into separate folders."
        )
    measures: list[Measure] = [measure_for(model, device, crop) for model in own]
    measures += [
        shipped_measure(task, device, crop)
        for task in TASKS
        if task in names and task not in models
    ]
    measures += [vegetation] * ("vegetation" in names)
    return sorted(measures, key=lambda measure: _ORDER.index(measure.name))


def coarsest_shipped_m(task: str) -> float:
    return shipped_card(AIR if task == "clover" else task).gsd_range_m[1]


def is_fine_enough(measure: Measure, gsd_m: float) -> bool:
    return not isinstance(measure, ModelMeasure) or gsd_m <= measure.coarsest_m * _GSD_SLACK


def possible_measures(gsd_m: float | None) -> list[str]:
    fitting = [task for task in TASKS if gsd_m and gsd_m <= coarsest_shipped_m(task) * _GSD_SLACK]
    return [*fitting, "vegetation"]


def too_coarse(measure: Measure, name: str, gsd_m: float) -> TooCoarseError:
    assert isinstance(measure, ModelMeasure)
    return TooCoarseError(
        f"{name} has {describe_length(gsd_m)} pixels, but {measure.name} needs {describe_length(measure.coarsest_m)} or finer. "
        "Fly lower, add close photos to the inputs, or use --measure vegetation."
    )
