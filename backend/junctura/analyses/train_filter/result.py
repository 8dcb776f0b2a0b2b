"""The steps of `train-filter`, and what is kept of them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from junctura.analyses.base import Result, Selection
from junctura.analyses.shared.classes import name_column
from junctura.analyses.shared.detection import filter_traces
from junctura.analyses.shared.filtering import filter_result, scan_for_filter
from junctura.analyses.shared.scan import TraceScan
from junctura.analyses.train_filter import LABELS, TrainParameters, scores
from junctura.analyses.train_filter.examples import MOST_EXAMPLES, gather_examples
from junctura.analyses.train_filter.labels import (
    FEWEST_IN_CLASS,
    UNLABELLED,
    Molecules,
    blank_rows,
    column_labels,
    molecules_of,
)
from junctura.analyses.train_filter.training import Lesson
from junctura.analyses.train_filter.wall import Wall, build_wall
from junctura.core.arrays import Float32Array, IntArray
from junctura.core.errors import InputError
from junctura.core.progress import Progress, subprogress
from junctura.core.threads import one_thread
from junctura.learning.networks.convolutional import Weights
from junctura.learning.networks.device import choose_device
from junctura.traces.steps.fitting import fit_steps
from junctura.traces.steps.floor import Source
from junctura.traces.traceset import has_distance


def train_filter(selection: Selection, parameters: TrainParameters, progress: Progress) -> Result:
    molecules = molecules_of(selection, parameters.molecule_column)
    scan = scan_for_filter(selection, parameters.noise_floor_g0, subprogress(progress, 0, 0.05))
    sources, curves = scan.sources(parameters.noise_floor_g0), []
    steps = fit_steps(scan.traces, sources, floor_g0=parameters.noise_floor_g0)
    resolved_g0 = steps.pulls["resolved_g0"]
    first_done = 0.1 + 0.85 / (1 + len(molecules.names) * (len(molecules.names) > 1))
    # Refuses a missing GPU at once, and imports torch for `one_thread` to hold.
    choose_device(parameters.device)
    with one_thread():
        lesson, wall = _lesson(scan, sources, resolved_g0, molecules, parameters)
        training, validation = lesson.split()

        def record(weights: Weights) -> None:
            curves.append([scores.curve_point(lesson, weights, r) for r in (training, validation)])

        weights = lesson.learn(training, subprogress(progress, 0.1, first_done), record)
        trial = scores.trial_of(lesson, weights, validation)
        left_out = dict(scores.leave_one_out(lesson, subprogress(progress, first_done, 0.95)))
        tests = _tests(lesson, trial, left_out, molecules)
    model = replace(
        lesson.first_model,
        weights=weights,
        trained_on=_origin(lesson, len(training)),
        false_alarm_share=_false_alarms(lesson, trial),
    )
    filtered = filter_traces(
        scan.traces,
        model,
        threshold=parameters.threshold,
        device=parameters.device,
        progress=subprogress(progress, 0.95, 1),
        sources=sources,
        resolved_g0=resolved_g0,
    )
    result = filter_result(
        scan,
        steps,
        filtered,
        is_custom_model=True,
        **_columns(len(selection), lesson, wall, validation),
    )
    notes = [*_notes(len(selection), lesson, wall, bool(left_out)), *result.notes]
    arrays = result.arrays | {"learning_curves": np.array(curves)} | (wall.arrays if wall else {})
    summary = tests | result.summary | {"headline": tests["headline"], "notes": notes}
    summary |= {"wall_id": wall.id} if wall else {}
    return Result(summary, result.table, arrays, model.to_bytes())


def _lesson(
    scan: TraceScan,
    sources: list[Source],
    resolved_g0: Float32Array,
    molecules: Molecules,
    parameters: TrainParameters,
) -> tuple[Lesson, Wall | None]:
    if parameters.network == "paper" and not has_distance(scan.traces):
        raise InputError(
            "The paper's network takes 2D histograms in nm, and these traces have no distance "
            "axis. Give the read option `step_nm`, or set `network=fine-tune`."
        )
    blank = blank_rows(molecules, parameters.blanks)
    has_wall = not parameters.column and not blank.all()
    if parameters.labels.strip() and not has_wall:
        raise InputError("`labels` names groups, and with `column` or only blanks there are none.")
    given = column_labels(scan.selection, parameters.column) if parameters.column else UNLABELLED
    labels = np.where(blank, 0, given)
    wanted = np.flatnonzero(has_wall | (labels >= 0))
    examples = gather_examples(scan, sources, resolved_g0, wanted, parameters.seed)
    labels, wall = labels[examples.rows], None
    if has_wall and (unlabelled := labels < 0).any():
        wall = build_wall(examples, unlabelled, parameters)
        labels = np.where(unlabelled, wall.labels[wall.groups], labels)
    _check_sizes(labels, parameters)
    return Lesson(examples, labels, molecules.numbers[examples.rows], parameters), wall


def _check_sizes(labels: IntArray, parameters: TrainParameters) -> None:
    sizes, fewest = np.bincount(labels[labels >= 0], minlength=2), FEWEST_IN_CLASS
    if parameters.network == "paper" and sizes.min() < fewest:
        raise InputError(
            f"{sizes[1]:,} traces are labelled molecular and {sizes[0]:,} tunnelling, and the "
            f"paper's network needs {fewest} of each. Add traces or labels, or set "
            "`network=fine-tune`, which can learn from one class."
        )
    if sizes.sum() < fewest:
        raise InputError(f"Fine-tuning needs {fewest} labelled traces, and has {sizes.sum()}.")


def _tests(
    lesson: Lesson, trial: scores.Trial, left_out: dict[int, scores.Trial], molecules: Molecules
) -> dict[str, Any]:
    validation = scores.accuracies(lesson, trial)
    rows = [
        {"molecule": molecules.names[number]} | scores.accuracies(lesson, each)
        for number, each in left_out.items()
    ]
    headline = (
        f"The filter agrees with {validation['accuracy_percent']}% of {validation['traces']:,} "
        "labels that it has not seen"
    )
    if rows:
        worst = min(row["accuracy_percent"] for row in rows)
        headline += f", and with {worst}% or more for a molecule that it was not trained on"
    tests = {
        "headline": headline + ".",
        "labelled": {LABELS[n]: int(np.sum(lesson.labels == n)) for n in (1, 0)},
        "validation": validation,
    }
    if lesson.parameters.network == "fine-tune":
        before = scores.trial_of(lesson, lesson.first_model.weights, trial.rows)
        tests["before_fine_tuning"] = scores.accuracies(lesson, before)
    comparison = scores.compare_at_ratios(lesson, [*left_out.values()] or [trial])
    return tests | {"leave_one_molecule_out": rows, "comparison": comparison}


def _origin(lesson: Lesson, count: int) -> str:
    own = f"{count:,} labelled traces"
    return f"simulated traces, then {own}" if lesson.parameters.network == "fine-tune" else own


def _false_alarms(lesson: Lesson, trial: scores.Trial) -> float:
    """Never zero: so few traces cannot show that."""
    kept = trial.kept[lesson.labels[trial.rows] == 0]
    return (kept.sum() + 1) / (len(kept) + 2) if len(kept) else lesson.first_model.false_alarm_share


def _columns(
    count: int, lesson: Lesson, wall: Wall | None, validation: IntArray
) -> dict[str, pl.Series]:
    def spread(values: IntArray) -> IntArray:
        everywhere = np.full(count, -1)
        everywhere[lesson.examples.rows] = values
        return everywhere

    uses = np.minimum(lesson.labels, 0)
    uses[validation] = 1
    groups = {"group": pl.Series(spread(wall.groups) + 1).replace(0, None)} if wall else {}
    return groups | {
        "training_label": name_column(LABELS, spread(lesson.labels)),
        "used_for": name_column(("training", "validation"), spread(uses)),
    }


def _notes(count: int, lesson: Lesson, wall: Wall | None, left_out: bool) -> Iterator[str]:
    if wall:
        changed = np.sum(wall.arrays["wall_labels"] != wall.arrays["wall_suggested"])
        yield (
            f"The shipped filter suggested the labels of the {len(wall.labels)} groups, and "
            f"`labels` changed {changed}. {np.sum(wall.labels < 0)} are skipped. Accuracies are "
            "agreement with the other groups' labels, and those groups hold the easier traces."
        )
    if count > MOST_EXAMPLES:
        yield f"At most {MOST_EXAMPLES:,} traces, drawn at random, were labelled; all have a class."
    if not left_out:
        yield (
            "No molecule could be left out as a test. For that, choose several datasets, or attach "
            "a column `molecule`."
        )
