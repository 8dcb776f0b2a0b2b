"""How far past the point of rupture the electrodes must be pushed to touch again."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.traces.histograms.counts import centers
from junctura.traces.traceset import TraceSet

Vector = NDArray[np.float64]

# A trace tunnels at a level if it takes the usual distance to cross this window, within a factor.
_WINDOW_DECADES = 0.8
_FACTOR = 1.7


def open_travel(traces: TraceSet, marks: NDArray[Any], in_nm: bool) -> Vector:
    """From each trace's rupture, or to its contact, as far as it was recorded while open."""
    samples = traces.lengths - 1 - marks["rupture"]
    travel = samples * (traces.step_nm if in_nm else 1.0)
    first = 0
    for block in traces.blocks:
        own = slice(first, first + len(block))
        first += len(block)
        if in_nm and block.distance_nm is not None:
            starts = np.where(marks["making"][own], block.starts, block.stops - 1 - samples[own])
            x = block.distance_nm.take([starts, starts + samples[own]], mode="clip")
            travel[own] = np.abs(x[1] - x[0])
    return np.where(marks["rupture"] >= 0, travel, np.nan)


def from_tunnelling(
    pulls: NDArray[np.float32], pushes: NDArray[np.float32], edges: Vector, contact_g0: float
) -> tuple[Vector, Vector]:
    """The snap-back, and a lower bound where it is not known; from each trace's histogram.

    One tunnelling conductance means one gap. So the push's way from that level to contact, less
    the pull's from the rupture to it, is the snap-back. If the pull jumped past the level, or a
    molecule held it above, the difference is too small.
    """
    below = int((centers(edges) < np.log10(contact_g0)).sum())
    part = max(1, round(_WINDOW_DECADES / 3 / (edges[1] - edges[0])))
    width = 3 * part
    unknown = np.full(len(pulls), np.nan)
    if below <= width + 1 or not len(pulls):
        return unknown, unknown
    # Samples between the contact and each level, from the top down.
    pull, push = (np.cumsum(counts[:, below - 1 :: -1], axis=1) for counts in (pulls, pushes))
    some = push[:: 1 + len(push) // 1000]
    crossed = some[:, width:] - some[:, :-width]
    # Molecules lengthen some crossings, and a jump to contact shortens others.
    usual = np.quantile(crossed[crossed > 0], 0.4) if crossed.any() else np.nan

    def tunnels(way: NDArray[np.float32]) -> NDArray[np.bool_]:
        dwell, thirds = way[:, width:] - way[:, :-width], way[:, part:] - way[:, :-part]
        # The edge of a plateau may take as long, but only in part of the window.
        spread = thirds > usual / 9
        is_even = spread[:, : -2 * part] & spread[:, part:-part] & spread[:, 2 * part :]
        return is_even & (dwell > usual / _FACTOR) & (dwell < usual * _FACTOR)

    # At the middle of each window.
    differences = (push - pull)[:, width - width // 2 : below - width // 2]
    differences[~tunnels(push)] = np.nan
    least = np.fmax.reduce(differences, axis=1)
    differences[~tunnels(pull) | (differences < least[:, None] - usual / 2)] = np.nan
    found = _row_medians(differences)
    return found, np.where(np.isnan(found), least, np.nan)


def _row_medians(values: NDArray[Any]) -> Vector:
    ordered, counts = np.sort(values, axis=1), np.isfinite(values).sum(axis=1)
    rows = np.arange(len(values))
    return (ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]).astype(np.float64) / 2
