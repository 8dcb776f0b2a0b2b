"""Scores every analysis, with its defaults, on fresh inputs whose truth is known.

python -m benchmarks.accuracy [--sets N] [--seed N]
"""

import argparse
import contextlib
import io
import secrets
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import junctura
from benchmarks.common import load_baselines
from benchmarks.measurements import junctions
from benchmarks.speed import inputs
from harness.scoring import accuracy
from harness.traces.samples import random_instrument
from junctura.traces.cycles.simulator import simulate_cycles
from junctura.traces.noise.simulator import simulate_noise
from junctura.traces.simulator import Molecule, simulate_traces
from junctura.traces.sweeps.simulator import simulate_sweeps

WITH_TUNNELLING, TWO = "a molecule and tunnelling", "two molecules"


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
        "one molecule": [Molecule("first", 1, level, **shape)],
        WITH_TUNNELLING: [Molecule("first", share, level, **shape)],
        TWO: [
            Molecule("first", share, level + 0.8, **shape),
            Molecule("second", 1 - share, level - 0.7, **shape),
        ],
    }
    return simulate_traces(1000, molecules[kind], junction, amplifier, 0.008, seed=seed)


def wrong_share(run, truth, column="kind"):
    """Under the best matching of classes. Hidden plateaus are not scored."""
    clear = (truth["kind"] != "unclear").to_numpy()
    found = run.table["class"].fill_null("").to_numpy()
    return 1 - accuracy(found[clear], truth[column].fill_null("").to_numpy()[clear])


def labels(truth, count):
    return (
        truth["kind"].replace("unclear", None).set(pl.Series(np.arange(len(truth)) >= count), None)
    )


def unlabelled(analysis, kind, column):
    def score(seed, folder):
        made = varied_set(kind, seed)
        return wrong_share(junctura.run(analysis, made.traces), made.truth, column)

    return score


def labelled(analysis, count):
    def score(seed, folder):
        made = varied_set(WITH_TUNNELLING, seed)
        columns = {"kind": labels(made.truth, count)}
        run = junctura.run(analysis, made.traces, columns=columns, column="kind")
        unseen = made.truth.with_columns(
            kind=pl.when(pl.int_range(pl.len()) >= count).then("kind").otherwise(pl.lit("unclear"))
        )
        return wrong_share(run, unseen)

    return score


def applied(seed, folder):
    made = varied_set(WITH_TUNNELLING, seed)
    first, second = made.traces.take(range(500)), made.traces.take(range(500, 1000))
    columns = {"kind": labels(made.truth, 500)[:500]}
    trained = junctura.run("supervised-nn", first, columns=columns, column="kind")
    (folder / "model").write_bytes(trained.result.model)
    return wrong_share(
        junctura.run("apply-network", second, model=folder / "model"), made.truth[500:]
    )


def off_level(analysis, rows, key):
    def score(seed, folder):
        made = varied_set("one molecule", seed)
        level = made.truth["plateau_log_g0"].drop_nans().mean()
        stated = junctura.run(analysis, made.traces).summary[rows]
        return min((abs(each[key] - level) for each in stated), default=np.inf)

    return score


def exponent(seed, folder):
    truth = np.random.default_rng(seed).uniform(1, 2)
    np.save(folder / "a.npy", simulate_noise(1500, truth, pulled=True, seed=seed).conductance_g0)
    run = junctura.run("flicker-noise", folder / "a.npy", read={"sample_rate_hz": 20_000})
    return abs(run.summary["exponent"] - truth)


def level_offset(seed, folder):
    truth = junctions(200)
    table = junctura.run("iv-curves", simulate_sweeps(200, *truth, seed=seed).traces).table
    return (table["level_offset_ev"] / truth[0] - 1).abs().fill_null(np.inf).median()


def snap_back(seed, folder):
    made = simulate_cycles(300, seed=seed)
    np.save(folder / "a.npy", made.conductance_g0)
    table = junctura.run("making-traces", folder / "a.npy", read={"step_nm": made.step_nm}).table
    return (table["snap_back_nm"] - made.truth["snap_back_nm"]).abs().fill_null(np.inf).median()


