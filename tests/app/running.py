"""The app as a user starts it, and a page on it."""

import os
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect

from builders import to_degrees

expect.set_options(timeout=60_000)


@contextmanager
def started(home, *arguments):
    """Yields its address. It is then killed outright."""
    places = dict.fromkeys(("HOME", "USERPROFILE", "XDG_CONFIG_HOME", "APPDATA"), str(home))
    command = [sys.executable, "-m", "geopipe", "app", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | places
    ) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.kill()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def settled(page, text=None):
    """Once `text` shows, no work is running, and any map is drawn."""
    if text:
        expect(page.locator(".body")).to_contain_text(text)
    expect(page.locator(".job")).to_be_hidden()
    expect(page.locator(".viewer:not([data-drawn])")).to_have_count(0)


def choose_file(page, path):
    page.get_by_label("Place", exact=True).fill(str(path))
    page.get_by_role("dialog").get_by_role("button").last.click()


def choose(page, label, option):
    page.get_by_label(label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()


def type_in_dialog(page, text):
    page.get_by_role("dialog").get_by_role("textbox").fill(text)
    page.keyboard.press("Enter")


def on_map(page, script, argument=None):
    return page.evaluate(f"given => (map => {script})(viewer.map)", argument)


def click_at(page, east_m, south_m):
    point = on_map(
        page, "map.latLngToContainerPoint(given)", list(to_degrees(east_m, south_m))[::-1]
    )
    corner = page.locator(".viewer").bounding_box()
    page.mouse.move(corner["x"] + point["x"] - 2, corner["y"] + point["y"])
    page.mouse.click(corner["x"] + point["x"], corner["y"] + point["y"], delay=30)
    page.wait_for_timeout(120)  # the drawing tool ignores clicks for 50 ms after each


def draw_box(page, west_m, top_m, east_m, bottom_m):
    expect(page.locator(".leaflet-mouse-marker")).to_be_attached()
    for corner in (
        (west_m, top_m),
        (east_m, top_m),
        (east_m, bottom_m),
        (west_m, bottom_m),
        (west_m, top_m),
    ):
        click_at(page, *corner)
