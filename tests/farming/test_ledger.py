"""The ledger, and the yearly cap on every square metre."""

import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import geopipe
from builders import (
    NORTH,
    SUMMER,
    UTM,
    WEST,
    box,
    contents,
    edit_zones,
    half_green,
    make_survey,
    rate_at,
    refusal,
    summary_of,
    write_ortho,
)
from farms import PADDOCKS, clover_visit, ledger, make_farm, paddocks, write_rows
from geopipe.export.gis.survey_files import read_survey
from geopipe.options.prescribing import RateSettings
from geopipe.prescription.constraints import Constraints
from geopipe.prescription.exclusions import exclusion_table
from geopipe.prescription.prescribe import prescribe_zones


def prescribed(farm, day, values=(0.0, 0.0, 0.0), base_rate=60, **options):
    survey = clover_visit(farm, day, values)
    return survey, geopipe.prescribe(
        survey, rule="clover-grazed", base_rate=base_rate, date=day, **options
    )


def clover_in_the_south(_, south_m):
    return np.where(south_m > 48, 0.6, 0)


def test_a_prescription_is_recorded_once_and_can_be_undone(farm):
    make_farm(farm)
    write_rows(farm / "applications.csv", "2027-03-01,Hill,20,Slurry,own tanker")
    typed = (farm / "applications.csv").read_text()
    survey, zones = prescribed(farm, "2027-06-15", clover_in_the_south)
    rows = geopipe.applied(survey)
    geopipe.reexport(survey, export="kml")
    pd.testing.assert_frame_equal(geopipe.applied(survey), rows, check_dtype=False)
    geopipe.applied(moved := shutil.move(survey, farm / "june"))
    assert list(ledger(farm)) == ["date", "field", "n_kg_ha", "product", "source"]
    assert ledger(farm)["field"].tolist() == ["Hill", "Hill", "P3", "Well"]
    assert rows["n_kg_ha"] @ [1, 1, 2] == pytest.approx(
        zones["n_kg_ha"] @ zones["area_ha"], abs=0.05
    )
    kept = gpd.read_file(farm / "applied.gpkg", layer="applied")
    assert rate_at(kept, 50, 20) == 60 and rate_at(kept, 50, 80) == rate_at(zones, 50, 80) < 20
    geopipe.applied(farm / "june", undo=True)
    assert (farm / "applications.csv").read_text() == typed and not (farm / "applied.gpkg").exists()
    assert "nothing to undo" in refusal(geopipe.applied, moved, undo=True)


def test_three_visits_keep_every_square_metre_under_the_cap(farm):
    make_farm(farm, yearly_cap=150)
    write_rows(farm / "applications.csv", "2026-08-01,Well,100,CAN,", "2027-03-01,well,35,Slurry,")
    rates = []
    for month, values in ((6, clover_in_the_south), (7, clover_in_the_south), (8, (0, 0, 0))):
        survey, last = prescribed(farm, f"2027-0{month}-01", values)
        geopipe.applied(survey)
        rates.append([rate_at(last, *place) for place in ((50, 20), (50, 80), (200, 20))])
    north, south, slurried = np.sum(rates, axis=0)
    assert north == 150 == slurried + 35 and south < 100
    assert rate_at(last, 50, 80) == 60 and rate_at(last, 50, 20, "reason") == "yearly cap"
    hill = summary_of(farm / "2027-08-01")["prescription"]["paddocks"]["Hill"]
    assert hill["flat_n_kg_ha"] <= 30 and hill["fallback_n_kg_ha"] <= 30


corners = st.tuples(
    st.integers(-20, 80), st.integers(-20, 80), st.integers(3, 90), st.integers(3, 90)
)


@pytest.fixture(scope="module")
def patchy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patchy") / "survey"
    return read_survey(make_survey(folder, [box(0, 0, 100, 90)], lambda x, y: (x + y) % 70 / 150))


@settings(max_examples=25)
@given(
    st.lists(st.tuples(corners, st.integers(5, 70), st.integers(0, 89)), min_size=1, max_size=5),
    st.fixed_dictionaries(
        {
            "width": st.sampled_from([6, 24]),
            "heading": st.sampled_from([0, 33]),
            "max_rates": st.integers(2, 6),
        },
        optional={
            "step": st.just(5),
            "min_rate": st.just(15),
            "spreader_min": st.just(40),
            "min_area": st.just(900),
        },
    ),
)
def test_no_dressings_and_no_machine_take_any_ground_over_the_cap(patchy, earlier, options):
    shapes = [
        shapely.affinity.rotate(box(x, y, x + w, y + h), turn) for (x, y, w, h), _, turn in earlier
    ]
    dressings = gpd.GeoDataFrame(
        {"n_kg_ha": [rate for _, rate, _ in earlier]}, geometry=shapes, crs=UTM
    )
    bounds = Constraints(exclusion_table("", 0, [], UTM), dressings)
    zones = prescribe_zones(
        patchy, RateSettings(**SUMMER | options | {"base_rate": 50}, yearly_cap=100), bounds
    ).zones
    x, y = np.random.default_rng(0).uniform((WEST, NORTH - 90), (WEST + 100, NORTH), (3000, 2)).T
    before, now = (
        sum(
            rate * shapely.contains_xy(shape, x, y)
            for rate, shape in frame[["n_kg_ha", "geometry"]].to_numpy()
        )
        for frame in (dressings, zones)
    )
    assert (now <= np.maximum(100 - before, 0) + 1e-6).all()
    assert zones.area.sum() == pytest.approx(9000)


