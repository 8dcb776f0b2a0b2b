"""Real workers: taking turns, helping each other, and what they report."""

import json
import subprocess
import sys

import pytest

import junctura
from harness.service.people import join
from harness.service.servers import Server, eventually
from harness.traces import samples

# Far longer than any test.
ENDLESS = {"family": "G(A){100-198}G", "gamma_d_mev": [1, 10, 30]}


@pytest.fixture(scope="module")
def group(tmp_path_factory):
    """One worker with one slot."""
    folder = tmp_path_factory.mktemp("group")
    settings = {"JUNCTURA_WORKER_SLOTS": "1", "JUNCTURA_QUICK_S": "2"}
    with (folder / "log").open("a") as log, Server(folder, settings, log=log) as server:
        yield server


def logged(server, message, task):
    entries = map(json.loads, (server.cwd / "log").read_text().splitlines())
    return [e for e in entries if (e["message"], e.get("task")) == (message, task)]


def test_one_persons_long_jobs_hold_up_nobody_and_stay_private(group):
    colleague = join(group)
    first, second = (group.submit("dna-conductance", **ENDLESS) for _ in range(2))
    try:
        dataset = colleague.dataset({"a.npy": samples.npy(0, 50)})
        assert colleague.reading(dataset, preview=True)["state"] == "succeeded"
        assert colleague.run("histograms", dataset)["user"] == colleague.name
        eventually(lambda: "long job" in group.json("GET", f"/runs/{second}")["stage"])

        own, theirs = (member.json("GET", "/status")["queue"] for member in (group, colleague))
        listed = [(job["id"], job["state"]) for job in own["jobs"]]
        assert listed == [(first, "running"), (second, "queued")]
        assert theirs == {"running": 1, "queued": 1, "jobs": []}
    finally:
        for run in (second, first):
            group.json("POST", f"/runs/{run}/cancel")


def test_a_second_worker_shares_a_list_and_takes_networks_to_its_gpu(group):
    with group.worker(JUNCTURA_WORKER_GPU="true") as second:
        eventually(lambda: not group.json("GET", "/status")["workers"][0]["jobs"])
        run = group.run("dna-conductance", length=8, gamma_lr_mev=[50, 100])
        some = group.table(run).filter(gamma_lr_mev=100)[::300]
        here = junctura.run(
            "dna-conductance", sequences=",".join(some["sequence"]), gamma_lr_mev=100
        )
        assert some["log10_g"].to_list() == pytest.approx(here.table["log10_g"].to_list())
        assert eventually(lambda: logged(group, "Help ended", run["id"]))[0]["outcome"] == "success"

        network = group.submit("dna-train")
        [started] = eventually(lambda: logged(group, "Job started", network))
        group.json("POST", f"/runs/{network}/cancel")
        assert started["worker"] == second.id
    assert len(group.json("GET", "/status")["workers"]) == 1


def test_the_health_check_knows_whether_a_worker_lives(group):
    def check():
        command = [sys.executable, "-m", "junctura_worker.health"]
        return subprocess.run(command, env=group.environment, capture_output=True, text=True)

    eventually(lambda: group.json("GET", "/status")["workers"])
    assert check().returncode == 0
    group.stop()
    assert "No worker" in check().stderr


def test_a_worker_waits_for_a_database_that_is_away_at_its_start(tmp_path):
    server = Server(tmp_path, log=subprocess.PIPE)
    database = server.data_dir / "junctura.sqlite"
    database.unlink()
    database.mkdir()
    with server.spawn("worker") as worker:
        try:
            messages = (json.loads(line)["message"] for line in worker.stderr)
            assert next(messages) == "Waiting for the database"
            database.rmdir()
            assert "Worker started" in messages
        finally:
            worker.terminate()
