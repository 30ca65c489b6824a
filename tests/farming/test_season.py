"""Covers, growth, the wedge and clover, from surveys with known values."""

import runpy
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import geopipe
from builders import SUMMER, TESTS, UTM, box, rate_at, refusal
from farms import (
    COVER,
    FARM_EXAMPLE,
    PADDOCKS,
    clover_visit,
    make_farm,
    paddocks,
    visit,
    words_of,
    write_rows,
)
from geopipe.export.gis.survey_files import write_survey
from geopipe.farming import growth


def last_day(farm, **options):
    table = geopipe.season(farm, **options)
    return table[table["date"] == table["date"].max()].set_index("field")


def farm_figures(farm):
    return pd.read_csv(farm / "season_farm.csv").iloc[-1]


def test_the_worked_example(farm):
    """Demand 55, a round of 21 days and a residual of 150 give about 1,300; a cover of 702 lasts 13 days."""
    make_farm(farm, livestock_units=4 * 55 / 18, cutting_height_cm=4)
    visit(farm, "2027-06-01", [1300, 604, 300], cutting_height_cm=4.0)
    wedge, figures = last_day(farm), farm_figures(farm)
    assert figures["average_cover_kg_ha"] == pytest.approx(702)
    assert figures["demand_kg_ha_day"] == pytest.approx(55, abs=0.01)
    assert figures["pre_grazing_kg_ha"] == pytest.approx(1305, abs=0.1)
    assert round(figures["days_ahead"]) == 13
    assert figures["cover_kg_per_livestock_unit"] == pytest.approx(702 * 18 / 55, abs=0.1)
    assert wedge["target_kg_ha"][["Hill", "Well", "P3"]].tolist() == pytest.approx(
        [1305 - 1155 * share for share in (1 / 8, 1 / 2, 7 / 8)], abs=0.1
    )
    words = words_of(farm / "season.pdf")
    assert all(
        each in words
        for each in ("702 kg DM/ha", "13 days", "1,305", "above 4 cm", "none was checked")
    )
    assert {"date", "field", COVER, "growth_kg_ha_day", "n_applied_kg_ha"} <= set(
        pd.read_csv(farm / "season.csv")
    )


def test_stubble_is_not_counted_as_days_of_grass(farm):
    visit(make_farm(farm, livestock_units=4 * 55 / 18, residual=100), "2027-06-01", [2052] * 3)
    geopipe.season(farm)
    assert (
        round(farm_figures(farm)["days_ahead"]) == 13
        and farm_figures(farm)["residual_kg_ha"] == 1500
    )


def test_grazed_paddocks_are_left_out_of_growth_and_closed_ones_out_of_cover(farm):
    shapes = PADDOCKS | {"Silage": box(400, 0, 500, 100)}
    make_farm(farm, shapes, livestock_units=10)
    visit(farm, "2027-06-01", [2000, 2000, 3000, 3000], shapes=shapes)
    visit(farm, "2027-06-11", [2500, 2100, 1600, 3800], shapes=shapes)
    write_rows(farm / "grazings.csv", "04/06/2027,well,,05/06/2027", "21/05/2027,Silage,closed,")
    rows = last_day(farm)
    assert rows["growth_kg_ha_day"].dropna().to_dict() == pytest.approx({"Hill": 50, "Silage": 80})
    assert rows["growth_note"].dropna().to_dict() == {"Well": "grazed", "P3": growth.FELL}
    figures = farm_figures(farm)
    assert figures[
        ["growth_kg_ha_day", "average_cover_kg_ha", "livestock_units_ha"]
    ].tolist() == pytest.approx([65, 2075, 2.5])
    assert last_day(farm, date="2027-06-10")["growth_kg_ha_day"].isna().all()
    write_rows(farm / "grazings.csv", "2027-06-04,Well,eaten,")
    assert "grazings.csv, line 4" in refusal(geopipe.season, farm)


def photographed(farm, day, covers, photos, rng):
    """Each photo is off by 500 kg DM/ha."""
    east_m = np.concatenate(
        [rng.uniform(low, high, photos) for low, high in ((5, 95), (105, 295), (305, 395))]
    )
    values = np.repeat(covers, photos) + rng.normal(0, 500, 3 * photos)
    folder = visit(
        farm, day, values.reshape(3, -1).mean(axis=1), error={"floor": 500.0, "site_share": 0.0}
    )
    survey = geopipe.read_survey(folder)
    frame = gpd.GeoDataFrame(
        {"image": list(map(str, range(len(values)))), COVER: values, f"{COVER}_sd": 500.0},
        geometry=[box(x, 50, x + 1, 51) for x in east_m],
        crs=UTM,
    )
    fields = {
        name: each.but(measured_ha=photos / 1e4) for name, each in survey.summary.fields.items()
    }
    totals = {"count": len(frame), "with_position": len(frame), "status": {}, "means": {}}
    write_survey(
        folder,
        type(survey)(
            survey.summary.but(fields=fields, photos=totals), survey.fields, survey.cells, frame
        ),
    )


