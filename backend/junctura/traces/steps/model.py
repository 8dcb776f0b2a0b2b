"""Tunnelling and plateaus in parallel, fitted to a pull's cells by generalised least squares.

    y = asinh(T + M)
    ln T = start − decay · (u − κ b(u)) + bend · b(u)       b(u) = u − ½ ln(1 + 2u)
    ln M = level − slope · (u − middle) within a segment, and M = 0 outside them all

u is the distance from the rupture in units of the prior's scale, and κ the prior's usual bend.
"""

import numpy as np

from junctura.core.arrays import (
    Float32Array,
    Float64Array,
)
from junctura.traces.steps.compiled import (
    CELLS,
    MAX_JUMPS,
    ONE,
    Record,
    clamp,
    exp,
    f32,
    inner,
    log,
    sinh,
)
from junctura.traces.steps.records import Prior

# The parameters: tunnelling's three, and then a level and a slope for each segment.
START, DECAY, BEND, LEVEL, SLOPE = range(5)
# One ends at each jump, one at the end of the record, and one at a step in the residuals.
MAX_SEGMENTS = MAX_JUMPS + 2
_PARAMETERS = LEVEL + 2 * MAX_SEGMENTS

# Priors are Student's t with so many degrees of freedom: real junctions have outliers.
_FREEDOM = 4
# But tunnelling is never level: under this share of the usual decay, its prior is Gaussian.
_SLOWEST_SHARE, _SLOWEST_SPREAD = 0.3, 0.04
_MOST_ITERATIONS = 12
# In χ²: a fit has converged when the next step promises less.
_TOLERANCE = 0.5
# No step changes ln T or ln M by much more than this.
_LONGEST_STEP = 1.5
_RIDGE = 0.02
# The y of a cell that holds 2.5 deviations of the floor's noise.
_AT_FLOOR = 0.5


MODEL = np.dtype(
    [
        # Each segment's first cell and the one past its last, in order.
        ("first", "i8", MAX_SEGMENTS),
        ("stop", "i8", MAX_SEGMENTS),
        ("parameters", "f8", _PARAMETERS),
        # The second segment is no plateau, but the first one's slide to the floor.
        ("slides", "?"),
        # Tunnelling is lower by this, in ln G, from that cell on.
        ("slip", "f4"),
        ("slip_cell", "i4"),
    ],
    align=True,
)
# Work space. After a fit it holds the curves and the curvature of that fit.
SOLVER = np.dtype(
    [
        ("tunnelling", "f4", CELLS),
        ("plateau", "f4", CELLS),
        # With a leading zero, for the cell before the first: the residual, ∂y/∂ln T and ∂y/∂ln M.
        ("raw", "f4", (3, CELLS + 1)),
        ("column", "f4", CELLS + 1),
        # Whitened: the Jacobian's columns, and the residual.
        ("jacobian", "f4", (_PARAMETERS, CELLS)),
        ("residual", "f4", CELLS),
        # The lower triangle of the normal matrix, and then of its Cholesky factor.
        ("normal", "f8", (_PARAMETERS, _PARAMETERS)),
        ("gradient", "f8", _PARAMETERS),
        ("step", "f8", _PARAMETERS),
    ],
    align=True,
)


@inner
def copy_model(source: Record, target: Record, segments: int) -> None:
    target.slides = source.slides
    for j in range(segments):
        target.first[j], target.stop[j] = source.first[j], source.stop[j]
    for i in range(LEVEL + 2 * segments):
        target.parameters[i] = source.parameters[i]


@inner
def middle_of(cells: Record, model: Record, segment: int) -> np.float32:
    return f32((cells.position[model.first[segment]] + cells.position[model.stop[segment] - 1]) / 2)


@inner
def fit(
    cells: Record, count: int, model: Record, segments: int, prior: Prior, solver: Record
) -> float:
    """From a fresh guess. Returns χ² plus the priors' −2 ln p."""
    _guess(cells, count, model, segments, prior)
    return float(improve(cells, model, segments, prior, solver))


@inner
def improve(cells: Record, model: Record, segments: int, prior: Prior, solver: Record) -> float:
    """Gauss-Newton, with shorter steps where one fails."""
    size, parameters, step = LEVEL + 2 * segments, model.parameters, solver.step
    cost = evaluate(cells, model, segments, prior, solver)
    for _ in range(_MOST_ITERATIONS):
        if not linearise(cells, model, segments, prior, solver) > _TOLERANCE:
            break
        longest = max(abs(step[START]), abs(step[DECAY]) / 3, abs(step[BEND]) / 6)
        for j in range(segments):
            step[LEVEL + 2 * j] = clamp(step[LEVEL + 2 * j], -_LONGEST_STEP, _LONGEST_STEP)
        share, taken, trial = min(_LONGEST_STEP / longest, 1.0), 0.0, np.inf
        for _ in range(3):
            for i in range(size):
                parameters[i] += (share - taken) * step[i]
            trial, taken = evaluate(cells, model, segments, prior, solver), share
            if trial < cost:
                break
            share /= 3
        if not trial < cost:
            for i in range(size):
                parameters[i] -= taken * step[i]
            evaluate(cells, model, segments, prior, solver)
            break
        cost, gain = trial, cost - trial
        if gain < _TOLERANCE / 2:
            break
    return float(cost)


