"""Refuses numbers that have the shape of traces but are something else."""

import numpy as np

from junctura.core.arrays import AnyArray
from junctura.core.errors import InputError
from junctura.core.spool import even_slice, excerpt
from junctura.traces.io.formats.base import MIN_SAMPLES, AmbiguousLayoutError, InputFile, Part
from junctura.traces.io.formats.channels import MAX_CHANNELS
from junctura.traces.io.formats.shapes import is_whole
from junctura.traces.io.inference.cutting import closed_level_g0, find_switches


def check_traces(part: Part, file: InputFile) -> None:
    """Raises InputError for labels, histograms, per-trace results and uncut channels."""
    if part.is_exact or part.bias:
        return
    traces = part.traces[even_slice(len(part.traces), 16)]
    # One look at one trace settles nearly every file.
    first = traces[0][:64]
    if len(first) < MIN_SAMPLES or not (first != np.round(first))[np.isfinite(first)].any():
        _check_not_integers(part, file)
    if part.is_uncut and not (part.unit or part.has_axis or file.options.layout):
        _check_correlated(first, part, file)
    if part.is_uncut or part.unit or file.options.layout or len(part.traces) < 2:
        return
    if isinstance(part.traces, np.ndarray) or part.layout.is_by_row or part.layout.is_by_column:
        _check_not_recordings(part)
        if part.layout.is_by_column and len(part.traces) <= 3:
            _check_similar_ranges(part)


def _check_correlated(first: AnyArray, part: Part, file: InputFile) -> None:
    """Refuses uncorrelated values of order 1, such as a length for each trace."""
    if file.options.unit not in (None, "g0") or len(first) < MIN_SAMPLES or not first[1] > 0.01:
        return
    if (first[1:] != first[:-1]).all() and np.abs(np.diff(first)).mean() > 0.1 * first.mean():
        values = excerpt(part.traces[0]).astype(np.float64)
        scatter = np.abs(values - np.median(values)).mean()
        if np.median(values) > 0.05 and np.abs(np.diff(values)).mean() > scatter:
            raise AmbiguousLayoutError(
                "its values follow no order, like one result for each trace. If it is a trace, "
                "set `layout` to one_per_file.",
                ["layout"],
            )


def _check_not_integers(part: Part, file: InputFile) -> None:
    """Refuses too few numbers, or only whole ones, unless the file names their unit."""
    if part.unit:
        return
    traces = part.traces[even_slice(len(part.traces), 200)]
    values = np.concatenate([excerpt(trace, 2**15) for trace in traces])
    values = values[np.isfinite(values)]
    if len(values) < (1 if file.options.layout else MIN_SAMPLES // 2):
        raise InputError("it holds too few numbers for a trace.")
    is_conductance = file.options.unit in (None, "g0", "log10_g0")
    if is_conductance and is_whole(values) and values.max() < 1e7:
        if file.options.unit == "log10_g0" and values.min() < -1:
            return
        raise AmbiguousLayoutError(
            "it holds only whole numbers, as labels or a histogram do. If they are a converter's "
            "counts, set `unit` to volt and `gain_a_per_v` to the current per count.",
            ["unit"],
        )


def _check_not_recordings(part: Part) -> None:
    """Long lines that open and close again and again are channels, not traces."""
    if len(part.traces[0]) < 1000 or len(part.traces) > 256:
        return
    # Among many, one may be a trace whose contact came back.
    few = len(part.traces) <= MAX_CHANNELS
    are_recordings = map(_opens_and_closes_repeatedly, part.traces[: MAX_CHANNELS if few else 3])
    if any(are_recordings) if few else all(are_recordings):
        raise AmbiguousLayoutError(
            f"its {len(part.traces)} rows or columns include continuous recordings. Set `channel` "
            "to the one to cut, or `layout` to rows or columns if each is one trace.",
            ["channel", "layout"],
        )


def _opens_and_closes_repeatedly(line: AnyArray) -> bool:
    values = excerpt(line).astype(np.float32)
    is_logarithm = np.mean(values < -1) > 0.1 and np.fmax.reduce(values) > -0.5
    values = 10**values if is_logarithm else np.abs(values)
    at = find_switches(values, closed_level_g0(values)).at
    if len(at) < 5 or at[-1] - at[0] < len(values) / 2:
        return False
    short, long = np.quantile(at[2:] - at[:-2], [0.25, 0.75])
    return bool(long < 2 * short or len(at) >= 30)


def _check_similar_ranges(part: Part) -> None:
    """Two or three unnamed columns may be traces, or one trace and another channel."""
    finite = [values[np.isfinite(values)] for values in map(excerpt, part.traces)]
    ranges = np.array([np.quantile(v.astype(float), [0.02, 1]) for v in finite if len(v)])
    if len(ranges) < 2:
        return
    spans = np.ptp(ranges, axis=1)
    if spans.min() < 0.03 * spans.max() or np.ptp(ranges, axis=0).min() > 0.35 * spans.max():
        raise AmbiguousLayoutError(
            "its columns differ too much to be traces of one instrument. Set `channel` to the "
            "number of the signal, or `layout` to columns if each is a trace.",
            ["channel", "layout"],
        )
