import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from pyproj import CRS
from rasterio import warp
from rasterio.windows import Window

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
    real_data,
    refusal,
    summary_of,
    write_areas,
    write_ortho,
)
from geopipe.core.grid import Grid
from geopipe.imagery.jpeg_tiles import has_jpeg_tiles
from geopipe.imagery.mosaic import Mosaic, MosaicReader
from geopipe.imagery.ortho import describe_ortho
from geopipe.imagery.reader import OrthoReader
from geopipe.imagery.validity import collar

OWN_CRS = "+proj=tmerc +lat_0=52 +lon_0=-8.2 +k=1 +x_0=1000 +y_0=1000 +ellps=GRS80 +units=us-ft"


def assert_half_green(cells, area_m2=200):
    cells = cells.to_crs(UTM)
    east_m = cells.centroid.x - WEST
    assert cells["observed_m2"].sum() == pytest.approx(area_m2, rel=0.015)
    assert np.average(cells["canopy_cover"], weights=cells["observed_m2"]) == pytest.approx(
        0.5, abs=0.01
    )
    assert cells["canopy_cover"][east_m < 7].min() > 0.97
    assert cells["canopy_cover"][east_m > 13].max() < 0.03


def vegetation(inputs, out, **options):
    return geopipe.map(inputs, out, measure="vegetation", **options)


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857", "EPSG:2157", OWN_CRS])
def test_any_crs(tmp_path, out, crs):
    transform, width, height = warp.calculate_default_transform(
        UTM, crs, 400, 200, *box(0, 0, 20, 10).bounds
    )
    pixel_m2 = (
        gpd.GeoSeries([shapely.box(*transform @ (0, 0), *transform @ (1, 1))], crs=crs)
        .to_crs(UTM)
        .area[0]
    )
    moved = np.zeros((3, height, width), np.uint8)
    source = {"src_transform": Affine(0.05, 0, WEST, 0, -0.05, NORTH), "src_crs": UTM}
    warp.reproject(
        half_green().transpose(2, 0, 1), moved, **source, dst_transform=transform, dst_crs=crs
    )
    assert_half_green(
        vegetation(
            write_ortho(
                tmp_path / "a.tif", moved.transpose(1, 2, 0), crs=crs, transform=transform, nodata=0
            ),
            out,
        ),
        np.count_nonzero(moved[0]) * pixel_m2,
    )


@pytest.mark.parametrize(
    ("pixels", "transform"),
    [
        (half_green().transpose(1, 0, 2), Affine(0, 0.05, WEST, -0.05, 0, NORTH)),
        (half_green(100, 400), Affine(0.05, 0, WEST, 0, -0.1, NORTH)),
        (half_green(), Affine(0.05, 0, WEST, 0, 0.05, NORTH - 10)),
    ],
    ids=["turned", "oblong", "south-up"],
)
def test_any_pixel_shape(tmp_path, out, pixels, transform):
    assert_half_green(vegetation(write_ortho(tmp_path / "a.tif", pixels, transform=transform), out))


@pytest.mark.parametrize(
    ("dtype", "factor"), [("uint16", 257), ("uint16", 1), ("float32", 1), ("float32", 1 / 255)]
)
def test_type_and_scale_do_not_change_the_colours(tmp_path, dtype, factor):
    reader = MosaicReader(
        Mosaic.of(
            [
                describe_ortho(
                    str(
                        write_ortho(
                            tmp_path / "a.tif", (half_green() * float(factor)).astype(dtype)
                        )
                    )
                )
            ],
            CRS(UTM),
        )
    )
    assert (reader.read(Grid(WEST, NORTH, 0.05, 200, 400)).rgb == half_green()).all()


@pytest.mark.parametrize(
    "way", ["alpha", "unflagged alpha", "mask", "nodata", "black", "white", "nan"]
)
def test_the_surround_is_not_ground(tmp_path, out, way):
    fill = {"white": 255, "black": 0, "nodata": 7, "nan": np.nan}.get(way, 90)
    pixels = np.pad(
        half_green().astype("float32" if way == "nan" else "uint8"),
        [(0, 150), (0, 0), (0, 0)],
        constant_values=fill,
    )
    alpha = np.pad(np.full((200, 400), 255, np.uint8), [(0, 150), (0, 0)])
    profile = {"nodata": {"nodata": 7}, "unflagged alpha": {"photometric": "minisblack"}}.get(
        way, {}
    )
    path = write_ortho(
        tmp_path / "a.tif", np.dstack([pixels, alpha]) if "alpha" in way else pixels, **profile
    )
    if way == "mask":
        with rasterio.open(path, "r+") as dataset:
            dataset.write_mask(alpha)
    cells = vegetation(path, out)
    assert_half_green(cells)
    assert cells.area.sum() == pytest.approx(200, rel=0.015)


