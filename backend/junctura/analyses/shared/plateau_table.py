"""The plateaus of a scan's traces, and the table with a row for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.shared.judging import examine, sources_among, without_fits
from junctura.analyses.shared.trace_scan import TraceScan
from junctura.analyses.shared.tunnelling_filter import OnlyNoiseError, sources_of
from junctura.core.chunks import Share, compute_locally
from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress
from junctura.learning.components import Rows
from junctura.traces.classification.verdict import NOT_JUDGED, TUNNELLING, Verdict, classify
from junctura.traces.steps.fitting import Steps, fit_steps
from junctura.traces.steps.floor import Source
from junctura.traces.traceset import TraceSet


@dataclass(frozen=True)
class Judged:
    """Some traces of a scan, numbered from 0."""

    steps: Steps
    # The filter network's, of a molecule; NaN where it gives none.
    probability: NDArray[np.floating]
    verdict: Verdict
    # Those of a dataset or folder that holds only noise.
    refused: Rows

    @property
    def has_plateau(self) -> NDArray[np.bool_]:
        """Every trace with a clear plateau, and those whose faint one the network bears out."""
        return ~np.isin(self.verdict.labels, (TUNNELLING, NOT_JUDGED))

    @property
    def plateaus(self) -> NDArray[Any]:
        """The `PLATEAU` records of those traces."""
        return self.steps.candidates[self.has_plateau[self.steps.candidates["row"]]]


def judge_rows(
    scan: TraceScan,
    rows: Rows,
    noise_floor_g0: float | None,
    progress: Progress = no_progress,
    share: Share = compute_locally,
) -> Judged:
    """Of these traces alone. The rows ascend."""
    sources = sources_among(sources_of(scan, noise_floor_g0), rows)
    return judge_traces(scan.traces.take(rows), sources, noise_floor_g0, progress, share)


def judge_traces(
    traces: TraceSet,
    sources: Sequence[Source],
    noise_floor_g0: float | None = None,
    progress: Progress = no_progress,
    share: Share = compute_locally,
) -> Judged:
    try:
        steps, filtered = examine(
            traces, sources, floor_g0=noise_floor_g0, progress=progress, share=share
        )
        probability, refused = filtered.probability, filtered.refused
    except InputError as error:
        # The network cannot judge these traces, so the fit decides alone, unless they are noise.
        refused = np.arange(len(traces) if isinstance(error, OnlyNoiseError) else 0)
        steps = without_fits(fit_steps(traces, sources, floor_g0=noise_floor_g0), refused)
        probability = np.full(len(traces), np.nan, np.float32)
    return Judged(steps, probability, classify(steps, probability), refused)


def plateau_table(ids: pl.DataFrame, plateaus: NDArray[Any], unit: str) -> pl.DataFrame:
    """`ids` are those of the traces that were fitted, and `unit` is nm or samples."""
    fields = {
        "level_log_g0": "level_log_g0",
        f"slope_decades_per_{unit.removesuffix('s')}": "slope",
        f"start_{unit}": "start",
        f"length_{unit}": "length",
        f"clear_length_{unit}": "clear_length",
        "level_stderr_decades": "level_stderr_decades",
        "drop_decades": "drop_decades",
        "evidence": "evidence",
    }
    return ids[plateaus["row"].copy()].with_columns(
        step=plateaus["step"].astype(np.int64),
        **{name: rounded(plateaus[field]) for name, field in fields.items()},
        first_sample=plateaus["first_sample"].copy(),
        stop_sample=plateaus["stop_sample"].copy(),
    )


def rounded(values: NDArray[np.floating]) -> pl.Series:
    """Without the digits that single precision leaves behind. NaN becomes empty."""
    return pl.Series(values.astype(np.float64), nan_to_null=True).round_sig_figs(5)