def test_room_left_on_excluded_ground_is_no_saving(farm):
    make_farm(
        farm, yearly_cap=100, exclude=gpd.GeoDataFrame(geometry=[box(0, 0, 400, 24)], crs=UTM)
    )
    geopipe.applied(prescribed(farm, "2027-06-01")[0])
    survey, zones = prescribed(farm, "2027-07-01")
    assert set(zones["n_kg_ha"]) == {0, 40}
    assert summary_of(survey)["prescription"]["saving_n_kg"] == pytest.approx(0, abs=0.01)


def test_an_edit_or_a_late_slurry_cannot_pass_the_cap(farm):
    make_farm(farm, yearly_cap=100)
    geopipe.applied(prescribed(farm, "2027-06-01", clover_in_the_south)[0])
    survey, _ = prescribed(farm, "2027-07-01")
    write_rows(farm / "applications.csv", "2027-06-20,P3,30,Slurry,")
    assert "Field P3 has a zone" in refusal(geopipe.reexport, survey)
    geopipe.prescribe(survey, rule="clover-grazed", base_rate=60, date="2027-07-01")
    edit_zones(survey, lambda zones: zones.assign(n_kg_ha=zones["n_kg_ha"].replace(40, 45)))
    assert "Run `geopipe export` first" in refusal(geopipe.applied, survey)
    assert "leaves only 40" in refusal(geopipe.reexport, survey)


def test_an_unrecorded_prescription_is_asked_about_until_it_is_answered(farm):
    make_farm(farm, yearly_cap=100)
    first, _ = prescribed(farm, "2027-06-01")
    geopipe.prescribe(first, rule="clover-grazed", base_rate=70, date="2027-06-03")
    later = clover_visit(farm, "2027-07-01")
    options = {"rule": "clover-grazed", "base_rate": 60, "date": "2027-07-01"}
    for survey in (first, later):
        assert f"{first}, for 2027-06-03, spread?" in refusal(geopipe.prescribe, survey, **options)
    geopipe.applied(first, not_spread=True)
    assert geopipe.prescribe(later, **options)["n_kg_ha"].max() == 60
    geopipe.applied(first)
    assert geopipe.prescribe(later, **options)["n_kg_ha"].max() == 30


def test_other_ground_and_other_years_are_not_asked_about(farm):
    make_farm(farm)
    for day, name in (("2026-06-01", "Well"), ("2027-06-01", "Hill"), ("2027-06-02", "Well")):
        survey = clover_visit(farm, day, [0], shapes={name: PADDOCKS[name]})
        assert len(geopipe.prescribe(survey, **SUMMER | {"date": day}))


def test_a_new_visit_cannot_bury_an_unrecorded_prescription(tmp_path, farm):
    make_farm(farm, {"West": box(0, 0, 20, 10)})
    ortho, survey = write_ortho(tmp_path / "a.tif", half_green()), farm / "latest"
    geopipe.map(ortho, survey, measure="vegetation", date="2027-05-01")
    geopipe.prescribe(survey, rule="more-where-low", column="exg", base_rate=30, date="2027-05-02")
    assert "spread?" in refusal(geopipe.map, ortho, survey, measure="vegetation", date="2027-06-01")
    geopipe.applied(survey)
    geopipe.map(ortho, survey, measure="vegetation", date="2027-06-01")
    geopipe.prescribe(survey, rule="more-where-low", column="exg", base_rate=30, date="2027-06-02")
    geopipe.applied(survey)
    assert ledger(farm)["source"].tolist() == [
        "prescription of latest",
        "prescription of latest (2)",
    ]


