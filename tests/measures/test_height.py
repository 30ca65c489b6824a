import numpy as np
import pytest
import rasterio

import geopipe
from builders import BROWN, DATA, GREEN, box, rate_at, real_data, refusal, write_areas, write_ortho

SOUTH_M, EAST_M = (np.indices((300, 400)) + 0.5) / 10
TERRAIN_M = 80 + 0.03 * EAST_M + 0.15 * np.sin(SOUTH_M / 9)
IS_CROP = (EAST_M % 5 > 1) & (EAST_M % 5 < 4)
CROP_M = IS_CROP * np.where(SOUTH_M < 15, 0.3, 0.8)


def elevations(path, metres, **profile):
    return write_ortho(path, metres.astype(np.float32), 0.1, **profile)


@pytest.fixture
def flight(tmp_path):
    """Beds 3 m wide in each 5 m, of 0.3 m in the north and 0.8 m in the south."""
    rgb = np.where(IS_CROP[..., None], GREEN, BROWN).astype(np.uint8)
    return write_ortho(tmp_path / "flight.tif", rgb, 0.1)


def assert_true_heights(cells, within_m):
    for south_m, true_m in ((7, 0.3), (22, 0.8)):
        assert rate_at(cells, 22, south_m, "height_m") == pytest.approx(0.6 * true_m, abs=within_m)
        assert rate_at(cells, 22, south_m, "height_p90_m") == pytest.approx(true_m, abs=within_m)


@pytest.mark.parametrize("offset_m", [0, 47.3, -2 + 0.01 * EAST_M], ids=["none", "datum", "tilt"])
def test_the_offset_between_flights_is_taken_off(tmp_path, out, flight, offset_m):
    dsm = elevations(tmp_path / "dsm.tif", TERRAIN_M + CROP_M + offset_m)
    ground = elevations(tmp_path / "bare.tif", TERRAIN_M)
    assert_true_heights(geopipe.map(flight, out, measure="height", dsm=dsm, ground=ground), 0.01)


def test_with_no_ground_it_is_the_soil_between_plants(tmp_path, out, flight):
    dsm = elevations(tmp_path / "dsm.tif", TERRAIN_M + CROP_M - 90)
    plots = write_areas(tmp_path / "plots.gpkg", [box(21, 12, 24, 24)])
    cells = geopipe.map(tmp_path, out, measure="height", dsm=dsm, plots=plots, index_maps=True)
    assert_true_heights(cells, 0.03)
    plot = geopipe.read_survey(out).plots.iloc[0]
    assert plot[["height_m", "height_p10_m", "height_p50_m"]].tolist() == pytest.approx(
        [0.675, 0.3, 0.8], abs=0.03
    )
    with rasterio.open(out / "index_maps" / "height_m.tif") as raster:
        assert np.quantile(np.abs(raster.read(1) - CROP_M), 0.9) < 0.03


def test_feet_and_holes(tmp_path, out, flight):
    feet = (TERRAIN_M + CROP_M) / 0.3048
    feet[:100, :100] = -10000  # undeclared
    dsm = elevations(tmp_path / "dsm.tif", feet)
    with rasterio.open(dsm, "r+") as raster:
        raster.units = ["US survey foot"]
    ground = elevations(tmp_path / "bare.tif", TERRAIN_M)
    cells = geopipe.map(flight, out, measure="height", dsm=dsm, ground=ground)
    assert_true_heights(cells, 0.01)
    assert cells["height_m"].count() == 8 * 6 - 4


def test_another_ground_is_not_served_from_the_store(tmp_path, out, flight):
    dsm = elevations(tmp_path / "dsm.tif", TERRAIN_M + CROP_M)
    for share in (0, 0.5):
        ground = elevations(tmp_path / f"{share}.tif", TERRAIN_M + share * CROP_M)
        cells = geopipe.map(flight, out, measure="height", dsm=dsm, ground=ground)
        assert rate_at(cells, 22, 22, "height_p90_m") == pytest.approx(0.8 * (1 - share), abs=0.01)


def test_what_cannot_give_a_height_is_refused(tmp_path, out, flight):
    closed = write_ortho(tmp_path / "closed.tif", np.full((300, 400, 3), GREEN, np.uint8), 0.1)
    dsm = elevations(tmp_path / "dsm.tif", TERRAIN_M + 0.5)
    lower = elevations(tmp_path / "lower.tif", TERRAIN_M - 40)
    afar = elevations(tmp_path / "afar.tif", TERRAIN_M, east_m=900)
    for ortho, files, cause in (
        (flight, {}, "needs the flight's surface model"),
        (flight, {"dsm": closed}, "is a picture"),
        (flight, {"dsm": afar}, "no place in common"),
        (
            flight,
            {"dsm": lower, "ground": elevations(tmp_path / "c.tif", TERRAIN_M + CROP_M)},
            "exchange them",
        ),
        (
            flight,
            {"dsm": elevations(tmp_path / "ft.tif", TERRAIN_M / 0.3048), "ground": dsm},
            "in feet",
        ),
        (closed, {"dsm": dsm}, "No bare ground shows"),
        (closed, {"dsm": dsm, "ground": lower}, "40.50 m above"),
    ):
        assert cause in refusal(geopipe.map, ortho, out, measure="height", **files)


@real_data
def test_both_grounds_agree_on_real_potatoes(tmp_path):
    data = DATA / "orthos" / "potato_season"
    options = {"measure": "height", "dsm": data / "3_70_dsm.tif", "plots": data / "plots.gpkg"}
    heights_m = []
    for name, ground in (("flown", data / "1_30_dsm.tif"), ("seen", None)):
        geopipe.map(data / "3_70_RGB.tif", tmp_path / name, ground=ground, **options)
        heights_m.append(geopipe.read_survey(tmp_path / name).plots["height_m"])
    assert 0.3 < heights_m[0].mean() < 0.6 and (heights_m[0] - heights_m[1]).abs().mean() < 0.05


def test_a_hedge_or_an_edge_of_zeros_does_not_tip_the_ground(tmp_path, out, flight):
    surface = np.where(SOUTH_M > 28, 0, TERRAIN_M + CROP_M + 1.5)
    dsm = elevations(tmp_path / "dsm.tif", surface)
    hedged = elevations(tmp_path / "bare.tif", TERRAIN_M + 3 * (EAST_M < 1))
    for ground in (hedged, None):
        assert_true_heights(
            geopipe.map(flight, out, measure="height", dsm=dsm, ground=ground), 0.03
        )


def test_a_ripe_patch_is_not_soil_and_one_track_gives_no_tilt(tmp_path, out):
    rgb = np.full((300, 400, 3), GREEN, np.uint8)
    rgb[100:160, 200:260] = (205, 180, 80)
    surface, ground = TERRAIN_M + 0.9, elevations(tmp_path / "bare.tif", TERRAIN_M)
    for track_m in (0, 3):
        rgb[track_m > EAST_M] = BROWN
        surface = np.where(track_m > EAST_M, TERRAIN_M - 0.06 * (EAST_M > 1.5), surface)
        cells = geopipe.map(
            write_ortho(tmp_path / f"{track_m}.tif", rgb, 0.1),
            out,
            measure="height",
            dsm=elevations(tmp_path / f"dsm{track_m}.tif", surface),
            ground=ground,
        )
        assert cells[cells["cell_x"] > cells["cell_x"].min()]["height_m"].between(0.89, 0.97).all()
