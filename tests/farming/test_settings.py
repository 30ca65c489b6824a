"""A farm's settings are said once, and hold for every command on a survey inside it."""

import shutil
from datetime import date

import geopandas as gpd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import geopipe
from builders import (
    NORTH,
    SUMMER,
    UTM,
    WEST,
    box,
    contents,
    half_green,
    rate_at,
    refusal,
    run,
    summary_of,
    write_areas,
    write_ortho,
)
from farms import PADDOCKS, clover_visit, make_farm, paddocks, words_of
from geopipe.farming.calendar import ClosedPeriod, YearDay
from geopipe.farming.settings import PRESETS, Preset


def drain(east_m):
    line = shapely.LineString([(WEST + east_m, NORTH), (WEST + east_m, NORTH - 100)])
    return gpd.GeoDataFrame(geometry=[line], crs=UTM)


def test_a_survey_inside_takes_the_paddocks_and_one_outside_does_not(tmp_path, farm, out):
    make_farm(
        farm, {"West": box(0, 0, 8, 10), "East": box(12, 0, 20, 10), "Far": box(90, 0, 99, 9)}
    )
    ortho = write_ortho(tmp_path / "a.tif", half_green())
    assert set(geopipe.map(ortho, farm / "2027" / "may", measure="vegetation")["field"]) == {
        "West",
        "East",
    }
    assert set(geopipe.map(ortho, out, measure="vegetation")["field"]) == {"Field"}
    assert "is a farm" in refusal(geopipe.map, ortho, farm, measure="vegetation")
    assert "is a survey" in refusal(geopipe.farm, out, boundary=paddocks())


def test_prescriptions_and_reports_use_the_settings(farm):
    make_farm(
        farm,
        client="Ní Bhriain",
        consultant="R. Adviser",
        currency="EUR",
        price=600,
        width=24,
        product="protected-urea",
        export="deere",
        watercourses=drain(50),
        buffer=4,
    )
    survey = clover_visit(farm, "2027-06-10")
    zones = geopipe.prescribe(survey, **SUMMER)
    record = summary_of(survey)["prescription"]
    assert record["options"]["width_m"] == 24 and record["product"]["name"] == "Protected urea"
    assert [rate_at(zones, east_m, 50) for east_m in (45.5, 46.5, 53.5)] == [27, 0, 0]
    assert record["cost"] == pytest.approx(record["total_n_kg"] / 0.46 * 0.6)
    assert [path.name for path in (survey / "rx").iterdir()] == ["deere"]
    assert rate_at(geopipe.reexport(survey), 50, 50) == 0
    words = words_of(geopipe.report(survey))
    assert all(each in words for each in ("Ní Bhriain", "R. Adviser", "EUR", "none were checked"))


def test_an_option_overrides_a_setting_but_cannot_loosen_a_limit(farm):
    survey = clover_visit(
        make_farm(farm, product="can", price=400, yearly_cap=20, width=24), "2027-06-10"
    )
    zones = geopipe.prescribe(survey, **SUMMER, product="urea", yearly_cap=250, width=12)
    record = summary_of(survey)["prescription"]
    assert zones["n_kg_ha"].max() == 20 and record["options"]["width_m"] == 12
    assert record["product"]["name"] == "Urea" and record.get("cost") is None
    words = words_of(geopipe.report(survey))
    assert "yearly cap of 20 kg N/ha" in words and "No closed period was given" in words


