"""Parts a recording with a bias channel into its constant-bias signal, sweeps and holds.

Sweeps run across files, so a folder's files wait here until the last has been read.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import MissingOptionError
from junctura.core.spool import CHUNK_VALUES, Spool, TraceArrays, excerpt, iter_chunks
from junctura.traces.io.assembly.placing import Places
from junctura.traces.io.formats.base import Bias, InputFile, Part
from junctura.traces.io.formats.shapes import is_steady
from junctura.traces.io.inference.bias_stretches import SetSweeps, Stretch, stretches_of
from junctura.traces.io.inference.cutting import may_continue
from junctura.traces.io.units import Conversion
from junctura.traces.traceset import G0_SIEMENS

# The last are the part's samples as they were recorded; None if it holds those itself.
Sorted = tuple[InputFile, Part, Conversion, Places, TraceArrays | None]


@dataclass
class _Source:
    """A part whose samples have been set aside."""

    file: InputFile
    part: Part
    conversion: Conversion
    number: int
    origin: str
    # Of its lines, among all the waiting samples.
    edges: NDArray[np.int64]
    # With the line in which each starts.
    stretches: list[tuple[int, Stretch]] = field(default_factory=list)
    is_steady: bool = False
    is_stream: bool = False


class BiasedParts:
    def __init__(self, scratch: Path | None) -> None:
        self._scratch = scratch
        self._sources: list[_Source] = []
        self._spools = [Spool(kind, scratch) for kind in ("<f4", "<f4", "<f4", "<f8")]
        # Constant-bias samples so far, and one more for each recording.
        self._position = 0
        # An export is parted already.
        self._export: Sorted | None = None

    def takes(self, file: InputFile, conversion: Conversion) -> bool:
        """Whether such a part can wait with the others."""
        if self._export:
            return False
        last = self._sources[-1] if self._sources else None
        return not last or (
            last.file.folder == file.folder and last.conversion.needs_bias == conversion.needs_bias
        )

    def add(
        self, file: InputFile, part: Part, conversion: Conversion, lengths: Any, number: int
    ) -> None:
        assert part.bias is not None
        if part.exact:
            self._export = file, part, conversion, Places(number), None
            return
        recorded, signal, bias, axis = self._spools
        # At this bias, G/G0 is the current in amperes.
        plain = {"bias_v": 1 / G0_SIEMENS, "offset_g0": None, "series_resistance_ohm": None}
        convert = Conversion(conversion.unit, conversion.options.model_copy(update=plain))
        edges = signal.size + np.r_[0, np.cumsum(lengths)]
        for line, length in enumerate(lengths):
            for values in iter_chunks(part.traces[line][:length]):
                recorded.append(values)
                signal.append(convert(values))
            for values in iter_chunks(part.bias.lines[line][:length]):
                bias.append(np.where(np.isfinite(values), values * part.bias.volts, np.nan))
            bias.pad_to(signal.size)
            if part.axis is not None:
                axis.pad_to(edges[line])
                for values in iter_chunks(part.axis[line][:length]):
                    axis.append(values)
        kept = replace(part, traces=[], axis=None if part.axis is None else [], bias=None)
        self._sources.append(_Source(file, kept, conversion, number, part.bias.origin, edges))

    def close(self) -> None:
        for spool in self._spools:
            spool.close()

    def sorted_parts(self) -> Iterator[Sorted]:
        """The constant-bias signals, end to end, and then the sweeps and holds."""
        sources, export, self._sources, self._export = self._sources, self._export, [], None
        if sources:
            yield from self._parted(sources)
        if export:
            yield export

    def _parted(self, sources: list[_Source]) -> Iterator[Sorted]:
        _check_guesses(sources)
        self._recorded, self._signal, self._bias, self._axis = (s.finish() for s in self._spools)
        self._spools = [Spool(spool.dtype, self._scratch) for spool in self._spools]
        self._find_polarity(sources[0])
        firsts = {source.file.name: source.number for source in reversed(sources)}
        recordings = list(_recordings(sources))
        for recording in recordings:
            self._find_stretches(recording)
        self._mark_fragments(recordings)
        for are_traces in (True, False):
            for recording in recordings:
                found = (one for s in recording for one in self._gathered(s, are_traces))
                for index, (file, part, conversion, places, recorded) in enumerate(found):
                    places.joins_last, places.part = index > 0, places.source - firsts[file.name]
                    yield file, part, conversion, places, recorded

    def _find_polarity(self, source: _Source) -> None:
        """No junction conducts negatively, but amplifiers invert, and some give only |I|."""
        current, bias_v = excerpt(self._signal), excerpt(self._bias)
        self._is_current = source.conversion.needs_bias
        self._is_unsigned = not (current < 0).any() and (bias_v < -0.01).any()
        power = current.astype(np.float64) * bias_v
        opposes = np.nansum(power) < -0.5 * np.nansum(np.abs(power))
        self._sign = -1 if self._is_current and opposes and not self._is_unsigned else 1
        if self._sign < 0:
            source.file.note(
                "reversed_sign", "The current opposes the bias, so its sign was reversed."
            )

    def _conductance_g0(self, span: slice, bias_v: Any) -> NDArray[np.float32]:
        """As measured, before any correction."""
        if not self._is_current:
            return self._signal[span]
        g = self._signal[span] / (bias_v * (self._sign * G0_SIEMENS))
        return np.where(np.isfinite(g), np.abs(g) if self._is_unsigned else g, np.nan)

    def _find_stretches(self, recording: list[_Source]) -> None:
        first = recording[0]
        if first.part.uncut:
            spans = [slice(*source.edges) for source in recording]
            if all(is_steady(self._bias[span]) for span in spans) and not self._drifts(spans):
                for source in recording:
                    source.is_steady = True
                return
            groups = [[(source, 0) for source in recording]]
        else:
            groups = [[(first, line)] for line in range(len(first.edges) - 1)]
        known = SetSweeps(self._bias)
        for lines in groups:
            edges = np.array(
                [*(s.edges[i] for s, i in lines), lines[-1][0].edges[lines[-1][1] + 1]]
            )
            if not (found := known.again(edges)):
                found = stretches_of(
                    self._bias, self._conductance_g0, edges, first.part, first.file
                )
                known.note(edges, found)
            self._position += 1
            places = np.searchsorted(edges[1:-1], [stretch.start for stretch in found], "right")
            for place, stretch in zip(places, found, strict=True):
                stretch.position = self._position
                self._position += (stretch.stop - stretch.start) * (stretch.kind == "trace")
                lines[place][0].stretches.append((lines[place][1], stretch))
            if any(s.stop > edges[place + 1] + 1 for place, s in zip(places, found, strict=True)):
                for source in recording:
                    source.is_stream = True

    def _mark_fragments(self, recordings: list[list[_Source]]) -> None:
        """A recording of one ramp may be a whole measurement, or a stray file of a stream."""
        from junctura.traces.sweeps.ramps import has_set_limits

        lone = []
        for recording in recordings:
            first, found = recording[0], [s for source in recording for _, s in source.stretches]
            may_stream = first.part.uncut and first.file.options.layout != "one_per_file"
            if may_stream and len(found) == 1 and found[0].is_full:
                lone += found
        if lone:
            ends_v = self._bias[np.array([(sweep.start, sweep.stop - 1) for sweep in lone])]
            for sweep, is_full in zip(lone, has_set_limits(ends_v).tolist(), strict=True):
                sweep.is_full = is_full

    def _drifts(self, spans: list[slice]) -> bool:
        """Whether files that are each nearly steady are pieces of one slow ramp."""
        starts = self._bias[[span.start for span in spans if span.stop > span.start]]
        return len(np.unique(np.round(starts, 2))) > 10

    def _steady(self, source: _Source) -> Sorted:
        span = slice(*source.edges)
        level = float(f"{np.nanmedian(excerpt(self._bias[span])):.7g}")
        bias_v = source.file.options.bias_v or level
        options = source.conversion.options.model_copy(
            update={"bias_v": bias_v, "log_amplifier": None}
        )
        sign = np.sign(bias_v) * (1 if self._is_unsigned else self._sign * np.sign(level))
        conversion = Conversion("ampere" if self._is_current else "g0", options, sign)
        axis = None if source.part.axis is None else [self._axis[span]]
        part = replace(source.part, traces=[self._signal[span]], axis=axis)
        return source.file, part, conversion, Places(source.number), [self._recorded[span]]

    def _gathered(self, source: _Source, are_traces: bool) -> Iterator[Sorted]:
        """One row for each line's constant-bias stretches together, or for each sweep and hold."""
        if source.is_steady and are_traces:
            yield self._steady(source)
        chosen = [(i, s) for i, s in source.stretches if (s.kind == "trace") == are_traces]
        if not chosen:
            return
        by_row = groupby(chosen, lambda item: item[0] if are_traces else item[1].start)
        rows = [list(row) for _, row in by_row]
        lines = np.array([row[0][0] for row in rows])
        ends = np.cumsum([sum(s.stop - s.start for _, s in row) for row in rows])[:-1]
        options = source.conversion.options
        g, bias_v = self._corrected([stretch for _, stretch in chosen], options)
        part = source.part.with_rows(lines)
        part.traces, part.bias = np.split(g, ends), Bias(np.split(bias_v, ends))
        part.uncut &= are_traces
        part.exact = not are_traces
        if not are_traces:
            part.axis = part.axis_step = None
            part.layout_suffix += ", cut into sweeps and holds"
            part.columns |= _described([stretch for _, stretch in chosen])
        elif part.axis is not None:
            part.axis = [self._compact_axis(source, row) for row in rows]
        stretches = [[stretch for _, stretch in row] for row in rows]
        places = Places(source.number, lines, source.edges[lines], stretches, source.is_stream)
        done = {"bias_v": None, "offset_g0": None, "series_resistance_ohm": None}
        recorded = Spool("<f4", self._scratch)
        for _, stretch in chosen:
            for values in iter_chunks(self._recorded[stretch.start : stretch.stop]):
                recorded.append(values)
        conversion = Conversion("g0", options.model_copy(update=done))
        yield source.file, part, conversion, places, np.split(recorded.finish(), ends)

    def _corrected(self, stretches: list[Stretch], options: Any) -> tuple[Any, Any]:
        """G/G0 and the bias across the junction, end to end."""
        correct, series_ohm = Conversion("g0", options), options.series_resistance_ohm or 0
        spools = Spool("<f4", self._scratch), Spool("<f4", self._scratch)
        for stretch in stretches:
            for start in range(stretch.start, stretch.stop, CHUNK_VALUES):
                span = slice(start, min(start + CHUNK_VALUES, stretch.stop))
                bias_v = np.float32(stretch.level_v) if stretch.is_flat else self._bias[span]
                g = correct(self._conductance_g0(span, bias_v))
                spools[0].append(g)
                if series_ohm:
                    bias_v = bias_v / (1 + np.nan_to_num(g) * (series_ohm * G0_SIEMENS))
                spools[1].append(np.broadcast_to(bias_v, g.shape))
        return spools[0].finish(), spools[1].finish()

    def _compact_axis(self, source: _Source, row: list[tuple[int, Stretch]]) -> NDArray[Any]:
        """A clock runs on while the piezo is held, so its times close up."""
        if source.part.axis_unit in ("s", "ms", "us"):
            return self._axis[source.edges[row[0][0]] :][: sum(s.stop - s.start for _, s in row)]
        return np.concatenate([self._axis[s.start : s.stop] for _, s in row])


def _described(stretches: list[Stretch]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {
        "measurement": [s.kind for s in stretches],
        "sweep_direction": [s.direction for s in stretches],
        "full_sweep": [s.is_full for s in stretches],
        "bias_v": [s.level_v for s in stretches],
        "problem": [s.problem for s in stretches],
    }
    return {name: values for name, values in columns.items() if set(values) != {None}}


def _recordings(sources: list[_Source]) -> Iterator[list[_Source]]:
    joins = may_continue([source.file.base_name for source in sources])
    joins &= np.array([a.part.uncut and b.part.uncut for a, b in pairwise(sources)], bool)
    joins &= sources[0].file.options.layout != "one_per_file"
    for first, stop in pairwise([0, *(np.flatnonzero(~joins) + 1), len(sources)]):
        yield sources[first:stop]


def _check_guesses(sources: list[_Source]) -> None:
    origins = {source.origin: source.file.name for source in reversed(sources)}
    if "guessed" in origins and "shown" not in origins:
        raise MissingOptionError(
            f"{origins['guessed']}: currents need `bias_v` to give a conductance. If the first "
            "column is the bias, head it `Bias (V)`.",
            ["bias_v"],
        )
