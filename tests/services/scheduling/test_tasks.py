"""Claims, leases and shared chunks, against the database alone."""

import copy
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from junctura.core.chunks import Chunks
from junctura.core.errors import InputError
from junctura.core.progress import no_progress
from junctura.services.accounts import credentials
from junctura.services.runs import submission
from junctura.services.scheduling import chunks, tasks, workers
from junctura.services.scheduling.chunks import HelpEnded, Helper, Leader
from junctura.store.files import FileStore
from junctura.store.tables import Task

SPANS = [slice(start, start + 1) for start in range(6)]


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


def test_a_network_waits_for_the_gpu_only_while_that_worker_lives(site):
    def seen_by(worker, has_gpu):
        return {task.task_id for task in workers.outlook(site, worker, has_gpu).waiting}

    network, on_cpu = submit(site, "dna-train"), submit(site, "dna-train", device="cpu")
    workers.report_alive(site, "gpu", has_gpu=True, jobs=0)
    assert (seen_by("cpu", False), seen_by("gpu", True)) == ({on_cpu}, {network, on_cpu})
    with site.database.writing() as db:
        db.get_one(workers.Worker, "gpu").alive_until = 0
    assert seen_by("cpu", False) == {network, on_cpu}


def test_a_worker_with_another_data_folder_is_refused(site, claim, tmp_path):
    with site.files.new_output(claim.folder):
        tasks.finish(site, claim, tasks.Success({}))
    workers.check_data_folder(site)
    astray = copy.copy(site)
    astray.files = FileStore(tmp_path)
    with pytest.raises(InputError, match="--data-dir"):
        workers.check_data_folder(astray)


def numbered(by, basis=(), before=lambda span: None):
    def compute(span, progress):
        before(span)
        return {"row": np.array([span.start]), "by": np.array([by])}

    return Chunks(SPANS, compute, basis)


def led(chunks):
    merged = list(chunks)
    assert [chunk["row"][0] for chunk in merged] == list(range(len(SPANS)))
    return "".join(chunk["by"][0] for chunk in merged)


def help_with(site, claim, chunks):
    with suppress(HelpEnded, SystemExit):
        list(Helper(site, claim.task_id)(chunks, no_progress))


def test_the_leader_uses_a_helpers_chunks_and_makes_up_for_lost_and_damaged_ones(site, claim):
    def die_in_the_fourth(span):
        if span.start == 3:
            raise SystemExit

    leading = Leader(site, claim)(numbered("L"), no_progress)
    help_with(site, claim, numbered("h", before=die_in_the_fourth))
    [second] = (site.settings.data_dir / "cache/chunks" / claim.task_id).glob("*-1.npz")
    second.write_bytes(second.read_bytes()[:-30])
    assert led(leading) == "hLhLLL"

    tasks.finish(site, claim, tasks.Success({}))
    chunks.discard_finished(site)
    assert not second.parent.exists()


def test_a_helper_that_came_to_another_basis_is_not_used(site, claim):
    leading = Leader(site, claim)(numbered("L", (np.array([1.0]),)), no_progress)
    help_with(site, claim, numbered("h", (np.array([1.0 + 1e-15]),)))
    assert led(leading) == "LLLLLL"


def test_a_second_attempt_keeps_the_first_ones_chunks(site, claim, monkeypatch):
    monkeypatch.setattr(chunks, "_WORTH_KEEPING_S", 0)
    first = Leader(site, claim)(numbered("1"), no_progress)
    next(first), next(first)
    expire(site, claim.task_id)
    again = tasks.claim(site, claim.task_id, "another")
    assert led(Leader(site, again)(numbered("2"), no_progress)) == "112222"
