"""Jobs that make no progress, on the status page."""

import pytest
import sqlalchemy as sql

from harness.service.browser import check_accessibility, chromium, watched_page
from harness.service.people import join
from harness.service.servers import site_of
from harness.traces import samples
from junctura.services.accounts import credentials
from junctura.services.runs import submission
from junctura.services.scheduling import status, tasks, workers
from junctura.store.tables import Task, Worker


def let_time_pass(site, seconds):
    with site.database.writing() as db:
        db.execute(sql.update(Task).values(progressed_at=Task.progressed_at - seconds))
        db.execute(sql.update(Worker).values(alive_until=Worker.alive_until + 600))


def test_status_has_a_problem_while_every_place_is_stuck(site):
    def is_reported():
        workers.report_alive(site, "worker", "long", 3, 2)
        return any("no progress" in problem for problem in status.get(site, owner).problems)

    owner, request = (
        credentials.first_administrator(site),
        submission.RunRequest(analysis="dna-conductance"),
    )
    claims = [
        tasks.claim(site, submission.submit(site, owner, request).id, "worker") for _ in range(2)
    ]
    for claim in claims:
        tasks.renew(site, claim, 0.3, "Solving", None)
    assert not is_reported()
    let_time_pass(site, 100)
    for claim in claims:
        tasks.renew(site, claim, 0.3, "Solving", None)
    assert is_reported()
    tasks.renew(site, claims[0], 0.4, "Solving", None)
    assert not is_reported()
    assert [bool(job.stuck_s) for job in status.get(site, owner).queue.jobs] == [False, True]


@pytest.mark.parametrize("deploy", ["sqlite"], indirect=True)
def test_an_administrator_cancels_a_stuck_reading_without_seeing_its_data(deploy):
    with deploy() as server, site_of(server) as site, server.running("--no-worker"):
        member = join(server)
        dataset = member.dataset({"secret.npy": samples.npy(0, 20)}, name="secret")
        reading, _ = (
            member.json("POST", f"/datasets/{dataset}/readings", json={"preview": preview})
            for preview in (True, False)
        )
        workers.report_alive(site, "worker", "long", 3, 1)
        tasks.renew(site, tasks.claim(site, reading["id"], "worker"), 0, "Reading secret", None)
        let_time_pass(site, 200)
        assert "secret" not in server.http.get("/status").text
        with chromium() as browser, watched_page(browser, server.url) as page:
            page.goto(server.link)
            page.goto(f"{server.url}/#/status")
            page.get_by_text("Every running job").wait_for()
            check_accessibility(page)
            page.get_by_role("row", name="no progress for 3 min").get_by_role("button").click()
            page.get_by_text("0 running, 1 waiting").wait_for()
        assert member.json("GET", f"/readings/{reading['id']}")["state"] == "cancelled"
