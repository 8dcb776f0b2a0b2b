"""What each view sends, and how long it takes to open, with few rows and with very many.

python -m benchmarks.page
"""

import io
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

from junctura.traces.simulator import Molecule, simulate_traces
from tests.service.browser import chromium, draw_all, watched_page
from tests.service.servers import Server

FEW, MANY_TRACES, MANY_SEQUENCES = 2_000, 200_000, 1_000_000
TRACES_PER_FILE = 20_000
STEP_NM = 0.01
ROUNDS = 2
STEPS = 10
# The figures and tables on the screen are all there.
SETTLED = """() => {
  const isSeen = (element) => element.getBoundingClientRect().top < innerHeight;
  const parts = [...document.querySelectorAll(".plot, #table, .datasets, .methods")].filter(isSeen);
  const waits = ".plot:not(:has(.main-svg)), .stale, #table:not(:has(td))";
  return parts.length > 0 && !parts.some((part) => part.matches(waits));
}"""


def traces(server, count):
    molecules = [Molecule(log_g0=-3, share=0.2), Molecule(log_g0=-4.5, share=0.2)]
    dataset = server.dataset({}, read={"step_nm": STEP_NM})
    for seed in range(0, count, TRACES_PER_FILE):
        size, content = min(count, TRACES_PER_FILE), io.BytesIO()
        simulated = simulate_traces(size, molecules, step_nm=STEP_NM, samples=300, seed=seed)
        np.save(content, simulated.conductance_g0)
        server.upload(dataset, {f"{seed}.npy": content.getvalue()})
    runs = {name: server.run(name, dataset)["id"] for name in ("histograms", "sort", "pca-nn")}
    server.run("remove-tunnelling", dataset)
    return {
        "Overview of traces": f"datasets/{dataset}",
        **{f"Result of `{name}`": f"runs/{run}" for name, run in runs.items()},
        "Table of `sort`": f"runs/{runs['sort']}?tab=table",
        "Trace browser": f"traces/{dataset}?run={runs['sort']}",
    }


def sequences(server, count):
    letters = np.random.default_rng(0).choice(np.frombuffer(b"ACGT", np.uint8), (count, 13))
    letters[:, -1] = ord("\n")
    dataset = server.dataset({"12-mers.txt": letters.tobytes()}, "sequences")
    run = server.run("dna-predict", dataset, solve_unsure=False)
    return {"Result of `dna-predict`": f"runs/{run['id']}"}


def sent_mb(page):
    """Before any compression, and without Plotly's script, which a browser keeps."""
    sizes = "performance.getEntriesByType('resource').map((entry) => entry.decodedBodySize)"
    return sum(page.evaluate(sizes)) / 1e6


def open_view(page, server, address, with_size):
    page.goto(f"{server.url}/#/api")
    expect(page.locator("h1")).to_have_text("REST API")
    page.evaluate("performance.clearResourceTimings()")
    start = time.perf_counter()
    page.goto(f"{server.url}/#/{address}")
    page.wait_for_function(SETTLED)
    seconds = time.perf_counter() - start
    if with_size and page.locator(".plot").count():
        draw_all(page)
    return seconds, sent_mb(page)


def step(page):
    page.evaluate("performance.clearResourceTimings()")
    start = time.perf_counter()
    for _ in range(STEPS):
        page.evaluate("""() => new Promise((drawn) => {
          document.querySelector(".plot").once("plotly_afterplot", () => drawn());
          document.querySelector("[aria-label='Next trace']").click();
        })""")
    return (time.perf_counter() - start) / STEPS, sent_mb(page) / STEPS


def measure(page, server, sizes):
    """The server keeps four results in memory, so going round them all opens each from disk."""
    found = defaultdict(lambda: ([], []))
    for turn in range(ROUNDS):
        for view in sizes[0]:
            for many, addresses in enumerate(sizes):
                found[view][many].append(open_view(page, server, addresses[view], turn == 0))
                if view == "Trace browser":
                    found["Step to the next trace"][many].append(step(page))
    return found


def main():
    with tempfile.TemporaryDirectory() as name, Server(Path(name)) as server:
        few = traces(server, FEW) | sequences(server, FEW)
        many = traces(server, MANY_TRACES) | sequences(server, MANY_SEQUENCES)
        with chromium() as browser, watched_page(browser, server.url) as page:
            page.goto(server.link)
            found = measure(page, server, [few, many])
    print("| View | 2,000 rows (s) | Many rows (s) | Ratio | Sent, many rows (MB) |")
    print("| --- | --- | --- | --- | --- |")
    for view, both in found.items():
        few_s, many_s = (min(seconds for seconds, _ in rounds) for rounds in both)
        most_mb = max(mb for _, mb in both[1])
        print(f"| {view} | {few_s:.2f} | {many_s:.2f} | {many_s / few_s:.1f} | {most_mb:.2f} |")


if __name__ == "__main__":
    main()
