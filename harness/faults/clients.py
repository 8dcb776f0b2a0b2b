"""Clients that upload and run without pause, and remember what the server told them."""

import hashlib
import io
import random
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

import httpx
import numpy as np

from harness.faults.deployment import repeating
from harness.service.servers import TIMEOUT_S
from junctura.traces.simulator import simulate_traces

UNFINISHED = ("queued", "running")
_MAX_FAULTS = 50


@dataclass(frozen=True)
class Job:
    analysis: str
    kind: str
    files: dict[str, bytes]


def jobs():
    traces = simulate_traces(300, samples=1000, seed=3).conductance_g0
    binary, text = io.BytesIO(), io.BytesIO()
    np.save(binary, traces[:280])
    np.savetxt(text, traces[280:].T, "%.5g", ",")
    # Enough to be cut into chunks.
    letters = np.random.default_rng(3).choice(list("ACGT"), (12_000, 12))
    strands = {"list.txt": "\n".join(map("".join, letters)).encode()}
    return [
        Job("histograms", "traces", {"a.npy": binary.getvalue(), "b.csv": text.getvalue()}),
        Job("dna-conductance", "sequences", strands),
    ]


class Clients:
    def __init__(self, server, seed):
        self._server, self._rng, self._jobs = server, random.Random(seed), jobs()
        # The SHA-256 of each acknowledged file, by its address.
        self.files = {}
        # Each acknowledged run, as last seen.
        self.runs = {}
        self.answers, self.faults = Counter(), []
        self._stopping = False
        self._instrument = self._new_dataset("traces")
        # Each analysis's summary and table, when nothing goes wrong.
        self.undisturbed = {job.analysis: self.result(self._analyse(job)) for job in self._jobs}
        self.runs.clear()

    @contextmanager
    def running(self):
        with ExitStack() as stack:
            stack.enter_context(repeating(self._record, every_s=0.2))
            for job in self._jobs:
                stack.enter_context(repeating(partial(self._analyse, job), every_s=0.2))
            try:
                yield
            finally:
                self._stopping = True

    def result(self, run):
        table = self._request("GET", f"/runs/{run['id']}/table.csv").content
        return run["summary"], hashlib.sha256(table).hexdigest()

    def _record(self):
        content = self._rng.randbytes(self._rng.randrange(1, 400_000))
        self._upload(self._instrument, f"{len(self.files)}.dat", content, pause_s=0.05)

    def _analyse(self, job):
        dataset = self._new_dataset(job.kind)
        for path, content in job.files.items():
            self._upload(dataset, path, content)
        run = self._request("POST", "/runs", json={"analysis": job.analysis, "datasets": [dataset]})
        run = run.json()
        while True:
            self.runs[run["id"]] = run
            if self._stopping or run["state"] not in UNFINISHED:
                return run
            run = self._request("GET", f"/runs/{run['id']}?wait_s=1").json()

    def _new_dataset(self, kind):
        return self._request("POST", "/datasets", json={"name": "faults", "kind": kind}).json()[
            "id"
        ]

    def _upload(self, dataset, path, content, pause_s=0):
        def slowly():
            for start in range(0, len(content), 100_000):
                time.sleep(pause_s)
                yield content[start : start + 100_000]

        address = f"/datasets/{dataset}/files/{path}"
        self._request("PUT", address, body=slowly)
        self.files[address] = hashlib.sha256(content).hexdigest()

    def _request(self, method, path, body=lambda: None, **arguments):
        """Repeats a request until it succeeds, as a watcher does."""
        deadline = time.monotonic() + TIMEOUT_S
        while time.monotonic() < deadline:
            try:
                answer = self._server.http.request(method, path, content=body(), **arguments)
            except httpx.TransportError:
                self.answers["none"] += 1
            else:
                self.answers["2xx" if answer.is_success else str(answer.status_code)] += 1
                if answer.is_success:
                    return answer
                if answer.status_code not in (503, 507):
                    self.faults.append(f"{method} {path}: {answer.text}")
                    assert len(self.faults) < _MAX_FAULTS, self.faults[-1]
            time.sleep(0.2)
        self.faults.append(f"{method} {path} never succeeded.")
        raise TimeoutError(path)
