import json
import shutil
import subprocess

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from lxml import etree

import geopipe
from builders import (
    DATA,
    NODE_MODULES,
    SUMMER,
    TESTS,
    UTM,
    box,
    make_survey,
    needs,
    rate_at,
    real_data,
    summary_of,
    to_degrees,
    write_areas,
)
from geopipe.core.records import plain
from geopipe.export.gis.survey_files import read_zones, write_zones
from geopipe.export.machine.formats import write_machine_files
from geopipe.options.prescribing import usual_export
from geopipe.prescription.amounts import summarise
from geopipe.prescription.edits import WRITTEN_RATE
from geopipe.prescription.products import Product
from geopipe.prescription.record import PrescriptionRecord

NAME = '<b>Ó "Briain" & 田</b> {{7*7}}'
# An L with a hole, and a different rate in each of its three ends: any flip or swap shows.
FIELD = (box(0, 0, 120, 48) | box(0, 0, 48, 96)) - box(14, 14, 30, 26)
PLACES = {(6, 6): 27, (100, 20): 9, (20, 80): 18, (40, 3): 0}
EMPTY = [(20, 20), (100, 80)]
STYLES = [(version, kind) for version in (3, 4) for kind in ("grid2", "grid1", "polygons")]


def prescribed(tmp_path, **options):
    folder = make_survey(
        tmp_path / "out",
        [FIELD],
        lambda x, y: np.select([x > 60, y > 60], [0.2, 0.15], 0.05),
        field=[NAME],
    )
    geopipe.prescribe(
        folder, **SUMMER, exclude=write_areas(tmp_path / "x.gpkg", [box(37, 0, 44, 7)]), **options
    )
    return folder


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    return prescribed(tmp_path_factory.mktemp("exports"), export="all")


def assert_rates(frame, column, per_kg_n, folder):
    frame = frame.to_crs(UTM)
    assert {place: rate_at(frame, *place, column) / per_kg_n for place in PLACES} == pytest.approx(
        PLACES, abs=0.02
    )
    total_n_kg = frame[column] @ frame.area / 1e4 / per_kg_n
    assert total_n_kg == pytest.approx(summary_of(folder)["prescription"]["total_n_kg"], rel=0.01)


@pytest.mark.parametrize(
    "place",
    [
        "shapefile",
        "deere/Rx",
        "trimble/AgGPS/Prescriptions",
        "trimble/AgData/Prescriptions",
        "agleader",
        "cnh/Shapefile",
        "cnh",
    ],
)
def test_shapefiles(everything, place):
    (path,) = (everything / "rx" / place).glob("*.shp")
    zones = gpd.read_file(path)
    assert path.name.isascii() and zones.crs == "EPSG:4326" and zones.is_valid.all()
    assert set(zones.geom_type) == {"Polygon"} and not zones.has_z.any()
    assert_rates(zones, "RATE", 1 / 0.46, everything)
    assert zones.interiors.map(len).any() != ("trimble" in place)


def test_geojson_and_kml(everything):
    for name in ("geojson", "kml"):
        zones = gpd.read_file(everything / "rx" / name / f"prescription.{name}")
        assert set(zones["field"]) == {
            NAME if name == "geojson" else NAME.translate({60: "‹", 62: "›"})
        }
        assert_rates(zones.astype({"product_rate": float}), "product_rate", 1 / 0.46, everything)


def test_the_agras_raster(everything):
    (path,) = (everything / "rx" / "agras" / "DJI" / "Rx").glob("*.tif")
    with rasterio.open(path) as raster:
        rates = [
            value[0] * 0.46
            for value in raster.sample([to_degrees(*place) for place in (*PLACES, *EMPTY)])
        ]
        cell = (
            gpd.GeoSeries([shapely.box(*raster.bounds)], crs=4326).to_crs(UTM).area[0]
            / raster.width
            / raster.height
        )
        assert raster.read().sum() * cell / 1e4 == pytest.approx(
            summary_of(everything)["prescription"]["total_product"], rel=0.01
        )
        assert np.loadtxt(path.with_suffix(".tfw"))[4:] == pytest.approx(raster.xy(0, 0), abs=1e-10)
    assert rates == pytest.approx([*PLACES.values(), 0, 0], abs=0.01)
    assert len(list((everything / "rx" / "agras" / "DJI" / "Shapefile").glob("*.shp"))) == 1


@pytest.fixture(scope="module", params=STYLES, ids=str)
def task_data(request, tmp_path_factory):
    version, kind = request.param
    liquid = {"product": "uan28", "units": "us"} if version == 4 else {}
    folder = prescribed(
        tmp_path_factory.mktemp("isoxml"),
        isoxml_version=version,
        isoxml_type=kind,
        farm=NAME * 3,
        **liquid,
    )
    return folder / "rx" / "isoxml" / "TASKDATA", version