def test_a_pixel_is_nodata_only_when_every_band_is(tmp_path):
    pixels = half_green()
    pixels[..., 2] = 0
    assert geopipe.inspect(write_ortho(tmp_path / "a.tif", pixels, nodata=0))["valid_area_m2"][
        0
    ] == pytest.approx(200, rel=0.002)


def test_overlapping_files_count_ground_once(tmp_path, out):
    write_ortho(tmp_path / "west.tif", half_green()[:, :260])
    write_ortho(
        tmp_path / "east.tif", half_green(100, 200)[:, 80:], gsd_m=0.1, east_m=8, tiled=True
    )
    assert_half_green(vegetation(tmp_path, out))
    assert_half_green(
        vegetation(tmp_path, out)
    )  # its own rasters, now in the folder, are not imagery


@pytest.mark.parametrize("ratio", [1.5, 2, 3.7, 40])
def test_shrinking_does_not_alias(tmp_path, ratio):
    stripes = np.full((1200, 1200, 3), 60, np.uint8)
    stripes[:, ::2] = 200
    reader = MosaicReader(
        Mosaic.of([describe_ortho(str(write_ortho(tmp_path / "a.tif", stripes, 0.001)))], CRS(UTM))
    )
    rgb = reader.read(Grid(WEST + 0.1003, NORTH - 0.1, 0.001 * ratio, 20, 20)).rgb
    assert rgb.mean() == pytest.approx(130, abs=2)
    assert rgb.std() < (25 if ratio < 2 else 6)


def reflectance():
    """Blue, green, red, red edge and NIR: NDVI is 0.8 in the west and 0.2 in the east."""
    return np.where(
        half_green()[..., :1] == GREEN[0],
        (0.02, 0.1, 0.05, 0.25, 0.45),
        (0.08, 0.12, 0.16, 0.2, 0.24),
    ).astype("float32")


def test_multispectral_bands_must_be_named(tmp_path, out):
    path = write_ortho(tmp_path / "a.tif", (reflectance() * 32768).astype("uint16"))
    assert "`bands=" in refusal(vegetation, path, out)
    assert "has 5" in refusal(vegetation, path, out, bands="red,green,blue")
    cells = vegetation(path, out, bands="B,G,R,RedEdge,NIR")
    assert_half_green(cells)
    assert (cells["ndvi"].min(), cells["ndvi"].max(), cells["ndre"].max()) == pytest.approx(
        (0.2, 0.8, 2 / 7), abs=1e-3
    )


def test_one_file_a_band_with_no_blue(tmp_path, out):
    for index, band in enumerate(["green", "red", "red edge", "nir"], start=1):
        write_ortho(
            tmp_path / f"farm_transparent_reflectance_{band}.tif",
            reflectance()[..., index],
            nodata=-10000,
        )
    write_ortho(tmp_path / "farm_dsm.tif", reflectance()[..., 0])
    cells = vegetation(tmp_path, out)
    assert_half_green(cells)
    assert cells["ndvi"].max() == pytest.approx(0.8, abs=1e-3)
    assert "exg" not in cells


def test_cells_are_clipped_and_unseen_ground_is_null(tmp_path, out):
    boundary = write_areas(tmp_path / "b.geojson", [box(1, 1, 28, 9) - box(3, 3, 4, 4)], crs=4326)
    cells = vegetation(write_ortho(tmp_path / "a.tif", half_green()), out, boundary=boundary)
    assert cells.area.sum() == pytest.approx(27 * 8 - 1, rel=1e-4)
    assert cells["observed_m2"].sum() == pytest.approx(19 * 8 - 1, rel=2e-3)
    unseen = cells[cells.centroid.x > WEST + 20.1]
    assert unseen["canopy_cover"].isna().all() and unseen["source"].isna().all()
    with rasterio.open(out / "rasters" / "canopy_cover.tif") as raster:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        values = [value[0] for value in raster.sample([(WEST + x, NORTH - 7) for x in (2, 17, 27)])]
    assert values == pytest.approx([1, 0, np.nan], abs=1e-3, nan_ok=True)


def test_a_sparse_file_costs_only_its_filled_patch(tmp_path, out):
    profile = {"tiled": True, "blockxsize": 512, "blockysize": 512, "sparse_ok": True, "nodata": 0}
    with rasterio.open(
        tmp_path / "a.tif",
        "w",
        "GTiff",
        100_000,
        100_000,
        3,
        UTM,
        Affine(0.05, 0, WEST - 2560, 0, -0.05, NORTH + 2560),
        "uint8",
        **profile,
    ) as dataset:
        dataset.write(half_green().transpose(2, 0, 1), window=Window(51_200, 51_200, 400, 200))
    assert_half_green(vegetation(tmp_path / "a.tif", out))
    assert summary_of(out)["blocks"]["vegetation"]["count"] == 1


JPEG_TILES = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 95}


