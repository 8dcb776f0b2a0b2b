"""The traces that a filter can learn from, in every form that training and the wall need."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.shared.scan import TraceScan
from junctura.core.arrays import IntArray
from junctura.core.errors import InputError
from junctura.learning.networks.convolutional import Inputs
from junctura.learning.preprocessing import subsample
from junctura.traces.filtering.inputs import DISTANCE_RANGE_NM, MarkedTraces, find_normalisation
from junctura.traces.steps.floor import Source
from junctura.traces.traceset import has_distance

MOST_EXAMPLES = 60_000


@dataclass(frozen=True)
class Examples:
    # In the selection. All other row numbers in training count among these.
    rows: IntArray
    outlines: Inputs
    images: NDArray[np.float16]
    # Of the images: in nm, or in samples without a distance axis.
    distance_range: tuple[float, float]


def gather_examples(
    scan: TraceScan,
    sources: list[Source],
    resolved_g0: NDArray[np.float32],
    wanted: IntArray,
    seed: int,
) -> Examples:
    """Of the rows `wanted`, those that can be judged; a sample if they are very many."""
    wanted = subsample(wanted, MOST_EXAMPLES, np.random.default_rng(seed))
    in_nm, (near, far) = has_distance(scan.traces), scan.histograms.distance_edges[[0, -1]].tolist()
    distance_range, parts = DISTANCE_RANGE_NM if in_nm else (near, far), []
    for source, instrument in sources:
        if len(rows := np.intersect1d(source, wanted)):
            setting = find_normalisation(scan.traces.take(source), instrument, resolved_g0[source])
            marked = MarkedTraces.of(
                scan.traces.take(rows), setting, resolved_g0[rows], None if in_nm else (near, far)
            )
            forms = rows, *marked.inputs("images"), *marked.inputs("outlines")
            parts.append([each[marked.can_be_judged] for each in forms])
    if not any(len(part[0]) for part in parts):
        raise InputError("No trace here both has a label and falls from contact to the floor.")
    rows, images, *outlines = map(np.concatenate, zip(*parts, strict=True))
    return Examples(rows.astype(np.intp), outlines, images, distance_range)
