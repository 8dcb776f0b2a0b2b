"""Compiler settings and vectorisable maths for the step model's numba code.

Loops run over a fixed number of cells and call no library function, so that the compiler turns them
into vector instructions. That is what makes a dozen least-squares fits a trace affordable.
"""

from typing import Any, cast

import numpy as np
from numba import njit

from junctura.core.numba_internals import NO_REFERENCE_COUNTS, NO_WRAPPERS

# One element of a structured array. As work space it is passed as a single pointer, and its
# arrays have sizes that the compiler knows.
Record = Any
f32 = np.float32
LN_10 = float(np.log(10))

CELLS = 64  # The samples from rupture to floor are averaged into at most so many cells.
MAX_JUMPS = 12  # Candidate jumps in one pull.
# numba compiles a function anew for each literal integer that it is called with, but not for these.
ZERO, ONE, TWO = cast("list[int]", list(np.arange(3)))

# Helpers get no wrapper for Python to call, nor reference counts: both cost compile time.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    **NO_WRAPPERS,
    **NO_REFERENCE_COUNTS,
}
helper = njit(**_OPTIONS)
inline_helper = njit(**_OPTIONS, forceinline=True)
# For Python to call. Without reference counts it cannot allocate: it is given its work space.
entry_point = njit(cache=True, nogil=True, error_model="numpy", **NO_REFERENCE_COUNTS)


@inline_helper
def clamp(value: Any, low: Any, high: Any) -> Any:
    value = value if value > low else low
    return value if value < high else high


@inline_helper
def exp(value: np.float32) -> np.float32:
    """To a relative 1e-4. The value is first clamped to ±40."""
    octaves = clamp(value, f32(-40), f32(40)) * f32(1 / np.log(2))
    whole = np.floor(octaves + f32(0.5))
    x = (octaves - whole) * f32(np.log(2))
    series = f32(1) + x * (f32(1) + x * (f32(1 / 2) + x * (f32(1 / 6) + x * f32(1 / 24))))
    return f32(series * np.int32(np.int32(np.int32(whole) + 127) << 23).view(np.float32))


@inline_helper
def log(value: np.float32) -> np.float32:
    """To 1e-5: the exponent, and a series for the mantissa scaled to [√½, √2)."""
    bits = f32(value).view(np.int32)
    octave = np.int32(np.int32(bits - 0x3F3504F3) >> 23)
    mantissa = np.int32(bits - (octave << 23)).view(np.float32)
    ratio = (mantissa - f32(1)) / (mantissa + f32(1))
    square = ratio * ratio
    series = f32(2) + square * (f32(2 / 3) + square * f32(2 / 5))
    return f32(f32(octave) * f32(np.log(2)) + ratio * series)


@inline_helper
def asinh(value: np.float32) -> np.float32:
    size = clamp(abs(value), f32(0), f32(1e18))
    result = log(size + np.sqrt(size * size + f32(1)))
    return f32(result if value > 0 else -result)


@inline_helper
def sinh(value: np.float32) -> np.float32:
    return f32((exp(value) - exp(-value)) * f32(0.5))
