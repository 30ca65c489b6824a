import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

import geopipe
from builders import (
    DATA,
    UTM,
    WEST,
    box,
    real_data,
    summary_of,
    write_areas,
    write_ortho,
    write_photo,
)
from geopipe.imagery.photo import rescale
from geopipe.measures import withholding
from geopipe_models.scores import match


def layer(folder, name):
    return gpd.read_file(folder / "survey.gpkg", layer=name)


def test_a_simulated_field_at_two_block_sizes(tmp_path, stand_field):
    truth = pd.read_csv(stand_field / "truth.csv").iloc[0]
    counts = []
    for side in (1024, 384):
        out = tmp_path / str(side)
        cells = geopipe.map(
            stand_field / "field.tif",
            out,
            measure="stand",
            crop="soybean",
            cell=2,
            block_px=side,
            seeding_rate=15,
            target_stand=50,
        )
        plants = layer(out, "plants")
        counts.append(cells["plants"].sum())
        assert (
            (plants["label"] == "crop").sum()
            == counts[-1]
            == pytest.approx(truth["plants"], rel=0.12)
        )
        assert cells["plants_m2"].to_numpy() == pytest.approx(
            (cells["plants"] / cells["observed_m2"]).to_numpy()
        )
        assert cells["plants_ft2"].to_numpy() == pytest.approx(
            cells["plants_m2"].to_numpy() / 10.7639, rel=1e-4
        )
        assert cells["target_share"].to_numpy() == pytest.approx(cells["plants_m2"].to_numpy() / 50)
        assert cells["row_spacing_m"].median() == pytest.approx(0.38, abs=0.005)
        assert cells["over_seeding_rate"].mean() > 0.6
        assert layer(out, "rows").length.sum() == pytest.approx(cells.area.sum() / 0.38, rel=0.05)
        assert 0 < layer(out, "gaps").length.sum() < 0.2 * layer(out, "rows").length.sum()
    assert counts[1] == pytest.approx(counts[0], rel=0.005)
    true_m = gpd.read_file(stand_field / "field.gpkg").get_coordinates().to_numpy()
    assert len(match(plants.get_coordinates().to_numpy(), true_m, 0.025)) > 0.85 * len(true_m)
    assert list((out / "overlays").glob("*.jpg"))


def test_a_boundary_and_a_plot_count_only_their_own_plants(tmp_path, out, stand_field):
    field, plot = box(0.5, 0.5, 5, 3.5), box(1, 1, 2.5, 3)
    areas = {
        name: write_areas(tmp_path / f"{name}.gpkg", [shape])
        for name, shape in (("boundary", field), ("plots", plot))
    }
    cells = geopipe.map(stand_field / "field.tif", out, measure="stand", **areas)
    plants = layer(out, "plants")
    assert plants.intersects(field).all() and cells[["plants", "weeds"]].sum().sum() == len(plants)
    assert (
        layer(out, "plots")["plants"][0]
        == (plants.within(plot) & (plants["label"] == "crop")).sum()
    )


def test_bare_soil_and_stubble_give_no_plants(tmp_path, out):
    geopipe.simulate("stand", tmp_path / "bare", count=8, size_px=256, plants_m2=0, weeds_m2=0)
    photos = geopipe.map(tmp_path / "bare" / "images", out, measure="stand", gsd_mm=4)
    assert (photos["plants"] > 0).sum() <= 1


def test_the_row_spacing_corrects_a_wrong_height(tmp_path, stand_field):
    rgb = np.asarray(Image.open(stand_field / "field.tif"))[:700, :900]
    write_photo(tmp_path / "a.jpg", rgb, (1, 1))
    true, wrong, corrected = (
        geopipe.map(tmp_path / "a.jpg", tmp_path / name, measure="stand", crop="canola", **options)[
            "plants_m2"
        ][0]
        for name, options in (
            ("true", {"gsd_mm": 4}),
            ("wrong", {"gsd_mm": 4.7}),
            ("corrected", {"gsd_mm": 4.7, "row_spacing": 0.38}),
        )
    )
    assert wrong < 0.8 * true and corrected == pytest.approx(true, rel=0.06)
    assert corrected == pytest.approx(wrong * (4.7 / 4) ** 2, rel=0.02)
    points = pd.read_csv(tmp_path / "wrong" / "plants.csv")
    assert (
        list(points.columns[:4]) == ["image", "x", "y", "label"] and 880 < points["x"].max() <= 900
    )
    thin = summary_of(tmp_path / "wrong")["photos"]["below_reseeding"]
    assert (
        thin["share"] == 1 > thin["interval_90"][0]
        and layer(tmp_path / "wrong", "scout")["image"][0] == "a.jpg"
    )


