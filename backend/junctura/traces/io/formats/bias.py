"""Recognises a bias channel beside a signal, whether or not the file names it."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.core.spool import Rows, excerpt
from junctura.traces.io.formats.base import MIN_SAMPLES, Bias, InputFile, Part
from junctura.traces.io.formats.names import UNCLEAR
from junctura.traces.io.units import AMPERES, VOLTS
from junctura.traces.traceset import G0_SIEMENS

_HIGHEST_V = 20


def is_steady(line: NDArray[Any]) -> bool:
    """Within 5% of one value, other than zero."""
    if not len(line):
        return True
    low, high = float(np.fmin.reduce(line)), float(np.fmax.reduce(line))
    return high - low < 0.05 * abs(high)


def with_bias(part: Part, lines: Rows, unit: str | None, file: InputFile) -> Part:
    """`lines` holds the channel that the file names as the bias, for each trace of the part."""
    volts = VOLTS.get(unit or "", 1.0)
    sizes = np.abs(excerpt(lines[0]))
    if not (top := sizes[np.isfinite(sizes)].max(initial=0)):
        return part
    steady = all(map(is_steady, lines))
    if unit not in VOLTS and top > _HIGHEST_V:
        if steady:
            return part
        raise InputError(f"its bias reaches {top:g}, in no stated unit. Head it `Bias (mV)`.")
    if steady and not part.uncut:
        biases_v = [np.nanmedian(line) * volts if len(line) else np.nan for line in lines]
        return replace(part, columns={**part.columns, "bias_v": np.array(biases_v, float)})
    return replace(part, bias=Bias(lines, volts))


def unnamed_bias(lines: Rows, file: InputFile, may_guess: bool = True) -> Part | None:
    """The part of unnamed lines, if the first is a bias and the others are currents."""
    options, count = file.options, len(lines)
    if count < 2 or options.axis_unit or options.channel or options.layout == "pairs":
        return None
    if options.unit not in (None, *AMPERES, *VOLTS):
        return None
    x, y = (excerpt(lines[i]).astype(np.float64) for i in (0, 1))
    x[np.isinf(x)] = np.nan
    if (
        min(len(x), len(y)) < MIN_SAMPLES
        or len(x) != len(y)
        or not np.fmax.reduce(np.abs(x)) < _HIGHEST_V
    ):
        return None
    is_pair = count == 2 and options.unit is not None
    if options.unit is None and not _may_be_sweep(x, y):
        return None
    is_shown = _is_odd(x, y) or (is_pair and _rests(x, options.bias_v))
    if not is_shown:
        # Without a bias these currents are of no use, so the folder's other files may decide.
        lacks_bias = options.bias_v is None and options.unit in AMPERES
        if not (is_pair and (file.follows_bias or (may_guess and lacks_bias))):
            return None
    in_pairs = count > 3 and count % 2 == 0 and _are_alike(x, excerpt(lines[2]))
    if count == 3 and not _is_odd(x, excerpt(lines[2]).astype(np.float64)):
        return None
    currents = lines[1::2] if in_pairs else lines[1:]
    biases = lines[::2] if in_pairs else [lines[0]] * (count - 1)
    bias = Bias(biases, origin="shown" if is_shown else "guessed")
    return Part(currents, "a bias and a current", UNCLEAR, uncut=count == 2, bias=bias)


def bias_current_conductance(lines: Rows, file: InputFile) -> Part | None:
    """Xiamen's three channels, known by the third being log(G/G0) of the other two."""
    if len(lines) < 3 or len({len(line) for line in lines[:3]}) > 1 or file.options.channel:
        return None
    bias_v, current, log_g = (excerpt(line).astype(np.float64) for line in lines[:3])
    decades = log_g - np.log10(np.abs(current / (bias_v * G0_SIEMENS)))
    known = np.isfinite(decades) & (np.abs(bias_v) > 0.01) & (np.abs(bias_v) < _HIGHEST_V)
    if known.sum() < len(known) / 4 or not -12 < np.median(log_g[known]) < 2:
        return None
    low, usual, high = np.quantile(decades[known], [0.25, 0.5, 0.75])
    if not high - low < min(0.1, 0.3 * np.std(np.log10(np.abs(current[known])))):
        return None
    # The current keeps its sign, and its meaning at zero bias.
    unit = next((u for u, a in AMPERES.items() if abs(np.log10(a) - usual) < 0.05), None)
    signal = lines[1 if unit or file.options.unit in AMPERES else 2]
    layout = "bias, current and log conductance"
    return Part([signal], layout, unit or "log10_g0", uncut=True, bias=Bias([lines[0]]))


def _may_be_sweep(x: NDArray[np.float64], y: NDArray[np.float64]) -> bool:
    """Logarithms and zeroed distances also change sign, but reach far further on one side."""
    low, high = -np.fmin.reduce(x), np.fmax.reduce(x)
    return bool(0 < low / 2 < high < low * 2 and np.nansum(x * y) > 0)


def _is_odd(x: NDArray[np.float64], y: NDArray[np.float64]) -> bool:
    """Whether y changes sign with x and grows either side of zero, as a current does."""
    reach = min(-np.fmin.reduce(x), np.fmax.reduce(x))
    if not reach > 0.02 or not (inner := (x < 0) & (x > -reach / 4)).any():
        return False
    far = [np.nanmedian(y[side * x > 0.6 * reach]) for side in (-1, 1)]
    smaller, larger = sorted(np.abs(far))
    near = abs(np.nanmedian(y[inner]))
    is_smooth = np.median(np.abs(np.diff(x[np.isfinite(x)]))) < reach / 4
    return bool(far[0] * far[1] < 0 and larger < 30 * smaller and near < abs(far[0]) and is_smooth)


def _rests(x: NDArray[np.float64], bias_v: float | None) -> bool:
    """Whether x stays at one bias; or starts at the given one."""
    if bias_v and len(x) > 16 and (np.abs(x[:16] / bias_v - 1) < 0.05).all():
        return True
    return is_steady(x) and abs(x[0]) < 2


def _are_alike(x: NDArray[Any], other: NDArray[Any]) -> bool:
    ends = [np.array([np.fmin.reduce(line), np.fmax.reduce(line)]) for line in (x, other)]
    return bool(np.allclose(ends[0], ends[1], rtol=0.02))
