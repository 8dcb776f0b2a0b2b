"""Writes the files that every release is given: `python inputs.py FOLDER`.

It runs on release 0.1.0, so it keeps that release's names whatever today's code calls them.
"""

import sys
from pathlib import Path

import numpy as np

from junctura.traces.cycles.simulator import simulate_cycles
from junctura.traces.noise.simulator import simulate_noise
from junctura.traces.simulator import example_traces
from junctura.traces.sweeps.simulator import simulate_sweeps

example, sweeps = example_traces(), simulate_sweeps(12)
np.savez(
    Path(sys.argv[1]) / "inputs.npz",
    pulls=example.conductance_g0[:500],
    kinds=example.truth["kind"][:500].to_numpy().astype(str),
    cycles=simulate_cycles(20).conductance_g0,
    noise=simulate_noise(40, 1.5).conductance_g0,
    sweeps=np.c_[sweeps.bias_v.ravel(), sweeps.current_a.ravel()],
)
