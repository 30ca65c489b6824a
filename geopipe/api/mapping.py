"""`geopipe map`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from statistics import median_low
from typing import Any

import geopandas as gpd
import numpy as np
import pyogrio
import rasterio
import shapely

from geopipe import __version__
from geopipe.api.map_estimating import estimate_survey
from geopipe.api.map_observing import Observed, observing, plan_jobs
from geopipe.api.map_options import MapOptions
from geopipe.api.map_pictures import thumbnails, write_pictures
from geopipe.api.map_request import MapRequest, make_request
from geopipe.api.publishing import PREVIEW, save_thumbnails, stage_survey
from geopipe.core.errors import UnreadableFileError
from geopipe.core.folder import OutputFolder, open_output
from geopipe.core.notes import collecting, note
from geopipe.core.types import Progress, SomePath, as_paths, no_progress
from geopipe.export.exclusion_files import rescue_exclusions
from geopipe.export.geopackage import LayerStream
from geopipe.export.rasters import write_preview
from geopipe.export.survey_files import PRESCRIPTION, SURVEY, SURVEY_FILES, read_summary
from geopipe.imagery.ortho import is_url, without_secrets
from geopipe.inference.blocks import block_grid
from geopipe.inference.engine import engine_description
from geopipe.measures.measure import ModelMeasure
from geopipe.survey.boundaries import boundary_stamp
from geopipe.survey.photo_table import LEFT_OUT, readers
from geopipe.survey.preview import make_preview
from geopipe.survey.statistics import with_totals
from geopipe.survey.stored_samples import has_samples, refitted
from geopipe.survey.survey import FORMAT_VERSION, Survey

_VISIT_FILES = 16


def _notes(request: MapRequest, observed: Observed, survey: Survey) -> list[str]:
    notes = []
    for run in observed.runs:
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


def _networks(request: MapRequest, observed: Observed) -> list[tuple[ModelMeasure, float]]:
    """Those that ran, each with the usual GSD of its imagery. A measure's first reads its photos."""
    found = []
    for measure in request.measures:
        gsds_m = [
            (reader, [observed.records[index].photo.gsd_m or 0 for index in indices])
            for reader, indices in readers(observed.records, measure)
        ] + [
            (run.measure, [ortho.gsd_m for ortho in run.mosaic.orthos])
            for run in observed.runs
            if run.measure.name == measure.name
        ]
        found += [
            (reader, float(np.median(each)))
            for reader, each in gsds_m
            if isinstance(reader, ModelMeasure)
        ]
    return found


