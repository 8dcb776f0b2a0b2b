"""A network with one tanh layer, fitted as MATLAB's `trainlm` does by default."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# trainlm's settings: the first damping, its limit, and the epochs without a better validation.
_FIRST_DAMPING = 1e-3
_LARGEST_DAMPING = 1e10
_PATIENCE = 6
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class ShallowNetwork:
    """y = output[:-1] · tanh(x hidden[:-1] + hidden[-1]) + output[-1]."""

    hidden: NDArray[Any]  # (features + 1, units)
    output: NDArray[Any]  # (units + 1,)

    def activations(self, features: NDArray[Any]) -> NDArray[Any]:
        return np.tanh(features @ self.hidden[:-1] + self.hidden[-1])

    def predict(self, features: NDArray[Any]) -> NDArray[Any]:
        return self.activations(features) @ self.output[:-1] + self.output[-1]


def fit_shallow_network(
    training: tuple[NDArray[Any], NDArray[Any]],
    validation: tuple[NDArray[Any], NDArray[Any]],
    units: int,
    rng: np.random.Generator,
    max_epochs: int = 1000,
) -> ShallowNetwork:
    """The network of the epoch with the least validation error. Each set is (features, targets)."""
    x_center, x_half = _range(training[0])
    y_center, y_half = _range(training[1])
    (x, y), (x_check, y_check) = (
        ((features - x_center) / x_half, (targets - y_center) / y_half)
        for features, targets in (training, validation)
    )
    varies = np.ptp(x, axis=0) > 0
    network: ShallowNetwork | None = _nguyen_widrow(varies, units, rng)
    damping, least, stale = _FIRST_DAMPING, np.inf, 0
    for _ in range(max_epochs):
        if network is None or stale >= _PATIENCE:
            break
        error = _squared_error(network, x_check, y_check)
        stale += 1
        if error < least:
            best, least, stale = network, error, 0
        network, damping = _step(network, x, y, damping)
    # The scaling moves into the weights, so that the network takes and gives raw values.
    weights = best.hidden[:-1] / x_half[:, None]
    return ShallowNetwork(
        np.vstack([weights, best.hidden[-1] - x_center @ weights]),
        np.r_[best.output[:-1] * y_half, best.output[-1] * y_half + y_center],
    )


def _range(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    low, high = values.min(axis=0).astype(float), values.max(axis=0).astype(float)
    return (low + high) / 2, np.where(high > low, (high - low) / 2, 1.0)


def _nguyen_widrow(varies: NDArray[Any], units: int, rng: np.random.Generator) -> ShallowNetwork:
    """Spreads the units' active regions over [−1, 1]. A constant feature keeps a weight of 0."""
    size = 0.7 * units ** (1 / max(varies.sum(), 1))
    weights = rng.uniform(-1, 1, (len(varies), units)) * varies[:, None]
    weights *= size / np.maximum(np.linalg.norm(weights, axis=0), 1e-12)
    biases = size * np.linspace(-1, 1, units) * rng.choice([-1, 1], units)
    return ShallowNetwork(np.vstack([weights, biases]), rng.uniform(-1, 1, units + 1))


def _squared_error(network: ShallowNetwork, x: NDArray[Any], y: NDArray[Any]) -> float:
    return float(np.square(network.predict(x) - y).sum())


def _step(
    network: ShallowNetwork, x: NDArray[Any], y: NDArray[Any], damping: float
) -> tuple[ShallowNetwork | None, float]:
    """The next network and damping; no network once no damping lowers the error."""
    from scipy.linalg import LinAlgError, cho_factor, cho_solve

    curvature, gradient = normal_equations(network, x, y)
    error, split = _squared_error(network, x, y), network.hidden.size
    while damping <= _LARGEST_DAMPING:
        try:
            factor = cho_factor(curvature + damping * np.eye(len(gradient)), check_finite=False)
        except LinAlgError:
            damping *= 10
            continue
        change = cho_solve(factor, gradient, check_finite=False)
        trial = ShallowNetwork(
            network.hidden - change[:split].reshape(network.hidden.shape),
            network.output - change[split:],
        )
        if _squared_error(trial, x, y) < error:
            return trial, max(damping / 10, 1e-20)
        damping *= 10
    return None, damping


def normal_equations(
    network: ShallowNetwork, x: NDArray[Any], y: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """JᵀJ and Jᵀe, where J is the Jacobian of the errors e by the hidden, then output, weights."""
    count = network.hidden.size + network.output.size
    curvature, gradient = np.zeros((count, count)), np.zeros(count)
    for start in range(0, len(x), _ROWS_AT_ONCE):
        features, targets = x[start : start + _ROWS_AT_ONCE], y[start : start + _ROWS_AT_ONCE]
        active, ones = network.activations(features), np.ones((len(features), 1))
        slopes = (1 - active**2) * network.output[:-1]
        # Transposed, so that each product below runs along the samples.
        jacobian = np.empty((count, len(features)))
        np.multiply(
            np.hstack([features, ones]).T.copy()[:, None],
            slopes.T.copy(),
            out=jacobian[: network.hidden.size].reshape(*network.hidden.shape, -1),
        )
        jacobian[network.hidden.size :] = np.hstack([active, ones]).T
        curvature += jacobian @ jacobian.T
        gradient += jacobian @ (network.predict(features) - targets)
    return curvature, gradient
