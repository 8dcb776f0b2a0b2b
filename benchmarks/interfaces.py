"""The same runs through Python, the command line, REST and the page.

python -m benchmarks.interfaces
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import junctura
from benchmarks.common import best_seconds
from junctura.traces.simulator import simulate_traces
from tests.service.browser import chromium, expect_drawn, watched_page
from tests.service.servers import JUNCTURA, Server


def inputs(folder):
    for count in (200, 10_000):
        file = folder / f"{count}.npy"
        np.save(file, simulate_traces(count, samples=2000, step_nm=0.002, seed=11).conductance_g0)
        for analysis in ("histograms", "pca-nn"):
            yield analysis, f"{count:,} traces", file, {"step_nm": 0.002}
    for count in (10, 10_000):
        file = folder / f"{count}.txt"
        letters = np.random.default_rng(count).choice(list("ACGT"), (count, 12))
        file.write_text("\n".join(map("".join, letters)))
        for analysis in ("dna-conductance", "dna-predict"):
            yield analysis, f"{count:,} 12-mers", file, {}


def time_row(server, page, analysis, file, read):
    options = [f"--read={key}={value}" for key, value in read.items()]
    command = [*JUNCTURA, "run", analysis, file, "--out", file.parent / "out", *options]
    kind = "traces" if read else "sequences"

    start = time.perf_counter()
    dataset = server.dataset({file.name: file.read_bytes()}, kind, read=read)
    server.reading(dataset)
    upload_s = time.perf_counter() - start

    def through_the_page():
        page.goto(f"{server.url}/#/runs/{server.submit(analysis, dataset)}")
        page.reload()
        expect_drawn(page, "histogram")

    return (
        best_seconds(lambda: junctura.run(analysis, file, read=read)),
        best_seconds(lambda: subprocess.run(command, check=True, capture_output=True)),
        upload_s,
        best_seconds(lambda: server.run(analysis, dataset)),
        best_seconds(through_the_page),
    )


def main():
    print("| Analysis | Input | Python | Command | Upload and read | REST | Page |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    with (
        tempfile.TemporaryDirectory() as name,
        Server(Path(name)) as server,
        chromium() as browser,
        watched_page(browser, server.url) as page,
    ):
        page.goto(server.link)
        for analysis, size, file, read in inputs(Path(name)):
            times = " | ".join(f"{s:.2f}" for s in time_row(server, page, analysis, file, read))
            print(f"| `{analysis}` | {size} | {times} |", flush=True)


if __name__ == "__main__":
    main()
