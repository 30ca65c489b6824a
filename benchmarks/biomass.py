"""The biomass card's figures with a whole state left out: python benchmarks/biomass.py."""

import numpy as np
import pandas as pd

from geopipe.core.progress import no_progress
from geopipe.inference.loading import load_model
from geopipe.measures.biomass.head import READING_SETS, parts_from_roots
from geopipe.survey.calibration.looks import LookFit
from geopipe.survey.fit import Line
from geopipe_models.layouts.detect import read_examples
from geopipe_models.mass_training import PART_COLUMNS, MassTrainer, fit_head
from geopipe_models.recipe import load_recipe
from geopipe_models.scores import CSIRO_WEIGHTS, r_squared, rmse
from geopipe_models.workspace import Workspace
from harness import DATA, HERE, WORK, table

DRAWS = 200


def with_sums(parts):
    return np.column_stack([parts.sum(axis=1), parts[:, :2].sum(axis=1), parts])


def masses(head, quadrats, names=()):
    return with_sums(parts_from_roots(head.roots(quadrats.embeddings, quadrats.readings(names))))


def with_cuts(raw, true, looks, count, rng):
    """Mean squared errors on the other quadrats."""
    is_cut = rng.permutation(len(raw)) < count
    line = Line.fit(raw[is_cut], true[is_cut])(raw)
    estimates = {
        "No cuts": raw,
        "The cuts' mean": np.full(len(raw), true[is_cut].mean()),
        "An offset": raw + (true - raw)[is_cut].mean(),
        "The line": line,
        "The line and the looks": line + LookFit.fit(looks[is_cut], (true - line)[is_cut])(looks),
    }
    return {name: rmse((each.clip(0) - true)[~is_cut]) ** 2 for name, each in estimates.items()}


def main():
    recipe, model = load_recipe(HERE.parent / "models/recipes/biomass.toml"), load_model("biomass")
    trainer = MassTrainer(
        recipe, model.card, model, Workspace(WORK / "training", DATA, no_progress)
    )
    photos = trainer.embed(read_examples(DATA / "pasture", "biomass", (0.35, 0.30)))
    every = trainer.with_embedded(photos)
    state = every.table["group"].str.split().str[0].to_numpy()
    heads = {name: fit_head(every[state != name], None) for name in np.unique(state)}
    true, is_photo = (
        with_sums(every.table[list(PART_COLUMNS)].to_numpy()),
        np.arange(len(state)) < len(photos.table),
    )
    rows = []
    for names in READING_SETS:
        found = np.zeros_like(true)
        for name, head in heads.items():
            found[state == name] = masses(head, every[state == name], names)
        by_state = (round(rmse((found - true)[state == name, 0])) for name in heads)
        rows.append(
            (
                " and ".join(names) or "image only",
                r_squared(found[is_photo], true[is_photo], list(CSIRO_WEIGHTS.values())),
                *by_state,
            )
        )
    table(
        ("State left out", "Weighted R² on the photos", *(f"RMSE in {name}" for name in heads)),
        rows,
    )
    rng, rows = np.random.default_rng(0), []
    for count in (5, 8, 15):
        squares = 0
        for name, head in heads.items():
            own = every[state == name]
            pairs = masses(head, own)[:, 0], true[state == name, 0], head.standard(own.embeddings)
            squares += (
                pd.DataFrame(with_cuts(*pairs, count, rng) for _ in range(DRAWS)).mean()
                * (state == name).mean()
            )
        rows.append((count, *(squares**0.5).round().astype(int)))
    table(("Cuts", *squares.index), rows)


if __name__ == "__main__":
    main()
