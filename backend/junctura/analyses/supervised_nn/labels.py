"""From a column to each trace's training label: as it stands, or from a measurement's tails."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from junctura.analyses.base import Selection
from junctura.core.arrays import BoolArray, FloatArray, IntArray
from junctura.core.errors import InputError
from junctura.core.wording import counted, listed
from junctura.learning.preprocessing import tail_size
from junctura.tables.cells import parse_numbers

if TYPE_CHECKING:
    from junctura.analyses.supervised_nn import SupervisedParameters
from junctura.analyses.shared.labels import column_of

SOURCE_COLUMNS = ("dataset", "folder", "file")
FEWEST_IN_CLASS = 5
FEWEST_IN_TAIL = 10
# Numbers with more different values than this are a measurement.
_MOST_NUMBERED_CLASSES = 12
_MOST_CLASSES = 24
# Not `none` or `Na`: those can be classes.
_EMPTY = ["", "-", "nan", "NaN", "NAN", "NA", "n/a", "N/A", "#N/A", "null", "NULL"]
# What people write for a trace that they could not label.
_DOUBTS = [
    "?",
    "ambiguous",
    "uncertain",
    "unclear",
    "undecided",
    "unlabeled",
    "unlabelled",
    "unsure",
]


@dataclass(frozen=True)
class TrainingLabels:
    names: tuple[str, ...]
    # Each trace's place in `names`, or -1.
    numbers: IntArray
    notes: list[str]
    # For a measurement: each trace's value or NaN, and the inner ends of the two tails.
    values: FloatArray | None = None
    tail_limits: tuple[float, float] | None = None


def training_labels(selection: Selection, parameters: "SupervisedParameters") -> TrainingLabels:
    column = column_of(selection, parameters.column)
    ignored, notes = _ignored(selection, column, parameters.ignore)
    if not parameters.ignore and (doubts := _doubts(column)):
        ignored, notes = _ignored(selection, column, doubts)
        notes[-1] += " `ignore=nothing` trains on those too."
    if parameters.column == "dataset" != column.name:
        notes.append(f"These traces are one dataset, so its {column.name}s are the classes.")
    column = _cleaned(column).set(pl.Series(ignored), None)
    if column.is_null().all():
        raise InputError(f"No selected trace has a value in {column.name!r} to learn from.")
    measured = column.dtype.is_numeric() and column.drop_nulls().n_unique() > _MOST_NUMBERED_CLASSES
    if parameters.treat_as == "measurement" or (measured and parameters.treat_as == "auto"):
        return _from_measurement(column, parameters, notes)
    if not parameters.ignore and _marks_excluded(column):
        notes.append(
            f"Took −1 to mean excluded, and left {counted((column == -1).sum(), 'trace')} out of "  # type: ignore[arg-type]
            "training. `ignore=nothing` makes it a class."
        )
        column = column.replace(-1, None)
    return _from_labels(column, notes)


def check_sizes(labels: TrainingLabels, usable: BoolArray | bool = True) -> None:
    numbers = np.where(usable, labels.numbers, -1)
    sizes = np.bincount(numbers + 1, minlength=len(labels.names) + 1)[1:]
    if sizes.min() < FEWEST_IN_CLASS:
        name, which = (
            labels.names[sizes.argmin()],
            "" if usable is True else " that can be analysed",
        )
        remedy = f", or leave it out with `ignore={name}`" if len(sizes) > 2 else ""
        raise InputError(
            f"The class {name!r} has {counted(sizes.min(), 'labelled trace')}{which}, and each "
            f"needs at least {FEWEST_IN_CLASS}. Label more{remedy}."
        )


def _cleaned(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.set(~column.is_finite().fill_null(False), None)
    if column.dtype.is_numeric():
        return column
    text = column.cast(pl.String).str.strip_chars()
    return text.set(text.is_in(_EMPTY).fill_null(False), None)


def _ignored(
    selection: Selection, column: pl.Series, entries: list[str]
) -> tuple[BoolArray, list[str]]:
    ignored, notes = np.zeros(len(selection), bool), []
    for entry in (entry for entry in entries if entry != "nothing"):
        rows, where = _equal(column, entry), column
        if not rows.any() and "=" in entry:
            name, _, value = entry.partition("=")
            where = column_of(selection, name)
            rows = _equal(where, value)
        if not rows.any():
            raise InputError(
                f"`ignore` has {entry!r}, which matches no selected trace. {where.name!r} holds: "
                f"{_listed(where)}."
            )
        ignored |= rows
        notes.append(f"Left out of training, and still classified: {rows.sum():,} with {entry}.")
    return ignored, notes


def _equal(column: pl.Series, text: str) -> BoolArray:
    if column.dtype.is_numeric():
        number = parse_numbers(pl.Series([text.strip().replace("−", "-")]))
        rows = column == number.cast(column.dtype if column.dtype.is_float() else pl.Float64)
    else:
        rows = _cleaned(column).str.to_lowercase() == text.strip().lower()
    return rows.fill_null(False).to_numpy()


def _doubts(column: pl.Series) -> list[str]:
    """The labels that name no class, provided that two classes remain without them."""
    if column.dtype.is_numeric() or column.name in SOURCE_COLUMNS:
        return []
    labels = set(_cleaned(column).drop_nulls().unique().str.to_lowercase())
    doubts = [doubt for doubt in _DOUBTS if doubt in labels]
    return doubts if len(labels) - len(doubts) > 1 else []


def _marks_excluded(column: pl.Series) -> bool:
    """−1 beside two or more classes numbered from 0 up; not the −1 of a pair such as ±1."""
    if not column.dtype.is_numeric():
        return False
    values = column.drop_nulls().unique().sort().to_numpy()
    return bool(len(values) > 2 and values[0] == -1 and (values == values.round()).all())


def _from_labels(column: pl.Series, notes: list[str]) -> TrainingLabels:
    keys = column
    if column.dtype == pl.String and column.name not in SOURCE_COLUMNS:
        keys = column.str.to_lowercase()
    firsts = pl.DataFrame({"key": keys, "name": column}).drop_nulls().unique("key", keep="first")
    if len(firsts) < column.drop_nulls().n_unique():
        notes.append("Labels that differ only in letter case were taken as one class.")
    if len(firsts) > _MOST_CLASSES:
        raise InputError(
            f"{column.name!r} has {len(firsts):,} different values, and at most {_MOST_CLASSES} "
            f"classes can be learnt. {_too_many_remedy(column)}"
        )
    if len(firsts) < 2:
        raise InputError(
            f"Every labelled trace has {column.name} = {_listed(column)}. The network needs "
            "examples of two classes or more; empty cells are unlabelled, not a class."
        )
    names = tuple(map(_as_name, firsts.sort("key")["name"]))
    numbers = keys.rank("dense").fill_null(0).to_numpy().astype(np.intp) - 1
    return TrainingLabels(names, numbers, notes)


def _too_many_remedy(column: pl.Series) -> str:
    if column.name in SOURCE_COLUMNS:
        return "Put each class's files in a folder, and use `column=folder`."
    if column.dtype.is_numeric():
        return "For a measured number, set `treat_as=measurement`."
    words = column.filter(parse_numbers(column).is_null()).drop_nulls()
    if len(words) < column.count() / 2:
        return f"For a measured number, empty the cells that are no number: {_listed(words)}."
    return "Merge some, or select fewer."


def _from_measurement(
    column: pl.Series, parameters: "SupervisedParameters", notes: list[str]
) -> TrainingLabels:
    numbers = column if column.dtype.is_numeric() else parse_numbers(column)
    if numbers.null_count() > column.null_count():
        words = _listed(column.filter(numbers.is_null()))
        raise InputError(f"{column.name!r} is no measured number: it holds {words}.")
    values = numbers.cast(pl.Float64).to_numpy()
    known = np.sort(values[np.isfinite(values)])
    if len(known) < 2 * FEWEST_IN_TAIL:
        raise InputError(
            f"Only {counted(len(known), 'trace')} have a value in {column.name!r}, and each of "
            f"the two tails needs {FEWEST_IN_TAIL}. If these are classes, set `treat_as=labels`."
        )
    if parameters.tails == "quantile":
        size = max(tail_size(len(known), parameters.tail_fraction), 1)
        low, high = known[size - 1], known[-size]
    else:
        known = _without_outliers(known, notes)
        # The range ignores a few values at each end, so that no single one sets it.
        trimmed = max(len(known) // 200, 1)
        least, most = known[trimmed], known[-1 - trimmed]
        reach = parameters.tail_fraction * (most - least)
        low, high = least + reach, most - reach
    limits = float(max(low, known[FEWEST_IN_TAIL - 1])), float(min(high, known[-FEWEST_IN_TAIL]))
    if limits != (low, high):
        notes.append(
            f"A tail held under {FEWEST_IN_TAIL} traces, and was widened to hold that many."
        )
    kept = (values >= known[0]) & (values <= known[-1])
    in_low, in_high = kept & (values <= limits[0]), kept & (values >= limits[1])
    # Where the tails meet, a value on the border is in neither.
    labels = np.select([in_low & ~in_high, in_high & ~in_low], [0, 1], -1)
    if limits[0] > limits[1] or not {0, 1} <= set(np.unique(labels)):
        raise InputError(
            f"The two tails of {column.name!r} overlap, since most traces have nearly the same "
            "value. Leave that value out with `ignore`, or change `tails` or `tail_fraction`."
        )
    return TrainingLabels(("low", "high"), labels, notes, values, limits)


def _without_outliers(ordered: FloatArray, notes: list[str]) -> FloatArray:
    inner = max(len(ordered) // 20, 1)
    low, high = ordered[inner], ordered[-1 - inner]
    reach = 3 * (high - low) or np.inf
    kept = ordered[(ordered >= low - reach) & (ordered <= high + reach)]
    if len(kept) < len(ordered):
        notes.append(
            f"Left {counted(len(ordered) - len(kept), 'outlier')} out of training: values outside "
            f"{low - reach:.3g} to {high + reach:.3g}. `tails=quantile` keeps them."
        )
    return kept


def _as_name(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _listed(column: pl.Series) -> str:
    values = column.drop_nulls().unique(maintain_order=True)
    return listed([_as_name(value)[:40] for value in values.head(9)], most=8) or "nothing"
