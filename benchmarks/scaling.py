"""How `map` scales: python benchmarks/scaling.py [size] [layouts] [coverage] [pasture]."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from itertools import product

import numpy as np
import rasterio
from rasterio.windows import Window

import geopipe
from geopipe.inference.engine import Device, load_engine
from geopipe.inference.loading import load_model
from harness import HERE, JPEG, TILED, command, fresh, repeated, simulated, table

SMALL_PX, LARGE_PX = 7168, 22_528
RELEASE_0_2_0 = "4190153"


def model_alone_mpx_s(measure, ortho):
    """Every core on 512 px tiles already in memory, with no margin to pay for."""
    engine = load_engine(load_model(measure), Device())
    with rasterio.open(ortho) as dataset:
        tile = np.ascontiguousarray(dataset.read(window=Window(0, 0, 512, 512)).transpose(1, 2, 0))
    with ThreadPoolExecutor(Device().thread_count) as threads:
        list(threads.map(engine, [tile] * 8))
        started = time.perf_counter()
        for _ in threads.map(engine, [tile] * 200):
            pass
    return 200 * 512**2 / 1e6 / (time.perf_counter() - started)


def size():
    rows = []
    for measure in ("clover", "stand"):
        orthos = [
            repeated(f"{measure}-jpeg-{side}", measure, side, JPEG) for side in (SMALL_PX, LARGE_PX)
        ]
        small, large = (
            command("map", ortho, "-o", fresh("out"), "--measure", measure) for ortho in orthos
        )
        alone, whole = model_alone_mpx_s(measure, orthos[0]), LARGE_PX**2 / 1e6 / large.seconds
        rows.append(
            (
                measure,
                alone,
                whole,
                f"{whole / alone:.0%}",
                round(small.peak_mb),
                round(large.peak_mb),
            )
        )
    table(
        (
            "Measure",
            "Model alone, Mpx/s",
            "Whole command on 508 Mpx",
            "Share",
            "Peak MB at 51 Mpx",
            "At 508 Mpx",
        ),
        rows,
    )


def layouts():
    kinds = {
        "tiled UTM": {"profile": TILED},
        "striped": {"profile": {"compress": "deflate", "zlevel": 1}},
        "JPEG": {"profile": JPEG},
        "EPSG:4326": {"profile": TILED, "degrees": True},
    }
    orthos = {
        name: repeated(f"layout-{number}", "clover", 10_240, **kind)
        for number, (name, kind) in enumerate(kinds.items())
    }
    runs = {
        name: command("map", ortho, "-o", fresh("out"), "--measure", "clover")
        for name, ortho in orthos.items()
    }
    table(
        ("105 Mpx", "Seconds", "Over tiled UTM", "Peak MB"),
        [
            (name, run.seconds, run.seconds / runs["tiled UTM"].seconds, round(run.peak_mb))
            for name, run in runs.items()
        ],
    )


def rate_differences(folders, **options):
    """In kg N/ha for each piece that the two prescriptions cut the field into, and its area."""
    first, second = (
        geopipe.prescribe(folder, rule="clover-grazed", base_rate=27, date="2027-06-15", **options)
        for folder in folders
    )
    both = first.overlay(second, keep_geom_type=True)
    return (both["n_kg_ha_1"] - both["n_kg_ha_2"]).abs(), both.area


def coverage():
    ortho = simulated("hectare", "field", "--size-m", 100, "--seed", 1) / "field.tif"
    folders = [fresh("whole"), fresh("sample")]
    whole, sample = (
        command("map", ortho, "-o", folder, "--measure", "clover", "--coverage", share)
        for folder, share in zip(folders, (1, 0.05), strict=True)
    )
    table(
        ("10 Gpx whole, s", "Its peak MB", "5% coverage, s", "Speed-up"),
        [(whole.seconds, round(whole.peak_mb), sample.seconds, whole.seconds / sample.seconds)],
    )
    rows = []
    for width_m, step in product((12, 5), (9, None)):
        differences, areas = rate_differences(folders, width=width_m, step=step)
        same = np.average(differences == 0, weights=areas)
        rows.append((width_m, step, f"{same:.1%}", np.average(differences, weights=areas)))
    table(
        ("Width, m", "Step, kg N/ha", "Area with the same rate", "Mean difference, kg N/ha"), rows
    )


def pasture():
    """Ground a second, against version 0.2.0, which is taken from the history."""
    side_px, earlier = 16_384, fresh("earlier")
    earlier.mkdir()
    release = subprocess.check_output(["git", "archive", RELEASE_0_2_0, "geopipe"], cwd=HERE.parent)
    subprocess.run(["tar", "-x"], input=release, cwd=earlier, check=True)
    fine, air = (
        repeated(f"{kind}-jpeg-{side_px}", kind, side_px, JPEG) for kind in ("clover", "air")
    )
    cart = simulated("metres", "cart", "--count", 200, "--size-px", "2000,2000", "--gsd-mm", 0.5)
    runs = {
        "0.2.0's clover, 1 mm mosaic": ((fine, "--measure", "clover"), (side_px / 1000) ** 2),
        "clover, 1 mm mosaic": ((fine, "--measure", "clover"), (side_px / 1000) ** 2),
        "clover, 5 mm mosaic": ((air, "--measure", "clover"), (side_px / 200) ** 2),
        "clover and docks, 5 mm mosaic": ((air, "--measure", "clover,docks"), (side_px / 200) ** 2),
        "clover, 200 photos of 1 m² at 0.5 mm": (
            (cart / "photos", "--measure", "clover", "--gsd-mm", 0.5),
            200,
        ),
    }
    rows = []
    for name, (arguments, area_m2) in runs.items():
        with chdir(HERE if rows else earlier):
            run = command("map", *arguments, "-o", fresh("out"))
        rate = area_m2 / run.seconds
        rows.append(
            (name, run.seconds, rate, rate / (rows[0][2] if rows else rate), round(run.peak_mb))
        )
    table(("", "Seconds", "m²/s", "Against the first", "Peak MB"), rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("size", "layouts", "coverage", "pasture"):
        {"size": size, "layouts": layouts, "coverage": coverage, "pasture": pasture}[part]()
