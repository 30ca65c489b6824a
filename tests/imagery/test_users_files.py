"""Files as other programs write them give the right value, or a message that names the cause."""

import io
import os
import zipfile
from datetime import datetime, timedelta

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine
from pyproj import CRS

import geopipe
from builders import (
    BROWN,
    UTM,
    box,
    half_green,
    part_green,
    refusal,
    summary_of,
    to_degrees,
    write_areas,
    write_ortho,
    write_photo,
)
from geopipe.core.files import decoded
from geopipe.core.notes import collecting
from geopipe.imagery.cameras import Lens, focal_length_px
from geopipe.imagery.photo import describe_photo
from geopipe.options.mapping import SampleSettings
from geopipe.survey.boundaries import read_areas
from geopipe.survey.evidence.samples import read_samples

SQUARE = [(0, 0), (90, 0), (90, 90), (0, 90)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text", ["Kløvermark", "image;note\na;Prairie près du pré", "Ó", "Große Wiese – 5 m²"]
)
def test_text_in_each_encoding(text, encoding):
    assert decoded(text.encode(encoding), "a.csv") == text


def weighed(path, text=None, **options):
    if text:
        path.write_text(text, encoding="utf-8")
    return read_samples(
        path,
        SampleSettings(
            cutting_height_cm=options.get("height", 0), plate_equation=options.get("equation")
        ),
    ).values


@pytest.mark.parametrize(
    "heading", ["Clover (% of DM)", "% clover", "Clover, percent", "clover_pct"]
)
def test_headings_of_clover_and_a_sample_called_hash(tmp_path, heading):
    text = f"id;image;{heading}\n# cut by Ann; dry day\n1;a;8\n#2;b;26 %\n"
    assert weighed(tmp_path / "s.csv", text)["clover_fraction"].tolist() == [0.08, 0.26]


def test_a_workbook_is_read_as_it_shows_and_two_tables_are_not_chosen_between(tmp_path):
    book = openpyxl.Workbook()
    for row in (["image", "clover %"], ["a", 0.26], ["b", 0.07]):
        book.active.append(row)
    for cell in book.active["B"][1:]:
        cell.number_format = "0%"
    book.save(tmp_path / "s.xlsx")
    assert weighed(tmp_path / "s.xlsx")["clover_fraction"].tolist() == [0.26, 0.07]
    book.copy_worksheet(book.active).title = "July"
    book.save(tmp_path / "s.xlsx")
    assert "'Sheet' and 'July'" in refusal(weighed, tmp_path / "s.xlsx")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("image\tdm_total_kg_ha\na\t1.362\nb\t2.233\n", {}, "line 2"),
        ("image,dm_total_kg_ha\na,1.4\nb,2.2\n", {}, "tonnes"),
        ("image,dm_total_kg_ha\na,14000\nb,19000\n", {}, "fresh weight"),
        ("image,dm_total_kg_ha\na,1400\n", {"height": 40}, "millimetres"),
        ("image,dm_total_kg_ha\na,1400\n", {"height": 0.04}, "metres"),
        ("image,plate\na,80\nb,95\n", {"equation": (140, 500)}, "in mm"),
        ("image,plate\na,0.08\nb,0.09\n", {"equation": (140, 500)}, "metres"),
        ("image,clover %\na,0.08\nb,0.26\n", {}, "fractions"),
    ],
)
def test_implausible_samples_name_the_likely_cause(tmp_path, text, options, cause):
    assert cause in refusal(weighed, tmp_path / "s.csv", text, **options)


def test_a_column_that_is_not_used_is_named(tmp_path):
    with collecting() as notes:
        weighed(tmp_path / "s.csv", "image,clover %,Kleeanteil\na,8,9\n")
    assert "Kleeanteil" in notes[0]


