"""Which of a pull's jumps begin or end a plateau: forward selection, then backward pruning."""

import numpy as np

from junctura.core.arrays import (
    IntArray,
)
from junctura.traces.steps.compiled import ONE, TWO, ZERO, Record, inner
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
    fit,
    middle_of,
)
from junctura.traces.steps.records import Prior

# In log-likelihood: what the first plateau must gain to be fitted at all, and each further one.
FAINT_EVIDENCE, FURTHER_EVIDENCE = 4.0, 5.0
# A jump of so many deviations needs no trial.
_SURE_DEVIATIONS = 8.0
# A record that ends on a y above this ends on a plateau, unless tunnelling explains it.
_ABOVE_FLOOR = 2.0
# Tunnelling that decays at less than this share of the usual rate may be a steep plateau.
_SLOW_SHARE = 0.75
# Such a one still shows for a few cells within the noise.
_SUNK_CELLS = 2
# A step too small for one change to show is sought in the residuals of so many cells a side.
_CONTRAST_CELLS = 4
_CONTRAST_DEVIATIONS = 1.2
# Tunnelling itself slips when an atom moves, by about this in ln G.
_SLIP_SPREAD = 0.7
# A plateau that slides off is sought where the cells bulge this far above a fit of tunnelling,
# and pays this in log-likelihood for the slide's knee and rate.
_LEAST_BULGE, _SLIDE_PENALTY = 0.35, 3.0


SEARCH = np.dtype(
    [
        ("best", MODEL),
        ("trial", MODEL),
        ("solver", SOLVER),
        # The cells that follow the jumps taken so far, in order; and the same with one more.
        ("taken", "i8", MAX_SEGMENTS),
        ("tried", "i8", MAX_SEGMENTS),
        # Of each segment of the best model.
        ("evidence", "f8", MAX_SEGMENTS),
    ],
    align=True,
)


@inner
def _with_border(borders: IntArray, count: int, border: int, result: IntArray) -> int:
    place = count
    while place and borders[place - 1] > border:
        result[place] = borders[place - 1]
        place -= 1
    for i in range(place):
        result[i] = borders[i]
    result[place] = border
    return count + 1


@inner
def _cut(model: Record, borders: IntArray, segments: int) -> None:
    for j in range(segments):
        model.first[j], model.stop[j] = borders[j - 1] if j else 0, borders[j]


@inner
def _likeliest_fall(cells: Record, model: Record, segments: int, count: int, solver: Record) -> int:
    """The cell before which the residuals fall most, within a segment if there are any; or 0."""
    residual, found, largest = solver.raw[0, 1:], 0, _CONTRAST_DEVIATIONS
    for j in range(max(segments, 1)):
        first, stop = (model.first[j], model.stop[j]) if segments else (0, count)
        for k in range(first + _CONTRAST_CELLS, stop - _CONTRAST_CELLS + 1):
            fall = residual[k - 1] - residual[k]
            for i in range(_CONTRAST_CELLS):
                fall += residual[k - 1 - i] - residual[k + i]
            deviations = fall / (_CONTRAST_CELLS + 1) / np.sqrt(cells.variance[k])
            if deviations > largest:
                found, largest = k, deviations
    return found


@inner
def find_segments(cells: Record, count: int, jumps: int, prior: Prior, search: Record) -> int:
    """Leaves the best model in `search`, and returns its number of segments."""
    best, trial, solver, taken = search.best, search.trial, search.solver, search.taken
    segments, best.slides = ZERO, False
    for j in range(jumps):
        if cells.jumps[j] and cells.jump_deviations[j] > _SURE_DEVIATIONS:
            segments = _with_border(taken, segments, cells.jumps[j], taken)
    _cut(best, taken, segments)
    cost = fit(cells, count, best, segments, prior, solver)
    bare_cost = np.nan if segments else cost
    knee = 0 if segments else _knee(cells, count, solver)

    ends_high = min(cells.value[count - 1], cells.value[count - 2]) > _ABOVE_FLOOR
    for j in range(-1 if ends_high else 0, jumps + 1):
        border = count
        if 0 <= j < jumps:
            border = cells.jumps[j] * (cells.jump_deviations[j] <= _SURE_DEVIATIONS)
        elif j == jumps:
            evaluate(cells, best, segments, prior, solver)
            border = _likeliest_fall(cells, best, segments, count, solver) if segments else 0
        if not border:
            continue
        _cut(trial, search.tried, _with_border(taken, segments, border, search.tried))
        trial_cost = fit(cells, count, trial, segments + 1, prior, solver)
        if cost - trial_cost > 2 * (FURTHER_EVIDENCE if segments else FAINT_EVIDENCE):
            segments, cost = _with_border(taken, segments, border, taken), trial_cost
            copy_model(trial, best, segments)
    if knee and _slides_off(cells, count, knee, cost, bare_cost, prior, search):
        return 2
    return _prune(cells, count, segments, cost, bare_cost, prior, search)


