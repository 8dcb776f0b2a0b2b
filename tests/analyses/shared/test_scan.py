import numpy as np
import pytest

import junctura
from harness.traces.molecules import dataset
from harness.traces.scans import scanned, stepped
from junctura.core.notes import Severity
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


@pytest.mark.parametrize(("returning", "severity"), [(1, Severity.METHOD), (40, Severity.CAUTION)])
def test_ending_at_the_floor_is_a_caution_only_if_it_drops_signal(returning, severity):
    floor = (1e-7, 200)
    trace = stepped((2, 5), (1, 10), (1e-3, 60), floor, (1e-3, returning), floor)
    scan = scanned(TraceSet.from_arrays([trace] * 3, 0.01), noise_floor_g0=1e-6)
    [note] = (note for note in scan.notes() if note.kind == "ended_at_floor")
    assert note.severity == severity
    assert "`end_at_floor=false`" in note.text
    assert not any("end_at_floor" in note.text for note in scan.notes(has_end_at_floor=False))


@pytest.mark.parametrize("analysis", ["histograms", "sort", "steps", "remove-tunnelling"])
def test_a_clean_measurement_shows_no_routine_note(analysis):
    run = junctura.run(analysis, dataset("clean", -3, 1))
    routine = {note.text for note in run.result.notes if note.severity == Severity.METHOD}
    assert any(text.startswith("Traces end once") for text in routine)
    assert routine.isdisjoint(run.summary["notes"])
