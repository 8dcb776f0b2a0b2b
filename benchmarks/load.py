"""Page requests beside 20 watchers, 10 readers and busy workers, against an idle server.

python -m benchmarks.load [--seconds 20] [--only sqlite|postgres] [--by-request]

Each watcher is a `client.py` process with a token that can only upload. Half of the instruments
write a file of 20 traces every 2 s; the others add as many to a growing stream. Each reader asks
for one page's worth after another, and two of them watch live views. The idle server has one reader
and nothing else. Exits with 1 if a request fails, a byte is missing, or the ratio is over 3.
"""

import argparse
import hashlib
import itertools
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from benchmarks.common import under_new_noise
from benchmarks.instruments import as_file, as_stream
from benchmarks.workers import AS_SHIPPED, wait_until_quiet
from harness.service.servers import Redis, Server, eventually, postgres
from junctura import client
from junctura.traces.simulator import simulate_traces

WATCHERS, READERS, LIVE_READERS = 20, 10, 2
WRITE_EVERY_S, TRACES_PER_WRITE = 2, 20
# Between a reader's requests, on average.
THINKING_S = 0.4
READ = {"unit": "g0", "step_nm": 0.005}


@contextmanager
def deployed(kind, folder):
    with ExitStack() as stack:
        settings = dict(AS_SHIPPED)
        if kind == "postgres":
            (redis := Redis()).start()
            stack.callback(redis.stop)
            settings["JUNCTURA_DATABASE_URL"] = f"{stack.enter_context(postgres())}/postgres"
            settings["JUNCTURA_BROKER_URL"] = redis.url
        yield stack.enter_context(Server(folder, settings, log=subprocess.DEVNULL))


class Instrument:
    def __init__(self, server, token, folder, traces, streams):
        self.folder, self.traces, self.streams = folder / "data", traces, streams
        self.folder.mkdir(parents=True)
        self.dataset, self.log = server.dataset({}, name=folder.name, read=READ), folder / "log"
        self.command = [sys.executable, "-S", "-I", client.__file__, "watch", self.folder]
        self.command += ["--dataset", self.dataset, "--settle", "1", "--state", folder / "state"]
        self.environment = os.environ | {"JUNCTURA_URL": server.url, "JUNCTURA_TOKEN": token}
        self.writes = itertools.count()

    @contextmanager
    def watched(self):
        with (
            self.log.open("w") as log,
            subprocess.Popen(self.command, env=self.environment, stderr=log) as watcher,
        ):
            try:
                yield
            finally:
                watcher.kill()

    def write(self):
        number = next(self.writes)
        block = under_new_noise(self.traces[number % len(self.traces)], TRACES_PER_WRITE, number)
        with (self.folder / ("stream.txt" if self.streams else f"{number}.npy")).open("ab") as file:
            file.write(as_stream(block) if self.streams else as_file(block))

    def has_arrived(self, server):
        stored = server.json("GET", f"/datasets/{self.dataset}/files")
        local = {f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in self.folder.iterdir()}
        return local == {file["path"]: file["sha256"] for file in stored}

    def complaints(self):
        lines = self.log.read_text().splitlines()
        return [line for line in lines if line.split()[2] not in ("Sent", "Sending")]


def instruments(server, folder):
    project = server.json("GET", "/projects")[0]["id"]
    token = server.json("POST", "/tokens", json={"name": "rigs", "upload_to": project})["secret"]
    traces = simulate_traces(50 * TRACES_PER_WRITE, samples=1000, seed=1).conductance_g0
    blocks = np.split(np.nan_to_num(traces), 50)
    return [Instrument(server, token, folder / f"rig-{n}", blocks, n % 2) for n in range(WATCHERS)]


def pages(dataset, run):
    """What the library, a dataset, a run and the trace browser ask for."""
    reading, of_run = run["datasets"][0]["reading"], f"/runs/{run['id']}"
    return {
        "library": "/datasets",
        "projects": "/projects",
        "dataset": f"/datasets/{dataset}",
        "tree": f"/datasets/{dataset}/tree",
        "run": of_run,
        "summary": f"{of_run}/sections",
        "figures": f"{of_run}/figures",
        "1D histogram": f"{of_run}/figures/histogram-1d",
        "2D histogram": f"{of_run}/figures/histogram-2d",
        "table": f"{of_run}/table",
        "trace": f"/readings/{reading}/traces/7",
    }


def live_pages(dataset):
    address = f"/datasets/{dataset}/live"
    return {"live": address, "live figure": f"{address}/figures/histogram-1d"}


