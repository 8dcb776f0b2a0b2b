"""From a selection to its histograms, flags and per-trace values: how trace analyses begin."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from junctura.analyses.base import Selection
from junctura.analyses.shared.trace_parameters import TraceParameters
from junctura.analyses.shared.trace_summary import summarise
from junctura.core.chunks import Share, compute_locally
from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress
from junctura.core.threads import one_thread
from junctura.traces.histograms.counts import Histograms, centers, correlation_map
from junctura.traces.histograms.defaults import choose_grid, choose_levels, has_distance
from junctura.traces.histograms.instrument import Instrument, common_instrument, estimate_instrument
from junctura.traces.histograms.kernels import Grid, Levels
from junctura.traces.histograms.quality import describe_flags, find_flags
from junctura.traces.histograms.scan import Scan, has_gold_step, scan
from junctura.traces.steps.floor import Source
from junctura.traces.traceset import TraceSet

_MOST_COUNTS = 1 << 30
# Folders are told apart only while they are few, and each holds enough traces to judge it by.
_MOST_FOLDERS = 16
_FEWEST_TRACES = 20
# Classes follow their sources once those explain this share of their variance.
_FOLLOWS_SOURCES = 0.7


@dataclass(frozen=True)
class Survey:
    """The instruments of a selection, which are known before its traces are scanned."""

    # With those that have a reading problem emptied.
    traces: TraceSet
    # Of each dataset or folder; and beside it, its rows.
    instruments: dict[str, Instrument]
    sources: list[Source]

    @classmethod
    def of(cls, selection: Selection) -> "Survey":
        traces = _emptied(selection.traces, _problems(selection).is_not_null().to_numpy())
        instruments, found = {}, []
        for name, rows in sources(selection).items():
            if (estimate := estimate_instrument(traces.take(rows))).highest_g0:
                instruments[name] = estimate
                found.append((rows, estimate))
        if not found:
            raise InputError(
                "The selection holds no positive conductance. Check the selection, and the read "
                "options `unit` and `bias_v` for a wrong sign."
            )
        return cls(traces, instruments, found)


@dataclass(frozen=True)
class TraceScan:
    selection: Selection
    # The selection's traces, with those that have a reading problem emptied.
    traces: TraceSet
    # Of each dataset or folder, and the worst of them.
    instruments: dict[str, Instrument]
    instrument: Instrument
    digitisers_g0: NDArray[np.float32]
    levels: Levels
    grid: Grid
    found: Scan
    # True if steps differ among the traces, and `counts` are scaled to the median step.
    rescaled: bool

    @property
    def histograms(self) -> Histograms:
        return self.found.histograms

    @property
    def counts(self) -> NDArray[np.float32]:
        """Each selected trace's own histogram."""
        return self.found.counts

    @property
    def log_g_edges(self) -> NDArray[np.float64]:
        return self.found.log_g_edges

    @property
    def log_g_centers(self) -> NDArray[np.float64]:
        return centers(self.log_g_edges)

    @cached_property
    def usable(self) -> NDArray[np.bool_]:
        """Traces that open, and have samples in range."""
        return self.found.marks["opens"] & (self.found.marks["in_range"] > 0)

    @cached_property
    def flags(self) -> dict[str, NDArray[np.bool_]]:
        return find_flags(self.traces, self.found.marks, self.instrument)

    @cached_property
    def table(self) -> pl.DataFrame:
        """Beside the selection's ids. Samples are numbered as they were recorded."""
        marks, unit = self.found.marks, self.histograms.distance_unit
        making, last = marks["making"], self.traces.lengths - 1
        gold_lengths = np.where(has_gold_step(marks, self.levels), marks["gold_length"], np.nan)
        quality, problems = describe_flags(self.flags), _problems(self.selection)

        def as_recorded(samples: NDArray[np.int64]) -> pl.Series:
            numbers = pl.Series(np.where(making, last - samples, samples))
            return numbers.scatter(np.flatnonzero((samples < 0) | (samples > last)), None)

        return pl.DataFrame(
            {
                "quality": problems.fill_null(quality) if problems.count() else quality,
                "read_backwards": making.copy(),
                "rupture_sample": as_recorded(marks["rupture"]),
                "end_sample": as_recorded(marks["end"]),
                "rested": marks["rested"].copy(),
                f"length_{unit}": marks["length"].astype(np.float64).round(6),
                f"gold_length_{unit}": gold_lengths.astype(np.float64).round(6),
                "samples_in_range": marks["in_range"].copy(),
                "floor_g0": np.where(marks["rested"], marks["floor_g0"], np.nan),
            },
            nan_to_null=True,
        )

    def histograms_of(self, rows: ArrayLike) -> Histograms:
        """The histograms of some traces, given by a mask or by number, on the same bins."""
        rows = np.arange(len(self.traces))[np.asarray(rows)] if np.size(rows) else np.arange(0)
        return scan(
            self.traces.take(rows),
            self.levels,
            self.grid,
            in_nm=self.histograms.distance_unit == "nm",
            digitisers_g0=self.digitisers_g0[rows],
        ).histograms

    def correlation(self) -> NDArray[np.float64]:
        with one_thread():
            return correlation_map(self.counts, self.usable)

    def summary(self) -> dict[str, Any]:
        return summarise(self)

    def source_notes(self, first: NDArray[np.bool_], second: NDArray[np.bool_]) -> Iterator[str]:
        """Says so if two classes are little more than the datasets or folders."""
        if len(self.instruments) < 2 or not (first.any() and second.any()):
            return
        either = first | second
        parts = [second[rows][either[rows]] for rows in sources(self.selection).values()]
        within = sum(len(part) * part.var() for part in parts if len(part))
        if 1 - within / (either.sum() * second[either].var()) >= _FOLLOWS_SOURCES:
            yield (
                "Warning: the classes follow the datasets or folders, so they may show how those "
                "were recorded, such as the step length or gain. `supervised-nn` with "
                "`column=dataset` compares them with that taken out."
            )


