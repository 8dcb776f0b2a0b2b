"""The examples to train on, and their labels: 1 molecular, 0 tunnelling, or `UNLABELLED`.

Labels come from a column, from blanks, or from the wall: many small k-means groups of similar
traces, each of which takes one label.
"""

import re
import zlib
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.base import Selection
from junctura.analyses.shared.labels import column_of
from junctura.analyses.shared.scan import TraceScan
from junctura.analyses.train_filter.schema import LABELS, TrainParameters, parse_labels
from junctura.core.arrays import BoolArray, Float32Array, FloatArray, IntArray, NamedArrays
from junctura.core.errors import InputError
from junctura.core.wording import listed
from junctura.learning.clustering.mixtures import kmeans
from junctura.learning.networks.convolutional import Inputs, probabilities
from junctura.learning.pca import principal_components
from junctura.learning.preprocessing import subsample
from junctura.traces.filtering.inputs import (
    DISTANCE_RANGE_NM,
    LOG_G_RANGE,
    MarkedTraces,
    find_normalisation,
)
from junctura.traces.filtering.model import FilterModel
from junctura.traces.steps.floor import Source
from junctura.traces.traceset import has_distance

UNLABELLED = -1
MIN_PER_CLASS = 10
_MAX_MOLECULES = 24
_SPELLINGS = {
    1: r"mol(ecular|ecule)?([- _]\d+)?|1(\.0)?",
    0: r"tun(nel(l?ing)?)?|blank|0(\.0)?",
    UNLABELLED: r"|[-−]1(\.0)?|-|\?|nan|n/?a|skip|un(clear|sure|certain|labell?ed|assigned)",
}
MAX_EXAMPLES = 60_000
_WALL_COMPONENTS = 40
# Only clean groups get a suggestion: those where the shipped filter's mean is this near 0 or 1.
# The later limits are for a set that would otherwise lack a class.
_SUGGESTION_LIMITS = (0.15, 0.3, 0.5)
_MIN_MEAN_GROUP_SIZE = 3


@dataclass(frozen=True)
class Molecules:
    names: list[str]
    # Each trace's index in `names`.
    numbers: IntArray


@dataclass(frozen=True)
class Examples:
    # In the selection. All other row numbers in training count among these.
    rows: IntArray
    outlines: Inputs
    images: NDArray[np.float16]
    # Of the images: in nm, or in samples without a distance axis.
    distance_range: tuple[float, float]


@dataclass(frozen=True)
class Wall:
    # Each example's group from 0, or -1. Groups run from the most molecular to the least.
    groups: IntArray
    # Of each group.
    labels: IntArray
    arrays: NamedArrays
    id: str


def find_molecules(selection: Selection, name: str | None) -> Molecules:
    column = _default_molecule_column(selection) if name is None else column_of(selection, name)
    text = column.cast(pl.String).str.strip_chars().fill_null("").replace("", "(none)")
    names = text.unique().sort().to_list()
    if len(names) > _MAX_MOLECULES:
        raise InputError(
            f"{column.name!r} names {len(names):,} molecules, and at most {_MAX_MOLECULES} can be "
            "told apart. Set `molecule_column` to a column with fewer values."
        )
    return Molecules(names, text.rank("dense").to_numpy().astype(np.intp) - 1)


def blank_rows(molecules: Molecules, blanks: str) -> BoolArray:
    known = [name.casefold() for name in molecules.names]
    chosen = {name.strip().casefold() for name in blanks.split(";")} - {""}
    if unknown := chosen - {*known, "all"}:
        raise InputError(
            f"`blanks` names {min(unknown)!r}, which is not among: {listed(molecules.names)}. "
            "Choose from those, or set `molecule_column` to the column that has it."
        )
    return np.array([name in chosen or "all" in chosen for name in known])[molecules.numbers]


def column_labels(selection: Selection, name: str) -> IntArray:
    text = column_of(selection, name).cast(pl.String).str.strip_chars().str.to_lowercase()
    numbers = {}
    for value in text.fill_null("").unique(maintain_order=True):
        fitting = [n for n, pattern in _SPELLINGS.items() if re.fullmatch(pattern, value)]
        if not fitting:
            raise InputError(
                f"{name!r} holds {value[:40]!r}. A label must be `molecular` or `tunnelling` (or 1 "
                "or 0), or else empty or `unclear`. Rename the classes, or choose another column."
            )
        numbers[value] = fitting[0]
    return text.fill_null("").replace_strict(numbers).to_numpy().astype(np.intp)


