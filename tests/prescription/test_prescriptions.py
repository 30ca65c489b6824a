import sqlite3
from datetime import date

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import geopipe
from builders import (
    NORTH,
    SUMMER,
    WEST,
    box,
    contents,
    edit_zones,
    make_survey,
    rate_at,
    refusal,
    summary_of,
    write_areas,
)
from geopipe.core.geometry import polygon_parts
from geopipe.prescription.rates import Limits
from geopipe.prescription.rules import load_rule
from geopipe.prescription.zoning import Machine, make_zones
from geopipe.survey.cells import squares_over

FIELD = box(0, 0, 240, 120)


def rising(east_m, south_m):
    return east_m / 240 * 0.4


def test_the_grazing_rule():
    rates = load_rule("clover-grazed").rates_kg_ha(
        np.array([0, 0.1, 0.15, 0.2, 0.3, 0.9, np.nan]), np.zeros(7), 27
    )
    assert rates == pytest.approx([27, 27, 18, 9, 0, 0, np.nan], abs=1e-3, nan_ok=True)


def test_a_doubtful_reading_does_not_starve_the_paddock():
    rates = load_rule("clover-grazed").rates_kg_ha(np.full(3, 0.32), np.array([0, 0.1, 0.25]), 27)
    # The middle thirds reach down to 27.8% and 22.4%, and the rule gives 0.9 kg for each point under 30%.
    assert rates == pytest.approx([0, 2, 6.8], abs=0.1)


def test_doubt_leaves_the_plain_cases_plain():
    shares, sds = np.array([0.03, 0.13, 0.5, 0.8]), np.array([0.06, 0.13, 0.2, 0.2])
    assert load_rule("clover-grazed").rates_kg_ha(shares, sds, 27).tolist() == [27, 27, 0, 0]


@pytest.mark.parametrize(("latitude", "months"), [(52, [5, 6, 7, 8, 9]), (-41, [11, 12, 1, 2, 3])])
def test_the_season_follows_the_hemisphere(latitude, months):
    rule = load_rule("clover-grazed")
    for month in range(1, 13):
        if month in months:
            rule.check_date(date(2027, month, 15), latitude)
        else:
            assert "`date`" in refusal(rule.check_date, date(2027, month, 15), latitude)


def test_every_built_in_rule_names_its_source():
    table = geopipe.rules()
    assert {
        "clover-grazed",
        "clover-cut",
        "canola-stand",
        "feed-deficit",
        "more-where-low",
        "more-where-high",
        "zones",
        "spot",
    } == set(table["name"])
    assert (table["source"].str.len() > 40).all()


@given(
    st.lists(st.floats(0, 200), min_size=1, max_size=9),
    st.integers(0, 20),
    st.integers(30, 90),
    st.sampled_from([None, 2.5, 10]),
    st.integers(0, 20),
)
def test_limits_hold_after_rounding(wanted, lowest, highest, step, spreader):
    rates = Limits(lowest, highest, step, spreader).allow(np.array(wanted), 27)
    assert ((rates >= lowest) & (rates <= highest) & ((rates == 0) | (rates >= spreader))).all()
    assert not step or np.allclose(rates / step, (rates / step).round())


@given(st.integers(0, 999), st.sampled_from([6, 12, 24]), st.floats(0, 180), st.integers(1, 4))
def test_zones_tile_the_field_and_a_machine_can_follow_them(seed, width_m, heading, least_squares):
    rng = np.random.default_rng(seed)
    corners = np.vstack([rng.uniform(0, 130, (5, 2)), [(10, 10), (110, 20), (100, 110), (15, 100)]])
    field = shapely.MultiPoint(corners + np.array([WEST, NORTH])).convex_hull - shapely.Point(
        WEST + 55, NORTH + 60
    ).buffer(7)
    _, cells = squares_over(field, 10)
    wanted = np.where(rng.random(len(cells)) < 0.1, np.nan, rng.uniform(0, 27, len(cells)))
    zones = make_zones(
        field, cells, wanted, 27, Machine(width_m, least_squares * width_m**2, heading)
    )
    parts = polygon_parts(zones.shapes)
    assert len(zones.rates) <= 5 and shapely.is_valid(parts).all()
    assert shapely.area(parts).sum() == pytest.approx(field.area, abs=0.01)
    assert shapely.union_all(parts, grid_size=1e-6).symmetric_difference(field).area < 0.01
    assert shapely.area(parts).min() > 0.99 * least_squares * width_m**2
    assert not shapely.is_empty(shapely.buffer(parts, -0.49 * width_m)).any()
    assert np.nan_to_num(zones.rates, nan=27) @ shapely.area(zones.shapes) == pytest.approx(
        np.nan_to_num(wanted, nan=27) @ shapely.area(cells), rel=0.1
    )


