"""Kills and full disks at random, and the checks of what must hold afterwards.

Each check returns its faults, in words.
"""

import hashlib
import json
import random
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import psutil

from harness.faults.clients import UNFINISHED, Clients
from harness.faults.deployment import deployment
from harness.service.servers import eventually
from junctura.services.scheduling.tasks import MAX_TRIES

_CLEAR_ERROR = f"The job was tried {MAX_TRIES} times."
DEPLOYMENTS = ("sqlite", "postgres-redis")
_KILLS_PER_FULL_DISK = 10


@dataclass(frozen=True)
class Report:
    harm: Counter
    files: int
    runs: Counter
    answers: Counter
    # Empty if all is well.
    faults: list[str]


def check_files(server, clients):
    return [
        f"{address} was acknowledged, and is not intact."
        for address, sha256 in clients.files.items()
        if hashlib.sha256(server.http.get(address).content).hexdigest() != sha256
    ]


def check_runs(server, clients):
    """Also those runs whose acknowledgement was lost."""

    def is_idle():
        queue = server.json("GET", "/status")["queue"]
        return queue["running"] + queue["queued"] == 0

    eventually(is_idle)
    listed = [run["id"] for run in _all_runs(server)]
    faults = [f"Run {lost} was acknowledged, and is gone." for lost in clients.runs.keys() - listed]
    endings = Counter()
    for run_id in listed:
        run = server.json("GET", f"/runs/{run_id}")
        endings[run["state"]] += 1
        faults += [f"Run {run_id} {fault}" for fault in _faults_of(run, server, clients)]
    return endings, faults


def check_three_tries(supervisor):
    """A job whose process dies each time."""
    run_id, starts = supervisor.server.submit("dna-conductance", family="G(A){50-150}G"), set()

    def kill_it_and_look():
        run = supervisor.server.json("GET", f"/runs/{run_id}")
        if run["state"] == "running" and run["progress"] > 0:
            starts.add(run["started_at"])
            for job in supervisor.job_processes():
                with suppress(psutil.NoSuchProcess):
                    job.kill()
        return run["state"] not in UNFINISHED and (run["error"] or run["state"])

    error = eventually(kill_it_and_look)
    is_right = len(starts) <= MAX_TRIES and error.startswith(_CLEAR_ERROR)
    return [] if is_right else [f"A dying job began {len(starts)} times, and ended with: {error}"]


def check_logs(path):
    """An outage is expected; an error in Junctura's own code is not."""
    faults = []
    for line in path.read_text(errors="replace").splitlines():
        with suppress(json.JSONDecodeError):
            entry = json.loads(line)
            if "traceback" in entry and entry["logger"].startswith(("junctura", "uvicorn")):
                faults.append(f"{entry['message']}\n{entry['traceback']}")
    return faults


def fault_run(name, kills, seed=0, pause_s=1.5, with_three_tries=True):
    rng, harm = random.Random(seed), Counter()
    with deployment(name, seed) as supervisor:
        clients = Clients(supervisor.server, seed)
        with clients.running():
            victims = []
            for number in range(kills):
                # Shuffled rounds, so that even a short run has victims of every kind.
                victims = victims or rng.sample(supervisor.kinds, len(supervisor.kinds))
                time.sleep(rng.uniform(0, 2 * pause_s))
                if number % _KILLS_PER_FULL_DISK == 1 and supervisor.disk:
                    supervisor.disk.fill(for_s=rng.uniform(1, 2) * pause_s)
                    harm["full disk"] += 1
                supervisor.kill(victims[-1])
                harm[victims.pop()] += 1
            supervisor.wait_until_healthy()
        runs, faults = check_runs(supervisor.server, clients)
        faults += check_files(supervisor.server, clients) + clients.faults
        faults += check_three_tries(supervisor) if with_three_tries else []
        faults += check_logs(supervisor.log_path)
    return Report(harm, len(clients.files), runs, clients.answers, faults)


def _all_runs(server):
    runs = []
    while page := server.json("GET", "/runs", params={"offset": len(runs)}):
        runs += page
    return runs


def _faults_of(run, server, clients):
    seen = clients.runs.get(run["id"], run)
    if seen["state"] not in UNFINISHED and seen != run:
        yield "changed after it had ended."
    if run["state"] == "succeeded":
        if clients.result(run) != clients.undisturbed[run["analysis"]]:
            yield f"gave another result: {run['summary']['notes']}"
        columns = server.json("GET", f"/datasets/{run['datasets'][0]['id']}/columns")
        made = Counter(column["name"] for column in columns if column["run"] == run["id"])
        if set(made.values()) != {1}:
            yield "did not give each of its columns once."
    elif not (run["error"] or "").startswith(_CLEAR_ERROR):
        yield f"is {run['state']}: {run['error']}"
    outputs = list((server.data_dir / "outputs").glob(f"{run['id']}-*"))
    if len(outputs) != (run["state"] == "succeeded"):
        yield f"is {run['state']}, and left {len(outputs)} output folders."
