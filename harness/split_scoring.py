"""Two classes, A and B, against a known truth."""

import numpy as np


def accuracy(run, truth, scored=slice(None)):
    """Under the better naming of the classes. A trace without a class counts as wrong."""
    classes = run.table["class"].fill_null("").to_numpy()
    namings = (np.where(truth, *names) for names in ("AB", "BA"))
    return max(np.mean((classes == named)[scored]) for named in namings)


def molecular_accuracy(run, truth):
    kinds = truth["kind"].to_numpy()
    return accuracy(run, kinds == "molecular", kinds != "unclear")


def correlation(first, second):
    """Pearson's |r|; 0 if `first` is constant."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    return abs(np.corrcoef(first, second)[0, 1]) if np.ptp(first) else 0