def test_clover_rich_ground_gets_less_and_the_totals_add_up(out):
    zones = geopipe.prescribe(make_survey(out, [FIELD], rising), **SUMMER, price=460)
    assert [rate_at(zones, x, 60) for x in (10, 230)] == [27, 0]
    assert rate_at(zones, 115, 60) == pytest.approx(10, abs=2)
    assert zones["product_rate"].to_numpy() == pytest.approx(zones["n_kg_ha"] / 0.46, abs=0.01)
    record = summary_of(out)["prescription"]
    assert record["total_n_kg"] == pytest.approx(2.88 * 27 * (1 + 2 / 3 + 1 / 6) / 4, rel=0.02)
    assert record["saving_n_kg"] == pytest.approx(2.88 * 27 - record["total_n_kg"])
    assert record["cost"] == pytest.approx(record["total_n_kg"])
    assert record["provisional"] and not record["warnings"]


def test_ground_with_no_estimate_gets_the_base_rate_and_is_marked(out):
    zones = geopipe.prescribe(
        make_survey(out, [FIELD], lambda x, y: np.where(x < 120, 0.5, np.nan)), **SUMMER
    )
    assert zones[["n_kg_ha", "basis"]].values.tolist() == [[0, "rule"], [27, "no estimate"]]


def test_zones_follow_the_driving_direction(out):
    turned = shapely.affinity.rotate(FIELD, 25)
    zones = geopipe.prescribe(make_survey(out, [turned], rising), **SUMMER, heading="auto")
    sides = np.concatenate([np.diff(ring.coords, axis=0) for ring in zones.exterior])
    sides = sides[np.linalg.norm(sides, axis=1) > 0.01]
    assert np.degrees(np.arctan2(sides[:, 1], sides[:, 0])) % 90 == pytest.approx(25, abs=0.01)


def test_a_fixed_total_is_shared_out(out):
    geopipe.prescribe(make_survey(out, [FIELD], rising), **SUMMER, total_product=120, max_rate=40)
    assert 118 < summary_of(out)["prescription"]["total_product"] <= 120


def test_exclusions_get_nothing_however_small(tmp_path, out):
    pond = write_areas(tmp_path / "pond.gpkg", [box(20, 20, 21, 21)])
    stream = write_areas(
        tmp_path / "stream.geojson",
        [shapely.LineString([(WEST + 40, NORTH), (WEST + 40, NORTH - 120)])],
        crs=4326,
    )
    zones = geopipe.prescribe(
        make_survey(out, [FIELD], rising),
        **SUMMER,
        exclude=pond,
        watercourses=stream,
        buffer=2,
        min_rate=5,
        min_area=3000,
    )
    assert [
        rate_at(zones, *place)
        for place in ((20.5, 20.5), (41.9, 60), (38.1, 60), (37.9, 60), (230, 60))
    ] == [0, 0, 0, pytest.approx(27, abs=1), 5]
    assert zones.area.sum() == pytest.approx(FIELD.area)


def test_each_paddock_follows_its_own_attributes(out):
    shapes = [box(x, 0, x + 60, 60) for x in (0, 60, 120, 180)]
    attributes = {
        "Base_Rate": [None, "40,5", None, None],
        "N applied": [0, 0, 120, 0],
        "slurry_n": [0, 0, 15, 0],
        "SKIP": ["", "no", None, "Yes"],
        "rule": [None, "clover-cut", None, None],
    }
    zones = geopipe.prescribe(
        make_survey(out, shapes, lambda x, y: 0.15 + 0 * x, **attributes), **SUMMER, yearly_cap=150
    )
    assert zones["n_kg_ha"].tolist() == [18, 40.5, 15, 0]
    assert [path.stem for path in sorted((out / "rx" / "shapefile").glob("*.shp"))] == [
        "01_F0",
        "02_F1",
        "03_F2",
    ]


def test_other_rules(tmp_path):
    def ends(mapped, values, **options):
        folder = make_survey(
            tmp_path / options["rule"],
            [FIELD],
            lambda x, y: np.where(x < 120, *values),
            mapped,
            extra={"cutting_height_cm": 0},
        )
        zones = geopipe.prescribe(folder, base_rate=30, date="2027-06-15", **options)
        return [rate_at(zones, x, 60) for x in (10, 230)], zones

    assert ends("dm_total_kg_ha", (1600, 2500), rule="feed-deficit")[0] == [20, 0]
    assert ends("ndvi", (0.3, 0.8), rule="more-where-low", column="ndvi")[0] == [39, 21]
    assert ends("ndvi", (0.3, 0.8), rule="more-where-high", column="ndvi")[0] == [21, 39]
    rates, zones = ends("plants_ft2", (1, 4), rule="canola-stand")
    assert rates == [15, 30]
    assert zones["inspect_ha"].tolist() == pytest.approx([1.44, 0])


