"""Each trace's way from contact to the floor, on a scale that no instrument changes.

That stretch is divided into `CELLS` equal parts, however long it is. Distances in nm are never
used: how long it is shows only against the other traces, and against the length of the records.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from junctura.traces.blocks import Arrays
from junctura.traces.histograms.instrument import GOLD_CONTACT_G0, Instrument, sample_rows
from junctura.traces.histograms.kernels import Levels
from junctura.traces.histograms.scan import scan
from junctura.traces.traceset import TraceSet

CELLS, CHANNELS, SCALARS = 64, 6, 5
# A model keeps the version of the input that it was trained on. Version 1 gave all above 0.1 G0
# to the contact, and had one floor for a whole set.
INPUT_VERSION = 2
_HIGHEST_G0 = {1: 0.1, 2: GOLD_CONTACT_G0}
_TYPICAL_TRACES = 512
_SHORTEST_REST = 30
_NO_FLOOR_G0 = 1e-9
# A trace rests under so many times the top of the noise.
_FLOOR_MARGIN = 1.3

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Setting:
    """What the traces of one instrument have in common. Lengths are in samples from the rupture."""

    levels: Levels
    # The lower quartile of the way to the floor, which is tunnelling at all but the highest yields.
    usual_length: float
    record_length: float
    # The records begin after the rupture, so none of their samples is contact.
    lacks_contact: bool = False
    # There is no gold, and nearly all traces go back up to their top, as noise alone does.
    is_noise: bool = False
    input_version: int = INPUT_VERSION


def find_setting(
    traces: TraceSet, instrument: Instrument, resolved_g0: Floats | None = None
) -> Setting:
    """`resolved_g0` is the top of each trace's own noise; without it, all have the instrument's."""
    sampled, contact_g0 = sample_rows(traces, _TYPICAL_TRACES), instrument.contact_g0
    sample, floor_g0 = (
        traces.take(sampled),
        _FLOOR_MARGIN * (instrument.resolved_g0 or _NO_FLOOR_G0),
    )
    levels = Levels(contact_g0, contact_g0, floor_g0, float(_SHORTEST_REST), True)
    floors_g0 = None if resolved_g0 is None else floors_above(resolved_g0[sampled])
    marks = scan(sample, levels, in_nm=False, floors_g0=floors_g0).marks
    rows = marks["opens"] if marks["opens"].any() else slice(None)
    starts = marks["rupture"][rows].clip(0)
    short, usual = np.quantile(marks["end"][rows] - starts, [0.25, 0.5])
    record = np.median(sample.lengths[rows] - starts)
    # Long enough for a molecule that binds after the tunnelling current has faded.
    rest = max(2 * usual, 0.12 * record, _SHORTEST_REST)
    # Gold and saturation give every trace about the same top; tunnelling starts anywhere.
    lacks_contact = contact_g0 < min(GOLD_CONTACT_G0, (instrument.highest_g0 or 0) / 10)
    is_noise = contact_g0 < GOLD_CONTACT_G0 and bool(marks["closes_again"][rows].mean() > 0.8)
    levels = levels._replace(rest=float(rest))
    return Setting(levels, float(short), float(record), lacks_contact, is_noise)


def floors_above(resolved_g0: Floats) -> NDArray[Any]:
    return _FLOOR_MARGIN * np.fmax(resolved_g0, _NO_FLOOR_G0, dtype=np.float64)


def outlines(
    arrays: Arrays, marks: NDArray[Any], floors_g0: NDArray[np.float64], setting: Setting
) -> tuple[Floats, Floats]:
    """(traces, CELLS, CHANNELS) and (traces, SCALARS), all of about unit size."""
    conductance_g0, _, starts, stops = arrays
    levels = setting.levels
    cells, lengths = np.empty((4, len(marks), CELLS), np.float32), np.empty(len(marks), np.float32)
    neck_g0 = _HIGHEST_G0[setting.input_version]
    if setting.lacks_contact:
        marks = marks.copy()
        marks["rupture"] = 0
    else:
        neck_g0 = min(neck_g0, levels.contact_g0)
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
        np.log(lengths / (setting.usual_length + 4)).clip(-3, 4),
        np.log((setting.record_length + 4) / lengths).clip(-1, 5) - 1,
        np.clip(floor[:, 0] + 6, -2, 3),
        np.full_like(lengths, max(np.log10(neck_g0) + 1, -2.5)),
    ]
    return np.stack(channels, axis=2), np.stack(scalars, axis=1)


@njit(cache=True, nogil=True, error_model="numpy")
def _fill_cells(
    conductance_g0: Floats,
    starts: NDArray[np.int64],
    stops: NDArray[np.int64],
    marks: NDArray[Any],
    neck_g0: float,
    cells: Floats,
    lengths: Floats,
) -> None:
    """The mean, highest and lowest sample of each cell, and whether it has any.

    The mean is of G, not of log G: ringing and noise then cancel, and a drop stays sharp.
    """
    for row in range(len(starts)):
        mark, count = marks[row], stops[row] - starts[row]
        origin, way = (stops[row] - 1, -1) if mark.making else (starts[row], 1)
        first = max(mark.rupture, 0)
        while first < mark.end and not conductance_g0[origin + way * first] < neck_g0:
            first += 1
        lengths[row] = mark.end - first
        # A few cells more, to show the fall to the floor.
        width = max((mark.end - first) / (CELLS - 4), 1.0)
        mean = 0.0
        for cell in range(CELLS):
            total, taken, high, low = 0.0, 0, -np.inf, np.inf
            stop = min(first + int((cell + 1) * width), count)
            for i in range(first + int(cell * width), stop):
                value = np.float64(conductance_g0[origin + way * i])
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
