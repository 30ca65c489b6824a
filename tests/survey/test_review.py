"""Reviews, answered by the simulator's truth. The imagery has flaws that the model cannot know of."""

import json
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import geopipe
from builders import (
    NORTH,
    UTM,
    WEST,
    box,
    contents,
    half_green,
    refusal,
    run,
    summary_of,
    write_ortho,
)
from geopipe.core.classes import Sward
from geopipe.inference.cpu import CpuEngine
from geopipe.inference.loading import SHIPPED_FOLDER
from geopipe.pipeline.review import write_lessons
from geopipe.survey.review.head import Head
from geopipe.survey.review.squares import _divided
from geopipe_models.layouts.detect import read_examples
from geopipe_sim.sward import SwardSpec, draw_sward

OPTIONS = {"measure": "stand", "crop": "soybean", "cell": 2}
RX = {"rule": "more-where-high", "column": "plants_m2", "base_rate": 30, "width": 2}


def questions(out):
    return pd.read_csv(out / "review" / "questions.csv", dtype={"answer": object})


def answer(out, reply):
    asked = questions(out)
    asked["answer"] = [reply(question) for question in asked.itertuples()]
    asked.to_csv(out / "review" / "questions.csv", index=False)


def finish(out, reply):
    """Every question that was asked."""
    rounds = []
    while len(asked := geopipe.review(out)):
        assert all((out / "review" / name).is_file() for name in asked["picture"])
        rounds.append(asked)
        answer(out, reply)
        assert len(rounds) < 6
    return pd.concat(rounds)


def by_truth(points, down=-1, reach=0.03, label="crop"):
    """`down` is the sign of y going down the picture."""

    def reply(question):
        offsets = (points - (question.x, question.y)) * (1, down)
        if question.kind == "count":
            return int(((offsets >= 0) & (offsets < (question.w, question.h))).all(axis=1).sum())
        return label if np.hypot(*offsets.T).min() < reach else "none"

    return reply


def plants_of(out):
    return gpd.read_file(out / "survey.gpkg", layer="plants")


@pytest.fixture(scope="module")
def truth(stand_field):
    plants = gpd.read_file(stand_field / "field.gpkg")
    return plants[plants["label"] == "crop"].get_coordinates().to_numpy()


@pytest.fixture(scope="module")
def first_map(tmp_path_factory, stand_field):
    out = tmp_path_factory.mktemp("review") / "out"
    geopipe.map(stand_field / "field.tif", out, **OPTIONS)
    return out


@pytest.fixture
def mapped(first_map, out):
    return shutil.copytree(first_map, out)


@pytest.fixture
def no_inference(monkeypatch):
    monkeypatch.delattr(CpuEngine, "__call__")


def test_a_review_ends_in_an_interval_that_lifts_provisional(mapped, truth, no_inference):
    assert (
        geopipe.prescribe(mapped, **RX) is not None
        and summary_of(mapped)["prescription"]["provisional"]
    )
    asked = finish(mapped, by_truth(truth))
    assert asked["kind"].value_counts().to_dict() == {"plant": 40, "count": 12}
    assert list(questions(mapped)) == [
        "id",
        "kind",
        "image",
        "x",
        "y",
        "w",
        "h",
        "picture",
        "answer",
    ]
    assert (asked["w"] * asked["h"]).max() <= 1 and (asked["image"] == "").all()
    found = summary_of(mapped)["review"]["plants"]
    assert 0.9 * found["total"] < found["low"] < len(truth) < found["high"]
    assert geopipe.read_survey(mapped).cells["plants"].sum() == pytest.approx(found["total"])
    assert not (mapped / "prescription.gpkg").exists() and not list(
        (mapped / "review").glob("*.jpg")
    )
    geopipe.prescribe(mapped, **RX)
    assert not summary_of(mapped)["prescription"]["provisional"]
    assert not list((mapped / "superseded").rglob("questions.csv"))


def test_squares_correct_a_model_that_misses_a_third(tmp_path, mapped, truth, stand_field):
    """The person sees half as many plants again as there are, so the model has no way to know."""
    more = np.vstack([truth, truth[::2] + 0.001])
    before = geopipe.read_survey(mapped).cells
    finish(mapped, lambda question: by_truth(more)(question) if question.kind == "count" else "")
    after, found = geopipe.read_survey(mapped).cells, summary_of(mapped)["review"]["plants"]
    assert found["total"] == pytest.approx(len(more), rel=0.06)
    for column in ("plants_m2", "plants_acre", "target_share"):
        assert (after[column] / before[column]).to_numpy() == pytest.approx(
            found["total"] / before["plants"].sum()
        )
    assert len(geopipe.review(mapped, squares=14)) == 14
    answer(mapped, by_truth(more))
    assert geopipe.review(mapped).empty
    narrower = summary_of(mapped)["review"]["plants"]
    assert (
        narrower["squares"] == 26
        and narrower["high"] - narrower["low"] < found["high"] - found["low"]
    )
    # They are evidence: other cells, other blocks and another model keep them.
    model = shutil.copytree(SHIPPED_FOLDER / "stand", tmp_path / "strict")
    card = json.loads((model / "card.json").read_text())
    (model / "card.json").write_text(json.dumps(card | {"thresholds": {"plant": 0.6}}))
    cells = geopipe.map(
        stand_field / "field.tif", mapped, model=model, crop="soybean", cell=1, block_px=384
    )
    assert (plants_of(mapped)["label"] == "crop").sum() < 0.95 * before["plants"].sum()
    assert cells["plants"].sum() == pytest.approx(len(more), rel=0.08)


