"""The figures of docs/remove-tunnelling.md and docs/train-filter.md."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import junctura
from benchmarks.common import SHARED, best_seconds, load_baselines
from junctura.analyses.shared.tunnelling_filter import filter_traces
from junctura.traces.simulated_labs import simulate_lab
from junctura.traces.simulator import simulate_traces
from tests.filtering.scoring import STEPS_NM, kept_and_removed, kept_share, synthetic_set

SYNTHETIC, REAL = SHARED / "traces/synthetic", SHARED / "traces/real"


def reference_sets():
    for name in STEPS_NM:
        dataset, truth = synthetic_set(SYNTHETIC, name)
        run = junctura.run("remove-tunnelling", dataset)
        print("{}: keeps {:.1%}, removes {:.1%}".format(name, *kept_and_removed(run, truth)))
        if (late := truth["subclass"].eq_missing("late_jump")).any():
            print(f"  keeps {kept_share(run, late):.1%} of late_jump")


def real_files():
    volts = {"unit": "volt", "gain_a_per_v": 1e-8, "bias_v": 0.2}
    folders = {"rows-csv": {}, "push-pull-stream": {}, "igor-block": {}}
    for name, read in (folders | {"dna-matlab/PerfectMatch": volts}).items():
        table = junctura.run("remove-tunnelling", REAL / name, read=read).table
        kept = table["trace"].filter(table["class"] == "molecular").to_list()
        print(f"{name}: keeps {len(kept)} of {table.height}", kept if len(kept) < 10 else "")


def unseen_laboratories(count=300):
    right = {"molecular": [], "tunnelling": []}
    for seed in range(count):
        lab = simulate_lab(100, seed)
        filtered = filter_traces(lab.traces)
        for kind, found in right.items():
            found += getattr(filtered, kind)[lab.truth["kind"] == kind].tolist()
    kept, removed = map(np.mean, right.values())
    print(f"{count} unseen simulated laboratories: keeps {kept:.1%}, removes {removed:.1%}")
    blanks = (simulate_lab(300, seed, blank=True).traces for seed in range(100))
    median, high = np.quantile([filter_traces(b).molecular.mean() for b in blanks], [0.5, 0.95])
    print(f"100 simulated blanks: keeps {median:.1%} in the median one, up to {high:.1%} in 95")


def training():
    dataset, _ = synthetic_set(SYNTHETIC, "three-molecules")
    for column in ("kind", None):
        summary = junctura.run("train-filter", dataset, column=column).summary
        print(f"three-molecules, labels from {column or 'the wall'}:")
        for row in summary["leave_one_molecule_out"]:
            print(f"  {row['molecule']} left out: {row['accuracy_percent']}%")
        print(*(f"  {summary['comparison'][n]}" for n in (0, -1)), sep="\n")


def speed(folder):
    path = folder / "traces.npy"
    for samples, step_nm in [(500, 0.006), (2000, 0.002)]:
        np.save(path, simulate_traces(20_000, step_nm=step_nm, samples=samples).conductance_g0)
        read = {"step_nm": step_nm}
        ours = best_seconds(lambda read=read: junctura.run("remove-tunnelling", path, read=read), 4)
        theirs = best_seconds(lambda step=step_nm: load_baselines().histograms(path, step), 1)
        print(
            f"20,000 x {samples}, warm: {ours:.2f} s against {theirs:.2f} s, {theirs / ours:.1f}x"
        )
    command = [sys.executable, "-m", "junctura", "run", "remove-tunnelling", REAL / "rows-csv"]
    command += ["--out", folder / "out"]
    seconds = best_seconds(lambda: subprocess.run(command, check=True, capture_output=True))
    print(f"The whole command on rows-csv: {seconds:.1f} s")


if __name__ == "__main__":
    reference_sets()
    real_files()
    unseen_laboratories()
    training()
    with tempfile.TemporaryDirectory() as scratch:
        speed(Path(scratch))
