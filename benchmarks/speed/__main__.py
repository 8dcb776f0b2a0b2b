"""Times every analysis and reader through Python, the command line, REST and the page.

python -m benchmarks.speed [--only WORD]... [--up-to ROWS] [--seed N]
"""

import argparse
import secrets
import sys
import tempfile
from functools import partial
from pathlib import Path

import junctura
from benchmarks.common import best_seconds
from benchmarks.speed import limits, timing
from benchmarks.speed.jobs import ANALYSES, READERS
from benchmarks.workers import AS_SHIPPED, wait_until_quiet
from harness.service.browser import chromium, watched_page
from harness.service.servers import Server

COLUMNS = ("Input", "Baseline", "Python", "Command", "REST", "Page", "Memory (GB)")


class Bench:
    """One input at one size, ready in Python and on the server."""

    def __init__(self, server, page, folder, source, size, seed):
        self.server, self.page, self.folder, self.source = server, page, folder, source
        self.size = size
        self.path = source.make(folder, size, seed) if source.make else None
        self.local = self.dataset = None
        if self.path and not source.times_reading:
            self.local, self.dataset = self.read(), self.upload()
            server.reading(self.dataset)

    def read(self):
        if self.source.kind == "sequences":
            return junctura.read_sequences(self.path)
        return junctura.read_traces(self.path, **self.source.read)

    def upload(self):
        return timing.upload(self.server, self.path, self.source.kind, self.source.read)

    def prepared(self, job):
        """The parameters here and on the server, and the file of labels if it needs them."""
        here = there = dict(job.example.parameters)
        labels = self.folder / "labels.csv" if "kind" in here.values() else None
        if labels:
            path = f"/datasets/{self.dataset}/columns/labels.csv"
            self.server.json("PUT", path, content=labels.read_bytes())
        if trainer := job.example.model_from:
            here = here | {"model": self.folder / "model.safetensors"}
            here["model"].write_bytes(junctura.run(trainer, self.local).result.model)
            there = there | {"model": timing.rest(self.server, trainer, self.dataset, {})}
        return here, there, labels

    def row(self, job):
        here, there, labels = self.prepared(job)
        local = self.local.with_columns(labels) if labels else self.local
        from_file, runs, peaks_gb = self.source.times_reading, [], []

        def python():
            run = junctura.run(job.analysis, self.read() if from_file else local, **here)
            # An export does its work as it is saved.
            if run.result.files:
                run.save(self.folder / "out")

        def command():
            out, read = self.folder / "out", self.source.read
            peaks_gb.append(timing.command(job.analysis, self.path, out, read, here, labels))

        def rest():
            dataset = self.upload() if from_file else self.dataset
            runs.append(timing.rest(self.server, job.analysis, dataset, there))

        compared = job.baseline and self.size <= self.source.baseline_up_to
        baseline_s = best_seconds(partial(job.baseline, self.path), 1) if compared else None
        seconds = list(map(timing.seconds_of, (python, command, rest)))
        page_s = timing.open_in_page(self.page, self.server, runs[-1])
        figures = (baseline_s, *seconds, page_s, max(peaks_gb))
        return ["" if figure is None else f"{figure:.2f}" for figure in figures]

    def clear(self):
        self.page.goto("about:blank")
        for dataset in self.server.json("GET", "/datasets"):
            self.server.http.delete(f"/datasets/{dataset['id']}").raise_for_status()
        self.server.json("DELETE", "/trash")


def print_table(heading, sources, server, page, options):
    print(f"\n| {heading} | {' | '.join(COLUMNS)} |\n{'| --- ' * (len(COLUMNS) + 1)}|")
    for source in sources:
        rows = []
        for size in (size for size in source.sizes if size <= options.up_to):
            jobs = [job for job in source.jobs if size <= (job.example.max_rows or size)]
            names = [source.name if source.times_reading else job.analysis for job in jobs]
            wanted = [(j, n) for j, n in zip(jobs, names, strict=True) if is_wanted(n, options)]
            if not wanted:
                continue
            with tempfile.TemporaryDirectory() as folder:
                bench = Bench(server, page, Path(folder), source, size, options.seed)
                label = f"{size:,} {'traces' if source.times_reading else source.name}"
                for job, name in wanted:
                    cells = [f"`{name}`", label if size else "", *bench.row(job)]
                    rows.append((source.jobs.index(job), cells))
                    print(*cells, file=sys.stderr)
                bench.clear()
        for _, cells in sorted(rows, key=lambda row: row[0]):
            print(f"| {' | '.join(cells)} |", flush=True)


def is_wanted(name, options):
    return not options.only or any(word in name for word in options.only)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", action="append", help="rows with this in their name, or `limits`")
    parser.add_argument("--up-to", type=int, default=10**7, help="leave out larger inputs")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    print(f"Seed {options.seed}. Times are in seconds.")
    with (
        tempfile.TemporaryDirectory() as folder,
        (Path(folder) / "log").open("w") as log,
        Server(Path(folder), AS_SHIPPED, log=log) as server,
        chromium() as browser,
        watched_page(browser, server.url) as page,
    ):
        page.goto(server.link)
        wait_until_quiet(server.process)
        print_table("Analysis", ANALYSES, server, page, options)
        print_table("Format", READERS, server, page, options)
    if is_wanted("limits", options) and options.up_to >= 10**6:
        limits.main(options.seed)


if __name__ == "__main__":
    main()
