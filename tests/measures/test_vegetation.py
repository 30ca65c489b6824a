import numpy as np
import pytest
import rasterio
from PIL import Image

import geopipe
from builders import BROWN, DATA, GREEN, box, half_green, real_data, write_areas, write_ortho
from geopipe.measures.canopy import green_plants

GREEN_EXG, BROWN_EXG = ((2 * g - r - b) / (r + g + b) for r, g, b in (GREEN, BROWN))


def means(ortho, out, **options):
    geopipe.map(ortho, out, measure="vegetation", **options)
    return geopipe.read_survey(out).summary.means


@pytest.mark.parametrize("gain", [0.25, 1, 1.8])
def test_dull_seedlings_show_at_any_exposure(tmp_path, out, gain):
    rgb = np.full((200, 200, 3), (105, 95, 85), float)
    rgb[::10] = (92, 103, 84)
    ortho = write_ortho(tmp_path / "a.tif", (gain * rgb).round().astype(np.uint8))
    assert means(ortho, out)["canopy_cover"] == pytest.approx(0.1)


def test_the_canopys_mean_leaves_the_soil_out(tmp_path, out):
    found = means(write_ortho(tmp_path / "a.tif", half_green()), out)
    assert found["exg"] == pytest.approx((GREEN_EXG + BROWN_EXG) / 2, abs=1e-3)
    assert found["exg_canopy"] == pytest.approx(GREEN_EXG, abs=1e-3)
    assert geopipe.read_survey(out).cells["exg_canopy"].isna().sum() == 4
    assert not (out / "index_maps").exists()


def test_index_maps_hold_every_pixel_in_its_place(tmp_path, out):
    rgb = np.where(np.random.default_rng(0).random((900, 1000, 1)) < 0.5, GREEN, BROWN)
    rgb[:100, :100] = 0
    ortho = write_ortho(tmp_path / "a.tif", rgb.astype(np.uint8))
    means(ortho, out, index_maps=True)
    true = np.select([rgb[..., 0] == 0, rgb[..., 0] == GREEN[0]], [np.nan, GREEN_EXG], BROWN_EXG)
    with rasterio.open(out / "index_maps" / "exg.tif") as raster, rasterio.open(ortho) as source:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG" and raster.overviews(1)
        assert raster.transform.almost_equals(source.transform)
        np.testing.assert_allclose(raster.read(1), true, atol=1e-3)
    assert "colorrampshader" in (out / "index_maps" / "vari.qml").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "bands", "column"),
    [("field_NDRE", None, "ndre"), ("a", "ndre", "ndre"), ("osavi", "index", "given_index")],
)
def test_one_band_that_is_any_index(tmp_path, out, name, bands, column):
    index = np.tile(np.repeat(np.array([0.6, -0.2, 0], np.float32), 40), (100, 1))
    found = means(write_ortho(tmp_path / f"{name}.tif", index, nodata=-9999), out, bands=bands)
    assert found == pytest.approx(
        {column: 0.2}, abs=1e-3
    )  # a stretch of exact zeros is empty ground


def test_a_plots_percentiles_are_of_its_canopy(tmp_path, out):
    ndvi = np.tile(np.r_[np.linspace(0.5, 0.9, 100), np.full(100, 0.1)], (100, 1))
    plots = write_areas(tmp_path / "plots.gpkg", [box(0, 1, 10, 4), box(6, 1, 9, 4)])
    means(write_ortho(tmp_path / "ndvi.tif", ndvi.astype(np.float32)), out, plots=plots)
    found = geopipe.read_survey(out).plots.filter(regex=r"_p\d+$")
    assert found.iloc[0].tolist() == pytest.approx([0.54, 0.7, 0.86], abs=0.005)
    assert found.iloc[1].isna().all()


@real_data
def test_real_dull_grass_is_canopy_and_real_soil_is_not():
    for folder, low, high in (("air/docks/test/images", 0.7, 1), ("soil", 0, 0.01)):
        paths = sorted((DATA / folder).glob("*.jpg"))[::4]
        assert (
            low <= np.mean([green_plants(np.asarray(Image.open(p))).mean() for p in paths]) < high
        )
