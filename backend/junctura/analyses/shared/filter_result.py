"""What is kept of a filtering: the classes, the yield, and the least certain traces."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.base import Result, Selection
from junctura.analyses.figures.example_traces import example_arrays
from junctura.analyses.shared.trace_classes import (
    Classes,
    class_arrays,
    class_rows,
    class_table,
    percent,
    unclassified_notes,
)
from junctura.analyses.shared.trace_parameters import TraceParameters
from junctura.analyses.shared.trace_scan import TraceScan, scan_selection
from junctura.analyses.shared.tunnelling_filter import Filtered
from junctura.core.progress import Progress

_LEAST_CERTAIN = 12


def scan_for_filter(
    selection: Selection, noise_floor_g0: float | None, progress: Progress
) -> TraceScan:
    # No use is made of each trace's own histogram, which would take most of the memory.
    parameters = TraceParameters(bins=2, noise_floor_g0=noise_floor_g0)
    return scan_selection(selection, parameters, progress)


def filter_result(scan: TraceScan, filtered: Filtered, **columns: pl.Series) -> Result:
    molecular = filtered.probability.astype(np.float64)
    classes = Classes(
        ("molecular", "tunnelling"),
        np.select([filtered.molecular, filtered.tunnelling], [0, 1], -1),
        np.where(filtered.molecular, molecular, 1 - molecular),
    )
    found, scanned = filtered.yield_summary(), scan.summary()
    share, low, high = (percent(found[key]) for key in ("yield", "yield_low", "yield_high"))
    summary = {
        "headline": f"{found['molecular']:,} of {found['molecular'] + found['tunnelling']:,} "
        f"traces hold a molecule: a yield of {share}% (95% interval {low} to {high}%).",
        "yield_percent": share,
        "yield_low_percent": low,
        "yield_high_percent": high,
        "classes": class_rows(classes),
        "network": {"trained_on": filtered.model.trained_on, "threshold": filtered.threshold},
    }
    notes = [
        *filtered.notes,
        *_low_yield_notes(filtered, found["yield_low"]),
        *unclassified_notes(classes),
        *(note.replace(" Set `end_at_floor=false` to keep them.", "") for note in scanned["notes"]),
    ]
    table = class_table(
        scan,
        classes,
        molecular_probability=pl.Series(molecular, nan_to_null=True).round(6),
        **columns,
    )
    arrays = class_arrays(scan, classes) | _least_certain(scan, filtered)
    return Result(summary | scanned | {"notes": notes}, table, arrays)


def _low_yield_notes(filtered: Filtered, lowest_yield: float) -> list[str]:
    if not filtered.molecular.any() or lowest_yield > 3 * filtered.false_alarm_share:
        return []
    return [
        f"A blank could give this yield: in its tests the model kept "
        f"{filtered.false_alarm_share:.1%} of the tunnelling traces, and more on some instruments."
    ]


def _least_certain(scan: TraceScan, filtered: Filtered) -> dict[str, NDArray[Any]]:
    doubt = np.abs(1 - filtered.probability - filtered.threshold)
    rows = np.argsort(doubt, kind="stable")[: min(_LEAST_CERTAIN, np.isfinite(doubt).sum())]
    found = replace(scan.found, marks=scan.found.marks[rows])
    arrays = example_arrays(replace(scan, traces=scan.traces.take(rows), found=found))
    return arrays | {"example_rows": rows}
