"""The stand card's figures: python benchmarks/stands.py [fields] [canola] [nothing] [tuned]."""

import shutil
import sys
import time
from itertools import product

import numpy as np
import pandas as pd
from PIL import Image

import geopipe
from geopipe.core.shares import Z_90
from geopipe.core.units import M2_PER_FT2
from geopipe.inference.card import QUADRAT_M
from geopipe.inference.loading import load_model
from harness import DATA, WORK, fresh, simulated, table

SETS = {"soybean": {"gsd_mm": 3.9, "radius_cm": 2.5}, "maize": {"gsd_mm": 3.3, "radius_cm": 5}}
STANDS = DATA / "stands"
LEAST_MERGED = STANDS / "soybean_cart" / "least_merged.txt"
SMALL_SETS = {
    "soybean_cart": {"gsd_mm": 2.4, "radius_cm": 5, "crop": "soybean"},
    "potato": {"gsd_mm": 2.8, "radius_cm": 10, "crop": "potato", "only": "tile_(0|4|8|12|16)_"},
    "rice": {"gsd_mm": 2, "radius_cm": 10},
    "emerging": {"gsd_mm": 1.75, "radius_cm": 5, "crop": "maize"},
    "canola_cotyledons": {"gsd_mm": 0.5, "crop": "canola"},
}
SCORES = ("images", "f1", "count_error", "count_bias")


def ten_named(crop):
    """Evenly spaced by name. They alone are fine-tuned on."""
    images = sorted((STANDS / crop / "images").iterdir())
    return images[:: len(images) // 10]


def chose_the_settings(crop):
    """Those ten, and the ten midway between them."""
    images = sorted((STANDS / crop / "images").iterdir())
    step = len(images) // 10
    return "|".join(path.name for path in (*images[::step], *images[step // 2 :: step]))


def scored(model, data, **options):
    """With the share of photos whose true density lies in the stated 90% interval."""
    scores = geopipe.evaluate(model, data=data, output=fresh("scores"), **options)
    found, error = (
        pd.read_csv(WORK / "scores" / "predictions.csv"),
        load_model(model).card.errors["plants_m2"],
    )
    own = np.sqrt((1 - error.site_share**2) / (found["area_m2"] / np.prod(QUADRAT_M)).clip(lower=1))
    sd = (
        error.total_sd(found["plants"] / found["area_m2"])
        * np.hypot(error.site_share, own)
        * found["area_m2"]
    )
    return [
        *(scores[name] for name in SCORES),
        ((found["plants"] - found["plants_true"]).abs() <= Z_90 * sd).mean(),
    ], scores


def on_the_rest(model, crop, /, **options):
    return scored(
        model, STANDS / crop, skip=chose_the_settings(crop), **{"crop": crop} | SETS[crop] | options
    )


def fields():
    rows = []
    for crop in SETS:
        row, scores = on_the_rest("stand", crop, degrade_mm=10)
        rows += [
            (crop, *row),
            (f"{crop} at 10 mm", *(scores["by_gsd_mm"]["10"][name] for name in SCORES), ""),
        ]
        rows.append((f"{crop}, no --crop", *on_the_rest("stand", crop, crop="other")[0]))
    only = {"soybean_cart": {"only": "|".join(LEAST_MERGED.read_text().split())}}
    for name, options in SMALL_SETS.items():
        row, scores = scored("stand", STANDS / name, **options | only.get(name, {}))
        rows.append((f"{name}, {scores.get('weeds_as_crop', 0):.0%} of weeds as crop", *row))
    table(("Set", *SCORES, "Interval holds"), rows)


def canola():
    rows = []
    for gsd_mm, density in product((2, 4), (11, 32, 54, 108)):
        options = (
            "--crop",
            "canola",
            "--plants-m2",
            density,
            "--gsd-mm",
            gsd_mm,
            "--size-px",
            1024 // gsd_mm,
        )
        data = simulated(
            f"canola-{gsd_mm}-{density}", "stand", *options, "--count", 30, "--seed", density
        )
        rows.append(
            (
                gsd_mm,
                round(density * M2_PER_FT2),
                *scored("stand", data, gsd_mm=gsd_mm, crop="canola")[0],
            )
        )
    table(("mm", "Plants/ft²", *SCORES, "Interval holds"), rows)


def nothing():
    """Ground with no crop to count. The strips lie between the maize plots' two rows."""
    tints = {
        "as taken": (1, 1, 1),
        "red": (1.5, 0.95, 0.75),
        "yellow": (1.7, 1.55, 0.9),
        "blue": (0.9, 1.1, 1.35),
    }
    sets = {"straw on red soil": (DATA.parent / "cases" / "straw-on-red-soil", 2.4)}
    for name, gains in tints.items():
        folder = fresh(f"strips-{name}")
        folder.mkdir()
        for path in sorted((STANDS / "maize" / "images").iterdir())[::4]:
            rgb = np.asarray(Image.open(path))
            strip = rgb[len(rgb) // 2 - 40 : len(rgb) // 2 + 40] * gains
            Image.fromarray(strip.clip(0, 255).astype(np.uint8)).save(folder / f"{path.stem}.png")
        sets[f"real soil, {name}"] = folder, 3.3
    bare = ("--plants-m2", 0, "--weeds-m2", 0, "--count", 100, "--size-px", 256, "--seed", 9)
    sets["simulated bare ground"] = simulated("bare", "stand", *bare) / "images", 4
    sets["aerial grass"] = DATA / "air" / "docks" / "test" / "images", 3.5
    sets["pasture with docks"] = DATA / "swards" / "dock_pasture", 0.33
    rows = []
    for name, (folder, gsd_mm) in sets.items():
        photos = geopipe.map(folder, fresh("out"), measure="stand", gsd_mm=gsd_mm)
        rows.append(
            (
                name,
                len(photos),
                int(photos["plants"].count()),
                photos["plants"].sum() / photos["observed_m2"].sum(),
            )
        )
    table(("Ground", "Photos", "Given a count", "Plants/m²"), rows)


def tuned():
    rows = []
    for crop, options in SETS.items():
        data = fresh(f"ten-{crop}")
        data.mkdir()
        for path in (*ten_named(crop), DATA / "stands" / crop / "points.csv"):
            shutil.copyfile(path, data / path.name)
        started = time.perf_counter()
        geopipe.train("stand", fresh(f"tuned-{crop}"), data=data, gsd_mm=options["gsd_mm"])
        rows.append(
            (crop, time.perf_counter() - started, *on_the_rest(WORK / f"tuned-{crop}", crop)[0])
        )
    table(("Fine-tuned on ten", "Seconds", *SCORES, "Interval holds"), rows)


if __name__ == "__main__":
    parts = {"fields": fields, "canola": canola, "nothing": nothing, "tuned": tuned}
    for part in sys.argv[1:] or parts:
        parts[part]()
