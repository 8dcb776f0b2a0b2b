"""Which of a pull's jumps begin or end a plateau: forward selection, then backward pruning."""

import numpy as np

from junctura.core.arrays import IntArray
from junctura.traces.steps.compiled import ONE, TWO, ZERO, Record, helper
from junctura.traces.steps.model import (
    LEVEL,
    MAX_SEGMENTS,
    MODEL,
    SLOPE,
    SOLVER,
    copy_model,
    dot,
    evaluate,
    first_at_floor,
    fit_from_guess,
    segment_middle,
)
from junctura.traces.steps.records import Prior

FAINT_EVIDENCE = 4.0  # The log-likelihood that a first plateau must gain,
FURTHER_EVIDENCE = 5.0  # and each further one.
_CERTAIN_JUMP_SIGMAS = 8.0  # So large a jump is taken without a trial fit.
_HIGH_END_Y = 2.0  # A record that ends above this may end on a plateau.
_SLOW_DECAY_SHARE = 0.75  # Of the prior's decay: anything slower may be a steep plateau.
_CELLS_IN_NOISE = 2  # How far such a plateau is followed into the noise.
_CONTRAST_CELLS = 4  # A small step is sought in the residuals of so many cells a side,
_CONTRAST_SIGMAS = 1.2  # and tried if they differ by this.
_SLIP_SIGMA = 0.7  # In ln G: tunnelling itself slips when an atom moves.
_MIN_BULGE_Y = 0.35  # Above a fit of tunnelling alone, for a slide to be tried.
_SLIDE_PENALTY = 3.0  # In log-likelihood, for the slide's two parameters.

SEARCH = np.dtype(
    [
        ("best", MODEL),
        ("trial", MODEL),
        ("solver", SOLVER),
        # The cells that follow the jumps taken so far, in order; and the same with one more.
        ("taken", "i8", MAX_SEGMENTS),
        ("tried", "i8", MAX_SEGMENTS),
        ("evidence", "f8", MAX_SEGMENTS),  # Of each segment of the best model.
    ],
    align=True,
)


@helper
def _insert_border(borders: IntArray, count: int, border: int, result: IntArray) -> int:
    place = count
    while place and borders[place - 1] > border:
        result[place] = borders[place - 1]
        place -= 1
    for i in range(place):
        result[i] = borders[i]
    result[place] = border
    return count + 1


@helper
def _set_segments(model: Record, borders: IntArray, segments: int) -> None:
    for j in range(segments):
        model.first[j], model.stop[j] = borders[j - 1] if j else 0, borders[j]


@helper
def _largest_residual_step(
    cells: Record, model: Record, segments: int, count: int, solver: Record
) -> int:
    """The cell before which the residuals fall most, within a segment if there are any; or 0."""
    residual, found, largest = solver.raw[0, 1:], 0, _CONTRAST_SIGMAS
    for j in range(max(segments, 1)):
        first, stop = (model.first[j], model.stop[j]) if segments else (0, count)
        for k in range(first + _CONTRAST_CELLS, stop - _CONTRAST_CELLS + 1):
            fall = residual[k - 1] - residual[k]
            for i in range(_CONTRAST_CELLS):
                fall += residual[k - 1 - i] - residual[k + i]
            sigmas = fall / (_CONTRAST_CELLS + 1) / np.sqrt(cells.variance[k])
            if sigmas > largest:
                found, largest = k, sigmas
    return found


@helper
def find_segments(cells: Record, count: int, jumps: int, prior: Prior, search: Record) -> int:
    """Leaves the best model in `search`, and returns its number of segments.

    The null model is tunnelling alone.
    """
    best, trial, solver, taken = search.best, search.trial, search.solver, search.taken
    segments, best.has_slide = ZERO, False
    for j in range(jumps):
        if cells.jumps[j] and cells.jump_sigmas[j] > _CERTAIN_JUMP_SIGMAS:
            segments = _insert_border(taken, segments, cells.jumps[j], taken)
    _set_segments(best, taken, segments)
    cost = fit_from_guess(cells, count, best, segments, prior, solver)
    null_cost = np.nan if segments else cost
    knee = 0 if segments else _find_knee(cells, count, solver)

    ends_high = min(cells.value[count - 1], cells.value[count - 2]) > _HIGH_END_Y
    for j in range(-1 if ends_high else 0, jumps + 1):
        border = count
        if 0 <= j < jumps:
            border = cells.jumps[j] * (cells.jump_sigmas[j] <= _CERTAIN_JUMP_SIGMAS)
        elif j == jumps:
            evaluate(cells, best, segments, prior, solver)
            border = _largest_residual_step(cells, best, segments, count, solver) if segments else 0
        if not border:
            continue
        _set_segments(trial, search.tried, _insert_border(taken, segments, border, search.tried))
        trial_cost = fit_from_guess(cells, count, trial, segments + 1, prior, solver)
        if cost - trial_cost > 2 * (FURTHER_EVIDENCE if segments else FAINT_EVIDENCE):
            segments, cost = _insert_border(taken, segments, border, taken), trial_cost
            copy_model(trial, best, segments)
    if knee and _try_slide(cells, count, knee, cost, null_cost, prior, search):
        return 2
    return _prune(cells, count, segments, cost, null_cost, prior, search)


