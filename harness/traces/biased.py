"""Recordings with a bias channel: pulls that pause for a sweep."""

from itertools import pairwise

import numpy as np

from harness.files.formats import G0, pulls

PULLS = pulls(6, 400)


def ramps(*limits_v, step_v=0.005):
    return np.concatenate(
        [
            np.linspace(a, b, round(abs(b - a) / step_v), endpoint=False)
            for a, b in pairwise(limits_v)
        ]
    )


def curve_a(bias_v, g0=1e-3):
    return g0 * G0 * (bias_v + bias_v**3)


def recording(program, rest_v=0.05):
    """Pulls that pause for `program`, each followed by a push. Junction k conducts k + 1 mG0."""
    bias, current = [], []
    for number, (pull, push) in enumerate(zip(PULLS[::2], PULLS[1::2], strict=True)):
        g = np.r_[pull, push[::-1]] * G0 * rest_v
        bias += [np.full(130, rest_v), program, np.full(670, rest_v)]
        current += [g[:130], curve_a(program, 1e-3 * (number + 1)), g[130:]]
    return np.concatenate(bias), np.concatenate(current)
