"""Real workers: queues, chunks, time limits, and what they report."""

import json
import subprocess
import sys

import pytest
import redis

import junctura
from harness.service.people import join
from harness.service.servers import Server, eventually, site_of
from harness.traces import samples

# Far longer than any test.
ENDLESS = {"family": "G(A){100-198}G", "gamma_d_mev": [1, 10, 30]}


@pytest.fixture(scope="module")
def group(tmp_path_factory):
    """One worker with one slot."""
    folder = tmp_path_factory.mktemp("group")
    settings = {"JUNCTURA_WORKER_SLOTS": "1", "JUNCTURA_QUICK_S": "4"}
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

        def loads():
            return [(q["running"], q["waiting"]) for q in group.json("GET", "/status")["queues"]]

        eventually(lambda: loads() == [(0, 0), (1, 1), (0, 0)])

        own, theirs = (member.json("GET", "/status")["queue"] for member in (group, colleague))
        assert {job["id"] for job in own["jobs"]} == {first, second}
        assert theirs == {"running": 1, "queued": 1, "jobs": []}
    finally:
        for run in (second, first):
            group.json("POST", f"/runs/{run}/cancel")


def test_a_second_worker_shares_a_list_and_takes_networks_to_its_gpu(group):
    with group.worker("--queues", "long,gpu", "--concurrency", "1"):
        eventually(lambda: len(group.json("GET", "/status")["workers"]) == 4)
        run = group.run("dna-conductance", length=8, gamma_lr_mev=[50, 100])
        some = group.table(run).filter(gamma_lr_mev=100)[::300]
        here = junctura.run(
            "dna-conductance", sequences=",".join(some["sequence"]), gamma_lr_mev=100
        )
        assert some["log10_g"].to_list() == pytest.approx(here.table["log10_g"].to_list())
        assert (
            eventually(lambda: logged(group, "Chunk ended", run["id"]))[0]["outcome"] == "success"
        )

        network = group.submit("dna-train")
        [started] = eventually(lambda: logged(group, "Job started", network))
        group.json("POST", f"/runs/{network}/cancel")
        assert started["queue"] == "gpu"
        assert eventually(lambda: logged(group, "Job ended", network), timeout_s=10)
    assert sorted(w["queue"] for w in group.json("GET", "/status")["workers"]) == ["long", "quick"]


def test_a_queue_file_that_is_deleted_or_damaged_is_made_again(group):
    file = group.data_dir / "queue.sqlite"
    eventually(file.exists)
    for harm in (file.unlink, lambda: file.write_bytes(b"junk" * 4000)):
        harm()
        run = group.submit("dna-conductance", length=2)
        assert group.json("GET", f"/runs/{run}?wait_s=60")["state"] == "succeeded"


def test_an_unknown_queue_is_refused(group):
    refused = group.cli("worker", "--queues", "quick,slow", check=False)
    assert (refused.returncode, "no queue 'slow'" in refused.stderr) == (2, True)


@pytest.mark.parametrize("deploy", ["postgres-redis"], indirect=True)
def test_celerys_tools_see_each_job_and_an_emptied_broker_loses_none(deploy):
    with deploy(JUNCTURA_QUICK_S="4") as server, server.running("--no-worker"):
        run, twice = (server.submit("dna-conductance", length=n) for n in (2, 3))
        client = redis.Redis.from_url(server.redis.url)
        assert json.loads(client.lindex("quick", 0))["headers"]["argsrepr"] == repr([run])
        client.flushall()
        with site_of(server) as site:
            for _ in range(2):
                site.broker.send("run", twice, "quick", "dna-conductance")
            with server.worker("--queues", "quick,long"):
                assert [server.wait(each)["state"] for each in (run, twice)] == ["succeeded"] * 2
                assert len(list(server.data_dir.glob(f"outputs/{twice}-*"))) == 1
                endless = server.submit("dna-conductance", **ENDLESS)
                eventually(lambda: server.json("GET", "/status")["queues"][1]["running"])
                command = [sys.executable, "-m", "celery", "-A", "junctura_worker.app", "inspect"]
                shown = subprocess.check_output(
                    [*command, "active", "--json", "--timeout", "3"], env=server.environment
                )
        [job] = [job for jobs in json.loads(shown).values() for job in jobs]
        assert (job["name"], job["args"]) == ("junctura.run.dna-conductance", [endless])


def test_a_job_fails_at_the_time_limit_and_says_so(tmp_path):
    with Server(tmp_path, {"JUNCTURA_QUICK_S": "0.1", "JUNCTURA_LONG_S": "1"}) as server:
        assert (
            "JUNCTURA_LONG_S" in server.wait(server.submit("dna-conductance", **ENDLESS))["error"]
        )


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