@inner
def _knee(cells: Record, count: int, solver: Record) -> int:
    """The cell that bulges most above the last fit, if any does by much; else 0."""
    residual, knee = solver.raw[0, 1:], 0
    largest = 3 * _LEAST_BULGE
    for k in range(3, first_at_floor(cells, count) - 1):
        bulge = float(residual[k - 2] + residual[k - 1] + residual[k])
        if bulge > largest:
            knee, largest = k, bulge
    return knee


@inner
def _slides_off(
    cells: Record,
    count: int,
    knee: int,
    cost: float,
    bare_cost: float,
    prior: Prior,
    search: Record,
) -> bool:
    """Takes a plateau that slides off without a jump as the best model, if it is that."""
    trial, solver, taken = search.trial, search.solver, False
    parameters, trial.slides = trial.parameters, True
    for _ in range(2):
        trial.first[0], trial.stop[0], trial.first[1], trial.stop[1] = 0, knee, knee, count
        trial_cost = fit(cells, count, trial, TWO, prior, solver) + 2 * _SLIDE_PENALTY
        steeper = parameters[SLOPE + 2] - parameters[SLOPE]
        if not (trial_cost < bare_cost and steeper > _SLOW_SHARE * prior.decay):
            break
        if trial_cost < min(cost, bare_cost - 2 * FAINT_EVIDENCE):
            cost, taken = trial_cost, True
            copy_model(trial, search.best, TWO)
            search.evidence[0] = (bare_cost - cost) / 2 / _misfit(solver, count)
        # Once more, with the knee where the two lines cross.
        crossing = parameters[LEVEL + 2] - parameters[LEVEL]
        crossing += parameters[SLOPE + 2] * middle_of(cells, trial, ONE)
        crossing -= parameters[SLOPE] * middle_of(cells, trial, ZERO)
        knee = 2
        while knee < count - 2 and cells.position[knee] < crossing / steeper:
            knee += 1
        if knee == trial.first[1]:
            break
    trial.slides = False
    return taken


@inner
def _misfit(solver: Record, count: int) -> float:
    """What the model leaves unexplained is noise too, and weakens its evidence by this factor."""
    return float(max(dot(solver.residual, solver.residual) / count, 1))


@inner
def _prune(
    cells: Record,
    count: int,
    segments: int,
    cost: float,
    bare_cost: float,
    prior: Prior,
    search: Record,
) -> int:
    """Weighs each segment by fitting without it, and drops those that tunnelling explains."""
    best, trial, solver, j = search.best, search.trial, search.solver, ZERO
    while j < segments:
        for other in range(segments - 1):
            source = other + (other >= j)
            trial.first[other], trial.stop[other] = best.first[source], best.stop[source]
        if segments == 1 and bare_cost - cost > 2 * FAINT_EVIDENCE:
            trial_cost = bare_cost
        else:
            trial_cost = fit(cells, count, trial, segments - 1, prior, solver)
        search.evidence[j] = (trial_cost - cost) / 2
        if search.evidence[j] > (FURTHER_EVIDENCE if segments > 1 else FAINT_EVIDENCE):
            j += 1
        else:
            segments, cost = segments - 1, trial_cost
            copy_model(trial, best, segments)
            j = 0 if segments == 1 else j
    evaluate(cells, best, segments, prior, solver)
    misfit = _misfit(solver, count)
    for j in range(segments):
        search.evidence[j] /= misfit
    if segments == 1 and best.first[0] == 0 and best.stop[0] < count:
        over_slip = (_cost_of_slip(cells, count, best.stop[0], prior, search) - cost) / 2 / misfit
        search.evidence[0] = min(search.evidence[0], FAINT_EVIDENCE + max(over_slip, 0))
    return segments


@inner
def _cost_of_slip(cells: Record, count: int, border: int, prior: Prior, search: Record) -> float:
    """Of tunnelling alone, if it slipped where a lone plateau seems to end."""
    trial, way = search.trial, cells.position[border] - cells.position[border - 1]
    slip = cells.value[border - 1] - cells.value[border] - (1 - prior.bend / 2) * prior.decay * way
    trial.slip, trial.slip_cell = slip, border
    cost = fit(cells, count, trial, ZERO, prior, search.solver)
    trial.slip = 0
    return float(cost + (slip / _SLIP_SPREAD) ** 2)


@inner
def find_sinking(cells: Record, count: int, prior: Prior, search: Record) -> int:
    """After a fit of tunnelling alone: a steep plateau that sinks into the floor. Returns 1 or 0.

    Curved tunnelling can look the same, so its evidence is faint at most.
    """
    best, trial = search.best, search.trial
    foot = first_at_floor(cells, count) - 1
    way = cells.position[foot] - cells.position[0] - prior.bend * cells.bend[foot]
    if not cells.value[0] - cells.value[foot] < _SLOW_SHARE * prior.decay * way:
        return 0
    cost = evaluate(cells, best, ZERO, prior, search.solver)
    trial.first[0], trial.stop[0] = 0, min(foot + 1 + _SUNK_CELLS, count)
    gain = (cost - fit(cells, count, trial, ONE, prior, search.solver)) / 2
    if not gain > 0:
        return 0
    copy_model(trial, best, ONE)
    search.evidence[0] = FAINT_EVIDENCE * (gain > FAINT_EVIDENCE / 2)
    return 1
