"""One streaming pass over a set of traces, on every core."""

from dataclasses import dataclass
from functools import cached_property, reduce
from threading import local
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.chunks import Chunks, Share, compute_locally, split_by_cost
from junctura.core.progress import Progress, no_progress
from junctura.traces.blocks import Arrays, map_blocks
from junctura.traces.histograms.counts import FINE_PER_ROW, Histograms
from junctura.traces.histograms.instrument import GOLD_CONTACT_G0
from junctura.traces.histograms.kernels import MARKS, Grid, Levels, scan_traces
from junctura.traces.traceset import TraceSet

# Batches of consecutive traces: what a peak's standard error resamples.
BATCHES = 32
NO_GRID = Grid(0.0, 1.0, 0, 0.0, 1.0, 0)

_SECONDS_PER_SAMPLE = 3e-9


@dataclass(frozen=True)
class Scan:
    """What the pass finds."""

    # A record of `kernels.MARKS` for each trace.
    marks: NDArray[Any]
    # Each trace's own histogram.
    counts: NDArray[np.float32]
    # The fine 1D histogram of each batch, and the batch that each trace is in.
    batches: NDArray[np.int64]
    batch_of: NDArray[np.int64]
    # How many traces of each batch have samples in range.
    batch_traces: NDArray[np.intp]
    histograms: Histograms

    @property
    def log_g_edges(self) -> NDArray[np.float64]:
        """Of the bins of `counts`."""
        return self.histograms.log_g_edges[:: len(self.histograms.counts) // self.counts.shape[1]]

    @cached_property
    def passing(self) -> NDArray[np.float64]:
        """For each bin of `counts`, the share of traces whose tunnelling starts above it."""
        below_contact = np.searchsorted(self.log_g_edges[:-1], -0.3)
        rows = slice(None, None, 1 + len(self.counts) // 1500)
        counts, marks = self.counts[rows, :below_contact], self.marks[rows]
        above = np.cumsum(counts[:, ::-1], axis=1)[:, ::-1]
        if below_contact == self.counts.shape[1]:
            # Traces that never show gold come down from above the range.
            above += np.where(marks["whole_gold_step"], 0, marks["above_range"])[:, None]
        # The first few samples may be the amplifier on its way down from the contact.
        settling = np.maximum(0.02 * counts.sum(axis=1, keepdims=True), 2)
        passed = np.minimum((above - counts / 2) / settling, 1).sum(axis=0, dtype=np.float64)
        passed = np.append(passed, np.zeros(self.counts.shape[1] - len(passed)))
        return passed / max(passed.max(), 1e-9)


def scan(
    traces: TraceSet,
    levels: Levels,
    grid: Grid = NO_GRID,
    *,
    in_nm: bool,
    bins: int = 0,
    digitisers_g0: NDArray[np.float32] | None = None,
    floors_g0: NDArray[np.floating] | None = None,
    progress: Progress = no_progress,
    share: Share = compute_locally,
) -> Scan:
    """Marks every trace and, given a grid, bins it. `bins` divides the grid's fine bins.

    Distances in `levels`, `grid` and the result are in nm if `in_nm`, else in samples.
    `floors_g0` gives each trace a floor of its own, in place of that in `levels`.
    """
    count = len(traces)
    steps = traces.step_nm if in_nm else np.ones(count)
    digitisers = np.zeros(count, np.float32) if digitisers_g0 is None else digitisers_g0
    floors = np.full(count, levels.floor_g0 if floors_g0 is None else floors_g0, np.float64)
    filled = np.cumsum(traces.lengths > 0)
    n_batches = int(np.clip(filled.max(initial=0), 1, BATCHES))
    batch_of = (filled - 1).clip(0) * n_batches // filled.max(initial=1)
    marks, counts = np.zeros(count, MARKS), np.zeros((count, bins), np.float32)
    shapes = {
        "batches": (n_batches, grid.fine_bins),
        "image": (grid.distance_bins + 2, grid.fine_bins // FINE_PER_ROW + 2),
        "initial": (FINE_PER_ROW + grid.fine_bins + 1,),
    }

    def no_sums() -> dict[str, NDArray[np.int64]]:
        return {name: np.zeros(shape, np.int64) for name, shape in shapes.items()}

    def scan_span(span: slice, progress: Progress) -> dict[str, NDArray[Any]]:
        # Each thread adds to its own whole numbers, so the sums depend on no thread or worker.
        own, parts = local(), [no_sums()]

        def scan_run(arrays: Arrays, within: slice) -> None:
            if not hasattr(own, "sums"):
                own.sums = no_sums()
                parts.append(own.sums)
            rows = slice(span.start + within.start, span.start + within.stop)
            given = steps[rows], digitisers[rows], floors[rows], batch_of[rows]
            scan_traces(
                *arrays, *given, levels, grid, marks[rows], counts[rows], *own.sums.values()
            )

        some = traces if len(spans) == 1 else traces.take(np.arange(span.start, span.stop))
        map_blocks(scan_run, some, in_nm, progress, "Making histograms")
        added = {name: reduce(np.add, (part[name] for part in parts)) for name in shapes}
        return {"marks": marks[span], "counts": counts[span], **added}

    spans, sums = split_by_cost(traces.lengths * _SECONDS_PER_SAMPLE), no_sums()
    chunks = Chunks(spans, scan_span, (levels, grid, digitisers, floors))
    for span, chunk in zip(spans, share(chunks, progress), strict=True):
        marks[span], counts[span] = chunk["marks"], chunk["counts"]
        for name in shapes:
            sums[name] += chunk[name]
    batches, image, initial = sums.values()
    moving = steps[traces.lengths > 1]
    used = marks["in_range"] > 0
    histograms = Histograms(
        traces=int(used.sum()),
        aligned_traces=int((used & (marks["zero"] >= 0)).sum()),
        log_g_edges=np.linspace(grid.log_g_min, grid.log_g_max, grid.fine_bins + 1),
        counts=batches.sum(axis=0),
        image=image[1:-1, 1:-1].T.copy(),
        distance_edges=grid.distance_min + grid.distance_width * np.arange(grid.distance_bins + 1),
        distance_unit="nm" if in_nm else "samples",
        align_g0=levels.align_g0,
        initial_counts=initial[FINE_PER_ROW:-1],
        initial_length=grid.initial_length,
        initial_traces=int((used & (marks["rupture"] >= 0)).sum()),
        gold_lengths=marks["gold_length"][has_gold_step(marks, levels)],
        step=float(np.median(moving)) if len(moving) else 1.0,
    )
    return Scan(
        marks,
        counts,
        batches,
        batch_of,
        np.bincount(batch_of[used], minlength=n_batches),
        histograms,
    )


def has_gold_step(marks: NDArray[Any], levels: Levels) -> NDArray[np.bool_]:
    """The traces whose `gold_length` is that of a whole step, which ends in a rupture."""
    return marks["whole_gold_step"] & marks["opens"] & (levels.contact_g0 == GOLD_CONTACT_G0)
