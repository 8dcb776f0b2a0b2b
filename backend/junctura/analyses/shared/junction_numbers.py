"""Which rows were measured on one junction, and so are not independent."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.base import Selection


def junction_numbers(
    selection: Selection, rows: NDArray[np.bool_] | None = None
) -> NDArray[np.int64]:
    """From 0 and without gaps, for all rows or those marked. One that names none has its own."""
    junction = selection.columns.get_column("junction", default=None)
    keys = selection.ids.with_columns(junction=pl.lit(junction).cast(pl.String))
    keys = keys if rows is None else keys.filter(rows)
    keys = keys.with_columns(pl.when(pl.col("junction").is_null()).then("trace").alias("trace"))
    return keys.select(pl.struct(pl.all()).rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()
