"""`geopipe trial`."""

from pathlib import Path

from geopipe.core.errors import GeopipeError
from geopipe.core.folder import open_output
from geopipe.core.tables import write_csv
from geopipe.export.gis.survey_files import read_survey
from geopipe.export.report.trial_pdf import write_trial_report
from geopipe.farming.home import Farm
from geopipe.options.planning import TrialOptions
from geopipe.pipeline.farm.surveys import with_farms_cuts
from geopipe.pipeline.letterhead import letterhead
from geopipe.survey.survey import Survey
from geopipe.survey.trial import Trial, make_trial

PLOTS, MEANS, REPORT = "trial_plots.csv", "treatment_means.csv", "trial.pdf"


def _with_plots(folder: Path) -> Survey:
    survey = read_survey(folder)
    if survey.plots is None:
        raise GeopipeError(f"{folder} has no plots. Map it again with `plots`.")
    return with_farms_cuts(folder, survey)


def sum_up_trial(options: TrialOptions) -> Trial:
    if not (folders := {Path(each).resolve(): Path(each) for each in options.surveys}):
        raise GeopipeError("`surveys`: give the folder of at least one.")
    is_plain = len({whole.name for whole in folders}) == len(folders)
    surveys = {
        whole.name if is_plain else given.as_posix(): _with_plots(given)
        for whole, given in folders.items()
    }
    trial = make_trial(surveys, options.treatments, options.by)
    with open_output(options.output, "trial") as output:
        write_csv(trial.plots, output.staging / PLOTS)
        if trial.means is not None:
            write_csv(trial.means, output.staging / MEANS)
        write_trial_report(
            output.staging / REPORT,
            trial,
            letterhead(Farm.around(next(iter(folders))), None, options),
        )
        output.publish()
    return trial