def gather_examples(
    scan: TraceScan, sources: list[Source], resolved_g0: Float32Array, wanted: IntArray, seed: int
) -> Examples:
    """Of the rows `wanted`, those that can be judged; a sample if they are very many."""
    wanted = subsample(wanted, MAX_EXAMPLES, np.random.default_rng(seed))
    in_nm, (near, far) = has_distance(scan.traces), scan.histograms.distance_edges[[0, -1]].tolist()
    distance_range, parts = DISTANCE_RANGE_NM if in_nm else (near, far), []
    for source, instrument in sources:
        if len(rows := np.intersect1d(source, wanted)):
            normalisation = find_normalisation(
                scan.traces.take(source), instrument, resolved_g0[source]
            )
            marked = MarkedTraces.of(
                scan.traces.take(rows),
                normalisation,
                resolved_g0[rows],
                None if in_nm else (near, far),
            )
            forms = rows, *marked.inputs("images"), *marked.inputs("outlines")
            parts.append([each[marked.can_be_judged] for each in forms])
    if not any(len(part[0]) for part in parts):
        raise InputError("No trace here both has a label and falls from contact to the floor.")
    rows, images, *outlines = map(np.concatenate, zip(*parts, strict=True))
    return Examples(rows.astype(np.intp), outlines, images, distance_range)


def build_wall(examples: Examples, among: BoolArray, parameters: TrainParameters) -> Wall:
    images, shipped = examples.images[among], FilterModel.load()
    count = min(parameters.groups, max(len(images) // _MIN_MEAN_GROUP_SIZE, 1))
    found = kmeans(leading_components(images, _WALL_COMPONENTS), count, parameters.seed, starts=1)
    found = np.unique(found, return_inverse=True)[1]
    outlines = [each[among] for each in examples.outlines]
    molecular = probabilities(shipped.logits, shipped.weights, outlines, None)
    scores = np.bincount(found, molecular) / np.bincount(found)
    # Rounded, so that another processor's last digits seldom change the numbering.
    order = np.argsort(-scores.round(2), kind="stable")
    groups, scores = np.argsort(order)[found], scores[order]
    suggested = _suggest_labels(scores, np.bincount(groups))
    wall_id = f"w{zlib.crc32(groups.astype('<i4').tobytes()):08x}"
    if parameters.labels.strip() and parameters.wall_id not in ("", wall_id):
        raise InputError(
            "`labels` is for other groups than these: the traces, `groups` or `seed` have changed. "
            "Run again with `labels` empty, and label the new wall."
        )
    labels = _override_labels(suggested, parameters.labels)
    means = [np.square(images[groups == n], dtype=np.float32).mean(0) for n in range(len(order))]
    arrays = {
        "wall_images": np.array(means),
        "wall_sizes": np.bincount(groups),
        "wall_scores": scores,
        "wall_suggested": np.array(LABELS)[suggested],
        "wall_labels": np.array(LABELS)[labels],
        "wall_ranges": np.array([examples.distance_range, LOG_G_RANGE]),
    }
    of_examples = np.full(len(among), -1)
    of_examples[among] = groups
    return Wall(of_examples, labels, arrays, wall_id)


def leading_components(images: NDArray[np.float16], count: int) -> FloatArray:
    flat = images.reshape(len(images), -1).astype(np.float32)
    flat -= flat.mean(axis=0)
    vectors = principal_components(flat.T @ flat / len(flat), count).vectors
    return flat @ vectors.T.astype(np.float32) if len(vectors) else flat[:, :1]


def _default_molecule_column(selection: Selection) -> pl.Series:
    for name in ("molecule", "dataset", "folder"):
        if name != "dataset" or name in selection.ids:
            try:
                column = column_of(selection, name)
            except InputError:
                continue
            if name == "molecule" or column.n_unique() <= _MAX_MOLECULES:
                return column
    return pl.repeat("all", len(selection), eager=True)


def _suggest_labels(scores: FloatArray, sizes: IntArray) -> IntArray:
    labels = np.full(len(scores), UNLABELLED)
    for label, distances in enumerate((scores, 1 - scores)):
        enough = (
            limit for limit in _SUGGESTION_LIMITS if sizes[distances < limit].sum() >= MIN_PER_CLASS
        )
        labels[distances < next(enough, _SUGGESTION_LIMITS[0])] = label
    return labels


def _override_labels(suggested: IntArray, text: str) -> IntArray:
    labels = suggested.copy()
    for group, label in parse_labels(text).items():
        if not 1 <= group <= len(labels):
            raise InputError(f"`labels` names group {group}; the groups are 1 to {len(labels)}.")
        labels[group - 1] = UNLABELLED if label == "skip" else LABELS.index(label)
    return labels