def test_a_recorded_dressing_cannot_be_changed_behind_the_ledger(farm):
    survey, _ = prescribed(make_farm(farm, yearly_cap=100), "2027-06-01")
    geopipe.applied(survey, date="2027-06-04")
    assert "as spread on 2027-06-04" in refusal(geopipe.applied, survey, date="2027-06-05")
    again = {"rule": "clover-grazed", "date": "2027-06-01"}
    assert set(geopipe.prescribe(survey, **again, base_rate=60, width=18)["n_kg_ha"]) == {60}
    assert "other zones" in refusal(geopipe.prescribe, survey, **again, base_rate=80)
    edit_zones(survey, lambda zones: zones.assign(n_kg_ha=80))
    assert "other zones" in refusal(geopipe.reexport, survey)
    geopipe.applied(survey, undo=True)
    geopipe.reexport(survey)
    geopipe.applied(survey)
    assert ledger(farm)["n_kg_ha"].tolist() == [80, 80, 80]


@pytest.mark.parametrize("limit", ["yearly_cap", "max_rate"])
def test_a_limit_set_after_prescribing_stops_the_export(farm, limit):
    survey, _ = prescribed(make_farm(farm), "2027-06-01")
    geopipe.farm(farm, **{limit: 30})
    assert f"`{limit}` is stricter" in refusal(geopipe.reexport, survey)


def test_nitrogen_that_was_only_stated_is_remembered(farm):
    make_farm(farm, yearly_cap=150)
    write_rows(farm / "applications.csv", "2027-03-01,Hill,40,CAN,", "2027-03-01,Well,100,CAN,")
    survey, _ = prescribed(farm, "2027-06-01", base_rate=30, n_applied=100)
    geopipe.applied(survey)
    assert set(prescribed(farm, "2027-07-01")[1]["n_kg_ha"]) == {20}
    geopipe.applied(survey, undo=True)
    assert len(ledger(farm)) == 2


def test_a_prescription_from_before_the_farm_is_recorded_on_its_paddocks(farm):
    survey = make_survey(farm / "old", [box(0, 0, 300, 100)], lambda x, y: 0 * x)
    geopipe.prescribe(survey, **SUMMER)
    rows = geopipe.applied(make_farm(farm) / "old")
    assert rows.set_index("field")["n_kg_ha"].to_dict() == {"Hill": 27, "Well": 27}


def test_a_row_typed_after_a_split_counts_on_the_outline_of_its_day(farm):
    make_farm(farm, yearly_cap=150)
    shapes = {"Well": box(100, 0, 200, 100), "Well East": box(200, 0, 300, 100)}
    geopipe.farm(farm, boundary=paddocks(shapes))
    write_rows(farm / "applications.csv", "2025-05-01,Well,130,CAN,")
    survey = clover_visit(farm, "2025-06-10", [0, 0], shapes=shapes)
    assert set(geopipe.prescribe(survey, **SUMMER | {"date": "2025-06-15"})["n_kg_ha"]) == {20}


def test_what_a_spreadsheet_does_to_the_ledger(farm):
    alike = dict(zip(("1.1", "1.10", "2"), PADDOCKS.values(), strict=True))
    assert "1.1, 1.10" in refusal(geopipe.farm, farm, boundary=paddocks(alike))
    make_farm(farm, shapes := {"1.10": PADDOCKS["Hill"]}, yearly_cap=40)
    geopipe.prescribe(
        first := clover_visit(farm, "2027-06-01", [0], shapes=shapes),
        **SUMMER | {"date": "2027-06-02"},
    )
    geopipe.applied(first)
    path, later = farm / "applications.csv", clover_visit(farm, "2027-07-01", [0], shapes=shapes)
    path.write_text(path.read_text().replace("2027-06-02,1.10", "02/06/2027,1.1"))
    assert set(geopipe.prescribe(later, **SUMMER | {"date": "2027-07-02"})["n_kg_ha"]) == {13}
    assert geopipe.applied(first)["date"].tolist() == ["2027-06-02"]
    path.with_suffix(".xlsx").touch()
    assert "applications.xlsx is newer" in refusal(geopipe.season, farm)


@pytest.mark.parametrize(
    "row",
    [
        "2027-03-01,Hill,,Slurry,",
        "2027-03-01,Hill,lots,Slurry,",
        "2027-03-01,Hill,-20,Slurry,",
        "2027-03-01,Hill,n/a,Slurry,",
        "2027-03-01,Hil,20,Slurry,",
        "2027-03-01,,20,Slurry,",
        ",Hill,20,Slurry,",
        "########,Hill,20,Slurry,",
        "March,Hill,20,Slurry,",
        "03/04/2027,Hill,20,Slurry,",
        "0027-03-01,Hill,20,Slurry,",
        '2027-03-01,Hill,20,"Slurry,',
        "2027-03-01;Hill;20;Slurry;",
        "2027-03-01,Hill,20,5,Slurry,own",
        ",,,Slurry,",
        "2027-03-01,Hill,20,Urea,prescription of nowhere",
    ],
)
def test_a_damaged_line_stops_the_command_and_is_named(farm, row):
    survey = clover_visit(make_farm(farm, yearly_cap=150), "2027-06-10")
    write_rows(farm / "applications.csv", "2027-02-01,P3,10,CAN,", row, "2027-04-01,P3,10,CAN,")
    before = contents(farm)
    for message in (refusal(geopipe.prescribe, survey, **SUMMER), refusal(geopipe.season, farm)):
        assert "applications.csv" in message and "line 3" in message
    assert contents(farm) == before


