"""The trace browser and a lasso with 2,000 and 200,000 traces, and the errors of `compare`.

python -m benchmarks.explore [browser] [compare]
"""

import json
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

import numpy as np

from benchmarks.common import under_new_noise
from harness.service.browser import chromium, watched_page
from harness.service.servers import Server
from harness.traces.molecules import CLEAR, difference_in_errors
from junctura.analyses.compare.series import fit_decay
from junctura.traces.simulator import Junction, simulate_traces

SIZES = (2000, 200_000)
# From a key press until the next trace is on the screen.
STEP_IN_PAGE = """async () => {
  const start = performance.now();
  await new Promise((drawn) => {
    new MutationObserver(drawn).observe(document.querySelector(".browser h2"), { childList: true });
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
  });
  await new Promise(requestAnimationFrame);
  return performance.now() - start;
}"""
OPEN_IN_PAGE = """async (address) => {
  const [start, old] = [performance.now(), document.querySelector("button.shape")];
  location.hash = address;
  while ([null, old].includes(document.querySelector("button.shape"))) {
    await new Promise(requestAnimationFrame);
  }
  return performance.now() - start;
}"""


def prepared(server, folder, count):
    few = simulate_traces(2000, step_nm=0.01, samples=250, seed=1).conductance_g0
    np.save(folder / "traces.npy", under_new_noise(few, count))
    with (folder / "traces.npy").open("rb") as file:
        dataset = server.dataset({"traces.npy": file}, read={"step_nm": 0.01})
    return server.run("vector-classification", dataset)


def requests_of(run):
    """For each line of the table, the request of its nth turn."""
    reading, key = f"/readings/{run['datasets'][0]['reading']}", f"of run {run['id']}"
    shown = {"labels": "label", "column": [f"class {key}", f"distance {key}"]}
    outline = 8j + 6 * np.exp(1j * np.linspace(0, 2 * np.pi, 200))
    lasso = {"figure": "polar", "x": outline.real.tolist(), "y": outline.imag.tolist()}

    def post(path, body):
        return {"method": "POST", "url": path, "json": body}

    def where(n):
        return {f"distance {key}": f"{n / 1000}.."}

    return {
        "A label": (
            1000,
            lambda n: post(f"{reading}/labels", {"trace": n, "value": "ab"[n % 2]}),
        ),
        "A step, on the server": (
            200,
            lambda n: {"method": "GET", "url": f"{reading}/traces/{n * 7}", "params": shown},
        ),
        "Sorting a new selection": (
            5,
            lambda n: post(f"{reading}/order", {"where": where(n), "sort": f"angle_deg {key}"}),
        ),
        "Its 2D histogram": (5, lambda n: post(f"{reading}/histogram", {"where": where(n)})),
        "A lasso of 200 corners": (5, lambda n: post(f"/runs/{run['id']}/selections", lasso)),
    }


def stored_bytes(server):
    with closing(sqlite3.connect(server.data_dir / "junctura.sqlite")) as db:
        [(pages,)] = db.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        )
    return pages + sum(file.stat().st_size for file in (server.data_dir / "outputs").rglob("*"))


def browser():
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), log=tempfile.TemporaryFile()) as server,
    ):
        runs = [prepared(server, Path(folder), count) for count in SIZES]
        requests, largest, before = list(map(requests_of, runs)), 0, stored_bytes(server)
        print(f"{'Median, ms':38}", *(f"{count:>9,}" for count in SIZES))
        for title, (turns, _) in requests[0].items():
            times = np.empty((turns, len(SIZES)))
            # By turns, so that other work on the machine slows both alike.
            for n, size in np.ndindex(times.shape):
                start = time.perf_counter()
                response = server.http.request(**requests[size][title][1](n)).raise_for_status()
                times[n, size] = 1000 * (time.perf_counter() - start)
                largest = max(largest, len(response.content))
            print(f"{title:38}", *(f"{ms:9.1f}" for ms in np.median(times, axis=0)))
        grown = (stored_bytes(server) - before) / len(SIZES)
        for title, medians in zip(
            ("Opening a new selection", "A step"), in_page(server, runs), strict=True
        ):
            print(f"{title + ', in Chromium':38}", *(f"{ms:9.1f}" for ms in medians))
        print(
            f"Largest response: {largest / 1000:.0f} kB. 1,000 labels take {grown / 1000:.0f} kB."
        )


def in_page(server, runs):
    """From asking for a new selection until its first trace is drawn; and a step."""
    with chromium() as running, watched_page(running, server.url) as page:
        page.goto(server.link)
        openings, steps = [[] for _ in runs], [[] for _ in runs]
        for turn in range(7):
            for size, run in enumerate(runs):
                where = [{"column": "distance", "run": run["id"], "minimum": 0.1 + turn / 100}]
                query = urlencode(
                    {"sort": f"angle_deg of run {run['id']}", "where": json.dumps(where)}
                )
                address = f"#/traces/{run['datasets'][0]['id']}?{query}"
                openings[size].append(page.evaluate(OPEN_IN_PAGE, address))
                steps[size] += [page.evaluate(STEP_IN_PAGE) for _ in range(6)]
    return np.median(openings, axis=1), np.median(steps, axis=1)


def compare():
    print("How often the 95% interval covers the truth, and the bias in standard errors")
    drifting = Junction(**vars(CLEAR) | {"drift_decades": 0.1})
    for title, junction in [("clear", CLEAR), ("drift", drifting), ("emerging", Junction())]:
        z = np.array([difference_in_errors(n, count=600, junction=junction) for n in range(200)])
        print(f"Difference, {title:16} {np.mean(np.abs(z) < 1.96):6.1%} ({z.mean():+.2f})")
    random = np.random.default_rng(0)
    for count, scatter in [(3, 0), (3, 0.1), (5, 0), (5, 0.1)]:
        lengths, errors = np.linspace(0.6, 1.8, count), np.linspace(0.01, 0.04, count)
        noise = random.normal(0, np.hypot(errors, scatter), (2000, count))
        fits = [fit_decay(lengths, -8 / np.log(10) * lengths + each, errors) for each in noise]
        covered = np.mean([abs(fit.beta - 8) < fit.beta_margin for fit in fits])
        print(f"β, {count} molecules, scatter {scatter:<3} {covered:6.1%}")


if __name__ == "__main__":
    for part in (browser, compare):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
