import cv2
import numpy as np
import pandas as pd
import pillow_heif
import pytest
from PIL import Image

import geopipe
from builders import (
    BROWN,
    DATA,
    GREEN,
    NORTH,
    WEST,
    box,
    part_green,
    real_data,
    refusal,
    summary_of,
    to_degrees,
    write_areas,
    write_ortho,
    write_photo,
)
from geopipe.imagery.cameras import Lens, focal_length_px

PHANTOM = {"Make": "DJI", "Model": "FC6310", "FocalLength": 8.8}
NADIR = {
    "RelativeAltitude": "+20.0",
    "GimbalPitchDegree": -90,
    "GimbalYawDegree": 90,
    "GimbalRollDegree": 0,
}
FRAME = part_green(0.5, (200, 300))


def photos_of(out):
    return pd.read_csv(out / "photos.csv").set_index("image")


@pytest.mark.parametrize(
    ("lens", "size_px", "expected"),
    [
        (Lens(model="FC6310", focal_mm=8.8), (5472, 3648), 3648),
        (Lens(model="FC6310", focal_mm=8.8), (4864, 3648), 3648),
        (Lens(model="FC6310", focal_mm=8.8), (5472, 3078), 3648),
        (Lens(model="FC6310", focal_mm=8.8, tagged_size_px=(5472, 3648)), (1368, 912), 912),
        (Lens(model="FC6310", focal_mm=8.8, zoom=2), (5472, 3648), 7296),
        (Lens(focal_35mm=26), (3024, 4032), 3028),
        (Lens(make="Apple", focal_35mm=52, zoom=2), (4032, 3024), 6057),
        (
            Lens(focal_mm=10.2, focal_35mm=28, plane_px_per_mm=416.7, tagged_size_px=(1368, 912)),
            (1368, 912),
            1064,
        ),
        (Lens(focal_35mm=28, tagged_size_px=(4000, 3000)), (1058, 997), None),
        (Lens(focal_mm=4.2), (4000, 3000), None),
    ],
    ids=[
        "3:2",
        "4:3",
        "16:9",
        "shrunk",
        "zoom",
        "portrait",
        "apple zoom",
        "stale plane",
        "cropped",
        "unknown",
    ],
)
def test_focal_length(lens, size_px, expected):
    assert focal_length_px(lens, size_px) == (expected and pytest.approx(expected, rel=0.002))


@pytest.mark.parametrize(
    ("make", "xmp", "expected"),
    [
        ("DJI", NADIR, (20, 90, 0)),
        ("DJI", NADIR | {"GimbalRollDegree": 180, "GimbalYawDegree": -90}, (20, 90, 0)),
        (
            "DJI",
            NADIR | {"GimbalPitchDegree": 0, "GimbalYawDegree": 0, "FlightYawDegree": 45},
            (20, 45, 0),
        ),
        ("DJI", NADIR | {"LRFStatus": "Normal", "LRFTargetDistance": 17}, (17, 90, 0)),
        (
            "Parrot",
            {"AboveGroundAltitude": "2500/100", "CameraPitchDegree": -85, "CameraYawDegree": -10},
            (25, 350, 5),
        ),
        ("senseFly", {"Height": 80, "Heading": 10}, (80, 10, 0)),
        ("Autel Robotics", {"RelativeAltitude": 30, "Yaw": 5, "Pitch": -90}, (30, 5, 0)),
        ("Autel Robotics", {"RelativeAltitude": 30, "Yaw": 5, "Pitch": 0}, (30, 5, 0)),
    ],
)
def test_each_makers_tags(tmp_path, make, xmp, expected):
    found = geopipe.inspect(write_photo(tmp_path / "a.jpg", FRAME, xmp=xmp, Make=make)).iloc[0]
    assert (found["height_m"], found["heading_deg"], found["tilt_deg"]) == pytest.approx(
        expected, abs=0.01
    )


@real_data
def test_real_photos():
    expected = pd.read_csv(DATA / "photos" / "expected.csv")
    found = geopipe.inspect([DATA / "photos" / name for name in expected["file"]])
    assert (found["kind"] == "photo").all()
    assert found["gsd_m"].tolist() == pytest.approx(
        expected["gsd_m"].tolist(), rel=0.02, nan_ok=True
    )
    assert found["latitude"].tolist() == pytest.approx(
        expected["lat"].tolist(), abs=1e-6, nan_ok=True
    )
    assert found["heading_deg"].tolist() == pytest.approx(
        expected["yaw_deg"].tolist(), abs=0.1, nan_ok=True
    )


def test_a_footprint_follows_height_and_heading(tmp_path, out):
    geopipe.map(
        write_photo(tmp_path / "a.jpg", FRAME, (50, 50), xmp=NADIR, **PHANTOM),
        out,
        measure="vegetation",
    )
    west, south, east, north = geopipe.read_survey(out).photos.total_bounds
    assert summary_of(out)["totals"]["area_ha"] == pytest.approx(0.06, rel=0.01)
    assert (east - west, north - south) == pytest.approx((20, 30), abs=0.4)
    assert ((east + west) / 2, (north + south) / 2) == pytest.approx(
        (WEST + 50, NORTH - 50), abs=0.05
    )


