"""Every other command, on a usual input and on one ten times as large."""

import contextlib
import time

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from affine import Affine

from geopipe.cli.commands import commands
from geopipe.export.machine.formats import FORMATS
from geopipe_sim.georeference import NORTH_WEST_M, UTM
from geopipe_sim.noise import smooth_noise
from harness import JPEG, TILED, WORK, command, fresh, repeated, table

CLOVER_RULE = "--rule clover-grazed --base-rate 27 --date 2027-06-15"
COVER_RULE = "--rule more-where-low --column canopy_cover --base-rate 40"


def step(name, text, *paths):
    """The command's words, with a path in place of each _."""
    remaining = iter(paths)
    return name, [str(next(remaining)) if word == "_" else word for word in text.split()]


def cart_steps(scale):
    cart, survey, count = fresh("cart"), fresh("survey"), 200 * scale
    photos, boundary, side_m = cart / "photos", cart / "boundary.geojson", 327 * scale**0.5
    size = f"--size-m {side_m} --count {count} --size-px 448,336"
    yield step("simulate a cart run: 200 photos, 10 ha", f"simulate cart -o _ {size}", cart)
    yield step("inspect them", "inspect _ --json", photos)
    mapping = "map _ -o _ --boundary _ --measure clover --gsd-mm 1"
    yield step("map clover", mapping, photos, survey, boundary)
    yield step("interpolate again, to 4 m", f"{mapping} --cell 4", photos, survey, boundary)
    truth = pd.read_csv(cart / "truth.csv").rename(columns={"clover_cover": "clover_fraction"})
    truth[::20].to_csv(WORK / "samples.csv", index=False)
    yield step("calibrate on 10 cuts", "calibrate _ _", survey, WORK / "samples.csv")
    yield step("prescribe", f"prescribe _ {CLOVER_RULE}", survey)
    yield step("plan 200 photos", f"plan _ -o _ --photos {count}", boundary, fresh("plan"))
    few, weighing = sorted(photos.iterdir())[: 4 * scale], "--measure biomass --gsd-mm 1"
    yield step("map biomass on 4", f"map {'_ ' * len(few)} -o _ {weighing}", *few, fresh("out"))


def mosaic_steps(scale):
    ortho, out = (
        repeated(f"breadth-{scale}", "stand", 512 * round(12.4 * scale**0.5), JPEG),
        fresh("out"),
    )
    yield step("inspect a mosaic of 40 Mpx", "inspect _", ortho)
    yield step("map vegetation", "map _ -o _ --measure vegetation", ortho, out)
    yield step("map stand", "map _ -o _ --measure stand", ortho, out)
    yield step("find rows again, for 2 m cells", "map _ -o _ --measure stand --cell 2", ortho, out)


def write_farm(folder, scale):
    """Patchy green at 0.5 m, in 15 irregular fields to each 90 ha."""
    folder.mkdir()
    rng, side_px = np.random.default_rng(scale), round(1900 * scale**0.5)
    shape, (west, north), side_m = (side_px, side_px), NORTH_WEST_M, side_px / 2
    growth = sum(smooth_noise(rng, shape, size_px) for size_px in (500, 100, 15, 1))
    rgb = np.where(growth > 0, *np.uint8([(40, 140, 30), (130, 100, 80)])[..., None, None])
    place = UTM.to_wkt(), Affine(0.5, 0, west, 0, -0.5, north)
    with rasterio.open(
        folder / "farm.tif", "w", "GTiff", *shape, 3, *place, "uint8", **TILED
    ) as file:
        file.write(rgb)
    centres = shapely.multipoints(rng.random((15 * scale, 2)) * (side_m, -side_m) + NORTH_WEST_M)
    farm = shapely.box(west, north - side_m, west + side_m, north)
    fields = shapely.buffer(shapely.get_parts(shapely.voronoi_polygons(centres)) & farm, -2)
    gpd.GeoDataFrame(geometry=fields, crs=UTM).to_file(folder / "fields.gpkg")
    return folder / "farm.tif", folder / "fields.gpkg"


def farm_steps(scale):
    out, (ortho, fields) = fresh("out"), write_farm(fresh("farm"), scale)
    mapping = "map _ --boundary _ -o _ --measure vegetation"
    yield step("map a farm: 15 fields, 90 ha", mapping, ortho, fields, out)
    yield step("zone it", f"prescribe _ {COVER_RULE}", out)
    for name in FORMATS:
        yield step(f"export {name}", f"export _ --export {name}", out)
    yield step("report", "report _", out)
    corners = "52.5,-8.2,52.5,-8.19,52.495,-8.19,52.495,-8.2"
    trial = f"plots -o _ --corners {corners} --rows {10 * scale} --columns 20"
    yield step("lay out 200 plots", trial, out / f"plots-{time.time_ns()}.gpkg")


def learning_steps(scale):
    swards = fresh("swards")
    yield step(
        "simulate 8 swards", f"simulate sward -o _ --count {8 * scale} --size-px 256", swards
    )
    yield step("evaluate on them", "evaluate clover --data _ --gsd-mm 1", swards)
    training = f"train clover --data _ -o _ --gsd-mm 1 --steps {10 * scale}"
    yield step("train on them for 10 steps", training, swards, fresh("out"))


def in_python(*arguments):
    started = time.perf_counter()
    with (
        open(WORK / "log.txt", "w") as log,
        contextlib.redirect_stdout(log),
        contextlib.redirect_stderr(log),
    ):
        commands(arguments, standalone_mode=False)
    return time.perf_counter() - started


def main():
    for steps in (cart_steps, mosaic_steps, farm_steps, learning_steps):
        usual, large = (
            {name: command(*words) for name, words in steps(scale)} for scale in (1, 10)
        )
        # The first pass pays for the imports.
        _, *warm = (
            {name: in_python(*words) for name, words in steps(scale)} for scale in (1, 1, 10)
        )
        table(
            ("Step", "Usual, s", "In Python", "Ten times, s", "In Python", "Peak MB"),
            [
                (
                    name,
                    run.seconds,
                    warm[0][name],
                    large[name].seconds,
                    warm[1][name],
                    round(large[name].peak_mb),
                )
                for name, run in usual.items()
            ],
        )


if __name__ == "__main__":
    main()