@inner
def _guess(cells: Record, count: int, model: Record, segments: int, prior: Prior) -> None:
    """Tunnelling as the lower envelope of the cells, and a plateau as what is left at its end."""
    parameters, log_2 = model.parameters, np.log(2)
    start, origin = cells.value[0] - log_2, cells.position[0] - prior.bend * cells.bend[0]
    decay, moment, square = 0.7 * prior.decay, 0.0, 1e-9
    for k in range(1, count):
        way = cells.position[k] - prior.bend * cells.bend[k] - origin
        fall = cells.value[0] - max(cells.value[k], _AT_FLOOR)
        if segments and fall - 0.7 > decay * way:
            decay = (fall - 0.7) / way
        if cells.value[k] > _AT_FLOOR:
            moment, square = moment + fall * way, square + way * way
    if not segments and moment > 0:
        decay = moment / square
    decay = min(decay, 2.5 * prior.decay) if segments else decay
    parameters[START], parameters[DECAY], parameters[BEND] = start + decay * origin, decay, 0
    if segments and model.first[0] == 0:
        parameters[START] -= 0.3
    for j in range(segments):
        first, stop = model.first[j], model.stop[j]
        first, value = first + (stop - first) * 2 // 3, f32(0)
        for k in range(first, stop):
            value += cells.value[k]
        last = (first + stop) // 2
        way = cells.position[last] - prior.bend * cells.bend[last]
        total = sinh(f32(value / (stop - first)))
        left = max(total - exp(f32(parameters[START] - decay * way)), 0.4 * total, 0.1)
        past_middle = cells.position[last] - middle_of(cells, model, j)
        parameters[LEVEL + 2 * j] = log(f32(left)) + prior.slope * past_middle
        parameters[SLOPE + 2 * j] = prior.slope
    if model.slides:
        knee, foot = model.first[1] - 1, max(first_at_floor(cells, count), model.first[1] + 1) - 1
        way = cells.position[foot] - cells.position[knee]
        slope = parameters[SLOPE + 2] = (cells.value[knee] - cells.value[foot]) / way
        way = middle_of(cells, model, ONE) - cells.position[knee]
        parameters[LEVEL + 2] = cells.value[knee] - log_2 - slope * way


@inner
def first_at_floor(cells: Record, count: int) -> int:
    while count > 1 and cells.value[count - 1] < _AT_FLOOR:
        count -= 1
    return count


@inner
def _centre_and_spread(index: int, model: Record, prior: Prior) -> tuple[float, float]:
    if index == START:
        return prior.start, prior.start_spread
    if index == DECAY:
        return prior.decay, prior.decay_spread
    if index == BEND:
        return 0.0, prior.bend_spread
    if model.slides and index == SLOPE + 2:
        return 2 * prior.decay, 4 * prior.decay
    return (prior.slope, prior.slope_spread) if (index - LEVEL) % 2 else (0.0, np.inf)


@inner
def evaluate(cells: Record, model: Record, segments: int, prior: Prior, solver: Record) -> float:
    parameters, plateau, raw = model.parameters, solver.plateau, solver.raw
    start, decay = f32(parameters[START]), f32(parameters[DECAY])
    bend, slip, slip_cell = f32(parameters[BEND] + prior.bend * decay), model.slip, model.slip_cell
    for k in range(CELLS):
        plateau[k] = f32(-40)
    for j in range(segments):
        level, slope = f32(parameters[LEVEL + 2 * j]), f32(parameters[SLOPE + 2 * j])
        level += slope * middle_of(cells, model, j)
        first, stop = np.int32(model.first[j]), np.int32(model.stop[j])
        for k in range(CELLS):
            within = (np.int32(k) >= first) & (np.int32(k) < stop)
            plateau[k] = level - slope * cells.position[k] if within else plateau[k]
    for k in range(CELLS):
        log_g = start - decay * cells.position[k] + bend * cells.bend[k]
        solver.tunnelling[k] = exp(log_g - slip * f32(np.int32(k) >= slip_cell))
    for k in range(CELLS):
        plateau[k] = exp(plateau[k])
    residual, by_tunnelling, by_plateau = raw[0, 1:], raw[1, 1:], raw[2, 1:]
    for k in range(CELLS):
        total = solver.tunnelling[k] + plateau[k]
        root = np.sqrt(total * total + f32(1))
        residual[k] = cells.value[k] - log(total + root)
        by_tunnelling[k], by_plateau[k] = solver.tunnelling[k] / root, plateau[k] / root
    _whiten(cells, raw[0], solver.residual)
    product = 1.0
    for i in range(LEVEL + 2 * segments):
        centre, spread = _centre_and_spread(i, model, prior)
        product *= 1 + ((parameters[i] - centre) / spread) ** 2 / _FREEDOM
    too_slow = _too_slow(model, prior) / (_SLOWEST_SPREAD * prior.decay)
    misfit = dot(solver.residual, solver.residual)
    return float(misfit + (_FREEDOM + 1) * np.log(product) + too_slow**2)


