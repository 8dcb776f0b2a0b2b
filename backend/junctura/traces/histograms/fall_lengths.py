"""How far each trace goes before it falls through a level that the user names.

Many papers define a length so, from 0.5 to 1e-6 G0. It finds no plateaus: `steps` does that.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.traces.blocks import Arrays, map_blocks
from junctura.traces.histograms.kernels import measure_plateaus
from junctura.traces.traceset import TraceSet

# A stay above the window's lower edge is a spike unless it is longer than both of these.
_SPIKE_SAMPLES = 2
_SPIKE_NM = 0.01


def fall_lengths(
    traces: TraceSet, marks: NDArray[Any], window_log_g: tuple[float, float], in_nm: bool
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """From the rupture to the last fall out of the window, and the part of that spent inside it.

    Both are NaN for a trace without a rupture, or one that ends before it has fallen out.
    """
    steps = traces.step_nm if in_nm else np.ones(len(traces))
    spikes = np.fmax(_SPIKE_NM / steps.clip(1e-9) + 1e-6, _SPIKE_SAMPLES).astype(np.int64)
    low, high = (np.float32(10**edge) for edge in window_log_g)
    lengths = np.full((len(traces), 2), np.nan)

    def measure(arrays: Arrays, rows: slice) -> None:
        measure_plateaus(*arrays, steps[rows], spikes[rows], marks[rows], low, high, lengths[rows])

    map_blocks(measure, traces, in_nm)
    return lengths[:, 0], lengths[:, 1]
