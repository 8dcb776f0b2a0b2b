import json
from pathlib import Path

import numpy as np
import pytest

import junctura
from harness.reference_data import ROOT
from harness.traces import samples
from junctura.analyses.registry import NAMES, get_analysis
from junctura.core.json_text import json_bytes
from junctura.engine.reference import form_fields, reference_page
from junctura.engine.results import FinishedRun
from junctura.reporting.presentation import sections
from junctura.traces.cycles.simulator import simulate_cycles
from junctura.traces.noise.simulator import simulate_noise
from junctura.traces.sweeps.simulator import simulate_sweeps

# A quick run of each analysis. One that is missing here fails the tests below.
EXAMPLES = {
    "histograms": {},
    "steps": {},
    "pca-nn": {},
    "supervised-nn": {"column": "kind"},
    "apply-network": {"model": "model.safetensors"},
    "vector-classification": {},
    "sort": {},
    "cluster": {},
    "remove-tunnelling": {},
    "train-filter": {"groups": 12, "epochs": 1},
    "compare": {"column": "kind"},
    "select-region": {"from_distance": 0, "to_distance": 1, "from_log_g": -4, "to_log_g": -3},
    "flicker-noise": {},
    "iv-curves": {},
    "making-traces": {},
    "export": {},
    "dna-conductance": {"family": "G(A){1-6}G", "gamma_d_mev": "1, 10"},
    "dna-predict": {"length": 4},
    "dna-train": {"architecture": "nn-4", "lengths": "3-4"},
    "dna-design": {"pattern": "GNNNG"},
}


def example(name):
    if get_analysis(name).takes != "traces":
        return junctura.run(name, **EXAMPLES[name])
    if name == "iv-curves":
        return junctura.run(name, simulate_sweeps(40).traces)
    if name in ("flicker-noise", "making-traces"):
        made = simulate_cycles(40) if name == "making-traces" else simulate_noise(60, 1.5)
        np.save("traces.npy", made.conductance_g0)
        return junctura.run(
            name, "traces.npy", read={"step_nm": 0.004, "sample_rate_hz": 20_000, "unit": "g0"}
        )
    if name == "apply-network":
        Path(EXAMPLES[name]["model"]).write_bytes(example("pca-nn").result.model)
    traces = samples.simulated().traces.take(range(300))
    columns = {"kind": samples.kinds(0, 300).replace("unclear", None)}
    return junctura.run(name, traces, columns=columns, **EXAMPLES[name])


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_result_gives_the_same_table_and_figures(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = example(name)
    fresh = FinishedRun(name, run.parameters, run.result, run.provenance)
    fresh.store(tmp_path)
    stored = FinishedRun.load(tmp_path)

    assert stored.result.table.equals(run.table)
    assert stored.result.summary["headline"]
    for before, after in zip(fresh.figures(), stored.figures(), strict=True):
        assert json_bytes(after.build(after.view())) == json_bytes(before.build(before.view()))
        assert run.figure(after.name).data
    # The server stores parameters as JSON, and the worker reads them back.
    model = get_analysis(name).parameters
    assert model(**run.parameters) == model(**EXAMPLES[name])


@pytest.mark.parametrize("name", NAMES)
def test_every_parameter_has_help_and_takes_its_default_as_typed(name):
    model = get_analysis(name).parameters
    fields = form_fields(model)
    assert all(field.description for field in fields)
    typed = {field.name: field.default_text for field in fields if field.default_text}
    assert model(**typed | EXAMPLES[name]) == model(**EXAMPLES[name])


def test_a_later_releases_result_is_refused(tmp_path):
    (tmp_path / "result.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(junctura.InputError, match="format 99"):
        FinishedRun.load(tmp_path)


def test_a_summary_is_shown_with_its_units():
    summary = {
        "headline": "",
        "traces": 12000,
        "peaks": [{"center_log_g0": -3.51234, "floor_g0": 2e-7}],
    }
    pairs, peaks = sections(summary, "Summary")
    assert pairs.rows == [["Traces", "12,000"]]
    assert peaks.header == ["Center (log G/G₀)", "Floor (G₀)"]
    assert peaks.rows == [["-3.512", "2e-07"]]


def test_the_parameter_reference_is_current():
    assert (ROOT / "docs/parameters.md").read_text("utf-8") == reference_page()