def placemark(corners, name="", kind="Polygon"):
    points = " ".join("{:.9f},{:.9f},0".format(*to_degrees(*corner)) for corner in corners)
    shape = f"<coordinates>{points}</coordinates>"
    if kind == "Polygon":
        shape = f"<outerBoundaryIs><LinearRing>{shape}</LinearRing></outerBoundaryIs>"
    return (
        f"<Placemark>{f'<name>{name}</name>' if name else ''}<{kind}>{shape}</{kind}></Placemark>"
    )


def fields_in(path):
    with collecting() as notes:
        fields = read_areas(path, CRS(UTM), "field")
    return dict(zip(fields["field"], fields.area.round(-1), strict=True)), notes


def kml(tmp_path, **folders):
    body = "".join(
        f"<Folder><name>{name}</name>{''.join(marks)}</Folder>" for name, marks in folders.items()
    )
    path = tmp_path / "f.kml"
    path.write_text(
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>'
    )
    return path


@pytest.mark.parametrize("folder", ["Boundaries", "Farm"])
def test_what_guidance_software_adds_is_not_a_field(tmp_path, folder):
    inner = [(10, 10), (80, 10), (80, 80), (10, 80), (10, 10)]
    found, notes = fields_in(
        kml(
            tmp_path,
            **{
                folder: [
                    placemark(SQUARE, "Home"),
                    placemark([(30, 30), (50, 30), (50, 50), (30, 50)]),
                    placemark(inner, "Headland"),
                ]
            },
            AB_Lines=[placemark([(0, -900), (0, 900)], "AB 1", "LineString")],
            Paths=[placemark(inner, "Path 1", "LineString"), placemark([], "Path 2", "LineString")],
            Sections=[placemark([(-3, -3), (9, -3), (9, 93), (-3, 93)], "Sections_0")],
            Flags=[placemark([(5, 5)], "1", "Point")],
        )
    )
    assert (
        found == {"Home": 7700} and "obstacles" in " ".join(notes) and "Sections" in " ".join(notes)
    )


@pytest.mark.parametrize(
    "walk",
    [
        [(0, 0), (45, 0), (47, 1), (45, 1), (47, 0), *SQUARE[1:], (0, 1)],
        [*SQUARE, (0, 12)],
        [*SQUARE, (0, 0), (30, 0), (88, 0)],
        [(-20, 0), *SQUARE[1:], (0, -60)],
    ],
    ids=["with a loop", "short", "on past its start", "from the gate"],
)
def test_a_walked_boundary(tmp_path, walk):
    assert fields_in(kml(tmp_path, Walks=[placemark(walk, "Walked", "LineString")]))[0] == {
        "Walked": 8100
    }


def test_an_obstacle_is_no_field_wherever_it_lies_but_a_paddock_may_be_called_pond(tmp_path):
    shapes = {
        "Hill": box(0, 0, 90, 90),
        "Island": box(80, 0, 100, 10),
        "Obstacle 2": box(0, 200, 10, 210),
        "Pond": box(0, 90, 90, 150),
    }
    path = write_areas(tmp_path / "b.gpkg", list(shapes.values()), name=list(shapes))
    fields = read_areas(path, CRS(UTM), "field")
    assert dict(zip(fields["field"], fields.area.round(), strict=True)) == {
        "Hill": 8000,
        "Pond": 5400,
    }


