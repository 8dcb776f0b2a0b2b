"""Classes against a known truth."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix


def accuracy(labels, truth):
    """Under the best one-to-one naming, so that a class too many counts as wrong."""
    table = contingency_matrix(truth, labels)
    return table[linear_sum_assignment(table, maximize=True)].sum() / len(truth)


def among_molecular(run, truth):
    """The adjusted Rand index and accuracy on the traces that truly are molecular."""
    rows = (truth["kind"] == "molecular").to_numpy()
    found = run.table["class"].fill_null("").to_numpy()[rows].astype(str)
    known = truth["subclass"].to_numpy()[rows].astype(str)
    # Each trace that was set aside is wrong by itself.
    found = np.where(np.isin(found, ["", "tunnelling"]), np.arange(len(found)).astype(str), found)
    return adjusted_rand_score(known, found), accuracy(found, known)
