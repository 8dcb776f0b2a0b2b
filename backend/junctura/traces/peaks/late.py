"""Peaks of the samples far from the rupture, where the tunnelling current has faded.

Near the rupture, tunnelling adds to a plateau and hides low plateaus for longer than high ones.
A cut at one distance for all traces removes both effects, and favours no level.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from junctura.traces.blocks import Arrays, map_blocks
from junctura.traces.histograms import FINE_PER_ROW
from junctura.traces.instrument import Instrument
from junctura.traces.kernels import Grid, bin_spans
from junctura.traces.peaks.fit import Fit, fit_gaussians
from junctura.traces.peaks.measures import (
    BIN_DECADES,
    MOLECULAR_LOG_G,
    Peak,
    batched,
    center_errors,
    contributions,
    trusted_range,
)
from junctura.traces.plateau_lengths import plateau_lengths
from junctura.traces.scan import Scan
from junctura.traces.traceset import TraceSet

# The cut lies where this share of a peak's plateaus have ended, judged by so many traces.
_ENDED_SHARE = 0.3
_SAMPLED_TRACES = 250
_FEWEST_TRACES = 40
# With more background under its low flank, over its height, tunnelling has not faded yet.
_FADED = 0.6


@dataclass(frozen=True)
class LateCenter:
    center_log_g0: float
    stderr_decades: float
    # After the rupture, in nm or samples.
    beyond: float


@dataclass(frozen=True)
class LateSamples:
    """Bins again what a scan has marked."""

    traces: TraceSet
    scan: Scan
    grid: Grid
    digitisers_g0: NDArray[np.float32]
    instrument: Instrument

    def center_of(self, peak: Peak, fit: Fit) -> LateCenter | None:
        """Where a peak of `fit` lies late in its plateaus. None if too little of it is left."""
        if peak.effective_traces < _FEWEST_TRACES or not (beyond := self._cut_for(peak, fit)):
            return None
        limits = trusted_range(self.scan, self.instrument, MOLECULAR_LOG_G)
        window = max(limits[0], fit.log_g[0] - 0.3), min(limits[1], fit.log_g[-1])
        batches = self.batches_beyond(beyond, window[0] - 2 * BIN_DECADES)
        # The traces' own histograms say where tunnelling starts, which matters little so far out.
        late = replace(
            self.scan, batches=batches, counts=self.scan.counts[:0], marks=self.scan.marks[:0]
        )
        guesses = list(zip(fit.centers.tolist(), fit.widths.tolist(), strict=True))
        own = int(np.argmin(np.abs(fit.centers - peak.center_log_g0)))
        again = fit_gaussians(batched(late).passed_by_all(), guesses, window)
        if again is None:
            return None
        center, error = again.centers[own], center_errors(late, again, BIN_DECADES)[own]
        width, shift = peak.width_decades, center - peak.center_log_g0
        below = np.interp(center - 1.5 * width, again.log_g, again.background)
        if below > _FADED * again.heights[own] or error > width / 2 or not -2 < shift / width < 1:
            return None
        return LateCenter(float(center), float(error), beyond)

    def batches_beyond(self, distance: float, log_g_min: float) -> NDArray[np.int64]:
        """As `Scan.batches` above `log_g_min`, from this far after the rupture to the end."""
        lowest = np.float32(10**log_g_min - self.digitisers_g0.max())
        marks, lengths = self.scan.marks, self.traces.lengths
        steps = self.traces.step_nm if self._in_nm else np.ones(len(marks))
        last = np.where(marks["rupture"] >= 0, marks["end"], 0)
        first = np.fmin(marks["rupture"].clip(0) + distance / steps.clip(1e-9), last).astype(int)
        first, last = np.where(marks["making"], lengths - [last, first], [first, last])
        sums, shape = [], (len(self.scan.batches), FINE_PER_ROW + self.grid.fine_bins + 1)

        def add(arrays: Arrays, rows: slice) -> None:
            conductance_g0, _, starts, _ = arrays
            batch_of = self.scan.batch_of[rows]
            batches = np.zeros((batch_of[-1] - batch_of[0] + 1, shape[1]), np.int64)
            spans = starts + first[rows], starts + last[rows], self.digitisers_g0[rows]
            bin_spans(conductance_g0, *spans, batch_of - batch_of[0], lowest, self.grid, batches)
            sums.append((batch_of[0], batches))

        map_blocks(add, self.traces, self._in_nm)
        total = np.zeros(shape, np.int64)
        for start, batches in sums:
            total[start : start + len(batches)] += batches
        return total[:, FINE_PER_ROW:-1]

    @property
    def _in_nm(self) -> bool:
        return self.scan.histograms.distance_unit == "nm"

    def _cut_for(self, peak: Peak, fit: Fit) -> float | None:
        center, width = peak.center_log_g0, peak.width_decades
        rows = np.arange(0, len(self.traces), 1 + len(self.traces) // 2500)
        weights = contributions(
            replace(self.scan, counts=self.scan.counts[rows]), fit, center, width
        )
        # Evenly by weight, squared so that tunnelling traces, which add little, count for less.
        reached = np.cumsum(weights**2)
        places = (np.arange(_SAMPLED_TRACES) + 0.5) / _SAMPLED_TRACES * reached[-1]
        rows = rows[np.searchsorted(reached, places)]
        low = max(center - 2 * width, self.grid.log_g_min)
        sample = self.traces.take(rows), self.scan.marks[rows]
        lengths = plateau_lengths(*sample, (low, center + 2 * width), self._in_nm)[0]
        lengths = lengths[np.isfinite(lengths)]
        return float(f"{np.quantile(lengths, _ENDED_SHARE):.2g}") if len(lengths) else None
