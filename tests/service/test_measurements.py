import io

import numpy as np
import pytest

from junctura.traces.cycles.simulator import simulate_cycles
from junctura.traces.sweeps.simulator import simulate_sweeps
from junctura.traces.traceset import G0_SIEMENS


def test_sweeps_pulls_and_pushes_share_their_columns(server):
    cycles, levels_ev = simulate_cycles(20, step_nm=0.01), np.tile([0.7, 1.0], 10)
    sweeps, pieces = simulate_sweeps(20, levels_ev), []
    for number, cycle in enumerate(cycles.conductance_g0.reshape(20, -1)):
        pull = np.c_[np.full(len(cycle), 0.1), cycle * 0.1 * G0_SIEMENS]
        pieces += [pull[:300], np.c_[sweeps.bias_v[number], sweeps.current_a[number]], pull[300:]]
    files = {}
    for number, rows in enumerate(np.array_split(np.concatenate(pieces), 6)):
        np.save(buffer := io.BytesIO(), rows)
        files[f"iv_{number}.npy"] = buffer.getvalue()
    dataset = server.dataset(files, read={"unit": "ampere", "step_nm": 0.01})

    table = server.table(server.run("iv-curves", dataset))
    assert table["level_offset_ev"].to_numpy() == pytest.approx(levels_ev, rel=0.05)
    rising = server.run("iv-curves", dataset, where={"sweep_direction": "rising"})
    assert rising["summary"]["sweeps"] == 10
    where = [{"column": "level_offset_ev", "run": rising["id"], "maximum": 0.8}]
    pairs = server.table(server.run("making-traces", dataset, where=where))
    assert pairs.select("trace", "partner_trace").rows() == [(n, n + 2) for n in range(0, 60, 6)]
