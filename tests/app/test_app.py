"""From an empty start to the tractor's files, in Chromium."""

import shlex
import zipfile
from http.client import HTTPConnection
from urllib.parse import urlsplit

import geopandas as gpd
import pandas as pd
from playwright.sync_api import expect
from running import (
    choose,
    choose_file,
    click_at,
    draw_box,
    press,
    settled,
    started,
    type_in_dialog,
)

import geopipe
from browser import CHROMIUM, browsing
from builders import half_green, needs, rate_at, refusal, summary_of, write_ortho
from farms import words_of
from geopipe.app import wording
from geopipe.app.desk import Desk
from geopipe.app.drafts import Drafts
from geopipe.app.forms import Form
from geopipe.app.worker import Worker
from geopipe.cli.commands import commands
from geopipe.options.prescribing import PrescribeOptions

needs_browser = needs(CHROMIUM, "Chromium")


def downloaded(page, button):
    """Returns once the page has been drawn again, as it is after any work."""
    panel = page.locator(".panel").element_handle()
    with page.expect_download(timeout=90_000) as download:
        press(page, button)
    panel.wait_for_element_state("hidden")
    settled(page)
    return download.value.path()


def set_up_the_farm(page, ortho):
    page.get_by_label("Name of the farm").fill("Hill <b>")
    press(page, "Make the farm")
    expect(page.get_by_text("Give it a name, without")).to_be_visible()
    page.get_by_label("Name of the farm").fill("Hill")
    page.keyboard.press("Enter")
    press(page, "Add imagery")
    choose_file(page, ortho)
    settled(page, "Good for canopy cover.")
    expect(page.locator(".leaflet-tile-loaded").first).to_be_attached()
    press(page, "Next: Paddocks")
    settled(page, "Draw a paddock")
    press(page, "Draw a paddock")
    draw_box(page, 2, 2, 98, 48)
    type_in_dialog(page, "<i>Top</i>")
    settled(page, "1 paddock, 0.44 ha")
    page.get_by_text("Add", exact=True).click()
    page.get_by_text("Draw an area").click()
    draw_box(page, 10, 10, 20, 20)
    settled(page, "drawn areas")
    page.get_by_text("Names, limits, spreader and stock").click()
    page.get_by_label("Yearly cap").fill("50")
    press(page, "Save")
    expect(page.locator(".job")).to_be_visible()
    settled(page)
    press(page, "Next: Map")


def change_the_zones(page, survey):
    press(page, "Change a zone's rate")
    click_at(page, 80, 25)
    type_in_dialog(page, "60")
    settled(page, "above its limit of 50 kg N/ha")
    press(page, "Change a zone's rate")
    click_at(page, 80, 25)
    type_in_dialog(page, "12")
    settled(page, "(12 kg N/ha)")
    press(page, "Draw a zone")
    draw_box(page, 5, 5, 30, 30)
    type_in_dialog(page, "45")
    settled(page, "(45 kg N/ha)")
    zones = gpd.read_file(survey / "prescription.gpkg", layer="zones")
    assert [rate_at(zones, *at) for at in ((80, 25), (25, 25), (15, 15))] == [12, 45, 0]


@needs_browser
def test_from_nothing_to_a_usb_stick(tmp_path):
    ortho, farm = write_ortho(tmp_path / "a.tif", half_green(), 0.25), tmp_path / "geopipe" / "Hill"
    with started(tmp_path) as address, browsing(1280, 680) as (page, problems):
        page.goto(address)
        set_up_the_farm(page, ortho)
        page.get_by_role("checkbox", name="Canopy cover").click()
        settled(page, "Map it")
        page.get_by_label("Date").fill("2027-06-01")
        press(page, "Map it")
        press(page, "Cancel")
        settled(page, "Stopped. Nothing is lost")
        press(page, "Map it")
        expect(page.locator(".job")).to_be_visible()
        page.reload()
        settled(page, "Canopy cover: 50% of ground on average")
        press(page, "Next: Rates")
        choose(page, "Rule", "More where high")
        expect(page.get_by_label("What to follow")).to_be_visible()
        page.get_by_label("Base rate").fill("lots")
        press(page, "Make the map of rates")
        expect(page.locator(".q-field--error")).to_contain_text("It must be a number")
        page.get_by_label("Base rate").fill("30")
        page.get_by_label("Product", exact=True).fill("CAN")
        choose(page, "Rule", "Zones")
        expect(page.get_by_label("Product", exact=True)).to_be_empty()
        choose(page, "Rule", "More where high")
        expect(page.get_by_label("Base rate")).to_have_value("30")
        press(page, "Make the map of rates")
        settled(page, "kg of CAN")
        (survey,) = (path.parent for path in farm.glob("*/summary.json"))
        change_the_zones(page, survey)
        assert (
            "TASKDATA/TASKDATA.XML"
            in zipfile.ZipFile(downloaded(page, "USB files: isoxml")).namelist()
        )
        page.get_by_text("Your name, logo and comments").click()
        page.get_by_role("textbox", name="Comments").fill("Mind the gate.")
        assert "Mind the gate." in words_of(downloaded(page, "Report"))
        geopipe.farm(farm, yearly_cap=10)
        press(page, "USB files: isoxml")
        settled(page, "is stricter than when these zones were made")
        geopipe.farm(farm, yearly_cap=50)
        press(page, "Record as spread")
        settled(page, "It is in the ledger.")
        press(page, "Season")
        settled(page, "No ground is over the yearly cap of 50")
        expect(page.get_by_role("table").last).to_contain_text("<i>Top</i>")
    assert problems == [] and not list(farm.rglob("a.tif"))