@real_data
def test_isoxml_is_valid(task_data):
    folder, version = task_data
    schema = etree.XMLSchema(
        file=str(DATA / "formats" / "xsd" / f"ISO11783_TaskFile_V{version}-3.xsd")
    )
    assert schema.validate(etree.parse(folder / "TASKDATA.XML")), schema.error_log


def test_every_isoxml_reference_and_zone_code_exists(task_data):
    folder, version = task_data
    root = etree.parse(folder / "TASKDATA.XML").getroot()
    ids = [element.get("A") for element in root]
    references = root.xpath(
        "FRM/@I | PFD/@E | PFD/@F | TSK/@C | TSK/@D | TSK/@E | //PDV/@C | //PDV/@E"
    )
    assert len(set(ids)) == len(ids) and set(references) <= set(ids)
    task = root.find("TSK")
    values = {zone.get("A"): int(zone.find("PDV").get("B")) for zone in task.iter("TZN")}
    assert len(values) == len(task.findall("TZN")) and task.get("B") == NAME
    assert values[task.get("J")] == 0 and values[task.get("H")] == values[task.get("I")] > 0
    assert set(root.xpath("//PDV/@A")) == {"0001" if version == 4 else "0006"}
    assert root.xpath("PFD/PLN/LSG/@A") == ["1", "2"]
    shown = values[task.get("H")] * float(root.find("VPN").get("C"))
    assert shown == pytest.approx(18 / 0.35924 / 9.35396 if version == 4 else 18 / 0.46, rel=1e-3)
    for grid in task.iter("GRD"):
        data = (folder / f"{grid.get('G')}.bin").read_bytes()
        assert (
            len(data)
            == int(grid.get("H"))
            == int(grid.get("E")) * int(grid.get("F")) * {"1": 1, "2": 4}[grid.get("I")]
        )
        assert ({grid.get("J")} if grid.get("I") == "2" else set(map(str, data))) <= set(values)


@needs(shutil.which("node") and NODE_MODULES.exists(), "`npm install` in tests/")
def test_an_independent_reader_finds_the_rates_in_their_places(task_data):
    folder, version = task_data
    read = json.loads(subprocess.check_output(["node", TESTS / "read_isoxml.js", folder]))
    assert read["warnings"] == []
    (task,) = read["tasks"]
    cells = gpd.GeoDataFrame.from_features(task["features"], crs=4326)
    assert_rates(cells, "DOSE", 10_000 / 0.35924 if version == 4 else 100 / 0.46, folder.parents[2])
    assert (
        not cells[cells["DOSE"] > 0]
        .intersects(shapely.MultiPoint([to_degrees(*place) for place in EMPTY]))
        .any()
    )


def test_zones_grow_to_keep_within_a_terminals_polygon_limit(out):
    make_survey(
        out, [box(0, 0, 250, 250)], lambda x, y: np.random.default_rng(0).uniform(0.08, 0.3, len(x))
    )
    geopipe.prescribe(out, **SUMMER, width=5, export="cnh")
    assert 100 < len(gpd.read_file(out / "rx" / "cnh" / "01_F0.shp")) <= 1000
    assert "1,000 polygons" in summary_of(out)["prescription"]["warnings"][0]


def test_a_product_with_no_nitrogen_goes_through_every_export(tmp_path, everything):
    survey = geopipe.read_survey(everything)
    earlier = PrescriptionRecord.of(survey.summary)
    zones = read_zones(everything).assign(dose=lambda zones: 100 * zones["n_kg_ha"])
    lime = summarise(zones.drop(columns=WRITTEN_RATE), earlier.but(product=Product("Lime", 0)))
    assert lime.zones["n_kg_ha"].isna().all() and plain(lime.record)["total_n_kg"] is None
    assert lime.record.total_product == pytest.approx(100 * earlier.total_n_kg)
    write_machine_files(tmp_path, lime, survey.fields, usual_export().but(export="all"))
    write_zones(tmp_path, lime.zones)
    assert "2700 kg/ha" in (tmp_path / "prescription.qml").read_text(encoding="utf-8")
    for pattern, column in (
        ("shapefile/*.shp", "RATE"),
        ("geojson/*", "product_rate"),
        ("kml/*", "product_rate"),
    ):
        assert rate_at(gpd.read_file(next(tmp_path.glob(pattern))), 100, 20, column) == 900
    grid = np.fromfile(next(tmp_path.glob("isoxml/TASKDATA/*.bin")), "<i4")
    assert set(grid) == {0, 90_000, 180_000, 270_000}  # in mg/m²
    with rasterio.open(next(tmp_path.glob("agras/DJI/Rx/*.tif"))) as raster:
        assert next(raster.sample([to_degrees(100, 20)]))[0] == 900
