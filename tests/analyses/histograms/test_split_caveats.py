import numpy as np
import pytest

import junctura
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


def test_headline_says_what_its_shares_leave_out():
    traces = simulate_traces(200, [Molecule(share=0.5, length_nm=0.9)]).traces
    rows = [traces[row].conductance_g0 for row in range(len(traces))]
    cut = [g[: np.argmax(g < 0.5) + 3] if row % 4 == 0 else g for row, g in enumerate(rows)]
    whole, partial = (
        junctura.run("vector-classification", TraceSet.from_arrays(each, 0.005))
        for each in (rows, cut)
    )
    assert "leave out" not in whole.summary["headline"]
    share = partial.table["class"].is_null().mean()
    assert share > 0.2
    assert f"leave out the {share:.0%} that have no vector" in partial.summary["headline"]
