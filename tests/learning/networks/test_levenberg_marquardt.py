import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from junctura.learning.networks.levenberg_marquardt import fit_shallow_network, normal_equations
from junctura.learning.networks.shallow_network import ShallowNetwork


@given(st.integers(0, 1000), st.integers(1, 4), st.integers(1, 5))
def test_normal_equations_match_a_numerical_jacobian(seed, units, inputs):
    rng = np.random.default_rng(seed)
    x, y = rng.poisson(0.7, (30, inputs)).astype(float), rng.normal(size=30)
    split = (inputs + 1) * units
    weights = rng.normal(size=split + units + 1)

    def network(weights):
        return ShallowNetwork(weights[:split].reshape(-1, units), weights[split:])

    steps = 1e-6 * np.eye(len(weights))
    changes = [network(weights + h).predict(x) - network(weights - h).predict(x) for h in steps]
    jacobian = np.transpose(changes) / 2e-6
    curvature, gradient = normal_equations(network(weights), x, y)
    assert curvature == pytest.approx(jacobian.T @ jacobian, abs=1e-5)
    assert gradient == pytest.approx(jacobian.T @ (network(weights).predict(x) - y), abs=1e-5)


def test_the_fit_reaches_the_noise_floor_whatever_the_features_scales():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (900, 3)) * [1, 1000, 0] + [0, 5000, 7]
    truth = 40 + 3 * np.tanh(2 * x[:, 0] - (x[:, 1] - 5000) / 1000)
    y = truth + rng.normal(0, 0.05, len(x))
    network = fit_shallow_network((x[:400], y[:400]), (x[400:600], y[400:600]), 4, rng)
    # 21 weights on 400 points leave about 0.05 × √(21 / 400).
    assert np.sqrt(np.mean((network.predict(x[600:]) - truth[600:]) ** 2)) < 0.025
