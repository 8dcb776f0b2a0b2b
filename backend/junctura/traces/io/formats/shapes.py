"""Recognises unnamed lines of numbers by their shape: axes, biases, and which way time runs."""

from dataclasses import replace

import numpy as np

from junctura.core.arrays import AnyArray, BoolArray, Float64Array, IntArray
from junctura.core.errors import InputError
from junctura.core.spool import TraceArrays, even_slice, excerpt, load_view
from junctura.traces.io.formats.base import MIN_SAMPLES, Bias, InputFile, Layout, Part
from junctura.traces.io.formats.names import AMBIGUOUS_UNIT
from junctura.traces.io.units import AMPERES, VOLTS
from junctura.traces.traceset import G0_SIEMENS

# Samples at the start of a line by which it is judged.
_HEAD_SAMPLES = 2**16
# Samples of each line in which a held junction's correlated noise is looked for.
_FLICKER_SAMPLES = 256
# No junction is biased higher, so larger values are not volts.
_MAX_BIAS_V = 20
# A lock-in's dI/dV integrates to the current all but exactly; another current's integral is even.
_MIN_DERIVATIVE_CORRELATION = 0.98


def finite_head(line: AnyArray) -> Float64Array:
    """The finite values at the start of a line."""
    values = load_view(line[:_HEAD_SAMPLES]).astype(np.float64)
    return values[np.isfinite(values)]


