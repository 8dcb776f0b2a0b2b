"""The figures of docs/pca-nn.md."""

from itertools import product

import numpy as np
import polars as pl

import junctura
from benchmarks.common import SHARED
from junctura.traces.simulator import Amplifier, Molecule, simulate_traces
from junctura.traces.traceset import TraceSet
from tests.pca_nn.scoring import accuracy, molecular_accuracy
from tests.samples import random_instrument

SETS = 40


def synthetic(name, **read):
    folder = SHARED / "traces/synthetic"
    truth = pl.read_csv(folder / f"{name}.truth.csv").fill_null("")
    return junctura.read_traces(folder / f"{name}.npz", **read).traces, truth


def report(task, traces, score, seeds=3):
    runs = [junctura.run("pca-nn", traces, seed=seed) for seed in range(seeds)]
    scores, published = list(map(score, runs)), junctura.run("pca-nn", traces, refine=False)
    print(
        f"{task}: {min(scores):.1%} to {max(scores):.1%}, {runs[0].summary['structure']}; "
        f"with refine=false {score(published):.1%}"
    )


def molecular(task, traces, truth):
    report(task, traces, lambda run: molecular_accuracy(run, truth))


def subclass(task, traces, truth, name):
    rows = (truth["kind"] == "molecular").to_numpy()
    named = (truth["subclass"] == name).to_numpy()[rows]
    report(task, traces.take(rows), lambda run: accuracy(run, named))


def reference_sets():
    molecular("cryo", *synthetic("cryo", step_nm=0.005))
    molecular("cryo, no distance axis", *synthetic("cryo"))
    subclass("cryo, which start", *synthetic("cryo", step_nm=0.005), "high_start")
    subclass("room-force, which rupture", *synthetic("room-force", step_nm=0.005), "high_rupture")
    traces, truth = synthetic("three-molecules", step_nm=0.008)
    for name in ("short", "medium", "long"):
        rows = (truth["molecule"] == name).to_numpy()
        molecular(f"three-molecules, {name}", traces.take(rows), truth.filter(rows))
    molecular("low-yield", *synthetic("low-yield", step_nm=0.008))


def varied_set(kind, seed):
    """1,000 traces of a random molecule, junction and amplifier."""
    random = np.random.default_rng(seed)
    between = random.uniform
    floor, amplifier, junction = random_instrument(random, quietest_log_g0=-8, least_slope=4.5)
    level, share = between(floor + 2.3, -2.6), between(0.15, 0.8)
    shape = {
        "spread_decades": between(0.15, 0.35),
        "length_nm": between(0.6, 1.1),
        "slope_decades_per_nm": between(0, 0.8),
    }
    molecules = {
        "a blank": [],
        "one molecule": [Molecule("first", 1, level, **shape)],
        "a molecule and tunnelling": [Molecule("first", share, level, **shape)],
        "two molecules": [
            Molecule("first", share, level + 0.8, **shape),
            Molecule("second", 1 - share, level - 0.7, **shape),
        ],
    }
    return simulate_traces(1000, molecules[kind], junction, amplifier, 0.008, seed=seed)


def simulated_sets():
    kinds = ("a blank", "one molecule", "a molecule and tunnelling", "two molecules")
    for number, kind in enumerate(kinds):
        found, scores = 0, []
        for seed in range(SETS):
            simulated = varied_set(kind, 1000 * (number + 1) + seed)
            run, truth = junctura.run("pca-nn", simulated.traces), simulated.truth.fill_null("")
            found += run.summary["structure"] == "two groups"
            first, clear = truth["subclass"] == "first", truth["kind"] != "unclear"
            scores.append(accuracy(run, first.to_numpy(), clear.to_numpy()))
        scored = f"; accuracy {np.median(scores):.1%} (median), {min(scores):.1%} (worst)"
        print(f"{kind}: two groups in {found} of {SETS} sets{scored if number >= 2 else ''}")


def amplifier_tails():
    sets = [[], [Molecule(share=1, length_nm=0.8)]]
    tails = [Amplifier(tail_g0=g0, tail_samples=n) for g0 in (1e-4, 3e-4, 1e-3) for n in (60, 250)]
    found = 0
    for seed, (molecules, amplifier, count) in enumerate(product(sets, tails, (100, 400))):
        plain = simulate_traces(800 - count, molecules, seed=seed)
        tailed = simulate_traces(count, molecules, amplifier=amplifier, seed=100 + seed)
        run = junctura.run("pca-nn", TraceSet.join([plain.traces, tailed.traces]))
        found += run.summary["structure"] == "two groups"
    print(f"one population, with a strong tail in some traces: two groups in {found} of 24 sets")


if __name__ == "__main__":
    reference_sets()
    simulated_sets()
    amplifier_tails()
