"""Uses a released server as a group would, over REST, and records what it then answers."""

import hashlib
import io
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from harness.service import people
from harness.service.servers import Server, eventually

READ = {"step_nm": 0.005}
SPARE_PULLS = slice(480, 500)


@dataclass
class Record:
    token: str
    # Ids, by the names that `fill` gives them.
    datasets: dict = field(default_factory=dict)
    runs: dict = field(default_factory=dict)
    queued_run: str = ""
    trashed: dict = field(default_factory=dict)
    member: str = ""
    instrument_token: str = ""
    # By dataset, what `columns_by_samples` gave.
    columns: dict = field(default_factory=dict)
    # The body of each GET request, by its path.
    answers: dict = field(default_factory=dict)


def fill(folder, environment):
    """Leaves `data`, `backup` and `bundle.zip` in the folder, which holds `inputs.npz`."""
    inputs = dict(np.load(folder / "inputs.npz"))
    server = Server(folder, environment | {"JUNCTURA_WORKER_SLOTS": "1"})
    record = Record(server.token)
    with server.running():
        _add_datasets(server, record, inputs)
        _add_changing_datasets(server, record, inputs["pulls"])
        _add_runs(server, record)
        _add_trash_and_members(server, record)
        for name in ("night", "changing", "cycles", "copies"):
            record.columns[name] = columns_by_samples(server, record.datasets[name])
        # The release never reads this dataset's last state.
        server.upload(record.datasets["changing"], {"0 late.npy": npy(inputs["pulls"][470:480])})
        record.answers = dict(_answers(server))
        bundle = server.http.get(f"/runs/{record.runs['apply-network']}/bundle.zip")
        (folder / "bundle.zip").write_bytes(bundle.raise_for_status().content)
    with server.running("--no-worker"):
        record.queued_run = server.submit("histograms", record.datasets["night"], bins=50)
    server.cli("backup", folder / "backup")
    return record


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def _zip(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def _csv(rows):
    np.savetxt(content := io.BytesIO(), rows, "%.5g", ",")
    return content.getvalue()


def _label(server, dataset, values, column="label"):
    """Gives the path that undoes the last one."""
    labels = f"/readings/{server.reading(dataset)['id']}/labels"
    for trace, value in values.items():
        given = server.json("POST", labels, json={"column": column, "trace": trace, "value": value})
    return f"{labels}/{given['id']}"


def _add_datasets(server, record, inputs):
    pulls, ids = inputs["pulls"], record.datasets
    server.json("PUT", "/profiles/rig", json=READ)
    members = {"one.npy": npy(pulls[200:250]), "two.npy": npy(pulls[250:300])}
    files = {"a.npy": npy(pulls[:200]), "later/b.zip": _zip(members)}
    night = ids["night"] = server.dataset(files, name="night", read={"profile": "rig"})
    server.json("PATCH", f"/datasets/{night}", json={"details": {"molecule": "BDT", "tags": ["é"]}})
    lines = (f"{n},{kind},{n / 100}" for n, kind in enumerate(inputs["kinds"][:300]))
    table = "\n".join(["trace,kind,force_nn", *lines]).replace("unclear", "")
    server.json("PUT", f"/datasets/{night}/columns/notes.csv", content=table)
    _label(server, night, {0: "good", 1: "bad", 2: "bad", 199: "good", 200: "odd", 299: "good"})
    _label(server, night, {1: "good", 2: None})
    server.http.delete(_label(server, night, {0: "undone"})).raise_for_status()
    _label(server, night, {3: "tunnelling", 260: "molecular"}, column="kind")

    ids["second"] = server.dataset({"a.npy": npy(pulls[300:400])}, name="second", read=READ)
    timed = {"step_nm": 0.004, "sample_rate_hz": 20_000, "unit": "g0"}
    for name, read in {"cycles": timed, "noise": timed, "sweeps": {"unit": "ampere"}}.items():
        ids[name] = server.dataset({f"{name}.npy": npy(inputs[name])}, name=name, read=read)
    _label(server, ids["cycles"], {0: "first", 5: "sixth", 6: "seventh"})

    strands = {"strands.txt": b"GGCC\nATAT\nGCGC\nAATT\nGATTACA\n"}
    ids["strands"] = server.dataset(strands, kind="sequences", name="strands")
    batches = "row,batch\n0,x\n1,y\n2,x\n3,y\n4,x\n"
    server.json("PUT", f"/datasets/{ids['strands']}/columns/batches.csv", content=batches)


def _add_changing_datasets(server, record, pulls):
    """Files grow, are saved again, renamed and copied, between one label and the next."""
    files = {"grown.csv": _csv(pulls[400:410]), "old.npy": npy(pulls[420:430])}
    files["saved.npy"] = npy(pulls[430:440])
    changing = record.datasets["changing"] = server.dataset(files, name="changing", read=READ)
    own = f"/datasets/{changing}"
    _label(server, changing, {1: "grown", 12: "renamed", 23: "saved"})
    numbers = "\n".join(["trace,dial", *(f"{n},{100 + n}" for n in range(30))])
    server.json("PUT", f"{own}/columns/dials.csv", content=numbers)
    server.upload(changing, {"grown.csv": _csv(pulls[400:420])})
    server.json("POST", f"{own}/uploads/rename", json={"old": "old.npy", "new": "a/new.npy"})
    server.json("PUT", f"{own}/files/saved.npy?revise=true", content=npy(pulls[430:450]))
    server.json("PATCH", own, json={"read": {"step_nm": 0.006}})
    _label(server, changing, {4: "after renaming", 25: "after growing", 45: "after saving"})
    eventually(lambda: server.json("GET", f"{own}/live")["is_current"])

    files = dict.fromkeys(("a.npy", "copy.npy"), npy(pulls[450:470]))
    copies = record.datasets["copies"] = server.dataset(files, name="copies", read=READ)
    _label(server, copies, {2: "on the first", 27: "on the copy"})


def _add_runs(server, record):
    night, second, strands = (record.datasets[name] for name in ("night", "second", "strands"))

    def run(name, *datasets, **parameters):
        record.runs[name] = server.run(name.split()[0], *datasets, **parameters)["id"]
        return record.runs[name]

    histograms, split = run("histograms", night), run("pca-nn", night, seeds=1)
    shape = {"figure": "plateau-length", "x": [0.3, 0.9], "name": "long"}
    stored = server.json("POST", f"/runs/{histograms}/selections", json=shape)
    names = {"name": "group", "classes": {"A": "first", "B": "second"}}
    server.json("POST", f"/runs/{split}/classes", json=names)
    class_a = [{"column": "class", "run": split, "values": ["A"]}]
    run("histograms of a class", night, where=class_a)
    run("histograms of copies", record.datasets["copies"])
    box = {"from_distance": 0, "to_distance": 1, "from_log_g": -4, "to_log_g": -3}
    run("select-region", night, where=stored["where"], least_samples=30, **box)
    for name in ("sort", "cluster", "vector-classification", "remove-tunnelling"):
        run(name, night)
    learnt = run("supervised-nn", night, column="kind", seeds=1, folds=2, bin_sweep=False)
    run("apply-network", night, model=split, where={"force_nn": "0.5..3"})
    run("apply-network learnt from labels", second, model=learnt)
    run("train-filter wall", night, groups=12)
    trained = run("train-filter", night, column="kind", network="fine-tune", epochs=1)
    run("remove-tunnelling with a model", second, model=trained)
    run("compare", night, second)
    run("compare by a column", night, column="kind", against="group")
    run("flicker-noise", record.datasets["noise"])
    run("iv-curves", record.datasets["sweeps"])
    run("making-traces", record.datasets["cycles"])
    run("export", night, where={"label": "good"})
    run("dna-conductance", strands, where={"batch": "x"})
    run("dna-conductance of a family", family="G(A){1-6}G", gamma_d_mev="1, 10")
    run("dna-predict", strands)
    model = run("dna-train", architecture="nn-4", lengths="3-4", compare_descriptors=False)
    run("dna-predict with a model", length=4, model=model)
    run("dna-design", pattern="GNNNG")


def _add_trash_and_members(server, record):
    dataset = server.dataset({"gone.txt": b"GTGT\nCCAA\n"}, kind="sequences", name="gone")
    record.trashed = {
        "dataset": dataset,
        "its run": server.run("dna-conductance", dataset)["id"],
        "run": server.run("dna-conductance", record.datasets["strands"])["id"],
    }
    for path in (f"/datasets/{dataset}", f"/runs/{record.trashed['run']}"):
        server.http.delete(path).raise_for_status()

    member = people.join(server)
    project = people.new_project(server, "shared", members={member.id: "view"})
    assert people.move(server, f"/datasets/{record.datasets['second']}", project) == 204
    token = server.json("POST", "/tokens", json={"name": "instrument", "upload_to": project})
    record.member, record.instrument_token = member.name, token["secret"]


def columns_by_samples(server, dataset):
    """What a new run is given: each trace's values, by a digest of its samples."""
    both = {"direction": ["breaking", "making"]}
    is_cycled = server.json("GET", f"/datasets/{dataset}")["name"] == "cycles"
    run = server.run("export", dataset, where=both if is_cycled else None, format="npz")
    exported = np.load(io.BytesIO(server.http.get(f"/runs/{run['id']}/files/exported.npz").content))
    listed = server.json("GET", f"/datasets/{dataset}/columns")
    names = {column["name"] for column in listed if not column["run"]}
    # A repeated trace keeps its row, but is not exported.
    rows = [row for row in server.table(run).to_dicts() if row.get("quality") != "duplicate"]
    values = defaultdict(dict)
    traces = zip(exported["conductance_g0"], exported["samples"], strict=True)
    for (padded, length), row in zip(traces, rows, strict=True):
        digest = hashlib.sha256(padded[:length].tobytes()).hexdigest()[:12]
        values[digest] |= {name: row[name] for name in names if row.get(name) is not None}
    return dict(values)


def _answers(server):
    def listed(path):
        return server.json("GET", path)

    paths = ["/profiles", "/trash", "/projects", "/members"]
    for dataset in listed("/datasets"):
        own = f"/datasets/{dataset['id']}"
        paths += [own, f"{own}/columns", f"{own}/files", f"{own}/tree", f"{own}/thumbnail.svg"]
        for file in listed(f"{own}/files") + listed(f"{own}/files?replaced=true"):
            paths.append(f"{own}/files/{file['path']}?sha256={file['sha256']}")
    for run in listed("/runs"):
        own = f"/runs/{run['id']}"
        paths += [own, f"{own}/table.csv", f"{own}/methods", f"{own}/figures"]
        paths += [f"{own}/files/{name}" for name in run["files"]]
        paths += [f"{own}/figures/{figure['name']}" for figure in listed(f"{own}/figures")]
    for path in paths:
        yield path, server.http.get(path).raise_for_status().content
