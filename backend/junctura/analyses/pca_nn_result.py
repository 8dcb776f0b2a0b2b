"""What is kept of a `pca-nn` split: its table, arrays and model."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.base import Result
from junctura.analyses.figures.pca_nn import CLASS_NAMES
from junctura.analyses.pca_nn_split import Split
from junctura.analyses.pca_nn_summary import summarise
from junctura.analyses.trace_network import TraceNetwork
from junctura.traces.quality import OK


def result_of(split: Split) -> Result:
    return Result(summarise(split), _table(split), _arrays(split), _network(split).to_bytes())


def _table(split: Split) -> pl.DataFrame:
    of_b = pl.Series(split.probability, nan_to_null=True).cast(pl.Float64)
    quality = split.scan.table["quality"]
    # Any other trace that cannot be analysed already has its reason.
    empty = pl.Series(split.scan.found.marks["opens"] & ~split.scan.usable)
    reason = "no samples in range"
    return split.scan.selection.ids.with_columns(
        pl.Series("class", CLASS_NAMES).gather((of_b > 0.5).cast(pl.UInt32)),
        probability=(0.5 + (of_b - 0.5).abs()).round(6),
        projection=pl.Series(split.projection, nan_to_null=True).cast(pl.Float64).round(4),
        quality=pl.when(~empty)
        .then(quality)
        .when(quality == OK)
        .then(pl.lit(reason))
        .otherwise(quality + f"; {reason}"),
    )


def _arrays(split: Split) -> dict[str, NDArray[Any]]:
    arrays: dict[str, NDArray[Any]] = {
        "log_g_edges": split.scan.log_g_edges,
        "correlation": split.correlation.astype(np.float32),
        "components": split.components.vectors,
        "variance_shares": split.components.variance_shares,
        "swp": split.classifier.summed_weight_products,
        "tail_limits": np.array(split.tail_limits),
        "separation": split.evidence.scores.astype(np.float32),
        "separation_in_b": split.members[1][split.recording.rows],
    }
    for name, members in zip(CLASS_NAMES, split.members, strict=True):
        if members.any():
            arrays |= split.scan.histograms_of(members).to_arrays(f"{name}_")
    return arrays


def _network(split: Split) -> TraceNetwork:
    scan = split.scan
    in_nm = scan.histograms.distance_unit == "nm"
    return TraceNetwork(
        classifier=split.classifier,
        log_g_edges=scan.log_g_edges,
        classes=CLASS_NAMES,
        step_nm=float(np.median(scan.traces.step_nm[scan.traces.lengths > 1])) if in_nm else None,
        levels=scan.levels._asdict(),
    )