def test_mistakes_are_named_and_change_nothing(tmp_path, out):
    geopipe.prescribe(make_survey(out, [FIELD], rising), **SUMMER)
    before = contents(out)
    rule = tmp_path / "mine.toml"
    rule.write_text(
        geopipe.rules()
        .set_index("name")
        .at["clover-grazed", "path"]
        .read_text(encoding="utf-8")
        .replace("0.10,", "10,")
    )
    for change, cause in [
        ({"base_rate": None}, "`base_rate`"),
        ({"base_rate": -3}, "`base_rate`"),
        ({"date": "2027-01-15"}, "May"),
        ({"date": "05/06/2027"}, "`date`"),
        ({"rule": "canola-stand"}, "plants_ft2"),
        ({"rule": "clover"}, "clover-grazed"),
        ({"rule": rule}, "must rise"),
        ({"product": "muck"}, "`n_percent`"),
        ({"export": "pdf"}, "isoxml"),
        ({"width": 0.06}, "limit"),
        ({"widht": 12}, "spelling"),
    ]:
        assert cause in refusal(geopipe.prescribe, out, **SUMMER | change)
    assert contents(out) == before


def test_cutting_heights_are_never_mixed(out):
    make_survey(
        out, [FIELD], lambda x, y: 1000 + x, "dm_total_kg_ha", extra={"cutting_height_cm": 6}
    )
    assert "cut at 0 cm" in refusal(geopipe.prescribe, out, **SUMMER | {"rule": "feed-deficit"})


def test_a_yearly_total_as_the_base_rate_is_warned_of(out):
    geopipe.prescribe(make_survey(out, [FIELD], rising), **SUMMER | {"base_rate": 150})
    assert "yearly" in summary_of(out)["prescription"]["warnings"][0]


@pytest.mark.parametrize(("column", "value"), [("n_kg_ha", 23), ("product_rate", 50)])
def test_an_edited_rate_reaches_the_tractor(out, column, value):
    geopipe.prescribe(make_survey(out, [FIELD], rising), **SUMMER)
    edit_zones(
        out,
        lambda zones: zones.assign(**{column: zones[column].mask(zones["n_kg_ha"] == 27, value)}),
    )
    assert "geopipe export" in refusal(geopipe.report, out)
    assert rate_at(geopipe.reexport(out), 10, 60, "basis") == "edited"
    assert rate_at(gpd.read_file(out / "rx" / "shapefile" / "01_F0.shp"), 10, 60, "RATE") == 50


def test_a_drawn_zone_takes_its_ground_and_a_hole_is_refused(out):
    geopipe.prescribe(make_survey(out, [FIELD], rising), **SUMMER, max_rate=35)
    edit_zones(
        out,
        lambda zones: gpd.pd.concat(
            [
                zones,
                gpd.GeoDataFrame(
                    {"n_kg_ha": [33.0]}, geometry=[box(-20, 10, 30, 40)], crs=zones.crs
                ),
            ]
        ),
    )
    zones = geopipe.reexport(out)
    assert rate_at(zones, 10, 20) == 33
    assert zones.area.sum() == pytest.approx(FIELD.area)
    edit_zones(out, lambda zones: zones.assign(n_kg_ha=zones["n_kg_ha"].replace(33, 50)))
    assert "limit of 35" in refusal(geopipe.reexport, out)
    edit_zones(out, lambda zones: zones[zones["n_kg_ha"] != 50])
    assert "900 m²" in refusal(geopipe.reexport, out)


def test_an_earlier_prescription_is_kept_aside_and_its_stick_files_go(out):
    geopipe.prescribe(make_survey(out, [FIELD], rising), **SUMMER, export="kml")
    geopipe.prescribe(out, **SUMMER | {"base_rate": 20}, export="deere")
    assert [path.name for path in (out / "rx").iterdir()] == ["deere"]
    (kept,) = (out / "superseded").iterdir()
    assert sqlite3.connect(kept).execute("SELECT max(n_kg_ha) FROM zones").fetchone() == (27,)


def test_with_a_step_each_square_gets_the_step_nearest_to_its_own_rate():
    ground = box(0, 0, 280, 10)
    cells = squares_over(ground, 10)[1]
    wanted = np.linspace(0, 27, len(cells))
    zones = make_zones(ground, cells, wanted, 27, Machine(10, 100, rate_step=9))
    zone_of = shapely.STRtree(zones.shapes).query(shapely.centroid(cells), "within")[1]
    given = Limits(step=9).allow(zones.rates, 27)[zone_of]
    assert given.tolist() == (9 * np.round(wanted / 9)).tolist()
