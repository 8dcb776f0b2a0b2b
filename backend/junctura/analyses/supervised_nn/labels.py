"""From a column to each trace's training label: as it stands, or from a measurement's tails."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from junctura.analyses.base import Selection
from junctura.analyses.shared.labels import column_of
from junctura.analyses.supervised_nn.schema import SupervisedParameters
from junctura.core.arrays import BoolArray, FloatArray, IntArray
from junctura.core.errors import InputError
from junctura.core.notes import Note
from junctura.core.wording import counted, listed
from junctura.learning.preprocessing import tail_size
from junctura.tables.cells import parse_numbers

SOURCE_COLUMNS = ("dataset", "folder", "file")
_MIN_CLASS_TRACES = 5
_MIN_TAIL_TRACES = 10
# Numbers with more different values than this are a measurement.
_MAX_NUMBERED_CLASSES = 12
_MAX_CLASSES = 24
# Not `none` or `Na`: those can be classes.
_MISSING_LABELS = ["", "-", "nan", "NaN", "NAN", "NA", "n/a", "N/A", "#N/A", "null", "NULL"]
# What people write for a trace that they could not label.
_UNSURE_LABELS = [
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
    # Each trace's index in `names`, or -1.
    numbers: IntArray
    notes: list[Note]
    # For a measurement: each trace's value or NaN, and the inner ends of the two tails.
    values: FloatArray | None = None
    tail_limits: tuple[float, float] | None = None


def training_labels(selection: Selection, parameters: SupervisedParameters) -> TrainingLabels:
    column = column_of(selection, parameters.column)
    ignored, notes = _ignored_rows(selection, column, parameters.ignore)
    if not parameters.ignore and (unsure := _unsure_labels(column)):
        ignored, notes = _ignored_rows(selection, column, unsure)
        notes[-1] = replace(
            notes[-1], text=f"{notes[-1].text} `ignore=nothing` trains on those too."
        )
    if parameters.column == "dataset" != column.name:
        text = f"These traces are one dataset, so its {column.name}s are the classes."
        notes.append(Note("sources_as_classes", text))
    column = _with_missing_as_null(column).set(pl.Series(ignored), None)
    if column.is_null().all():
        raise InputError(f"No selected trace has a value in {column.name!r} to learn from.")
    is_measurement = (
        column.dtype.is_numeric() and column.drop_nulls().n_unique() > _MAX_NUMBERED_CLASSES
    )
    if parameters.treat_as == "measurement" or (is_measurement and parameters.treat_as == "auto"):
        return _from_measurement(column, parameters, notes)
    if not parameters.ignore and _has_exclusion_code(column):
        count = counted(int((column == -1).sum()), "trace")
        text = f"Took −1 to mean excluded, and left {count} out of training."
        notes.append(Note("excluded_label", f"{text} `ignore=nothing` makes it a class."))
        column = column.replace(-1, None)
    return _from_labels(column, notes)


def check_class_sizes(labels: TrainingLabels, usable: BoolArray | bool = True) -> None:
    numbers = np.where(usable, labels.numbers, -1)
    sizes = np.bincount(numbers + 1, minlength=len(labels.names) + 1)[1:]
    if sizes.min() < _MIN_CLASS_TRACES:
        name = labels.names[sizes.argmin()]
        which = "" if usable is True else " that can be analysed"
        remedy = f", or leave it out with `ignore={name}`" if len(sizes) > 2 else ""
        raise InputError(
            f"The class {name!r} has {counted(sizes.min(), 'labelled trace')}{which}, and each "
            f"needs at least {_MIN_CLASS_TRACES}. Label more{remedy}."
        )


def _with_missing_as_null(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.set(~column.is_finite().fill_null(False), None)
    if column.dtype.is_numeric():
        return column
    text = column.cast(pl.String).str.strip_chars()
    return text.set(text.is_in(_MISSING_LABELS).fill_null(False), None)


def _ignored_rows(
    selection: Selection, column: pl.Series, entries: list[str]
) -> tuple[BoolArray, list[Note]]:
    ignored, notes = np.zeros(len(selection), bool), []
    for entry in (entry for entry in entries if entry != "nothing"):
        rows, where = _matching_rows(column, entry), column
        if not rows.any() and "=" in entry:
            name, _, value = entry.partition("=")
            where = column_of(selection, name)
            rows = _matching_rows(where, value)
        if not rows.any():
            raise InputError(
                f"`ignore` has {entry!r}, which matches no selected trace. {where.name!r} holds: "
                f"{_list_values(where)}."
            )
        ignored |= rows
        text = f"Left out of training, and still classified: {rows.sum():,} with {entry}."
        notes.append(Note("ignored_label", text))
    return ignored, notes


def _matching_rows(column: pl.Series, text: str) -> BoolArray:
    if column.dtype.is_numeric():
        number = parse_numbers(pl.Series([text.strip().replace("−", "-")]))
        rows = column == number.cast(column.dtype if column.dtype.is_float() else pl.Float64)
    else:
        rows = _with_missing_as_null(column).str.to_lowercase() == text.strip().lower()
    return rows.fill_null(False).to_numpy()


def _unsure_labels(column: pl.Series) -> list[str]:
    """The labels that name no class, provided that two classes remain without them."""
    if column.dtype.is_numeric() or column.name in SOURCE_COLUMNS:
        return []
    labels = set(_with_missing_as_null(column).drop_nulls().unique().str.to_lowercase())
    unsure = [label for label in _UNSURE_LABELS if label in labels]
    return unsure if len(labels) - len(unsure) > 1 else []


def _has_exclusion_code(column: pl.Series) -> bool:
    """−1 beside two or more classes numbered from 0 up; not the −1 of a pair such as ±1."""
    if not column.dtype.is_numeric():
        return False
    values = column.drop_nulls().unique().sort().to_numpy()
    return bool(len(values) > 2 and values[0] == -1 and (values == values.round()).all())


def _from_labels(column: pl.Series, notes: list[Note]) -> TrainingLabels:
    keys = column
    if column.dtype == pl.String and column.name not in SOURCE_COLUMNS:
        keys = column.str.to_lowercase()
    spellings = pl.DataFrame({"key": keys, "name": column}).drop_nulls().unique("key", keep="first")
    if len(spellings) < column.drop_nulls().n_unique():
        text = "Labels that differ only in letter case were taken as one class."
        notes.append(Note("labels_merged", text))
    if len(spellings) > _MAX_CLASSES:
        raise InputError(
            f"{column.name!r} has {len(spellings):,} different values, and at most {_MAX_CLASSES} "
            f"classes can be learnt. {_too_many_remedy(column)}"
        )
    if len(spellings) < 2:
        raise InputError(
            f"Every labelled trace has {column.name} = {_list_values(column)}. The network needs "
            "examples of two classes or more; empty cells are unlabelled, not a class."
        )
    names = tuple(map(_as_name, spellings.sort("key")["name"]))
    numbers = keys.rank("dense").fill_null(0).to_numpy().astype(np.intp) - 1
    return TrainingLabels(names, numbers, notes)


def _too_many_remedy(column: pl.Series) -> str:
    if column.name in SOURCE_COLUMNS:
        return "Put each class's files in a folder, and use `column=folder`."
    if column.dtype.is_numeric():
        return "For a measured number, set `treat_as=measurement`."
    words = column.filter(parse_numbers(column).is_null()).drop_nulls()
    if len(words) < column.count() / 2:
        return f"For a measured number, empty the cells that are no number: {_list_values(words)}."
    return "Merge some, or select fewer."


def _from_measurement(
    column: pl.Series, parameters: SupervisedParameters, notes: list[Note]
) -> TrainingLabels:
    numbers = column if column.dtype.is_numeric() else parse_numbers(column)
    if numbers.null_count() > column.null_count():
        words = _list_values(column.filter(numbers.is_null()))
        raise InputError(f"{column.name!r} is no measured number: it holds {words}.")
    values = numbers.cast(pl.Float64).to_numpy()
    known = np.sort(values[np.isfinite(values)])
    if len(known) < 2 * _MIN_TAIL_TRACES:
        raise InputError(
            f"Only {counted(len(known), 'trace')} have a value in {column.name!r}, and each of "
            f"the two tails needs {_MIN_TAIL_TRACES}. If these are classes, set `treat_as=labels`."
        )
    if parameters.tails == "quantile":
        size = max(tail_size(len(known), parameters.tail_fraction), 1)
        low, high = known[size - 1], known[-size]
    else:
        known = _without_outliers(known, notes)
        # The range ignores a few values at each end, so that no single one sets it.
        trimmed = max(len(known) // 200, 1)
        least, most = known[trimmed], known[-1 - trimmed]
        margin = parameters.tail_fraction * (most - least)
        low, high = least + margin, most - margin
    limits = (
        float(max(low, known[_MIN_TAIL_TRACES - 1])),
        float(min(high, known[-_MIN_TAIL_TRACES])),
    )
    if limits != (low, high):
        text = f"A tail held under {_MIN_TAIL_TRACES} traces, and was widened to hold that many."
        notes.append(Note("tail_widened", text))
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


def _without_outliers(ordered: FloatArray, notes: list[Note]) -> FloatArray:
    inner = max(len(ordered) // 20, 1)
    low, high = ordered[inner], ordered[-1 - inner]
    margin = 3 * (high - low) or np.inf
    kept = ordered[(ordered >= low - margin) & (ordered <= high + margin)]
    if len(kept) < len(ordered):
        text = (
            f"Left {counted(len(ordered) - len(kept), 'outlier')} out of training: values outside "
            f"{low - margin:.3g} to {high + margin:.3g}. `tails=quantile` keeps them."
        )
        notes.append(Note("outliers_left_out", text))
    return kept


def _as_name(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _list_values(column: pl.Series) -> str:
    values = column.drop_nulls().unique(maintain_order=True)
    return listed([_as_name(value)[:40] for value in values.head(9)], most=8) or "nothing"
