"""From a pull's samples to the cells that are fitted, their noise, and the jumps among them.

A cell holds y = asinh((G − offset) / softness). That is ln G well above the floor and G itself
near it, so flicker and amplifier noise have about one size, and negative samples count.
"""

import numpy as np

from junctura.core.arrays import Float32Array
from junctura.traces.steps.compiled import (
    CELLS,
    MAX_JUMPS,
    Record,
    asinh,
    clamp,
    f32,
    helper,
    log,
    sinh,
)
from junctura.traces.steps.records import Prior

_JUMP_SIGMAS = 2.8  # A change between cells this large may be a jump; the fit decides.
_FLANK_SIGMAS = 2.0  # A jump extends over neighbouring changes this large,
_FLANK_SHARE = 0.12  # and at least this share of its largest.
_OUTLIER_SIGMAS = 3.5  # Larger changes are left out of the noise; a lone one is a spike.
_NOISE_CELLS = 7  # Half-width of the window in which noise is measured.
_PRIOR_SHARE = 0.3  # The prior's weight in the noise variance.
_SETTLING_SHARE = 0.12  # Of the prior's scale: how long the amplifier may undershoot.
_SETTLING_FALL_RATIO = 2.5  # A first fall so many times as fast as tunnelling is the amplifier's.
_MIN_CORRELATION = 0.25  # Cell means are this correlated even if their samples hardly are.
_MAX_CORRELATION = 0.9
_MAX_LEVEL_CORRELATION = 0.4  # So that levels follow the cells, and not only their changes.
_CUT_DEPTH = 1.0  # In y: a last sample this far under its cell is falling to the floor.
_LAG_ERROR_SHARE = 0.3  # The relative error of the correction for the amplifier's lag.
_MEAN_ABSOLUTE_TO_SIGMA = np.sqrt(np.pi / 2)
_PLAIN = -1  # A cell's role, unless it is the number of the jump before it.
_DROPPED = -2

# Cells past the last one in use have no weight.
CELL_ARRAYS = np.dtype(
    [
        ("value", "f4", CELLS),
        # Its samples, counted from the rupture; and its middle, in units of the prior's scale.
        ("first", "i8", CELLS),
        ("stop", "i8", CELLS),
        ("position", "f4", CELLS),
        ("bend", "f4", CELLS),  # Tunnelling's departure from a straight line, per unit of bend.
        # AR(1) noise: (r[k] − correlation[k] · r[k−1]) · weight[k] is white, with unit variance.
        ("correlation", "f4", CELLS),
        ("weight", "f4", CELLS),
        # The cell after each jump, from the largest jump down, and its size in σ.
        ("jumps", "i8", MAX_JUMPS),
        ("jump_sigmas", "f4", MAX_JUMPS),
        # The change to the next cell less its trend, and the σ of that.
        ("change", "f4", CELLS),
        ("sigma", "f4", CELLS),
        ("role", "i8", CELLS),
        ("lag_error", "f4", CELLS),  # The σ that undoing the amplifier's lag adds.
        # Of the noise in each cell that is kept, and between two that were neighbours.
        ("variance", "f4", CELLS),
        ("base_correlation", "f4"),
        ("scratch", "f4", (3, CELLS + 1)),
    ],
    align=True,
)


@helper
def average_into_cells(values: Float32Array, offset: float, lag: float, cells: Record) -> int:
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


@helper
def _log_at_border(values: Float32Array, border: int, offset: float) -> np.float32:
    middle = (values[border - 1] + values[min(border, len(values) - 1)]) * f32(0.5)
    return f32(log(f32(max(sinh(middle) + offset, 1e-3))))


@helper
def _running_mean(
    values: Float32Array, weights: Float32Array, count: int, sums: Float32Array, means: Float32Array
) -> None:
    """Weighted, into `means`. `sums` is work space."""
    sums[0, 0] = sums[1, 0] = 0
    for k in range(count):
        sums[0, k + 1] = sums[0, k] + values[k] * weights[k]
        sums[1, k + 1] = sums[1, k] + weights[k]
    for k in range(count):
        low, high = max(k - _NOISE_CELLS, 0), min(k + _NOISE_CELLS + 1, count)
        means[k] = (sums[0, high] - sums[0, low]) / (sums[1, high] - sums[1, low] + f32(1e-6))


@helper
def measure_noise(cells: Record, count: int, fall: float, roughness: float) -> float:
    """Sets `change` and `sigma`, and returns the trace's own roughness.

    Flicker differs between tunnelling, plateau and floor, so noise is measured locally. `fall`
    is what tunnelling usually loses from one cell to the next.
    """
    change, sigma, sums = cells.change, cells.sigma, cells.scratch
    changes, local_sigma, trend, is_inlier = count - 1, cells.weight, cells.position, sums[2]
    for k in range(changes):
        change[k] = cells.value[k + 1] - cells.value[k]
        sigma[k], trend[k] = roughness, -fall / 2
    # The first round admits far more than the prior's noise, as a noisy trace needs.
    for limit_sigmas in (f32(2 * _OUTLIER_SIGMAS), f32(_OUTLIER_SIGMAS)):
        for k in range(changes):
            is_inlier[k] = f32(abs(change[k] - trend[k]) < limit_sigmas * sigma[k] + f32(fall / 2))
        _running_mean(change, is_inlier, changes, sums, trend)
        for k in range(changes):
            trend[k] = clamp(trend[k], f32(-2 * fall), f32(0))
            local_sigma[k] = abs(change[k] - trend[k]) * f32(_MEAN_ABSOLUTE_TO_SIGMA)
        _running_mean(local_sigma, is_inlier, changes, sums, local_sigma)
        for k in range(changes):
            variance = f32(1 - _PRIOR_SHARE) * local_sigma[k] * local_sigma[k]
            sigma[k] = np.sqrt(variance + f32(_PRIOR_SHARE * roughness**2))
    total = f32(0)
    for k in range(changes):
        change[k] -= trend[k]
        total += local_sigma[k]
    sigma[changes] = sigma[changes - 1]
    return float(total / changes)