@needs_browser
def test_a_review_by_key_outlives_the_server_and_cuts_are_typed(tmp_path, out, stand_field):
    geopipe.map(stand_field / "field.tif", out, measure="stand", crop="soybean", cell=1)
    geopipe.review(out)
    with browsing(1280, 680) as (page, problems):
        with started(tmp_path, out) as address:
            page.goto(address)
            press(page, "Check")
            for number, key in enumerate("120z4", start=1):
                settled(page, f"Question {number - 2 * (number == 5)} of 10")
                page.keyboard.press(key)
            settled(page, "Question 4 of 10")
        assert pd.read_csv(out / "review" / "questions.csv")["answer"].dropna().tolist() == [
            "crop",
            "weed",
            "none",
        ]
        geopipe.review(out, squares=5)
        with started(tmp_path, out) as address:
            page.goto(address)
            settled(page, "Question 1 of 5")
            rings = page.locator(".question circle")
            found = int(page.get_by_label("Plants in the box").input_value())
            expect(rings).to_have_count(found)
            ring = rings.first.bounding_box()
            page.mouse.click(ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2)
            expect(rings).to_have_count(found - 1)
            for number in range(1, 6):
                settled(page, f"Question {number} of 5")
                page.keyboard.press("Enter")
            settled(page, "checked by eye in 5 random squares")
            total = summary_of(out)["review"]["plants"]["total"]
            expect(page.get_by_text(f"After round 2: {total:,.0f}, likely")).to_be_visible()
            assert total < len(
                gpd.read_file(out / "survey.gpkg", layer="plants").query("label == 'crop'")
            )
            press(page, "Undo the last answer")
            settled(page, "Question 5 of 5")
            press(page, "Cuts")
            settled(page, "Correct the map")
            middle = page.locator(".viewer").bounding_box()
            for number in range(5):
                page.mouse.click(middle["x"] + 150 + 70 * number, middle["y"] + 250 + 30 * number)
                page.get_by_role("textbox", name="Crop density").nth(number).fill(
                    "thin" if number == 2 else str(28 + number)
                )
            press(page, "Correct the map")
            settled(page, "Cut 3: crop density is 'thin'")
            page.get_by_role("textbox", name="Crop density").nth(2).fill("30")
            press(page, "Correct the map")
            settled(page, "5 ground samples")
    assert summary_of(out)["calibration"]["plants_m2"]["true"] == [28, 29, 30, 31, 32]
    assert problems == []


def test_only_its_own_page_with_the_token_gets_in(tmp_path):
    with started(tmp_path) as address:
        place = urlsplit(address)

        def get(path, **headers):
            connection = HTTPConnection(place.hostname, place.port)
            connection.request(
                "GET",
                path,
                headers={key.replace("_", "-"): value for key, value in headers.items()},
            )
            return connection.getresponse()

        first = get(f"/?{place.query}")
        cookie = first.headers["Set-Cookie"].split(";")[0]
        assert (
            place.hostname == "127.0.0.1"
            and first.status == get("/view", Cookie=cookie).status == 200
        )
        socket = {
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec_WebSocket_Version": "13",
            "Sec_WebSocket_Key": "A" * 22 + "==",
        }
        live = "/_nicegui_ws/socket.io/?EIO=4&transport=websocket"
        assert get(live, Cookie=cookie, **socket).status == 101
        for path, headers in (
            ("/", {}),
            ("/view?token=guess", {}),
            (live, socket),
            (live, socket | {"Cookie": cookie, "Origin": "http://127.0.0.1:1"}),
            (f"/?{place.query}", {"Host": f"elsewhere.test:{place.port}"}),
            ("/view", {"Cookie": cookie, "Sec_Fetch_Site": "same-site"}),
        ):
            assert get(path, **headers).status == 403
        secret = write_ortho(tmp_path / "secret.tif", half_green())
        assert get(f"/photo?name={secret}", Cookie=cookie).status == 404


def test_the_command_that_is_shown_does_the_same(tmp_path):
    values = {
        "folder": tmp_path / "a b",
        "rule": "zones",
        "rates": "1,2",
        "clear_exclusions": True,
        "client": "O'Neill & Co",
    }
    words = shlex.split(wording.command("prescribe", PrescribeOptions, values))
    typed = commands.commands[words[1]].make_context("", words[2:]).params
    given = {key: value for key, value in typed.items() if value != ()}
    assert vars(PrescribeOptions(**given)) == vars(PrescribeOptions(**values))


def test_a_us_farm_types_pounds_and_a_decimal_comma_is_no_list(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    desk = Desk(Worker())
    desk.drafts = Drafts(tmp_path / "app.json")
    desk.drafts.set("form", base_rate="50", rates="10, 20", width="12")
    form = Form(desk, "form", "prescribe", PrescribeOptions, {}, is_us=True)
    assert form.values == {"base_rate": "56.04", "rates": "11.21, 22.42", "width": "12"}
    desk.drafts.set("form", unit="ton/ac", rates="2,5, 1,5")
    assert form.values["base_rate"] == "50"
    assert "with a point" in refusal(PrescribeOptions, tmp_path, **form.values)
