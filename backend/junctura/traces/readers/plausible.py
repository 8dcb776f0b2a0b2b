"""Refuses numbers that have the shape of traces but are something else."""

import numpy as np

from junctura.core.errors import InputError
from junctura.traces.cutting import closed_level, find_switches
from junctura.traces.readers.base import MIN_SAMPLES, InputFile, Part, UnclearLayout
from junctura.traces.readers.shapes import is_whole
from junctura.traces.spool import excerpt, spread


def check_traces(part: Part, file: InputFile) -> None:
    if part.exact:
        return
    traces = part.traces[spread(len(part.traces), 16)]
    # One look at one trace settles nearly every file.
    first = traces[0][:64]
    if len(first) < MIN_SAMPLES or not (first != np.round(first))[np.isfinite(first)].any():
        _check_values(part, file)
    if not part.uncut and not part.unit and not part.has_axis and not file.options.layout:
        _check_not_recordings(part)


def _check_values(part: Part, file: InputFile) -> None:
    values = np.concatenate(
        [excerpt(trace, 2**15) for trace in part.traces[spread(len(part.traces), 200)]]
    )
    values = values[np.isfinite(values)]
    is_vague = not part.unit and part.layout != "numbered arrays"
    if is_vague and len(values) < (1 if file.options.layout else MIN_SAMPLES // 2):
        raise InputError("it holds too few numbers for a trace.")
    counts_of_converter = (file.options.unit or part.unit or "g0") not in ("g0", "log10_g0")
    if is_vague and not counts_of_converter and is_whole(values) and values.max() < 1e7:
        if file.options.unit == "log10_g0" and values.min() < -1:
            return
        raise UnclearLayout(
            "it holds only whole numbers, as labels or a histogram do. If they are a converter's "
            "counts, set `unit` to volt and `gain_a_per_v` to the current per count.",
            ["unit"],
        )


def _check_not_recordings(part: Part) -> None:
    """A few long lines that each open and close many times are channels, not traces."""
    if len(part.traces[0]) < 1000 or len(part.traces) > 256:
        return
    for trace in part.traces[:2]:
        values = excerpt(trace).astype(np.float32)
        values = (
            10**values
            if np.mean(values < -1) > 0.1 and np.nanmax(values) > -0.5
            else np.abs(values)
        )
        at = find_switches(values, closed_level(values)).at
        if len(at) < 6 or at[-1] - at[0] < len(values) / 2:
            return
    raise UnclearLayout(
        f"its {len(part.traces)} rows or columns each open and close many times. Set `channel` to "
        "the one to cut as a recording, or `layout` to rows or columns if each is one trace.",
        ["channel", "layout"],
    )
