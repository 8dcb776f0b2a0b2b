"""The current through one broadened level, and its least-squares fit. See docs/iv-curves.md.

Energies are in eV, biases in volts and currents in G0·V. A model is the logarithms of the level
offset and of the left and right couplings, and a constant current.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from junctura.core.arrays import (
    Float64Array,
)

FIT = np.dtype(
    [
        ("model", "f8", 4),
        # Of the logarithms of the level, each coupling, and the couplings' geometric mean.
        ("stderr", "f8", 4),
        # As shares of the root-mean-square current: all that is left, and what is not white noise.
        ("residual", "f8"),
        ("misfit", "f8"),
    ],
    align=True,
)

_EV_PER_K = 8.617333262e-5
_LOWEST = (math.log(1e-3), math.log(1e-8), math.log(1e-8), -math.inf)
_HIGHEST = (math.log(30), math.log(30), math.log(30), math.inf)
# Where to look for a level that the bias may reach: as shares of that bias, and asymmetries.
_LEVELS = (0.05, 0.1, 0.16, 0.23, 0.3, 0.38, 0.47, 0.6, 0.8, 1.5)
_GRID = np.array([(level, tilt) for level in _LEVELS for tilt in np.linspace(-0.9, 0.9, 7)])

_compiled = njit(cache=True, nogil=True, error_model="numpy")
_inner = njit(error_model="numpy", fastmath={"contract", "reassoc", "arcp"})


def thermal_width_ev(temperature_k: float) -> float:
    return 2 * math.pi * _EV_PER_K * max(temperature_k, 0.01)


@_inner
def _edge(x: float, half_width: float, thermal: float) -> tuple[float, complex]:
    """arctan(x / half_width), smeared by temperature: Im ψ(½ + y); and ψ′ / `thermal`."""
    a, b = half_width / thermal, x / thermal
    angle, slope = 0.0, 0j
    while a * a + b * b < 36:
        norm = 1 / ((a + 0.5) ** 2 + b * b)
        term = complex((a + 0.5) * norm, -b * norm)
        angle, slope, a = angle - term.imag, slope + term * term, a + 1
    norm = 1 / (a * a + b * b)
    u = complex(a * norm, -b * norm)
    s = u * u
    angle += math.atan(b / a) + (s * (1 / 24 - s * (7 / 960 - s * (31 / 8064 - s / 242)))).imag
    slope += u * (1 - s * (1 / 12 - s * (7 / 240 - s * (31 / 1344))))
    return angle, slope * (1 / thermal)


@_compiled
def evaluate_model(model: Float64Array, bias: Float64Array, thermal: float, out: Any) -> None:
    """Fills each row of `out` with the four derivatives, and then the current."""
    level, left, right = math.exp(model[0]), math.exp(model[1]), math.exp(model[2])
    width = left + right
    height, asymmetry = 2 * left * right / width, (left - right) / width
    for i in range(len(bias)):
        shifted = level + asymmetry * bias[i] / 2
        upper, upper_slope = _edge(bias[i] / 2 - shifted, width / 2, thermal)
        lower, lower_slope = _edge(-bias[i] / 2 - shifted, width / 2, thermal)
        current, slope = height * (upper - lower), height * (upper_slope - lower_slope)
        by_asymmetry = -slope.real * bias[i] * left * right / width**2
        out[i, 0] = -slope.real * level
        out[i, 1] = current * right / width + slope.imag * left / 2 + by_asymmetry
        out[i, 2] = current * left / width + slope.imag * right / 2 - by_asymmetry
        out[i, 3] = 1
        out[i, 4] = current + model[3]


@_inner
def _cost(current: Float64Array, weights: Float64Array, out: Any) -> float:
    total = 0.0
    for i in range(len(current)):
        total += weights[i] * (current[i] - out[i, 4]) ** 2
    return total


@_inner
def _invert_normal(weights: Float64Array, out: Any, damping: float, inverse: Any) -> None:
    """Of JᵀWJ with its diagonal raised, by Gauss-Jordan elimination."""
    for a in range(4):
        for b in range(a + 1):
            total = 0.0
            for i in range(len(weights)):
                total += weights[i] * out[i, a] * out[i, b]
            inverse[a, b] = inverse[b, a] = total * (1 + damping * (a == b))
    for a in range(4):
        pivot, inverse[a, a] = inverse[a, a], 1
        for b in range(4):
            inverse[a, b] /= pivot
        for row in range(4):
            if row != a:
                factor, inverse[row, a] = inverse[row, a], 0
                for b in range(4):
                    inverse[row, b] -= factor * inverse[a, b]


@_inner
def _descend(
    model: Float64Array,
    bias: Float64Array,
    current: Float64Array,
    weights: Float64Array,
    thermal: float,
    out: Any,
) -> None:
    """Levenberg-Marquardt, in place. Leaves `out` at the best model."""
    trial, pulls = np.zeros(4), np.zeros(4)
    tried, inverse = np.zeros((len(bias), 5)), np.zeros((4, 4))
    evaluate_model(model, bias, thermal, out)
    cost, damping = _cost(current, weights, out), 1e-5
    for _ in range(80):
        _invert_normal(weights, out, damping, inverse)
        hoped = 0.0
        for a in range(4):
            trial[a] = pulls[a] = 0
            for i in range(len(bias)):
                pulls[a] += weights[i] * out[i, a] * (current[i] - out[i, 4])
        for a in range(4):
            for b in range(4):
                trial[a] += inverse[a, b] * pulls[b]
            hoped += trial[a] * pulls[a]
        # That is a tenth of a standard error from the minimum.
        if hoped < 0.01 * cost / len(bias) and damping < 1e-3:
            return
        scale = 1 / max(1.0, abs(trial[0]), abs(trial[1]), abs(trial[2]))
        for a in range(4):
            trial[a] = min(max(model[a] + scale * trial[a], _LOWEST[a]), _HIGHEST[a])
        evaluate_model(trial, bias, thermal, tried)
        gain = cost - _cost(current, weights, tried)
        if gain > 0:
            cost, damping = cost - gain, damping / 10
            for a in range(4):
                model[a] = trial[a]
            for i in range(len(bias)):
                for a in range(5):
                    out[i, a] = tried[i, a]
        else:
            damping = max(10 * damping, 1e-5)
        if 0 <= gain < 1e-5 * cost or damping > 1e4:
            return


@_inner
def _set(model: Float64Array, level: float, asymmetry: float, conductance: float) -> None:
    mean = math.log(level) + math.log(conductance) / 2
    tilt = math.log((1 + asymmetry) / (1 - asymmetry)) / 2
    model[0], model[1], model[2], model[3] = math.log(level), mean + tilt, mean - tilt, 0


@_inner
def _search(
    model: Float64Array,
    bias: Float64Array,
    current: Float64Array,
    weights: Float64Array,
    thermal: float,
    guess_g0: float,
) -> None:
    """Sets `model` to the best of a grid, each scaled to fit some of the points."""
    every = 1 + len(bias) // 32
    some, out, trial = np.zeros(len(bias) // every), np.zeros((len(bias), 5)), np.zeros(4)
    for i in range(len(some)):
        some[i] = bias[i * every + every // 2]
    best, reach = 0.0, max(-bias[0], bias[-1])
    for place in range(len(_GRID)):
        level, asymmetry = _GRID[place, 0] * reach, _GRID[place, 1]
        _set(trial, level, asymmetry, guess_g0)
        evaluate_model(trial, some, thermal, out)
        overlap = norm = 0.0
        for i in range(len(some)):
            at = i * every + every // 2
            overlap += weights[at] * current[at] * out[i, 4]
            norm += weights[at] * out[i, 4] ** 2
        if overlap > 0 and overlap**2 / norm > best:
            best = overlap**2 / norm
            _set(model, level, asymmetry, guess_g0 * overlap / norm)


@_inner
def _reweigh(current: Float64Array, noise: float, weights: Float64Array, out: Any) -> None:
    """The amplifier adds `noise`; the junction adds a share of the current, found here."""
    excess = scale = 0.0
    for i in range(len(current)):
        square = out[i, 4] ** 2
        excess += weights[i] ** 2 * square * ((current[i] - out[i, 4]) ** 2 - noise**2)
        scale += (weights[i] * square) ** 2
    for i in range(len(current)):
        weights[i] = 1 / (noise**2 + max(excess / scale, 0.0) * out[i, 4] ** 2)


@_inner
def _assess(current: Float64Array, weights: Float64Array, out: Any, fit: Any) -> None:
    count = len(current)
    signal = left = rough = lagged = 0.0
    for i in range(count):
        miss, before = current[i] - out[i, 4], current[max(i - 1, 0)] - out[max(i - 1, 0), 4]
        signal, left = signal + current[i] ** 2, left + miss**2
        rough += (miss - before) ** 2 / 2
        if i:
            lagged += miss * before * math.sqrt(weights[i] * weights[i - 1])
    fit.residual, fit.misfit = math.sqrt(left / signal), math.sqrt(max(left - rough, 0.0) / signal)
    # Residuals that wander hold fewer independent values. The fit hides part of their correlation.
    cost = _cost(current, weights, out)
    correlation = min(max(lagged / cost + (4 + 8 * max(lagged / cost, 0.0)) / count, 0.0), 0.98)
    variance = cost / (count - 4) * (1 + correlation) / (1 - correlation)
    inverse = np.zeros((4, 4))
    _invert_normal(weights, out, 1e-13, inverse)
    for a in range(3):
        fit.stderr[a] = math.sqrt(variance * inverse[a, a])
    fit.stderr[3] = math.sqrt(variance * (inverse[1, 1] + 2 * inverse[1, 2] + inverse[2, 2])) / 2


@_compiled
def fit_sweeps(
    biases: Any, currents: Any, points: Any, noises: Any, starts: Any, thermal: float, fits: Any
) -> None:
    """Fits the first `points` of each row. `starts` holds a level, asymmetry and conductance."""
    for row in range(len(points)):
        bias, current = biases[row][: points[row]], currents[row][: points[row]]
        model, other = np.zeros(4), np.zeros(4)
        weights, out = np.zeros(len(bias)), np.zeros((len(bias), 5))
        for i in range(len(bias)):
            weights[i] = 1 / (noises[row] ** 2 + (0.05 * current[i]) ** 2)
        _set(model, starts[row, 0], starts[row, 1], starts[row, 2])
        _descend(model, bias, current, weights, thermal, out)
        _assess(current, weights, out, fits[row])
        # Near resonance the cost has several minima.
        if not fits[row].misfit < 0.03:
            cost = _cost(current, weights, out)
            _search(other, bias, current, weights, thermal, starts[row, 2])
            _descend(other, bias, current, weights, thermal, out)
            if not cost < _cost(current, weights, out):
                model = other
            evaluate_model(model, bias, thermal, out)
        _reweigh(current, noises[row], weights, out)
        _reweigh(current, noises[row], weights, out)
        _descend(model, bias, current, weights, thermal, out)
        _assess(current, weights, out, fits[row])
        for a in range(4):
            fits[row].model[a] = model[a]
