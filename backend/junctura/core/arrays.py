"""The array types of every signature. Where the shape matters, a docstring gives it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

AnyArray = NDArray[Any]
# Of either precision.
FloatArray = NDArray[np.floating[Any]]
Float32Array = NDArray[np.float32]
Float64Array = NDArray[np.float64]
ComplexArray = NDArray[np.complex128]
# Indices, counts and class numbers.
IntArray = NDArray[np.int64]
UInt8Array = NDArray[np.uint8]
BoolArray = NDArray[np.bool_]
NamedArrays = dict[str, AnyArray]
