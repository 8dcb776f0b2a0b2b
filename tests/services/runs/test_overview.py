"""The runs that a dataset's page starts unasked."""

from harness.traces import samples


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
