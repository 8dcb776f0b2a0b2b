"""Whether traces hold a molecule, and at which levels: the one verdict of every analysis."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.base import Selection
from junctura.analyses.shared.trace_scan import sources as source_rows
from junctura.analyses.shared.tunnelling_filter import NOISE_REASON, Filtered, filter_traces
from junctura.core.chunks import Share, compute_locally
from junctura.core.progress import Progress, no_progress, subprogress
from junctura.core.wording import listed
from junctura.learning.networks.device import DeviceChoice
from junctura.traces.filtering.model import THRESHOLD, FilterModel
from junctura.traces.histograms.instrument import estimate_instrument
from junctura.traces.steps.fitting import Steps, fit_steps
from junctura.traces.steps.floor import Source
from junctura.traces.steps.passes import unfitted_pulls
from junctura.traces.traceset import TraceSet


def sources_among(sources: Sequence[Source], rows: NDArray[np.intp]) -> list[Source]:
    """As of these rows alone, which ascend."""
    places = ((np.flatnonzero(np.isin(rows, own)), instrument) for own, instrument in sources)
    return [(own, instrument) for own, instrument in places if len(own)]


def examine(
    traces: TraceSet,
    sources: Sequence[Source] | None = None,
    model: Path | FilterModel | None = None,
    *,
    floor_g0: float | None = None,
    threshold: float = THRESHOLD,
    device: DeviceChoice = "cpu",
    progress: Progress = no_progress,
    share: Share = compute_locally,
) -> tuple[Steps, Filtered]:
    """What the step model and the filter network each find, against the same floors."""
    sources = sources or [(np.arange(len(traces)), estimate_instrument(traces))]
    fitting, filtering = subprogress(progress, 0, 0.5), subprogress(progress, 0.5, 1)
    steps = fit_steps(traces, sources, floor_g0=floor_g0, progress=fitting, share=share)
    filtered = filter_traces(
        traces,
        model,
        threshold=threshold,
        device=device,
        progress=filtering,
        sources=sources,
        resolved_g0=steps.pulls["resolved_g0"],
        share=share,
    )
    return without_fits(steps, filtered.refused), filtered


def without_fits(steps: Steps, rows: NDArray[np.intp]) -> Steps:
    """As if these traces could not be fitted: the model would find plateaus in mere noise."""
    if not len(rows):
        return steps
    pulls = steps.pulls.copy()
    pulls[rows] = unfitted_pulls(len(rows))
    return Steps(pulls, steps.candidates[~np.isin(steps.candidates["row"], rows)], steps.in_nm)


def refusal_notes(selection: Selection, refused: NDArray[np.intp]) -> Iterator[str]:
    """`refused` are rows of the selection, from `Filtered.refused`."""
    if len(refused):
        own = source_rows(selection).items()
        names = [f"`{name}`" for name, rows in own if name and np.isin(rows, refused).any()]
        yield (
            f"Warning: no molecule was looked for in {listed(names) if names else 'these traces'}. "
            f"Those do not look like breaking traces: {NOISE_REASON}"
        )
