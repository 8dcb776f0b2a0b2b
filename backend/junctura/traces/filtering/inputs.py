"""From traces to what a filter takes, a run of traces at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.progress import Progress, no_progress
from junctura.learning.networks.two_classes import Inputs
from junctura.traces.blocks import Arrays, map_blocks
from junctura.traces.filtering.images import DISTANCE_RANGE_NM, images
from junctura.traces.filtering.model import Takes
from junctura.traces.filtering.outlines import Setting, floors_above, outlines
from junctura.traces.histograms.scan import scan
from junctura.traces.traceset import TraceSet

# Traces whose inputs are held at once on each core.
_AT_ONCE = 1024


@dataclass(frozen=True)
class MarkedTraces:
    """Traces of one instrument, and where each breaks and comes to rest."""

    traces: TraceSet
    setting: Setting
    marks: NDArray[Any]
    # Each trace rests under its own floor.
    floors_g0: NDArray[np.float64]
    # If set, images cover this range in samples instead of the paper's in nm.
    sample_range: tuple[float, float] | None = None

    @classmethod
    def of(
        cls,
        traces: TraceSet,
        setting: Setting,
        resolved_g0: NDArray[np.float32] | None = None,
        sample_range: tuple[float, float] | None = None,
    ) -> "MarkedTraces":
        """`resolved_g0` is as for `find_setting`."""
        floors_g0 = np.full(len(traces), setting.levels.floor_g0)
        if resolved_g0 is not None:
            floors_g0 = floors_above(resolved_g0)
        marks = scan(traces, setting.levels, in_nm=False, floors_g0=floors_g0).marks
        return cls(traces, setting, marks, floors_g0, sample_range)

    @property
    def can_be_judged(self) -> NDArray[np.bool_]:
        """Those that open, from contact or at least from above the floor."""
        return self.marks["opens"] & (self.marks["end"] > 0)

    def map_inputs(
        self, takes: Takes, work: Callable[[Inputs, slice], None], progress: Progress = no_progress
    ) -> None:
        """Calls `work` on every core, with the inputs of some traces and their rows."""
        in_nm = takes == "images" and not self.sample_range
        steps = self.traces.step_nm if in_nm else np.ones(len(self.traces))
        reach = self.sample_range or DISTANCE_RANGE_NM

        def visit(arrays: Arrays, block: slice) -> None:
            for start in range(block.start, block.stop, _AT_ONCE):
                rows = slice(start, min(start + _AT_ONCE, block.stop))
                within = slice(rows.start - block.start, rows.stop - block.start)
                part = arrays[0], arrays[1], arrays[2][within], arrays[3][within]
                if takes == "outlines":
                    work(outlines(part, self.marks[rows], self.floors_g0[rows], self.setting), rows)
                else:
                    work([np.sqrt(images(part, self.marks[rows], steps[rows], reach))], rows)

        map_blocks(visit, self.traces, in_nm, progress, "Filtering")

    def inputs(self, takes: Takes) -> Inputs:
        """Of every trace at once, in half precision: for training."""
        parts = {}

        def keep(inputs: Inputs, rows: slice) -> None:
            parts[rows.start] = [each.astype(np.float16) for each in inputs]

        self.map_inputs(takes, keep)
        return [np.concatenate(each) for each in zip(*map(parts.get, sorted(parts)), strict=True)]