def test_an_update_keeps_the_rest_and_the_users_comments(farm):
    make_farm(farm, yearly_cap=150, price=500, client="A", watercourses=drain(50), buffer=3)
    path = farm / "farm.toml"
    path.write_text(path.read_text().replace('"A"', '"B"  # since May'))
    others = {name: digest for name, digest in contents(farm).items() if name != path}
    geopipe.farm(farm, livestock_units=90, unset="price")
    text = path.read_text()
    assert all(
        each in text for each in ('"B"  # since May', "yearly_cap = 150", "livestock_units = 90")
    )
    assert "price" not in text and others.items() <= contents(farm).items()
    geopipe.farm(farm, clear_exclusions=True)
    assert rate_at(geopipe.prescribe(clover_visit(farm, "2027-06-10"), **SUMMER), 50, 50) == 27


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("yearly_capp = 150", "yearly_capp"),
        ('yearly_cap = "lots"', "yearly_cap"),
        ("yearly_cap = 150 kg", "line 4"),
        ('closed = ["5/9", "26 Jan"]', "no clear day"),
    ],
)
def test_a_damaged_setting_stops_a_prescription(farm, line, cause):
    survey = clover_visit(make_farm(farm), "2027-06-10")
    (farm / "farm.toml").write_text(f"{(farm / 'farm.toml').read_text()}{line}\n")
    message = refusal(geopipe.prescribe, survey, **SUMMER)
    assert "farm.toml" in message and cause in message


@pytest.mark.parametrize("key", ["\nformat_version", "ledger_format_version"])
def test_a_later_format_is_refused(farm, key):
    path = make_farm(farm) / "farm.toml"
    path.write_text(path.read_text().replace(f"{key} = 1", f"{key} = 2"))
    assert "upgrade geopipe" in refusal(geopipe.season, farm)


def test_a_products_analysis_goes_with_it_and_a_price_follows_the_units(farm):
    make_farm(farm, product="18-6-12", n_percent=18, price=500)
    geopipe.farm(farm, unset="product")
    assert "n_percent" not in (farm / "farm.toml").read_text()
    geopipe.farm(farm, units="us", price=907.18474)
    geopipe.farm(farm, unset="units")
    assert "price = 1000" in (farm / "farm.toml").read_text()


def test_an_emptied_file_is_not_a_farm_without_limits(farm):
    survey = clover_visit(make_farm(farm, yearly_cap=10), "2027-06-10")
    (farm / "farm.toml").write_text("")
    assert "is empty" in refusal(geopipe.prescribe, survey, **SUMMER)


def test_bad_options_leave_nothing_behind(farm):
    for options in (
        {},
        {"boundary": paddocks(), "product": "gold"},
        {"boundary": paddocks(), "preset": "mars"},
    ):
        assert refusal(geopipe.farm, farm, **options) and not farm.exists()


@pytest.mark.parametrize(
    ("preset", "last_closed", "first_open"),
    [
        ("ireland-a", "01-26", "01-27"),
        ("ireland-b", "01-29", "01-30"),
        ("ireland-c", "02-14", "02-15"),
        ("england-nvz-grass", "09-15", "09-14"),
        ("england-nvz-tillage", "09-01", "08-31"),
    ],
)
def test_a_date_in_a_presets_closed_period_is_refused(farm, preset, last_closed, first_open):
    survey = clover_visit(make_farm(farm, preset=preset), "2027-01-10")
    options = {"rule": "more-where-low", "column": "clover_fraction", "base_rate": 20}
    assert "closed period" in refusal(
        geopipe.prescribe, survey, **options, date=f"2027-{last_closed}"
    )
    assert len(geopipe.prescribe(survey, **options, date=f"2027-{first_open}"))


def test_a_presets_buffer_is_the_least_and_its_source_is_named(farm):
    make_farm(farm, watercourses=drain(50), buffer=1)
    geopipe.farm(farm, preset="ireland-b", watercourses=drain(150))
    zones = geopipe.prescribe(clover_visit(farm, "2027-06-10"), **SUMMER)
    assert [rate_at(zones, east_m, 50) for east_m in (52.9, 53.2, 152.9, 153.2)] == [0, 27, 0, 27]
    assert "Ireland, zone B (2025)" in words_of(geopipe.report(farm / "2027-06-10"))
    presets = [Preset.read(path) for path in PRESETS.iterdir()]
    assert len(presets) == 6 and all(each.source and each.year > 2020 for each in presets)


