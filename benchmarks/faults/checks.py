"""What must hold once the harm has ended. Each check returns its faults, in words."""

import hashlib
import json
from collections import Counter
from contextlib import suppress

import psutil

from benchmarks.faults.people import UNFINISHED
from harness.service.servers import eventually
from junctura.services.scheduling.tasks import MAX_TRIES

_CLEAR_ERROR = f"The job was tried {MAX_TRIES} times."


def check_files(server, people):
    return [
        f"{address} was acknowledged, and is not intact."
        for address, sha256 in people.files.items()
        if hashlib.sha256(server.http.get(address).content).hexdigest() != sha256
    ]


def check_runs(server, people):
    """Also those runs whose acknowledgement was lost."""

    def is_idle():
        queue = server.json("GET", "/status")["queue"]
        return queue["running"] + queue["queued"] == 0

    eventually(is_idle)
    listed = [run["id"] for run in _all_runs(server)]
    faults = [f"Run {lost} was acknowledged, and is gone." for lost in people.runs.keys() - listed]
    endings = Counter()
    for run_id in listed:
        run = server.json("GET", f"/runs/{run_id}")
        endings[run["state"]] += 1
        faults += [f"Run {run_id} {fault}" for fault in _faults_of(run, server, people)]
    return endings, faults


def _all_runs(server):
    runs = []
    while page := server.json("GET", "/runs", params={"offset": len(runs)}):
        runs += page
    return runs


def _faults_of(run, server, people):
    seen = people.runs.get(run["id"], run)
    if seen["state"] not in UNFINISHED and seen != run:
        yield "changed after it had ended."
    if run["state"] == "succeeded":
        if people.result(run) != people.undisturbed[run["analysis"]]:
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


def check_three_tries(parts):
    """A job whose process dies each time."""
    run_id, starts = parts.server.submit("dna-conductance", family="G(A){50-150}G"), set()

    def kill_it_and_look():
        run = parts.server.json("GET", f"/runs/{run_id}")
        if run["state"] == "running" and run["progress"] > 0:
            starts.add(run["started_at"])
            for job in parts.job_processes():
                with suppress(psutil.NoSuchProcess):
                    job.kill()
        return run["error"]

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
