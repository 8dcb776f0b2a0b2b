import hashlib
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from harness.service.servers import eventually
from harness.traces import samples


def test_a_file_is_kept_byte_for_byte_and_may_grow_but_not_change(server):
    dataset = server.dataset({"day 1/a.txt": b"GGG\n"}, "sequences")
    address = f"/datasets/{dataset}/files/day 1/a.txt"
    server.upload(dataset, {"day 1/a.txt": b"GGG\n"})
    assert server.http.put(address, content=b"AAA\nCCC\n").status_code == 409

    server.upload(dataset, {"day 1/a.txt": b"GGG\nCCA\n"})
    # A late repeat of the shorter upload takes nothing back.
    server.upload(dataset, {"day 1/a.txt": b"GGG\n"})
    assert server.http.get(address).content == b"GGG\nCCA\n"
    assert server.json("GET", f"/datasets/{dataset}/files") == [
        {
            "path": "day 1/a.txt",
            "size_bytes": 8,
            "sha256": hashlib.sha256(b"GGG\nCCA\n").hexdigest(),
        }
    ]


def test_simultaneous_uploads_all_arrive_in_natural_order(server):
    dataset = server.dataset({}, "sequences")
    names = [f"s{number}.txt" for number in range(30)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: server.upload(dataset, {name: b"GAG\n"}), names * 2))
    assert [file["path"] for file in server.json("GET", f"/datasets/{dataset}/files")] == names


@pytest.mark.parametrize("path", ["a/%2E%2E/b", "/root", "a%00b", "a/", "x" * 1001])
def test_a_path_must_be_a_plain_relative_one(server, path):
    dataset = server.dataset({})
    assert server.http.put(f"/datasets/{dataset}/files/{path}", content=b"1").status_code == 422


def test_an_oversized_or_interrupted_upload_leaves_nothing(server):
    dataset = server.dataset({})
    endless = (b"0" * 2**20 for _ in range(21))
    assert server.http.put(f"/datasets/{dataset}/files/big", content=endless).status_code == 413

    incoming = server.data_dir / "incoming"
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(
            f"PUT /api/v1/datasets/{dataset}/files/half HTTP/1.1\r\nHost: 127.0.0.1\r\n"
            f"Authorization: Bearer {server.token}\r\nContent-Length: 100\r\n\r\nhalf".encode()
        )
        eventually(lambda: any(incoming.glob("?" * 24)))
    eventually(lambda: not any(incoming.glob("?" * 24)))
    assert server.json("GET", f"/datasets/{dataset}/files") == []


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"name": "x", "read": {"stepnm": 1}}, "step_nm"),
        ({"name": "x", "read": {"step_nm": -1}}, "step_nm"),
        ({"name": "x", "read": {"profile": "nowhere"}}, "nowhere"),
        ({"name": "x", "kind": "sequences", "read": {"unit": "g0"}}, "unit"),
        ({"name": "a\0b"}, "name"),
        ({"name": "x", "kind": "pictures"}, "kind"),
    ],
)
def test_a_bad_dataset_is_refused_by_name(server, body, named):
    response = server.http.post("/datasets", json=body)
    assert response.status_code == 422
    assert named in response.json()["detail"]


def test_later_files_extend_the_dataset_without_reading_the_first_again(server):
    dataset = server.dataset({"2.npy": samples.npy(0, 60)}, read=samples.READ | {"unit": "g0"})
    before = server.run("histograms", dataset)
    server.upload(dataset, {"10.npy": samples.npy(60, 80)})
    after = server.run("histograms", dataset)
    [segment] = (server.data_dir / "outputs").glob(f"{after['datasets'][0]['reading']}-*")
    assert pl.read_parquet(segment / "rows.parquet", glob=False).height == 20

    files = {"2.npy": samples.npy(0, 60), "10.npy": samples.npy(60, 80)}
    at_once = server.run("histograms", server.dataset(files, read=samples.READ | {"unit": "g0"}))
    assert server.table(after).equals(server.table(at_once))
    assert server.table(before).height == 60


def test_labels_follow_their_traces_when_a_file_arrives_out_of_order(server):
    dataset = server.dataset({"b.npy": samples.npy(0, 30)}, read=samples.READ)
    labels = "trace,mark\n3,odd\n17,odd\n20,fine\n"
    server.json("PUT", f"/datasets/{dataset}/columns/marks.csv", content=labels)
    server.upload(dataset, {"a.npy": samples.npy(30, 40)})

    run = server.run("histograms", dataset, where={"mark": "odd"})
    assert server.table(run).select("trace", "file", "position").rows() == [
        (13, "b.npy", 3),
        (27, "b.npy", 17),
    ]
    assert any("10 traces are newer" in note for note in run["summary"]["notes"])


