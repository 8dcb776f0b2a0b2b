"""What is kept of the traces' classes: a table, their sizes and their histograms."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.shared.trace_scan import TraceScan
from junctura.core.wording import counted
from junctura.learning.components import Floats, Rows
from junctura.traces.histograms.quality import OK


class Classes(NamedTuple):
    names: tuple[str, ...]
    # For each trace: its place in `names`, or -1; and the probability of that class, or NaN.
    numbers: Rows
    probability: Floats


def named(names: tuple[str, ...], numbers: Rows) -> pl.Series:
    """Empty where the number is -1."""
    return pl.Series(names, dtype=pl.String).gather(pl.Series(numbers).replace(-1, None))


def merged_classes(classes: Classes) -> Classes:
    """Classes that share a name become one, in the place of the first."""
    names = tuple(dict.fromkeys(classes.names))
    numbers = np.array([*map(names.index, classes.names), -1])[classes.numbers]
    return Classes(names, numbers, classes.probability)


def class_table(scan: TraceScan, classes: Classes, **columns: pl.Series) -> pl.DataFrame:
    quality = scan.table["quality"]
    # Any other trace that cannot be analysed already has its reason.
    empty = pl.Series(scan.found.marks["opens"] & ~scan.usable)
    reason = "no samples in range"
    return scan.selection.ids.with_columns(
        named(classes.names, classes.numbers).alias("class"),
        probability=pl.Series(classes.probability, nan_to_null=True).round(6),
        **columns,
        quality=pl.when(~empty)
        .then(quality)
        .when(quality == OK)
        .then(pl.lit(reason))
        .otherwise(quality + f"; {reason}"),
    )


def with_reason(table: pl.DataFrame, scan: TraceScan, reason: str) -> pl.DataFrame:
    """Gives `reason` to the traces that have no class, though the scan could use them."""
    unexplained = pl.col("class").is_null() & pl.Series(scan.usable)
    return table.with_columns(
        quality=pl.when(unexplained).then(pl.lit(reason)).otherwise("quality")
    )


def class_arrays(scan: TraceScan, classes: Classes) -> dict[str, NDArray[Any]]:
    """What `figures.classes` draws."""
    arrays = {"class_names": np.array(classes.names), "log_g_edges": scan.log_g_edges}
    for number in range(len(classes.names)):
        if (members := classes.numbers == number).any():
            arrays |= scan.histograms_of(members).to_arrays(f"class_{number}_")
    return arrays


def class_rows(classes: Classes, key: str = "traces") -> list[dict[str, Any]]:
    sizes = np.bincount(classes.numbers + 1, minlength=len(classes.names) + 1)[1:].tolist()
    return [
        {"class": name, key: size, "share_percent": percent(size / sum(sizes))}
        for name, size in zip(classes.names, sizes, strict=True)
    ]


def unclassified_notes(classes: Classes, noun: str = "trace") -> list[str]:
    left_out = int(np.sum(classes.numbers < 0))
    return [f"No class for {counted(left_out, noun)}: `quality` says why."] if left_out else []


def percent(share: float) -> float:
    return round(100 * float(share), 1)


def level(log_g0: float, digits: int = 1) -> str:
    return f"{log_g0:z.{digits}f}".replace("-", "−")
