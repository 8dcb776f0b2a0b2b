"""The series network on DNA: one table look-up for each gap between base pairs, and each end."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from junctura.dna.sequences import Sequences
from junctura.learning.window_network import PADDING, SYMBOLS, WindowNetwork, numbered

# With the padding in the middle, a window's mirror image is its reverse complement.
SYMBOL_OF_BASE = np.array([0, 1, 3, 4], np.uint8)
_OUTPUTS_AT_ONCE = 4


def predict_series(
    network: WindowNetwork, sequences: Sequences, outputs: list[int]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """log10 G and its error scale, each (sequences, outputs)."""
    present = np.zeros(SYMBOLS**network.window, np.bool_)
    windows = _windows(sequences.codes, sequences.offsets, network.window, present)
    # Only the windows that occur go through the network, so a short list is as quick as a long one.
    distinct, place = numbered(present)
    values, scales = np.empty((2, len(sequences), len(outputs)))
    for start in range(0, len(outputs), _OUTPUTS_AT_ONCE):
        some = slice(start, start + _OUTPUTS_AT_ONCE)
        terms = network.terms(distinct, outputs[some])
        sums = np.zeros((len(sequences), terms[0].size))
        _add_terms(windows, sequences.offsets, place, terms.reshape(len(terms), -1), sums)
        sums = sums.reshape(-1, *terms.shape[1:])
        values[:, some], scales[:, some] = network.from_sums(sums, outputs[some])
    return values, scales


@numba.njit(cache=True, nogil=True)
def _windows(
    codes: NDArray[Any], offsets: NDArray[Any], width: int, present: NDArray[Any]
) -> NDArray[Any]:
    """Each sequence's length + 1 windows, end to end. Marks them in `present`."""
    half, size = width // 2, len(present)
    windows = np.empty(len(codes) + len(offsets) - 1, np.int32)
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        window = (size - 1) // 2  # all padding
        for at in range(start, stop + half):
            entering = SYMBOL_OF_BASE[codes[at]] if at < stop else PADDING
            leaving = SYMBOL_OF_BASE[codes[at - width]] if at - width >= start else PADDING
            window = window * SYMBOLS + entering - leaving * size
            if at >= start + half - 1:
                windows[row + at - half + 1] = window
                present[window] = True
    return windows


@numba.njit(cache=True, nogil=True)
def _add_terms(
    windows: NDArray[Any],
    offsets: NDArray[Any],
    place: NDArray[Any],
    terms: NDArray[Any],
    sums: NDArray[Any],
) -> None:
    for row in range(len(offsets) - 1):
        # Terms come in pairs, whose two sums stay in registers.
        for term in range(0, terms.shape[1], 2):
            first = second = 0.0
            for at in range(offsets[row] + row, offsets[row + 1] + row + 1):
                entry = place[windows[at]]
                first += terms[entry, term]
                second += terms[entry, term + 1]
            sums[row, term], sums[row, term + 1] = first, second
