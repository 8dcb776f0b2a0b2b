"""The figures of docs/vector-classification.md. Also the script that it is timed against."""

from collections import Counter

import numpy as np

import junctura
from tests.vectors.mixtures import KINDS, REFERENCES, accuracy, plain_set, simulated_set

SETS = 100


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
    for number in range(2):
        along_nm, log_g = np.hstack([traces[row] for row in np.flatnonzero(classes == number)])
        np.histogram(log_g, 200, (-6.4, 1))
        np.histogram2d(along_nm, log_g, 200, ((-0.5, 1.5), (-6.4, 1)))
    return classes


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


if __name__ == "__main__":
    varied_sets(simulated_set)
    varied_sets(plain_set)