def test_a_height_above_take_off_widens_the_sd(tmp_path, stand_field):
    rgb = np.asarray(Image.open(stand_field / "field.tif"))[:600, :900]
    for name in ("RelativeAltitude", "AboveGroundAltitude"):
        write_photo(
            tmp_path / "run" / f"{name}.jpg",
            rgb,
            xmp={name: 10, "CalibratedFocalLength": 2500, "CalibratedOpticalCenterX": 450},
        )
    ranged, barometric = geopipe.map(tmp_path / "run", tmp_path / "out", measure="stand").eval(
        "plants_m2_sd / plants_m2"
    )
    assert ranged < 0.2 and barometric > 0.4


@real_data
@pytest.mark.parametrize("name", ["b", "c"])
def test_real_orthomosaics_give_their_38_cm_rows(out, name):
    geopipe.map(DATA / "orthos" / f"seedlings_epsg4326_5mm_{name}.tif", out, measure="stand")
    assert summary_of(out)["totals"]["means"]["row_spacing_m"] == pytest.approx(0.38, abs=0.015)


@real_data
def test_real_bare_soil_gives_next_to_no_plants(out):
    photos = geopipe.map(DATA / "soil", out, measure="stand", gsd_mm=2.8)
    assert photos["plants"].sum() / photos["observed_m2"].sum() < 0.2


def test_a_plot_outside_the_boundary_is_counted_too(tmp_path, stand_field):
    whole = gpd.read_file(stand_field / "boundary.geojson").to_crs(UTM)
    west, south, east, north = whole.total_bounds
    plots = gpd.GeoDataFrame(
        geometry=[shapely.box(east - 2, south + 1, east - 0.5, north - 1)], crs=UTM
    )
    half = gpd.GeoDataFrame(geometry=[shapely.box(west, south, west + 2, north)], crs=UTM)
    counts = []
    for name, boundary in (("whole", whole), ("half", half)):
        geopipe.map(
            stand_field / "field.tif",
            tmp_path / name,
            measure="stand",
            boundary=boundary,
            plots=plots,
        )
        counts.append(geopipe.read_survey(tmp_path / name).plots["plants"][0])
    assert counts[1] == pytest.approx(counts[0], rel=0.05) and counts[0] > 40


def test_pasture_gets_no_count(tmp_path, out, swards, stand_field):
    sown = np.asarray(Image.open(stand_field / "field.tif"))[:500, :500]
    pasture = np.tile(rescale(swards[1].rgb, (176, 80)), (7, 3, 1))[:500, :500]
    mosaic = write_ortho(tmp_path / "a.tif", np.hstack([sown, pasture]), 0.004)
    alone = write_ortho(tmp_path / "sown.tif", sown, 0.004)
    geopipe.map(alone, tmp_path / "alone", measure="stand", crop="soybean")
    crop, grass = geopipe.map(mosaic, out, measure="stand", crop="soybean", cell=2).itertuples()
    beside, apart = (
        (layer(each, "plants").geometry.x < WEST + 1.7).sum() for each in (out, tmp_path / "alone")
    )
    assert beside == apart < crop.plants and np.isnan([grass.plants, grass.plants_m2]).all()
    assert grass.withheld == withholding.CANOPY and layer(out, "replant").empty
    assert (layer(out, "plants").geometry.x > WEST + 2.2).sum() < 0.02 * crop.plants


@real_data
def test_real_pasture_gets_no_count(out):
    tiles = sorted((DATA / "air" / "docks" / "test" / "images").iterdir())[::5]
    assert geopipe.map(tiles, out, measure="stand", gsd_mm=3.5)["plants_m2"].isna().all()


@real_data
def test_grey_straw_on_red_soil_is_no_plant(out):
    photo = DATA.parent / "cases" / "straw-on-red-soil" / "bare.jpg"
    assert geopipe.map(photo, out, measure="stand", crop="maize", gsd_mm=2.4)["plants"][0] == 0


def test_fine_imagery_tells_touching_canola_apart(tmp_path):
    geopipe.simulate(
        "stand", tmp_path, crop="canola", plants_m2=90, gsd_mm=2, size_px=448, count=10
    )
    scores = geopipe.evaluate("stand", data=tmp_path, gsd_mm=2, crop="canola", degrade_mm=4)
    coarse = scores["by_gsd_mm"]["4"]
    assert scores["f1"] > coarse["f1"] and abs(scores["count_bias"]) < abs(coarse["count_bias"])
