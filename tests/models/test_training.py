import shutil
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import geopipe
from builders import DATA, ROOT, needs, real_data, refusal, write_photo
from geopipe.core.progress import no_progress
from geopipe.inference.engine import Device, load_engine
from geopipe.inference.loading import SHIPPED, load_model
from geopipe.measures.stand.crowding import TWO_OF_ANY
from geopipe_models.balancing import with_balanced_count
from geopipe_models.evaluation import Scoring, score_model
from geopipe_models.layouts.detect import read_examples
from geopipe_sim.sward import SwardSpec, draw_sward

pytestmark = needs(find_spec("segmentation_models_pytorch"), "the train extra")

RECIPE = """
pretrained = false
[card]
name = "mine"
task = "clover"
classes = ["soil", "grass", "clover", "weed"]
gsd_m = 0.001
gsd_range_m = [0.0005, 0.002]
architecture = { encoder = "tu-resnet18", depth = 2, decoder_channels = [8] }
[simulator]
pictures = 12
side_px = 96
[[stages]]
steps = 60
learning_rate = 0.01
crop_px = 64
simulated_per_step = 4
"""


@pytest.mark.parametrize("name", sorted(set(SHIPPED) - {"biomass"}))
def test_the_shipped_weights_load_back_into_torch(name, swards):
    import torch

    from geopipe_models.export import read_weights
    from geopipe_models.network import DenseNetwork

    model = load_model(name)
    network = DenseNetwork(
        model.card.architecture, len(model.card.classes), pretrained=False
    ).eval()
    network.take_weights(read_weights(model.weights))
    logits = network(torch.tensor(swards[1].rgb).permute(2, 0, 1)[None] / 255).detach()[0]
    expected = logits.softmax(dim=0) if model.card.task == "clover" else logits.sigmoid()
    np.testing.assert_allclose(
        load_engine(model, Device(exact=True))(swards[1].rgb), expected, atol=2e-3
    )


@pytest.mark.parametrize("name", SHIPPED)
def test_each_shipped_card_is_its_recipes(name):
    from geopipe.inference.card import Card
    from geopipe_models.recipe import load_recipe

    stated = load_recipe(ROOT / "models" / "recipes" / f"{name}.toml").card
    assert Card.checked(stated, "recipe").model_dump(include=set(stated)) == load_model(
        name
    ).card.model_dump(include=set(stated))


def test_training_learns_and_resumes_to_the_same_weights(tmp_path, monkeypatch):
    from geopipe_models import loop

    # On a dozen pictures it learns their colours, and its score on others is luck.
    recipe = RECIPE.replace("pictures = 12", "pictures = 80").replace("step = 4", "step = 12")
    (tmp_path / "r.toml").write_text(recipe.replace("steps = 60", "steps = 100"))
    geopipe.train(tmp_path / "r.toml", tmp_path / "straight")
    steps = []

    def interrupt(step, done, total):
        steps.extend([done] * (step == "Training"))
        if step == "Training" and steps == list(range(1, 21)):
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_CHECKPOINT_EVERY_S", 0)
    for _ in range(2):
        with suppress(KeyboardInterrupt):
            geopipe.train(tmp_path / "r.toml", tmp_path / "resumed", progress=interrupt)
    assert steps == list(range(1, 101))
    assert load_model(tmp_path / "straight").sha256 == load_model(tmp_path / "resumed").sha256
    geopipe.simulate("sward", tmp_path / "data", seed=9, count=6, size_px=128)
    scores = geopipe.evaluate(tmp_path / "resumed", data=tmp_path / "data", gsd_mm=1)
    assert scores["iou"]["soil"] > 0.4 and scores["iou"]["grass"] > 0.25


def test_fine_tuning_a_stand_model_follows_the_users_points(tmp_path, out):
    geopipe.simulate(
        "stand",
        tmp_path / "data",
        count=5,
        size_px=256,
        crop="soybean",
        plants_m2=20,
        weeds_m2=0,
        seed=2,
    )
    points = pd.read_csv(tmp_path / "data" / "points.csv")
    assert geopipe.evaluate("stand", data=tmp_path / "data", gsd_mm=4)["f1"] > 0.8
    (tmp_path / "held").mkdir()
    held = sorted((tmp_path / "data" / "images").iterdir())[3:]
    for path in held:
        path.rename(tmp_path / "held" / path.name)
    taught = points[~points["image"].isin([path.name for path in held])]
    taught.assign(label="weed").to_csv(tmp_path / "data" / "points.csv", index=False)
    geopipe.train("stand", out, data=tmp_path / "data", gsd_mm=4, steps=50)
    photos = geopipe.map(tmp_path / "held", tmp_path / "map", model=out, gsd_mm=4)
    assert photos["weeds"].sum() > 4 * photos["plants"].sum()


