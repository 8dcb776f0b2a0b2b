"""A stored result's conductance histogram, as a small picture."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.shared.figures.trace_histograms import count_limit, merged_bins
from junctura.engine.finished import ARRAYS_FILE, TABLE_FILE
from junctura.plotting.style import MUTED
from junctura.traces.histograms.counts import Histograms

THUMBNAIL_ANALYSES = ("histograms", "dna-conductance", "dna-predict")

_WIDTH, _HEIGHT = 132, 56
# Clear on a light page and on a dark one.
_COLOR = "#3B8FC8"


def thumbnail_svg(result_folder: Path | None, is_outdated: bool = False) -> str:
    """Without a result, the bare axis. That of an earlier reading is grey."""
    heights = _heights(result_folder).clip(0, 1) if result_folder else np.zeros(1)
    step = _WIDTH / len(heights)
    outline = "".join(f"V{_HEIGHT - 1 - (_HEIGHT - 3) * h:.1f}h{step:.2f}" for h in heights)
    color = _COLOR if result_folder and not is_outdated else MUTED
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}">'
        f'<path d="M0 {_HEIGHT - 1}{outline}V{_HEIGHT - 1}" fill="{color}" fill-opacity=".25" '
        f'stroke="{color}"/></svg>'
    )


def _heights(folder: Path) -> NDArray[np.float64]:
    with np.load(folder / ARRAYS_FILE, allow_pickle=False) as arrays:
        if "image" in arrays:
            log_g, density = merged_bins(Histograms.from_arrays(arrays), bins_per_decade=12)
            return density / count_limit([(log_g, density)])
    table = pl.read_parquet(folder / TABLE_FILE, columns=["log10_g"], glob=False)
    counts = np.histogram(table["log10_g"].drop_nulls().drop_nans().to_numpy(), 40)[0]
    return counts / max(counts.max(), 1)
