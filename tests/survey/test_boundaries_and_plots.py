import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import CRS

import geopipe
from builders import (
    DATA,
    NORTH,
    UTM,
    WEST,
    box,
    half_green,
    part_green,
    real_data,
    refusal,
    summary_of,
    to_degrees,
    write_areas,
    write_ortho,
    write_photo,
)
from geopipe.survey.boundaries import read_areas

FIELD = box(1, 1, 19, 9) - box(3, 3, 5, 5)


@pytest.mark.parametrize(
    "name", ["b.shp", "b.zip", "b.gpkg", "b.geojson", "b.kml", "b.kmz", "b.gml"]
)
def test_each_boundary_format_keeps_its_name_and_hole(tmp_path, name):
    plain = tmp_path / name.replace(".zip", ".shp").replace(".kmz", ".kml")
    write_areas(
        plain,
        [shapely.force_3d(FIELD, 80)],
        crs=4326 if "km" in name else 2157,
        Name=["Páirc mhór"],
    )
    if plain.name != name:
        parts = list(tmp_path.glob("b.*"))
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            for part in parts:
                archive.write(part, f"export/{part.name}")
    fields = read_areas(tmp_path / name, CRS(UTM), "field")
    assert fields["field"].tolist() == ["Páirc mhór"]
    assert fields.geometry[0].symmetric_difference(FIELD).area < 0.05


@real_data
def test_real_boundaries():
    for path in (DATA / "boundaries").iterdir():
        fields = read_areas(path, CRS(32631), "field")
        assert len(fields) == (1 if "3d" in path.name else 100)
        assert fields["field"].is_unique and 100 < fields.area.median() < 1e6
        assert 50 < fields.to_crs(4326).total_bounds[1] < 58


def test_a_farm_file_gives_the_covered_fields_each_apart(tmp_path, out):
    shapes = [box(0, 0, 10, 10), box(9, 0, 19.9, 10), box(19.9, 0, 60, 10), box(500, 0, 600, 50)]
    farm = write_areas(
        tmp_path / "farm.gpkg", shapes, Paddock=["west", "east", "over the hedge", "far"]
    )
    geopipe.map(
        write_ortho(tmp_path / "a.tif", half_green()), out, measure="vegetation", boundary=farm
    )
    fields = summary_of(out)["fields"]
    assert {name: own["means"]["canopy_cover"] for name, own in fields.items()} == pytest.approx(
        {"west": 1, "east": 0}, abs=0.01
    )
    assert summary_of(out)["totals"]["area_ha"] == pytest.approx(0.0199)


def test_plot_statistics_are_exact_and_keep_the_users_columns(tmp_path, out):
    shapes = [box(8.95, 1, 10.35, 4), box(18, 1, 22, 4), box(40, 1, 42, 4)]
    plots = write_areas(
        tmp_path / "p.geojson",
        shapes,
        plot_id=[101, 102, 103],
        treatment=["=N0", "N1", "N2"],
        exg=["mine"] * 3,
    )
    geopipe.map(
        write_ortho(tmp_path / "a.tif", half_green()),
        out,
        measure="vegetation",
        plots=plots,
        plot_buffer=0.2,
    )
    table = pd.read_csv(out / "plots.csv")
    assert table["plot"].tolist() == [101, 102, 103]
    assert table["canopy_cover"].tolist() == pytest.approx([0.85, 0, np.nan], abs=1e-3, nan_ok=True)
    assert table["observed_share"].tolist() == pytest.approx([1, 0.5, 0], abs=1e-3)
    assert (table["treatment"][0], table["plot_exg"][0]) == ("'=N0", "mine")
    assert gpd.read_file(out / "survey.gpkg", layer="plots")["treatment"][0] == "=N0"


def test_photos_join_plots_by_place_or_by_table_and_nothing_is_interpolated(tmp_path, out):
    for name, share, place in (
        ("a", 0.25, (2, 2)),
        ("b", 0.75, (3, 3)),
        ("c", 1.0, (12, 2)),
        ("d", 0.5, None),
    ):
        write_photo(tmp_path / "run" / f"{name}.jpg", part_green(share), place)
    plots = write_areas(
        tmp_path / "p.gpkg",
        [box(x, 0, x + 4, 4) for x in (0, 10, 20, 30)],
        name=["A", "B", "C", "D"],
    )
    (tmp_path / "t.csv").write_text("image,plot\nc.jpg,c\nd.jpg,D\n")
    cells = geopipe.map(
        tmp_path / "run",
        out,
        measure="vegetation",
        gsd_mm=10,
        plots=plots,
        photo_table=tmp_path / "t.csv",
    )
    table = pd.read_csv(out / "plots.csv")
    assert table["photo_count"].tolist() == [2, 0, 1, 1]
    assert table["canopy_cover"].tolist() == pytest.approx(
        [0.5, np.nan, 1, 0.5], abs=0.02, nan_ok=True
    )
    assert "interpolated" not in set(cells["source"])


def test_a_plot_grid_from_its_corners(tmp_path):
    corners = [
        value
        for corner in ((0, 0), (23, 0), (23, 11), (0, 11))
        for value in to_degrees(*corner)[::-1]
    ]
    grid = geopipe.plots(
        tmp_path / "p.gpkg", corners=corners, rows=2, columns=4, alley="1,3"
    ).set_index("plot")
    assert grid.area.to_numpy() == pytest.approx(5 * 4)
    assert grid.geometry["R2C3"].bounds == pytest.approx(box(12, 7, 17, 11).bounds, abs=1e-3)
    assert "exists" in refusal(
        geopipe.plots, tmp_path / "p.gpkg", corners=corners, rows=1, columns=1
    )
    assert "in order" in refusal(
        geopipe.plots,
        tmp_path / "q.gpkg",
        corners=corners[2:4] + corners[:2] + corners[4:],
        rows=1,
        columns=1,
    )


def test_a_plan_spreads_points_over_every_field(tmp_path, out):
    farm = write_areas(
        tmp_path / "b.gpkg", [box(0, 0, 200, 100), box(200, 0, 230, 40)], name=["big", "small"]
    )
    ortho = write_ortho(tmp_path / "a.tif", half_green(), gsd_m=0.6)
    points = geopipe.plan(farm, out, photos=40, camera="DJI Phantom 4 Pro", ortho=ortho)
    assert points["field"].value_counts().to_dict() == {"big": 35, "small": 5}
    assert points.attrs["flight"]["height_m"] == pytest.approx(3.648)
    east_m, south_m = np.mgrid[0:200:5, 0:100:5].reshape(2, -1)
    assert (
        shapely.distance(
            points.to_crs(UTM).union_all(), shapely.points(WEST + east_m, NORTH - south_m)
        ).max()
        < 28
    )
    for suffix in ("gpx", "kml"):
        assert gpd.read_file(
            out / f"photo_points.{suffix}", layer=0
        ).geometry.y.tolist() == pytest.approx(points.geometry.y.tolist(), abs=1e-6)
    assert len(pd.read_csv(out / "photo_points.csv")) == 40
