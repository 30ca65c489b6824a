"""Options that several commands share. Their values are checked by the API."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Command(click.Command):
    """Click keeps only the last of an option that is given twice."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for each in given:
            is_plain_flag = (
                isinstance(each, click.Option) and each.is_flag and not each.secondary_opts
            )
            if given.count(each) > 1 and not each.multiple and not is_plain_flag:
                raise click.UsageError(
                    f"{each.opts[-1]} was given more than once, and takes one value."
                )
        return super().parse_args(ctx, args)


def option(name: str, metavar: str, text: str, kind: type = str, **extra: Any) -> Decorator:
    return click.option(name, metavar=metavar, help=text, type=kind, **extra)


def repeatable(name: str, metavar: str, text: str, kind: type = str) -> Decorator:
    return option(
        name, metavar, text, kind, multiple=True, callback=lambda _, __, values: values or None
    )


def number(name: str, metavar: str, text: str) -> Decorator:
    return option(name, metavar, text, float)


def flag(name: str, text: str) -> Decorator:
    return click.option(name, is_flag=True, default=None, help=text)


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def output(text: str, required: bool = True) -> Decorator:
    return click.option("-o", "--output", metavar="DIR", required=required, help=text)


gsd = option("--gsd-mm", "X[,Y]", "Ground size of a photo's pixel.")
bands = option(
    "--bands", "NAMES", "An orthomosaic's bands in order, such as blue,green,red,rededge,nir."
)
crop = option("--crop", "NAME", "canola, soybean, maize, beet, potato or a TOML file.")
positions_crs = option("--positions-crs", "CRS", "The CRS of a table's x and y.")
units = option("--units", "metric|us", "Units of the product, or of the report.")
names = together(
    option("--client", "TEXT", "The client's name."), option("--farm", "TEXT", "The farm's name.")
)
imagery = together(bands, gsd, number("--height-m", "X", "The camera's height above the ground."))
hardware = together(
    option("--device", "auto|cpu|cuda", "Where to run the models. [default: auto]"),
    option("--precision", "auto|float32", "float32 is slower, for comparisons. [default: auto]"),
)
mapping = together(
    repeatable("--measure", "NAMES", "Any of clover,biomass,stand,docks,vegetation."),
    option(
        "--model",
        "PATH",
        "Your own model: a trained folder or a Deepness .onnx file.",
        multiple=True,
    ),
    option("--boundary", "FILE", "Field polygons; those that the imagery covers are mapped."),
    flag("--all-fields", "Keep the boundary's other fields too, with no estimates."),
    number("--cell", "METRES", "Cell size. [default: 5]"),
    option("--plots", "FILE", "Trial plots."),
    number("--plot-buffer", "METRES", "Leave out this rim of each plot."),
    imagery,
    option("--canopy-height", "FILE", "A raster of sward height in metres, for biomass."),
    number("--coverage", "FRACTION", "Look at only this share of each cell of an orthomosaic."),
    option("--positions", "FILE", "A table of positions by file name, or a GPX or CSV track."),
    positions_crs,
    option("--time-zone", "ZONE", "Of the camera's clock, such as Europe/Dublin or +01:00."),
    number("--clock-offset", "SECONDS", "Added to the camera's time."),
    option("--antenna-offset", "AHEAD,RIGHT", "Metres from the antenna to the camera."),
    option("--dem", "FILE", "Terrain heights, to correct heights above take-off."),
    option("--take-off", "LAT,LON", "With --dem. [default: the first photo]"),
    option("--photo-table", "FILE", "Each photo's ndvi, height_cm or plot."),
    option("--frame-mask", "IMAGE", "Black where every photo shows a wheel or a frame."),
    crop,
    number("--row-spacing", "METRES", "The drill's spacing; corrects each photo's scale."),
    number("--seeding-rate", "SEEDS_PER_M2", "Flag counts above it."),
    number("--target-stand", "PLANTS_PER_M2", "Instead of the crop's own target."),
    flag("--masks", "Also save class masks and annotated pictures."),
    hardware,
    option("--scheduler", "ADDRESS", "Run on this Dask cluster."),
    option(
        "--block-px", "N", "Side of a block; smaller needs less memory. [default: up to 1024]", int
    ),
)
exporting = together(
    repeatable(
        "--export",
        "FORMATS",
        "Any of isoxml,shapefile,deere,trimble,agleader,cnh,agras,geojson,kml, or all. [default: shapefile,isoxml]",
    ),
    option("--isoxml-version", "3|4", "[default: 3]", int),
    option("--isoxml-type", "grid2|grid1|polygons", "[default: grid2]"),
    names,
)
learning = together(
    option("--data", "PATH", "Labelled pictures, or the folder that a recipe's paths start from."),
    gsd,
    option("--box-order", "xy|yx", "Of USask boxes, where the pictures cannot tell."),
    option("--folds", "N", "Cross-validate, keeping each group of pictures in one fold.", int),
    option("--steps", "N", "Instead of the recipe's.", int),
    option("--seed", "N", "Instead of the recipe's.", int),
    option("--encoder", "NAME", "Instead of the recipe's."),
)
