"""What a second worker gains, what a quick job waits beside long ones, and what REST costs.

python -m benchmarks.workers

Needs two cores, and Linux, to hold each worker to one.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import junctura
from benchmarks.common import best_seconds, timed
from harness.service.people import join
from harness.service.servers import Server, eventually
from junctura.traces.simulator import simulate_traces

AS_SHIPPED = {"JUNCTURA_WARM_UP": "true", "JUNCTURA_JOB_NICENESS": "10"}
LARGE_LIST = 200_000


def strands(count):
    letters = np.random.default_rng(count).choice(list("ACGT"), (count, 12))
    return "\n".join(map("".join, letters))


@contextmanager
def started(folder, *options):
    folder.mkdir()
    server = Server(folder, AS_SHIPPED, log=subprocess.DEVNULL)
    server.start(*options)
    try:
        yield server
    finally:
        server.stop()


def wait_until_quiet(*processes):
    def cpu_s():
        family = [member for one in processes for member in (one, *one.children(recursive=True))]
        return sum(sum(member.cpu_times()[:2]) for member in family)

    def is_quiet():
        try:
            before = cpu_s()
            time.sleep(1)
            return abs(cpu_s() - before) < 0.05
        except psutil.NoSuchProcess:
            return False

    eventually(is_quiet)


@contextmanager
def worker_on(core, server):
    everywhere = os.sched_getaffinity(0)
    with ExitStack() as stack:
        os.sched_setaffinity(0, {core})
        worker = stack.enter_context(server.worker())
        os.sched_setaffinity(0, everywhere)
        wait_until_quiet(worker)
        yield


def two_workers(folder):
    seconds, tables = [], []
    with started(folder, "--no-worker") as server, ExitStack() as workers:
        dataset = server.dataset({"list.txt": strands(LARGE_LIST)}, "sequences")
        for core in sorted(os.sched_getaffinity(0))[:2]:
            workers.enter_context(worker_on(core, server))
            server.reading(dataset)
            run, run_s = timed(partial(server.run, "dna-conductance", dataset))
            seconds.append(run_s)
            tables.append(server.http.get(f"/runs/{run['id']}/table.csv").content)
    same = "the same table" if tables[0] == tables[1] else "ANOTHER TABLE"
    print(
        f"`dna-conductance`, {LARGE_LIST:,} 12-mers: one single-core worker {seconds[0]:.1f} s, "
        f"two {seconds[1]:.1f} s, {seconds[0] / seconds[1]:.2f} times as fast, with {same}.\n"
    )


def through_rest(folder):
    print("| Analysis | Input | Python (s) | REST, first after a start | REST, best of 3 | Limit |")
    print("| --- | --- | --- | --- | --- | --- |")
    with started(folder) as server:
        traces, sequences = folder / "traces.npy", folder / "list.txt"
        np.save(traces, simulate_traces(20_000, samples=1000, seed=11).conductance_g0)
        sequences.write_text(strands(10_000))
        wait_until_quiet(server.process)
        for kind, size, file, analyses in (
            ("traces", "20,000 traces", traces, ("histograms", "pca-nn")),
            ("sequences", "10,000 12-mers", sequences, ("dna-conductance", "dna-predict")),
        ):
            dataset = server.dataset({file.name: file.read_bytes()}, kind)
            server.reading(dataset)
            for analysis in analyses:
                over_rest = partial(server.run, analysis, dataset)
                first_s, best_s = best_seconds(over_rest, 1), best_seconds(over_rest)
                python_s = best_seconds(partial(junctura.run, analysis, file))
                times = python_s, first_s, best_s, 1.3 * python_s + 0.5
                print(f"| `{analysis}` | {size} | {' | '.join(f'{s:.2f}' for s in times)} |")
        beside_long_jobs(server, traces)


def beside_long_jobs(server, traces):
    colleague = join(server)
    dataset = colleague.dataset({traces.name: traces.read_bytes()})
    quick = partial(colleague.run, "histograms", dataset)
    alone_s = best_seconds(quick)
    for _ in range(2):
        server.submit("dna-conductance", length=10, gamma_lr_mev=[50, 100])
    time.sleep(10)
    print(
        f"\n`histograms` beside another member's two long jobs on one worker: "
        f"{best_seconds(quick, 1):.2f} s, then {best_seconds(quick):.2f} s ({alone_s:.2f} s alone)."
    )


def main():
    subprocess.run([sys.executable, "-m", "junctura_worker.warm_up"], check=True)
    with tempfile.TemporaryDirectory() as name:
        two_workers(Path(name, "two"))
        through_rest(Path(name, "rest"))


if __name__ == "__main__":
    main()