@helper
def _find_knee(cells: Record, count: int, solver: Record) -> int:
    """The cell that bulges most above the last fit, if any does by much; else 0."""
    residual, knee = solver.raw[0, 1:], 0
    largest = 3 * _MIN_BULGE_Y
    for k in range(3, first_at_floor(cells, count) - 1):
        bulge = float(residual[k - 2] + residual[k - 1] + residual[k])
        if bulge > largest:
            knee, largest = k, bulge
    return knee


@helper
def _try_slide(
    cells: Record,
    count: int,
    knee: int,
    cost: float,
    null_cost: float,
    prior: Prior,
    search: Record,
) -> bool:
    """Fits a plateau that slides off without a jump. True if that became the best model."""
    trial, solver, is_best = search.trial, search.solver, False
    parameters, trial.has_slide = trial.parameters, True
    for _ in range(2):
        trial.first[0], trial.stop[0], trial.first[1], trial.stop[1] = 0, knee, knee, count
        trial_cost = fit_from_guess(cells, count, trial, TWO, prior, solver) + 2 * _SLIDE_PENALTY
        steeper = parameters[SLOPE + 2] - parameters[SLOPE]
        if not (trial_cost < null_cost and steeper > _SLOW_DECAY_SHARE * prior.decay):
            break
        if trial_cost < min(cost, null_cost - 2 * FAINT_EVIDENCE):
            cost, is_best = trial_cost, True
            copy_model(trial, search.best, TWO)
            search.evidence[0] = (null_cost - cost) / 2 / _reduced_chi2(solver, count)
        # Once more, with the knee where the two lines cross.
        crossing = parameters[LEVEL + 2] - parameters[LEVEL]
        crossing += parameters[SLOPE + 2] * segment_middle(cells, trial, ONE)
        crossing -= parameters[SLOPE] * segment_middle(cells, trial, ZERO)
        knee = 2
        while knee < count - 2 and cells.position[knee] < crossing / steeper:
            knee += 1
        if knee == trial.first[1]:
            break
    trial.has_slide = False
    return is_best


@helper
def _reduced_chi2(solver: Record, count: int) -> float:
    """At least 1. Evidence is divided by it, since what the model misses is noise too."""
    return float(max(dot(solver.residual, solver.residual) / count, 1))


@helper
def _prune(
    cells: Record,
    count: int,
    segments: int,
    cost: float,
    null_cost: float,
    prior: Prior,
    search: Record,
) -> int:
    """Finds each segment's evidence by fitting without it, and drops the weak ones."""
    best, trial, solver, j = search.best, search.trial, search.solver, ZERO
    while j < segments:
        for other in range(segments - 1):
            source = other + (other >= j)
            trial.first[other], trial.stop[other] = best.first[source], best.stop[source]
        if segments == 1 and null_cost - cost > 2 * FAINT_EVIDENCE:
            trial_cost = null_cost
        else:
            trial_cost = fit_from_guess(cells, count, trial, segments - 1, prior, solver)
        search.evidence[j] = (trial_cost - cost) / 2
        if search.evidence[j] > (FURTHER_EVIDENCE if segments > 1 else FAINT_EVIDENCE):
            j += 1
        else:
            segments, cost = segments - 1, trial_cost
            copy_model(trial, best, segments)
            j = 0 if segments == 1 else j
    evaluate(cells, best, segments, prior, solver)
    reduced_chi2 = _reduced_chi2(solver, count)
    for j in range(segments):
        search.evidence[j] /= reduced_chi2
    if segments == 1 and best.first[0] == 0 and best.stop[0] < count:
        over_slip = (
            (_slip_cost(cells, count, best.stop[0], prior, search) - cost) / 2 / reduced_chi2
        )
        search.evidence[0] = min(search.evidence[0], FAINT_EVIDENCE + max(over_slip, 0))
    return segments


@helper
def _slip_cost(cells: Record, count: int, border: int, prior: Prior, search: Record) -> float:
    """The cost of tunnelling alone, if it slipped where a lone plateau seems to end."""
    trial, distance = search.trial, cells.position[border] - cells.position[border - 1]
    slip = (
        cells.value[border - 1]
        - cells.value[border]
        - (1 - prior.bend / 2) * prior.decay * distance
    )
    trial.slip, trial.slip_cell = slip, border
    cost = fit_from_guess(cells, count, trial, ZERO, prior, search.solver)
    trial.slip = 0
    return float(cost + (slip / _SLIP_SIGMA) ** 2)


@helper
def find_sinking_plateau(cells: Record, count: int, prior: Prior, search: Record) -> int:
    """After a fit of tunnelling alone: a steep plateau that sinks into the floor. Returns 1 or 0.

    Curved tunnelling can look the same, so its evidence is faint at most.
    """
    best, trial = search.best, search.trial
    last_above_floor = first_at_floor(cells, count) - 1
    distance = (
        cells.position[last_above_floor]
        - cells.position[0]
        - prior.bend * cells.bend[last_above_floor]
    )
    if (
        not cells.value[0] - cells.value[last_above_floor]
        < _SLOW_DECAY_SHARE * prior.decay * distance
    ):
        return 0
    cost = evaluate(cells, best, ZERO, prior, search.solver)
    trial.first[0], trial.stop[0] = 0, min(last_above_floor + 1 + _CELLS_IN_NOISE, count)
    gain = (cost - fit_from_guess(cells, count, trial, ONE, prior, search.solver)) / 2
    if not gain > 0:
        return 0
    copy_model(trial, best, ONE)
    search.evidence[0] = FAINT_EVIDENCE * (gain > FAINT_EVIDENCE / 2)
    return 1