@inner
def _too_slow(model: Record, prior: Prior) -> float:
    return float(max(_SLOWEST_SHARE * prior.decay - model.parameters[DECAY], 0))


@inner
def _whiten(cells: Record, raw: Float32Array, white: Float32Array) -> None:
    for k in range(CELLS):
        white[k] = (raw[k + 1] - cells.correlation[k] * raw[k]) * cells.weight[k]


@inner
def dot(first: Float32Array, second: Float32Array) -> np.float32:
    total = f32(0)
    for k in range(CELLS):
        total += first[k] * second[k]
    return total


@inner
def linearise(cells: Record, model: Record, segments: int, prior: Prior, solver: Record) -> float:
    """Sets the Gauss-Newton step from the last evaluation, and returns its expected gain."""
    jacobian, raw, column = solver.jacobian, solver.raw, solver.column
    by_tunnelling, by_plateau, values = raw[1, 1:], raw[2, 1:], column[1:]
    _whiten(cells, raw[1], jacobian[START])
    for k in range(CELLS):
        values[k] = by_tunnelling[k] * (f32(prior.bend) * cells.bend[k] - cells.position[k])
    _whiten(cells, column, jacobian[DECAY])
    for k in range(CELLS):
        values[k] = by_tunnelling[k] * cells.bend[k]
    _whiten(cells, column, jacobian[BEND])
    for j in range(segments):
        first, stop = np.int32(model.first[j]), np.int32(model.stop[j])
        for k in range(CELLS):
            within = (np.int32(k) >= first) & (np.int32(k) < stop)
            values[k] = by_plateau[k] * f32(within)
        _whiten(cells, column, jacobian[LEVEL + 2 * j])
        middle = middle_of(cells, model, j)
        for k in range(CELLS):
            values[k] *= middle - cells.position[k]
        _whiten(cells, column, jacobian[SLOPE + 2 * j])
    size, normal = LEVEL + 2 * segments, solver.normal
    for i in range(size):
        for other in range(i + 1):
            # Only neighbouring segments share a cell.
            apart = other >= LEVEL and i - other > 3
            normal[i, other] = 0 if apart else dot(jacobian[i], jacobian[other])
        centre, spread = _centre_and_spread(i, model, prior)
        offset = model.parameters[i] - centre
        precision = (_FREEDOM + 1) / (_FREEDOM * spread**2 + offset**2)
        normal[i, i] = normal[i, i] * (1 + 1e-5) + precision + _RIDGE
        solver.gradient[i] = dot(jacobian[i], solver.residual) - precision * offset
    if _too_slow(model, prior):
        precision = 1 / (_SLOWEST_SPREAD * prior.decay) ** 2
        normal[DECAY, DECAY] += precision
        solver.gradient[DECAY] += precision * _too_slow(model, prior)
    return _solve(normal, solver.gradient, solver.step, size)


@inner
def _solve(normal: Float64Array, right: Float64Array, step: Float64Array, size: int) -> float:
    """Cholesky's method in place, with the diagonal inverted. Returns rightᵀ normal⁻¹ right."""
    gain = 0.0
    for i in range(size):
        for j in range(i + 1):
            total = normal[i, j]
            for k in range(j):
                total -= normal[i, k] * normal[j, k]
            normal[i, j] = total * normal[j, j] if j < i else 1 / np.sqrt(max(total, 1e-9))
        total = right[i]
        for k in range(i):
            total -= normal[i, k] * step[k]
        step[i] = total * normal[i, i]
        gain += step[i] ** 2
    for i in range(size - 1, -1, -1):
        total = step[i]
        for k in range(i + 1, size):
            total -= normal[k, i] * step[k]
        step[i] = total * normal[i, i]
    return gain


@inner
def stderr_of(solver: Record, segments: int, index: int, slope_share: float) -> float:
    """After `linearise`: of a parameter, plus so much of the next."""
    normal, solved, variance = solver.normal, solver.step, 0.0
    for i in range(index, LEVEL + 2 * segments):
        total = 1.0 if i == index else slope_share if i == index + 1 else 0.0
        for k in range(index, i):
            total -= normal[i, k] * solved[k]
        solved[i] = total * normal[i, i]
        variance += solved[i] ** 2
    return float(np.sqrt(variance))