def scan_selection(
    selection: Selection,
    parameters: TraceParameters,
    progress: Progress = no_progress,
    initial_length: float | None = None,
    share: Share = compute_locally,
    survey: Survey | None = None,
) -> TraceScan:
    if len(selection) * parameters.bins > _MOST_COUNTS:
        raise InputError(
            f"{len(selection):,} traces with {parameters.bins} bins each are too many to hold. "
            "Select fewer traces, or lower `bins`."
        )
    survey = survey or Survey.of(selection)
    traces, instruments = survey.traces, survey.instruments
    digitisers_g0 = np.zeros(len(traces), np.float32)
    for rows, each in survey.sources:
        digitisers_g0[rows] = each.digitiser_step_g0 or 0
    instrument = common_instrument(list(instruments.values()))
    if floor_g0 := parameters.noise_floor_g0:
        instrument = replace(instrument, noise_floor_g0=floor_g0, resolved_g0=floor_g0)
    levels = choose_levels(
        traces, instrument, parameters.align_g0, parameters.rest_nm, parameters.end_at_floor
    )
    grid = choose_grid(
        traces,
        instrument,
        levels,
        parameters.bins,
        (parameters.log_g_min, parameters.log_g_max),
        (parameters.distance_min, parameters.distance_max),
        initial_length,
    )
    in_nm = has_distance(traces)
    found = scan(
        traces,
        levels,
        grid,
        in_nm=in_nm,
        bins=parameters.bins,
        digitisers_g0=digitisers_g0,
        progress=progress,
        share=share,
    )
    if not found.histograms.traces:
        raise InputError(
            f"No sample lies between log G = {grid.log_g_min:.3g} and {grid.log_g_max:.3g}. "
            "Set `log_g_min` and `log_g_max`, or check the read option `unit`."
        )
    rescaled = in_nm and _scale_to_median_step(found.counts, traces)
    return TraceScan(
        selection, traces, instruments, instrument, digitisers_g0, levels, grid, found, rescaled
    )


def _problems(selection: Selection) -> pl.Series:
    none = pl.Series("problem", dtype=pl.String).extend_constant(None, len(selection))
    return selection.columns.get_column("problem", default=none).cast(pl.String)


def _emptied(traces: TraceSet, rows: NDArray[np.bool_]) -> TraceSet:
    if not rows.any():
        return traces
    parts = np.split(rows, np.cumsum([len(block) for block in traces.blocks])[:-1])
    pairs = zip(traces.blocks, parts, strict=True)
    return TraceSet(tuple(replace(b, stops=np.where(part, b.starts, b.stops)) for b, part in pairs))


def sources(selection: Selection) -> dict[str, NDArray[np.integer]]:
    """The rows of each dataset, or of each folder: amplifier settings may differ among them."""
    rows = pl.DataFrame({"row": np.arange(len(selection))})
    names = [selection.ids["dataset"].cast(pl.String)] if "dataset" in selection.ids else []
    if "file" in selection.columns:
        files = selection.columns["file"].cast(pl.String).rle().struct.unnest()
        folders = files["value"].str.replace(r"/?[^/]*$", "").alias("folder")
        if 1 < folders.n_unique() <= _MOST_FOLDERS:
            folders = folders.gather(np.repeat(np.arange(len(files)), files["len"]))
            if folders.unique_counts().to_numpy().min() >= _FEWEST_TRACES:
                names.append(folders)
    if not names:
        return {"": rows["row"].to_numpy()}
    name = pl.concat_str(names, separator="/", ignore_nulls=True)
    groups = rows.with_columns(name=name).partition_by("name", as_dict=True)
    return {str(key[0]).strip("/"): group["row"].to_numpy() for key, group in groups.items()}


def _scale_to_median_step(counts: NDArray[np.float32], traces: TraceSet) -> bool:
    """Without this, the step length would be the strongest correlation between bins."""
    moving = traces.lengths > 1
    scales = np.where(moving, traces.step_nm / np.median(traces.step_nm[moving]), 1)
    if np.ptp(scales) < 0.01:
        return False
    counts *= scales.astype(np.float32)[:, None]
    return True
