"""What is kept of `supervised-nn`: its summary, table, arrays and model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from junctura.analyses.base import Result
from junctura.analyses.shared.classes import (
    class_arrays,
    class_rows,
    class_table,
    name_column,
    unclassified_notes,
)
from junctura.analyses.shared.summaries import format_log_g, percent
from junctura.analyses.supervised_nn.common_range import UNEVEN_SAMPLING
from junctura.analyses.supervised_nn.training import Trained
from junctura.core.arrays import IntArray
from junctura.core.wording import counted

# Accuracy counts as better than chance from this many standard errors above it.
_SIGMAS = 2.5


def result_of(trained: Trained) -> Result:
    scan, labels, examples = trained.scan, trained.labels, trained.explained.examples
    table = class_table(
        scan,
        trained.classes,
        trained_as=_of_examples(trained, examples.labels),
        held_out_class=_of_examples(trained, trained.held_out),
        class_by_regions=name_column(labels.names, trained.by_regions),
    )
    arrays = class_arrays(scan, trained.classes) | trained.explained.arrays(scan.usable)
    arrays["confusion"] = examples.confusion(trained.held_out)
    if labels.values is not None:
        arrays |= {"values": labels.values, "tail_limits": np.array(labels.tail_limits)}
    return Result(_summary(trained), table, arrays, trained.network.to_bytes())


def _of_examples(trained: Trained, found: IntArray) -> pl.Series:
    numbers = np.full(len(trained.scan.usable), -1)
    numbers[trained.explained.rows] = found
    return name_column(trained.labels.names, numbers)


def _summary(trained: Trained) -> dict[str, Any]:
    examples, labels, scanned = trained.explained.examples, trained.labels, trained.scan.summary()
    confusion = examples.confusion(trained.held_out)
    recalls = np.diag(confusion) / confusion.sum(axis=1)
    accuracy = examples.accuracy(trained.held_out)
    stderr = examples.accuracy_stderr(trained.held_out)
    learnt = accuracy > examples.chance + _SIGMAS * stderr
    summary: dict[str, Any] = {
        "headline": _headline(trained, learnt, accuracy, stderr),
        "column": trained.parameters.column,
        "treated_as": "labels" if labels.values is None else "measurement",
        "better_than_chance": learnt,
        "accuracy_percent": percent(accuracy),
        "accuracy_stderr_percent": percent(stderr),
        "chance_percent": percent(examples.chance),
        "balanced_accuracy_percent": percent(recalls.mean()),
        "traces_classified": int(trained.scan.usable.sum()),
        "classes": [
            row | {"trained_on": int(size), "recognised_percent": percent(recall)}
            for row, size, recall in zip(
                class_rows(trained.classes), confusion.sum(axis=1), recalls, strict=True
            )
        ],
        "confusion": [
            {"label": label}
            | {f"found as {name}": int(n) for name, n in zip(labels.names, row, strict=True)}
            for label, row in zip(labels.names, confusion, strict=True)
        ],
        **trained.explained.summary("accuracy_percent"),
        "network": {
            "inputs": trained.parameters.bins,
            "hidden_neurons": len(trained.network.classifier.hidden_biases),
            "folds": examples.folds,
            "classes_balanced": trained.balanced,
            "common_range_only": bool(trained.apart) and trained.parameters.common_range != "no",
            "takes_shares": trained.network.takes_shares,
        },
    }
    if labels.tail_limits:
        summary["tails"] = {"low_up_to": labels.tail_limits[0], "high_from": labels.tail_limits[1]}
    notes = [*labels.notes, *_notes(trained, learnt, recalls), *unclassified_notes(trained.classes)]
    return summary | scanned | {"notes": notes + trained.scan.notes()}


def _headline(trained: Trained, learnt: bool, accuracy: float, stderr: float) -> str:
    names, column = trained.labels.names, trained.parameters.column
    what = f"{names[0]} from {names[1]}" if len(names) == 2 else f"the {len(names)} classes apart"
    if trained.labels.values is not None:
        what = f"the low tail of {column} from the high"
    score = (
        f"{100 * accuracy:.1f} ± {100 * stderr:.1f}% of held-out traces are right, against "
        f"{trained.explained.examples.chance:.0%} by chance"
    )
    return f"The network {'tells' if learnt else 'cannot tell'} {what}: {score}."


def _notes(trained: Trained, learnt: bool, recalls: np.ndarray) -> Iterator[str]:
    labels, used = trained.labels, len(trained.explained.rows)
    yield from _range_notes(trained)
    if not learnt:
        yield "The classes, regions and figures are given for inspection only."
    elif len(recalls) > 2 and not trained.apart and recalls.min() < 0.5:
        name = labels.names[int(recalls.argmin())]
        yield (
            f"Only {recalls.min():.0%} of the class {name} is recognised. If it marks doubtful "
            f"traces, `ignore={name}` leaves it out of training."
        )
    if labels.values is not None:
        yield (
            "Accuracy is against the tails, which are only a clue to the classes. The traces "
            "between them are classified too."
        )
    if trained.balanced:
        yield "Every class weighs the same, in training and in each accuracy."
    labelled = int(np.sum((labels.numbers >= 0) & trained.scan.usable))
    if used < labelled:
        yield f"Trained and scored on a random {used:,} of the {labelled:,} labelled traces."
    if lost := int(np.sum(labels.numbers >= 0)) - labelled:
        yield f"Training lacks {counted(lost, 'labelled trace')} that cannot be analysed."


def _range_notes(trained: Trained) -> Iterator[str]:
    if not trained.apart:
        return
    if trained.parameters.common_range == "no":
        yield (
            f"Warning: {trained.apart}, and `common_range` is off. The network may have learnt "
            "the amplifier's settings."
        )
        return
    low, high = (format_log_g(edge, 2) for edge in trained.scan.log_g_edges[[0, -1]])
    yield (
        f"Since {trained.apart}, only log G from {low} to {high} is used: all of them resolve "
        "that, well clear of noise and saturation. `common_range=no` lifts this."
    )
    if trained.network.takes_shares:
        yield (
            "Without a distance axis, step lengths cannot be matched. So the network sees only the "
            "shape of each histogram, as percentages. Give `step_nm` to let lengths count."
        )
        if (ratio := _samples_ratio(trained)) > UNEVEN_SAMPLING:
            yield (
                f"Warning: one class has {ratio:.1f} times the samples of another. Fewer samples "
                "make rougher histograms, and the network may have learnt that alone."
            )


def _samples_ratio(trained: Trained) -> float:
    rows = trained.explained.rows
    samples, numbers = trained.scan.found.marks["in_range"][rows], trained.labels.numbers[rows]
    medians = [np.median(samples[numbers == number]) for number in np.unique(numbers)]
    return float(max(medians) / min(medians))
