"""A watched dataset that is moved, unshared or deleted, or loses a file; and a token that ends."""

import hashlib
import io
import logging
import shutil

import numpy as np
import pytest
import sqlalchemy as sql

from harness.service.browser import check_accessibility, chromium, watched_page
from harness.service.people import join, move, new_project
from harness.service.rig import Rig, lines
from harness.service.servers import eventually, site_of
from harness.traces import samples
from junctura import client
from junctura.client import JuncturaError
from junctura.store.tables import Instrument


@pytest.fixture(scope="module")
def people(server):
    return join(server, "owner"), join(server, "student")


@pytest.fixture
def rig(people, tmp_path):
    """The student's instrument has sent a file into a project that the owner shares."""
    owner, student = people
    shared = new_project(owner, "shared", members={student.id: "edit"})
    token = student.json("POST", "/tokens", json={"name": "STM", "upload_to": shared})
    rig = Rig(owner, tmp_path, token["secret"])
    rig.owner, rig.student, rig.shared, rig.token = owner, student, shared, token["id"]
    rig.private = new_project(owner, "private")
    rig.write("a.txt", lines(300))
    rig.wait()
    rig.stored()
    rig.address = f"/datasets/{rig.dataset}"
    return rig


def problems(rig):
    return [i["problem"] for i in rig.owner.json("GET", f"{rig.address}/live")["instruments"]]


def datasets_in(rig, project):
    return [each["id"] for each in rig.owner.json("GET", "/datasets", params={"project": project})]


def test_a_move_warns_and_the_watcher_waits_and_never_makes_the_dataset_again(rig):
    assert problems(rig) == [None]
    for dry_run, staying in ((True, [rig.dataset]), (False, [])):
        body = {"project": rig.private, "dry_run": dry_run}
        [warning] = rig.owner.json("POST", f"{rig.address}/move", json=body)["warnings"]
        assert "“STM”" in warning
        assert datasets_in(rig, rig.shared) == staying
    assert "token for the new one" in problems(rig)[0]

    rig.write("b.txt", lines(300, 1))
    for restart in (lambda: None, rig.restart):
        restart()
        with pytest.raises(JuncturaError, match="has been moved"):
            rig.wait()
    # Release 0.1.0's client makes the dataset again after a 404.
    with pytest.raises(JuncturaError) as refusal:
        rig.network.files(rig.dataset)
    assert refusal.value.status == 403
    shutil.rmtree(rig.state)
    rig.restart()
    with pytest.raises(JuncturaError, match="not made again"):
        rig.wait()
    assert datasets_in(rig, rig.shared) == []

    assert move(rig.owner, rig.address, rig.shared) == 204
    rig.wait()
    assert rig.stored() == rig.local()
    assert problems(rig) == [None]


def test_a_watcher_that_starts_without_access_says_so_and_goes_on_later(rig, monkeypatch, caplog):
    def pause(seconds):
        pauses.append(seconds)
        rig.now += 6
        if len(pauses) == 3:
            move(rig.owner, rig.address, rig.shared)
        if len(pauses) == 5:
            raise KeyboardInterrupt

    pauses = []
    move(rig.owner, rig.address, rig.private)
    rig.write("b.txt", lines(300, 1))
    rig.restart()
    caplog.set_level(logging.INFO, "junctura.client")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(client.time, "sleep", pause)
        rig.watcher.watch()
    assert caplog.text.count("Nothing is being sent. The dataset has been moved") == 1
    assert "Sending again" in caplog.text
    assert rig.stored() == rig.local()
    [stopped] = rig.owner.json("GET", f"{rig.address}/live")["instruments"]
    assert not stopped["is_watching"]


def test_a_token_for_the_new_project_takes_over_and_sends_only_what_is_new(rig):
    move(rig.owner, rig.address, rig.private)
    rig.owner.json("PATCH", rig.address, json={"name": f"{rig.name}, renamed"})
    token = rig.owner.json("POST", "/tokens", json={"name": "new", "upload_to": rig.private})
    rig.network = type(rig.network)(rig.server.url, token["secret"])
    rig.write("b.txt", new := lines(300, 1))
    rig.restart()
    rig.wait()
    assert (rig.stored(), rig.network.sent_bytes) == (rig.local(), len(new))
    assert problems(rig) == [None]


@pytest.mark.parametrize("is_erased", [False, True])
@pytest.mark.parametrize("was_moved", [False, True])
def test_a_deleted_dataset_is_made_again_unless_it_had_been_moved(rig, was_moved, is_erased):
    if was_moved:
        move(rig.owner, rig.address, rig.private)
    rig.owner.http.delete(rig.address).raise_for_status()
    if is_erased:
        rig.owner.http.delete(f"/trash/{rig.dataset}").raise_for_status()
    with pytest.raises(JuncturaError, match="has been moved" if was_moved else "it was deleted"):
        rig.wait(61)
    rig.restart()
    if was_moved:
        with pytest.raises(JuncturaError, match="has been moved"):
            rig.wait()
        assert datasets_in(rig, rig.shared) == []
    else:
        rig.wait()
        assert rig.stored() == rig.local()


