"""Which network reads what, what gets no number, and docks."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pypdf import PdfReader

import geopipe
from builders import (
    DATA,
    NORTH,
    SUMMER,
    WEST,
    box,
    rate_at,
    real_data,
    refusal,
    run,
    summary_of,
    write_areas,
    write_ortho,
    write_photo,
)
from geopipe.core.classes import Sward
from geopipe.imagery.photo import rescale
from geopipe.measures import withholding
from geopipe.measures.clover.measure import Clover
from geopipe.measures.declarations import Setup
from geopipe.survey.spatial.drift import drift
from geopipe_sim.cutouts import Materials
from geopipe_sim.docks import draw_dock
from geopipe_sim.stand import StandSpec, photograph_stand, plant_stand
from geopipe_sim.sward import SwardSpec, draw_sward

DOCKS_M = [(0.7, 0.6), (1.8, 1.79), (3.0, 0.9), (4.2, 2.2)]


def sward(seed, clover_share, shape=(300, 700), plants_m2=2200):
    spec = SwardSpec(
        shape, clover_share=clover_share, weed_share=0, plants_m2=plants_m2, flowers=False
    )
    return draw_sward(np.random.default_rng(seed), spec)


def soybean(seed, gsd_mm=1.0, shape=(600, 800)):
    rng = np.random.default_rng(seed)
    size_mm = (shape[1] * gsd_mm, shape[0] * gsd_mm)
    planting = plant_stand(rng, StandSpec("soybean", 300, 40, 0), size_mm, Materials())
    return photograph_stand(rng, planting, (0, 0), shape, gsd_mm, Materials())


@pytest.fixture(scope="module")
def from_the_air():
    """5 mm pictures of 1.28 m, without clover and rich in it."""
    return [rescale(sward(3, share, (1280, 1280)).rgb, (256, 256)) for share in (0, 0.7)]


@pytest.fixture(scope="module")
def with_docks(from_the_air):
    rgb = np.tile(from_the_air[0], (2, 4, 1)).astype(np.float32)
    drawn = (draw_dock(np.random.default_rng(seed), 5, Materials()) for seed in range(100))
    leafy = (dock for dock in drawn if dock.opacity.sum() * 0.005**2 > 0.04)
    for (east_m, south_m), dock in zip(DOCKS_M, leafy, strict=False):
        top, left = round(south_m / 0.005) - 64, round(east_m / 0.005) - 64
        part = rgb[top : top + 128, left : left + 128]
        part[:] = part * ((1 - dock.opacity) * dock.shade)[
            ..., None
        ] + dock.leaves * 1.3 * part.mean(axis=(0, 1))
    return rgb.clip(0, 255).astype(np.uint8)


def test_the_network_is_chosen_to_suit_the_imagery(tmp_path, swards, from_the_air):
    cases = {
        "clover-close": (write_photo(tmp_path / "close.jpg", swards[1].rgb), 1),
        "clover": (write_ortho(tmp_path / "fine.tif", swards[1].rgb, 0.001), None),
        "clover-air": (write_ortho(tmp_path / "air.tif", from_the_air[1], 0.005), None),
    }
    for name, (path, gsd_mm) in cases.items():
        found = geopipe.map(path, tmp_path / name, measure="clover", gsd_mm=gsd_mm)
        assert summary_of(tmp_path / name)["models"]["clover"]["name"] == name
        assert ("clover_disagreement" in found) == (name != "clover")
        assert (found["clover_fraction_low"] < found["clover_fraction"]).all()
        assert (found["clover_fraction_high"] > found["clover_fraction"]).all()


def test_a_pictures_edge_is_not_clover(tmp_path, out):
    """Grass reads the same cut into pieces smaller than the transformer's window."""
    for seed in range(3):
        rgb = sward(seed, 0, (202, 202)).rgb
        for name, part in (("whole", rgb), ("piece", rgb[:101, :101]), ("strip", rgb[101:])):
            Image.fromarray(part).save(tmp_path / f"{name}{seed}.png")
    photos = geopipe.map(list(tmp_path.glob("*.png")), out, measure="clover", gsd_mm=1)
    covers = photos.groupby(photos["image"].str[:5])["clover_cover"].mean()
    assert covers.max() < covers["whole"] + 0.02


