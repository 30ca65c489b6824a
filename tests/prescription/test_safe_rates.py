"""Rates that are right with no option given, and limits that nothing gets round."""

import json
import struct

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from PIL import Image
from pypdf import PdfReader

import geopipe
from builders import (
    DATA,
    NORTH,
    SUMMER,
    WEST,
    box,
    edit_zones,
    half_green,
    make_survey,
    rate_at,
    real_data,
    refusal,
    run,
    summary_of,
    write_areas,
    write_ortho,
    write_photo,
)
from geopipe.export.machine.names import file_stems, labels
from geopipe.prescription.attributes import recognise
from geopipe.prescription.rates import fewest_rates

FIELD = box(0, 0, 240, 120)
RELATIVE = {"rule": "more-where-low", "base_rate": 60}


def no_clover(east_m, south_m):
    return 0 * east_m


def farm(count):
    return [
        box(60 * (n % 5), 60 * (n // 5), 60 * (n % 5 + 1), 60 * (n // 5 + 1)) for n in range(count)
    ]


def on_stick(out, east_m, south_m):
    files = (gpd.read_file(path) for path in (out / "rx" / "shapefile").glob("*.shp"))
    return rate_at(pd.concat(files), east_m, south_m, "N_KG_HA")


@pytest.mark.parametrize("seed", range(3))
def test_a_farm_gets_five_rates_at_most_and_no_dusting_flat_rates_included(tmp_path, out, seed):
    rng = np.random.default_rng(seed)
    applied = rng.choice([0, 0, 128, 131, 137, 145], 15)
    make_survey(
        out,
        farm(15),
        lambda x, y: 0.2 + 0.15 * np.sin(x / 37 + seed) * np.cos(y / 29),
        sd=0.03,
        n_applied=applied,
    )
    pond = write_areas(tmp_path / "pond.gpkg", [box(5, 5, 9, 9)])
    zones = geopipe.prescribe(out, **SUMMER, yearly_cap=150, exclude=pond)
    record = summary_of(out)["prescription"]
    flat = {name: own["flat_n_kg_ha"] for name, own in record["paddocks"].items()}
    rates = {*zones["n_kg_ha"], *flat.values(), record["flat_n_kg_ha"]}
    assert 3 <= len(rates) <= 5 and not any(0 < rate < 9 for rate in rates)
    for number, before in enumerate(applied):
        own = zones[zones["field"] == f"F{number}"]
        assert max(own["n_kg_ha"].max(), flat[f"F{number}"]) <= 150 - before


@given(
    st.lists(
        st.tuples(st.integers(0, 40), st.integers(0, 20), st.floats(1, 99)), min_size=1, max_size=30
    ),
    st.integers(2, 6),
)
def test_dropping_rates_never_breaks_a_cap(rows, most):
    rates, room, areas = np.array(rows, float).T
    fewer = fewest_rates(rates, areas, rates + room, most, fixed=(0,))
    assert len(set(fewer)) <= most and (fewer <= rates + room).all() and not fewer[rates == 0].any()


@pytest.mark.parametrize("rule", ["more-where-low", "more-where-high"])
def test_a_relative_rule_keeps_the_total_and_gives_a_road_no_extra(out, rule):
    def cover(x, y):
        return np.where((x > 100) & (x < 105), 0.01, 0.9 - 0.5 * (y / 120) ** 3)

    zones = geopipe.prescribe(
        make_survey(out, [FIELD], cover, "canopy_cover"), **RELATIVE | {"rule": rule}
    )
    assert summary_of(out)["prescription"]["total_n_kg"] == pytest.approx(60 * 2.88, rel=0.01)
    thin, thick = (rate_at(zones, 20, y) for y in (115, 5))
    assert (thin > 65 and thick < 60) if rule == "more-where-low" else (thin < 55 and thick > 60)
    assert all(rate_at(zones, 102, y) <= 60 for y in range(3, 120, 12))
    assert zones["n_kg_ha"].between(42, 78).all() and not zones["provisional"].any()


def test_a_fixed_total_never_goes_past_the_rule(out):
    make_survey(out, [FIELD], lambda x, y: 0.3 + x / 500, "canopy_cover")
    zones = geopipe.prescribe(out, **RELATIVE, total_product=5000)
    assert (
        zones["n_kg_ha"].max() == 78 and "unused" in summary_of(out)["prescription"]["warnings"][0]
    )


@pytest.mark.parametrize(
    ("attributes", "options", "rate", "reason"),
    [
        ({"n_applied": [20]}, {"n_applied": 150, "yearly_cap": 165}, 15, "yearly cap"),
        ({"n_applied_kg": [150]}, {"n_applied": 20, "yearly_cap": 165}, 15, "yearly cap"),
        ({"N applied (kg/ha)": ["160 kg"]}, {"yearly_cap": 165}, 0, "yearly cap"),
        ({"yearly_cap": [250]}, {"n_applied": 150, "yearly_cap": 165}, 15, "yearly cap"),
        ({"Annual cap": [165]}, {"n_applied": 150, "yearly_cap": 250}, 15, "yearly cap"),
        ({"max_rate": [12]}, {"max_rate": 20}, 12, "maximum rate"),
        ({"owner": ["Ann"]}, {}, 27, "rule"),
    ],
)
def test_the_stricter_limit_wins_and_the_zone_says_so(out, attributes, options, rate, reason):
    zones = geopipe.prescribe(
        make_survey(out, [FIELD], no_clover, **attributes), **SUMMER, **options
    )
    assert zones[["n_kg_ha", "reason"]].values.tolist() == [[rate, reason]]


def test_headings_and_ticks(out):
    headings = [
        "n_applied_",
        "Applied N",
        "slurry_n_k",
        "Base rate kg N/ha",
        "date_applied",
        "landscape",
        "capacity",
    ]
    assert list(recognise(headings).values()) == ["n_applied", "n_applied", "slurry_n", "base_rate"]
    assert "kg N/ha" in refusal(recognise, ["n_applied_lb_ac"])
    make_survey(out, farm(5), no_clover, Skip=["✓", "✔️", "1.0", "-", None])
    assert geopipe.prescribe(out, **SUMMER)["n_kg_ha"].tolist() == [0, 0, 0, 27, 27]
    assert "yes or no" in refusal(
        geopipe.prescribe, make_survey(out, farm(1), no_clover, skip=["?"]), **SUMMER
    )


@pytest.mark.parametrize("crop", ["soybean", "other"])
def test_the_canola_rule_is_for_canola(out, crop):
    make_survey(out, [FIELD], lambda x, y: 2 + 0 * x, "plants_ft2", extra={"crop": {"name": crop}})
    assert crop in refusal(geopipe.prescribe, out, rule="canola-stand", base_rate=40)


@pytest.mark.parametrize("column", ["grass_cover", "weeds_m2", "dock_cover"])
def test_any_column_of_a_model_is_provisional(out, column):
    make_survey(out, [FIELD], lambda x, y: 0.1 + x / 500, column, extra={"errors": {}})
    assert geopipe.prescribe(out, **RELATIVE, column=column)["provisional"].all()


@pytest.fixture
def spared(tmp_path, out):
    """A pond of two overlapping parts, a well, a stream and a skipped paddock."""
    make_survey(
        out,
        [FIELD, box(240, 0, 300, 120)],
        lambda x, y: np.where(y < 60, 0, 0.15),
        skip=[None, "yes"],
        n_applied=[5, 5],
    )
    pond = write_areas(
        tmp_path / "pond.geojson",
        [shapely.MultiPolygon([box(10, 10, 30, 30), box(20, 20, 40, 40)])],
        crs=4326,
    )
    well = write_areas(tmp_path / "well.gpkg", [box(60, 10, 62, 12)])
    stream = write_areas(
        tmp_path / "stream.gpkg",
        [shapely.LineString([(WEST + 100, NORTH), (WEST + 100, NORTH - 120)])],
    )
    return {"exclude": [pond, well], "watercourses": stream, "buffer": 3}


SPARED = [(25, 25), (12, 12), (61, 11), (102, 70)]


def test_repeated_options_all_count_or_are_refused(out, spared):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in SUMMER.items()]
    result = run(
        "prescribe",
        out,
        *options,
        *(f"--exclude={path}" for path in spared["exclude"]),
        "--export=kml",
        "--export=shapefile",
    )
    assert [on_stick(out, *place) for place in SPARED] == [0, 0, 0, 18]
    assert (
        (out / "rx" / "kml").exists()
        and "n_applied (2 of 2 fields)" in result.stdout
        and "well.gpkg" in result.stdout
    )
    assert (
        "--base-rate was given more than once"
        in run("prescribe", out, *options, "--base-rate=9").stderr
    )


def test_exclusions_outlive_edits_and_new_prescriptions_until_cleared(out, spared):
    zones = geopipe.prescribe(out, **SUMMER, **spared, yearly_cap=100)
    assert [rate_at(zones, *SPARED[index], "reason") for index in (0, 3)] == [
        "excluded",
        "watercourse buffer",
    ]
    edit_zones(
        out,
        lambda zones: zones.assign(
            n_kg_ha=(zones["n_kg_ha"] + 5).mask(zones["field"] == "F1", 200)
        ),
    )
    for _ in range(2):
        zones = geopipe.reexport(out)
        assert [on_stick(out, *place) for place in (*SPARED, (200, 10))] == [0, 0, 0, 0, 32]
        assert (
            rate_at(zones, 270, 60) == 0
            and len(list((out / "rx" / "shapefile").glob("*.shp"))) == 1
        )
        edit_zones(out, lambda zones: zones[zones["basis"] != "excluded"])
    geopipe.prescribe(out, **SUMMER)
    assert [on_stick(out, *place) for place in SPARED] == [0, 0, 0, 0]
    geopipe.prescribe(out, **SUMMER, clear_exclusions=True, exclude=spared["exclude"][1])
    assert [on_stick(out, *place) for place in SPARED] == [27, 27, 0, 18]
    geopipe.prescribe(out, **SUMMER, clear_exclusions=True)
    assert on_stick(out, *SPARED[2]) == 27 and not (out / "exclusions.gpkg").exists()


def test_the_exclusions_of_a_prescription_from_0_2_are_kept(out, spared):
    geopipe.prescribe(out, **SUMMER, **spared)
    summary = summary_of(out)
    del summary["prescription"]["exclusions"], summary["prescription"]["zones_sha256"]
    (out / "summary.json").write_text(json.dumps(summary))
    (out / "exclusions.gpkg").unlink()
    edit_zones(out, lambda zones: zones.drop(columns="reason"))
    geopipe.report(out)
    edit_zones(out, lambda zones: zones.assign(n_kg_ha=zones["n_kg_ha"] + 5))
    geopipe.reexport(out)
    geopipe.prescribe(out, **SUMMER)
    assert [on_stick(out, *place) for place in SPARED] == [0, 0, 0, 0]


def test_the_report_is_of_the_exported_files(out):
    make_survey(out, [FIELD], lambda x, y: np.select([x < 60, x < 120], [0, 0.15], np.nan))
    geopipe.prescribe(out, **SUMMER)
    text = " ".join(
        " ".join(page.extract_text() for page in PdfReader(geopipe.report(out)).pages).split()
    )
    assert "1.44 ha of the zones has no estimate" in text and "0.00 ha" not in text
    edit_zones(
        out,
        lambda zones: zones.assign(
            n_kg_ha=zones["n_kg_ha"].mask(zones["basis"] == "rule", 45 - zones["n_kg_ha"])
        ),
    )
    assert "geopipe export" in refusal(geopipe.report, out)


def test_paddocks_keep_their_order_and_their_own_names(out):
    names = [f"P{number}" for number in (10, 2, 1, 11, 3, 4, 5, 6, 7, 8, 9)]
    geopipe.prescribe(
        make_survey(out, farm(11), no_clover, field=names), **SUMMER, export="shapefile,cnh"
    )
    stems = [path.stem for path in sorted((out / "rx" / "shapefile").glob("*.shp"))]
    assert stems == [f"{number:02d}_P{number}" for number in range(1, 12)]
    assert [len(list(stick.glob("*.shp"))) for stick in sorted((out / "rx" / "cnh").iterdir())] == [
        10,
        1,
    ]
    long = [f"The long meadow behind the old mill, {end}" for end in ("east", "west")]
    assert len({stem[3:] for stem in file_stems([*long, "Луг", "Поле", "Østre", "Vestre"])}) == 6
    alike = [f"The long meadow behind {middle} the old mill by the river" for middle in "ab"]
    assert len(set(labels(alike, 32))) == 2 and max(map(len, labels(alike, 32))) == 32


def test_a_shapefiles_rate_is_a_short_number(out):
    geopipe.prescribe(make_survey(out, [FIELD], no_clover), **SUMMER)
    table = (out / "rx" / "shapefile" / "01_F0.dbf").read_bytes()
    assert struct.unpack("11sc4xBB", table[32:50])[1:] == (b"N", 10, 2) and b" 58.70" in table


@pytest.mark.parametrize(("version", "polygons"), [(3, 1), (4, 2)])
def test_version_3_has_one_polygon_element_in_a_field(out, version, polygons):
    make_survey(out, [box(0, 0, 60, 60) | box(100, 0, 160, 60)], no_clover)
    geopipe.prescribe(out, **SUMMER, isoxml_version=version)
    root = etree.parse(out / "rx" / "isoxml" / "TASKDATA" / "TASKDATA.XML")
    assert len(root.xpath("PFD/PLN")) == polygons and root.xpath("PFD/PLN/LSG/@A") == ["1", "1"]


def test_a_field_across_the_antimeridian_stays_small(out):
    (middle,) = gpd.GeoSeries.from_xy([180], [-16.8], crs=4326).to_crs(32760)
    make_survey(out, [middle.buffer(60, cap_style="square")], no_clover, crs=32760)
    geopipe.prescribe(out, **SUMMER | {"date": "2027-01-15"}, export="shapefile,kml,isoxml,geojson")
    for name in ("shapefile/01_F0.shp", "kml/prescription.kml", "geojson/prescription.geojson"):
        zones = gpd.read_file(out / "rx" / name).explode()
        assert (zones.bounds["maxx"] - zones.bounds["minx"]).max() < 0.001
        assert zones.to_crs(32760).area.sum() == pytest.approx(14_400, rel=1e-4)


@pytest.mark.parametrize("name", ["b.shp", "b.gpkg"])
def test_a_limit_typed_into_the_boundary_after_mapping_counts(tmp_path, out, name):
    boundary = write_areas(tmp_path / name, [box(0, 0, 9, 9)], name=["Hill"])
    geopipe.map(
        write_ortho(tmp_path / "a.tif", half_green()), out, measure="vegetation", boundary=boundary
    )
    boundary.unlink()
    write_areas(boundary, [box(0, 0, 9, 9)], name=["Hill"], max_rate=[20])
    assert geopipe.prescribe(out, **RELATIVE)["n_kg_ha"].tolist() == [20]
    assert geopipe.reexport(out)["n_kg_ha"].tolist() == [20]
    write_areas(boundary, [box(0, 0, 9, 9)], name=["Hill"], max_rate=[12])
    assert "another max_rate" in refusal(geopipe.reexport, out)
    write_areas(boundary, [box(0, 0, 9, 5)], name=["Hill"])
    assert "smaller" in refusal(geopipe.prescribe, out, **RELATIVE)


@real_data
def test_real_paddocks_without_clover_get_their_nitrogen_beside_ones_rich_in_it(tmp_path, out):
    quadrats = pd.read_csv(DATA / "pasture" / "quadrats.csv").query("Species != 'Lucerne'")
    share = quadrats["Dry_Clover_g"] / quadrats["GDM_g"]
    for east_m, chosen in ((0, share < 0.05), (60, share > 0.75)):
        for index, name in enumerate(quadrats["image"][chosen].sample(6, random_state=0)):
            rgb = np.asarray(Image.open(DATA / "pasture" / "train" / name))
            write_photo(
                tmp_path / "run" / name, rgb, (east_m + 5 + 10 * index, 10 + 40 * (index % 2))
            )
    boundary = write_areas(tmp_path / "b.gpkg", farm(2), name=["poor", "rich"])
    geopipe.map(tmp_path / "run", out, measure="clover", gsd_mm=(0.35, 0.3), boundary=boundary)
    geopipe.prescribe(out, **SUMMER)
    poor, rich = (
        own["total_n_kg"] / own["uniform_n_kg"]
        for own in summary_of(out)["prescription"]["paddocks"].values()
    )
    assert poor >= 0.95 and rich <= 0.1
