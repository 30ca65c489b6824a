"""Counting on the real stands: python benchmarks/stands.py [shipped] [tuned] [encoders]."""

import shutil
import sys
import time

import numpy as np

import geopipe
from geopipe.inference.engine import Device, load_engine
from geopipe.inference.loading import load_model
from geopipe.measures.stand.crops import load_crop
from harness import DATA, HERE, WORK, fresh, simulated, table

SETS = {"soybean": {"gsd_mm": 3.9, "radius_cm": 2.5}, "maize": {"gsd_mm": 3.3, "radius_cm": 5}}
POTATO = {
    "data": DATA / "stands" / "potato",
    "gsd_mm": 2.8,
    "radius_cm": 10,
    "crop": "potato",
    "only": "tile_(0|4|8|12|16)_",
}
SCORES = ("images", "f1", "accuracy", "count_error", "r2", "density_mae_ft2")
TRANSFORMER = "tu-swin_tiny_patch4_window7_224.ms_in1k"


def ten_named(crop):
    """Evenly spaced by name. They alone chose the threshold, and they alone are fine-tuned on."""
    images = sorted((DATA / "stands" / crop / "images").iterdir())
    return images[:: len(images) // 10]


def on_the_rest(model, crop, /, **options):
    skip = "|".join(path.name for path in ten_named(crop))
    scores = geopipe.evaluate(
        model, data=DATA / "stands" / crop, skip=skip, **{"crop": crop} | SETS[crop] | options
    )
    return [scores[name] for name in SCORES]


def shipped():
    rows = [(crop, *on_the_rest("stand", crop)) for crop in SETS]
    rows += [
        (f"{crop}, float32", *on_the_rest("stand", crop, precision="float32")) for crop in SETS
    ]
    rows += [(f"{crop}, no --crop", *on_the_rest("stand", crop, crop="other")) for crop in SETS]
    canola = simulated("canola", "stand", "--crop", "canola", "--count", 40, "--seed", 2)
    scores = geopipe.evaluate("stand", data=canola, gsd_mm=4, crop="canola")
    table(("Set", *SCORES), rows)
    thin = simulated(
        "thin-canola", "stand", "--crop", "canola", "--count", 40, "--seed", 3, "--plants-m2", 32
    )
    by_density = {
        "random": scores,
        "3 plants/ft²": geopipe.evaluate("stand", data=thin, gsd_mm=4, crop="canola"),
    }
    table(
        ("Simulated canola", "f1", "count_error", "count_bias", "density_mae_ft2"),
        [
            (name, *(each[key] for key in ("f1", "count_error", "count_bias", "density_mae_ft2")))
            for name, each in by_density.items()
        ],
    )
    for crop, options in SETS.items():
        skip = "|".join(path.name for path in ten_named(crop))
        by_gsd = geopipe.evaluate(
            "stand",
            data=DATA / "stands" / crop,
            skip=skip,
            crop=crop,
            degrade_mm=(6, 10),
            **options,
        )["by_gsd_mm"]
        table(
            (f"{crop} at mm", "f1", "count_error"),
            [(mm, scores["f1"], scores["count_error"]) for mm, scores in by_gsd.items()],
        )
    rows = []
    for least in (0.38, 0.44, 0.5):
        preset = load_crop("potato").model_dump(exclude_none=True) | {
            "least_crop_probability": least
        }
        (WORK / "potato.toml").write_text(
            "\n".join(f"{key} = {value!r}" for key, value in preset.items())
        )
        scores = geopipe.evaluate("stand", **POTATO | {"crop": WORK / "potato.toml"})
        rows.append((least, *(scores[name] for name in ("recall", "precision", "weeds_as_crop"))))
    table(
        ("Potato: least crop probability", "Crop recall", "Precision", "Weeds counted as crop"),
        rows,
    )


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
            (crop, time.perf_counter() - started, *on_the_rest(WORK / f"tuned-{crop}", crop))
        )
    table(("Fine-tuned on ten", "Seconds", *SCORES), rows)


def encoders(steps=200):
    """The shipped recipe, cut short alike for both. Swin exports only at one size."""
    recipe = (HERE.parent / "models" / "recipes" / "stand.toml").read_text(encoding="utf-8")
    rows = []
    for encoder, size in ((None, ""), (TRANSFORMER, "fixed_size_px = [448, 448]")):
        (WORK / "stand.toml").write_text(
            recipe.replace("[card]", f"[card]\n{size}").replace("4e-3", "1e-3"), encoding="utf-8"
        )
        geopipe.train(
            WORK / "stand.toml", WORK / "encoders", data=DATA, steps=steps, encoder=encoder
        )
        f1s = [on_the_rest(WORK / "encoders", crop)[1] for crop in SETS]
        engine, tile = (
            load_engine(load_model(WORK / "encoders"), Device()),
            np.zeros((448, 448, 3), np.uint8),
        )
        engine(tile)
        started = time.process_time()
        for _ in range(10):
            engine(tile)
        rows.append(
            (encoder or "the recipe's", *f1s, 10 * 448**2 / 1e6 / (time.process_time() - started))
        )
    table((f"After {steps} steps", "Soybean F1", "Maize F1", "Mpx a CPU second"), rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("shipped", "tuned", "encoders"):
        {"shipped": shipped, "tuned": tuned, "encoders": encoders}[part]()
