"""`geopipe compare`."""

from dataclasses import replace
from pathlib import Path

from geopipe.core.errors import GeopipeError, OutputFolderError
from geopipe.core.folder import open_output
from geopipe.core.notes import collecting
from geopipe.export.evidence import Pictures
from geopipe.export.gis.survey_files import SUMMARY, SURVEY_FILES, read_summary, read_survey
from geopipe.farming.comparison import compared
from geopipe.farming.home import refuse_as_output
from geopipe.options.farming import CompareOptions
from geopipe.pipeline.farm.dressings import ask_before_replacing
from geopipe.pipeline.farm.surveys import with_farms_cuts
from geopipe.pipeline.survey_folder import provenance, stage_survey
from geopipe.survey.summary import Summary
from geopipe.survey.survey import Survey


def _mapped(folder: Path) -> Survey:
    survey = read_survey(folder)
    if survey.summary.comparison:
        raise GeopipeError(f"{folder} is a comparison itself. Give two surveys that were mapped.")
    if survey.cells is None:
        raise GeopipeError(
            f"{folder} has no map, because its photos have no positions. Map it again with `positions`."
        )
    return with_farms_cuts(folder, survey)


def compare_surveys(options: CompareOptions) -> Survey:
    output = options.output
    refuse_as_output(output)
    if (output / SUMMARY).exists() and not read_summary(output).comparison:
        raise OutputFolderError(
            f"{output} holds a survey, which would be lost. Choose a new folder."
        )
    with collecting() as notes:
        earlier, later = _mapped(options.earlier), _mapped(options.later)
        if earlier.day and later.day and earlier.day > later.day:
            raise GeopipeError(
                f"{options.earlier} is of {earlier.day}, and {options.later} of {later.day}. Give the earlier one first."
            )
        inputs = [str(options.earlier), str(options.later)]
        survey = compared(
            earlier, later, Summary(**provenance(), inputs=inputs, settings=later.summary.settings)
        )
        ask_before_replacing(output, later.summary.visit)
    survey = replace(survey, summary=survey.summary.but(notes=notes))
    with open_output(output) as folder:
        stage_survey(folder, survey, Pictures(options.later, overlays=folder.staging))
        folder.publish(SURVEY_FILES)
    return survey