def test_a_dataset_moved_before_the_server_knew_its_instrument_is_not_made_again(rig):
    with site_of(rig.server) as site, site.database.writing() as db:
        db.execute(sql.delete(Instrument).filter_by(target_id=rig.dataset))
    assert move(rig.owner, rig.address, rig.private) == 204
    rig.restart()
    with pytest.raises(JuncturaError, match="does not reach"):
        rig.wait()
    assert datasets_in(rig, rig.shared) == []


def test_every_other_stall_shows_on_both_sides(server, rig):
    def stalls(at_the_pc, on_the_page):
        rig.write("a.txt", lines(10), "ab")
        with pytest.raises(JuncturaError, match=at_the_pc):
            rig.wait(61)
        assert on_the_page in problems(rig)[0]

    def share(role):
        body = {"members": {rig.student.id: role}}
        return rig.owner.json("PATCH", f"/projects/{rig.shared}", json=body)["warnings"]

    assert "“STM”" in share("view")[0]
    stalls("may no longer edit", "may not edit")
    assert share("edit") == []
    server.json("PATCH", f"/members/{rig.student.id}", json={"disabled": True})
    try:
        stalls("member is disabled", "is disabled")
    finally:
        server.json("PATCH", f"/members/{rig.student.id}", json={"disabled": False})
    rig.wait()
    assert (rig.stored(), problems(rig)) == (rig.local(), [None])

    with site_of(server) as site, site.database.writing() as db:
        own = sql.update(Instrument).filter_by(target_id=rig.dataset)
        db.execute(own.values(seen_at=Instrument.seen_at - 600))
    assert "silent" in problems(rig)[0]
    rig.wait(61)
    assert problems(rig) == [None]
    rig.student.http.delete(f"/tokens/{rig.token}").raise_for_status()
    stalls("revoked", "revoked")


def test_a_removed_file_stays_out_holds_up_nothing_and_can_be_put_back(rig, caplog):
    def recording(count):
        np.save(file := io.BytesIO(), np.random.default_rng(0).random(count))
        return file.getvalue()

    rig.write("header.npy", recording(1000))
    rig.write("still.txt", lines(300, 1))
    rig.wait()
    for path in rig.stored():
        rig.owner.http.delete(f"{rig.address}/files/{path}").raise_for_status()
    for turn in range(2):
        rig.write("a.txt", lines(10, 2), "ab")
        rig.write("header.npy", recording(2000 + turn))
        rig.write("b.txt", lines(300, 3), "ab")
        rig.wait(0, 6, 400)
        assert rig.stored() == {"b.txt": rig.local()["b.txt"]}
        rig.restart()
    assert "Leaving out a.txt, which was removed" in caplog.text

    # As release 0.1.0's client would send it.
    size = len(lines(300, 1))
    with pytest.raises(JuncturaError, match="was removed"):
        rig.network.send(
            rig.dataset, "still.txt", rig.folder / "still.txt", 0, size, hashlib.sha256()
        )

    rig.wait()
    rig.write("still.txt", lines(300, 4))
    for item in rig.owner.json("GET", "/trash"):
        if item["dataset"] == rig.dataset and "still" not in item["name"]:
            rig.owner.http.post(f"/trash/{item['id']}/restore").raise_for_status()
    rig.wait(0, 6, 6)
    assert rig.stored() == rig.local()
    assert "still.txt was removed from the dataset, but holds new data" in caplog.text


def test_the_live_view_of_a_dataset_whose_last_file_was_removed_is_empty(server):
    dataset = server.dataset({"a.npy": samples.npy(0, 40)}, read=samples.READ)
    eventually(lambda: server.json("GET", f"/datasets/{dataset}/live")["traces"])
    server.http.delete(f"/datasets/{dataset}/files/a.npy").raise_for_status()
    live = server.json("GET", f"/datasets/{dataset}/live")
    assert (live["traces"], live["is_current"], live["error"]) == (0, True, None)


@pytest.mark.parametrize("deploy", ["sqlite"], indirect=True)
def test_the_page_warns_before_a_move_and_shows_the_stall(rig):
    url, asked = rig.server.url, []
    with chromium() as browser, watched_page(browser, url) as page:
        cookies = rig.owner.browser.cookies.items()
        page.context.add_cookies([{"name": n, "value": v, "url": url} for n, v in cookies])
        page.on("dialog", lambda d: (d.accept() if asked else d.dismiss(), asked.append(d.message)))
        page.goto(f"{url}/#/live/{rig.dataset}")
        page.get_by_text("“STM” is watching").wait_for()
        page.get_by_role("button", name="Move…").click()
        page.get_by_label("Move to").select_option(rig.private)
        for project in (rig.shared, rig.private):
            count = len(asked)
            page.get_by_role("button", name="Move", exact=True).click()
            eventually(lambda: page.wait_for_timeout(50) or len(asked) > count)  # noqa: B023
            eventually(lambda: datasets_in(rig, project) == [rig.dataset])  # noqa: B023
        assert "this stops it" in asked[0]
        page.get_by_role("alert").get_by_text("“STM” of student").wait_for()
        check_accessibility(page)
