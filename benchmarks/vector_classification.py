"""The figures of docs/vector-classification.md. With `--large`, those for 200,000 traces."""

import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import junctura
from benchmarks.common import best_seconds
from junctura.traces.simulator import Molecule, simulate_traces
from junctura.traces.traceset import TraceSet
from tests.vectors.mixtures import KINDS, REFERENCES, accuracy, plain_set, simulated_set

SETS = 100
SHORT_AND_LONG = [Molecule("long", 0.5, length_nm=0.8), Molecule("short", 0.5, length_nm=0.3)]


def plain_script(path, step_nm):
    """The published steps as a lab would script them, with each class's histograms."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import scale

    wanted_nm, traces, vectors = np.linspace(0, 1, 128), [], []
    for conductance in np.load(path):
        log_g = np.log10(np.clip(conductance, 4e-7, None))
        along_nm = (np.arange(len(log_g)) - np.argmax(conductance < 0.5)) * step_nm
        traces.append((along_nm, log_g))
        vectors.append(np.interp(wanted_nm, along_nm, log_g))
    vectors = np.array(vectors)
    component = PCA(3).fit(scale(vectors)).components_[0]
    reference = vectors.mean(axis=0) + component * np.sign(component.sum())
    differences = vectors - reference
    distance = np.linalg.norm(differences, axis=1)
    angle = np.arccos(-differences @ reference / distance / np.linalg.norm(reference))
    above = (differences > 0).mean(axis=1)
    places = scale(np.column_stack([distance * np.cos(angle), distance * np.sin(angle), above]))
    classes = KMeans(2, random_state=0).fit_predict(places)
    before_histograms = time.perf_counter()
    for number in range(2):
        along_nm, log_g = np.hstack([traces[row] for row in np.flatnonzero(classes == number)])
        np.histogram(log_g, 200, (-6.4, 1))
        np.histogram2d(along_nm, log_g, 200, ((-0.5, 1.5), (-6.4, 1)))
    return classes, time.perf_counter() - before_histograms


def speed(folder, count, samples):
    path, step_nm = folder / f"{count}.npy", 4 / samples
    made = simulate_traces(count, SHORT_AND_LONG, step_nm=step_nm, samples=samples)
    np.save(path, made.conductance_g0)
    is_long, runs, plain = (made.truth["subclass"] == "long").to_numpy(), [], []

    def run():
        runs.append(junctura.run("vector-classification", path, read={"step_nm": step_nm}))

    ours = best_seconds(run, 5)
    theirs = best_seconds(lambda: plain.append(plain_script(path, step_nm)), 3)
    bare = theirs - min(seconds for _, seconds in plain)
    right = np.mean(plain[0][0] == is_long)
    print(
        f"{count:,} x {samples:,} samples, warm: {ours:.3f} s against {theirs:.2f} s, "
        f"{theirs / ours:.1f}x ({bare / ours:.1f}x without the script's histograms); "
        f"{accuracy(runs[0], is_long):.1%} right against {max(right, 1 - right):.1%}"
    )


def varied_sets(make):
    for number, kind in enumerate(KINDS):
        structures, scores = Counter(), {name: [] for name in REFERENCES}
        for seed in range(SETS if number == 0 else SETS // 2):
            traces, is_long = make(kind, 10_000 * (number + 1) + seed)
            for name in REFERENCES:
                run = junctura.run("vector-classification", traces, reference=name, bias_v=0.1)
                structures[run.summary["structure"]] += 1
                scores[name].append(accuracy(run, is_long))
        verdicts = ", ".join(f"{k} {v / structures.total():.0%}" for k, v in structures.items())
        print(f"{make.__name__}, {kind}: {verdicts}")
        for name, each in scores.items() if number == 0 else ():
            print(
                f"  {name}: median {np.median(each):.1%}, worst {min(each):.1%}, "
                f"95% or more in {sum(score >= 0.95 for score in each)} of {SETS}"
            )


def large():
    """The same 10,000 traces twenty times, so that memory is the analysis's own."""
    traces = TraceSet.join([simulate_traces(10_000, SHORT_AND_LONG).traces] * 20)
    for settings in ({}, {"method": "dbscan"}, {"method": "dbscan", "dbscan_radius": 100}):
        start = time.perf_counter()
        junctura.run("vector-classification", traces, **settings)
        seconds = time.perf_counter() - start
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"200,000 traces, {settings}: {seconds:.1f} s, peak memory {peak_gb:.2f} GB")


if __name__ == "__main__":
    if "--large" in sys.argv:
        large()
    else:
        with tempfile.TemporaryDirectory() as scratch:
            speed(Path(scratch), 10_000, 2000)
            speed(Path(scratch), 1000, 1000)
        varied_sets(simulated_set)
        varied_sets(plain_set)