def is_axis(values: Float64Array) -> bool:
    """Whether these move steadily, as time, distance or a piezo ramp do; they may restart."""
    if len(values) < 4:
        return False
    steps = np.diff(values)
    sizes = np.abs(steps)
    typical = np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]
    steady = np.abs(sizes - typical) < 0.5 * typical
    turns = np.count_nonzero((steps[1:] > 0) != (steps[:-1] > 0))
    # Tunnelling falls steadily too, in logarithms, so a falling axis must be more exact.
    falls = np.count_nonzero(steps < 0) > 0.75 * len(steps)
    min_steady = (0.98 if falls else 0.85) * len(steps)
    if np.count_nonzero(steady) >= min_steady and turns < len(steps) / 4:
        return True
    # Measured with jitter, and perhaps restarting. Logarithms of making traces reach lower.
    if len(values) >= 256 and values.min() > -2:
        coarse = np.diff(values[: len(values) // 8 * 8].reshape(-1, 8).mean(axis=1))
        if np.mean(np.abs(coarse - np.median(coarse)) < 0.3 * np.median(coarse)) > 0.85:
            return True
    # Measured, rounded or unevenly sampled.
    thinned = values[even_slice(len(values), 64)]
    rise = thinned[-1] - thinned[0]
    if not rise or len(thinned) < 8:
        return False
    bend = np.abs(thinned - np.linspace(thinned[0], thinned[-1], len(thinned))).max() / abs(rise)
    return bool(bend < 0.03 or (bend < 0.3 and (steps >= 0).all() and typical > 0))


def is_constant(values: Float64Array) -> bool:
    """Within 5% of the first value, as a bias is."""
    return len(values) > 0 and bool(np.ptp(values) <= 0.05 * abs(values[0]))


def is_whole(values: AnyArray) -> bool:
    finite = values[np.isfinite(values)]
    return len(finite) > 0 and bool((finite == np.round(finite)).all())


def is_counter(values: Float64Array) -> bool:
    """Whether these number traces: whole, never falling, and in long runs."""
    steps = np.diff(values)
    return is_whole(values) and bool((steps >= 0).all() and (steps > 0).sum() < len(steps) / 8)


def time_axis(matrix: AnyArray) -> int | None:
    """The axis along which values change smoothly, as within a trace; None if that is unclear."""
    sample = _subsample(matrix)
    rows, columns = (_filled_fraction(_is_written(sample).sum(axis=1 - axis)) for axis in (0, 1))
    if min(rows, columns) < 0.5:
        matrix = matrix[: int(rows * len(matrix)) + 8, : int(columns * matrix.shape[1]) + 8]
        sample = _subsample(matrix)
    written = _is_written(sample)
    sample = sample[np.ix_(written.any(axis=1), written.any(axis=0))]
    if not sample.size:
        return None
    # Ranks make the unit irrelevant. Padding ranks lowest, like the floor that it follows.
    padded_lowest = np.where(np.isnan(sample), -np.inf, sample)
    _, inverse, counts = np.unique(padded_lowest, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[inverse].reshape(sample.shape)
    variance, lagged = [], []
    for lines in (ranks.T, ranks):
        centred = lines - lines.mean(axis=1, keepdims=True)
        variance.append((centred**2).sum())
        lagged.append((centred[:, 1:] * centred[:, :-1]).sum())
    smooth = [lagged[axis] > 0.3 * variance[axis] for axis in (0, 1)]
    # A run of traces that never open or close makes a matrix smooth across the traces, too.
    smoother = _smoother_axis(matrix)
    keeps_level = smoother is not None and variance[smoother] < 0.5 * variance[1 - smoother]
    if (
        smoother is not None
        and keeps_level
        and _has_correlated_noise(matrix if smoother else matrix.T)
    ):
        # Holds, unless their levels follow one another as smoothly as a trace's samples do.
        return smoother if lagged[1 - smoother] < 0.65 * variance[1 - smoother] else None
    for axis in (0, 1):
        min_ratio = 1.5 if smooth[1 - axis] else 0.5
        if smooth[axis] and variance[axis] > min_ratio * variance[1 - axis]:
            return None if smoother == 1 - axis and smooth[smoother] else axis
    return smoother if smoother is not None and smooth[smoother] else None


def find_restarts(axis: AnyArray) -> IntArray:
    """The samples at which an axis jumps back to begin another trace."""
    steps = np.diff(finite_head(axis))
    if not len(steps):
        return np.empty(0, np.int64)
    sign = 1 if np.count_nonzero(steps > 0) >= np.count_nonzero(steps < 0) else -1
    typical = np.quantile(np.abs(steps), 0.75)
    found = [np.empty(0, np.int64)]
    for start in range(0, len(axis), 16 * _HEAD_SAMPLES):
        steps = np.diff(load_view(axis[start : start + 16 * _HEAD_SAMPLES + 1]).astype(np.float64))
        found.append(start + 1 + np.flatnonzero((sign * steps < -5 * typical) & np.isfinite(steps)))
    return np.concatenate(found)


def is_steady(line: AnyArray) -> bool:
    """Within 5% of one value, other than zero."""
    if not len(line):
        return True
    low, high = float(np.fmin.reduce(line)), float(np.fmax.reduce(line))
    return high - low < 0.05 * abs(high)


def with_bias(part: Part, lines: TraceArrays, unit: str | None, file: InputFile) -> Part:
    """`lines` holds the channel that the file names as the bias, for each trace of the part."""
    volts = VOLTS.get(unit or "", 1.0)
    sizes = np.abs(excerpt(lines[0]))
    if not (top := sizes[np.isfinite(sizes)].max(initial=0)):
        return part
    steady = all(map(is_steady, lines))
    if unit not in VOLTS and top > _MAX_BIAS_V:
        if steady:
            return part
        raise InputError(f"its bias reaches {top:g}, in no stated unit. Head it `Bias (mV)`.")
    if steady and not part.is_uncut:
        biases_v = [np.nanmedian(line) * volts if len(line) else np.nan for line in lines]
        return replace(part, columns={**part.columns, "bias_v": np.array(biases_v, float)})
    return replace(part, bias=Bias(lines, volts))


def detect_unnamed_bias(lines: TraceArrays, file: InputFile, may_guess: bool = True) -> Part | None:
    """The part of unnamed lines, if the first is a bias and the others are currents."""
    options, count = file.options, len(lines)
    if count < 2 or options.axis_unit or options.layout == "pairs":
        return None
    if options.channel:
        if options.channel not in map(str, range(2, count + 1)):
            return None
        lines, count = [lines[0], lines[int(options.channel) - 1]], 2
    if options.unit not in (None, *AMPERES, *VOLTS):
        return None
    x, y = (excerpt(lines[i]).astype(np.float64) for i in (0, 1))
    x[np.isinf(x)] = np.nan
    if not (len(x) == len(y) >= MIN_SAMPLES and np.fmax.reduce(np.abs(x)) < _MAX_BIAS_V):
        return None
    is_pair = count == 2 and options.unit is not None and not options.channel
    if options.unit is None and not _may_be_sweep(x, y):
        return None
    is_shown = _is_odd_function(x, y) or (is_pair and _is_constant_bias(x, options.bias_v))
    if not is_shown:
        # Without a bias these currents are of no use, so the folder's other files may decide.
        lacks_bias = options.bias_v is None and options.unit in AMPERES
        if not (is_pair and (file.follows_bias or (may_guess and lacks_bias))):
            return None
    in_pairs = count > 3 and count % 2 == 0 and _have_same_range(x, excerpt(lines[2]))
    if count in (3, 4) and not in_pairs:
        third = excerpt(lines[2]).astype(np.float64)
        is_derivative = _is_derivative(x, y, third)
        if is_derivative or (count == 3 and not _is_odd_function(x, third)):
            held = "a derivative" if is_derivative else "no current"
            text = f"Only the bias and the current were read: the third column is {held}."
            file.note("ignored_column", text)
            lines, count = lines[:2], 2
    currents = lines[1::2] if in_pairs else lines[1:]
    biases = lines[::2] if in_pairs else [lines[0]] * (count - 1)
    bias = Bias(biases, evidence="shown" if is_shown else "guessed")
    return Part(currents, Layout.BIAS_CURRENT, AMBIGUOUS_UNIT, is_uncut=count == 2, bias=bias)


def detect_bias_current_conductance(lines: TraceArrays, file: InputFile) -> Part | None:
    """Xiamen's three channels, known by the third being log(G/G0) of the other two."""
    if len(lines) < 3 or len({len(line) for line in lines[:3]}) > 1 or file.options.channel:
        return None
    bias_v, current, log_g = (excerpt(line).astype(np.float64) for line in lines[:3])
    decades = log_g - np.log10(np.abs(current / (bias_v * G0_SIEMENS)))
    known = np.isfinite(decades) & (np.abs(bias_v) > 0.01) & (np.abs(bias_v) < _MAX_BIAS_V)
    if known.sum() < len(known) / 4 or not -12 < np.median(log_g[known]) < 2:
        return None
    low, typical, high = np.quantile(decades[known], [0.25, 0.5, 0.75])
    if not high - low < min(0.1, 0.3 * np.std(np.log10(np.abs(current[known])))):
        return None
    # The current keeps its sign, and its meaning at zero bias.
    unit = next((u for u, a in AMPERES.items() if abs(np.log10(a) - typical) < 0.05), None)
    signal = lines[1 if unit or file.options.unit in AMPERES else 2]
    layout = Layout.BIAS_CURRENT_LOG_G
    return Part([signal], layout, unit or "log10_g0", is_uncut=True, bias=Bias([lines[0]]))


def _has_correlated_noise(lines: AnyArray) -> bool:
    """Whether neighbouring samples lie on the same side of the median more often than far ones.

    So they do in a held junction's flicker noise, and not in a table of unrelated values.
    """
    patch = load_view(lines[even_slice(len(lines), 64), :_FLICKER_SAMPLES]).astype(np.float64)
    patch = patch[np.isfinite(patch).all(axis=1)]
    if patch.shape[1] < _FLICKER_SAMPLES or not len(patch):
        return False
    above = patch > np.median(patch, axis=1, keepdims=True)
    agreement = np.mean(above[:, 1:] == above[:, :-1]) - np.mean(above == np.roll(above, 100, 1))
    return bool(agreement > 4 / np.sqrt(above.size))


def _is_written(values: AnyArray) -> BoolArray:
    """False for NaN and zero, which fill preallocated arrays."""
    written: BoolArray = np.isfinite(values) & (values != 0)
    return written


def _smoother_axis(matrix: AnyArray) -> int | None:
    """The axis along which the very next value is the closer one, far more often than by chance."""
    here = _subsample(matrix[:-1, :-1]).astype(np.float64)
    down, along = (np.abs(_subsample(m) - here) for m in (matrix[1:, :-1], matrix[:-1, 1:]))
    votes = np.count_nonzero(down < along), np.count_nonzero(along < down)
    return int(votes[1] > votes[0]) if (votes[0] - votes[1]) ** 2 > 25 * sum(votes) else None


def _subsample(matrix: AnyArray) -> AnyArray:
    return load_view(matrix[even_slice(len(matrix), 64), even_slice(matrix.shape[1], 64)])


def _filled_fraction(present: IntArray) -> float:
    """The share of an axis that is not mostly padding."""
    if (np.diff(present) > 0).any():
        return 1.0
    return float(np.count_nonzero(present >= 0.3 * present[0]) / len(present))


def _may_be_sweep(x: Float64Array, y: Float64Array) -> bool:
    """Logarithms and zeroed distances also change sign, but reach far further on one side."""
    low, high = -np.fmin.reduce(x), np.fmax.reduce(x)
    return bool(0 < low / 2 < high < low * 2 and np.nansum(x * y) > 0)


def _is_odd_function(x: Float64Array, y: Float64Array) -> bool:
    """Whether y is an odd function of x that grows either side of zero, as a current does."""
    amplitude = min(-np.fmin.reduce(x), np.fmax.reduce(x))
    if not amplitude > 0.02 or not (inner := (x < 0) & (x > -amplitude / 4)).any():
        return False
    far = [np.nanmedian(y[side * x > 0.6 * amplitude]) for side in (-1, 1)]
    smaller, larger = sorted(np.abs(far))
    near = abs(np.nanmedian(y[inner]))
    is_smooth = np.median(np.abs(np.diff(x[np.isfinite(x)]))) < amplitude / 4
    return bool(far[0] * far[1] < 0 and larger < 30 * smaller and near < abs(far[0]) and is_smooth)


def _is_derivative(x: Float64Array, y: Float64Array, slope: Float64Array) -> bool:
    """Whether `slope` is dy/dx in any unit. It is integrated, since differences of y are noisy."""
    if len(slope) != len(x):
        return False
    integral, known = np.nancumsum((slope[1:] + slope[:-1]) * np.diff(x)), np.isfinite(y[1:])
    return bool(abs(np.corrcoef(integral[known], y[1:][known])[0, 1]) > _MIN_DERIVATIVE_CORRELATION)


def is_spectrum(x: Float64Array, y: Float64Array) -> bool:
    """Whether y grows either side of x = 0, as a conductance does with bias and no pull does."""
    if len(x) != len(y) or len(x) < MIN_SAMPLES or not 0 < -x.min() / 2 < x.max() < -x.min() * 2:
        return False
    thirds = np.array_split(y[np.argsort(x)], 3)
    return bool(min(map(np.median, thirds[::2])) > max(np.quantile(thirds[1], 0.75), 0))


def _is_constant_bias(x: Float64Array, bias_v: float | None) -> bool:
    """Whether x stays at one bias; or starts at the given one."""
    if bias_v and len(x) > 16 and (np.abs(x[:16] / bias_v - 1) < 0.05).all():
        return True
    return is_steady(x) and abs(x[0]) < 2


def _have_same_range(x: AnyArray, other: AnyArray) -> bool:
    ends = [np.array([np.fmin.reduce(line), np.fmax.reduce(line)]) for line in (x, other)]
    return bool(np.allclose(ends[0], ends[1], rtol=0.02))
