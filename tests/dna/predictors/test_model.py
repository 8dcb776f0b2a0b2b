import numpy as np
import pytest

from junctura.dna.predictors.library import SHIPPED_PATH, shipped_predictor
from junctura.dna.predictors.model import Calibration, serialise_predictor


def test_intervals_cover_nine_in_ten_at_each_length():
    rng = np.random.default_rng(0)
    lengths, scales = np.repeat([5, 20], 4000), rng.uniform(0.1, 1, (8000, 1))
    errors = rng.normal(size=scales.shape) * scales * lengths[:, None]
    calibration = Calibration.fit(lengths, errors, scales)
    assert calibration.factor(np.array([5, 20]), 0) == pytest.approx([8.22, 32.9], rel=0.05)


def test_intervals_widen_beyond_the_lengths_that_were_checked():
    ones = np.ones((50, 1))
    calibration = Calibration.fit(np.full(50, 10), ones, ones)
    assert calibration.factor(np.array([5, 10, 30]), 0) == pytest.approx([2, 1, 3])


def test_the_file_is_small_and_survives_a_round_trip():
    assert SHIPPED_PATH.stat().st_size < 2_000_000
    assert serialise_predictor(shipped_predictor()) == SHIPPED_PATH.read_bytes()