def _visit(request: MapRequest) -> dict[str, Any]:
    orthos = [ortho for _, mosaic in request.mosaics for ortho in mosaic.orthos]
    days = [photo.taken.date() for photo in request.photos if photo.taken] or [
        ortho.taken for ortho in orthos if ortho.taken
    ]
    paths = sorted(
        {*(Path(ortho.name) for ortho in orthos), *(photo.path for photo in request.photos)}
    )
    return {
        "day": median_low(days).isoformat() if days else None,
        "files": [
            f"{path.name}, {path.stat().st_size if path.exists() else 0} bytes"
            for path in paths[:: len(paths) // _VISIT_FILES + 1]
        ],
    }


def _summary(
    inputs: list[SomePath], request: MapRequest, observed: Observed, survey: Survey
) -> dict[str, Any]:
    models: dict[str, ModelMeasure] = {}
    errors: dict[str, Any] = {}
    for measure, gsd_m in _networks(request, observed):
        card = measure.model.card
        if all(other.model != measure.model for other in models.values()):
            models[
                f"{measure.name}, also {card.name}" if measure.name in models else measure.name
            ] = measure
        for name, error in card.errors.items():
            errors.setdefault(name, error.widened(float(card.error_factor(gsd_m))).model_dump())
    boundary = request.options.boundary
    cards = {measure.name: measure.model.card for measure in models.values()}
    return {
        "format_version": FORMAT_VERSION,
        "created": datetime.now().astimezone().isoformat(timespec="seconds"),
        "versions": {
            "geopipe": __version__,
            "gdal": rasterio.__gdal_version__,
            "geos": shapely.geos_version_string,
            "pyogrio": pyogrio.__version__,
        },
        "inputs": [without_secrets(os.fspath(path)) for path in inputs],
        "measures": [measure.name for measure in request.measures],
        "settings": request.options.model_dump(mode="json"),
        "crs": request.crs.to_string() if request.crs else None,
        "models": {
            name: {
                "name": measure.model.card.name,
                "sha256": measure.model.sha256,
                "device": engine_description(measure.model, measure.device),
            }
            for name, measure in models.items()
        },
        "errors": errors,
        "visit": _visit(request),
        "boundary": boundary_stamp(boundary) if boundary and request.fields is not None else None,
        "blocks": {
            run.measure.name: {
                "count": len(run.plan),
                "corrupt": len(run.damaged),
                "sampled": run.plan.is_sample,
            }
            for run in observed.runs
        },
        **({"cutting_height_cm": cards["biomass"].cutting_height_cm} if "biomass" in cards else {}),
        **({"crop": request.crop.model_dump()} if "stand" in cards else {}),
        **survey.summary,
        "notes": _notes(request, observed, survey),
    }


def _files_read(request: MapRequest) -> list[Path]:
    named = [value for _, value in request.options if isinstance(value, Path)]
    mosaics = [
        path for _, mosaic in request.mosaics for ortho in mosaic.orthos for path in ortho.paths
    ]
    return [*named, *(Path(path) for path in mosaics), *(photo.path for photo in request.photos)]


def _carried_over(survey: Survey, folder: OutputFolder) -> Survey:
    """What the user has told an earlier survey in this folder holds for this one too."""
    try:
        earlier = read_summary(folder.path)
    except UnreadableFileError:
        earlier = {}
    rescue_exclusions(folder.path, folder.staging, earlier)
    if (folder.path / PRESCRIPTION).exists():
        note("The earlier prescription is out of date, and was moved to superseded/.")
    if "calibration" in earlier and not has_samples(folder.path):
        note("The earlier calibration did not keep its samples. Run `geopipe calibrate` again.")
    return refitted(survey, folder.path)


def map(
    inputs: SomePath | Sequence[SomePath],
    output: SomePath,
    *,
    progress: Progress = no_progress,
    **options: Any,
) -> gpd.GeoDataFrame:
    """Map orthomosaics, photos and folders of them into the folder `output`.

    The options are those of `geopipe map`, with underscores: `measure="clover"`, `gsd_mm=0.5`.
    Returns the cells, or the photos if none has a position.
    """
    paths = as_paths(inputs)
    given = MapOptions.checked(options)
    if given.scheduler:  # its workers have their own working folders
        paths = [path if is_url(os.fspath(path)) else Path(path).absolute() for path in paths]
    with collecting() as early_notes:
        request = make_request(paths, given)
    jobs = plan_jobs(request)
    with (
        open_output(Path(output)) as folder,
        observing(request, jobs, folder.state, progress) as observed,
    ):
        preview = make_preview(observed.runs)
        with collecting() as late_notes:
            survey = estimate_survey(
                request, observed, preview, LayerStream(folder.staging / SURVEY)
            )
            survey = with_totals(
                replace(survey, summary=_summary(paths, request, observed, survey))
            )
            survey = _carried_over(survey, folder)
        survey.summary["notes"] = [*early_notes, *survey.summary["notes"], *late_notes]
        if preview and request.crs:
            write_preview(folder.staging / PREVIEW, preview, request.crs)
        save_thumbnails(folder.staging, thumbnails(observed))
        write_pictures(folder.staging, request, observed, progress)
        stage_survey(folder.staging, survey, pictures=folder.staging)
        folder.publish(SURVEY_FILES, inputs=_files_read(request))
    return survey.main_layer