@given(st.dates(date(2020, 1, 1), date(2040, 1, 1)), st.integers(0, 360), st.integers(0, 364))
def test_a_closed_period_holds_its_days_and_no_others(first, length, offset):
    last, day = (date.fromordinal(first.toordinal() + each) for each in (length, offset))
    period = ClosedPeriod.parse((f"{first:%d %B}", f"{last:%b %d}"))
    assert period.holds(day) == (offset <= length)
    assert 0 <= (day - YearDay.of(first).last_before(day)).days <= 366


def test_limits_typed_into_the_paddocks_count_after_the_farm_has_moved(tmp_path, farm):
    shapes = {"West": box(0, 0, 8, 10), "East": box(12, 0, 20, 10)}
    make_farm(farm, shapes)
    ortho = write_ortho(tmp_path / "a.tif", half_green())
    own = write_areas(tmp_path / "own.gpkg", shapes.values(), name=list(shapes), max_rate=[30, 12])
    for name, boundary in (("farms", None), ("own", own)):
        geopipe.map(ortho, farm / name, measure="vegetation", boundary=boundary)
    moved = shutil.move(farm, tmp_path / "moved")
    fields = gpd.read_file(moved / "fields.gpkg", layer="fields")
    fields.assign(max_rate=[10, 15]).to_file(moved / "fields.gpkg", layer="fields")
    for name, wanted in (("farms", [10, 15]), ("own", [10, 12])):
        zones = geopipe.prescribe(moved / name, rule="more-where-low", column="exg", base_rate=40)
        assert [rate_at(zones, east_m, 5) for east_m in (4, 16)] == wanted
        geopipe.applied(moved / name, not_spread=True)


def test_a_redrawn_boundary_keeps_the_limits_of_its_paddocks(farm):
    geopipe.farm(farm, boundary=paddocks(skip=["yes", "no", "no"], max_rate=[9, 9, 9]))
    geopipe.farm(farm, boundary=paddocks(max_rate=[20, 20, 20]))
    zones = geopipe.prescribe(clover_visit(farm, "2027-06-10"), **SUMMER)
    assert [rate_at(zones, east_m, 50) for east_m in (50, 200)] == [0, 20]


def test_other_paddocks_than_the_farms_are_refused(farm):
    survey = clover_visit(
        make_farm(farm), "2027-06-10", [0], shapes={"Elsewhere": PADDOCKS["Hill"]}
    )
    assert "Elsewhere is not a paddock" in refusal(geopipe.prescribe, survey, **SUMMER)


def test_the_commands(tmp_path, farm):
    boundary = write_areas(tmp_path / "b.geojson", PADDOCKS.values(), 4326, name=list(PADDOCKS))
    made = run(
        "farm", farm, "--boundary", boundary, "--yearly-cap", 150, "--closed", "15 Sep,26 Jan"
    )
    assert "Paddocks: 3, on 4.00 ha" in made.stdout, made.stderr
    geopipe.prescribe(survey := clover_visit(farm, "2027-06-10"), **SUMMER)
    later = clover_visit(farm, "2027-07-10")
    asked = run(
        "prescribe", later, "--rule", "clover-grazed", "--base-rate", 27, "--date", "2027-07-15"
    )
    assert asked.returncode and "spread?" in asked.stderr and "--not-spread" in asked.stderr
    assert "3 paddocks on 2027-06-15" in run("applied", survey).stdout
    assert "27 kg N/ha over the farm" in run("season", farm).stdout
    assert "rose by more than" in run("compare", survey, later, "-o", farm / "change").stdout


def test_a_paddock_that_was_removed_gets_no_more_rates(farm):
    survey = clover_visit(make_farm(farm), "2027-06-10", [0, 0, 0])
    paddocks = gpd.read_file(farm / "fields.gpkg", layer="fields")
    geopipe.farm(farm, boundary=paddocks[paddocks["field"] != "Well"])
    assert "Well has been removed or made smaller" in refusal(geopipe.prescribe, survey, **SUMMER)
