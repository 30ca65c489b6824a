"""`geopipe map`."""

from dataclasses import replace
from pathlib import Path

from geopipe.core.errors import UnreadableFileError
from geopipe.core.folder import OutputFolder, open_output
from geopipe.core.notes import collecting, note
from geopipe.export.gis.exclusion_files import rescue_exclusions
from geopipe.export.gis.geopackage import LayerStream
from geopipe.export.gis.rasters import write_preview
from geopipe.export.gis.survey_files import PRESCRIPTION, SURVEY, SURVEY_FILES, read_summary
from geopipe.export.pictures import thumbnails, write_pictures
from geopipe.observe.preview import make_preview
from geopipe.options.mapping import MapOptions, MapSettings
from geopipe.pipeline.map.describe import describe_run, run_notes
from geopipe.pipeline.map.estimate import estimate_survey
from geopipe.pipeline.map.observe import observing, plan_mosaics
from geopipe.pipeline.map.request import MapRequest, make_request
from geopipe.pipeline.survey_folder import PREVIEW, save_thumbnails, stage_survey
from geopipe.prescription.record import PrescriptionRecord
from geopipe.survey.calibration.refit import refitted
from geopipe.survey.evidence.home import Evidence
from geopipe.survey.ground_totals import with_totals
from geopipe.survey.survey import Survey


def _files_read(request: MapRequest) -> list[Path]:
    named = MapSettings.among(request.options)
    return [
        *(value for value in vars(named).values() if isinstance(value, Path)),
        *(Path(path) for ortho in request.orthos for path in ortho.paths),
        *(photo.path for photo in request.photos),
    ]


def _carried_over(survey: Survey, folder: OutputFolder) -> Survey:
    """What the user has told an earlier survey in this folder holds for this one too."""
    evidence = Evidence(folder.path)
    try:
        earlier = read_summary(folder.path)
    except UnreadableFileError:
        earlier = None
    if earlier is not None:
        rescue_exclusions(folder.path, folder.staging, PrescriptionRecord.of(earlier))
        if earlier.calibration and not evidence.samples:
            note("The earlier calibration did not keep its samples. Run `geopipe calibrate` again.")
    if (folder.path / PRESCRIPTION).exists():
        note("The earlier prescription is out of date, and was moved to superseded/.")
    return refitted(replace(survey, evidence=evidence), evidence)


def map_survey(options: MapOptions) -> Survey:
    with collecting() as early_notes:
        request = make_request(options)
    plans = plan_mosaics(request)
    with open_output(options.output) as folder, observing(request, plans, folder.state) as observed:
        preview = make_preview(observed.every_run)
        with collecting() as late_notes:
            sink = LayerStream(folder.staging / SURVEY)
            survey = estimate_survey(
                request, observed, preview, describe_run(request, observed), sink
            )
            survey = _carried_over(with_totals(survey), folder)
        notes = [*early_notes, *run_notes(request, observed, survey), *late_notes]
        survey = replace(survey, summary=survey.summary.but(notes=notes))
        if preview and request.crs:
            write_preview(folder.staging / PREVIEW, preview, request.crs)
        save_thumbnails(folder.staging, thumbnails(observed))
        write_pictures(folder.staging, request.measures, observed, options.masks, options.progress)
        stage_survey(folder.staging, survey, pictures=folder.staging)
        folder.publish(SURVEY_FILES, inputs=_files_read(request))
    return survey