def read(server, requests, until, thinking_s, seed=0):
    """The name and seconds of each request, and those that failed."""
    connection, chance = client.Client(server.url, server.token), random.Random(seed)
    times, failures = [], []
    for name, path in itertools.cycle(chance.sample(list(requests.items()), len(requests))):
        time.sleep(chance.expovariate(1 / thinking_s))
        if (start := time.perf_counter()) > until:
            return times, failures
        try:
            for _ in connection._answer("GET", path):
                pass
        except client.JuncturaError as error:
            failures.append(f"{path}: {error}")
        times.append((name, time.perf_counter() - start))


def has_live_figures(server, rig):
    return server.json("GET", f"/datasets/{rig.dataset}/live")["figures"]


def under_load(server, rigs, requests, seconds):
    stopping = threading.Event()

    def measure():
        for rig in itertools.cycle(rigs):
            rig.write()
            if stopping.wait(WRITE_EVERY_S / len(rigs)):
                return

    long_runs = [
        server.submit("dna-conductance", length=10, gamma_lr_mev=[50, 100]) for _ in range(4)
    ]
    with ExitStack() as stack, ThreadPoolExecutor(READERS + 1) as pool:
        for rig in rigs:
            stack.enter_context(rig.watched())
        pool.submit(measure)
        try:
            eventually(lambda: all("Sent" in rig.log.read_text() for rig in rigs))
            until = time.perf_counter() + seconds
            asked = [
                live_pages(rigs[n].dataset) if n < LIVE_READERS else requests
                for n in range(READERS)
            ]
            readers = [
                pool.submit(read, server, each, until, THINKING_S, n)
                for n, each in enumerate(asked)
            ]
            results = [reader.result() for reader in readers]
        finally:
            stopping.set()
        assert server.json("GET", f"/runs/{long_runs[-1]}")["state"] in ("queued", "running")
        for run in long_runs:
            server.json("POST", f"/runs/{run}/cancel")
        eventually(lambda: all(rig.has_arrived(server) for rig in rigs), 30)
    failures = [each for _, failed in results for each in failed]
    return [each for times, _ in results for each in times], failures


def p95_ms(times):
    return 1000 * np.quantile([seconds for _, seconds in times], 0.95)


def compare(kind, folder, seconds, by_request):
    with deployed(kind, folder) as server:
        rigs = instruments(server, folder)
        traces = simulate_traces(5000, samples=1000, seed=2).conductance_g0
        dataset = server.dataset({"earlier.npy": as_file(traces)}, read=READ)
        requests = pages(dataset, server.run("histograms", dataset))
        for rig in rigs[:LIVE_READERS]:
            rig.write()
            server.upload(rig.dataset, {f.name: f.read_bytes() for f in rig.folder.iterdir()})
            eventually(lambda: has_live_figures(server, rig))  # noqa: B023
        every = requests | live_pages(rigs[0].dataset)
        for path in every.values():
            server.json("GET", path)
        wait_until_quiet(server.process)
        idle, failures = read(server, every, time.perf_counter() + seconds / 3, 0.02)
        loaded, failed = under_load(server, rigs, requests, seconds)
    failures += failed + [line for rig in rigs for line in rig.complaints()]
    uploads = sum(rig.log.read_text().count(" Sent ") for rig in rigs)
    ratio = p95_ms(loaded) / p95_ms(idle)
    print(
        f"| {kind} | {len(loaded)} | {uploads} | {len(failures)} | {p95_ms(idle):.1f} | "
        f"{p95_ms(loaded):.1f} | {ratio:.1f} |",
        *failures[:10],
        sep="\n",
    )
    if by_request:
        each = defaultdict(lambda: ([], []))
        for side, times in enumerate((idle, loaded)):
            for entry in times:
                each[entry[0]][side].append(entry)
        for name, (before, after) in each.items():
            print(f"|   {name} | {len(after)} | | | {p95_ms(before):.1f} | {p95_ms(after):.1f} | |")
    return ratio <= 3 and not failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--only", choices=["sqlite", "postgres"])
    parser.add_argument("--by-request", action="store_true")
    given = parser.parse_args()
    print(
        "| Database | Page requests | Uploads | Failed | Idle p95 (ms) | Loaded p95 (ms) | Ratio |"
    )
    print("| --- | --- | --- | --- | --- | --- | --- |")
    held = []
    for kind in [given.only] if given.only else ["sqlite", "postgres"]:
        with tempfile.TemporaryDirectory() as folder:
            held.append(compare(kind, Path(folder), given.seconds, given.by_request))
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
