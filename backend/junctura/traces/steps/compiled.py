"""What the compiled parts of the step model share.

Loops run over a fixed number of cells and call no library function, so that the compiler turns
them into vector instructions. That is what makes a dozen least-squares fits a trace affordable.
"""

from typing import Any, cast

import numpy as np
from numba import njit

# One element of a structured array. As work space it is passed as a single pointer, and its
# arrays have sizes that the compiler knows.
Record = Any
f32 = np.float32

# The way from rupture to floor is averaged into at most so many cells.
CELLS = 64
MAX_JUMPS = 12
# numba compiles a function anew for each literal integer that it is called with, but not for these.
ZERO, ONE, TWO = cast("list[int]", list(np.arange(3)))

# Helpers get no wrapper for Python to call, nor reference counts: both cost compile time.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
inner = njit(**_OPTIONS)
# For Python to call. Without reference counts it cannot allocate: it is given its work space.
_OUTER_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
}
outer = njit(**_OUTER_OPTIONS)
inlined = njit(**_OPTIONS, forceinline=True)


@inlined
def clamp(value: Any, low: Any, high: Any) -> Any:
    value = value if value > low else low
    return value if value < high else high


@inlined
def exp(value: np.float32) -> np.float32:
    """To 1e-4, for a value that is first clamped to ±40."""
    octaves = clamp(value, f32(-40), f32(40)) * f32(1 / np.log(2))
    whole = np.floor(octaves + f32(0.5))
    x = (octaves - whole) * f32(np.log(2))
    series = f32(1) + x * (f32(1) + x * (f32(1 / 2) + x * (f32(1 / 6) + x * f32(1 / 24))))
    return f32(series * np.int32(np.int32(np.int32(whole) + 127) << 23).view(np.float32))


@inlined
def log(value: np.float32) -> np.float32:
    """To 1e-5: the exponent, and a series for the mantissa scaled to [√½, √2)."""
    bits = f32(value).view(np.int32)
    octave = np.int32(np.int32(bits - 0x3F3504F3) >> 23)
    mantissa = np.int32(bits - (octave << 23)).view(np.float32)
    ratio = (mantissa - f32(1)) / (mantissa + f32(1))
    square = ratio * ratio
    series = f32(2) + square * (f32(2 / 3) + square * f32(2 / 5))
    return f32(f32(octave) * f32(np.log(2)) + ratio * series)


@inlined
def asinh(value: np.float32) -> np.float32:
    size = clamp(abs(value), f32(0), f32(1e18))
    result = log(size + np.sqrt(size * size + f32(1)))
    return f32(result if value > 0 else -result)


@inlined
def sinh(value: np.float32) -> np.float32:
    return f32((exp(value) - exp(-value)) * f32(0.5))
