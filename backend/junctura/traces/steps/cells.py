"""From a pull's samples to the cells that are fitted, their noise, and the jumps among them.

A cell holds y = asinh((G − offset) / softness). That is ln G well above the floor and G itself
near it, so flicker and amplifier noise have about one size, and negative samples count.
"""

import numpy as np

from junctura.core.arrays import (
    Float32Array,
)
from junctura.traces.steps.compiled import (
    CELLS,
    MAX_JUMPS,
    Record,
    asinh,
    clamp,
    f32,
    inner,
    log,
    sinh,
)
from junctura.traces.steps.records import Prior

# A change between cells of so many deviations may be a jump; the fit decides.
_JUMP_DEVIATIONS = 2.8
# A jump goes on through changes of at least so many deviations, and this share of its largest.
_FLANK_DEVIATIONS, _FLANK_SHARE = 2.0, 0.12
# A change of so many deviations is left out of the noise, and a lone cell so far out is a spike.
_OUTLIER_DEVIATIONS = 3.5
# Noise is taken from so many cells on either side, and this share of its variance from the prior.
_NOISE_CELLS, _PRIOR_SHARE = 7, 0.3
# The amplifier may undershoot for this share of the usual way to the floor.
_SETTLING_SHARE = 0.12
# It is still on its way down from the contact while it falls so many times as fast as tunnelling.
_SETTLING_FALLS = 2.5
# Means of neighbouring cells are correlated by about this even if their samples hardly are.
_LEAST_CORRELATION, _MOST_CORRELATION = 0.25, 0.9
# Levels are measured with at most this, so that they follow the cells and not only their changes.
_MEASURING_CORRELATION = 0.4
# A last sample that lies this far under its cell is on its way to the floor.
_CUT_DEPTH = 1.0
# The correction for the amplifier's lag is uncertain by this share of itself.
_LAG_ERROR_SHARE = 0.3
_MEAN_ABSOLUTE_TO_DEVIATION = np.sqrt(np.pi / 2)


# Cells past the last one in use have no weight.
CELL_ARRAYS = np.dtype(
    [
        ("value", "f4", CELLS),
        # Its samples, counted from the rupture; and its middle, in units of the prior's scale.
        ("first", "i8", CELLS),
        ("stop", "i8", CELLS),
        ("position", "f4", CELLS),
        # Tunnelling's departure from a straight line, per unit of bend.
        ("bend", "f4", CELLS),
        # AR(1) noise: (r[k] − correlation[k] · r[k−1]) · weight[k] is white, with unit variance.
        ("correlation", "f4", CELLS),
        ("weight", "f4", CELLS),
        # The cell after each jump, from the largest jump down, and its size in deviations.
        ("jumps", "i8", MAX_JUMPS),
        ("jump_deviations", "f4", MAX_JUMPS),
        # The change to the next cell less its trend, and the deviation of that.
        ("change", "f4", CELLS),
        ("deviation", "f4", CELLS),
        ("role", "i8", CELLS),
        # The deviation that undoing the amplifier's lag adds.
        ("lag_error", "f4", CELLS),
        # Of the noise in each cell that is kept, and between two that were neighbours.
        ("variance", "f4", CELLS),
        ("usual_correlation", "f4"),
        ("spare", "f4", (3, CELLS + 1)),
    ],
    align=True,
)
_PLAIN, _DROPPED = -1, -2


