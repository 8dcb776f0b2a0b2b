"""Gives a reading's traces their fingerprints, from the samples that their files recorded."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.core.reading import CONVERTED_FINGERPRINT, FINGERPRINT
from junctura.traces.traceset import TraceBlock, TraceSet

if TYPE_CHECKING:
    from junctura.traces.io.assembly.assembler import Batch


def fingerprint_batches(
    batches: Sequence["Batch"],
    traces: TraceSet,
    conductance_g0: NDArray[np.float32],
    recorded: NDArray[np.float32],
) -> pl.DataFrame:
    """Both fingerprints of each of the batches' `traces`.

    `recorded` lies beside `conductance_g0`, and is filled for the batches that were converted.
    """
    from junctura.traces.identity.fingerprints import fingerprints, rupture_windows

    counts = [len(batch.spans) for batch in batches]
    starts, stops = (np.concatenate([b.spans[end] for b in batches]) for end in ("start", "stop"))
    is_converted = np.repeat([batch.is_converted for batch in batches], counts)
    recordings = np.repeat([batch.recording or (0, 0) for batch in batches], counts, axis=0)
    is_cut = recordings[:, 1] > 0

    converted = fingerprints(traces)
    own = converted.clone()
    for samples, rows in (
        (recorded, is_converted & ~is_cut),
        (recorded, is_converted & is_cut),
        (conductance_g0, ~is_converted & is_cut),
    ):
        if rows.any():
            block = TraceBlock(samples, starts[rows], stops[rows], traces.step_nm[rows])
            if is_cut[rows].all():
                block = rupture_windows(block, *recordings[rows].T)
            own = own.scatter(np.flatnonzero(rows), fingerprints(TraceSet((block,))))
    return pl.DataFrame({FINGERPRINT: own, CONVERTED_FINGERPRINT: converted})
