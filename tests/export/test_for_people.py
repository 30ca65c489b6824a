"""The web map, QGIS styles and the report, in the programs that open them."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader

import geopipe
from browser import CHROMIUM, opened
from builders import (
    NODE_MODULES,
    SUMMER,
    TESTS,
    box,
    half_green,
    make_survey,
    needs,
    summary_of,
    to_degrees,
    write_areas,
    write_ortho,
    write_photo,
)
from geopipe.core.quantities import RAMPS

NAME = "</script><img src=x onerror=alert(1)> {{7*7}} $x$ Поле"
QGIS_PYTHON = os.environ.get("QGIS_PYTHON", "/usr/bin/python3")
HAS_QGIS = (
    Path(QGIS_PYTHON).exists()
    and subprocess.run(
        [QGIS_PYTHON, "-c", "import qgis"], capture_output=True, check=False
    ).returncode
    == 0
)
needs_browser = needs(CHROMIUM and NODE_MODULES.exists(), "Chromium, and `npm install` in tests/")


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    inputs = [
        write_ortho(folder / "a.tif", half_green(), 0.25),
        write_photo(folder / "a&b.jpg", half_green(), (80, 25)),
    ]
    geopipe.map(
        inputs,
        folder / "out",
        measure="vegetation",
        gsd_mm=5,
        boundary=write_areas(folder / "b.gpkg", [box(1, 1, 99, 49)], name=[NAME]),
    )
    geopipe.prescribe(folder / "out", rule="more-where-high", base_rate=30, price=500)
    return folder / "out"


def point_at(page, east_m, south_m):
    find = "place => Object.values(window).find(value => value instanceof L.Map).latLngToContainerPoint(place)"
    point = page.evaluate(find, list(to_degrees(east_m, south_m))[::-1])
    page.mouse.move(point["x"] - 1, point["y"])
    page.wait_for_timeout(200)  # Leaflet's canvas ignores moves for 32 ms after each
    page.mouse.move(point["x"], point["y"])
    return point["x"], point["y"]


@needs_browser
def test_the_web_map(survey, tmp_path):
    with opened(survey / "map.html") as (page, problems):
        assert "21 kg N/ha = 45.65 kg/ha" in page.inner_text(".legend")
        point_at(page, 20, 25)
        assert page.inner_text(".leaflet-tooltip").splitlines()[:2] == [
            NAME,
            "39 kg N/ha = 84.78 kg/ha",
        ]
        page.get_by_label("Canopy cover (share of ground)").check()
        assert "share of ground" in page.inner_text(".legend")
        for east_m, value in ((20, "1.00"), (70, "0.00")):
            x, y = point_at(page, east_m, 40)
            page.wait_for_selector(f".leaflet-tooltip:has-text('{value}')")
            page.screenshot(path=tmp_path / "map.png")
            assert (Image.open(tmp_path / "map.png").getpixel((x, y + 20))[0] < 60) == (
                value == "1.00"
            )
        page.mouse.click(*point_at(page, 80, 25))
        assert "a&b.jpg" in page.inner_text(".leaflet-popup")
        assert (
            page.locator("img.thumbnail").evaluate(
                "image => image.decode().then(() => image.naturalWidth)"
            )
            > 100
        )
        assert (
            page.locator(".leaflet-control-scale").is_visible()
            and page.get_by_label("Imagery").is_checked()
        )
    assert problems == []


@needs_browser
def test_the_web_map_fits_a_phone(survey):
    with opened(survey / "map.html", 375, 667) as (page, _):
        assert not page.locator(".leaflet-control-layers-list").is_visible()
        assert page.locator(".legend").bounding_box()["width"] < 280


@needs_browser
def test_a_trials_map_shows_its_plots(tmp_path, out):
    shapes = [box(8, 1, 12, 9), box(12, 1, 14, 9), box(6, 1, 8, 9)]
    plots = write_areas(tmp_path / "p.gpkg", shapes, plot=[NAME, "bare", "full"])
    geopipe.map(
        write_ortho(tmp_path / "a.tif", half_green()), out, measure="vegetation", plots=plots
    )
    with opened(out / "map.html") as (page, problems):
        point_at(page, 9, 5)
        assert page.inner_text(".leaflet-tooltip").splitlines() == [NAME, "0.50 share of ground"]
        assert not problems


@needs(HAS_QGIS, "QGIS's Python")
def test_layers_open_styled_in_qgis(survey, stand_field, tmp_path):
    geopipe.map(stand_field / "field.tif", tmp_path / "stand", measure="stand")
    sources = [f"{survey}/survey.gpkg|layername={name}" for name in ("cells", "photos")]
    sources += [f"{survey}/prescription.gpkg|layername=zones", f"{survey}/rasters/canopy_cover.tif"]
    sources += [
        f"{tmp_path}/stand/survey.gpkg|layername={name}" for name in ("plants", "rows", "gaps")
    ]
    command = [QGIS_PYTHON, TESTS / "qgis_probe.py", tmp_path, *sources]
    output = subprocess.run(
        command,
        env=os.environ | {"QT_QPA_PLATFORM": "offscreen"},
        capture_output=True,
        text=True,
        check=False,
    )
    cells, photos, zones, raster, plants, *_ = json.loads(output.stdout)
    assert (
        cells["renderer"] == photos["renderer"] == "graduatedSymbol"
        and raster["renderer"] == "singlebandpseudocolor"
    )
    assert (
        cells["aliases"]["canopy_cover"] == "Canopy cover (share of ground)"
        and "share of ground" in raster["legend"][0]
    )
    assert zones["legend"][0] == "21 kg N/ha = 45.65 kg/ha" and plants["legend"] == [
        "Crop",
        "Weed",
        "Dock",
    ]
    colours = [
        {
            f"#{bytes(rgb).hex()}"
            for _, rgb in Image.open(tmp_path / f"{number}.png").convert("RGB").getcolors(10**6)
        }
        for number in range(7)
    ]
    for number, ramp in ((0, "green"), (2, "blue"), (3, "green")):
        assert {RAMPS[ramp][0], RAMPS[ramp][-1]} <= colours[number]
    assert "#0072b2" in colours[4] and all(len(drawn) > 2 for drawn in colours)


def text_of(path):
    return [" ".join(page.extract_text().split()) for page in PdfReader(path).pages]


def test_the_report_in_both_units(survey):
    record = summary_of(survey)["prescription"]
    pages = text_of(geopipe.report(survey, client="Поле $x$ & <Sons>"))
    assert len(pages) == 2 and "Поле $x$ & <Sons>" in pages[0]
    assert f"Order {record['total_product']:.0f} kg of Urea" in pages[0] and "Flat rate" in "".join(
        pages
    )
    assert (
        f"Order {record['total_product'] / 0.45359:.0f} lb of Urea"
        in text_of(geopipe.report(survey, units="us"))[0]
    )


def test_the_report_of_a_farm_is_provisional_and_has_every_paddock(out):
    make_survey(
        out,
        [box(x, 0, x + 40, 80) for x in range(0, 600, 40)],
        lambda x, y: np.abs(np.sin(x / 70)) / 3,
        sd=0.05,
    )
    assert geopipe.prescribe(out, **SUMMER)["n_kg_ha"].nunique() <= 5
    pages = text_of(geopipe.report(out))
    assert len(pages) <= 3 and "PROVISIONAL" in pages[0] and "F14" in "".join(pages)
