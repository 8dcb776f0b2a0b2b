"""One job through each interface."""

import subprocess
import time
from contextlib import suppress
from urllib.parse import quote

import psutil
from playwright.sync_api import expect

from benchmarks.common import best_seconds
from harness.service.servers import JUNCTURA


def seconds_of(work):
    """The better of two calls, or the only one if it is long."""
    first_s = best_seconds(work, 1)
    return first_s if first_s > 3 else min(first_s, best_seconds(work, 1))


def command(analysis, path, out, read=(), parameters=(), columns=None):
    """Runs `junctura run`. Gives its peak private memory in GB: resident, less mapped files."""
    words = [*JUNCTURA, "run", analysis, *([path] if path else []), "--out", out]
    words += [f"--read={key}={value}" for key, value in dict(read).items()]
    words += [f"--set={key}={value}" for key, value in dict(parameters).items()]
    words += ["--columns", columns] if columns else []
    process, peak_bytes = psutil.Popen(words, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_info()
            peak_bytes = max(peak_bytes, memory.rss - memory.shared)
        time.sleep(0.01)
    assert process.returncode == 0, words
    return peak_bytes / 1e9


def upload(server, path, kind, read):
    dataset = server.dataset({}, kind, read=read)
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        with file.open("rb") as content:
            server.upload(dataset, {quote(file.name): iter(lambda: content.read(1 << 20), b"")})
    return dataset


def rest(server, analysis, dataset, parameters):
    run = server.submit(analysis, *([dataset] if dataset else []), **parameters)
    while (found := server.wait(run))["state"] in ("queued", "running"):
        pass
    assert found["state"] == "succeeded", found["error"]
    return run


def open_in_page(page, server, run):
    """From another view, until the run's headline shows and its first figure is drawn."""
    page.goto(f"{server.url}/#/trash")
    expect(page.locator(".headline")).to_have_count(0)
    has_figures = server.json("GET", f"/runs/{run}/figures")
    start = time.perf_counter()
    page.goto(f"{server.url}/#/runs/{run}")
    page.wait_for_selector(".headline")
    if has_figures:
        page.locator(".plot").first.scroll_into_view_if_needed()
        page.wait_for_selector(".plot .main-svg", state="attached")
    return time.perf_counter() - start
