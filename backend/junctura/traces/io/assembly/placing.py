"""Puts the traces, sweeps and holds of biased recordings back in order, and links them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from junctura.traces.io.inference.bias_stretches import Stretch

if TYPE_CHECKING:
    from junctura.traces.io.assembly.assembler import Batch


@dataclass
class Places:
    """Where a batch's rows were in the part that a reader gave."""

    # That part's number in the reading.
    source: int
    # For each row before any cutting: its line, where that line starts, and its stretches.
    lines: Any = None
    origins: Any = None
    stretches: list[list[Stretch]] = field(default_factory=list)
    # Something runs across its files, which proves them one recording.
    is_stream: bool = False
    # Whether it follows on from the last signal, if the files' names cannot tell.
    joins_last: bool | None = None
    # Counted in its file.
    part: int = 0

    @property
    def has_traces(self) -> bool:
        return not self.stretches or self.stretches[0][0].kind == "trace"


def acquisition_order(batches: Sequence["Batch"]) -> NDArray[np.int64] | None:
    """The rows as they were recorded; None if they are so already. Call it after cutting.

    Sets each row's `first_sample` in its file, and its `junction`.
    """
    placed = [batch for batch in batches if batch.places.stretches]
    if not placed:
        return None
    traces = [found for b in placed if b.places.has_traces for found in _place_traces(b)]
    starts = np.array([start for start, _, _ in traces], np.int64)
    episodes: dict[tuple[int, int], str] = {}
    for batch in placed:
        if batch.places.has_traces:
            continue
        own = [row[0] for row in batch.places.stretches]
        batch.first_sample = np.array([stretch.start for stretch in own]) - batch.places.origins
        keys = _keys(batch)
        for row, stretch in enumerate(own):
            at = np.searchsorted(starts, stretch.position) - 1
            if at >= 0 and stretch.position <= traces[at][1]:
                keys[row] = traces[at][2]
            else:
                keys[row] = episodes.setdefault((stretch.position, stretch.episode), keys[row])
        batch.columns.setdefault("junction", keys)
    return np.lexsort(np.concatenate([_sort_keys(batch) for batch in batches], axis=1))


def _place_traces(batch: "Batch") -> list[tuple[int, int, str]]:
    """Each trace's span among the constant-bias samples, and its junction."""
    places, count = batch.places, len(batch.spans)
    offsets = np.zeros(count, np.int64) if batch.first_sample is None else batch.first_sample
    rows = np.zeros(count, np.int64) if batch.uncut else np.arange(count)
    starts = np.array([row[0].position for row in places.stretches])[rows] + offsets
    stretches = [stretch for row in places.stretches for stretch in row]
    within = np.searchsorted([stretch.position for stretch in stretches], starts, "right") - 1
    shifts = np.array([stretch.start - stretch.position for stretch in stretches])
    batch.first_sample = starts + shifts[within] - places.origins[rows]
    places.lines = places.lines[rows]
    keys = _keys(batch)
    batch.columns |= {"junction": keys, "bias_v": [stretches[at].level_v for at in within]}
    stops = starts + batch.spans["stop"] - batch.spans["start"]
    return list(zip(starts.tolist(), stops.tolist(), keys, strict=True))


def _keys(batch: "Batch") -> list[str]:
    assert batch.first_sample is not None
    name = batch.file.name + (f" part {batch.places.part + 1}" if batch.places.part else "")
    return [
        f"{name}{f' line {line + 1}' if line else ''} at {first}"
        for line, first in zip(batch.places.lines, batch.first_sample, strict=True)
    ]


def _sort_keys(batch: "Batch") -> NDArray[np.int64]:
    keys = np.zeros((3, len(batch.spans)), np.int64)
    if batch.places.stretches and batch.first_sample is not None:
        keys[0], keys[1] = batch.first_sample, batch.places.lines
    keys[2] = batch.places.source
    return keys
