"""Tunnelling and plateaus in parallel, fitted to a pull's cells by generalised least squares.

    y = asinh(T + M)
    ln T = start − decay · (u − κ b(u)) + bend · b(u)       b(u) = u − ½ ln(1 + 2u)
    ln M = level − slope · (u − middle) within a segment, and M = 0 outside them all

u is the distance from the rupture in units of the prior's scale, and κ the prior's usual bend.
"""

import numpy as np

from junctura.core.arrays import Float32Array, Float64Array
from junctura.traces.steps.compiled import (
    CELLS,
    MAX_JUMPS,
    ONE,
    Record,
    clamp,
    exp,
    f32,
    helper,
    log,
    sinh,
)
from junctura.traces.steps.records import Prior

# The parameters: tunnelling's three, and then a level and a slope for each segment.
START, DECAY, BEND, LEVEL, SLOPE = range(5)
MAX_SEGMENTS = MAX_JUMPS + 2  # One ends at each jump, one with the record, one at a residual step.
_MAX_PARAMETERS = LEVEL + 2 * MAX_SEGMENTS

_PRIOR_DOF = 4  # Priors are Student's t, since real junctions have outliers.
_MIN_DECAY_SHARE = 0.3  # Of the prior's decay. Tunnelling is never flat, so slower is penalised,
_MIN_DECAY_SIGMA = 0.04  # by a Gaussian this wide, also as a share of the prior's decay.
_MAX_ITERATIONS = 12
_TOLERANCE_CHI2 = 0.5  # A fit has converged when the next step promises less.
_MAX_STEP = 1.5  # No step changes ln T or ln M by much more.
_RIDGE = 0.02  # Added to the diagonal of the normal matrix.
_FLOOR_Y = 0.5  # The y of a cell at 2.5 σ of the floor's noise.

MODEL = np.dtype(
    [
        # Each segment's first cell and the one past its last, in order.
        ("first", "i8", MAX_SEGMENTS),
        ("stop", "i8", MAX_SEGMENTS),
        ("parameters", "f8", _MAX_PARAMETERS),
        # The second segment is no plateau, but the first one's slide to the floor.
        ("has_slide", "?"),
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
        ("jacobian", "f4", (_MAX_PARAMETERS, CELLS)),
        ("residual", "f4", CELLS),
        # The lower triangle of the normal matrix, and then of its Cholesky factor.
        ("normal", "f8", (_MAX_PARAMETERS, _MAX_PARAMETERS)),
        ("gradient", "f8", _MAX_PARAMETERS),
        ("step", "f8", _MAX_PARAMETERS),
    ],
    align=True,
)


@helper
def copy_model(source: Record, target: Record, segments: int) -> None:
    target.has_slide = source.has_slide
    for j in range(segments):
        target.first[j], target.stop[j] = source.first[j], source.stop[j]
    for i in range(LEVEL + 2 * segments):
        target.parameters[i] = source.parameters[i]


@helper
def segment_middle(cells: Record, model: Record, segment: int) -> np.float32:
    return f32((cells.position[model.first[segment]] + cells.position[model.stop[segment] - 1]) / 2)


@helper
def fit_from_guess(
    cells: Record, count: int, model: Record, segments: int, prior: Prior, solver: Record
) -> float:
    """Returns the cost: χ² plus the priors' −2 ln p."""
    _set_initial_guess(cells, count, model, segments, prior)
    return float(gauss_newton(cells, model, segments, prior, solver))


@helper
def gauss_newton(
    cells: Record, model: Record, segments: int, prior: Prior, solver: Record
) -> float:
    """Improves the model in place, shortening a step that fails. Returns the cost."""
    size, parameters, step = LEVEL + 2 * segments, model.parameters, solver.step
    cost = evaluate(cells, model, segments, prior, solver)
    for _ in range(_MAX_ITERATIONS):
        if not linearise(cells, model, segments, prior, solver) > _TOLERANCE_CHI2:
            break
        largest = max(abs(step[START]), abs(step[DECAY]) / 3, abs(step[BEND]) / 6)
        for j in range(segments):
            step[LEVEL + 2 * j] = clamp(step[LEVEL + 2 * j], -_MAX_STEP, _MAX_STEP)
        fraction, applied, trial = min(_MAX_STEP / largest, 1.0), 0.0, np.inf
        for _ in range(3):
            for i in range(size):
                parameters[i] += (fraction - applied) * step[i]
            trial, applied = evaluate(cells, model, segments, prior, solver), fraction
            if trial < cost:
                break
            fraction /= 3
        if not trial < cost:
            for i in range(size):
                parameters[i] -= applied * step[i]
            evaluate(cells, model, segments, prior, solver)
            break
        cost, gain = trial, cost - trial
        if gain < _TOLERANCE_CHI2 / 2:
            break
    return float(cost)


