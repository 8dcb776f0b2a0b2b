import json
import subprocess
import sys

import polars as pl
import pytest
from typer.testing import CliRunner

from harness.traces import samples
from junctura.cli.main import app


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JUNCTURA_DATA_DIR", str(tmp_path / "data"))
    (tmp_path / "night").mkdir()
    (tmp_path / "night/2.npy").write_bytes(samples.npy(0, 100))
    (tmp_path / "night/10.npy").write_bytes(samples.npy(100, 150))
    return tmp_path


def junctura(line, exit_code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def test_a_run_writes_its_record_table_and_report(folder):
    junctura("run histograms night --out out --read step_nm=0.005")
    record = json.loads((folder / "out/result.json").read_bytes())
    assert record["analysis"] == "histograms"
    assert record["summary"]["samples"] == samples.simulated().traces.lengths[:150].sum()
    [given] = record["provenance"]["inputs"]
    assert given["read"] == {"step_nm": 0.005}
    assert [(f["path"], len(f["sha256"])) for f in given["files"]] == [
        ("2.npy", 64),
        ("10.npy", 64),
    ]

    table = pl.read_csv("out/table.csv")
    assert table["trace"].to_list() == list(range(150))
    assert table["file"].to_list() == ["2.npy"] * 100 + ["10.npy"] * 50
    assert record["summary"]["headline"] in (folder / "out/report.html").read_text("utf-8")


def test_one_runs_class_selects_for_the_next():
    junctura("run pca-nn night --out first --set component=1")
    first = pl.read_csv("first/table.csv")
    name = first["class"][0]
    junctura(f"run histograms night --out second --columns first/table.csv --where class={name}")
    assert pl.read_csv("second/table.csv")["trace"].equals(first.filter(**{"class": name})["trace"])


def test_the_recorded_parameters_repeat_the_run(folder):
    import junctura as library

    junctura("run pca-nn night --out out --set seed=5")
    parameters = json.loads((folder / "out/result.json").read_bytes())["parameters"]
    library.run("pca-nn", "night", **parameters).save("again")
    assert (folder / "again/table.csv").read_bytes() == (folder / "out/table.csv").read_bytes()


def test_results_saved_among_the_input_are_not_read_next_time(folder):
    (folder / "dna").mkdir()
    (folder / "dna/list.txt").write_text("GGG\nGAG\n")
    for _ in range(2):
        junctura("run dna-conductance dna --out dna/out")
        assert pl.read_csv("dna/out/table.csv")["sequence"].to_list() == ["GGG", "GAG"]


def test_a_users_own_file_is_never_overwritten(folder):
    (folder / "table.csv").write_text("mine")
    assert "table.csv" in junctura("run histograms night --out .", exit_code=2).stderr
    assert (folder / "table.csv").read_text() == "mine"


def test_only_a_runs_own_files_are_replaced_and_its_export_is_never_lost_unsaid(folder):
    junctura("run export night --out night/good --where trace=..9 --set format=npz")
    assert "Left out good/exported.npz" in junctura("run histograms night --out a").stdout
    junctura("run histograms night/good --out b")
    assert [pl.read_csv(f"{out}/table.csv").height for out in "ab"] == [150, 10]

    (folder / "night/good/exported.xlsx").write_text("mine")
    junctura("run histograms night/2.npy --out night/good")
    assert [file.name for file in folder.glob("night/good/exported.*")] == ["exported.xlsx"]


def test_a_profile_supplies_read_options_and_others_override_it(folder):
    junctura("profile save stm --read step_nm=0.01 --read unit=g0")
    junctura("run histograms night --out out --read profile=STM --read step_nm=0.005")
    [given] = json.loads((folder / "out/result.json").read_bytes())["provenance"]["inputs"]
    assert given["read"] == {"unit": "g0", "step_nm": 0.005}
    junctura("profile delete stm")
    junctura("run histograms night --out out --read profile=stm", exit_code=2)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("histogram night", "histograms"),
        ("histograms", "needs traces"),
        ("histograms day", "day"),
        ("histograms night night/2.npy", "twice"),
        ("histograms night --set bins", "KEY=VALUE"),
        ("histograms night --set bins=many", "bins"),
        ("histograms night --read step=1", "step_nm"),
        ("histograms night --where class=1", "no column"),
        ("histograms night --where file=3.npy", "2.npy"),
        ("histograms night --where trace=1 --where trace=999", "999"),
        ("histograms night --where trace=1,500", "1,500"),
        ("histograms night --columns none.csv", "none.csv"),
        ("pca-nn night --where trace=0..20", "ten|10"),
        ("dna-conductance night", "2.npy"),
    ],
)
def test_a_refusal_exits_with_2_says_why_and_writes_nothing(folder, arguments, named):
    message = junctura(f"run {arguments} --out out", exit_code=2).stderr
    assert any(word in message for word in named.split("|"))
    assert not (folder / "out").exists()


def test_analyses_describe_themselves():
    assert "pca-nn" in junctura("analyses").stdout
    assert "component = auto" in junctura("analyses pca-nn").stdout
    assert "step_nm" in junctura("analyses read").stdout


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        (
            "from junctura.cli.main import app\n"
            "app('run histograms night --out out'.split(), standalone_mode=False)",
            {"sqlalchemy", "celery", "torch", "fastapi"},
        ),
        (
            "import junctura.api.app\nfrom junctura.analyses import registry\n"
            "[registry.get_analysis(name) for name in registry.NAMES]",
            {"torch", "numba", "scipy", "sklearn"},
        ),
    ],
)
def test_nothing_heavy_is_imported_without_need(code, unwanted):
    command = [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not unwanted & set(loaded)