def test_a_count_that_no_threshold_makes_up_is_balanced_by_density(tmp_path):
    options = {"crop": "soybean", "plants_m2": 60, "weeds_m2": 0, "size_px": 256, "seed": 4}
    geopipe.simulate("stand", tmp_path, count=4, **options)
    examples, shipped = read_examples(tmp_path, "stand", (4, 4)), load_model("stand")
    card = with_balanced_count(shipped, examples[:2], no_progress)
    peaks_only = {name: value for name, value in card.thresholds.items() if name != TWO_OF_ANY}
    without, balanced = (
        score_model(replace(shipped, card=each), examples[2:], no_progress, Scoring())[0][
            "count_bias"
        ]
        for each in (card.model_copy(update={"thresholds": peaks_only}), card)
    )
    assert without < -0.1 and abs(balanced) < abs(without) / 2


def weighed_site(folder, pictures):
    """Photos of a site whose swards weigh far more, and hold less clover, than they look."""
    rows = []
    for index, rgb in enumerate(pictures):
        write_photo(folder / f"{index}.jpg", rgb)
        rows.append(
            {
                "image": f"{index}.jpg",
                "date": f"2027-0{5 + index // 2}-15",
                "dm_total_kg_ha": 7000 + 500 * (index % 2),
                "clover_fraction": 0.03 + 0.15 * (index % 2),
            }
        )
    pd.DataFrame(rows).assign(cutting_height_cm=4).to_csv(folder / "cuts.csv", index=False)
    return {"data": folder, "gsd_mm": 1}


@pytest.fixture(scope="module")
def quadrats():
    """Eight that share no ground, by turns poorer and richer in clover."""
    specs = (
        SwardSpec((1200, 700), clover_share=share, weed_share=0, plants_m2=1800)
        for share in (0.3, 0.8)
    )
    swards = [draw_sward(np.random.default_rng(3), spec).rgb for spec in specs]
    return [rgb[top : top + 300] for top in range(0, 1200, 300) for rgb in swards]


@pytest.fixture
def weighed(tmp_path, quadrats):
    return weighed_site(tmp_path / "data", quadrats[:6])


@pytest.fixture
def unseen(tmp_path, quadrats):
    return weighed_site(tmp_path / "unseen", quadrats[6:])


def test_fine_tuning_biomass_on_totals(tmp_path, out, weighed, unseen):
    assert "cut at 4 cm" in refusal(geopipe.evaluate, "biomass", **weighed)
    geopipe.train("biomass", out, **weighed)
    assert load_model(out).card.cutting_height_cm == 4
    shutil.rmtree(out / ".geopipe")
    scores = geopipe.evaluate(out, tmp_path / "scores", **unseen)
    untuned = geopipe.map(unseen["data"], tmp_path / "untuned", measure="biomass", gsd_mm=1)
    assert scores["dm_total_kg_ha"]["rmse"] < (7250 - untuned["dm_total_kg_ha"].mean()) / 5
    assert (tmp_path / "scores" / "scores.png").exists()


def test_fine_tuning_biomass_fits_its_own_site_with_grouped_folds(tmp_path, out, swards):
    """Each visit shows the same two swards, so this tests the fit and not new ground."""
    pictures = [swards[1 + index % 2].rgb[:300, index : index + 690] for index in range(6)]
    site = weighed_site(tmp_path / "data", pictures)
    assert geopipe.train("biomass", out, folds=3, **site)["dm_total_kg_ha"]["rmse"] < 600
    assert pd.read_csv(out / "predictions.csv").groupby("group")["fold"].nunique().tolist() == [
        1,
        1,
        1,
    ]
    assert geopipe.evaluate(out, only="^[01]", **site)["dm_total_kg_ha"]["rmse"] < 600


def test_a_folds_own_weights_cannot_move_its_estimates(tmp_path, weighed):
    cuts = pd.read_csv(weighed["data"] / "cuts.csv")
    estimates = []
    for name, extra_kg_ha in (("plain", 0), ("heavy", 2500)):
        heavier = cuts["dm_total_kg_ha"] + extra_kg_ha * (cuts["date"] == "2027-05-15")
        cuts.assign(dm_total_kg_ha=heavier).to_csv(weighed["data"] / "cuts.csv", index=False)
        geopipe.evaluate("biomass", tmp_path / name, folds=3, **weighed)
        table = pd.read_csv(tmp_path / name / "predictions.csv").sort_values("image")
        estimates.append(table["dm_total_kg_ha"].to_numpy())
    moved_kg_ha = estimates[1] - estimates[0]
    assert moved_kg_ha[:2] == pytest.approx(0, abs=1) and moved_kg_ha[2:].min() > 500


def test_fine_tuning_clover_on_weighed_photos(tmp_path, out, weighed, unseen):
    recipe = 'start_from = "clover"\n[[stages]]\nsteps = 25\nfreeze_normalisation = true\ncrop_px = 96\n[[stages.data]]\n'
    (tmp_path / "r.toml").write_text(recipe)
    geopipe.train(tmp_path / "r.toml", out, **weighed)
    before, after = (
        geopipe.evaluate(model, **unseen)["clover_fraction"]["rmse"] for model in ("clover", out)
    )
    assert after < before / 2


