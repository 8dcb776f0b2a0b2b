"""From traces to what a filter network takes: outlines or images.

An outline is a trace from contact to floor in `CELLS` equal parts, however long that is. It uses no
distance in nm: length shows only against the other traces, and against the length of the records.
An image is a trace's own 2D histogram.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numba import njit

from junctura.core.arrays import AnyArray, BoolArray, Float32Array, Float64Array, IntArray
from junctura.core.progress import Progress, no_progress
from junctura.learning.networks.convolutional import Inputs
from junctura.traces.histograms.instrument import GOLD_CONTACT_G0, Instrument, sample_rows
from junctura.traces.histograms.records import Levels
from junctura.traces.histograms.scan import rest_length, scan
from junctura.traces.traceset import BlockArrays, TraceSet, map_blocks

# What a network takes: outlines as the shipped one does, or images as in the paper.
InputKind = Literal["outlines", "images"]

CELLS = 64  # An outline has so many cells,
CHANNELS = 6  # so many values in each,
SCALARS = 5  # and so many for the whole trace.
# A model keeps the version of the input that it was trained on. Version 1 gave all above 0.1 G0 to
# the contact, and had one floor for a whole set.
INPUT_VERSION = 2
_ROWS = 24  # An image's bins in log G,
_COLUMNS = 32  # and in distance.
LOG_G_RANGE = (-6.0, float(np.log10(0.5)))  # The ranges of van Veen et al.
DISTANCE_RANGE_NM = (-0.5, 3.0)

_CONTACT_G0_BY_VERSION = {1: 0.1, 2: GOLD_CONTACT_G0}
_SAMPLED_TRACES = 512
_DEFAULT_FLOOR_G0 = 1e-9  # Where the traces show none.
_FLOOR_MARGIN = 1.3  # A trace rests under so many times the top of the noise.
_BATCH_TRACES = 1024  # Whose inputs are held at once on each core.


@dataclass(frozen=True)
class Normalisation:
    """What the traces of one instrument have in common. Lengths are in samples from the rupture."""

    levels: Levels
    # The lower quartile of the pulls' lengths: tunnelling, at all but the highest yields.
    tunnelling_length: float
    record_length: float
    # The records begin after the rupture, so none of their samples is contact.
    lacks_contact: bool = False
    # There is no gold, and nearly all traces go back up to their top, as noise alone does.
    is_noise: bool = False
    input_version: int = INPUT_VERSION


@dataclass(frozen=True)
class MarkedTraces:
    """Traces of one instrument, and where each breaks and comes to rest."""

    traces: TraceSet
    normalisation: Normalisation
    marks: AnyArray
    floors_g0: Float64Array  # Each trace rests under its own floor.
    # If set, images cover this range in samples instead of the paper's in nm.
    sample_range: tuple[float, float] | None = None

    @classmethod
    def of(
        cls,
        traces: TraceSet,
        normalisation: Normalisation,
        resolved_g0: Float32Array | None = None,
        sample_range: tuple[float, float] | None = None,
    ) -> "MarkedTraces":
        """`resolved_g0` is as for `find_normalisation`."""
        floors_g0 = np.full(len(traces), normalisation.levels.floor_g0)
        if resolved_g0 is not None:
            floors_g0 = _rest_thresholds_g0(resolved_g0)
        marks = scan(traces, normalisation.levels, in_nm=False, floors_g0=floors_g0).marks
        return cls(traces, normalisation, marks, floors_g0, sample_range)

    @property
    def can_be_judged(self) -> BoolArray:
        """Those that open, from contact or at least from above the floor."""
        return self.marks["opens"] & (self.marks["end"] > 0)

    def map_inputs(
        self,
        takes: InputKind,
        work: Callable[[Inputs, slice], None],
        progress: Progress = no_progress,
    ) -> None:
        """Calls `work` on every core, with the inputs of some traces and their rows."""
        in_nm = takes == "images" and not self.sample_range
        steps = self.traces.spacing(in_nm)
        distance_range = self.sample_range or DISTANCE_RANGE_NM

        def visit(arrays: BlockArrays, block: slice) -> None:
            for start in range(block.start, block.stop, _BATCH_TRACES):
                rows = slice(start, min(start + _BATCH_TRACES, block.stop))
                within = slice(rows.start - block.start, rows.stop - block.start)
                part = arrays[0], arrays[1], arrays[2][within], arrays[3][within]
                marks, floors_g0 = self.marks[rows], self.floors_g0[rows]
                if takes == "outlines":
                    work(_make_outlines(part, marks, floors_g0, self.normalisation), rows)
                else:
                    images = np.zeros((len(marks), _ROWS, _COLUMNS), np.float32)
                    _fill_images(*part, marks, steps[rows], *distance_range, images)
                    work([np.sqrt(images)], rows)

        map_blocks(visit, self.traces, in_nm, progress, "Filtering")

    def inputs(self, takes: InputKind) -> Inputs:
        """Of every trace at once, in half precision: for training."""
        parts = {}

        def keep(inputs: Inputs, rows: slice) -> None:
            parts[rows.start] = [each.astype(np.float16) for each in inputs]

        self.map_inputs(takes, keep)
        return [np.concatenate(each) for each in zip(*map(parts.get, sorted(parts)), strict=True)]


def find_normalisation(
    traces: TraceSet, instrument: Instrument, resolved_g0: Float32Array | None = None
) -> Normalisation:
    """`resolved_g0` is the top of each trace's own noise; without it, all have the instrument's."""
    sampled, contact_g0 = sample_rows(traces, _SAMPLED_TRACES), instrument.contact_g0
    sample = traces.take(sampled)
    floor_g0 = _FLOOR_MARGIN * (instrument.resolved_g0 or _DEFAULT_FLOOR_G0)
    levels = Levels(contact_g0, contact_g0, floor_g0, rest_length(), True)
    floors_g0 = None if resolved_g0 is None else _rest_thresholds_g0(resolved_g0[sampled])
    marks = scan(sample, levels, in_nm=False, floors_g0=floors_g0).marks
    rows = marks["opens"] if marks["opens"].any() else slice(None)
    starts = marks["rupture"][rows].clip(0)
    lower_quartile, median = np.quantile(marks["end"][rows] - starts, [0.25, 0.5])
    record = np.median(sample.lengths[rows] - starts)
    # Gold and saturation give every trace about the same top; tunnelling starts anywhere.
    lacks_contact = contact_g0 < min(GOLD_CONTACT_G0, (instrument.highest_g0 or 0) / 10)
    is_noise = contact_g0 < GOLD_CONTACT_G0 and bool(marks["closes_again"][rows].mean() > 0.8)
    levels = levels._replace(rest=rest_length(median, record))
    return Normalisation(levels, float(lower_quartile), float(record), lacks_contact, is_noise)


def _rest_thresholds_g0(resolved_g0: Float32Array) -> AnyArray:
    return _FLOOR_MARGIN * np.fmax(resolved_g0, _DEFAULT_FLOOR_G0, dtype=np.float64)


def _make_outlines(
    arrays: BlockArrays, marks: AnyArray, floors_g0: Float64Array, normalisation: Normalisation
) -> tuple[Float32Array, Float32Array]:
    """(traces, CELLS, CHANNELS) and (traces, SCALARS), all of about unit size."""
    conductance_g0, _, starts, stops = arrays
    cells, lengths = np.empty((4, len(marks), CELLS), np.float32), np.empty(len(marks), np.float32)
    neck_g0 = _CONTACT_G0_BY_VERSION[normalisation.input_version]
    if normalisation.lacks_contact:
        marks = marks.copy()
        marks["rupture"] = 0
    else:
        neck_g0 = min(neck_g0, normalisation.levels.contact_g0)
    _fill_cells(conductance_g0, starts, stops, marks, neck_g0, cells, lengths)
    floor_g0 = floors_g0.astype(np.float32)[:, None]
    floor = np.log10(floor_g0)
    mean, high, low = np.log10(cells[:3].clip(floor_g0 / 3, np.maximum(neck_g0, floor_g0)))
    channels = [
        (mean + 4) / 2,
        np.minimum(mean - floor, 2) - 1,
        2 * np.diff(mean, prepend=mean[:, :1]),
        2 * (high - mean),
        2 * np.minimum(mean - low, 1.5),
        1 - cells[3],
    ]
    lengths += 4
    scalars = [
        np.log(lengths / 200).clip(max=3.2),
        np.log(lengths / (normalisation.tunnelling_length + 4)).clip(-3, 4),
        np.log((normalisation.record_length + 4) / lengths).clip(-1, 5) - 1,
        np.clip(floor[:, 0] + 6, -2, 3),
        np.full_like(lengths, max(np.log10(neck_g0) + 1, -2.5)),
    ]
    return np.stack(channels, axis=2), np.stack(scalars, axis=1)


@njit(cache=True, nogil=True, error_model="numpy")
def _fill_cells(
    conductance_g0: Float32Array,
    starts: IntArray,
    stops: IntArray,
    marks: AnyArray,
    neck_g0: float,
    cells: Float32Array,
    lengths: Float32Array,
) -> None:
    """The mean, highest and lowest sample of each cell, and whether it has any.

    The mean is of G, not of log G: ringing and noise then cancel, and a drop stays sharp.
    """
    for row in range(len(starts)):
        mark, count = marks[row], stops[row] - starts[row]
        origin, stride = (stops[row] - 1, -1) if mark.making else (starts[row], 1)
        first = max(mark.rupture, 0)
        while first < mark.end and not conductance_g0[origin + stride * first] < neck_g0:
            first += 1
        lengths[row] = mark.end - first
        # A few cells more, to show the fall to the floor.
        width = max((mark.end - first) / (CELLS - 4), 1.0)
        mean = 0.0
        for cell in range(CELLS):
            total, taken, high, low = 0.0, 0, -np.inf, np.inf
            stop = min(first + int((cell + 1) * width), count)
            for i in range(first + int(cell * width), stop):
                value = np.float64(conductance_g0[origin + stride * i])
                if abs(value) < np.inf:
                    total, taken = total + value, taken + 1
                    high, low = max(high, value), min(low, value)
            if taken:
                mean = total / taken
            else:
                high = low = mean
            cells[0, row, cell], cells[1, row, cell], cells[2, row, cell] = mean, high, low
            # A gap within the record is bridged, and only its end is marked.
            cells[3, row, cell] = first + int(cell * width) < count


@njit(cache=True, nogil=True, error_model="numpy")
def _fill_images(
    conductance_g0: Float32Array,
    distance: Float32Array,
    starts: IntArray,
    stops: IntArray,
    marks: AnyArray,
    steps: Float64Array,
    near: float,
    far: float,
    found: Float32Array,
) -> None:
    """(traces, rows, columns): the share of a column's distance that is spent in each bin.

    So the step length drops out. Distance counts from the rupture, and a trace ends at its rest.
    """
    lowest, highest = LOG_G_RANGE
    width, height = (far - near) / _COLUMNS, (highest - lowest) / _ROWS
    for trace in range(len(starts)):
        mark, step = marks[trace], steps[trace]
        origin, stride = (stops[trace] - 1, -1) if mark.making else (starts[trace], 1)
        zero = max(mark.rupture - 1, 0)
        for i in range(1, mark.end):
            at = origin + stride * i
            place = (i - zero) * step
            if len(distance):
                place = np.sign(i - zero) * abs(distance[at] - distance[origin + stride * zero])
                step = min(abs(distance[at] - distance[at - stride]), width)
            row, column = (np.log10(conductance_g0[at]) - lowest) / height, (place - near) / width
            if 0 <= row < _ROWS and 0 <= column < _COLUMNS and step > 0:
                found[trace, int(row), int(column)] += step / width