def test_close_photos_narrow_the_map_from_the_air(tmp_path, from_the_air):
    poor, rich = from_the_air
    ortho = write_ortho(
        tmp_path / "a.tif", np.hstack([np.tile(each, (4, 4, 1)) for each in (poor, rich)]), 0.005
    )
    close = [sward(3, share).rgb for share in (0, 0.7)]
    for index, east_m in enumerate((0.8, 2.2, 3.4, 6.8, 8.0, 9.4)):
        write_photo(tmp_path / "run" / f"{index}.jpg", close[east_m > 5], (east_m, 1 + index % 3))
    options = {"measure": "clover", "cell": 1.28}
    alone = geopipe.map(ortho, tmp_path / "alone", **options)
    both = geopipe.map([ortho, tmp_path / "run"], tmp_path / "both", gsd_mm=1, **options)
    photos = geopipe.read_survey(tmp_path / "both").photos["clover_fraction"]
    is_rich, is_poor = (both.bounds["minx"] > WEST + 5.2), (both.bounds["maxx"] < WEST + 5)
    assert both["clover_fraction"][is_rich].mean() == pytest.approx(photos[3:].mean(), abs=0.06)
    assert both["clover_fraction"][is_poor].mean() == pytest.approx(photos[:3].mean(), abs=0.06)
    assert (
        both["clover_fraction_sd"][is_rich].mean()
        < 0.8 * alone["clover_fraction_sd"][is_rich].mean()
    )
    assert both["observed_m2"].sum() == pytest.approx(alone["observed_m2"].sum())


def test_a_pattern_from_the_air_that_photos_contradict_is_dropped():
    aerial = pd.DataFrame({"share": np.resize([0.1, 0.5], 40)})
    paddocks, homes = np.zeros(40, int), np.arange(20)
    borne_out, flat = (
        drift(aerial, paddocks, homes, values, own_sd=0.05)
        for values in (aerial.to_numpy()[:20] + 0.2, np.full((20, 1), 0.3))
    )
    assert np.ptp(borne_out) == pytest.approx(0.4, abs=0.01) and np.ptp(flat) < 0.02


def test_a_crop_beside_pasture_is_withheld_and_said_to_be(tmp_path, out):
    rich = sward(3, 0.8).rgb
    for index in range(4):
        write_photo(tmp_path / "run" / f"grass{index}.jpg", rich, (10 + 10 * index, 10 + 5 * index))
    for index in range(3):
        write_photo(tmp_path / "run" / f"soy{index}.jpg", soybean(index), (68 + 8 * index, 20))
    # One photo of the crop's headland must not speak for its paddock.
    write_photo(tmp_path / "run" / "headland.jpg", rich, (88, 38))
    farm = write_areas(
        tmp_path / "b.gpkg", [box(0, 0, 60, 40), box(60, 0, 90, 40)], name=["Grass", "Soy"]
    )
    printed = run(
        "map",
        tmp_path / "run",
        "-o",
        out,
        "--measure",
        "clover,biomass",
        "--gsd-mm",
        1,
        "--boundary",
        farm,
    ).stdout
    said = f"No clover estimate for 3 of 8 photos and 0.12 ha: {withholding.CROP}."
    assert said in printed
    assert summary_of(out)["withheld"]["biomass"]["photos"] == {withholding.CROP: 3}
    soy = geopipe.read_survey(out).cells.query("field == 'Soy'")
    assert soy[["clover_fraction", "dm_total_kg_ha", "source"]].isna().all().all()
    assert (soy["withheld"] == withholding.CROP).all()
    zones = geopipe.prescribe(out, **SUMMER)
    assert rate_at(zones, 75, 20) == 27 and rate_at(zones, 30, 20) < 3
    text = " ".join(page.extract_text() for page in PdfReader(geopipe.report(out)).pages)
    assert said in " ".join(text.split())


def test_a_survey_that_is_mostly_withheld_cannot_be_prescribed(tmp_path, out):
    geopipe.map(
        write_ortho(tmp_path / "a.tif", soybean(0, 4, (512, 512)), 0.004),
        out,
        measure="clover,vegetation",
    )
    assert withholding.CROP in refusal(geopipe.prescribe, out, **SUMMER)
    assert len(geopipe.prescribe(out, rule="more-where-high", column="exg", base_rate=27))


def test_a_bare_patch_has_no_dry_matter_and_lowers_its_paddocks(tmp_path, out):
    lush, bare = sward(3, 0.3).rgb, sward(3, 0.3, plants_m2=0)
    assert bare.cover(Sward.SOIL) == 1
    for index in range(5):
        write_photo(
            tmp_path / "run" / f"{index}.jpg", bare.rgb if index == 2 else lush, (10 * index + 2, 2)
        )
    cells = geopipe.map(tmp_path / "run", out, measure="clover,biomass", gsd_mm=1)
    photos = geopipe.read_survey(out).photos
    assert photos.loc[2, "dm_green_kg_ha"] == 0 and photos.loc[2, "soil_cover"] > 0.95
    assert photos.loc[2, "withheld"] == withholding.BARE
    assert cells["dm_green_kg_ha"].mean() < 0.95 * photos.loc[0, "dm_green_kg_ha"]


