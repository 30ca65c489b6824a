"""The commands. Each imports its part of the pipeline only when it runs."""

import json
from pathlib import Path

import click

from geopipe.cli.building import Commands, as_typed
from geopipe.core.errors import GeopipeError
from geopipe.core.version import __version__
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
from geopipe.options.shared import AppOptions


@click.group(
    cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="geopipe")
def commands() -> None:
    """Drone orthomosaics and cart photos to maps of clover, dry matter and plants, and to nitrogen rates."""


@commands.taking(AppOptions)
def app(options: AppOptions) -> None:
    """Do it all in the browser, on this computer alone."""
    from geopipe.app.server import serve

    serve(
        options,
        lambda address: click.echo(
            f"geopipe is at {address}\nLeave this window open; Ctrl-C stops it."
        ),
    )


@commands.taking(DemoOptions)
def demo(options: DemoOptions) -> None:
    """Simulate a field, map its clover and prescribe."""
    from geopipe.cli import printing
    from geopipe.pipeline.demo import run_demo

    result = run_demo(options)
    printing.survey(result.survey.summary, options.output)
    printing.prescription(result.prescription, options.output)
    click.echo(
        f"Error against the simulated truth (RMSE of clover cover): {100 * result.photo_rmse:.1f} points on the photos, "
        f"{100 * result.map_rmse:.1f} on the map. Real fields are harder."
    )
    click.echo(f"The report is {result.report}.")


@commands.taking(InspectOptions)
@click.option("--json", "as_json", is_flag=True, help="Print a list with one object a file.")
def inspect(options: InspectOptions, as_json: bool) -> None:
    """Say what each file is, and which measures it allows."""
    from geopipe.cli import printing
    from geopipe.pipeline.inspection import inspect_files

    files = [
        each._replace(note=each.note and as_typed(each.note)) for each in inspect_files(options)
    ]
    if as_json:
        click.echo(json.dumps([each._asdict() for each in files], indent=2))
    for each in () if as_json else files:
        printing.inspected(each)


@commands.taking(MapOptions, "map")
def map_(options: MapOptions) -> None:
    """Map any mix of orthomosaics, photos and folders."""
    from geopipe.pipeline.map.warm_up import start_compiling

    start_compiling(options)
    from geopipe.cli import printing
    from geopipe.pipeline.map.run import map_survey

    printing.survey(map_survey(options).summary, options.output)


@commands.taking(BatchOptions)
def batch(options: BatchOptions) -> None:
    """Map each subfolder or GeoTIFF of FOLDER as its own field."""
    from geopipe.pipeline.batch import map_each

    outcomes = map_each(options)
    for each in outcomes:
        click.echo(f"{each.field}: {as_typed(each.error or 'done')}")
    if failed := sum(each.error is not None for each in outcomes):
        raise GeopipeError(
            f"{failed} of {len(outcomes)} fields failed. Mend them and run again; the others will not be redone."
        )


@commands.taking(ReviewOptions)
def review(options: ReviewOptions) -> None:
    """Check counts and covers by eye, in a few rounds of questions."""
    from geopipe.cli import printing
    from geopipe.pipeline.review import review_survey

    printing.review(review_survey(options), options.folder)


@commands.taking(CalibrateOptions)
def calibrate(options: CalibrateOptions) -> None:
    """Correct a survey with five or more ground samples."""
    from geopipe.cli import printing
    from geopipe.pipeline.calibration import calibrate_survey

    printing.calibration(calibrate_survey(options).summary)
    click.echo("See calibration.png. Prescribe again to use the result.")


@commands.taking(PrescribeOptions)
def prescribe(options: PrescribeOptions) -> None:
    """Turn a survey into zones, rates and files for the tractor."""
    from geopipe.cli import printing
    from geopipe.pipeline.prescription import prescribe_survey, show_zones

    if options.only_shows_zones:
        printing.zones(show_zones(options), options.folder)
    else:
        printing.prescription(prescribe_survey(options), options.folder)


@commands.taking(ReexportOptions)
def export(options: ReexportOptions) -> None:
    """Write the tractor's files again, after editing the zones in QGIS."""
    from geopipe.cli import printing
    from geopipe.pipeline.prescription import export_again

    printing.prescription(export_again(options), options.folder)


@commands.taking(ReportOptions)
def report(options: ReportOptions) -> None:
    """Write a PDF for the farmer."""
    from geopipe.pipeline.report import report_on

    click.echo(f"The report is {report_on(options)}.")