def test_half_a_walk_is_no_field_and_overlapping_parts_are_one(tmp_path):
    half = [(0, 0), (45, 0), (47, 1), (45, 1), (47, 0), (90, 0), (90, 90)]
    assert "all the way round" in refusal(
        fields_in, kml(tmp_path, Walks=[placemark(half, "W", "LineString")])
    )
    parts = shapely.MultiPolygon([box(0, 0, 20, 20), box(10, 10, 30, 30)])
    assert fields_in(write_areas(tmp_path / "b.geojson", [parts]))[0] == {"Field 1": 700}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_shapefile_with_no_cpg_or_prj_in_a_zip_in_a_zip(tmp_path, encoding):
    frame = gpd.GeoDataFrame(
        {"name": ["Mäkipelto", "Kløvermark"]},
        geometry=[box(0, 0, 100, 50), box(0, 50, 10, 60)],
        crs=UTM,
    )
    frame.to_crs(4326).to_file(tmp_path / "b.shp", encoding=encoding)
    with zipfile.ZipFile(inner := io.BytesIO(), "w") as archive:
        for ending in ("shp", "shx", "dbf"):
            archive.write(tmp_path / f"b.{ending}", f"Export!/b.{ending.upper()}")
    with zipfile.ZipFile(tmp_path / "outer.zip", "w") as archive:
        archive.writestr("inner.zip", inner.getvalue())
    found, notes = fields_in(tmp_path / "outer.zip")
    assert found == {"Mäkipelto": 5000, "Kløvermark": 100} and "no CRS" in notes[0]
    if encoding == "cp1252":
        (tmp_path / "b.cpg").write_text("UTF-8")
        assert ".cpg" in refusal(fields_in, tmp_path / "b.shp")


def test_odd_paths_and_linked_folders(tmp_path):
    home = tmp_path / "Go! farm"
    write_photo(tmp_path / "card" / "a.jpg", part_green(0.5), (2, 2))
    write_photo(home / "run" / "b.jpg", part_green(0.5), (12, 2))
    (home / "run" / "card").symlink_to(tmp_path / "card")
    (home / "run" / "loop").symlink_to(home / "run")
    boundary = write_areas(tmp_path / "b.gpkg", [box(0, 0, 20, 10)]).rename(home / "top!.gpkg")
    geopipe.map(home / "run", home / "out", measure="vegetation", gsd_mm=2, boundary=boundary)
    geopipe.prescribe(home / "out", rule="more-where-low", base_rate=30, export="all")
    totals = summary_of(home / "out")["totals"]
    assert summary_of(home / "out")["photos"]["count"] == 2
    assert 1e4 * totals["measured_ha"] == pytest.approx(2 * 0.128 * 0.096, rel=0.01)
    if os.name != "nt":
        (home / "run" / "b.jpg").rename(home / "run" / os.fsdecode(b"pr\xe9.jpg"))
        assert "Rename" in refusal(geopipe.map, home / "run", home / "out", measure="vegetation")


def means(path, out, **options):
    geopipe.map(path, out, measure="vegetation", **options)
    return summary_of(out)["totals"]["means"]


def spectral(path, values, names, **profile):
    write_ortho(
        path, np.broadcast_to(np.array(values, np.uint16), (100, 200, len(values))), **profile
    )
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = names
    return path


@pytest.mark.parametrize(
    "names", [("Band 1 (NIR 842nm)", "Red 668"), ("840 nm", "650 nm"), ("NIR1", "band_red")]
)
def test_bands_by_name_or_wavelength_with_their_scale_and_offset(tmp_path, out, names):
    path = spectral(tmp_path / "a.tif", (5500, 1500), names)
    with rasterio.open(path, "r+") as dataset:
        dataset.scales, dataset.offsets = (1e-4, 1e-4), (-0.1, -0.1)
    assert means(path, out)["ndvi"] == pytest.approx(0.8, abs=1e-3)


def test_each_band_has_its_own_nodata(tmp_path, out):
    for band, value, nodata in (("nir", 4500, 65535), ("red", 500, 0)):
        pixels = np.full((100, 200), value, np.uint16)
        pixels[:, :40] = nodata if band == "nir" else value
        pixels[:, -3:] = nodata if band == "red" else value
        write_ortho(tmp_path / f"f_{band}.tif", pixels, nodata=nodata)
    assert means(list(tmp_path.glob("f_*")), out)["ndvi"] == pytest.approx(0.8, abs=1e-4)
    assert summary_of(out)["totals"]["observed_m2"] == pytest.approx(157 * 100 * 0.05**2, rel=0.01)