def test_terrain_corrects_the_height_above_take_off(tmp_path, out):
    for index, east_m in enumerate((5, 75)):
        write_photo(
            tmp_path / "run" / f"{index}.jpg",
            FRAME,
            (east_m, 5),
            f"2027:06:01 10:00:0{index}",
            NADIR,
            **PHANTOM,
        )
    dem = write_ortho(tmp_path / "dem.tif", np.array([[100.0] * 5 + [105.0] * 5], "float32"), 10)
    geopipe.map(tmp_path / "run", out, measure="vegetation", dem=dem)
    assert photos_of(out)["gsd_m"].tolist() == pytest.approx([0.1, 0.075], rel=1e-3)


def test_every_photo_gets_a_row_and_no_bad_one_stops_the_run(tmp_path, out, swards):
    run, rgb = tmp_path / "run", swards[1].rgb
    write_photo(run / "good.jpg", rgb, (5, 5))
    write_photo(run / "sub" / "good.jpg", rgb, (9, 5), orientation=6)
    write_photo(run / "no_gps.jpg", rgb)
    write_photo(run / "zero_gps.jpg", rgb, "null island")
    write_photo(run / "blurred.jpg", cv2.GaussianBlur(rgb, (0, 0), 6), (5, 9))
    write_photo(run / "dark.jpg", rgb // 16, (5, 9))
    write_photo(run / "white.jpg", np.maximum(rgb, 253), (5, 9))
    write_photo(run / "oblique.jpg", rgb, (5, 9), xmp=NADIR | {"GimbalPitchDegree": -50})
    write_photo(run / "tilted.jpg", rgb, (5, 9), xmp=NADIR | {"GimbalPitchDegree": -75})
    (run / "short.jpg").write_bytes((run / "good.jpg").read_bytes()[:20_000])
    (run / "text.jpg").write_text("not a picture")
    Image.fromarray(rgb[..., 0].astype("uint16")).save(run / "DJI_0001_MS_NIR.TIF")
    pillow_heif.from_pillow(Image.fromarray(rgb)).save(run / "phone.HEIC", quality=90)
    geopipe.map(run, out, measure="clover", gsd_mm=1)
    photos = photos_of(out)
    left_out = photos[photos["status"] == "left out"]
    reasons = {
        "blurred.jpg": "blurred",
        "dark.jpg": "underexposed",
        "white.jpg": "overexposed",
        "oblique.jpg": "oblique",
        "short.jpg": "corrupt",
        "text.jpg": "corrupt",
    }
    assert set(left_out.index) == set(reasons)
    assert all(reason in left_out.at[name, "note"] for name, reason in reasons.items())
    assert left_out["clover_fraction"].isna().all()
    kept = photos.drop(left_out.index)
    assert set(kept.index) == {
        "good.jpg",
        "sub/good.jpg",
        "no_gps.jpg",
        "zero_gps.jpg",
        "tilted.jpg",
        "phone.HEIC",
    }
    assert kept["clover_fraction"].to_numpy() == pytest.approx(
        kept.at["good.jpg", "clover_fraction"], abs=0.04
    )
    assert kept.at["tilted.jpg", "status"] == "flagged"
    assert kept["latitude"].isna().sum() == 3


def test_photos_with_no_positions_still_succeed(tmp_path, out):
    photos = geopipe.map(
        write_photo(tmp_path / "a.jpg", part_green(0.25)), out, measure="vegetation"
    )
    assert photos["canopy_cover"][0] == pytest.approx(0.25, abs=0.02)
    assert "`positions`" in refusal(geopipe.prescribe, out, rule="more-where-low", base_rate=20)


def test_a_wheel_can_be_masked(tmp_path, out):
    Image.fromarray((part_green(0.25)[..., 0] == BROWN[0]).astype("uint8") * 255).save(
        tmp_path / "mask.png"
    )
    photos = geopipe.map(
        write_photo(tmp_path / "a.jpg", FRAME),
        out,
        measure="vegetation",
        frame_mask=tmp_path / "mask.png",
        gsd_mm=10,
    )
    assert (photos["canopy_cover"][0], photos["observed_m2"][0]) == pytest.approx(
        (1 / 3, 4.5), abs=0.02
    )


def test_overlapping_photos_do_not_add_up(tmp_path, out):
    for index in range(4):
        write_photo(tmp_path / "run" / f"{index}.jpg", FRAME, (2.5, 2.5))
    cells = geopipe.map(tmp_path / "run", out, measure="vegetation", gsd_mm=10)
    assert (cells["observed_m2"].sum(), cells["canopy_cover"].mean()) == pytest.approx(
        (6, 0.5), abs=0.02
    )


def test_imagery_from_different_weeks_is_flagged(tmp_path, out):
    for index, day in enumerate(("05:01", "06:10")):
        write_photo(tmp_path / "run" / f"{index}.jpg", FRAME, (index, 0), f"2027:{day} 10:00:00")
    geopipe.map(tmp_path / "run", out, measure="vegetation")
    assert "40 days apart" in summary_of(out)["notes"][0]


@pytest.fixture
def cart(tmp_path):
    """Photos at 10:00:10, 10:00:30 and, long after the track, 10:09:00, by a clock one hour ahead of UTC."""
    for name, clock in (("a", "10:00:10"), ("b", "10:00:30"), ("late", "10:09:00")):
        write_photo(
            tmp_path / "run" / f"{name}.jpg",
            np.full((16, 16, 3), GREEN, np.uint8),
            taken=f"2027:06:15 {clock}",
        )
    return tmp_path / "run"


def placed(cart, out, text, suffix=".csv", **options):
    path = cart.parent / f"positions{suffix}"
    path.write_text(text, encoding="utf-8")
    geopipe.map(cart, out, measure="vegetation", positions=path, **options)
    photos = geopipe.read_survey(out).photos.dropna(subset="latitude")
    return np.column_stack([photos.centroid.x - WEST, NORTH - photos.centroid.y])


FIXES = [(second, *to_degrees(second, 5)) for second in range(0, 60, 7)]
GPX = (
    '<gpx version="1.1" creator="t" xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>'
    + "".join(
        f'<trkpt lat="{lat}" lon="{lon}"><time>2027-06-15T09:00:{s:02d}Z</time></trkpt>'
        for s, lon, lat in FIXES
    )
    + "</trkseg></trk></gpx>"
)


@pytest.mark.parametrize(
    ("text", "suffix", "options"),
    [
        (GPX, ".gpx", {"time_zone": "Europe/Dublin"}),
        (GPX, ".gpx", {"time_zone": "+01:00"}),
        (GPX, ".gpx", {}),
        (
            "time,lat,lon\n"
            + "".join(f"2027-06-15T09:00:{s:02d}Z,{lat},{lon}\n" for s, lon, lat in FIXES),
            ".csv",
            {},
        ),
        (
            "Date;Time;Latitude;Longitude\n"
            + "".join(f"15/06/2027;10:00:{s:02d};{lat};{lon}\n" for s, lon, lat in FIXES).replace(
                ".", ","
            ),
            ".csv",
            {},
        ),
        (
            "Photo,Lat,Lon\n"
            + "".join(
                "{0},{2},{1}\n".format(name, *to_degrees(east_m, 5))
                for name, east_m in (("A.JPG", 10), ("b", 30))
            ),
            ".csv",
            {},
        ),
        (
            f"image,easting,northing\na.jpg,{WEST + 10},{NORTH - 5}\nb.jpg,{WEST + 30},{NORTH - 5}\n",
            ".csv",
            {"positions_crs": "EPSG:32629"},
        ),
    ],
    ids=[
        "gpx zone",
        "gpx offset",
        "gpx only fit",
        "utc track",
        "local track",
        "by name",
        "projected",
    ],
)
def test_positions_from_a_track_or_a_table(cart, out, text, suffix, options):
    assert placed(cart, out, text, suffix, **options) == pytest.approx(
        np.array([(10, 5), (30, 5)]), abs=0.01
    )


def test_clock_and_antenna_offsets(cart, out):
    found = placed(cart, out, GPX, ".gpx", time_zone="1", clock_offset=4, antenna_offset="-1,0.5")
    assert found == pytest.approx(np.array([(13, 5.5), (33, 5.5)]), abs=0.01)


def test_mistakes_in_positions_are_named(cart, out, tmp_path):
    swapped = "image,lat,lon\na.jpg,{},{}\n".format(*to_degrees(10, 5))
    assert "swapped" in refusal(
        placed, cart, out, swapped, boundary=write_areas(tmp_path / "b.gpkg", [box(0, 0, 50, 50)])
    )
    assert "swapped" in refusal(placed, cart, out, "image,lat,lon\na.jpg,147.3,-42.8\n")
    assert "`positions_crs`" in refusal(placed, cart, out, "image,x,y\na.jpg,553000,5817000\n")
    assert "`time_zone`" in refusal(placed, cart, out, GPX, ".gpx", time_zone="Asia/Tokyo")
    assert "none of the photos" in refusal(placed, cart, out, "image,lat,lon\nz.jpg,52,-8\n")


def test_a_photo_from_another_farm_keeps_its_row_but_not_its_place(tmp_path, out):
    for index, east_m in enumerate((0, 10, 90_000)):
        write_photo(tmp_path / "run" / f"{index}.jpg", FRAME, (east_m, 0))
    assert geopipe.map(tmp_path / "run", out, measure="vegetation").area.sum() < 200
    assert photos_of(out)["latitude"].isna().tolist() == [False, False, True]
