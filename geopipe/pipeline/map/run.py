"""`geopipe map`."""

from dataclasses import replace
from pathlib import Path

from geopipe.core.errors import UnreadableFileError
from geopipe.core.folder import OutputFolder, open_output
from geopipe.core.manifest import STATE
from geopipe.core.notes import collecting, note
from geopipe.export.evidence import PREVIEW, Pictures, save_thumbnails
from geopipe.export.gis.exclusion_files import rescue_exclusions
from geopipe.export.gis.fine_rasters import write_index_maps
from geopipe.export.gis.plant_edits import PlantStream, read_edits
from geopipe.export.gis.rasters import write_preview
from geopipe.export.gis.survey_files import INDEX_MAPS, PRESCRIPTION, SURVEY_FILES, read_summary
from geopipe.export.pictures import thumbnails, write_pictures, write_plant_table
from geopipe.observe.observed import Observed
from geopipe.observe.preview import make_preview
from geopipe.observe.recorded import write_plans
from geopipe.observe.sheets import mosaic_stamps
from geopipe.options.mapping import MapOptions
from geopipe.pipeline.farm.dressings import ask_before_replacing
from geopipe.pipeline.farm.surveys import earlier_cuts
from geopipe.pipeline.map.describe import describe_run, run_notes, visit_of
from geopipe.pipeline.map.estimate import estimate_survey
from geopipe.pipeline.map.observe import observing, plan_mosaics
from geopipe.pipeline.map.recall import remember
from geopipe.pipeline.map.request import MapRequest, make_request
from geopipe.pipeline.survey_folder import stage_survey
from geopipe.prescription.record import PrescriptionRecord
from geopipe.survey.calibration.refit import refitted
from geopipe.survey.evidence.answers import ANSWERS
from geopipe.survey.evidence.home import Evidence, stage_answers
from geopipe.survey.ground_totals import with_totals
from geopipe.survey.review.rounds import Review
from geopipe.survey.summary import Summary
from geopipe.survey.survey import Survey


def _files_read(request: MapRequest) -> list[Path]:
    return [
        *(
            value
            for name, value in vars(request.options).items()
            if isinstance(value, Path) and name != "output"
        ),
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
    cuts = earlier_cuts(folder.path, survey.summary)
    return refitted(replace(survey, evidence=evidence), evidence, cuts)


def stage_results(
    folder: OutputFolder,
    request: MapRequest,
    observed: Observed,
    summary: Summary,
    review: Review | None,
    with_pictures: bool,
) -> tuple[Survey, Observed]:
    """Everything that follows from the observations and the evidence.

    The notes in `summary` come first among the survey's. Returns the observations as reviewed.
    """
    preview, sink = make_preview(observed.every_run), PlantStream(folder.staging)
    with collecting() as late_notes:
        observed = review.sifted(observed) if review else observed
        survey = estimate_survey(request, observed, preview, summary, sink)
        survey = review.corrected(survey) if review else survey
        if review and review.unused:
            note(
                f"{review.unused} answers in `{ANSWERS}` are of other imagery or measures. They are kept, but were not used."
            )
        survey = _carried_over(with_totals(survey), folder)
    notes = [*summary.notes, *run_notes(request, observed, survey), *late_notes]
    survey = replace(survey, summary=survey.summary.but(notes=notes))
    if preview and request.crs:
        write_preview(folder.staging / PREVIEW, preview, request.crs)
    write_plans(folder.staging / STATE, [run for run in observed.runs if run.measure.targets])
    write_plant_table(folder.staging, observed.records, request.measures)
    save_thumbnails(folder.staging, thumbnails(observed))
    if with_pictures:
        options = request.options
        write_pictures(folder.staging, request.measures, observed, options.masks, options.progress)
    stage_survey(folder, survey, Pictures(folder.staging, None if with_pictures else folder.path))
    counted = {
        run.measure.name: mosaic_stamps(run.mosaic) for run in observed.runs if run.measure.points
    }
    sink.finish(summary.crs, counted)
    return survey, observed


def map_survey(options: MapOptions) -> Survey:
    with collecting() as notes:
        request = make_request(options)
        ask_before_replacing(options.output, visit_of(request))
    plans = plan_mosaics(request)
    with open_output(options.output) as folder:
        answers = Evidence(folder.path).answers
        if edits := read_edits(folder.path):
            answers = answers.with_round(edits)
            stage_answers(folder.staging, answers)
            notes.append(f"Your changes to the plants layer are kept as answers, in `{ANSWERS}`.")
        with observing(request, plans, folder.state) as observed:
            review = Review.of(request.measures, observed, answers) if answers.rounds else None
            summary = describe_run(request, observed).but(notes=notes)
            survey, observed = stage_results(
                folder, request, observed, summary, review, with_pictures=True
            )
            for run in observed.runs if options.index_maps else ():
                write_index_maps(folder.staging / INDEX_MAPS, run, options.progress)
            remember(folder.staging, options)
            folder.publish(SURVEY_FILES, inputs=_files_read(request))
    return survey