def test_twelve_bits_are_the_same_colour_as_eight(tmp_path, out):
    deep = (half_green() * (4095 / 255)).round().astype(np.uint16)
    expected = means(write_ortho(tmp_path / "8.tif", half_green()), out)
    assert means(write_ortho(tmp_path / "12.tif", deep, nbits=12), out) == pytest.approx(
        expected, abs=0.002
    )


def test_rasters_that_are_not_what_they_seem(tmp_path, out):
    false_colour = write_ortho(tmp_path / "ngb.tif", half_green())
    with rasterio.open(false_colour, "r+") as dataset:
        dataset.descriptions = ("NIR", "Green", "Blue")
    assert "nir, green, blue" in refusal(means, false_colour, out)
    no_gps = write_ortho(
        tmp_path / "odm.tif",
        half_green(),
        crs="EPSG:32630",
        transform=Affine(0.1, 0, 0, 0, -0.1, 0),
    )
    assert "without GPS" in refusal(means, no_gps, out)
    bands = spectral(tmp_path / "ms.tif", (500, 2500, 4500), ("", "", ""))
    assert means(bands, out, bands="red,rededge,nir")["ndre"] == pytest.approx(2 / 7, abs=1e-3)
    assert "NDRE above NDVI" in refusal(means, bands, out, bands="rededge,red,nir")
    assert "red edge and NIR" in refusal(means, bands, out, bands="red,nir,rededge")


def test_thermal_pictures_are_left_out(tmp_path, out):
    write_photo(tmp_path / "run" / "DJI_0001_V.JPG", part_green(0.25), (2, 2))
    write_photo(tmp_path / "run" / "DJI_0001_T.JPG", part_green(0), (2, 2))
    write_photo(
        tmp_path / "run" / "renamed.jpg",
        part_green(0),
        (2, 2),
        xmp={"ImageSource": "InfraredCamera"},
    )
    assert means(tmp_path / "run", out, gsd_mm=10)["canopy_cover"] == pytest.approx(0.25, abs=0.02)
    assert "thermal" in summary_of(out)["notes"][0]


@pytest.mark.parametrize(
    ("lens", "expected"),
    [
        (Lens("NIKON", focal_mm=10, focal_35mm=112, zoom=2), 112 / 34.6 * 4000),
        (
            Lens(
                "Canon",
                focal_mm=10,
                zoom=2,
                plane_px_per_mm=4000 / 3.1,
                tagged_size_px=(4000, 3000),
            ),
            20 / 6.2 * 4000,
        ),
        (Lens("DJI", "M3E", focal_mm=29.85), 29.85 / 6.4 * 4000),
        (Lens("DJI", "M3E", focal_mm=12.29, focal_35mm=24), 12.29 / 17.3 * 4000),
        (Lens("DJI", "FC6310", focal_mm=8.8, focal_35mm=80), None),
        (Lens(focal_35mm=1), None),
        (Lens(focal_mm=4, focal_35mm=65535), None),
        (Lens(focal_mm=-4, focal_35mm=-26), None),
        (Lens(focal_mm=4, plane_px_per_mm=72 / 25.4), None),
    ],
)
def test_lens_tags_are_checked_against_each_other(lens, expected):
    assert focal_length_px(lens, (4000, 3000)) == (expected and pytest.approx(expected, rel=0.01))


def test_tags_that_makers_mean_differently(tmp_path):
    def described(xmp, **tags):
        return describe_photo(write_photo(tmp_path / "a.jpg", part_green(0), xmp=xmp, **tags))

    assert not described({"AboveGroundAltitude": 50}, Make="Sentera").height_is_above_ground
    assert described({"AboveGroundAltitude": 50}, Make="Parrot").height_is_above_ground
    assert described({"Pitch": -90, "Yaw": 3}, Make="Camera", Model="XL715").tilt_deg == 0


