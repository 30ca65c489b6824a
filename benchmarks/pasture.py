"""The clover and dock cards' figures: python benchmarks/pasture.py [folds] [pasted] [scenes] [docks].

`folds` and `pasted` train each recipe's folds, which takes hours once; the rest use the
shipped weights.
"""

import re
import sys
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pandas as pd
import rasterio
import shapely
from sklearn.metrics import roc_auc_score

import geopipe
from geopipe.core.progress import no_progress
from geopipe.imagery.photo import as_pixels
from geopipe.inference.engine import Device
from geopipe.measures.clover.measure import Clover
from geopipe_models.evaluation import Scoring
from geopipe_models.layouts.detect import read_examples
from geopipe_models.scores import rmse
from harness import DATA, HERE, WORK, fresh, table

AIR_MM = 3.5
STANDS = {
    "soybean": (3.9, ""),
    "maize": (3.3, ""),
    "rice": (2, ""),
    "emerging": (1.75, ""),
    "canola_rosettes": (1, ""),
    "canola_cotyledons": (0.5, ""),
    "potato": (2.8, "tile_(?:0|4|8|12|16)_"),
    "soybean_cart": (2.4, "^202301"),
}
"""Each set's GSD in mm, and the names that training never saw."""


@cache
def training(name):
    from geopipe_models.recipe import load_recipe
    from geopipe_models.training import Training
    from geopipe_models.workspace import Workspace

    recipe = load_recipe(HERE.parent / "models" / "recipes" / f"{name}.toml")
    return Training(recipe, Workspace(WORK / "training", DATA, no_progress))


def fold_row(name, degraded_mm):
    scores, rows = training(name).cross_validate(
        training(name).recipe.folds, Scoring(degraded_m=degraded_mm and degraded_mm / 1000)
    )
    found, rows = scores["clover_fraction"], rows[~rows["is_lucerne"]]
    errors = (rows["clover_fraction"] - rows["clover_fraction_true"])[
        ~rows["group"].str.startswith("WA")
    ]
    names = (
        "rmse_below_40_percent",
        "median_without_clover",
        "bias",
        "interval_width",
        "inside_90",
        "lucerne_rmse",
    )
    points = [found["rmse"], rmse(errors), *(found[each] for each in names), *found["rmse_90"]]
    return (
        name,
        degraded_mm or "as taken",
        *(100 * float(each) for each in points),
        int(rows["withheld"].sum()),
    )


def folds():
    scales = {"clover-close": (None, 1.9), "clover": (None, 1.9), "clover-air": (2, 3, 5, 6)}
    table(
        (
            "Network",
            "mm",
            "RMSE",
            "Without WA",
            "Up to 40%",
            "Median on none",
            "Bias",
            "Interval",
            "Holds",
            "Lucerne",
            "RMSE from",
            "to",
            "Withheld",
        ),
        (fold_row(name, mm) for name, each in scales.items() for mm in each),
    )


def share_within(measure, rgb, rows, columns):
    """Of a picture at `AIR_MM`, between shares of its height and of its width."""
    zoom = AIR_MM / 1000 / measure.model.card.gsd_m
    pixels = as_pixels(
        rgb, (round(rgb.shape[1] * zoom), round(rgb.shape[0] * zoom)), measure.model.card.gsd_m
    )
    stride = measure.model.card.output_stride
    core = tuple(
        slice(*(stride * np.round(np.multiply(span, side) / stride).astype(int)).clip(0, side))
        for span, side in zip((rows, columns), pixels.valid.shape, strict=True)
    )
    planes = measure.observe(pixels, core).planes
    sums = pd.DataFrame([[plane.mean() for plane in planes]], columns=list(measure.sums))
    return float(measure.estimate(sums)["clover_fraction"][0])


