"""Budapest's older binary .dat: float32 G/G0 with no header, where −133 ends each trace."""

from itertools import pairwise

import numpy as np

from junctura.core.errors import InputError
from junctura.core.spool import CHUNK_VALUES, excerpt, pieces
from junctura.traces.io.formats.base import MAX_TRACES, InputFile, Part
from junctura.traces.io.formats.npy import flat_array

_END_MARK = -133


def read(file: InputFile) -> list[Part]:
    size = file.bytes_to_read()
    with file.open_seekable(size) as stream:
        stored = flat_array(stream, np.dtype("<f4"), size // 4)
    for values in (stored, stored.view(">f4")):
        marks = [np.flatnonzero(piece == _END_MARK) for piece in pieces(values)]
        ends = np.concatenate([[-1], *(i * CHUNK_VALUES + at for i, at in enumerate(marks))])
        if 1 < len(ends) <= MAX_TRACES and (np.abs(excerpt(values)) < 1e6).mean() > 0.99:
            break
    else:
        raise InputError("it is neither text nor float32 traces that each end in −133.")
    if (ends[-1] + 1) * 4 < file.size and not file.clipped:
        file.notes.append("It is truncated: its unfinished last trace was left out.")
    traces = [values[start + 1 : stop] for start, stop in pairwise(ends)]
    return [Part(traces, "float32 traces that end in −133", "g0")]
