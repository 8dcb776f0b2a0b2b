"""Claims and leases, against the database alone."""

import copy
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from junctura.core.errors import InputError
from junctura.services.accounts import credentials
from junctura.services.runs import submission
from junctura.services.scheduling import tasks, workers
from junctura.store.files import FileStore
from junctura.store.tables import Task


def submit(site, analysis="dna-conductance", **parameters):
    request = submission.RunRequest(analysis=analysis, parameters=parameters)
    return submission.submit(site, credentials.first_administrator(site), request).id


def view(site, run):
    return submission.get(site, credentials.first_administrator(site), run)


def expire(site, run):
    with site.database.writing() as db:
        db.get_one(Task, run).lease_until = 0
    return tasks.release_expired(site, still_held=[])


@pytest.fixture
def claim(site):
    claimed = tasks.claim(site, submit(site), "worker")
    yield claimed
    submission.cancel(site, credentials.first_administrator(site), claimed.task_id)


def test_each_task_is_claimed_once(site):
    submitted = [submit(site) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        tried = pool.map(lambda run: tasks.claim(site, run, "worker"), sorted(submitted * 4))
    claims = list(filter(None, tried))
    assert [claim.task_id for claim in claims] == sorted(submitted)
    for claim in claims:
        tasks.finish(site, claim, tasks.Failure("only a test"))


def test_a_worker_given_up_for_dead_can_no_longer_write(site, claim):
    assert expire(site, claim.task_id) == [claim]
    current = tasks.claim(site, claim.task_id, "another")

    assert not tasks.renew(site, claim, 0.5, "", None)
    tasks.finish(site, claim, tasks.Success({"summary": {"from": "stale"}}))
    tasks.finish(site, current, tasks.Success({"summary": {"from": "current"}}))
    assert view(site, claim.task_id).summary == {"from": "current"}


def test_finishing_twice_keeps_the_result(site, claim):
    with site.files.new_output(claim.folder) as folder:
        (folder / "result").touch()
    for _ in range(2):
        tasks.finish(site, claim, tasks.Success({}))
    assert (folder / "result").exists()


def test_what_a_cancelled_job_of_a_dead_worker_wrote_is_removed(site, claim):
    with site.files.new_output(claim.folder) as folder:
        submission.cancel(site, credentials.first_administrator(site), claim.task_id)
    expire(site, claim.task_id)
    assert (view(site, claim.task_id).state, folder.exists()) == ("cancelled", False)


def test_leases_hold_whatever_the_machines_clocks_say(site, claim, monkeypatch):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now - 3600)
    assert tasks.renew(site, claim, 0.5, "", None)
    monkeypatch.setattr(time, "time", lambda: now + 3600)
    assert tasks.release_expired(site, still_held=[]) == []


def test_a_worker_with_another_data_folder_is_refused(site, claim, tmp_path):
    with site.files.new_output(claim.folder):
        tasks.finish(site, claim, tasks.Success({}))
    workers.check_data_folder(site)
    astray = copy.copy(site)
    astray.files = FileStore(tmp_path)
    with pytest.raises(InputError, match="--data-dir"):
        workers.check_data_folder(astray)
