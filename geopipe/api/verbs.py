"""The verbs. Each imports its part of the pipeline when it is called, so that importing geopipe is quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from geopipe.api.signatures import taking
from geopipe.core.sources import SomePath
from geopipe.options.farming import AppliedOptions, CompareOptions, FarmOptions, SeasonOptions
from geopipe.options.learning import DemoOptions, EvaluateOptions, SimulateOptions, TrainOptions
from geopipe.options.mapping import (
    BatchOptions,
    CalibrateOptions,
    InspectOptions,
    MapOptions,
    ReviewOptions,
)
from geopipe.options.planning import PlanOptions, PlotOptions, TrialOptions
from geopipe.options.prescribing import PrescribeOptions, ReexportOptions, ReportOptions

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame

    from geopipe.survey.survey import Survey


@taking(InspectOptions)
def inspect(options: InspectOptions) -> "GeoDataFrame":
    """One row a file: what it is, how fine, where, and which measures it allows."""
    from geopipe.pipeline.inspection import as_frame, inspect_files

    return as_frame(inspect_files(options))


@taking(MapOptions)
def map(options: MapOptions) -> "GeoDataFrame":
    """Map any mix of orthomosaics, photos and folders. Returns the cells, or the photos if none has a position."""
    from geopipe.pipeline.map.run import map_survey

    return map_survey(options).main_layer


@taking(BatchOptions)
def batch(options: BatchOptions) -> "DataFrame":
    """Map each subfolder and each GeoTIFF in a folder as its own field. One row a field.

    A subfolder's own boundary, plots and positions files are used. A failure is recorded
    in its row, and does not stop the rest.
    """
    from geopipe.pipeline.batch import as_table, map_each

    return as_table(map_each(options))


def read_survey(folder: SomePath) -> "Survey":
    """A folder's `summary`, `day` and `evidence`, and its `cells`, `fields`, `photos` and `plots` where it has them."""
    from geopipe.export.gis import survey_files

    return survey_files.read_survey(Path(folder))


@taking(CalibrateOptions)
def calibrate(options: CalibrateOptions) -> "GeoDataFrame":
    """Correct a survey with ground samples. Returns its cells, or its photos if it has no map.

    The samples are kept in its folder, and fitted again whenever it is mapped again.
    """
    from geopipe.pipeline.calibration import calibrate_survey

    return calibrate_survey(options).main_layer


@taking(ReviewOptions)
def review(options: ReviewOptions) -> "DataFrame":
    """Take the answers in review/questions.csv and any edits to the plants layer, and update the survey.

    Returns the next round of questions, which is also in that file. It is empty once there are enough.
    """
    from geopipe.export.review.table import as_table
    from geopipe.pipeline.review import review_survey

    return as_table(review_survey(options).questions)


@taking(PrescribeOptions)
def prescribe(options: PrescribeOptions) -> "GeoDataFrame":
    """Turn a survey into zones with rates, and files for the tractor. Returns the zones.

    With the rule zones and no `rates`, it only returns and draws the zones, each with its mean.
    """
    from geopipe.pipeline.prescription import prescribe_survey, show_zones

    return (show_zones(options) if options.only_shows_zones else prescribe_survey(options)).zones


@taking(ReexportOptions)
def reexport(options: ReexportOptions) -> "GeoDataFrame":
    """Write the tractor's files again from prescription.gpkg, with any edits. Returns the zones."""
    from geopipe.pipeline.prescription import export_again

    return export_again(options).zones


@taking(ReportOptions)
def report(options: ReportOptions) -> Path:
    """Write report.pdf for the farmer, and return its path."""
    from geopipe.pipeline.report import report_on

    return report_on(options)


@taking(FarmOptions)
def farm(options: FarmOptions) -> "GeoDataFrame":
    """Make a farm's folder, or change only what is given. Every survey inside it uses its settings.

    Returns the paddocks.
    """
    from geopipe.pipeline.farm.setting_up import set_up_farm

    return set_up_farm(options).paddocks


@taking(AppliedOptions)
def applied(options: AppliedOptions) -> "DataFrame":
    """Record a survey's prescription in its farm's ledger as spread, once however often it is called.

    Returns its rows of applications.csv, one a paddock.
    """
    from geopipe.pipeline.farm.applying import record_spreading

    return record_spreading(options).rows


@taking(SeasonOptions)
def season(options: SeasonOptions) -> "DataFrame":
    """Write a farm's season.csv, season_farm.csv and season.pdf. Returns the first: one row a paddock and visit."""
    from geopipe.pipeline.farm.season import sum_up_season

    return sum_up_season(options).table


@taking(CompareOptions)
def compare(options: CompareOptions) -> "GeoDataFrame":
    """Map the change between two surveys, later less earlier, as a survey like any other. Returns its cells."""
    from geopipe.pipeline.comparing import compare_surveys

    return compare_surveys(options).main_layer


def rules() -> "DataFrame":
    """The built-in rules, each with the `path` of a file to copy and edit."""
    from geopipe.prescription.rules import preset_table

    return preset_table()


@taking(PlanOptions)
def plan(options: PlanOptions) -> "GeoDataFrame":
    """Where to take photos, as GPX, KML and CSV. With a `camera`, `attrs["flight"]` has the height."""
    from geopipe.pipeline.plan import plan_photos

    points, flight = plan_photos(options)
    points.attrs["flight"] = flight and flight._asdict()
    return points


@taking(PlotOptions)
def plots(options: PlotOptions) -> "GeoDataFrame":
    """A grid of trial plots between four corners, as a new GeoPackage for `map`."""
    from geopipe.pipeline.plots import lay_out_plots

    return lay_out_plots(options)


@taking(TrialOptions)
def trial(options: TrialOptions) -> "DataFrame":
    """Write trial_plots.csv, treatment_means.csv and trial.pdf from surveys of the same plots.

    Returns the means, one row a survey, treatment and quantity; with no treatments, one row a survey and plot.
    """
    from geopipe.pipeline.trials import sum_up_trial

    found = sum_up_trial(options)
    return found.plots if found.means is None else found.means


@taking(SimulateOptions)
def simulate(options: SimulateOptions) -> "DataFrame":
    """Draw imagery with exact truth. What is not given is random. Returns the table in truth.csv."""
    from geopipe.pipeline.simulation import draw_imagery

    return draw_imagery(options)


@taking(DemoOptions)
def demo(options: DemoOptions) -> "GeoDataFrame":
    """Simulate a cart run over a field, map it, prescribe and report. Returns the zones.

    Their `attrs` hold the RMSE of clover cover against the simulator's truth, on photos and on the map.
    """
    from geopipe.pipeline.demo import run_demo

    result = run_demo(options)
    zones = result.prescription.zones
    zones.attrs = {"photo_rmse": result.photo_rmse, "map_rmse": result.map_rmse}
    return zones


@taking(TrainOptions)
def train(options: TrainOptions) -> dict[str, Any]:
    """Train from a recipe, or fine-tune a model. Returns the cross-validation scores, if any.

    The same call resumes an interrupted run.
    """
    from geopipe.pipeline.training import train_model

    return train_model(options)


@taking(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> dict[str, Any]:
    """Score a model on labelled `data`. A recipe, or a model with `folds`, is trained again for each fold."""
    from geopipe.pipeline.training import evaluate_model

    return evaluate_model(options)
