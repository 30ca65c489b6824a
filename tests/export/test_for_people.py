"""The web map, QGIS styles and the report, in the programs that open them."""

import io
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image
from pypdf import PdfReader

import geopipe
from browser import CHROMIUM, opened
from builders import (
    BROWN,
    SUMMER,
    TESTS,
    box,
    half_green,
    make_survey,
    needs,
    refusal,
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
needs_browser = needs(CHROMIUM, "Chromium")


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
    point["y"] += round(page.locator(".folium-map").bounding_box()["y"])
    page.mouse.move(point["x"] - 1, point["y"])
    page.wait_for_timeout(200)  # Leaflet's canvas ignores moves for 32 ms after each
    page.mouse.move(point["x"], point["y"])
    return point["x"], point["y"]


def spot(page):
    return page.inner_text(".spot").splitlines()


def colour_on_screen(page, place):
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB").getpixel(place)


@needs_browser
def test_the_web_map_with_no_network(survey):
    with opened(survey / "map.html") as (page, problems):
        assert NAME in page.inner_text("header") and "Order " in page.inner_text(".decision")
        assert page.inner_text(".leaflet-tooltip.name") == NAME
        assert page.locator("input[type=radio]").count() == 3
        assert "46 kg/ha (21 kg N/ha)" in page.inner_text(".legend")
        x, y = point_at(page, 20, 40)
        assert spot(page) == [NAME, "Urea rate: 85 kg/ha (39 kg N/ha)", "Canopy cover: 100%"]
        swatch = page.locator(".legend i").last.evaluate("node => node.style.background")
        assert swatch == f"rgb{colour_on_screen(page, (x, y))}"
        page.get_by_label("Canopy cover").check()
        assert "% of ground" in page.inner_text(".legend")
        bare = point_at(page, 70, 40)
        assert colour_on_screen(page, (x, y))[0] < 60 < 200 < colour_on_screen(page, bare)[0]
        page.get_by_label("Opacity").fill("0")
        assert colour_on_screen(page, bare) == pytest.approx(BROWN, abs=6)
        page.mouse.click(*bare)
        page.get_by_label("More layers").select_option(label="Excess green")
        assert spot(page)[-1] == "Excess green: -0.03"
        page.get_by_label("Urea rate").focus()
        page.keyboard.press("ArrowRight")
        assert spot(page)[-1] == "Canopy cover: 0%"
        page.mouse.click(*point_at(page, 80, 25))
        assert "a&b.jpg" in spot(page)
        width = "image => image.decode().then(() => image.naturalWidth)"
        assert page.locator(".spot img").evaluate(width) > 100
    assert problems == []


@needs_browser
def test_on_a_phone_in_us_units_with_the_rules_thresholds(out):
    make_survey(out, [box(0, 0, 200, 100)], lambda x, _: np.where(x < 100, 0.03, 0.05), sd=0.01)
    geopipe.prescribe(out, **SUMMER, units="us")
    with opened(out / "map.html", 375, 667) as (page, _):
        page.get_by_label("Clover").check()
        assert page.locator(".ramp span").all_inner_texts() == ["10%", "20%", "30%"]
        page.mouse.click(*point_at(page, 20, 40))
        assert spot(page)[1:] == [
            "Urea rate: 52 lb/ac (24.1 lb N/ac)",
            "Clover: 3% (likely 1% to 5%)",
        ]
        field, reading = (page.locator(each).bounding_box() for each in (".folium-map", ".spot"))
        assert field["y"] + field["height"] <= reading["y"] < 667 - reading["height"]
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        assert not re.search(r"kg|\bha\b|SD", page.inner_text("aside"))


@needs_browser
def test_a_trials_map_shows_its_plots(tmp_path, out):
    shapes = [box(8, 1, 12, 9), box(12, 1, 14, 9), box(6, 1, 8, 9)]
    plots = write_areas(tmp_path / "p.gpkg", shapes, plot=[NAME, "bare", "full"])
    geopipe.map(
        write_ortho(tmp_path / "a.tif", half_green()), out, measure="vegetation", plots=plots
    )
    with opened(out / "map.html") as (page, problems):
        point_at(page, 9, 5)
        assert spot(page) == [NAME, "Canopy cover: 50%"]
        assert not problems


@needs(HAS_QGIS, "QGIS's Python")
def test_layers_open_styled_in_qgis(survey, stand_field, tmp_path):
    geopipe.map(stand_field / "field.tif", tmp_path / "stand", measure="stand", crop="soybean")
    clover = make_survey(tmp_path / "clover", [box(0, 0, 90, 60)], lambda x, _: x / 300)
    brook = write_areas(tmp_path / "brook.gpkg", [box(0, 0, 90, 1)])
    geopipe.prescribe(clover, **SUMMER, watercourses=brook, buffer=5)
    sources = [f"{survey}/survey.gpkg|layername={name}" for name in ("cells", "photos")]
    sources += [f"{survey}/prescription.gpkg|layername=zones", f"{survey}/rasters/canopy_cover.tif"]
    sources += [
        f"{tmp_path}/stand/survey.gpkg|layername={name}" for name in ("plants", "rows", "gaps")
    ]
    sources += [
        f"{clover}/survey.gpkg|layername=cells",
        f"{clover}/prescription.gpkg|layername=zones",
    ]
    command = [QGIS_PYTHON, TESTS / "qgis_probe.py", tmp_path, *sources]
    output = subprocess.run(
        command,
        env=os.environ | {"QT_QPA_PLATFORM": "offscreen"},
        capture_output=True,
        text=True,
        check=False,
    )
    cells, photos, zones, raster, plants, *_, shares, buffered = json.loads(output.stdout)
    assert [label.split(" of ")[0] for label in shares["legend"]] == [
        "under 10%",
        "10% to 20%",
        "20% to 30%",
        "over 30%",
    ]
    assert buffered["legend"][-1] == "Watercourse buffer: nothing"
    assert "59 kg/ha" in buffered["labels"]
    assert (
        cells["renderer"] == photos["renderer"] == "graduatedSymbol"
        and raster["renderer"] == "singlebandpseudocolor"
    )
    assert (
        cells["aliases"]["canopy_cover"] == "Canopy cover (share of ground)"
        and "% of ground" in raster["legend"][0]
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


def test_a_report_has_the_consultants_logo_and_comments(survey, tmp_path):
    logo = write_photo(tmp_path / "logo.png", half_green())
    plain = len(PdfReader(geopipe.report(survey)).pages[0].images)
    path = geopipe.report(survey, logo=logo, consultant="Ann", comments="Mind the <b>gate & drain")
    assert len(PdfReader(path).pages[0].images) == plain + 1
    assert "Comments from Ann Mind the <b>gate & drain" in text_of(path)[0]
    assert "`logo`: cannot read" in refusal(geopipe.report, survey, logo=survey / "summary.json")


def test_a_report_names_its_currency_and_buffers_and_no_option(tmp_path, out):
    make_survey(
        out, [box(0, 0, 100, 60)], lambda x, _: x / 300, extra={"notes": ["Add `positions`."]}
    )
    brook = write_areas(tmp_path / "brook.gpkg", [box(0, -1, 100, 0)])
    geopipe.prescribe(out, **SUMMER, price=500, currency="NZD", watercourses=brook, buffer=5)
    words = " ".join(text_of(geopipe.report(out)))
    assert re.search(r"costs \d+ NZD", words) and "501 m² beside watercourses" in words
    assert "5 m buffer" in words and "positions" not in words


@pytest.mark.parametrize("paddocks", [9, 14, 30, 60])
def test_the_signature_is_never_alone(out, paddocks):
    make_survey(
        out, [box(20 * n, 0, 20 * n + 20, 20) for n in range(paddocks)], lambda x, _: x / 4000
    )
    last = text_of(geopipe.report(out))[-1]
    assert "Signature" in last and "the imagery measured" in last


@needs_browser
def test_a_stand_opens_with_its_decision_and_shows_the_count(tmp_path, out, stand_field):
    with rasterio.open(stand_field / "field.tif") as source:
        rgb, crop = source.read().transpose(1, 2, 0), tmp_path / "crop.toml"
    crop.write_text(
        'name = "beans"\nreseed_below_plants_m2 = 60\ndrill_width_m = 1\nleast_distance_m = 0.02\ngap_m = 0.4'
    )
    geopipe.map(
        write_ortho(tmp_path / "a.tif", rgb[:512, :768], 0.004), out, measure="stand", crop=crop
    )
    report = PdfReader(geopipe.report(out))
    assert re.match(
        r"Crop stand .*? Consider drilling [\d.]+ m² again, where the stand is under 60.0",
        text_of(out / "report.pdf")[0],
    )
    assert sum(len(page.images) for page in report.pages) >= 3
    with opened(out / "map.html") as (page, problems):
        assert "Thin enough to drill again" in page.inner_text(".legend")
        assert page.get_by_alt_text("Counted plants").first.is_visible() and not problems