@helper
def find_jumps(cells: Record, count: int, fall: float, step: float) -> int:
    """Gives each cell its role: plain, dropped, or the number of the jump that it follows.

    Cells within a jump are dropped, as are spikes and the amplifier's settling.
    """
    change, sigma, role, size = cells.change, cells.sigma, cells.role, cells.scratch[0]
    changes, samples_per_cell = count - 1, (cells.stop[count - 1] - cells.first[0]) / count
    settling_cells = int(_SETTLING_SHARE / step / samples_per_cell) + 1
    role[:] = _PLAIN
    for k in range(1, changes):
        into, out_of = change[k - 1], change[k]
        smaller = min(abs(into), abs(out_of))
        if into * out_of < 0 and smaller > _OUTLIER_SIGMAS * sigma[k]:
            role[k], change[k - 1], change[k] = _DROPPED, 0, into + out_of
    for k in range(changes):
        # A jump within a cell is shared between the changes into it and out of it.
        sign = f32(1) if change[k] > 0 else f32(-1)
        beside = max(
            sign * change[max(k - 1, 0)] * (k > 0), sign * change[k + 1] * (k + 1 < changes)
        )
        shared = (abs(change[k]) + min(beside, abs(change[k]))) * f32(np.sqrt(0.5))
        size[k] = max(abs(change[k]), shared) / sigma[k]
    found = 0
    while found < MAX_JUMPS:
        peak = 0
        for k in range(changes):
            peak = k if size[k] > size[peak] else peak
        sigmas = size[peak]
        if not sigmas > _JUMP_SIGMAS:
            break
        before, after = _jump_extent(cells, size, changes, peak)
        size[before:after] = 0
        rises = change[peak] > 0
        if rises and before < settling_cells:
            role[:after] = _DROPPED
            size[:after] = 0
        elif before == 0:
            while before < after and -change[before] > _SETTLING_FALL_RATIO * fall:
                role[before], before = _DROPPED, before + 1
        else:
            role[before + 1 : after] = _DROPPED
            role[after], cells.jump_sigmas[found] = found, sigmas
            found += 1
    return found


@helper
def _jump_extent(cells: Record, size: Float32Array, changes: int, peak: int) -> tuple[int, int]:
    """The last cell before a jump, and the first after it."""
    change, before, after = cells.change, peak, peak + 1
    sign = 1 if change[peak] > 0 else -1
    min_change = _FLANK_SHARE * abs(change[peak])
    min_change = max(min_change, min(_FLANK_SIGMAS * cells.sigma[peak], 0.6 * abs(change[peak])))
    while before > 0 and size[before - 1] and sign * change[before - 1] > min_change:
        before -= 1
    while after < changes and size[after] and sign * change[after] > min_change:
        after += 1
    return before, after


@helper
def compact_and_weight(cells: Record, count: int, jumps: int, step: float, prior: Prior) -> int:
    """Removes dropped cells, sets the AR(1) weights of the rest, and returns their number.

    `step` is the distance between samples, in units of the prior's scale.
    """
    width = (cells.stop[count - 1] - cells.first[0]) / count * step
    base = f32(clamp(np.exp(-width / prior.correlation), _MIN_CORRELATION, _MAX_CORRELATION))
    kept, correlation, cells.base_correlation = 0, f32(0), base
    cells.jumps[:jumps] = 0
    for k in range(count):
        if cells.role[k] != _DROPPED:
            if cells.role[k] >= 0:
                cells.jumps[cells.role[k]] = kept
            # For AR(1) noise of variance σ², a change between neighbours has 2σ²(1 − ρ).
            cells.variance[kept] = cells.sigma[k] ** 2 / (2 - 2 * base) + cells.lag_error[k] ** 2
            cells.correlation[kept], cells.value[kept] = correlation, cells.value[k]
            cells.first[kept], cells.stop[kept] = cells.first[k], cells.stop[k]
            cells.position[kept] = (cells.first[k] + cells.stop[k]) / 2 * step
            kept, correlation = kept + 1, f32(1)
        correlation *= base
    for k in range(kept, CELLS):
        cells.variance[k], cells.value[k], cells.correlation[k], cells.position[k] = 1, 0, 0, 0
    for k in range(CELLS):
        innovation = cells.variance[k] * (f32(1) - cells.correlation[k] * cells.correlation[k])
        cells.weight[k] = f32(k < kept) / np.sqrt(innovation)
        cells.bend[k] = cells.position[k] - f32(0.5) * log(f32(1) + f32(2) * cells.position[k])
    return kept


@helper
def reweight_for_levels(cells: Record, count: int) -> None:
    """Lowers the correlation, and keeps the variance of a long mean: σ²(1 + ρ)/(1 − ρ)/n."""
    old = cells.base_correlation
    new = f32(min(old, _MAX_LEVEL_CORRELATION))
    inflation = f32((1 + old) / (1 - old) * (1 - new) / (1 + new))
    for k in range(CELLS):
        correlation = cells.correlation[k] = cells.correlation[k] * new / old
        innovation = inflation * cells.variance[k] * (f32(1) - correlation * correlation)
        cells.weight[k] = f32(k < count) / np.sqrt(innovation)
