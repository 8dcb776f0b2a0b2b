"""The exact DNA solver against the baseline and the reference values; reading sequence files."""

import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from benchmarks.common import SHARED, best_seconds, load_baselines
from junctura.core.sources import find_sources
from junctura.dna.io.sequence_files import read_sequences
from junctura.dna.model import Condition
from junctura.dna.sequences import Sequences
from junctura.dna.solver import solve


def distinct_random(count, length):
    rng = np.random.default_rng(length)
    junctions, _ = Sequences.from_matrix(rng.integers(0, 4, (count, length))).distinct_junctions()
    return junctions


def seconds_each(sequences, condition, repeats=3):
    return best_seconds(partial(solve, sequences, [condition]), repeats) / len(sequences)


def baseline_seconds_each(sequences, folder):
    """With one BLAS thread or all, whichever is faster."""
    path = folder / "baseline.txt"
    path.write_bytes(sequences.lines())
    work, times = partial(load_baselines().dna, path), []
    for threads in (1, None):
        with contextlib.redirect_stdout(io.StringIO()), threadpool_limits(threads):
            times.append(best_seconds(work, 2))
    return min(times) / len(sequences)


def worst_reference_errors():
    reference = pl.read_csv(SHARED / "dna/reference.csv", infer_schema_length=None)
    errors = []
    for (strand,), rows in reference.group_by("sequence"):
        solution = solve([strand], [Condition(*row) for row in rows[:, 1:4].rows()])
        found = [10**solution.log10_g, 10**solution.log10_g_voltage, solution.seebeck_kb_per_e]
        errors.append(abs(np.vstack(found).T / rows[:, 4:].to_numpy() - 1))
    return len(reference), np.vstack(errors).max(axis=0)


def time_reading(folder):
    strands = Sequences.from_matrix(np.random.default_rng(0).integers(0, 4, (10**6, 18))).strings()
    for layout, line in (("plain lines", "{1}\n"), ("CSV", "s{},{}\n"), ("FASTA", ">s{}\n{}\n")):
        path = folder / "million.txt"
        path.write_text("".join(line.format(*numbered) for numbered in enumerate(strands)))
        seconds = best_seconds(partial(read_sequences, find_sources([path])))
        print(f"Reading a million 18-mers, {layout}: {seconds:.2f} s")


def main(folder):
    count, (both, voltage, seebeck) = worst_reference_errors()
    print(
        f"Largest relative error over {count} reference rows: "
        f"{max(both, voltage):.0e} in G, {seebeck:.0e} in Seebeck"
    )
    for length, count in ((7, 10_000), (18, 2_000)):
        sequences = distinct_random(count, length)
        ours = seconds_each(sequences, Condition())
        theirs = baseline_seconds_each(sequences.take(range(140 // length)), folder)
        print(
            f"{length} bp, default conditions: {1000 * ours:.3g} ms a sequence, "
            f"baseline {1000 * theirs:.3g} ms, {theirs / ours:.0f} times as fast"
        )
    for length, count, gamma_d_mev in ((200, 2, 10), (18, 400, 0), (18, 100, 0.001)):
        ours = seconds_each(distinct_random(count, length), Condition(50, gamma_d_mev), repeats=1)
        print(f"{length} bp, γ_d = {gamma_d_mev} meV: {1000 * ours:.4g} ms a sequence")
    time_reading(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
