"""`cluster` with each plateau as a point, instead of each trace."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.shared.classes import Classes, class_rows
from junctura.analyses.shared.plateau_measures import RESOLUTIONS, log_lengths, typical_length
from junctura.core.arrays import FloatArray
from junctura.learning.clustering.pipeline import Points
from junctura.learning.separation.splits import Measures


def plateau_points(plateaus: NDArray[Any], sample_lengths: FloatArray) -> Points:
    """From `PLATEAU` records, and the distance between the samples of each one's trace."""
    usual = typical_length(plateaus["length"])
    columns = {
        "log_length": log_lengths(plateaus["length"], sample_lengths, usual),
        "level_log_g0": plateaus["level_log_g0"],
        "fall_decades": plateaus["slope"] * usual,
        # An aid: every first plateau starts at the rupture, and no later one does.
        "relative_start": plateaus["start"] / usual,
    }
    values = np.column_stack([each / RESOLUTIONS[name] for name, each in columns.items()])
    values = values.astype(np.float32)
    return Points(len(values), values.__getitem__, Measures(values, aids=1))


def plateau_class_rows(classes: Classes, plateaus: NDArray[Any], unit: str) -> list[dict[str, Any]]:
    rows = class_rows(classes, "plateaus")
    for number, row in enumerate(rows):
        if len(own := plateaus[classes.numbers == number]):
            medians = {
                f"slope_decades_per_{unit.removesuffix('s')}": own["slope"],
                f"start_{unit}": own["start"],
                f"length_{unit}": own["length"],
            }
            row["level_log_g0"] = round(float(own["level_log_g0"].mean()), 3)
            row |= {name: float(f"{np.median(values):.3g}") for name, values in medians.items()}
    return rows
