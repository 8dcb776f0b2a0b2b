"""The smallest run of each analysis that reaches its kernels, and those of the readers."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import junctura
from junctura.analyses.registry import get_analysis
from junctura.core.errors import InputError

_TRACES = 200
_READ = {"step_nm": 0.005, "sample_rate_hz": 20_000}
# Others run on their defaults.
_PARAMETERS: dict[str, dict[str, Any]] = {
    "histograms": {"plateau_log_g_min": -5},
    "train-filter": {"groups": 12, "epochs": 1},
    "supervised-nn": {"column": "half"},
    "compare": {"column": "half"},
    "select-region": {"from_distance": 0, "to_distance": 1, "from_log_g": -4, "to_log_g": -3},
    "dna-conductance": {"length": 3, "gamma_d_mev": [0, 1e-4, 10]},
    "dna-predict": {"length": 4},
    "dna-design": {"pattern": "GNNNG"},
}


def run_example(name: str) -> None:
    parameters = _PARAMETERS.get(name, {})
    # An analysis that refuses the example has still been imported.
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        if name == "dna-conductance":
            _solve_by_panels()
        if name == "dna-train":
            _fit_one_network()
        elif name == "iv-curves":
            from junctura.traces.sweeps.simulator import simulate_sweeps

            junctura.run(name, simulate_sweeps(20).traces)
        elif get_analysis(name).takes != "traces":
            junctura.run(name, **parameters)
        else:
            columns = {"trace": range(_TRACES), "half": np.arange(_TRACES) // (_TRACES // 2)}
            file = _write_traces(name, Path(folder))
            junctura.run(name, file, read=_READ, columns=columns, **parameters)


def _solve_by_panels() -> None:
    """The solver's fallback, which no small run needs."""
    from junctura.dna.model import PUBLISHED
    from junctura.dna.solver.verification import solve_by_quadrature

    [hamiltonian] = PUBLISHED.hamiltonians(np.zeros((1, 2), np.uint8))
    solve_by_quadrature(hamiltonian, 0.05, np.array([[0.01, 0.026, 0.0]]))


def _fit_one_network() -> None:
    """Even the smallest whole training takes seconds."""
    from junctura.learning.networks.levenberg_marquardt import fit_shallow_network

    rng = np.random.default_rng(0)
    training, validation = ((rng.random((20, 2)), rng.random(20)) for _ in range(2))
    fit_shallow_network(training, validation, 2, rng)


def _write_traces(name: str, folder: Path) -> Path:
    """Through a file, since a kernel is compiled for the very kind of array that it is given."""
    from junctura.traces.noise.simulator import simulate_noise
    from junctura.traces.simulator import simulate_traces
    from junctura.traces.sweeps.ramps import find_ramps

    if name == "flicker-noise":
        traces = simulate_noise(_TRACES, exponent=1.5, pulled=True).conductance_g0
    else:
        traces = simulate_traces(_TRACES, samples=1000, seed=0).conductance_g0
    if name == "making-traces":
        traces = np.nan_to_num(np.c_[traces[::2], traces[1::2, ::-1]]).ravel()
    if name != "histograms":
        np.save(folder / "traces.npy", traces)
        return folder / "traces.npy"
    find_ramps(np.linspace(0, 1, 100, dtype=np.float32), noise_v=0, reach_v=1)
    np.savetxt(folder / "traces.csv", traces.T, "%.4g", ",")
    # A copy with fixed decimals is found by kernels of its own.
    np.savetxt(
        folder / "copy.csv", np.loadtxt(folder / "traces.csv", delimiter=",")[:, :20], "%.6f", ","
    )
    return folder
