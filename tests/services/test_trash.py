"""The trash in a group: whose items go, who holds a dataset, and files that were removed."""

import hashlib
import secrets
from types import SimpleNamespace

import pytest

from harness.service.people import instrument, join, move, new_dataset, new_project, status
from harness.traces import samples


@pytest.fixture(scope="module")
def people(server):
    return {role: join(server, role) for role in ("owner", "editor", "viewer")}


@pytest.fixture
def lab(people):
    lab = SimpleNamespace(**people)
    roles = {lab.editor.id: "edit", lab.viewer.id: "view"}
    lab.project = new_project(lab.owner, "thiols", members=roles)
    yield lab
    for member in people.values():
        erase(member, *listed(member))


def strands(lab, name="strands", project=None, member=None):
    files = {"a.txt": b"GGCC\nATAT\n", "b.txt": b"GCGC\n"}
    return new_dataset(member or lab.owner, project or lab.project, files, name, kind="sequences")


def trash(member, path):
    member.http.delete(path).raise_for_status()


def listed(member):
    return {item["id"]: item for item in member.json("GET", "/trash")}


def erase(member, *items):
    return member.json("POST", "/trash/erase", json={"items": items})


def overview(member, dataset, analysis="dna-conductance"):
    started = member.json("POST", f"/datasets/{dataset}/overview", json={"analysis": analysis})
    return member.wait(started["id"])


def paths(member, dataset, **query):
    return [file["path"] for file in member.json("GET", f"/datasets/{dataset}/files", params=query)]


def removed(member, dataset, path):
    """The id in the trash of a file that this removes."""
    trash(member, f"/datasets/{dataset}/files/{path}")
    return next(iter(listed(member)))


def test_emptying_leaves_what_a_colleague_put_there(lab):
    mine, theirs, later = (strands(lab, name) for name in ("mine", "theirs", "later"))
    trash(lab.owner, f"/datasets/{mine}")
    trash(lab.editor, f"/datasets/{theirs}")
    assert [
        (item["name"], item["project_name"], item["trashed_by"], item["is_yours"])
        for item in listed(lab.owner).values()
    ] == [("theirs", "thiols", lab.editor.name, False), ("mine", "thiols", lab.owner.name, True)]
    assert lab.owner.json("DELETE", "/trash")["kept"] == []
    assert list(listed(lab.owner)) == [theirs]

    trash(lab.owner, f"/datasets/{later}")
    erase(lab.viewer, theirs)
    erase(lab.owner)
    assert list(listed(lab.owner)) == [later, theirs]
    erase(lab.owner, theirs, mine)
    assert list(listed(lab.owner)) == [later]


def test_erasing_a_dataset_leaves_a_run_that_a_colleague_trashed_unless_both_are_named(lab):
    dataset = strands(lab)
    own, theirs = (lab.owner.run("dna-conductance", dataset)["id"] for _ in range(2))
    trash(lab.owner, f"/runs/{own}")
    trash(lab.editor, f"/runs/{theirs}")
    trash(lab.owner, f"/datasets/{dataset}")
    [kept] = lab.owner.json("DELETE", f"/trash/{dataset}")["kept"]
    assert set(kept["needed_by"]) == {own, theirs} < set(listed(lab.owner))
    erase(lab.owner, theirs)
    assert lab.owner.json("DELETE", f"/trash/{dataset}")["kept"] == []
    assert listed(lab.owner) == {}


def test_a_viewers_overview_belongs_to_the_dataset(lab):
    dataset = strands(lab)
    made = overview(lab.viewer, dataset)
    assert (made["state"], made["project"]) == ("succeeded", lab.project)
    assert overview(lab.owner, dataset)["id"] == made["id"]
    trash(lab.owner, f"/datasets/{dataset}")
    assert lab.owner.json("DELETE", f"/trash/{dataset}")["kept"] == []
    assert status(lab.viewer, "GET", f"/runs/{made['id']}") == 404


def test_a_colleagues_run_holds_a_dataset_whole_until_they_let_go_even_once_unshared(lab):
    dataset = strands(lab, "unpublished")
    own = lab.owner.run("dna-conductance", dataset)["id"]
    theirs = lab.viewer.run("dna-conductance", dataset)["id"]
    trash(lab.owner, f"/datasets/{dataset}")
    holder = {"member": lab.viewer.name, "runs": 1, "visible_runs": []}
    assert listed(lab.owner)[dataset]["held_by"] == [holder]
    for path in (f"/trash/{dataset}", "/trash"):
        emptied = lab.owner.json("DELETE", path)
        assert (emptied["freed_bytes"], emptied["kept"][0]["held_by"]) == (0, [holder])
    lab.owner.http.post(f"/trash/{dataset}/restore").raise_for_status()
    assert status(lab.owner, "GET", f"/runs/{own}/table.csv") == 200

    trash(lab.owner, f"/datasets/{dataset}")
    lab.owner.json("PATCH", f"/projects/{lab.project}", json={"members": {}})
    assert status(lab.viewer, "GET", f"/runs/{theirs}") == 404
    assert status(lab.owner, "DELETE", f"/runs/{theirs}") == 404
    assert [run["id"] for run in lab.viewer.json("GET", "/stranded-runs")] == [theirs]
    trash(lab.viewer, f"/runs/{theirs}")
    assert "unpublished" not in listed(lab.viewer)[theirs]["name"]
    assert lab.viewer.json("DELETE", "/trash")["kept"] == []
    assert lab.owner.json("DELETE", "/trash")["kept"] == []


