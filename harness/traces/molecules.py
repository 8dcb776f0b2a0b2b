"""Simulated molecules whose plateaus stand clear of the tunnelling current."""

import junctura
from junctura.local.datasets import Dataset
from junctura.traces.simulator import Amplifier, Junction, Molecule, simulate_traces

QUIET = Amplifier(noise_g0=1e-7)
CLEAR = Junction(snap_back_log_g0=-5, snap_back_spread_decades=0.3, pull_nm=1.1)


def dataset(name, log_g0, seed, count=300, step_nm=0.01, junction=CLEAR, amplifier=QUIET):
    """A blank if `log_g0` is None."""
    molecules = [] if log_g0 is None else [Molecule(log_g0=log_g0, share=0.6, length_nm=0.5)]
    return named(name, simulate_traces(count, molecules, junction, amplifier, step_nm, seed=seed))


def named(name, made):
    return Dataset.from_traces(made.traces, name).with_columns({"kind": made.truth["kind"]})


def difference_in_errors(seed, true_decades=0.3, **settings):
    """How far the measured difference of two levels is from the true one, over its error."""
    pair = [
        dataset(n, -3.2 + true_decades * k, 2 * seed + k, **settings) for k, n in enumerate("ab")
    ]
    [row] = junctura.run("compare", pair).summary["differences"]
    return (row["difference_decades"] - true_decades) / row["stderr_decades"]
