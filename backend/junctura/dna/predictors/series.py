"""The series network on DNA: one table look-up for each gap between base pairs, and each end."""

from functools import partial

import numba
import numpy as np

from junctura.core.arrays import AnyArray, Float64Array
from junctura.core.threads import map_in_threads
from junctura.dna.sequences import Sequences
from junctura.learning.networks.window_network import PADDING, SYMBOLS, WindowNetwork, index_present

# With the padding in the middle, a window's mirror image is its reverse complement.
SYMBOL_OF_BASE = np.array([0, 1, 3, 4], np.uint8)
_OUTPUTS_PER_BATCH = 4
_ROWS_PER_BATCH = 50_000


def predict_series(
    network: WindowNetwork, sequences: Sequences, outputs: list[int]
) -> tuple[Float64Array, Float64Array]:
    """log10 G and its error scale, each (sequences, outputs)."""
    batches = [
        slice(start, start + _ROWS_PER_BATCH) for start in range(0, len(sequences), _ROWS_PER_BATCH)
    ]
    offsets = [sequences.offsets[rows.start : rows.stop + 1] for rows in batches]
    present = np.zeros(SYMBOLS**network.window, np.bool_)
    windows = map_in_threads(
        lambda bounds: _encode_windows(sequences.codes, bounds, network.window, present), offsets
    )
    # Only the windows that occur go through the network, so a short list is as quick as a long one.
    distinct, term_index = index_present(present)
    values, scales = np.empty((2, len(sequences), len(outputs)))

    def accumulate(terms: AnyArray, columns: slice, batch: int) -> None:
        sums = _sum_terms(windows[batch], offsets[batch], term_index, terms.reshape(len(terms), -1))
        rows, sums = batches[batch], sums.reshape(-1, *terms.shape[1:])
        values[rows, columns], scales[rows, columns] = network.from_sums(sums, outputs[columns])

    for start in range(0, len(outputs), _OUTPUTS_PER_BATCH):
        columns = slice(start, start + _OUTPUTS_PER_BATCH)
        terms = network.terms(distinct, outputs[columns])
        map_in_threads(partial(accumulate, terms, columns), range(len(batches)))
    return values, scales


@numba.njit(cache=True, nogil=True)
def _encode_windows(codes: AnyArray, offsets: AnyArray, width: int, present: AnyArray) -> AnyArray:
    """Each sequence's length + 1 windows, end to end. Marks them in `present`."""
    half, size, written = width // 2, len(present), 0
    windows = np.empty(offsets[-1] - offsets[0] + len(offsets) - 1, np.int32)
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        window = size // 2  # all padding
        for i in range(start, stop + half):
            entering = SYMBOL_OF_BASE[codes[i]] if i < stop else PADDING
            leaving = SYMBOL_OF_BASE[codes[i - width]] if i - width >= start else PADDING
            window = window * SYMBOLS + entering - leaving * size
            if i >= start + half - 1:
                windows[written] = window
                written += 1
                # Writing only once keeps threads from fighting over the cache line.
                if not present[window]:
                    present[window] = True
    return windows


@numba.njit(cache=True, nogil=True)
def _sum_terms(
    windows: AnyArray, offsets: AnyArray, term_index: AnyArray, terms: AnyArray
) -> AnyArray:
    sums = np.empty((len(offsets) - 1, terms.shape[1]))
    for row in range(len(sums)):
        start = offsets[row] - offsets[0] + row
        # Terms come in pairs, whose two sums stay in registers.
        for term in range(0, terms.shape[1], 2):
            first = second = 0.0
            for i in range(start, start + offsets[row + 1] - offsets[row] + 1):
                entry = term_index[windows[i]]
                first += terms[entry, term]
                second += terms[entry, term + 1]
            sums[row, term], sums[row, term + 1] = first, second
    return sums
