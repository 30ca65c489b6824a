"""On/off maps for a sprayer."""

import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from PIL import Image
from scipy.ndimage import label

import geopipe
from builders import (
    BROWN,
    DATA,
    GREEN,
    NORTH,
    UTM,
    WEST,
    box,
    half_green,
    rate_at,
    real_data,
    refusal,
    summary_of,
    to_degrees,
    write_ortho,
    write_photo,
)
from farms import make_farm, words_of
from geopipe.prescription.boom import Boom, joined

SPRAY = {"rule": "spot", "base_rate": 200, "unit": "L/ha", "product": "Spray"}
GREENS = SPRAY | {"target": "green"}
WEEDS_M = [(5.02, 5.02), (20.52, 9.32), (33.12, 16.92)]


def stubble(folder, weeds_m, size_px=(400, 800), **options):
    """5 cm pixels, of which each weed is one. A corner was not flown."""
    rgba = np.full((*size_px, 4), (*BROWN, 255), np.uint8)
    rgba[*(np.array(weeds_m)[:, ::-1] / 0.05).astype(int).T, :3] = GREEN
    rgba[-80:, :120, 3] = 0
    ortho = write_ortho(folder.with_suffix(".tif"), rgba, photometric="rgb", alpha="yes")
    field = gpd.GeoDataFrame(geometry=[box(0, 0, size_px[1] / 20, size_px[0] / 20)], crs=UTM)
    geopipe.map(ortho, folder, measure="vegetation", **{"boundary": field} | options)
    return folder


def sprayed(zones):
    return zones[zones["product_rate"] > 0].union_all()


def places(weeds_m):
    return shapely.points((WEST, NORTH) + np.array(weeds_m) * (1, -1))


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    folder = stubble(tmp_path_factory.mktemp("spots") / "survey", WEEDS_M)
    folder.with_suffix(".tif").unlink()  # a prescription needs no imagery
    return folder


@pytest.fixture
def survey(flown, out):
    return shutil.copytree(flown, out)


@given(
    st.lists(st.tuples(st.floats(-1, 21), st.floats(-1, 11)), min_size=1, max_size=6),
    st.floats(0.05, 3),
    st.sampled_from([0.5, 3]),
    st.floats(0, 360),
)
def test_a_section_is_on_exactly_where_it_meets_a_disc(centres_m, radius_m, section_m, heading_deg):
    ground, centres = box(0, 0, 20, 10), places(centres_m)
    boom = Boom.over(ground, (section_m, min(section_m, 1)), heading_deg)
    edges = np.zeros(np.add(boom.shape, (0, 1)), np.int32)
    boom.mark_discs(edges, shapely.get_coordinates(centres), radius_m)
    is_on = edges.cumsum(axis=1)[:, :-1] > 0
    rows, columns = np.indices(boom.shape)
    cells = shapely.transform(
        shapely.box(columns, rows, columns + 1, rows + 1),
        lambda xy: np.column_stack(boom.transform @ tuple(xy.T)),
    )
    apart_m = shapely.distance(cells, shapely.multipoints(centres)) - radius_m
    assert is_on[apart_m < -1e-6].all() and not is_on[apart_m > 1e-6].any()
    shapes, _ = boom.polygons(is_on, ground)
    assert shapely.area(shapes).sum() == pytest.approx(200) == shapely.union_all(shapes).area


@given(st.integers(0, 1000), st.floats(0.01, 0.7), st.integers(1, 30))
def test_joining_patches_never_turns_one_off(seed, share, most):
    is_on = np.random.default_rng(seed).random((30, 40)) < share
    after = joined(is_on, (1, 1), most)
    assert after[is_on].all() and label(after)[1] <= most >= label(~after)[1]


def test_each_weed_its_margin_and_unseen_ground_are_sprayed(survey):
    zones = geopipe.prescribe(survey, **GREENS, accuracy=0.7, width=0.5, export="all")
    on, record = sprayed(zones), summary_of(survey)["prescription"]
    assert on.buffer(1e-3).covers(
        shapely.union_all([*shapely.buffer(places(WEEDS_M), 0.99), box(0, 15.1, 6.9, 20)])
        - box(6, 15, 7, 16)
    )
    assert set(zones["product_rate"]) == {0, 200} and zones.area.sum() == pytest.approx(800)
    assert rate_at(zones, 3, 18, "basis") == "no estimate" and 45 < on.area < 65
    assert record["total_product"] == pytest.approx(200 * on.area / 1e4)
    assert (
        record["sprayed_share"] == pytest.approx(on.area / 800)
        and record["flat_product_rate"] == 200
    )
    grid = etree.parse(survey / "rx" / "isoxml" / "TASKDATA" / "TASKDATA.XML").find("TSK/GRD")
    assert float(grid.get("C")) * 111_300 <= 0.5
    with rasterio.open(next(survey.glob("rx/agras/DJI/Rx/*.tif"))) as raster:
        rates = [
            value[0]
            for value in raster.sample([to_degrees(*place) for place in (*WEEDS_M, (12, 12))])
        ]
    assert rates == [200, 200, 200, 0]
    words = words_of(geopipe.report(survey))
    assert (
        f"{on.area / 800:.0%} of the ground" in words
        and "Tank mix" in words
        and "could not be seen" in words
    )
    assert sprayed(geopipe.reexport(survey)).area == pytest.approx(on.area)


