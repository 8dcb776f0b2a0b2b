"""The series network on DNA: one table look-up for each gap between base pairs, and each end."""

from functools import partial
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from junctura.core.threads import map_in_threads
from junctura.dna.sequences import Sequences
from junctura.learning.networks.window_network import PADDING, SYMBOLS, WindowNetwork, index_present

# With the padding in the middle, a window's mirror image is its reverse complement.
SYMBOL_OF_BASE = np.array([0, 1, 3, 4], np.uint8)
_OUTPUTS_AT_ONCE = 4
_ROWS_AT_ONCE = 50_000


def predict_series(
    network: WindowNetwork, sequences: Sequences, outputs: list[int]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """log10 G and its error scale, each (sequences, outputs)."""
    pieces = [
        slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(sequences), _ROWS_AT_ONCE)
    ]
    offsets = [sequences.offsets[rows.start : rows.stop + 1] for rows in pieces]
    present = np.zeros(SYMBOLS**network.window, np.bool_)
    windows = map_in_threads(
        lambda own: _windows(sequences.codes, own, network.window, present), offsets
    )
    # Only the windows that occur go through the network, so a short list is as quick as a long one.
    distinct, place = index_present(present)
    values, scales = np.empty((2, len(sequences), len(outputs)))

    def add_up(terms: NDArray[Any], some: slice, piece: int) -> None:
        sums = _sums(windows[piece], offsets[piece], place, terms.reshape(len(terms), -1))
        rows, sums = pieces[piece], sums.reshape(-1, *terms.shape[1:])
        values[rows, some], scales[rows, some] = network.from_sums(sums, outputs[some])

    for start in range(0, len(outputs), _OUTPUTS_AT_ONCE):
        some = slice(start, start + _OUTPUTS_AT_ONCE)
        terms = network.terms(distinct, outputs[some])
        map_in_threads(partial(add_up, terms, some), range(len(pieces)))
    return values, scales


@numba.njit(cache=True, nogil=True)
def _windows(
    codes: NDArray[Any], offsets: NDArray[Any], width: int, present: NDArray[Any]
) -> NDArray[Any]:
    """Each sequence's length + 1 windows, end to end. Marks them in `present`."""
    half, size, written = width // 2, len(present), 0
    windows = np.empty(offsets[-1] - offsets[0] + len(offsets) - 1, np.int32)
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        window = size // 2  # all padding
        for at in range(start, stop + half):
            entering = SYMBOL_OF_BASE[codes[at]] if at < stop else PADDING
            leaving = SYMBOL_OF_BASE[codes[at - width]] if at - width >= start else PADDING
            window = window * SYMBOLS + entering - leaving * size
            if at >= start + half - 1:
                windows[written] = window
                written += 1
                # Writing only once keeps threads from fighting over the cache line.
                if not present[window]:
                    present[window] = True
    return windows


@numba.njit(cache=True, nogil=True)
def _sums(
    windows: NDArray[Any], offsets: NDArray[Any], place: NDArray[Any], terms: NDArray[Any]
) -> NDArray[Any]:
    sums = np.empty((len(offsets) - 1, terms.shape[1]))
    for row in range(len(sums)):
        start = offsets[row] - offsets[0] + row
        # Terms come in pairs, whose two sums stay in registers.
        for term in range(0, terms.shape[1], 2):
            first = second = 0.0
            for at in range(start, start + offsets[row + 1] - offsets[row] + 1):
                entry = place[windows[at]]
                first += terms[entry, term]
                second += terms[entry, term + 1]
            sums[row, term], sums[row, term + 1] = first, second
    return sums
