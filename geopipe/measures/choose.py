"""From the names that a user gives to the measures that will run."""

import math

from geopipe.core.errors import GeopipeError, TooCoarseError
from geopipe.core.units import describe_length
from geopipe.inference.loading import load_model
from geopipe.inference.model import Model
from geopipe.measures.declarations import Needs, Setup
from geopipe.measures.measure import Measure
from geopipe.measures.registry import kinds

_GSD_SLACK = 1.02


def offered() -> dict[str, type[Measure]]:
    """Those that can be asked for by name."""
    return {name: kind for name, kind in kinds().items() if kind.has_own_columns}


def measure_for(model: Model, setup: Setup) -> Measure:
    if (kind := kinds().get(model.card.task)) is None:
        raise GeopipeError(
            f"The model {model.card.name} is for '{model.card.task}', which this geopipe does not measure. Check its card, or upgrade geopipe."
        )
    return kind.create(setup, model)


def choose_measures(setup: Setup) -> list[Measure]:
    """A user's own model takes the place of the shipped one for its task."""
    names = {name.lower() for name in setup.options.measure}
    if unknown := sorted(names - offered().keys()):
        raise GeopipeError(
            f"`measure`: '{unknown[0]}' is not a measure. Choose from {', '.join(offered())}."
        )
    if not names and not setup.options.model:
        raise GeopipeError(
            f"Say what to map, with `measure` (any of {', '.join(offered())}) or with `model`."
        )
    on_cpu = setup.device.kind == "cpu"
    chosen = [measure_for(load_model(path, on_cpu), setup) for path in setup.options.model]
    own = {measure.name for measure in chosen}
    chosen += [kind.create(setup, None) for name, kind in offered().items() if name in names - own]
    networks = [measure for measure in chosen if measure.network]
    is_alone = len(networks) < 2 or all(measure.has_own_columns for measure in networks)
    if len(own) < len(setup.options.model) or not is_alone:
        raise GeopipeError(
            "These models would write the same columns. Map them into separate folders."
        )
    # The first sets `observed_m2`, which must be the ground that plants were counted on.
    return sorted(chosen, key=lambda measure: (measure.points is None, measure.rank))


def is_fine_enough(needs: Needs, gsd_m: float) -> bool:
    return gsd_m <= needs.coarsest_m * _GSD_SLACK


def possible_measures(gsd_m: float | None) -> list[str]:
    """From that imagery alone."""
    return [
        name
        for name, kind in offered().items()
        if kind.usual_needs().takes_photos and is_fine_enough(kind.usual_needs(), gsd_m or math.inf)
    ]


def at_any_scale() -> str:
    """The option that asks for what any imagery allows."""
    return f'`measure="{",".join(possible_measures(None))}"`'


def too_coarse(measure: Measure, name: str, gsd_m: float) -> TooCoarseError:
    return TooCoarseError(
        f"{name} has {describe_length(gsd_m)} pixels, but {measure.name} needs {describe_length(measure.needs.coarsest_m)} or finer. "
        f"Fly lower, add close photos to the inputs, or use {at_any_scale()}."
    )
