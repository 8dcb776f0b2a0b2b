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

from harness.service.browser import chromium, draw_all, watched_page
from harness.service.servers import Server
from junctura.traces.simulator import Molecule, simulate_traces

FEW, MANY_TRACES, MANY_SEQUENCES = 2_000, 200_000, 1_000_000
TRACES_PER_FILE = 20_000
STEP_NM = 0.01
ROUNDS = 3
STEPS = 10
# The figures and tables on the screen are all there.
SETTLED = """() => {
  const isSeen = (element) => element.getBoundingClientRect().top < innerHeight;
  const parts = [...document.querySelectorAll(".plot, #table, .view:empty")].filter(isSeen);
  const waits = ".view, .plot:not(:has(.main-svg)), .stale, #table:not(:has(td))";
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
    addresses = {}
    # Short ones for the solver, which would take minutes over a million 12-mers.
    for name, length in [("dna-predict", 12), ("dna-conductance", 4)]:
        bases = np.frombuffer(b"ACGT", np.uint8)
        lines = np.random.default_rng(0).choice(bases, (count, length + 1))
        lines[:, -1] = ord("\n")
        dataset = server.dataset({"sequences.txt": lines.tobytes()}, "sequences")
        addresses[f"Result of `{name}`"] = f"runs/{server.run(name, dataset)['id']}"
    return addresses


def sent_mb(page):
    """Before any compression, and without Plotly's script, which a browser keeps."""
    sizes = "performance.getEntriesByType('resource').map((entry) => entry.decodedBodySize)"
    return sum(page.evaluate(sizes)) / 1e6


def open_view(page, server, address):
    page.goto(f"{server.url}/#/api")
    expect(page.locator("h1")).to_have_text("REST API")
    page.evaluate("performance.clearResourceTimings()")
    start = time.perf_counter()
    page.goto(f"{server.url}/#/{address}")
    page.wait_for_function(SETTLED)
    first_s = time.perf_counter() - start
    if "tab=table" not in address:
        draw_all(page)
    return first_s, time.perf_counter() - start, sent_mb(page)


def step(page):
    page.evaluate("performance.clearResourceTimings()")
    start = time.perf_counter()
    for _ in range(STEPS):
        page.evaluate("""() => new Promise((drawn) => {
          document.querySelector(".plot").once("plotly_afterplot", () => drawn());
          document.querySelector("[aria-label='Next trace']").click();
        })""")
    seconds = (time.perf_counter() - start) / STEPS
    return seconds, seconds, sent_mb(page) / STEPS


def measure(page, server, sizes):
    """Each result is opened from disk, and the trace browser on a reading that is open already."""
    found = defaultdict(lambda: ([], []))
    for _ in range(ROUNDS):
        for view in sizes[0]:
            for many, addresses in enumerate(sizes):
                # This empties the server's cache too.
                server.json("DELETE", "/trash")
                if view == "Trace browser":
                    open_view(page, server, addresses[view])
                found[view][many].append(open_view(page, server, addresses[view]))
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
    print("| View | First screen (s) | Ratio | Whole view (s) | Ratio | Sent (MB) |")
    print("| --- | --- | --- | --- | --- | --- |")
    for view, both in found.items():
        few_s, many_s = np.min(both, axis=1)[:, :2]
        times = (f"{a:.2f} → {b:.2f} | {b / a:.1f}" for a, b in zip(few_s, many_s, strict=True))
        print(f"| {view} | {' | '.join(times)} | {max(mb for *_, mb in both[1]):.2f} |")


if __name__ == "__main__":
    main()