@helper
def _set_initial_guess(
    cells: Record, count: int, model: Record, segments: int, prior: Prior
) -> None:
    """Tunnelling as the lower envelope of the cells, and a plateau as what is left at its end."""
    parameters, log_2 = model.parameters, np.log(2)
    start, origin = cells.value[0] - log_2, cells.position[0] - prior.bend * cells.bend[0]
    decay, moment, square = 0.7 * prior.decay, 0.0, 1e-9
    for k in range(1, count):
        distance = cells.position[k] - prior.bend * cells.bend[k] - origin
        fall = cells.value[0] - max(cells.value[k], _FLOOR_Y)
        if segments and fall - 0.7 > decay * distance:
            decay = (fall - 0.7) / distance
        if cells.value[k] > _FLOOR_Y:
            moment, square = moment + fall * distance, square + distance * distance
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
        distance = cells.position[last] - prior.bend * cells.bend[last]
        total = sinh(f32(value / (stop - first)))
        excess = max(total - exp(f32(parameters[START] - decay * distance)), 0.4 * total, 0.1)
        past_middle = cells.position[last] - segment_middle(cells, model, j)
        parameters[LEVEL + 2 * j] = log(f32(excess)) + prior.slope * past_middle
        parameters[SLOPE + 2 * j] = prior.slope
    if model.has_slide:
        knee, last_above_floor = (
            model.first[1] - 1,
            max(first_at_floor(cells, count), model.first[1] + 1) - 1,
        )
        distance = cells.position[last_above_floor] - cells.position[knee]
        slope = parameters[SLOPE + 2] = (
            cells.value[knee] - cells.value[last_above_floor]
        ) / distance
        distance = segment_middle(cells, model, ONE) - cells.position[knee]
        parameters[LEVEL + 2] = cells.value[knee] - log_2 - slope * distance


@helper
def first_at_floor(cells: Record, count: int) -> int:
    while count > 1 and cells.value[count - 1] < _FLOOR_Y:
        count -= 1
    return count


@helper
def _prior_of(index: int, model: Record, prior: Prior) -> tuple[float, float]:
    """The centre and σ of one parameter's prior."""
    if index == START:
        return prior.start, prior.start_sigma
    if index == DECAY:
        return prior.decay, prior.decay_sigma
    if index == BEND:
        return 0.0, prior.bend_sigma
    if model.has_slide and index == SLOPE + 2:
        return 2 * prior.decay, 4 * prior.decay
    return (prior.slope, prior.slope_sigma) if (index - LEVEL) % 2 else (0.0, np.inf)


@helper
def evaluate(cells: Record, model: Record, segments: int, prior: Prior, solver: Record) -> float:
    """Fills the solver's curves and residuals, and returns the cost."""
    parameters, plateau, raw = model.parameters, solver.plateau, solver.raw
    start, decay = f32(parameters[START]), f32(parameters[DECAY])
    bend, slip, slip_cell = f32(parameters[BEND] + prior.bend * decay), model.slip, model.slip_cell
    for k in range(CELLS):
        plateau[k] = f32(-40)
    for j in range(segments):
        level, slope = f32(parameters[LEVEL + 2 * j]), f32(parameters[SLOPE + 2 * j])
        level += slope * segment_middle(cells, model, j)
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
        center, sigma = _prior_of(i, model, prior)
        product *= 1 + ((parameters[i] - center) / sigma) ** 2 / _PRIOR_DOF
    shortfall = _decay_shortfall(model, prior) / (_MIN_DECAY_SIGMA * prior.decay)
    misfit = dot(solver.residual, solver.residual)
    return float(misfit + (_PRIOR_DOF + 1) * np.log(product) + shortfall**2)


@helper
def _decay_shortfall(model: Record, prior: Prior) -> float:
    return float(max(_MIN_DECAY_SHARE * prior.decay - model.parameters[DECAY], 0))


@helper
def _whiten(cells: Record, raw: Float32Array, white: Float32Array) -> None:
    for k in range(CELLS):
        white[k] = (raw[k + 1] - cells.correlation[k] * raw[k]) * cells.weight[k]


@helper
def dot(first: Float32Array, second: Float32Array) -> np.float32:
    total = f32(0)
    for k in range(CELLS):
        total += first[k] * second[k]
    return total


@helper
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
        middle = segment_middle(cells, model, j)
        for k in range(CELLS):
            values[k] *= middle - cells.position[k]
        _whiten(cells, column, jacobian[SLOPE + 2 * j])
    size, normal = LEVEL + 2 * segments, solver.normal
    for i in range(size):
        for other in range(i + 1):
            # Only neighbouring segments share a cell.
            apart = other >= LEVEL and i - other > 3
            normal[i, other] = 0 if apart else dot(jacobian[i], jacobian[other])
        center, sigma = _prior_of(i, model, prior)
        offset = model.parameters[i] - center
        precision = (_PRIOR_DOF + 1) / (_PRIOR_DOF * sigma**2 + offset**2)
        normal[i, i] = normal[i, i] * (1 + 1e-5) + precision + _RIDGE
        solver.gradient[i] = dot(jacobian[i], solver.residual) - precision * offset
    if _decay_shortfall(model, prior):
        precision = 1 / (_MIN_DECAY_SIGMA * prior.decay) ** 2
        normal[DECAY, DECAY] += precision
        solver.gradient[DECAY] += precision * _decay_shortfall(model, prior)
    return _cholesky_solve(normal, solver.gradient, solver.step, size)


@helper
def _cholesky_solve(
    normal: Float64Array, right: Float64Array, step: Float64Array, size: int
) -> float:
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


@helper
def parameter_stderr(solver: Record, segments: int, index: int, slope_share: float) -> float:
    """Of parameter[index] + slope_share · parameter[index + 1]. Call `linearise` first."""
    normal, solved, variance = solver.normal, solver.step, 0.0
    for i in range(index, LEVEL + 2 * segments):
        total = 1.0 if i == index else slope_share if i == index + 1 else 0.0
        for k in range(index, i):
            total -= normal[i, k] * solved[k]
        solved[i] = total * normal[i, i]
        variance += solved[i] ** 2
    return float(np.sqrt(variance))
