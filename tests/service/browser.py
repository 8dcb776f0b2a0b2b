"""Real Chromium, watched for errors and for requests that leave the server."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.service.servers import PATIENCE_S
from tests.support import unavailable


@contextmanager
def chromium():
    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if path is None:
        unavailable("needs Chromium: apt install chromium")
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, origin):
    context = browser.new_context(viewport={"width": 1280, "height": 900}, locale="en-GB")
    page = context.new_page()
    faults = []
    allowed = (origin, "data:", "blob:")
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on(
        "request", lambda request: request.url.startswith(allowed) or faults.append(request.url)
    )
    yield page
    context.close()
    assert faults == []


def expect_drawn(page, name):
    """Plotly has put a curve, bars or an image into that figure."""
    marks = page.locator(f'.plot[data-name^="{name}"] .cartesianlayer').locator(
        "image, .trace path"
    )
    expect(marks.first).to_be_attached()
