"""Chromium with Leaflet served from local files, and every other request stopped."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)


@contextmanager
def browsing(width=1200, height=800):
    """Yields a blank page, and a list of its errors and outside requests."""
    problems = []

    def answer(route):
        url = route.request.url
        if url.startswith(("file:", "http://127.0.0.1:")):
            route.continue_()
        else:
            problems.append(url)
            route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM,
            args=["--disable-background-networking", "--disable-component-update"],
        )
        page = browser.new_page(viewport={"width": width, "height": height})
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.route("**/*", answer)
        yield page, problems
        browser.close()


@contextmanager
def opened(path, width=1200, height=800):
    """As `browsing`, once a web map has drawn."""
    with browsing(width, height) as (page, problems):
        page.goto(path.resolve().as_uri())
        page.wait_for_selector("body[data-drawn]", state="attached")
        yield page, problems
