"""What a survey's summary says of how it was made."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median_low

import numpy as np

from geopipe.imagery.ortho import without_secrets
from geopipe.inference.blocks import block_grid
from geopipe.inference.card import ErrorModel
from geopipe.inference.engine import engine_description
from geopipe.measures.measure import Measure
from geopipe.observe.observed import Observed
from geopipe.options.mapping import MapSettings
from geopipe.pipeline.map.request import MapRequest
from geopipe.pipeline.survey_folder import provenance
from geopipe.survey.boundaries import boundary_stamp
from geopipe.survey.estimates.photo_table import LEFT_OUT, readers
from geopipe.survey.summary import (
    BlockCount,
    ModelUsed,
    Summary,
    SurveySettings,
    Visit,
)
from geopipe.survey.survey import Survey

_VISIT_FILES = 16


def run_notes(request: MapRequest, observed: Observed, survey: Survey) -> list[str]:
    notes = []
    for run in observed.every_run:
        if run.damaged:
            x, y = block_grid(run.plan.grid, run.damaged[0]).box.centroid.coords[0]
            notes.append(
                f"{len(run.damaged)} corrupt blocks could not be read for {run.measure.name} and are null; the first is at {x:.0f}, {y:.0f}."
            )
    if survey.photos is None:
        notes += request.unreadable.values()
    elif (left_out := survey.photos[survey.photos["status"] == LEFT_OUT]).size:
        notes.append(
            f"{len(left_out)} photos were left out, such as {left_out['image'].iloc[0]} ({left_out['note'].iloc[0]}); photos.csv lists them."
        )
    if (
        survey.cells is not None
        and survey.photos is not None
        and (unplaced := int(survey.photos.geometry.isna().sum()))
    ):
        notes.append(f"{unplaced} photos have no position, and are in photos.csv only.")
    return notes


def _readers(request: MapRequest, observed: Observed) -> Iterator[tuple[Measure, float]]:
    """Those that ran, each with the usual GSD of its imagery. A measure's first reads its photos."""
    for measure in request.measures:
        for reader, indices in readers(observed.records, measure):
            yield (
                reader,
                float(np.median([observed.records[index].photo.gsd_m or 0 for index in indices])),
            )
        for run in observed.runs:
            if run.measure.name == measure.name:
                yield run.measure, float(np.median([ortho.gsd_m for ortho in run.mosaic.orthos]))


def visit_of(request: MapRequest) -> Visit:
    days = [photo.taken.date() for photo in request.photos if photo.taken] or [
        ortho.taken for ortho in request.orthos if ortho.taken
    ]
    paths = sorted(
        {*(Path(ortho.name) for ortho in request.orthos), *(photo.path for photo in request.photos)}
    )
    return Visit(
        day=request.options.date or (median_low(days) if days else None),
        files=[
            f"{path.name}, {path.stat().st_size if path.exists() else 0} bytes"
            for path in paths[:: len(paths) // _VISIT_FILES + 1]
        ],
    )


def describe_run(request: MapRequest, observed: Observed) -> Summary:
    models: dict[str, ModelUsed] = {}
    errors: dict[str, ErrorModel] = {}
    for reader, gsd_m in _readers(request, observed):
        if reader.network and all(
            other.sha256 != reader.network[0].sha256 for other in models.values()
        ):
            model, device = reader.network
            name = (
                f"{reader.name}, also {model.card.name}" if reader.name in models else reader.name
            )
            models[name] = ModelUsed(
                name=model.card.name, sha256=model.sha256, device=engine_description(model, device)
            )
        for name, error in reader.errors.items():
            errors.setdefault(name, error.widened(float(reader.error_factor(gsd_m))))
    boundary = request.options.boundary
    return Summary(
        **provenance(),
        inputs=list(map(without_secrets, request.options.inputs)),
        measures=[measure.name for measure in request.measures],
        settings=SurveySettings(**MapSettings.among(request.options).stored()),
        crs=request.crs.to_string() if request.crs else None,
        models=models,
        errors=errors,
        visit=visit_of(request),
        boundary=boundary_stamp(boundary)
        if isinstance(boundary, Path) and request.fields is not None
        else None,
        blocks={
            run.measure.name: BlockCount(
                count=len(run.plan), corrupt=len(run.damaged), sampled=run.plan.is_sample
            )
            for run in observed.every_run
        },
        **{name: value for measure in request.measures for name, value in measure.facts.items()},
    )