def test_answers_teach_which_plants_are_not_the_crop(tmp_path, out, stand_field, truth):
    """Those of one half are yellower, and the person calls them weeds."""
    with rasterio.open(stand_field / "field.tif") as field:
        rgb, transform = field.read().transpose(1, 2, 0).copy(), field.transform
    rgb[:, 768:, 2] = 0.75 * rgb[:, 768:, 2]
    middle_m = transform.c + 768 * transform.a
    geopipe.map(write_ortho(tmp_path / "a.tif", rgb, transform=transform), out, **OPTIONS)
    wanted = truth[truth[:, 0] < middle_m]
    finish(out, by_truth(wanted))
    crop = plants_of(out).query("label == 'crop'")
    assert (crop.geometry.x < middle_m).sum() > 0.85 * len(wanted)
    assert (crop.geometry.x > middle_m).sum() < 0.15 * (len(truth) - len(wanted))


def test_blank_answers_never_count(mapped):
    before = (mapped / "survey.gpkg").read_bytes()
    finish(mapped, lambda question: "")
    assert "review" not in summary_of(mapped) and (mapped / "survey.gpkg").read_bytes() == before


def test_a_round_can_be_undone_and_mended(mapped):
    before = plants_of(mapped)
    assert "no answers to undo" in refusal(geopipe.review, mapped, undo=True)
    first = geopipe.review(mapped)
    answer(mapped, lambda question: "None")
    geopipe.review(mapped)
    assert len(plants_of(mapped)) < len(before)
    again = geopipe.review(mapped, undo=True)
    assert again["id"].tolist() == first["id"].tolist() and (again["answer"] == "none").all()
    assert plants_of(mapped).equals(before) and list((mapped / "superseded").rglob("answers.json"))


@pytest.mark.parametrize(
    ("typed", "complaint"),
    [("maybe", "must be crop, weed, dock, none or blank"), ("3", "must be crop")],
)
def test_a_wrong_answer_is_named_and_nothing_is_lost(mapped, typed, complaint):
    geopipe.review(mapped)
    answer(mapped, lambda question: typed if question.Index == 4 else "crop")
    before = contents(mapped)
    message = refusal(geopipe.review, mapped)
    assert "line 6" in message and complaint in message and contents(mapped) == before


def test_the_table_may_come_back_from_a_spreadsheet(mapped, stand_field):
    path = mapped / "review" / "questions.csv"
    asked = geopipe.review(mapped).assign(answer=["YES", " No", "Weed", "?", "dock", *["crop"] * 5])
    asked[::-1][1:].rename(columns=str.upper).to_csv(
        path, sep=";", decimal=",", index=False, encoding="utf-16"
    )
    geopipe.map(stand_field / "field.tif", mapped, **OPTIONS | {"cell": 3})  # must not lose them
    geopipe.review(mapped)
    said = [each.answer for each in geopipe.read_survey(mapped).evidence.answers.given()]
    assert said == ["crop", "none", "weed", None, "dock", *["crop"] * 4, None]
    asked.to_csv(path, index=False)
    assert "not a question of this round" in refusal(geopipe.review, mapped)


@pytest.mark.parametrize("command", ["review", "map"])
def test_edits_to_the_plants_layer_are_answers(mapped, stand_field, command):
    plants = plants_of(mapped)
    crop = plants[plants["label"] == "crop"].nlargest(9, "confidence")
    beside = shapely.Point(crop.geometry.x.iloc[8] + 0.015, crop.geometry.y.iloc[8])
    added = gpd.GeoDataFrame({"label": [None]}, geometry=[beside], crs=plants.crs)
    plants.loc[crop.index[5:8], "label"] = "Weed"
    pd.concat([plants.drop(crop.index[:5]), added])[::-1].to_file(
        mapped / "survey.gpkg", layer="plants", index=False
    )
    if command == "map":
        geopipe.map(stand_field / "field.tif", mapped, **OPTIONS)
    for _ in range(2):
        geopipe.review(mapped)
    now = plants_of(mapped)
    at = [now["label"][now.dwithin(place, 0.002)].tolist() for place in (*crop.geometry, beside)]
    assert at == [[]] * 5 + [["weed"]] * 3 + [["crop"]] * 2
    assert len(now) == pytest.approx(len(plants) - 4, rel=0.03)
    assert geopipe.read_survey(mapped).cells["plants"].sum() == (now["label"] == "crop").sum()


