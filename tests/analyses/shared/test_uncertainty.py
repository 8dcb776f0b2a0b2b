import numpy as np
import pytest

from junctura.analyses.shared.uncertainty import median_stderr


def test_a_medians_error_counts_each_junction_once():
    rng = np.random.default_rng(0)
    levels = rng.normal(0, 1, 400)
    error = median_stderr(np.repeat(levels, 10), np.repeat(np.arange(400), 10))
    assert error == pytest.approx(1.253 / 20, rel=0.3)
    assert median_stderr(levels, np.arange(400) % 4) is None
