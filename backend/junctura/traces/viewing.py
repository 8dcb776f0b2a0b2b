"""Single traces over a 2D histogram, at a cost that does not grow with the set."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from junctura.traces.aligned import aligned, drawn_log_g, thinned
from junctura.traces.defaults import choose_grid, choose_levels, has_distance
from junctura.traces.histograms import Histograms
from junctura.traces.instrument import estimate_instrument, sample_rows
from junctura.traces.kernels import Grid, Levels
from junctura.traces.scan import scan
from junctura.traces.traceset import TraceSet

MOST_POINTS = 3000
_SAMPLED_TRACES = (20, 2000)
_SAMPLED_SAMPLES = 8_000_000


@dataclass(frozen=True)
class Curve:
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    thinned: bool
    # The axes' titles, if it has no place in the 2D histogram.
    axes: tuple[str, str] | None = None


@dataclass(frozen=True)
class Viewer:
    """The axes come from the whole set, so they stay put from one selection to the next."""

    traces: TraceSet
    # False for sweeps and holds.
    is_pull: NDArray[np.bool_]
    levels: Levels
    grid: Grid
    in_nm: bool
    digitiser_g0: float

    @classmethod
    def of(cls, traces: TraceSet, is_pull: NDArray[np.bool_]) -> Self:
        pulls = traces.take(is_pull) if is_pull.any() else traces
        instrument = estimate_instrument(pulls)
        levels = choose_levels(pulls, instrument)
        grid = choose_grid(pulls, instrument, levels, bins=100)
        digitiser_g0 = instrument.digitiser_step_g0 or 0
        return cls(traces, is_pull, levels, grid, has_distance(pulls), digitiser_g0)

    def histograms(self, rows: NDArray[np.integer]) -> Histograms:
        """Of an even sample of these traces."""
        chosen = self.traces.take(rows[self.is_pull[rows]])
        affordable = _SAMPLED_SAMPLES * len(chosen) // max(chosen.lengths.sum(), 1)
        sample = chosen.take(sample_rows(chosen, int(np.clip(affordable, *_SAMPLED_TRACES))))
        digitisers_g0 = np.full(len(sample), self.digitiser_g0, np.float32)
        found = scan(sample, self.levels, self.grid, in_nm=self.in_nm, digitisers_g0=digitisers_g0)
        return found.histograms

    def curve(self, row: int, start: float | None, stop: float | None) -> Curve:
        """The part between two distances; by default, what the histogram spans."""
        trace, grid, in_nm = self.traces[row], self.grid, self.in_nm and bool(self.is_pull[row])
        [mark] = scan(self.traces.take([row]), self.levels, in_nm=in_nm).marks
        if not self.is_pull[row]:
            mark["zero"], mark["making"] = -1, False
        distance, conductance_g0 = aligned(trace, mark, in_nm)
        span, axes = (-np.inf, np.inf), None
        if mark["zero"] < 0:
            axes = "Distance from the start (nm)" if in_nm else "Sample", "log(G/G₀)"
        else:
            span = grid.distance_min, grid.distance_min + grid.distance_width * grid.distance_bins
        start, stop = span[0] if start is None else start, span[1] if stop is None else stop
        inside = np.flatnonzero((distance >= start) & (distance <= stop))
        # One more sample each way takes the line to the edge.
        part = slice(max(inside[0] - 1, 0), inside[-1] + 2) if len(inside) else slice(0)
        distance, conductance_g0 = distance[part], conductance_g0[part]
        kept = thinned(conductance_g0, MOST_POINTS)
        log_g = drawn_log_g(conductance_g0[kept], grid.log_g_min)
        return Curve(distance[kept].round(7), log_g, len(kept) < len(distance), axes)


def sweep_curve(bias_v: NDArray[np.floating], current_a: NDArray[np.floating]) -> Curve:
    kept = thinned(current_a, MOST_POINTS)
    x, y = bias_v[kept].astype(np.float64), 1e9 * current_a[kept].astype(np.float64)
    return Curve(x, y, len(kept) < len(bias_v), ("Bias (V)", "Current (nA)"))