def test_growth_within_the_noise_is_withheld_and_more_photos_bring_it_out(tmp_path):
    def weekly(photos):
        farm, rng = make_farm(tmp_path / str(photos)), np.random.default_rng(1)
        photographed(farm, "2027-06-01", [2000] * 3, photos, rng)
        photographed(farm, "2027-06-08", [2280] * 3, photos, rng)
        return last_day(farm), words_of(farm / "season.pdf")

    few, words = weekly(4)
    assert few["growth_kg_ha_day"].isna().all() and set(few["growth_note"]) == {growth.NOISE}
    assert (few["growth_low"] < 40).all() and (few["growth_high"] > 40).all()
    needed = int(few["photos_needed"].max())
    assert f"With {needed} photos" in words
    many, _ = weekly(needed)
    assert many["growth_kg_ha_day"].tolist() == pytest.approx([40] * 3, abs=25)
    assert ((many["growth_high"] - many["growth_low"]) / 2).tolist() == pytest.approx(
        [20] * 3, abs=2
    )


def test_a_second_look_in_one_walk_is_no_days_growth(farm):
    make_farm(farm)
    rng = np.random.default_rng(2)
    for day, cover, photos in (
        ("2027-06-01", 2000, 200),
        ("2027-06-15", 2700, 200),
        ("2027-06-16", 1500, 1),
    ):
        photographed(farm, day, [cover] * 3, photos, rng)
    assert set(last_day(farm)["growth_note"]) == {growth.REPEAT}
    assert farm_figures(farm)["growth_kg_ha_day"] == pytest.approx(50, abs=5)
    assert farm_figures(farm)["average_cover_kg_ha"] == pytest.approx(2700, abs=60)


def test_moving_a_closed_paddocks_fences_closes_no_neighbour(farm):
    visit(make_farm(farm), "2027-06-01", [2000, 4000, 2000])
    write_rows(farm / "grazings.csv", "2027-05-01,Well,closed,")
    moved = {
        "Hill": box(0, 0, 105, 100),
        "Well": box(105, 0, 295, 100),
        "P3": box(295, 0, 400, 100),
    }
    geopipe.farm(farm, boundary=paddocks(moved))
    geopipe.season(farm)
    assert farm_figures(farm)["area_ha"] == pytest.approx(2.1)


def test_a_paddocks_own_limits_count_in_the_season(farm):
    geopipe.farm(
        farm,
        boundary=paddocks(n_applied=[120, None, None], yearly_cap=[None, 50, None]),
        yearly_cap=150,
    )
    write_rows(farm / "applications.csv", "2027-05-01,all,70,CAN,")
    geopipe.season(visit(farm, "2027-06-01", [2000] * 3).parent)
    assert "Hill, Well is OVER its paddock's yearly cap" in words_of(farm / "season.pdf")


def test_a_site_bias_widens_a_cover_more_than_a_weeks_growth(farm):
    make_farm(farm)
    for day, cover in (("2027-06-01", 2000), ("2027-06-08", 2700)):
        visit(farm, day, [cover] * 3, error={"floor": 800.0, "site_share": 1.0})
    rows = last_day(farm)
    assert rows[f"{COVER}_sd"].tolist() == pytest.approx([800] * 3)
    assert 0 < 7 * rows["growth_kg_ha_day_sd"].max() < 300
    assert farm_figures(farm)["average_cover_kg_ha_sd"] == pytest.approx(800)


def test_covers_from_two_cutting_heights_give_no_growth(farm):
    visit(make_farm(farm), "2027-06-01", [600] * 3, cutting_height_cm=4.0)
    visit(farm, "2027-06-08", [2400] * 3)
    assert set(last_day(farm)["growth_note"]) == {growth.OTHER_HEIGHT}


