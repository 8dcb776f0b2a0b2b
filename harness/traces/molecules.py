"""Simulated molecules whose plateaus stand clear of the tunnelling current."""

import numpy as np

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


HIGH = Molecule("high", 0.6, -2.6, spread_decades=0.15, length_nm=0.6)

LOW = Molecule("low", 0.4, -4.2, spread_decades=0.15, length_nm=0.9)

STEEP = Junction(snap_back_log_g0=-3.5, tunnelling_decades_per_nm=10, curvature_per_nm=0)


def rows_of(simulated):
    return [row[np.isfinite(row)] for row in simulated.conductance_g0]
