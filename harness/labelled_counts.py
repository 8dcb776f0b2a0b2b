"""Labelled histograms, with known bins that tell the classes apart."""

import numpy as np


def counts_and_labels(rows=800, seed=0):
    """Class 1 has more counts in inputs 5 to 9 and fewer in 20 to 24; input 0 is always empty."""
    random = np.random.default_rng(seed)
    labels = random.random(rows) < 0.4
    means = np.full((rows, 30), 8.0)
    means[labels, 5:10], means[labels, 20:25], means[:, 0] = 13, 4, 0
    return random.poisson(means).astype(np.float32), labels
