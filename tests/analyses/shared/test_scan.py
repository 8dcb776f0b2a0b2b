import numpy as np
import pytest

import junctura
from harness.traces.scans import scanned
from junctura.traces.simulator import Molecule, simulate_traces
from junctura.traces.traceset import TraceSet


def folders(path, shares):
    for number, share in enumerate(shares):
        molecules = [Molecule(share=share, length_nm=0.9)] if share else []
        traces = simulate_traces(120, molecules, seed=number).traces
        (path / str(number)).mkdir()
        rows = np.full((len(traces), traces.lengths.max()), np.nan, np.float32)
        for row, length in enumerate(traces.lengths):
            rows[row, :length] = traces[row].conductance_g0
        np.save(path / str(number) / "traces.npy", rows)
    return junctura.read_traces(path, step_nm=0.005)


@pytest.mark.parametrize(("shares", "follows"), [((0, 1), True), ((0.5, 0.5), False)])
def test_classes_that_follow_folders_are_noted(tmp_path, shares, follows):
    traces = folders(tmp_path, shares)
    for analysis in ("pca-nn", "vector-classification"):
        notes = " ".join(junctura.run(analysis, traces).summary["notes"])
        assert ("follow the datasets or folders" in notes) == follows


def test_step_length_is_no_feature_of_a_trace():
    sets = [simulate_traces(300, [], step_nm=step).traces for step in (0.004, 0.01)]
    totals = scanned(TraceSet.join(sets)).counts.sum(axis=1)
    assert totals[:300].mean() == pytest.approx(totals[300:].mean(), rel=0.05)
