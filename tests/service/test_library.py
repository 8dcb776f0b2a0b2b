import secrets

import pytest

from harness.traces import samples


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
