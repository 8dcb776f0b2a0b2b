"""Real Chromium, watched for errors and for requests that leave the server."""

import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from harness.reference_data import unavailable
from harness.service.servers import TIMEOUT_S


@contextmanager
def chromium():
    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if path is None:
        unavailable("needs Chromium: apt install chromium")
    expect.set_options(timeout=TIMEOUT_S * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, origin):
    context = browser.new_context(viewport={"width": 1280, "height": 900}, locale="en-GB")
    context.set_default_timeout(TIMEOUT_S * 1000)
    page = context.new_page()
    faults = []
    allowed = (origin, "data:", "blob:")
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on(
        "console",
        lambda message: (
            message.type == "error" and faults.append(f"{message.text} {message.location['url']}")
        ),
    )
    page.on(
        "request", lambda request: request.url.startswith(allowed) or faults.append(request.url)
    )
    yield page
    context.close()
    assert not faults, faults


def expect_drawn(page, name):
    """Plotly has put a curve, bars or an image into that figure."""
    plot = page.locator(f'.plot[data-name^="{name}"]').first
    # A figure loads once it is near the screen.
    plot.scroll_into_view_if_needed()
    expect(plot.locator(".cartesianlayer").locator("image, .trace path").first).to_be_attached()


def drop(page, selector, path):
    """As from a file manager, so that a folder arrives as a folder."""
    box = page.locator(selector).bounding_box()
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        event = {"type": kind, "x": box["x"] + 20, "y": box["y"] + 20, "data": data}
        session.send("Input.dispatchDragEvent", event)


def draw_all(page):
    expect(page.locator(".plot").first).to_be_attached()
    for plot in page.locator(".plot").all():
        plot.scroll_into_view_if_needed()
        expect(plot.locator(".main-svg").first).to_be_attached()


def check_accessibility(page):
    """axe finds nothing serious. Only contrast can differ in the dark theme."""
    found = []
    for scheme, rules in [
        ("dark", {"runOnly": ["color-contrast", "link-in-text-block"]}),
        ("light", {}),
    ]:
        page.emulate_media(color_scheme=scheme)
        report = Axe().run(page, options={"resultTypes": ["violations"], **rules}).response
        found += [
            f"{scheme}: {violation['id']}: {node['html'][:200]}: {node['failureSummary']}"
            for violation in report["violations"]
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"]
        ]
    assert not found, "\n".join(found)
