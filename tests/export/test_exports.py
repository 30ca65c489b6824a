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


@pytest.mark.parametrize(
    ("unit", "rates", "ddi", "stored_per_unit"),
    [
        ("t/ha", (2.25, 0, 5), "0006", 100_000),  # mg/m²
        ("L/ha", (150, 200, 275.5), "0001", 10_000),  # hundredths of mm³/m²
        ("seeds/ac", (28_000, 32_000, 36_500), "000B", 0.247105),  # thousandths a m²
    ],
)
def test_any_product_goes_through_every_export(out, unit, rates, ddi, stored_per_unit):
    make_survey(out, [FIELD], lambda x, y: np.select([x > 60, y > 60], [0.2, 0.15], 0.05))
    options = {"rule": "zones", "column": "clover_fraction", "rates": rates, "export": "all"}
    zones = geopipe.prescribe(out, **options, unit=unit, product="Other")
    record, rx = summary_of(out)["prescription"], out / "rx"
    wanted = dict(zip([(6, 6), (20, 80), (100, 20)], rates, strict=True))
    assert zones["n_kg_ha"].isna().all() and record["total_n_kg"] is None
    per_ha = 2.471054 if unit.endswith("ac") else 1
    assert record["total_product"] == pytest.approx(
        zones["product_rate"] @ zones["area_ha"] * per_ha
    )
    assert unit in (out / "prescription.qml").read_text(encoding="utf-8")
    for path in (*rx.glob("[!a]*/**/*.shp"), *rx.glob("*/prescription.*")):
        frame, column = gpd.read_file(path), "RATE" if path.suffix == ".shp" else "product_rate"
        assert {place: float(rate_at(frame, *place, column)) for place in wanted} == wanted
    with rasterio.open(next(rx.glob("agras/DJI/Rx/*.tif"))) as raster:
        metric = rates[2] * (1000 if unit == "t/ha" else per_ha)
        assert next(raster.sample([to_degrees(100, 20)]))[0] == pytest.approx(metric)
    tree = etree.parse(rx / "isoxml" / "TASKDATA" / "TASKDATA.XML")
    assert set(tree.xpath("//PDV/@A")) == {ddi} and tree.find("VPN").get("E") == unit
    assert float(tree.find("VPN").get("C")) * stored_per_unit == pytest.approx(1, rel=1e-3)
    if DATA.exists():
        etree.XMLSchema(
            file=str(DATA / "formats" / "xsd" / "ISO11783_TaskFile_V3-3.xsd")
        ).assertValid(tree)
    if shutil.which("node") and NODE_MODULES.exists():
        read = json.loads(
            subprocess.check_output(["node", TESTS / "read_isoxml.js", rx / "isoxml" / "TASKDATA"])
        )
        cells = gpd.GeoDataFrame.from_features(read["tasks"][0]["features"], crs=4326)
        found = {place: rate_at(cells, *place, "DOSE") / stored_per_unit for place in wanted}
        assert found == pytest.approx(wanted, rel=1e-3) and read["warnings"] == []
