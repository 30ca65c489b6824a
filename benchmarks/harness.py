"""Timing whole processes, and making the imagery to time them on. Needs Linux or macOS."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from rasterio.windows import Window

WORK = Path(os.environ.get("GEOPIPE_BENCH", Path(tempfile.gettempdir(), "geopipe-bench")))
DATA = Path(os.environ.get("GEOPIPE_DATA", Path(__file__).parents[2] / "shared" / "data"))
HERE = Path(__file__).parent
TILED = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "deflate", "zlevel": 1}
JPEG = TILED | {"compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 90}


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    output: str


def timed(*command):
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        # Through a small launcher: a child's peak memory starts from its parent's.
        launcher = "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:]); print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(code)"
        code = subprocess.call(
            [sys.executable, "-S", "-c", launcher, *map(str, command)], stdout=log, stderr=log
        )
        seconds = time.perf_counter() - started
        log.seek(0)
        *lines, peak = log.read().splitlines()
    if code:
        raise RuntimeError("\n".join(lines[-5:]))
    return Run(seconds, int(peak) / (1e6 if sys.platform == "darwin" else 1e3), "\n".join(lines))


def command(*arguments):
    return timed(sys.executable, "-m", "geopipe", *arguments)


def fresh(name):
    shutil.rmtree(WORK / name, ignore_errors=True)
    WORK.mkdir(exist_ok=True)
    return WORK / name


def simulated(name, kind, *options):
    if not (WORK / name / "truth.csv").exists():
        command("simulate", kind, "-o", fresh(name), *options)
    return WORK / name


def repeated(name, measure, side_px, profile=TILED, degrees=False):
    """A square orthomosaic at the model's GSD, made by repeating a small simulated one."""
    path = WORK / f"{name}.tif"
    if path.exists():
        return path
    if measure == "stand":
        options = (
            "--crop",
            "canola",
            "--plants-m2",
            50,
            "--row-spacing",
            0.256,
            "--straight",
            "--size-m",
            8.192,
        )
        source = simulated("stand-patch", "stand-field", *options)
    elif measure == "air":
        source = simulated("air-patch", "field", "--size-m", 10.24, "--gsd-mm", 5, "--size-px", 128)
    else:
        source = simulated("clover-patch", "field", "--size-m", 2.048, "--size-px", 256)
    with rasterio.open(source / "field.tif") as small:
        patch, crs, transform = small.read(), small.crs, small.transform
    if degrees:
        crs, transform = (
            "EPSG:4326",
            Affine(transform.a / 67_900, 0, -8.2, 0, transform.e / 111_280, 52.5),
        )
    partial = path.with_suffix(".partial")
    with rasterio.open(
        partial,
        "w",
        "GTiff",
        side_px,
        side_px,
        3,
        crs,
        transform,
        "uint8",
        bigtiff="if_safer",
        num_threads="all_cpus",
        **profile,
    ) as dataset:
        band = np.tile(patch, side_px // patch.shape[2] + 1)[:, :, :side_px]
        for top in range(0, side_px, band.shape[1]):
            rows = min(band.shape[1], side_px - top)
            dataset.write(band[:, :rows], window=Window(0, top, side_px, rows))
    return partial.replace(path)


def table(header, rows):
    for row in chain([header, ["---"] * len(header)], rows):
        print(
            "| "
            + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
            + " |",
            flush=True,
        )
    print()
