"""The README's scores, from the real imagery.

Clover's need every fold trained again, which takes hours. Its card states what the shipped weights give in their place.
"""

from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import geopipe
from builders import DATA, ROOT, needs, real_data, stated
from geopipe.core.progress import no_progress
from geopipe.inference.loading import load_model
from geopipe.measures.biomass.head import parts_from_roots
from geopipe_models.layouts.detect import read_examples
from geopipe_models.recipe import load_recipe
from geopipe_models.scores import CSIRO_WEIGHTS, r_squared
from geopipe_models.workspace import Workspace

pytestmark = real_data


def test_docks():
    scores = geopipe.evaluate("docks", data=DATA / "air" / "docks" / "test", gsd_mm=3.5)
    assert scores["f1"] == pytest.approx(stated(r"docks.md\) \| 10 mm \| F1 ([\d.]+)"), abs=0.015)


@pytest.mark.parametrize(
    ("crop", "gsd_mm", "radius_cm"), [("soybean", 3.9, 2.5), ("maize", 3.3, 5)]
)
def test_stands(crop, gsd_mm, radius_cm):
    images = sorted((DATA / "stands" / crop / "images").iterdir())
    step = len(images) // 10
    chose_the_settings = "|".join(
        path.name for path in (*images[::step], *images[step // 2 :: step])
    )
    scores = geopipe.evaluate(
        "stand",
        data=DATA / "stands" / crop,
        skip=chose_the_settings,
        crop=crop,
        gsd_mm=gsd_mm,
        radius_cm=radius_cm,
    )
    assert scores["f1"] == pytest.approx(stated(rf"([\d.]+) on {crop}"), abs=0.01)


@pytest.mark.slow
@needs(find_spec("torch"), "the train extra")
def test_biomass_on_trips_left_out(tmp_path):
    from geopipe_models.mass_training import PART_COLUMNS, MassTrainer, fit_head

    recipe, model = load_recipe(ROOT / "models" / "recipes" / "biomass.toml"), load_model("biomass")
    trainer = MassTrainer(recipe, model.card, model, Workspace(tmp_path, DATA, no_progress))
    photos = trainer.embed(read_examples(DATA / "pasture", "biomass", (0.35, 0.30)))
    every, trips = trainer.with_embedded(photos), photos.table["group"].to_numpy()
    found = np.zeros((len(trips), 3))
    for trip in set(trips):
        head = fit_head(every[(every.table["group"] != trip).to_numpy()], None)
        found[trips == trip] = parts_from_roots(head.roots(photos.embeddings[trips == trip], {}))
    table = pd.DataFrame()
    for ending, parts in (("", found), ("_true", photos.table[list(PART_COLUMNS)].to_numpy())):
        table[[f"{name}{ending}" for name in PART_COLUMNS]] = parts
        table[f"dm_green_kg_ha{ending}"], table[f"dm_total_kg_ha{ending}"] = (
            parts[:, :2].sum(axis=1),
            parts.sum(axis=1),
        )
    estimates, truths = (
        table[[f"{name}{ending}" for name in CSIRO_WEIGHTS]].to_numpy() for ending in ("", "_true")
    )
    r2 = r_squared(estimates, truths, list(CSIRO_WEIGHTS.values()))
    assert r2 == pytest.approx(stated(r"weighted R² ([\d.]+)"), abs=0.015)


def test_clover_on_photos_that_it_trained_on():
    scores = geopipe.evaluate(
        "clover", data=DATA / "pasture", gsd_mm=(0.35, 0.30), only=r"[01]\.jpg", degrade_mm=5
    )
    for own, pattern in (
        (scores, r"([\d.]+) points as taken"),
        (scores["by_gsd_mm"]["5"], r"as taken and ([\d.]+)"),
    ):
        assert 100 * own["clover_fraction"]["rmse"] == pytest.approx(
            stated(pattern, "models/recipes/clover.md"), abs=0.7
        )


def test_shipped_clover_from_the_air_does_no_worse_than_its_folds():
    """It trained on these photos, so this only shows that the weights and the code still fit together.

    test_models.py does the same for close photos, where it maps them all anyway.
    """
    scores = geopipe.evaluate("clover-air", data=DATA / "pasture", gsd_mm=(0.35, 0.3), degrade_mm=5)
    rmse = scores["by_gsd_mm"]["5"]["clover_fraction"]["rmse"]
    assert 100 * rmse < stated(r"([\d.]+) points on photos made coarser")