@inner
def average(values: Float32Array, offset: float, lag: float, cells: Record) -> int:
    """Fills the cells from y, a sample each. `offset` and `lag` are in softness and samples."""
    # The first sample is the amplifier on its way down from the contact.
    samples = len(values) - 1
    count, start = min(samples, CELLS), 1
    for k in range(count):
        stop, total = 1 + ((k + 1) * samples // CELLS if count == CELLS else k + 1), f32(0)
        for i in range(start, stop):
            total += values[i]
        cells.value[k], cells.first[k], cells.stop[k] = total / f32(stop - start), start, stop
        cells.lag_error[k], start = 0, stop
    # A record that is cut at a threshold ends within its last fall, which the mean would hide.
    if values[-1] < cells.value[count - 1] - _CUT_DEPTH:
        cells.value[count - 1] = 0
    if lag:
        before = _log_at_border(values, 1, offset)
        for k in range(count):
            after = _log_at_border(values, cells.stop[k], offset)
            rate = (after - before) / (cells.stop[k] - cells.first[k])
            # Where the amplifier falls as fast as it can, the junction is open.
            cells.value[k], before = asinh(f32(max(sinh(cells.value[k]) + lag * rate, 0))), after
            cells.lag_error[k] = _LAG_ERROR_SHARE * lag * abs(rate) / (1 + sinh(cells.value[k]))
    return count


@inner
def _log_at_border(values: Float32Array, border: int, offset: float) -> np.float32:
    middle = (values[border - 1] + values[min(border, len(values) - 1)]) * f32(0.5)
    return f32(log(f32(max(sinh(middle) + offset, 1e-3))))


@inner
def _smooth(
    values: Float32Array, weights: Float32Array, count: int, sums: Float32Array, means: Float32Array
) -> None:
    """A weighted running mean, in place. `sums` is work space."""
    sums[0, 0] = sums[1, 0] = 0
    for k in range(count):
        sums[0, k + 1] = sums[0, k] + values[k] * weights[k]
        sums[1, k + 1] = sums[1, k] + weights[k]
    for k in range(count):
        low, high = max(k - _NOISE_CELLS, 0), min(k + _NOISE_CELLS + 1, count)
        means[k] = (sums[0, high] - sums[0, low]) / (sums[1, high] - sums[1, low] + f32(1e-6))


@inner
def measure_noise(cells: Record, count: int, fall: float, roughness: float) -> float:
    """Sets `change` and `deviation`, and returns the trace's own roughness.

    Flicker differs between tunnelling, plateau and floor, so noise is measured locally. `fall`
    is what tunnelling usually loses from one cell to the next.
    """
    change, deviation, sums = cells.change, cells.deviation, cells.spare
    changes, usual, trend, counted = count - 1, cells.weight, cells.position, sums[2]
    for k in range(changes):
        change[k], deviation[k], trend[k] = (
            cells.value[k + 1] - cells.value[k],
            roughness,
            -fall / 2,
        )
    # The first round admits far more than the prior's noise, as a noisy trace needs.
    for admitted in (f32(2 * _OUTLIER_DEVIATIONS), f32(_OUTLIER_DEVIATIONS)):
        for k in range(changes):
            counted[k] = f32(abs(change[k] - trend[k]) < admitted * deviation[k] + f32(fall / 2))
        _smooth(change, counted, changes, sums, trend)
        for k in range(changes):
            trend[k] = clamp(trend[k], f32(-2 * fall), f32(0))
            usual[k] = abs(change[k] - trend[k]) * f32(_MEAN_ABSOLUTE_TO_DEVIATION)
        _smooth(usual, counted, changes, sums, usual)
        for k in range(changes):
            own = f32(1 - _PRIOR_SHARE) * usual[k] * usual[k]
            deviation[k] = np.sqrt(own + f32(_PRIOR_SHARE * roughness**2))
    total = f32(0)
    for k in range(changes):
        change[k] -= trend[k]
        total += usual[k]
    deviation[changes] = deviation[changes - 1]
    return float(total / changes)


@inner
def find_jumps(cells: Record, count: int, fall: float, settling_cells: int) -> int:
    """Gives each cell its role: plain, dropped, or the number of the jump that it follows.

    Cells within a jump are dropped, as are spikes and the amplifier's settling.
    """
    change, deviation, role, size = cells.change, cells.deviation, cells.role, cells.spare[0]
    changes = count - 1
    role[:] = _PLAIN
    for k in range(1, changes):
        into, out_of = change[k - 1], change[k]
        smaller = min(abs(into), abs(out_of))
        if into * out_of < 0 and smaller > _OUTLIER_DEVIATIONS * deviation[k]:
            role[k], change[k - 1], change[k] = _DROPPED, 0, into + out_of
    for k in range(changes):
        # A jump within a cell is shared between the changes into it and out of it.
        sign = f32(1) if change[k] > 0 else f32(-1)
        beside = max(
            sign * change[max(k - 1, 0)] * (k > 0), sign * change[k + 1] * (k + 1 < changes)
        )
        shared = (abs(change[k]) + min(beside, abs(change[k]))) * f32(np.sqrt(0.5))
        size[k] = max(abs(change[k]), shared) / deviation[k]
    found = 0
    while found < MAX_JUMPS:
        peak = 0
        for k in range(changes):
            peak = k if size[k] > size[peak] else peak
        deviations = size[peak]
        if not deviations > _JUMP_DEVIATIONS:
            break
        before, after = _extent(cells, size, changes, peak)
        size[before:after] = 0
        rises = change[peak] > 0
        if rises and before < settling_cells:
            role[:after] = _DROPPED
            size[:after] = 0
        elif before == 0:
            while before < after and -change[before] > _SETTLING_FALLS * fall:
                role[before], before = _DROPPED, before + 1
        else:
            role[before + 1 : after] = _DROPPED
            role[after], cells.jump_deviations[found] = found, deviations
            found += 1
    return found


@inner
def _extent(cells: Record, size: Float32Array, changes: int, peak: int) -> tuple[int, int]:
    """The last cell before a jump, and the first after it."""
    change, before, after = cells.change, peak, peak + 1
    sign = 1 if change[peak] > 0 else -1
    least = _FLANK_SHARE * abs(change[peak])
    least = max(least, min(_FLANK_DEVIATIONS * cells.deviation[peak], 0.6 * abs(change[peak])))
    while before > 0 and size[before - 1] and sign * change[before - 1] > least:
        before -= 1
    while after < changes and size[after] and sign * change[after] > least:
        after += 1
    return before, after


@inner
def weigh(cells: Record, count: int, jumps: int, step: float, prior: Prior) -> int:
    """Closes up the cells that are kept, and returns their number. `step` is in the scale."""
    width = (cells.stop[count - 1] - cells.first[0]) / count * step
    usual = f32(clamp(np.exp(-width / prior.correlation), _LEAST_CORRELATION, _MOST_CORRELATION))
    kept, correlation, cells.usual_correlation = 0, f32(0), usual
    cells.jumps[:jumps] = 0
    for k in range(count):
        if cells.role[k] != _DROPPED:
            if cells.role[k] >= 0:
                cells.jumps[cells.role[k]] = kept
            # For AR(1) noise of variance σ², a change between neighbours has 2σ²(1 − ρ).
            cells.variance[kept] = (
                cells.deviation[k] ** 2 / (2 - 2 * usual) + cells.lag_error[k] ** 2
            )
            cells.correlation[kept], cells.value[kept] = correlation, cells.value[k]
            cells.first[kept], cells.stop[kept] = cells.first[k], cells.stop[k]
            cells.position[kept] = (cells.first[k] + cells.stop[k]) / 2 * step
            kept, correlation = kept + 1, f32(1)
        correlation *= usual
    for k in range(kept, CELLS):
        cells.variance[k], cells.value[k], cells.correlation[k], cells.position[k] = 1, 0, 0, 0
    for k in range(CELLS):
        innovation = cells.variance[k] * (f32(1) - cells.correlation[k] * cells.correlation[k])
        cells.weight[k] = f32(k < kept) / np.sqrt(innovation)
        cells.bend[k] = cells.position[k] - f32(0.5) * log(f32(1) + f32(2) * cells.position[k])
    return kept


@inner
def weigh_for_measuring(cells: Record, count: int) -> None:
    """Lowers the correlation, and keeps the variance of a long mean: σ²(1 + ρ)/(1 − ρ)/n."""
    was = cells.usual_correlation
    now = f32(min(was, _MEASURING_CORRELATION))
    inflation = f32((1 + was) / (1 - was) * (1 - now) / (1 + now))
    for k in range(CELLS):
        correlation = cells.correlation[k] = cells.correlation[k] * now / was
        innovation = inflation * cells.variance[k] * (f32(1) - correlation * correlation)
        cells.weight[k] = f32(k < count) / np.sqrt(innovation)


@inner
def settling_cells(cells: Record, count: int, step: float) -> int:
    samples_a_cell = (cells.stop[count - 1] - cells.first[0]) / count
    return int(_SETTLING_SHARE / step / samples_a_cell) + 1