def test_answers_about_another_flight_are_kept_but_not_used(tmp_path, mapped, stand_field):
    geopipe.review(mapped)
    answer(mapped, lambda question: "none")
    geopipe.review(mapped)
    with rasterio.open(stand_field / "field.tif") as field:
        later = write_ortho(
            tmp_path / "later.tif", field.read().transpose(1, 2, 0)[::-1], transform=field.transform
        )
    geopipe.map(later, mapped, **OPTIONS)
    assert "review" not in summary_of(mapped) and "10 answers" in summary_of(mapped)["notes"][-1]
    later.unlink()
    assert "answers are kept" in refusal(geopipe.review, mapped)


def test_photos_are_asked_about_in_their_upright_pixels(tmp_path, out, stand_field, truth):
    with rasterio.open(stand_field / "field.tif") as field:
        rgb, true_px = (
            field.read().transpose(1, 2, 0),
            2 * np.column_stack(~field.transform @ tuple(truth.T)),
        )
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(rgb)).resize((2048, 3072)).save(
        tmp_path / "a.jpg", quality=95, exif=exif
    )
    assert (
        run(
            "map",
            "a.jpg",
            "-o",
            out,
            "--measure",
            "stand",
            "--crop",
            "soybean",
            "--gsd-mm",
            2,
            cwd=tmp_path,
        ).returncode
        == 0
    )
    asked = finish(out, by_truth(true_px, down=1, reach=15))
    assert (asked["image"] == "a.jpg").all() and (asked["w"] * asked["h"]).max() <= 500**2
    assert summary_of(out)["review"]["plants"]["total"] == pytest.approx(len(truth), rel=0.05)
    said = run("review", out).stdout
    assert "12 random squares" in said and "no more questions" in said
    (tmp_path / "lessons").mkdir()
    pixel_m = write_lessons(out, "stand", tmp_path / "lessons")
    example = read_examples(tmp_path / "lessons", "stand", (1000 * pixel_m,) * 2)[0]
    picture, (x, y) = example.read().astype(int), example.points.xy_px.astype(int).clip(0, 191).T
    greenness = picture[..., 1] - picture[..., 0]
    assert greenness[y, x].mean() > greenness.mean() + 10


def test_spots_correct_the_cover_of_a_biased_model(tmp_path, out):
    """The person calls half of the grass clover too, so the model reads far too low."""
    sward = draw_sward(
        np.random.default_rng(1), SwardSpec((900, 900), clover_share=0.2, weed_share=0)
    )
    mask = sward.mask.copy()
    mask[(mask == Sward.GRASS) & (np.indices(mask.shape).sum(axis=0) // 8 % 2 == 0)] = Sward.CLOVER
    true = (mask == Sward.CLOVER).mean()
    boundary = gpd.GeoDataFrame(geometry=[box(0, 0, 0.9, 0.9)], crs=UTM)
    before = geopipe.map(
        write_ortho(tmp_path / "a.tif", sward.rgb, 0.001), out, measure="clover", boundary=boundary
    )
    asked = finish(
        out, lambda at: Sward(mask[int(1000 * (NORTH - at.y)), int(1000 * (at.x - WEST))]).name
    )
    after, found = geopipe.read_survey(out).cells.iloc[0], summary_of(out)["review"]["clover_cover"]
    assert asked["kind"].tolist() == ["point"] * 100
    assert (
        before["clover_cover"][0] < true - 0.2
        and found["low"] < true < found["high"] < found["low"] + 0.18
    )
    assert after["clover_cover"] == pytest.approx(found["mean"], abs=0.002)
    assert after[
        [f"{name}_cover" for name in ("clover", "grass", "weed", "soil")]
    ].sum() == pytest.approx(1)
    assert after["clover_fraction"] > before["clover_fraction"][0] + 0.15
    assert "not the dry matter" in run("review", out).stdout
    geopipe.prescribe(out, rule="clover-grazed", base_rate=27, date="2027-06-15")
    assert summary_of(out)["prescription"]["provisional"]


def test_a_survey_with_no_model_has_nothing_to_review(tmp_path, out):
    geopipe.map(write_ortho(tmp_path / "a.tif", half_green()), out, measure="vegetation")
    assert "nothing to review" in refusal(geopipe.review, out)


@given(st.floats(0.1, 30), st.floats(0.1, 30), st.floats(0.2, 16))
def test_squares_tile_their_sheet(width_m, height_m, most_m2):
    boxes = shapely.box(*_divided((1, 2, 1 + width_m, 2 + height_m), most_m2).T)
    assert shapely.area(boxes).max() <= most_m2 * (1 + 1e-6)
    assert (
        shapely.area(boxes).sum()
        == pytest.approx(shapely.union_all(boxes).area)
        == pytest.approx(width_m * height_m)
    )


def test_with_no_answers_the_head_keeps_the_networks_verdict_and_asks_at_its_edge():
    looks, priors = np.column_stack([np.ones(41), np.zeros(41)]), np.linspace(-8, 8, 41)
    head = Head.fit(looks[:0], priors[:0], np.empty(0), np.empty(0))
    assert not head.weights.any() and sorted(head.least_sure(looks, priors, 3)) == [19, 20, 21]
