"""Single populations of awkward shapes, in units of their resolution."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays


def _arc(angles, random, thickness=0.08):
    points = random.normal(0, thickness, (len(angles), 4))
    points[:, :2] += np.column_stack([np.sin(angles), np.cos(angles)])
    return 30 * points


def _banana(random, count):
    points = random.normal(size=(count, 4))
    points[:, 1] = 0.3 * points[:, 1] + points[:, 0] ** 2
    return 10 * points


def _peak_on_a_shelf(random, count):
    points = 10 * random.normal(size=(count, 3))
    points[:, 0] = random.random(count) * random.choice([8, 80], count)
    return points


POPULATIONS = {
    "Gaussian": lambda random, count: 10 * random.normal(size=(count, 4)),
    "flat": lambda random, count: 50 * random.random((count, 1)),
    "flat, four measures": lambda random, count: random.random((count, 4)) * [90, 30, 30, 30],
    "skewed": lambda random, count: 10 * random.lognormal(0, 0.8, (count, 4)),
    "heavy-tailed": lambda random, count: 10 * random.standard_t(2, (count, 4)),
    "peak on a shelf": _peak_on_a_shelf,
    "banana": _banana,
    "Gaussian arc": lambda random, count: _arc(random.normal(0, 0.9, count), random),
    "flat half circle": lambda random, count: _arc(np.pi * (random.random(count) - 0.5), random),
    "counts": lambda random, count: random.poisson([1, 3], (count, 2)).astype(float),
    "flat lattice": lambda random, count: random.integers(0, 6, (count, 2)).astype(float),
}


def two_groups(random, count, share, apart):
    """Gaussians `apart` standard deviations from each other, and who is in the second."""
    second = np.arange(count) < share * count
    points = random.normal(size=(count, 4))
    points[:, 0] += apart * second
    return 10 * points, second


# A few points on a small grid, so that many coincide.
few_points = arrays(
    np.float32, st.tuples(st.integers(4, 40), st.integers(1, 3)), elements=st.integers(-9, 9)
)