@commands.taking(FarmOptions)
def farm(options: FarmOptions) -> None:
    """Make or update a farm, whose surveys share its paddocks, settings and limits."""
    from geopipe.cli import farm_printing
    from geopipe.pipeline.farm.setting_up import set_up_farm

    farm_printing.farm(set_up_farm(options))


@commands.taking(AppliedOptions)
def applied(options: AppliedOptions) -> None:
    """Record a prescription in its farm's ledger as spread."""
    from geopipe.cli import farm_printing
    from geopipe.pipeline.farm.applying import record_spreading

    farm_printing.applied(record_spreading(options))


@commands.taking(SeasonOptions)
def season(options: SeasonOptions) -> None:
    """Give a farm's covers, growth, wedge, clover and nitrogen."""
    from geopipe.cli import farm_printing
    from geopipe.pipeline.farm.season import sum_up_season

    farm_printing.season(sum_up_season(options), options.folder)


@commands.taking(CompareOptions)
def compare(options: CompareOptions) -> None:
    """Map the change between two surveys."""
    from geopipe.cli import printing
    from geopipe.pipeline.comparing import compare_surveys

    printing.survey(compare_surveys(options).summary, options.output)


@commands.command()
@click.argument("name", required=False)
@click.option("-o", "--output", metavar="FILE", help="Copy the rule to a new file, to edit.")
def rules(name: str | None, output: str | None) -> None:
    """List the built-in rules, or show or copy one."""
    from geopipe.prescription.rules import preset_table

    table = preset_table().set_index("name")
    if name is None:
        click.echo("\n".join(f"{rule:16} {basis}" for rule, basis in table["basis"].items()))
    elif name not in table.index:
        raise GeopipeError(f"There is no rule '{name}'. Choose from {', '.join(table.index)}.")
    elif output is None:
        click.echo(Path(str(table.at[name, "path"])).read_text(encoding="utf-8"), nl=False)
    else:
        try:
            with Path(output).open("xb") as file:
                file.write(Path(str(table.at[name, "path"])).read_bytes())
        except OSError as error:
            raise GeopipeError(
                f"Cannot write {output}: {error.strerror}. Name a new file."
            ) from error


@commands.taking(PlanOptions)
def plan(options: PlanOptions) -> None:
    """Propose where to take photos, and from how high."""
    from geopipe.pipeline.plan import plan_photos

    points, flight = plan_photos(options)
    click.echo(f"{len(points)} points are in {options.output}, as GPX, KML and CSV.")
    if flight:
        click.echo(
            f"Take them {flight.height_m:.1f} m above the ground for {flight.gsd_m * 1000:g} mm pixels, "
            f"and no higher than {flight.highest_m:.1f} m ({flight.coarsest_gsd_m * 1000:g} mm)."
        )


@commands.taking(PlotOptions)
def plots(options: PlotOptions) -> None:
    """Lay out a grid of trial plots."""
    from geopipe.pipeline.plots import lay_out_plots

    click.echo(f"{len(lay_out_plots(options))} plots are in {options.output}.")


@commands.taking(TrialOptions)
def trial(options: TrialOptions) -> None:
    """Join a trial's plots to their treatments, across dates."""
    from geopipe.pipeline.trials import MEANS, PLOTS, REPORT, sum_up_trial

    found = sum_up_trial(options)
    click.echo(f"Every plot of every survey is in {options.output / PLOTS}.")
    click.echo(
        f"The means by {' and '.join(found.by)} are in {options.output / MEANS}."
        if found.by
        else "For the treatments' means, give --treatments or --by."
    )
    click.echo(f"The report is {options.output / REPORT}.")


@commands.taking(SimulateOptions)
def simulate(options: SimulateOptions) -> None:
    """Draw imagery with exact truth. What is not given is random."""
    from geopipe.pipeline.simulation import draw_imagery

    draw_imagery(options)
    click.echo(f"The imagery and its truth are in {options.output}.")


@commands.taking(TrainOptions)
def train(options: TrainOptions) -> None:
    """Fine-tune a shipped model or a model's folder, or train from a recipe."""
    from geopipe.cli import printing
    from geopipe.pipeline.training import train_model

    printing.scores(train_model(options))
    click.echo(f"Use the model with: geopipe map INPUT -o DIR --model {options.output}")


@commands.taking(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> None:
    """Score a model on labelled pictures."""
    from geopipe.cli import printing
    from geopipe.pipeline.training import evaluate_model

    printing.scores(evaluate_model(options))