def test_a_renamed_split_or_removed_paddock_keeps_or_explains_its_history(farm):
    visit(make_farm(farm), "2027-06-01", lambda east_m, _: 2000 + 400 * (east_m > 200))
    shapes = {"Top": PADDOCKS["Hill"], "A": box(100, 0, 200, 100), "B": box(200, 0, 300, 100)}
    geopipe.farm(farm, boundary=paddocks(shapes))
    visit(farm, "2027-06-11", [2600] * 3, shapes=shapes)
    assert last_day(farm)["growth_kg_ha_day"].to_dict() == pytest.approx(
        {"Top": 60, "A": 60, "B": 20}
    )
    assert pd.read_csv(farm / "season.csv").set_index("field")[COVER]["P3"] == 2400
    words = words_of(farm / "season.pdf")
    assert all(
        each in words
        for each in (
            "Top was mapped as Hill",
            "B was mapped as Well",
            "P3, last seen on 2027-06-01",
        )
    )


def test_low_and_falling_clover_is_listed(farm):
    make_farm(farm)
    error = {"floor": 0.03, "site_share": 1.0}
    clover_visit(farm, "2027-05-01", [0.04, 0.35, 0.25], error=error)
    clover_visit(farm, "2027-08-01", [0.05, 0.20, 0.23], error=error)
    assert last_day(farm)["oversow"].dropna().to_dict() == {"Hill": "low", "Well": "falling"}
    assert "clearly falling: Hill, Well." in words_of(farm / "season.pdf")
    assert not (farm / "season_farm.csv").exists()


def test_nitrogen_adds_up_to_each_visit_and_a_breach_is_named(farm):
    make_farm(farm, yearly_cap=100, units="us")
    write_rows(farm / "applications.csv", "2027-05-01,Hill,60,CAN,", "2027-06-05,Hill,50,CAN,")
    for day in ("2027-06-01", "2027-06-08"):
        visit(farm, day, [2000] * 3)
    assert geopipe.season(farm).query("field == 'Hill'")[
        "n_applied_kg_ha"
    ].tolist() == pytest.approx([60, 110])
    words = words_of(farm / "season.pdf")
    assert "Hill is OVER the yearly cap of 89.2 lb N/ac" in words and "1,784 lb DM/ac" in words


def test_what_is_no_visit_is_left_out(farm, caplog):
    assert "is not a farm" in refusal(geopipe.season, farm)
    assert "holds no survey" in refusal(geopipe.season, make_farm(farm))
    first, second = (visit(farm, day, [2000] * 3) for day in ("2027-06-01", "2027-06-08"))
    geopipe.compare(first, second, farm / "change")
    shutil.copytree(second, farm / "copy")
    visit(farm, None, [9000] * 3, name="undated")
    visit(make_farm(farm / "neighbour"), "2027-06-20", [9000] * 3)
    table = geopipe.season(farm)
    assert (
        len(table) == 6
        and table[COVER].max() == pytest.approx(2000)
        and "undated was left out" in caplog.text
    )


def test_the_example_recovers_its_known_growth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(FARM_EXAMPLE))
    rows = example["season"].dropna(subset="growth_low")
    true = rows["field"].map(example["GROWTH_KG_HA_DAY"])
    assert len(rows) == 7 and true.between(rows["growth_low"], rows["growth_high"]).sum() >= 6
    assert (rows["growth_kg_ha_day"] - true).abs().mean() < 10
    assert rows["growth_kg_ha_day"].mean() == pytest.approx(true.mean(), abs=5)
    assert rows["growth_kg_ha_day"].notna().all()


def test_a_farm_of_format_1_opens_whole(farm):
    shutil.copytree(TESTS / "stored" / "v1" / "farm", farm)
    shapes = {"Top": PADDOCKS["Hill"], "Well": PADDOCKS["Well"]}
    zones = geopipe.prescribe(
        clover_visit(farm, "2027-08-01", [0, 0], shapes=shapes),
        **SUMMER | {"base_rate": 60, "date": "2027-08-01"},
    )
    assert [rate_at(zones, *place) for place in ((20, 20), (20, 90), (200, 20), (250, 20))] == [
        10,
        60,
        40,
        0,
    ]
    assert rate_at(zones, 200, 20, "product_rate") == pytest.approx(40 / 0.27, abs=0.01)
    assert "closed period" in refusal(
        geopipe.prescribe, farm / "2027-08-01", **SUMMER | {"date": "2027-09-20"}
    )


@pytest.mark.parametrize("name", ["Påske – Ní €", "Łąka Мала"])
def test_names_in_any_script_reach_the_page(farm, name):
    shapes = {name: PADDOCKS["Hill"]}
    visit(make_farm(farm, shapes), "2027-06-01", [2000], shapes=shapes)
    geopipe.season(farm)
    assert name in words_of(farm / "season.pdf")