def logged(tmp_path, heading, minutes, **options):
    """How far east a photo of 11:05 in Ireland's summer lands, on a log that moves a metre a minute from 10:00."""
    photo = write_photo(tmp_path / "a.jpg", part_green(0), taken="2026:06:10 11:05:00")
    rows = [
        (datetime(2026, 6, 10, 10) + timedelta(minutes=each), *to_degrees(each, 0))
        for each in range(minutes)
    ]
    path = tmp_path / ("log.gpx" if heading == "gpx" else "log.csv")
    if heading == "gpx":
        points = "".join(
            f'<trkpt lat="{y}" lon="{x}"><time>\n  {time.isoformat()}Z\n</time></trkpt>'
            for time, x, y in rows
        )
        path.write_text(
            f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{points}</trkseg></trk></gpx>'
        )
    else:
        pd.DataFrame(rows, columns=[heading, "lon", "lat"]).to_csv(path, index=False)
    return (
        geopipe.inspect(photo, positions=path, **options).to_crs(UTM).geometry.x[0]
        - box(0, 0, 1, 1).bounds[0]
    )


def test_a_log_that_names_no_zone(tmp_path):
    dublin = {"time_zone": "Europe/Dublin"}
    assert "ambiguous" in refusal(logged, tmp_path, "date time", 120, **dublin)
    assert "ambiguous" in refusal(logged, tmp_path, "date time", 120)
    found = [
        logged(tmp_path, *case, **dublin)
        for case in (("date time", 30), ("utc", 120), ("gpx", 120), ("local_time", 120))
    ]
    assert found == pytest.approx([5, 5, 5, 65], abs=0.01)


def test_sward_heights_reach_photos_and_must_be_in_their_unit(tmp_path, out, swards):
    photo = write_photo(tmp_path / "a.jpg", swards[1].rgb, (5, 3))

    def mass(**options):
        geopipe.map(photo, out, measure="biomass", gsd_mm=1, **options)
        return geopipe.read_survey(out).photos["dm_total_kg_ha"][0]

    def table(height):
        (tmp_path / "t.csv").write_text(f"image,height_cm\na,{height}\n")
        return tmp_path / "t.csv"

    def raster(height):
        return write_ortho(tmp_path / "h.tif", np.full((200, 200), height, np.float32))

    assert mass(canopy_height=raster(0.25)) == pytest.approx(mass(photo_table=table(25))) != mass()
    assert "in cm or mm" in refusal(mass, canopy_height=raster(25))
    assert "like metres" in refusal(mass, photo_table=table(0.25))
    assert "like millimetres" in refusal(mass, photo_table=table(95))


def test_a_field_that_was_not_seen_has_no_count(tmp_path, out):
    ortho = write_ortho(tmp_path / "a.tif", np.full((256, 256, 3), BROWN, np.uint8), gsd_m=0.004)
    farm = write_areas(
        tmp_path / "f.gpkg", [box(0, 0, 1, 1), box(50, 0, 60, 10)], name=["seen", "far"]
    )
    geopipe.map(ortho, out, measure="stand", boundary=farm, all_fields=True)
    assert {name: own["plants"] for name, own in summary_of(out)["fields"].items()} == {
        "seen": 0,
        "far": None,
    }


def test_a_plan_has_three_points_in_every_field(tmp_path, out):
    farm = write_areas(
        tmp_path / "f.gpkg", [box(100 * n, 0, 100 * n + 80, 10 + 30 * n) for n in range(6)]
    )
    assert geopipe.plan(farm, out, photos=6)["field"].value_counts().tolist() == [3] * 6


def test_one_band_that_is_already_ndvi(tmp_path, out):
    index = np.tile(np.repeat(np.array([0.8, -0.2, -9999], np.float32), 40), (100, 1))
    found = means(write_ortho(tmp_path / "a.tif", index), out, bands="ndvi")
    assert found == pytest.approx({"ndvi": 0.3, "canopy_cover": 0.5, "ndvi_canopy": 0.8}, abs=1e-3)
    stretched = write_ortho(tmp_path / "b.tif", np.full((100, 100), 200, np.uint8))
    assert "unscaled" in refusal(means, stretched, out, bands="ndvi")
