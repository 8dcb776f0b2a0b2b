"""Fits a `ShallowNetwork` by Levenberg–Marquardt, as MATLAB's `trainlm` does by default."""

import numba
import numpy as np
from scipy.linalg import LinAlgError, block_diag, cho_factor, cho_solve

from junctura.core.arrays import AnyArray
from junctura.learning.networks.shallow_network import ShallowNetwork

# trainlm's defaults: mu, mu_max, max_fail and epochs.
_INITIAL_DAMPING = 1e-3
_MAX_DAMPING = 1e10
_PATIENCE = 6
_MAX_EPOCHS = 1000


def fit_shallow_network(
    training: tuple[AnyArray, AnyArray],
    validation: tuple[AnyArray, AnyArray],
    units: int,
    rng: np.random.Generator,
) -> ShallowNetwork:
    """The network of the epoch with the least validation error. Each set is (features, targets)."""
    y_center, y_half = _center_and_half_range(training[1])
    (x, y), scaled_validation = ((x, (y - y_center) / y_half) for x, y in (training, validation))
    # trainlm scales the features to [−1, 1], which would fill in their zeros. Starting from the
    # same network and damping the same combinations of weights gives the same steps.
    x_center, x_half = _center_and_half_range(x)
    to_scaled = np.diag(np.r_[x_half, 1])
    to_scaled[-1, :-1] = x_center
    metric = block_diag(np.kron(to_scaled.T @ to_scaled, np.eye(units)), np.eye(units + 1))
    hidden = np.linalg.solve(to_scaled, _nguyen_widrow(np.ptp(x, axis=0) > 0, units, rng))
    network: ShallowNetwork | None = ShallowNetwork(hidden, rng.uniform(-1, 1, units + 1))

    damping, best_error, epochs_since_best = _INITIAL_DAMPING, np.inf, 0
    for _ in range(_MAX_EPOCHS):
        if network is None or epochs_since_best >= _PATIENCE:
            break
        epochs_since_best += 1
        if (error := _squared_error(network, *scaled_validation)) < best_error:
            best, best_error, epochs_since_best = network, error, 0
        network, damping = _step(network, x, y, metric, damping)
    output = best.output * y_half
    output[-1] += y_center
    return ShallowNetwork(best.hidden, output)


def _center_and_half_range(values: AnyArray) -> tuple[AnyArray, AnyArray]:
    low, high = values.min(axis=0), values.max(axis=0)
    return (low + high) / 2, np.where(high > low, (high - low) / 2, 1.0)


def _nguyen_widrow(varies: AnyArray, units: int, rng: np.random.Generator) -> AnyArray:
    """Spreads the units' active regions over [−1, 1]. A constant feature keeps a weight of 0."""
    size = 0.7 * units ** (1 / max(varies.sum(), 1))
    weights = rng.uniform(-1, 1, (len(varies), units)) * varies[:, None]
    weights *= size / np.maximum(np.linalg.norm(weights, axis=0), 1e-12)
    return np.vstack([weights, size * np.linspace(-1, 1, units) * rng.choice([-1, 1], units)])


def _squared_error(network: ShallowNetwork, x: AnyArray, y: AnyArray) -> float:
    return float(np.square(network.predict(x) - y).sum())


def _step(
    network: ShallowNetwork, x: AnyArray, y: AnyArray, metric: AnyArray, damping: float
) -> tuple[ShallowNetwork | None, float]:
    """The next network and damping; no network once no damping lowers the error."""
    curvature, gradient = normal_equations(network, x, y)
    error, split = _squared_error(network, x, y), network.hidden.size
    while damping <= _MAX_DAMPING:
        try:
            factor = cho_factor((curvature + damping * metric).T, overwrite_a=True)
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
    network: ShallowNetwork, x: AnyArray, y: AnyArray
) -> tuple[AnyArray, AnyArray]:
    """JᵀJ and Jᵀe, where J is the Jacobian of the errors e by the hidden, then output, weights.

    From a dense J, the `dna-train` command takes 28% longer: see `benchmarks.library_routines`.
    """
    activations, size = network.activations(x), network.hidden.size
    slopes = (1 - activations**2) * network.output[:-1]
    last = np.column_stack([activations, np.ones(len(x))])
    # The errors ride along as one more column.
    last = np.column_stack([last, last @ network.output - y])
    blocks, cross_sums = _hidden_sums(x, slopes, last)
    (inputs, units), corner = network.hidden.shape, last.T @ last
    hidden = blocks.reshape(inputs, inputs, units, units).swapaxes(1, 2).reshape(size, size)
    cross_sums = cross_sums.reshape(size, -1)
    curvature = np.block([[hidden, cross_sums[:, :-1]], [cross_sums[:, :-1].T, corner[:-1, :-1]]])
    return curvature, np.r_[cross_sums[:, -1], corner[:-1, -1]]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _hidden_sums(x: AnyArray, slopes: AnyArray, last: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Σ xᵢ xⱼ (slopes ⊗ slopes) and Σ xᵢ (slopes ⊗ last), skipping the zeros of sparse features."""
    inputs, units, width = x.shape[1] + 1, slopes.shape[1], last.shape[1]
    blocks, cross_sums = (
        np.zeros((inputs, inputs, units * units)),
        np.zeros((inputs, units * width)),
    )
    square, mixed = np.empty(units * units), np.empty(units * width)
    nonzero, values = np.empty(inputs, np.int64), np.empty(inputs)
    for row in range(len(x)):
        count = 0
        for i in range(inputs):
            nonzero[count], values[count] = i, x[row, i] if i < inputs - 1 else 1.0
            count += values[count] != 0
        for u in range(units):
            for v in range(units):
                square[u * units + v] = slopes[row, u] * slopes[row, v]
            for v in range(width):
                mixed[u * width + v] = slopes[row, u] * last[row, v]
        for a in range(count):
            _add_scaled(cross_sums[nonzero[a]], values[a], mixed)
            for b in range(a, count):
                _add_scaled(blocks[nonzero[a], nonzero[b]], values[a] * values[b], square)
    for i in range(inputs):
        for j in range(i):
            _add_scaled(blocks[i, j], 1.0, blocks[j, i])
    return blocks, cross_sums


@numba.njit(cache=True, nogil=True, fastmath=True, inline="always")
def _add_scaled(total: AnyArray, factor: float, values: AnyArray) -> None:
    for k in range(len(values)):
        total[k] += factor * values[k]
