"""The commands."""

import gc
import json
import sys
from pathlib import Path
from typing import Any

import click

import geopipe
from geopipe.cli import options, printing
from geopipe.cli.options import flag, number, option, repeatable
from geopipe.core.notes import LOGGER


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(geopipe.__version__, prog_name="geopipe")
def commands() -> None:
    """Drone orthomosaics and cart photos to maps of clover, dry matter and plants, and to nitrogen rates."""


commands.command_class = options.Command


def _summary(folder: str) -> Any:
    return json.loads(Path(folder, "summary.json").read_text(encoding="utf-8"))


@commands.command()
@click.option("-o", "--output", metavar="DIR", default="geopipe-demo", show_default=True)
def demo(output: str) -> None:
    """Simulate a field, map its clover and prescribe."""
    with printing.progress_bars() as progress:
        errors = geopipe.demo(output, progress=progress).attrs
    summary = _summary(output)
    printing.survey(summary, output)
    printing.prescription(summary["prescription"], output)
    click.echo(
        f"Error against the simulated truth (RMSE of clover cover): {100 * errors['photo_rmse']:.1f} points on the photos, "
        f"{100 * errors['map_rmse']:.1f} on the map. Real fields are harder."
    )
    click.echo(f"The report is {Path(output, 'report.pdf')}.")