def test_a_missing_ledger_is_not_an_empty_one(farm):
    survey = clover_visit(make_farm(farm), "2027-06-10")
    (farm / "applications.csv").unlink()
    assert "applications.csv is missing" in refusal(geopipe.prescribe, survey, **SUMMER)


def test_a_ledger_that_a_spreadsheet_saved_keeps_its_layout_and_its_zones(farm):
    shapes = {"Påske": PADDOCKS["Hill"], "=007": PADDOCKS["Well"]}
    make_farm(farm, shapes, yearly_cap=100)
    text = "N book\r\nPaddock;Date;Notes;N kg/ha;Product;Source\r\nPÅSKE;25/03/2027;wet;20,5;Gylle;\r\n"
    (farm / "applications.csv").write_bytes(text.encode("cp1252"))
    for day in ("2027-06-05", "2027-07-05"):
        survey = clover_visit(farm, day, clover_in_the_south, shapes=shapes)
        zones = geopipe.prescribe(survey, rule="clover-grazed", base_rate=60, date=day)
        geopipe.applied(survey)
    assert [rate_at(zones, east_m, 20) for east_m in (50, 200)] == pytest.approx(
        [19.5, 40], abs=0.5
    )
    lines = (farm / "applications.csv").read_text(encoding="utf-8-sig").splitlines()
    assert lines[:3] == text.splitlines() and lines[3].startswith("'=007;2027-06-05;;")


def test_a_rate_that_the_user_corrected_scales_its_zones(farm):
    make_farm(farm, yearly_cap=100)
    geopipe.applied(prescribed(farm, "2027-06-01", clover_in_the_south, base_rate=40)[0])
    rows = ledger(farm)
    rows.assign(n_kg_ha=rows["n_kg_ha"] * (1 + (rows["field"] == "Hill"))).to_csv(
        farm / "applications.csv", index=False
    )
    _, zones = prescribed(farm, "2027-07-01")
    assert [rate_at(zones, east_m, 20) for east_m in (50, 200)] == pytest.approx([20, 60], abs=1)


def test_nitrogen_stays_on_its_ground_when_paddocks_are_renamed_split_or_joined(farm):
    make_farm(farm, yearly_cap=100)
    write_rows(farm / "applications.csv", "2027-03-01,Hill,80,CAN,", "2027-03-01,Well,60,CAN,")
    shapes = {
        "Top": PADDOCKS["Hill"],
        "Well A": box(100, 0, 200, 100),
        "Rest": box(200, 0, 400, 100),
    }
    geopipe.farm(farm, boundary=paddocks(shapes))
    survey = clover_visit(farm, "2027-06-10", shapes=shapes)
    zones = geopipe.prescribe(survey, **SUMMER | {"base_rate": 50})
    assert [rate_at(zones, east_m, 50) for east_m in (50, 150, 250, 350)] == [20, 40, 40, 50]
    assert geopipe.season(farm).set_index("field")["n_applied_kg_ha"].to_dict() == pytest.approx(
        {"Top": 80, "Well A": 60, "Rest": 30}, abs=0.01
    )


def test_new_zealands_year_begins_in_july(farm):
    make_farm(farm, preset="new-zealand")
    write_rows(farm / "applications.csv", "2026-06-30,Hill,180,Urea,", "2026-07-01,all,170,Urea,")
    survey, zones = prescribed(farm, "2027-06-28")
    assert set(zones["n_kg_ha"]) == {20}
    assert set(geopipe.prescribe(survey, **SUMMER | {"date": "2027-07-01"})["n_kg_ha"]) == {27}


def test_what_was_spread_against_the_rules_is_recorded_with_a_note(farm, caplog):
    survey, _ = prescribed(make_farm(farm, yearly_cap=70, preset="ireland-a"), "2027-08-20")
    write_rows(farm / "applications.csv", "2027-03-01,Hill,30,Slurry,")
    assert len(geopipe.applied(survey, date="2027-09-16")) == 3
    assert "closed period" in caplog.text and "ground in Hill is over" in caplog.text


def test_a_survey_outside_a_farm_has_no_ledger(out):
    geopipe.prescribe(make_survey(out, [box(0, 0, 50, 50)], lambda x, y: 0 * x), **SUMMER)
    assert "not inside a farm" in refusal(geopipe.applied, out)
