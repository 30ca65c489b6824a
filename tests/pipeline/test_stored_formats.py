"""What each released format version wrote must go on opening, with the same numbers."""

import json
import shutil

import geopandas as gpd
import pandas as pd
import pytest

import geopipe
from builders import TESTS, summary_of, write_photo
from geopipe.core.classes import Sward
from geopipe.inference.card import Card
from geopipe.inference.engine import Device, load_engine
from geopipe.inference.loading import load_model
from geopipe.survey.evidence.answers import ANSWERS, Answers
from geopipe.survey.evidence.home import stage_answers

every_version = pytest.mark.parametrize(
    "stored", sorted((TESTS / "stored").iterdir()), ids=lambda path: path.name
)


@every_version
def test_a_calibrated_survey_and_a_rule_open_whole_and_give_rates(stored, out):
    shutil.copytree(stored / "survey", out)
    cells, expected = geopipe.read_survey(out).cells, pd.read_csv(stored / "cells.csv")
    for column in expected:
        assert cells[column].to_numpy() == pytest.approx(expected[column].to_numpy(), abs=1e-6)
    zones = geopipe.prescribe(
        out, rule=stored / "rule.toml", base_rate=27, date="2027-06-15", width=5
    )
    # Its six samples miss by more than their own mean would.
    assert zones["provisional"].all()
    assert zones["n_kg_ha"].tolist() == pytest.approx(
        pd.read_csv(stored / "zones.csv")["n_kg_ha"].tolist()
    )


@every_version
def test_a_model_card_opens(stored):
    card = Card.model_validate_json((stored / "card.json").read_bytes())
    assert card.gsd_m == 0.001 and "clover" in card.classes and "clover_fraction" in card.errors


@every_version
def test_a_stored_model_maps_as_it_did(stored, tmp_path, swards):
    fast, exact = (
        load_engine(load_model(stored), Device(exact=exact))(swards[1].rgb)
        for exact in (False, True)
    )
    assert fast.mean(axis=(1, 2)) == pytest.approx(exact.mean(axis=(1, 2)), abs=0.01)
    photo = write_photo(tmp_path / "a.jpg", swards[1].rgb)
    (found,) = geopipe.map(photo, tmp_path / "out", model=stored, gsd_mm=1).to_dict("records")
    assert found["clover_cover"] == pytest.approx(swards[1].cover(Sward.CLOVER), abs=0.06)
    assert found["clover_fraction_sd"] > 0.1


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    return whole == part


@every_version
def test_a_prescription_opens_whole_and_is_exported_and_reported_again(stored, out):
    shutil.copytree(stored / "prescribed", out)
    written, zones = summary_of(out), gpd.read_file(out / "prescription.gpkg", layer="zones")
    survey = geopipe.read_survey(out)
    assert (
        holds(survey.summary, written)
        and not survey.cells.duplicated(["field", "cell_x", "cell_y"]).any()
    )
    assert geopipe.report(out).exists()
    again = geopipe.reexport(out)
    assert again["n_kg_ha"] @ again.area == pytest.approx(zones["n_kg_ha"] @ zones.area)
    assert (out / "rx" / "deere").exists() and len(
        geopipe.read_survey(out).evidence.exclusions
    ) == 2


def test_a_reviews_answers_open_whole(tmp_path):
    path = TESTS / "pipeline" / "answers-v1.json"
    answers = Answers.read(path)
    assert [each.answer for each in answers.given()] == ["crop", 17, "weed"]
    stage_answers(tmp_path, answers)
    assert json.loads((tmp_path / ANSWERS).read_bytes()) == json.loads(path.read_bytes())