@pytest.mark.parametrize("tables", [0, 1, 3], ids=["own tables", "some shared", "all shared"])
def test_jpeg_tiles_read_as_truly_as_gdal_reads_them(tmp_path, swards, tables):
    rgb = np.vstack([sward.rgb for sward in swards])[:700]
    rgb[:256, 256:512] = 0
    path = write_ortho(tmp_path / "a.tif", rgb, sparse_ok=True, jpegtablesmode=tables, **JPEG_TILES)
    ortho, window = describe_ortho(str(path)), Window(100, 200, 604, 500)
    with rasterio.open(path) as dataset:
        assert has_jpeg_tiles(dataset)
        assert not dataset.get_tag_item("BLOCK_OFFSET_1_0", "TIFF", bidx=1)
        expected = dataset.read(window=window).transpose(1, 2, 0)
    pixels = OrthoReader(ortho, ortho.crs).read_native(window)
    ours, gdals = (np.abs(each - rgb[200:, 100:].astype(int)) for each in (pixels.rgb, expected))
    assert ours.mean() < 1.2 * gdals.mean()
    assert not pixels.valid[:56, 156:412].any() and pixels.valid[56:].mean() > 0.999


@given(st.integers(-5, 34), st.integers(-5, 34), st.sampled_from([0, 255]))
def test_the_smallest_collar_is_found_wherever_it_lies(top, left, level):
    rgb = np.full((40, 40, 3), BROWN, np.uint8)
    rgb[max(top, 0) : top + 11, max(left, 0) : left + 11] = level
    assert (collar(rgb, 255, lossy=False) == (rgb[..., 0] == level)).all()


@pytest.mark.parametrize(
    ("profile", "into_tile"),
    [({"tiled": True, "compress": "deflate"}, 0), (JPEG_TILES, 0), (JPEG_TILES, 300)],
    ids=["deflate", "a JPEG's start", "a JPEG's pixels"],
)
def test_a_corrupt_tile_is_reported_and_left_null(tmp_path, out, profile, into_tile):
    path = write_ortho(tmp_path / "a.tif", np.full((512, 2048, 3), BROWN, np.uint8), **profile)
    with rasterio.open(path) as dataset:
        offset = int(dataset.get_tag_item("BLOCK_OFFSET_0_0", "TIFF", bidx=1))
    with path.open("r+b") as file:
        file.seek(offset + into_tile)
        file.write(b"\xff" * 40)
    cells = vegetation(
        path, out, boundary=write_areas(tmp_path / "b.gpkg", [box(0, 0, 100, 25)]), block_px=512
    )
    assert "1 corrupt blocks" in summary_of(out)["notes"][0]
    assert cells["canopy_cover"].isna().tolist() == (cells.centroid.x < WEST + 25).tolist()


def test_coverage_reads_a_share_of_each_cell_and_says_so_in_the_sd(tmp_path, out):
    is_green = np.random.default_rng(0).random((16, 32)).repeat(256, 0).repeat(256, 1) < 0.5
    path = write_ortho(
        tmp_path / "a.tif",
        np.where(is_green[..., None], GREEN, BROWN).astype("uint8"),
        10 / 2048,
        tiled=True,
        compress="deflate",
        zlevel=1,
    )
    whole = vegetation(path, tmp_path / "whole", cell=10)
    sample = vegetation(path, out, cell=10, coverage=0.25)
    assert (sample["observed_m2"] / sample.area).to_numpy() == pytest.approx(0.25, abs=0.01)
    assert (whole["canopy_cover_sd"] == 0).all()
    assert sample["canopy_cover_sd"].mean() == pytest.approx(0.5 / 4 * 0.75**0.5, rel=0.15)
    assert (
        (sample["canopy_cover"] - whole["canopy_cover"]).abs() < 3 * sample["canopy_cover_sd"]
    ).all()


EXPECTED = pd.read_csv(DATA / "orthos" / "expected.csv").to_dict("records") if DATA.exists() else []


@real_data
@pytest.mark.parametrize("row", EXPECTED, ids=lambda row: row["file"])
def test_real_orthomosaics(out, row):
    path = DATA / "orthos" / row["file"]
    found = geopipe.inspect(path).iloc[0]
    assert (found["gsd_m"], found["valid_area_m2"]) == pytest.approx(
        (row["gsd_m"], row["valid_area_m2"]), rel=0.01
    )
    assert (found["latitude"], found["longitude"]) == pytest.approx(
        (row["centre_lat"], row["centre_lon"]), abs=1e-5
    )
    cells = vegetation(
        path, out, bands="blue,green,red,rededge,nir" if "band_" in row["file"] else None
    )
    assert cells["observed_m2"].sum() == pytest.approx(row["valid_area_m2"], rel=0.01)
    if "rowcrop" in row["file"] or "derived" in row["file"]:
        assert summary_of(out)["totals"]["means"]["canopy_cover"] == pytest.approx(0.05, abs=0.012)