def test_docks_are_found_once_each_in_a_mosaic_and_in_a_photo(tmp_path, with_docks, from_the_air):
    ortho = write_ortho(tmp_path / "a.tif", with_docks, 0.005)
    cells = geopipe.map(ortho, tmp_path / "ortho", measure="clover,docks", cell=1, block_px=256)
    found = gpd.read_file(tmp_path / "ortho" / "survey.gpkg", layer="plants")
    places = np.column_stack([found.geometry.x - WEST, NORTH - found.geometry.y])
    assert places[places[:, 0].argsort()] == pytest.approx(np.array(DOCKS_M), abs=0.12)
    assert (found["label"] == "dock").all() and cells["docks"].sum() == 4
    assert (cells["docks_m2"] * cells["observed_m2"]).to_numpy() == pytest.approx(cells["docks"])
    assert cells["dock_cover"][cells["docks"] > 0].min() > 0.02 > cells["dock_cover"].median()
    plain = write_ortho(tmp_path / "plain.tif", np.tile(from_the_air[0], (2, 4, 1)), 0.005)
    without = geopipe.map(plain, tmp_path / "plain", measure="clover", cell=1, block_px=256)
    assert (cells["clover_cover"] - without["clover_cover"]).max() < 0.1 * cells["dock_cover"].max()
    Image.fromarray(with_docks).save(tmp_path / "a.png")
    photo = geopipe.map(tmp_path / "a.png", tmp_path / "photo", measure="docks", gsd_mm=5)
    points = pd.read_csv(tmp_path / "photo" / "plants.csv").sort_values("x")
    assert points[["x", "y"]].to_numpy() * 0.005 == pytest.approx(np.array(DOCKS_M), abs=0.12)
    assert (points["label"] == "dock").all() and photo["docks"][0] == 4
    west = write_areas(tmp_path / "b.gpkg", [box(0, 0, 2.4, 2.5)])
    assert geopipe.map(ortho, tmp_path / "west", measure="docks", boundary=west)["docks"].sum() == 2
    assert len(gpd.read_file(tmp_path / "west" / "survey.gpkg", layer="plants")) == 2


@real_data
def test_real_aerial_grass_has_little_clover(tmp_path, out):
    tiles = sorted((DATA / "air" / "docks" / "test" / "images").iterdir())[::3]
    shares = geopipe.map(tiles, out, measure="clover", gsd_mm=3.5)["clover_fraction"]
    assert shares.notna().mean() >= 0.9 and shares.median() <= 0.05


@real_data
@pytest.mark.parametrize(("crop", "gsd_mm"), [("soybean", 3.9), ("maize", 3.3)])
def test_real_crops_that_no_model_saw_get_no_clover_share(out, crop, gsd_mm):
    images = sorted((DATA / "stands" / crop / "images").iterdir())[::3]
    photos = geopipe.map(images, out, measure="clover", gsd_mm=gsd_mm)
    assert photos["clover_fraction"].notna().mean() <= 0.05


@real_data
def test_a_real_meadow_goes_from_mosaic_to_zones(out):
    cells = geopipe.map(DATA / "air" / "meadow" / "meadow.tif", out, measure="clover,docks")
    assert cells["clover_fraction"].notna().mean() > 0.9 and cells["docks"].sum() > 10
    assert geopipe.prescribe(out, **SUMMER)["provisional"].all()


def test_a_small_picture_from_the_air_gets_more_windows_a_block():
    clover = Clover.create(Setup(), None)
    tile, mosaic = (clover.suited_to(0.005, area_m2, is_photo=False) for area_m2 in (5, 5000))
    assert [each.model.card.second_reader.most_windows for each in (tile, mosaic)] == [64, 4]
    assert tile.identity != mosaic.identity


def test_from_the_air_grass_gets_its_nitrogen_and_rich_clover_none(tmp_path, from_the_air):
    rates = []
    for index, rgb in enumerate(from_the_air):
        ortho = write_ortho(tmp_path / f"{index}.tif", rgb, 0.005)
        geopipe.map(ortho, tmp_path / str(index), measure="clover")
        rates += geopipe.prescribe(tmp_path / str(index), **SUMMER)["n_kg_ha"].tolist()
    assert rates == [27, 0]


def test_a_scale_ten_times_too_small_gets_no_share(tmp_path, out):
    photo = write_photo(tmp_path / "a.jpg", sward(3, 0.3).rgb)
    found = geopipe.map(photo, out, measure="clover", gsd_mm=0.1)
    assert (
        found["withheld"].tolist() == [withholding.WRONG_SCALE]
        and found["clover_fraction"].isna().all()
    )


def test_a_review_of_docks_corrects_their_count(tmp_path, out, with_docks):
    mosaic = write_ortho(tmp_path / "a.tif", np.tile(with_docks, (3, 2, 1)), 0.005)
    found = geopipe.map(mosaic, out, measure="docks")["docks"].sum()
    while len(asked := geopipe.review(out)):
        areas_m2 = (asked["w"] * asked["h"]).fillna(0)
        asked["answer"] = areas_m2.round().astype(int).where(asked["kind"] == "count", "")
        asked.to_csv(out / "review" / "questions.csv", index=False)
    checked, cells = summary_of(out)["review"]["docks"], geopipe.read_survey(out).cells
    assert 2 * found < checked["low"] < cells["observed_m2"].sum() < checked["high"]
    assert cells["docks"].sum() == pytest.approx(checked["total"])
