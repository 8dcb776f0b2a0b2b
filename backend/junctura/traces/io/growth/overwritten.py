"""The traces that one version of a file holds and the next does not."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from junctura.core.reading import FINGERPRINT
from junctura.traces.identity.matching import EMPTY_FINGERPRINT, distinctive_mask, match_traces
from junctura.traces.io.assembly.reading import TraceReading

_PROBE_SAMPLES = 256


def overwritten_rows(earlier: TraceReading, later: TraceReading | None) -> NDArray[np.int64]:
    """Room that was set aside is no trace, nor is the beginning of one that `later` completes."""
    rows = np.arange(len(earlier.rows))
    added: list[bytes] = []
    if later is not None:
        found = match_traces(earlier.rows, later.rows)
        rows = rows[(found < 0) & ~_cut_anew(earlier, later)]
        if len(rows):
            new = np.setdiff1d(np.arange(len(later.rows)), found).tolist()
            added = sorted(later.traces[row].conductance_g0.tobytes() for row in new)
    is_distinctive = distinctive_mask(earlier.rows)

    def is_lost(row: int) -> bool:
        samples = earlier.traces[row].conductance_g0
        written = _written(samples)
        at = bisect_left(added, beginning := written.tobytes())
        if at == len(added) or not added[at].startswith(beginning):
            return True
        # Traces that begin saturated begin alike, so a flat one must also stop short.
        filled = np.flatnonzero(np.abs(samples) > 0).max(initial=-1) + 1
        return not is_distinctive[row] and len(added[at]) <= filled * samples.itemsize

    rows = rows[(earlier.rows[FINGERPRINT].gather(rows) != EMPTY_FINGERPRINT).to_numpy()]
    return rows[np.array([is_lost(row) for row in rows.tolist()], bool)]


def _written(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """Without the filler at the end, or else the last sample: its digits may have been cut off."""
    if not len(samples):
        return samples
    is_filler = (samples == samples[-1]) | np.isnan(samples)
    return samples[: np.flatnonzero(~is_filler).max(initial=-1) + 1]


def _cut_anew(earlier: TraceReading, later: TraceReading) -> NDArray[np.bool_]:
    """The rows that `later` holds under other cuts, if it is the same recording grown or rolled on.

    At either end of a recording, a trace is a stub and has another fingerprint.
    """
    held = np.zeros(len(earlier.rows), bool)
    if not all(each.signals and len(each.traces.blocks) == 1 for each in (earlier, later)):
        return held
    [old], [new] = earlier.traces.blocks, later.traces.blocks
    written = _written(old.conductance_g0)
    probe = new.conductance_g0[: min(_PROBE_SAMPLES, len(written))]
    shift = written.tobytes().find(probe.tobytes()) // written.itemsize
    overlap = written[shift:]
    if shift < 0 or not np.array_equal(overlap, new.conductance_g0[: len(overlap)], equal_nan=True):
        return held
    if shift == 0:
        return ~held
    for is_making in (False, True):
        ours, theirs = (np.flatnonzero(_are_making(each) == is_making) for each in (earlier, later))
        # Those that end after one of theirs starts, and start before the same one ends.
        next_one = np.searchsorted(new.stops[theirs] + shift, old.starts[ours], "right")
        starts = np.r_[new.starts[theirs] + shift, np.iinfo(np.int64).max]
        held[ours] = starts[next_one] < old.stops[ours]
    return held


def _are_making(reading: TraceReading) -> NDArray[np.bool_]:
    if "direction" not in reading.rows:
        return np.zeros(len(reading.rows), bool)
    return (reading.rows["direction"] == "making").to_numpy()
