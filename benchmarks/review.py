"""Reviews that the labels answer: python benchmarks/review.py [accuracy] [speed]."""

import shutil
import sys
import time

import numpy as np
import pandas as pd

import geopipe
from geopipe_models.scores import match
from harness import DATA, JPEG, command, fresh, repeated, table
from stands import SETS

SEEDS = 20


def answer(folder, reply):
    path = folder / "review" / "questions.csv"
    asked = pd.read_csv(path)
    asked.assign(answer=[reply(each) for each in asked.itertuples()]).to_csv(path, index=False)


def crop_points(path):
    points = pd.read_csv(path).query("label == 'crop'")
    return {name: own[["x", "y"]].to_numpy() for name, own in points.groupby("image")}


def by_labels(folder, labels, radius_px):
    """A mark is none if another lies nearer to its plant."""
    marks = crop_points(folder / "plants.csv")

    def reply(question):
        offsets = labels[question.image] - (question.x, question.y)
        if question.kind == "count":
            return int(((offsets >= 0) & (offsets < (question.w, question.h))).all(axis=1).sum())
        apart_px = np.hypot(*offsets.T)
        plant = labels[question.image][apart_px.argmin()]
        nearest_px = np.hypot(*(marks[question.image] - plant).T).min()
        return "crop" if apart_px.min() < min(radius_px, nearest_px + 0.2) else "none"

    return reply


def f1(folder, labels, radius_px):
    marks = crop_points(folder / "plants.csv")
    matched = sum(len(match(own, labels[name], radius_px)) for name, own in marks.items())
    return 2 * matched / sum(map(len, [*marks.values(), *labels.values()]))


def accuracy(**model):
    """The seed draws only the squares, so the questions before them are answered once."""
    rows = []
    for crop, options in SETS.items():
        data, folder = DATA / "stands" / crop, fresh("reviewed")
        labels, radius_px = (
            crop_points(data / "points.csv"),
            10 * options["radius_cm"] / options["gsd_mm"],
        )
        true = sum(map(len, labels.values()))
        geopipe.map(
            data / "images",
            folder,
            **model or {"measure": "stand"},
            crop=crop,
            gsd_mm=options["gsd_mm"],
        )
        before = f1(folder, labels, radius_px)
        for _ in range(4):
            geopipe.review(folder)
            answer(folder, by_labels(folder, labels, radius_px))
        found = []
        for seed in range(SEEDS):
            own = shutil.copytree(folder, fresh("squares"))
            geopipe.review(own, seed=seed)
            answer(own, by_labels(own, labels, radius_px))
            geopipe.review(own)
            found.append(geopipe.read_survey(own).summary["review"]["plants"])
        totals = pd.DataFrame(found)[["total", "low", "high"]] / true
        is_held = (totals["low"] <= 1) & (totals["high"] >= 1)
        rows.append(
            (
                crop,
                before,
                f1(own, labels, radius_px),
                (totals["total"] - 1).abs().mean(),
                is_held.mean(),
                (totals["high"] - totals["total"]).mean(),
            )
        )
    table(
        ("Set", "F1 before", "After", "Mean error of the total", "Intervals that hold", "Each way"),
        rows,
    )


def speed():
    rows = []
    for side_px in (4096, 13_312):
        folder, ortho = fresh("out"), repeated(f"review-{side_px}", "stand", side_px, JPEG)
        cells = geopipe.map(ortho, folder, measure="stand", crop="canola")
        geopipe.review(folder)
        seconds = []
        for is_whole in (False, False, True):
            answer(folder, lambda question: ("crop", "none")[question.Index % 2])
            started = time.perf_counter()
            command("review", folder) if is_whole else geopipe.review(folder)
            seconds.append(time.perf_counter() - started)
        rows.append((int(cells["plants"].sum()), seconds[2], seconds[1]))
    table(("Plants", "A round, s", "In Python"), rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("accuracy", "speed"):
        {"accuracy": accuracy, "speed": speed}[part]()