def test_columns_have_versions_and_a_wrong_count_is_refused(server):
    dataset = server.dataset({"a.npy": samples.npy(0, 4)}, read=samples.READ)
    address = f"/datasets/{dataset}/columns/Labels.txt"
    assert server.http.put(address, content="0\n1\n1\n").status_code == 422
    server.json("PUT", address, content="0\n1\n1\n0\n")
    first = server.submit("histograms", dataset, where={"label": 1})
    server.json("PUT", address, content="1\n0\n0\n0\n")

    [column] = [c for c in server.json("GET", f"/datasets/{dataset}/columns") if not c["run"]]
    assert (column["name"], column["version"]) == ("label", 2)
    assert server.table(server.wait(first))["trace"].to_list() == [1, 2]
    assert server.table(server.run("histograms", dataset, where={"label": 1})).height == 1


def test_a_preview_asks_for_what_is_missing_and_a_profile_supplies_it(server):
    # 1 G0 at 0.1 V is 7.748 µA, which this amplifier turns into 7.748 V.
    dataset = server.dataset({"volts.npy": samples.npy(0, 300, 7.748)}, read={"unit": "volt"})
    asking = server.reading(dataset, preview=True)
    assert asking["state"] == "failed"
    assert {"bias_v", "gain_a_per_v"} <= set(asking["missing_options"])

    amplifier = {"unit": "volt", "bias_v": 0.1, "gain_a_per_v": 1e-6}
    server.json("PUT", "/profiles/Rig 2", json=amplifier)
    preview = server.reading(dataset, preview=True, read={"profile": "rig 2"})
    assert 0 < preview["rows"] < 300
    assert server.json("GET", f"/readings/{preview['id']}/figures/histogram-1d")["data"]

    changed = server.json("PATCH", f"/datasets/{dataset}", json={"read": {"profile": "Rig 2"}})
    assert changed["read"] == amplifier
    peaks = server.run("histograms", dataset)["summary"]["peaks"]
    assert min(abs(peak["center_log_g0"]) for peak in peaks) < 0.05
    assert "rig 2: unit=volt" in server.cli("profile", "list").stdout


def test_details_are_kept_and_searched_in_any_letter_case(server):
    word = secrets.token_hex(4)
    details = {"molecule": "Éthanedithiol", "bias_v": 0.1, "date": "2026-03-04", "tags": [word]}
    made = server.json("POST", "/datasets", json={"name": "Night 100%", "details": details})
    assert made["details"].items() >= details.items()

    def found(**query):
        return [dataset["id"] for dataset in server.json("GET", "/datasets", params=query)]

    assert found(search=f"éTHANE 2026-03 {word} 100%") == [made["id"]]
    assert found(search=f"{word} mesitylene") == found(search=word, name="Night") == []
    server.json("PATCH", f"/datasets/{made['id']}", json={"name": "Renamed"})
    assert found(search=word, name="Renamed", project=made["project"]) == [made["id"]]


@pytest.mark.parametrize("details", [{"date": "soon"}, {"notes": "\0"}, {"tags": ["t"] * 31}])
def test_bad_details_are_refused(server, details):
    assert server.http.post("/datasets", json={"name": "n", "details": details}).status_code == 422


def test_the_overview_is_made_once_for_each_state_of_the_files(server):
    dataset = server.dataset({"1.npy": samples.npy(0, 60)}, read=samples.READ)

    def overview(**request):
        return server.json("POST", f"/datasets/{dataset}/overview", json=request)

    bare = server.http.get(f"/datasets/{dataset}/thumbnail.svg").text
    server.run("histograms", dataset, where={"trace": "0..29"})
    server.run("histograms", dataset, log_g_min=-4)
    assert overview(start=False) is None
    first = server.wait(overview()["id"])
    assert (first["summary"]["traces"], overview()["id"]) == (60, first["id"])
    assert server.http.get(f"/datasets/{dataset}/thumbnail.svg").text.count("V") > 20 * bare.count(
        "V"
    )

    server.upload(dataset, {"2.npy": samples.npy(60, 90)})
    assert server.wait(overview()["id"])["summary"]["traces"] == 90
    assert server.json("GET", f"/datasets/{dataset}")["rows"] == 90
