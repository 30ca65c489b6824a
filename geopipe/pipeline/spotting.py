"""`geopipe prescribe` with the rule spot: the fine observations that it works from."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from geopipe.core.errors import GeopipeError
from geopipe.core.manifest import STATE
from geopipe.export.gis.survey_files import read_layer
from geopipe.measures.registry import kinds
from geopipe.observe.recorded import OBSERVATIONS, Recorded
from geopipe.observe.store import open_store
from geopipe.options.prescribing import PrescribeOptions, RateSettings
from geopipe.prescription.constraints import Constraints
from geopipe.prescription.prescription import Prescription
from geopipe.prescription.sightings import Sightings
from geopipe.prescription.spots import prescribe_spots
from geopipe.survey.survey import Survey

_USUAL_SECTION_M = 1.0


def as_for_spots(options: PrescribeOptions) -> PrescribeOptions:
    """A spreader's width, the farm's or the usual one, is no boom's section."""
    if not options.target or not options.unit:
        raise GeopipeError('`rule="spot"` needs a `target`, and the spray\'s `unit` and `product`.')
    given: dict[str, Any] = {"width": _USUAL_SECTION_M} | options.given()
    return PrescribeOptions(**given)


def spot_map(
    folder: Path, survey: Survey, options: RateSettings, bounds: Constraints, most: int | None
) -> Prescription:
    name, summary = str(options.target), survey.summary
    kind = next(kind for kind in kinds().values() if name in kind.targets)
    if kind.name not in summary.measures:
        raise GeopipeError(
            f'Spraying {name} needs a survey of `measure="{kind.name}"`. Map that first.'
        )
    if kind.name not in summary.blocks:
        raise GeopipeError(
            "Scattered photos cannot show where every target is. Spot spraying needs an orthomosaic of the whole field."
        )
    if summary.blocks[kind.name].sampled:
        raise GeopipeError(
            "Only a sample of this mosaic was looked at. Map it again without `coverage`."
        )
    target, points = kind.targets[name], kind.target_points(partial(read_layer, folder))
    plants_m = points.get_coordinates().to_numpy() if len(points) else np.empty((0, 2))
    with open_store(folder / STATE / OBSERVATIONS) as store:
        if (recorded := Recorded.read(folder / STATE, kind.name, store)) is None:
            raise GeopipeError(f"{folder} has lost its fine observations. Run `geopipe map` again.")
        sightings = Sightings(target, recorded, plants_m)
        return prescribe_spots(survey, options.but(column=target.column), bounds, sightings, most)