def test_the_usual_margin_covers_a_map_without_rtk_and_exclusions_still_hold(survey):
    pond = gpd.GeoDataFrame(geometry=[box(33, 16, 40, 20)], crs=UTM)
    zones = geopipe.prescribe(survey, **GREENS, exclude=pond)
    assert (
        sprayed(zones).covers(places(WEEDS_M)[1].buffer(2.5))
        and rate_at(zones, 33.5, 17, "product_rate") == 0
    )
    assert "without RTK" in summary_of(survey)["prescription"]["warnings"][0]


def test_patches_follow_the_heading_in_whole_sections(survey):
    zones = geopipe.prescribe(survey, **GREENS, margin=0.1, width=3, heading=30)
    patch = zones[zones.contains(places(WEEDS_M)[1])].geometry.iloc[0]
    corners = shapely.get_coordinates(patch)
    across, along = (np.ptp(corners @ way) for way in ((0.866025, -0.5), (0.5, 0.866025)))
    assert round(across, 2) in (3, 6) and round(along, 2) in (1, 2)


def test_a_terminals_limit_joins_patches_and_drops_none(out):
    weeds_m = [(x + 0.3, y + 0.3) for x in range(0, 90, 2) for y in range(0, 55, 2)]
    stubble(out, weeds_m, (1200, 1800))
    options = GREENS | {"margin": 0, "width": 0.5}
    free, zones = geopipe.prescribe(out, **options), geopipe.prescribe(out, **options, export="cnh")
    assert len(free) > 1000 >= len(gpd.read_file(next(out.glob("rx/cnh/*.shp"))))
    assert (
        sprayed(zones).buffer(1e-6).covers(sprayed(free))
        and sprayed(zones).area < 2.5 * sprayed(free).area
    )


def test_weeds_between_rows_and_one_added_in_qgis(out, stand_field):
    geopipe.map(stand_field / "field.tif", out, measure="stand", crop="soybean")
    plants = gpd.read_file(out / "survey.gpkg", layer="plants")
    plants.loc[plants.index[plants["label"] == "crop"][100], "label"] = "Weed"
    plants.to_file(out / "survey.gpkg", layer="plants")
    zones = geopipe.prescribe(out, **SPRAY, target="weeds", margin=0, width=0.1)
    is_hit = plants.intersects(sprayed(zones)).groupby(plants["label"] == "crop").mean()
    assert is_hit[False] == 1 and is_hit[True] < 0.1


@real_data
def test_real_docks_are_reached_on_a_small_share_of_the_ground(tmp_path, out):
    folder = DATA / "air" / "docks" / "test"
    paths, points = sorted((folder / "images").iterdir())[:6], pd.read_csv(folder / "points.csv")
    geopipe.map(
        write_ortho(tmp_path / "a.tif", np.hstack([Image.open(path) for path in paths]), 0.0035),
        out,
        measure="docks",
    )
    zones = geopipe.prescribe(out, **SPRAY, target="docks", margin=0, width=0.05)
    points["x"] = points["x"].where(points["x"].between(25, 615) & points["y"].between(25, 615))
    points["x"] += 640 * points["image"].map(
        {path.name: number for number, path in enumerate(paths)}
    )
    centres = places(0.0035 * points[["x", "y"]].dropna().to_numpy())
    assert len(centres) > 5 and shapely.intersects(sprayed(zones), centres).all()
    assert sprayed(zones).area < 0.2 * zones.area.sum()


def test_a_farms_spreader_is_no_boom(farm):
    make_farm(farm, {"Stubble": box(0, 0, 40, 20)}, width=24, preset="ireland-a")
    geopipe.prescribe(stubble(farm / "a", WEEDS_M, boundary=None), **GREENS, date="2027-10-01")
    assert summary_of(farm / "a")["prescription"]["options"]["width_m"] == 1


def test_what_cannot_show_every_target_is_refused(tmp_path, survey):
    write_photo(tmp_path / "a.jpg", half_green(), (1, 1))
    geopipe.map(tmp_path / "a.jpg", tmp_path / "photos", measure="vegetation", gsd_mm=5)
    assert "Scattered photos" in refusal(geopipe.prescribe, tmp_path / "photos", **GREENS)
    stubble(tmp_path / "sampled", WEEDS_M, (2000, 2000), coverage=0.05, cell=100)
    assert "`coverage`" in refusal(geopipe.prescribe, tmp_path / "sampled", **GREENS)
    assert 'measure="docks"' in refusal(geopipe.prescribe, survey, **SPRAY, target="docks")
    assert "needs a `target`" in refusal(geopipe.prescribe, survey, **SPRAY)
    (survey / ".geopipe" / "observations.sqlite").unlink()
    assert "Run `geopipe map` again" in refusal(geopipe.prescribe, survey, **GREENS)