def test_a_run_that_its_starter_can_no_longer_reach_is_left_to_its_projects_owner(lab):
    private = strands(lab, "private", new_project(lab.editor), lab.editor)
    both = lab.editor.run("dna-conductance", strands(lab), private)["id"]
    assert status(lab.owner, "DELETE", f"/runs/{both}") == 404
    lab.owner.json("PATCH", f"/projects/{lab.project}", json={"members": {}})
    trash(lab.editor, f"/datasets/{private}")
    assert [each["member"] for each in listed(lab.editor)[private]["held_by"]] == [lab.owner.name]
    trash(lab.owner, f"/runs/{both}")
    lab.owner.json("DELETE", "/trash")
    assert lab.editor.json("DELETE", "/trash")["kept"] == []


def test_a_removed_file_leaves_new_runs_and_comes_back_with_its_labels(lab):
    files = {"a.npy": samples.npy(0, 30), "day 2/b.npy": samples.npy(30, 50)}
    owner, dataset = lab.owner, new_dataset(lab.owner, lab.project, files, read=samples.READ)
    before = owner.run("histograms", dataset)
    label = {"trace": 45, "value": "good"}
    owner.json("POST", f"/readings/{before['datasets'][0]['reading']}/labels", json=label)
    bundle_bytes = len(owner.http.get(f"/runs/{before['id']}/bundle.zip").content)

    item = removed(lab.editor, dataset, "day 2/b.npy")
    assert listed(owner)[item].items() >= {"kind": "file", "dataset": dataset}.items()
    assert paths(owner, dataset) == ["a.npy"]
    assert status(owner, "GET", f"/datasets/{dataset}/files/day 2/b.npy") == 404
    assert status(owner, "DELETE", f"/datasets/{dataset}/files/day 2/b.npy") == 404
    assert owner.run("histograms", dataset)["summary"]["traces"] == 30
    assert owner.json("GET", f"/datasets/{dataset}").items() >= {"files": 1, "rows": 30}.items()

    [kept] = owner.json("DELETE", f"/trash/{item}")["kept"]
    assert kept["held_by"][0]["visible_runs"] == [before["id"]]
    assert len(owner.http.get(f"/runs/{before['id']}/bundle.zip").content) == bundle_bytes

    owner.http.post(f"/trash/{item}/restore").raise_for_status()
    assert (listed(owner), paths(owner, dataset, removed=True)) == ({}, [])
    labelled = owner.run("histograms", dataset, where={"label": "good"})
    assert owner.table(labelled)["trace"].to_list() == [45]


def test_erasing_a_file_frees_all_its_versions_and_only_its_name_stays(lab, server):
    dataset = strands(lab)
    first, second = (f">{secrets.token_hex(8)}\n{bases}\n".encode() for bases in ("GG", "CC"))
    lab.owner.upload(dataset, {"c.fa": first, "c.fa?revise=true": second})
    rename = {"old": "c.fa", "new": "d.fa"}
    lab.owner.json("POST", f"/datasets/{dataset}/uploads/rename", json=rename)
    shown = overview(lab.viewer, dataset)
    lab.owner.http.post(f"/trash/{removed(lab.owner, dataset, 'd.fa')}/restore")
    item = removed(lab.owner, dataset, "d.fa")
    since = lab.owner.run("dna-conductance", dataset)

    assert listed(lab.owner)[item]["runs"] == 1
    assert lab.owner.json("DELETE", "/trash")["kept"] == []
    sums = [hashlib.sha256(content).hexdigest() for content in (first, second)]
    assert [blob for blob in server.data_dir.glob("uploads/*/*") if blob.name in sums] == []
    assert status(lab.owner, "GET", f"/datasets/{dataset}/files/c.fa?sha256={sums[0]}") == 404
    assert status(lab.owner, "GET", f"/readings/{shown['datasets'][0]['reading']}") == 404
    assert status(lab.owner, "GET", f"/runs/{since['id']}/bundle.zip") == 200
    assert (listed(lab.owner), paths(lab.owner, dataset, replaced=True)) == ({}, [])
    assert paths(instrument(lab.owner, lab.project), dataset, removed=True) == ["d.fa"]


def test_a_new_file_may_take_a_removed_ones_path_and_is_not_erased_with_it(lab):
    dataset = strands(lab)
    item = removed(lab.owner, dataset, "b.txt")
    lab.owner.upload(dataset, {"b.txt": b"TTTT\nAAAC\n"})
    assert status(lab.owner, "POST", f"/trash/{item}/restore") == 409
    assert lab.owner.table(lab.owner.run("dna-conductance", dataset)).height == 4
    assert erase(lab.owner, item)["kept"] == []
    assert lab.owner.http.get(f"/datasets/{dataset}/files/b.txt").content == b"TTTT\nAAAC\n"


def test_removed_files_go_where_their_dataset_goes(lab):
    dataset = strands(lab)
    items = {removed(lab.editor, dataset, path) for path in ("a.txt", "b.txt")}
    assert "has no files" in lab.owner.http.post(f"/datasets/{dataset}/readings", json={}).text
    assert move(lab.owner, f"/datasets/{dataset}", new_project(lab.owner)) == 204
    assert listed(lab.editor) == {}
    trash(lab.owner, f"/datasets/{dataset}")
    assert list(listed(lab.owner)) == [dataset]
    lab.owner.http.post(f"/trash/{dataset}/restore").raise_for_status()
    assert set(listed(lab.owner)) == items
