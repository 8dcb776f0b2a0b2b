"""A verdict in a summary and in words, the same for every analysis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.shared.summaries import format_log_g as with_minus
from junctura.core.wording import counted, listed
from junctura.traces.classification.mixture import MIN_CLASS_TRACES
from junctura.traces.classification.verdict import (
    TUNNELLING,
    UNASSIGNED,
    Level,
    Verdict,
    median_length,
)
from junctura.traces.steps.fitting import Steps

# Plateaus in fewer of the traces than this are what any instrument gives now and then.
_MANY_UNASSIGNED = 0.05


def kind_numbers(verdict: Verdict) -> NDArray[np.intp]:
    """Each trace's place in `TRACE_KINDS`, or -1."""
    labels = verdict.labels
    return np.select([labels >= 0, labels == TUNNELLING, labels == UNASSIGNED], [0, 1, 2], -1)


def level_rows(verdict: Verdict, names: Sequence[str] = ()) -> list[dict[str, Any]]:
    """The summary's `levels`: each class's, from the highest."""
    unit = "nm" if verdict.in_nm else "samples"
    return [
        {
            "class": names[number] if names else f"molecular-{number + 1}",
            "log_g0": round(level.log_g0, 3),
            "low_log_g0": round(level.low_log_g0, 3),
            "high_log_g0": round(level.high_log_g0, 3),
            f"slope_decades_per_{unit.removesuffix('s')}": float(f"{level.slope:.3g}"),
            f"length_{unit}": round(level.length, 3),
        }
        for number, each in enumerate(verdict.classes)
        for level in each.levels
    ]


def format_level(level: Level) -> str:
    values = level.log_g0, level.low_log_g0, level.high_log_g0
    return "{} ({} to {})".format(*(with_minus(value, 2) for value in values))


def distinct_levels(verdict: Verdict) -> list[Level]:
    """From the highest. A level that several classes have is given by the largest of them."""
    levels = (level for each in verdict.classes for level in each.levels)
    kept: list[Level] = []
    for level in sorted(levels, key=lambda level: -len(level.rows)):
        if not any(is_same_level(level, other) for other in kept):
            kept.append(level)
    return sorted(kept, key=lambda level: -level.log_g0)


class HasLevel(Protocol):
    @property
    def log_g0(self) -> float: ...
    @property
    def spread_decades(self) -> float: ...


def is_same_level(one: HasLevel, other: HasLevel) -> bool:
    return abs(one.log_g0 - other.log_g0) < min(one.spread_decades, other.spread_decades)


def verdict_phrase(verdict: Verdict) -> str:
    """For a headline, in lower case."""
    levels = distinct_levels(verdict)
    if not levels:
        return "no molecule"
    places = listed([format_level(level) for level in levels], 4)
    return (
        f"{'a molecular level' if len(levels) == 1 else 'molecular levels'} at log(G/G0) = {places}"
    )


def unassigned_notes(verdict: Verdict) -> Iterator[str]:
    """Why plateaus do not make a molecule, if there are many."""
    count = int(np.sum(verdict.labels == UNASSIGNED))
    if verdict.classes or count < _MANY_UNASSIGNED * len(verdict.labels):
        return
    if count < MIN_CLASS_TRACES:
        yield f"A plateau shows in {counted(count, 'trace')}: too few to tell a common level."
    else:
        yield (
            f"{count / len(verdict.labels):.0%} of the traces have a plateau, but at no common "
            "level. That usually means a dirty or soft contact."
        )


@dataclass(frozen=True)
class PlateauLengths:
    # NaN for a trace without one.
    length: NDArray[np.float64]
    dwell: NDArray[np.float64]
    # How many records end before their plateau does.
    cut_short: int

    def columns(self, unit: str) -> dict[str, pl.Series]:
        return {
            name: pl.Series(name, values.round(6), nan_to_null=True)
            for name, values in self._named(unit).items()
        }

    def medians(self, rows: NDArray[Any], unit: str) -> dict[str, float | None]:
        known = np.isfinite(self.length[rows])
        return {
            name: round(median_length(values[rows][known]), 3) if known.any() else None
            for name, values in self._named(unit).items()
        }

    def notes(self) -> Iterator[str]:
        if self.cut_short:
            yield (
                f"No plateau length for {counted(self.cut_short, 'trace')} whose record ends on "
                "the plateau. The longest plateaus are the likeliest to be missing."
            )

    def _named(self, unit: str) -> dict[str, NDArray[np.float64]]:
        return {f"plateau_length_{unit}": self.length, f"plateau_dwell_{unit}": self.dwell}


def fitted_plateau_lengths(
    steps: Steps, verdict: Verdict, high_log_g0: float = np.inf
) -> PlateauLengths:
    """Of the molecular traces. The dwell is the part of the length on plateaus under that level."""
    length = np.where(verdict.labels >= 0, verdict.length, np.nan)
    plateaus = steps.candidates
    plateaus = plateaus[plateaus["start"] + plateaus["length"] / 2 < length[plateaus["row"]]]
    # A plateau that the record cuts short has no drop, and no known length.
    cut_short = np.unique(plateaus["row"][plateaus["drop_decades"] == 0])
    length[cut_short] = np.nan
    plateaus = plateaus[plateaus["level_log_g0"] < high_log_g0]
    dwell = np.minimum(np.bincount(plateaus["row"], plateaus["length"], len(length)), length)
    return PlateauLengths(length, dwell, len(cut_short))


def plateau_table(ids: pl.DataFrame, plateaus: NDArray[Any], unit: str) -> pl.DataFrame:
    """`ids` are those of the traces that were fitted, and `unit` is nm or samples."""
    fields = {
        "level_log_g0": "level_log_g0",
        f"slope_decades_per_{unit.removesuffix('s')}": "slope",
        f"start_{unit}": "start",
        f"length_{unit}": "length",
        f"clear_length_{unit}": "clear_length",
        "level_stderr_decades": "level_stderr_decades",
        "drop_decades": "drop_decades",
        "evidence": "evidence",
    }
    return ids[plateaus["row"].copy()].with_columns(
        step=plateaus["step"].astype(np.int64),
        **{name: float32_column(plateaus[field]) for name, field in fields.items()},
        first_sample=plateaus["first_sample"].copy(),
        stop_sample=plateaus["stop_sample"].copy(),
    )


def float32_column(values: NDArray[np.floating]) -> pl.Series:
    """Without the digits that single precision leaves behind. NaN becomes empty."""
    return pl.Series(values.astype(np.float64), nan_to_null=True).round_sig_figs(5)