def pasted():
    """Photos with over 30% clover, given a test tile's colour and contrast, in the middle of it."""
    from geopipe_models.augment import coloured_like

    air, tiles, rows = (
        training("clover-air"),
        read_examples(DATA / "air/docks/test", "docks", (AIR_MM,) * 2),
        [],
    )
    for fold in air.folds(4):
        measure = Clover(air.model_without(fold), Device())
        measure = replace(measure.suited_to(AIR_MM / 1000, 1, is_photo=True), withholds=False)
        for example in air.labelled:
            if example.group in fold and example.weighed["clover_fraction"] > 0.3:
                tile, photo = tiles[len(rows)].read().copy(), example.pixels(AIR_MM / 1000).colour
                (height, width), before = photo.shape[:2], tile.copy()
                tile[280 : 280 + height, 220 : 220 + width] = coloured_like(
                    cv2.GaussianBlur(photo, (0, 0), 0.5), tile
                )
                tile = cv2.imdecode(
                    cv2.imencode(".jpg", tile[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])[1],
                    cv2.IMREAD_COLOR_RGB,
                )
                place = np.array([[280, 280 + height], [220, 220 + width]]) / len(tile)
                rows.append(
                    {
                        "Weighed": example.weighed["clover_fraction"],
                        "Read on its own": share_within(measure, photo, (0, 1), (0, 1)),
                        "Read in a tile": share_within(measure, tile, *place),
                        "That place before": share_within(measure, before, *place),
                        "is_wa": example.group.startswith("WA"),
                    }
                )
    frame = pd.DataFrame(rows)
    for title, chosen in (("All", frame), ("Without WA", frame[~frame["is_wa"]])):
        table(
            (f"{title}, mean of {len(chosen)}", "Points"),
            (100 * chosen.drop(columns="is_wa").mean()).items(),
        )


def scene_row(name, folder, gsd_mm, chosen):
    paths = [path for path in sorted(folder.iterdir()) if re.search(chosen, path.name)]
    share = geopipe.map(paths, fresh("scenes"), measure="clover", gsd_mm=gsd_mm)["clover_fraction"]
    return name, len(share), int(share.count()), 100 * float(share.median())


def scenes():
    sets = [(name, DATA / "stands" / name / "images", *rest) for name, rest in STANDS.items()]
    sets += [
        ("aerial grass", DATA / "air/docks/test/images", AIR_MM, ""),
        ("bare soil", DATA / "soil", 2.8, ""),
    ]
    sets += [
        (
            f"pasture x {factor:g}",
            DATA / "pasture/train",
            (0.35 * factor, 0.3 * factor),
            r"[01]\.jpg",
        )
        for factor in (0.1, 0.2, 5, 10)
    ]
    table(
        ("Photos", "Count", "Given a clover share", "Its median"),
        (scene_row(*each) for each in sets),
    )


def meadow_auc(**options):
    """Each patch is scored by the dock cover that `map` gives it as a plot."""
    import geopandas as gpd

    patches, path = pd.read_csv(DATA / "air/meadow/patches.csv"), DATA / "air/meadow/meadow.tif"
    with rasterio.open(path) as dataset:
        corners = [
            dataset.transform @ (patches["x"] + step, patches["y"] + step)
            for step in (0, patches["size"])
        ]
        plots = gpd.GeoDataFrame(
            {"has_dock": patches["dock"]},
            geometry=shapely.box(*corners[0], *corners[1]),
            crs=dataset.crs,
        )
    folder = fresh("meadow")
    plots.to_file(WORK / "patches.gpkg")
    geopipe.map(path, folder, measure="docks", plots=WORK / "patches.gpkg", **options)
    found = geopipe.read_survey(folder).plots
    return {
        name: roc_auc_score(found["has_dock"], found[name].fillna(0))
        for name in ("dock_cover", "docks")
    }


def docks():
    scores = geopipe.evaluate(
        "docks", data=DATA / "air/docks/test", gsd_mm=AIR_MM, degrade_mm=(10,)
    )
    rows = [
        (name, float(scores[name]))
        for name in ("f1", "precision", "recall", "count_bias", "cover_rmse")
    ]
    rows.append(("f1 at 10 mm", float(scores["by_gsd_mm"]["10"]["f1"])))
    table(
        ("Docks", ""),
        [*rows, *((f"Meadow AUC by {name}", auc) for name, auc in meadow_auc().items())],
    )


if __name__ == "__main__":
    parts = {"folds": folds, "pasted": pasted, "scenes": scenes, "docks": docks}
    for part in sys.argv[1:] or parts:
        parts[part]()