def test_folds_cannot_start_from_a_model_that_saw_the_photos(tmp_path, out, weighed):
    geopipe.train("biomass", out, **weighed)
    for path in (tmp_path / "data").glob("*.jpg"):
        Image.open(path).resize((345, 150)).save(path, quality=70)
    message = refusal(geopipe.evaluate, out, folds=3, **weighed | {"gsd_mm": 2})
    assert "was trained on 6 of these pictures" in message


@real_data
@pytest.mark.parametrize("name", ["biomass", "clover", "clover-air", "clover-close"])
def test_the_shipped_models_know_their_own_photos(name):
    message = refusal(geopipe.evaluate, name, data=DATA / "pasture", gsd_mm=(0.35, 0.3), folds=4)
    assert "was trained on 94 of these pictures" in message


def test_a_mean_of_folds_is_scored_on_photos_that_none_of_them_saw(tmp_path, weighed, monkeypatch):
    from geopipe_models import training
    from geopipe_models.dense_training import DenseTrainer

    groups_of, means = {}, {}
    train, write_mean = DenseTrainer.train, training.write_mean

    def noting_groups(self, examples, folder):
        groups_of[folder] = {example.group for example in examples[0][0]}
        return train(self, examples, folder)

    def noting_members(models, folder):
        means[folder] = [groups_of[model.weights.parent] for model in models]
        return write_mean(models, folder)

    def noting_scored(model, examples, progress, scoring):
        scored.append((model.weights.parent, {example.group for example in examples}))
        return predict_with(model, examples, progress, scoring)

    scored, predict_with = [], training.predict_with
    monkeypatch.setattr(DenseTrainer, "train", noting_groups)
    monkeypatch.setattr(training, "write_mean", noting_members)
    monkeypatch.setattr(training, "predict_with", noting_scored)
    recipe = "folds = 3\naverage_folds = true\n" + RECIPE.replace("steps = 60", "steps = 2")
    (tmp_path / "r.toml").write_text(recipe + "[[stages.data]]\n")
    geopipe.evaluate(tmp_path / "r.toml", **weighed)
    held_out = [
        (means[folder], groups) for folder, groups in scored if folder in means and len(groups) == 1
    ]
    assert len(held_out) == 3
    for members, groups in held_out:
        assert len(members) == 2 and not groups & set.union(*members)


def test_fine_tuning_docks_follows_the_users_points(tmp_path, out, swards):
    def marked(name, grass, places):
        rgb = np.tile(grass, (4, 2, 1))
        for x, y in places:
            rgb[y - 12 : y + 12, x - 12 : x + 12] = (200, 60, 160)
        write_photo(tmp_path / name / "a.jpg", rgb)
        pd.DataFrame(places, columns=["x", "y"]).assign(image="a.jpg").to_csv(
            tmp_path / name / "points.csv"
        )
        return {"data": tmp_path / name, "gsd_mm": 7}

    taught = marked("taught", swards[0].rgb[::5, ::5], [(60, 70), (150, 200)])
    held = marked("held", swards[1].rgb[::5, ::5], [(200, 90), (90, 170)])
    assert geopipe.evaluate("docks", **held)["recall"] == 0
    geopipe.train("docks", out, steps=60, **taught)
    assert geopipe.evaluate(out, **held)["f1"] == 1


def test_a_second_reader_learns_from_a_stages_pictures_and_is_exported(tmp_path, out, weighed):
    (tmp_path / "labeller.toml").write_text(RECIPE.replace("steps = 60", "steps = 2"))
    reader = 'second_reader = { encoder = "vit_tiny_patch16_224", layers = 1, window_px = 32, enlarged_px = 64 }\n'
    settings = "reader_sees_photos = true\nreader = { pictures = 16, steps = 5, heads = 1 }\n"
    recipe = RECIPE.replace("steps = 60", "steps = 2").replace(
        "[simulator]", reader + "[simulator]"
    )
    (tmp_path / "r.toml").write_text(
        settings + recipe + 'labeller = "labeller.toml"\n[[stages.data]]\n'
    )
    geopipe.train(tmp_path / "r.toml", out, **weighed)
    shares = load_engine(load_model(out).second, Device(exact=True))(
        np.zeros((64, 64, 3), np.uint8)
    )
    assert shares.shape == (4, 4, 4) and shares.sum(axis=0) == pytest.approx(1, abs=1e-4)


def test_a_reviews_answers_fine_tune_the_model(tmp_path, out, stand_field):
    geopipe.map(stand_field / "field.tif", out, measure="stand")
    asked = geopipe.review(out)
    assert "no answers about stand" in refusal(geopipe.train, "stand", tmp_path / "m", data=out)
    asked.assign(answer="crop").to_csv(out / "review" / "questions.csv", index=False)
    geopipe.review(out)
    assert "model-labelled" in refusal(geopipe.train, "stand", tmp_path / "m", data=out, folds=2)
    geopipe.train("stand", tmp_path / "m", data=out / "review", steps=5)
    tuned, shipped = load_model(tmp_path / "m"), load_model("stand")
    assert tuned.sha256 != shipped.sha256 and len(tuned.card.seen) > len(shipped.card.seen)