def log_g(analysis, path, **parameters):
    return junctura.run(analysis, path, **parameters).table["conductance_g0"].log10().to_numpy()


def solved(seed, folder):
    path = inputs.sequences(folder, 5, seed)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        load_baselines().dna(path)
    on_grid = np.log10(np.array(printed.getvalue().split()[1::2], float))
    return np.abs(log_g("dna-conductance", path) - on_grid).max()


def predicted(seed, folder):
    path = inputs.sequences(folder, 300, seed, length=18)
    return np.abs(log_g("dna-predict", path) - log_g("dna-conductance", path)).mean()


def designed(seed, folder):
    pattern = "NNN{}NNN".format("".join(np.random.default_rng(seed).choice(list("ACGT"), 4)))
    every = pl.DataFrame({"strand": [""]})
    for letter in pattern:
        bases = pl.DataFrame({"base": list("ACGT" if letter == "N" else letter)})
        every = every.join(bases, how="cross").select(strand=pl.col("strand") + pl.col("base"))
    every.write_csv(folder / "all.txt", include_header=False)
    best = log_g("dna-design", None, pattern=pattern)[0]
    return abs(log_g("dna-conductance", folder / "all.txt").max() - best)


WRONG, OFF = "Traces in the wrong class", "against the plateaus' true mean, in decades"
# The analysis, what its error is, and how that is found and written.
CASES = [
    (
        "sort",
        f"{WRONG}: a molecule and tunnelling",
        unlabelled("sort", WITH_TUNNELLING, "kind"),
        ".1%",
    ),
    ("sort", "The same: two molecules", unlabelled("sort", TWO, "subclass"), ".1%"),
    ("sort", f"Level {OFF}", off_level("sort", "levels", "log_g0"), ".3f"),
    ("remove-tunnelling", WRONG, unlabelled("remove-tunnelling", WITH_TUNNELLING, "kind"), ".1%"),
    (
        "train-filter",
        "The same, among unseen traces, from 700 labels",
        labelled("train-filter", 700),
        ".1%",
    ),
    ("cluster", f"{WRONG}: two molecules", unlabelled("cluster", TWO, "subclass"), ".1%"),
    (
        "pca-nn",
        f"{WRONG}: a molecule and tunnelling",
        unlabelled("pca-nn", WITH_TUNNELLING, "kind"),
        ".1%",
    ),
    (
        "vector-classification",
        "The same",
        unlabelled("vector-classification", WITH_TUNNELLING, "kind"),
        ".1%",
    ),
    (
        "supervised-nn",
        "The same, among unseen traces, from 200 labels",
        labelled("supervised-nn", 200),
        ".1%",
    ),
    ("apply-network", "The same, with a network of 500 other traces", applied, ".1%"),
    ("histograms", f"Level {OFF}", off_level("histograms", "levels", "log_g0"), ".3f"),
    ("histograms", f"Peak {OFF}", off_level("histograms", "peaks", "center_log_g0"), ".3f"),
    ("flicker-noise", "Exponent, from 1,500 plateaus", exponent, ".3f"),
    ("iv-curves", "Level offset of the median sweep", level_offset, ".1%"),
    ("making-traces", "Snap-back of the median pair, in nm", snap_back, ".3f"),
    (
        "dna-conductance",
        "Against the grid baseline: worst of five 12-mers, in decades",
        solved,
        ".0e",
    ),
    ("dna-predict", "Against the solver: mean over 300 18-mers, in decades", predicted, ".3f"),
    ("dna-design", "Below the true best of 4,096 10-mers, in decades", designed, ".3f"),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", type=int, default=10)
    parser.add_argument("--seed", type=int, default=10_000 + secrets.randbelow(10**6))
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.sets)
    print(f"Seed {options.seed}, {options.sets} sets.\n")
    print(f"| Analysis | Error | Median set | Worst set |\n{'| --- ' * 4}|")
    with tempfile.TemporaryDirectory() as folder:
        for analysis, error, score, form in CASES:
            errors = [score(seed, Path(folder)) for seed in seeds]
            figures = f"{np.median(errors):{form}} | {max(errors):{form}}"
            print(f"| `{analysis}` | {error} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