@commands.command()
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("--json", "as_json", is_flag=True, help="Print a list with one object a file.")
@options.imagery
def inspect(inputs: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Say what each file is, and which measures it allows."""
    table = geopipe.inspect(inputs, **given).drop(columns="geometry")
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    if as_json:
        click.echo(json.dumps(rows, indent=2))
    for row in () if as_json else rows:
        printing.inspected(row)


@commands.command("map")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@options.output("Where the survey goes. Running again resumes.")
@options.mapping
def map_(inputs: tuple[str, ...], output: str, **given: Any) -> None:
    """Map any mix of orthomosaics, photos and folders."""
    from geopipe.api.warming import start_compiling

    start_compiling(given)
    with printing.progress_bars() as progress:
        geopipe.map(inputs, output, progress=progress, **given)
    printing.survey(_summary(output), output)


@commands.command()
@click.argument("folder")
@options.output("Where the surveys go, one folder a field.")
@options.mapping
def batch(folder: str, output: str, **given: Any) -> None:
    """Map each subfolder or GeoTIFF of FOLDER as its own field."""
    with printing.progress_bars() as progress:
        table = geopipe.batch(folder, output, progress=progress, **given)
    for row in table.to_dict("records"):
        click.echo(f"{row['field']}: {row['error'] if row['status'] == 'failed' else 'done'}")
    if failed := int((table["status"] == "failed").sum()):
        raise geopipe.GeopipeError(
            f"{failed} of {len(table)} fields failed. Mend them and run again; the others will not be redone."
        )


@commands.command()
@click.argument("folder", metavar="DIR")
@click.argument("samples")
@number("--cutting-height-cm", "CM", "At which the samples were cut; 0 is to the ground.")
@option("--plate-equation", "A,B", "kg DM/ha = A x plate reading + B.")
@options.positions_crs
def calibrate(folder: str, samples: str, **given: Any) -> None:
    """Correct a survey with five or more ground samples."""
    geopipe.calibrate(folder, samples, **given)
    printing.calibration(_summary(folder))
    click.echo("See calibration.png. Prescribe again to use the result.")


@commands.command()
@click.argument("folder", metavar="DIR")
@option("--rule", "NAME_OR_FILE", "See `geopipe rules`.")
@number("--base-rate", "KG_N_PER_HA", "What this one dressing would be if spread evenly.")
@option("--date", "YYYY-MM-DD", "The day of spreading. [default: today]")
@option("--column", "NAME", "For the rules more-where-low and more-where-high.")
@option(
    "--product",
    "NAME",
    "urea, can, an, ammonium-sulphate, uan28, uan30, uan32 or your own. [default: urea]",
)
@number("--n-percent", "X", "The product's N by mass.")
@number("--density", "KG_PER_L", "Of a liquid, which is then dosed by volume.")
@options.units
@number("--price", "X", "Of a tonne of product, or with US units a short ton.")
@number("--min-rate", "KG_N_PER_HA", "The lowest rate.")
@number("--max-rate", "KG_N_PER_HA", "The highest rate.")
@number("--step", "KG_N_PER_HA", "Rates are multiples of this.")
@number("--yearly-cap", "KG_N_PER_HA", "No ground goes over it, counting --n-applied.")
@number("--n-applied", "KG_N_PER_HA", "So far this year, slurry included.")
@number("--total-product", "AMOUNT", "Share out this much: kg or L, or lb or gal.")
@number(
    "--spreader-min",
    "RATE",
    "In the product's unit; less becomes zero or this. [default: 9 kg N/ha]",
)
@number("--width", "METRES", "The spreading width. [default: 12]")
@number("--min-area", "M2", "Of a zone. [default: the width squared]")
@option("--max-rates", "N", "For each base rate. [default: 5]", int)
@option("--heading", "DEGREES|auto", "The driving direction; auto is along the field.")
@repeatable("--exclude", "FILE", "Polygons that get nothing, from now on. May be repeated.")
@repeatable("--watercourses", "FILE", "Lines or polygons to keep --buffer away from. Likewise.")
@repeatable("--buffer", "METRES", "From watercourses; once, or once for each file.", float)
@flag("--clear-exclusions", "Forget the earlier exclusions and watercourses.")
@options.exporting
def prescribe(folder: str, **given: Any) -> None:
    """Turn a survey into zones, rates and files for the tractor."""
    geopipe.prescribe(folder, **given)
    printing.prescription(_summary(folder)["prescription"], folder)


@commands.command()
@click.argument("folder", metavar="DIR")
@options.exporting
def export(folder: str, **given: Any) -> None:
    """Write the tractor's files again, after editing the zones in QGIS."""
    geopipe.reexport(folder, **given)
    printing.prescription(_summary(folder)["prescription"], folder)


@commands.command()
@click.argument("folder", metavar="DIR")
@options.units
@options.names
@option("--consultant", "TEXT", "Who signs it.")
def report(folder: str, **given: Any) -> None:
    """Write a PDF for the farmer."""
    click.echo(f"The report is {geopipe.report(folder, **given)}.")


@commands.command()
@click.argument("name", required=False)
@click.option("-o", "--output", metavar="FILE", help="Copy the rule to a new file, to edit.")
def rules(name: str | None, output: str | None) -> None:
    """List the built-in rules, or show or copy one."""
    table = geopipe.rules().set_index("name")
    if name is None:
        click.echo("\n".join(f"{rule:16} {basis}" for rule, basis in table["basis"].items()))
    elif name not in table.index:
        raise geopipe.GeopipeError(
            f"There is no rule '{name}'. Choose from {', '.join(table.index)}."
        )
    elif output is None:
        click.echo(Path(str(table.at[name, "path"])).read_text(encoding="utf-8"), nl=False)
    else:
        try:
            with Path(output).open("xb") as file:
                file.write(Path(str(table.at[name, "path"])).read_bytes())
        except OSError as error:
            raise geopipe.GeopipeError(
                f"Cannot write {output}: {error.strerror}. Name a new file."
            ) from error


@commands.command()
@click.argument("boundary")
@options.output("Where the GPX, KML and CSV files go.")
@option("--photos", "N", "How many. [default: 100]", int)
@option("--ortho", "FILE", "An orthomosaic, to cover the field's different looks too.")
@options.bands
@option("--camera", "NAME_OR_PHOTO", "To be told the height, such as mavic-3e.")
@repeatable("--measure", "NAMES", "That the height is for. [default: clover]")
def plan(boundary: str, output: str, **given: Any) -> None:
    """Propose where to take photos, and from how high."""
    with printing.progress_bars() as progress:
        points = geopipe.plan(boundary, output, progress=progress, **given)
    click.echo(f"{len(points)} points are in {output}, as GPX, KML and CSV.")
    if flight := points.attrs["flight"]:
        click.echo(
            f"Take them {flight['height_m']:.1f} m above the ground for {flight['gsd_m'] * 1000:g} mm pixels, "
            f"and no higher than {flight['highest_m']:.1f} m ({flight['coarsest_gsd_m'] * 1000:g} mm)."
        )


@commands.command()
@click.option("-o", "--output", metavar="FILE.gpkg", required=True)
@option(
    "--corners",
    "LAT,LON,...",
    "Four corners in order round the trial, or a file of them.",
    required=True,
)
@option(
    "--rows",
    "N",
    "Of plots; the first runs from the first corner to the second.",
    int,
    required=True,
)
@option("--columns", "N", "Plots in a row.", int, required=True)
@option("--alley", "METRES[,METRES]", "Between columns, and between rows.")
def plots(output: str, **given: Any) -> None:
    """Lay out a grid of trial plots."""
    click.echo(f"{len(geopipe.plots(output, **given))} plots are in {output}.")


@commands.command()
@click.argument(
    "kind", type=click.Choice(["sward", "field", "cart", "stand", "stand-field"]), default="sward"
)
@options.output("Where the imagery and its truth go.")
@option("--seed", "N", "[default: 0]", int)
@option("--count", "N", "Pictures or photos.", int)
@number("--gsd-mm", "X", "[default: 1, or 4 for stands]")
@option("--size-px", "W[,H]", "Of a picture. [default: 512]")
@option("--size-m", "W[,H]", "Of a field.")
@option(
    "--cutouts", "DIR", "RGBA plants; folders named clover or grass are those, and others weeds."
)
@option("--soil", "DIR", "Photos of bare soil.")
@number("--plants-m2", "X", "From 10 to 3000 (full cover) in a sward, or the crop's density.")
@number("--clover-share", "FRACTION", "Of the clover and grass plants.")
@number("--weed-share", "FRACTION", "Of all plants.")
@click.option("--flowers/--no-flowers", default=None)
@option("--crop", "NAME", "canola, soybean, maize, beet or cereal.")
@number("--row-spacing", "METRES", "Of a stand.")
@number("--weeds-m2", "X", "In a stand.")
@click.option("--curved/--straight", default=None)
def simulate(kind: str, output: str, **given: Any) -> None:
    """Draw imagery with exact truth. What is not given is random."""
    with printing.progress_bars() as progress:
        geopipe.simulate(kind, output, progress=progress, **given)
    click.echo(f"The imagery and its truth are in {output}.")


@commands.command()
@click.argument("recipe", metavar="MODEL_OR_RECIPE")
@options.output("Where the model goes. Running again resumes.")
@options.learning
def train(recipe: str, output: str, **given: Any) -> None:
    """Fine-tune clover, biomass, stand, docks or a model's folder, or train from a recipe."""
    with printing.progress_bars() as progress:
        printing.scores(geopipe.train(recipe, output, progress=progress, **given))
    click.echo(f"Use the model with: geopipe map INPUT -o DIR --model {output}")


@commands.command()
@click.argument("model", metavar="MODEL_OR_RECIPE")
@options.output("Also write the scores, predictions and plots here.", required=False)
@options.learning
@option("--only", "PATTERN", "Score the pictures whose names match.")
@option("--skip", "PATTERN", "Leave out those whose names match.")
@options.crop
@number("--radius-cm", "X", "Within which a plant is found. [default: 2.5]")
@repeatable("--degrade-mm", "X,...", "Also score as if taken at these GSDs.")
@flag("--with-readings", "Let the biomass model use the table's NDVI and height.")
@options.hardware
def evaluate(model: str, output: str | None, **given: Any) -> None:
    """Score a model on labelled pictures."""
    with printing.progress_bars() as progress:
        scores = geopipe.evaluate(model, output, progress=progress, **given)
    printing.scores(scores)


def main() -> None:
    """A user's mistake is one line and exit status 2."""
    for stream in (sys.stdout, sys.stderr):  # a Windows pipe cannot hold every script
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    LOGGER.addHandler(printing.Notes())
    try:
        commands(prog_name="geopipe", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except (geopipe.GeopipeError, click.ClickException) as error:
        message = (
            f"{error.format_message()} See --help."
            if isinstance(error, click.ClickException)
            else str(error)
        )
        click.echo(f"geopipe: {' '.join(message.split())}", err=True)
        sys.exit(2)
    except click.Abort:
        click.echo("geopipe: stopped. Run the same command to resume.", err=True)
        sys.exit(130)
    finally:
        gc.freeze()  # or Python sweeps every library's objects on its way out
