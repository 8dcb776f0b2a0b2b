"""Over-clustering: many small groups of like traces, each of which takes one label."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.train_filter import LABELS, TrainParameters, parse_labels
from junctura.analyses.train_filter.examples import Examples
from junctura.analyses.train_filter.labels import FEWEST_IN_CLASS, UNLABELLED
from junctura.core.arrays import BoolArray, FloatArray, IntArray
from junctura.core.errors import InputError
from junctura.learning.clustering.mixtures import kmeans
from junctura.learning.networks.convolutional import probabilities
from junctura.learning.pca import principal_components
from junctura.traces.filtering.inputs import LOG_G_RANGE
from junctura.traces.filtering.model import FilterModel

_COMPONENTS = 40
# Only clean groups get a suggestion: those where the shipped filter's mean is this near 0 or 1.
# The later limits are for a set that would otherwise lack a class.
_CLEAN = (0.15, 0.3, 0.5)
_FEWEST_IN_GROUP = 3


@dataclass(frozen=True)
class Wall:
    # Each example's group from 0, or -1. Groups run from the most molecular to the least.
    groups: IntArray
    # Of each group.
    labels: IntArray
    arrays: dict[str, NDArray[Any]]
    id: str


def build_wall(examples: Examples, among: BoolArray, parameters: TrainParameters) -> Wall:
    images, shipped = examples.images[among], FilterModel.load()
    count = min(parameters.groups, max(len(images) // _FEWEST_IN_GROUP, 1))
    found = kmeans(leading_components(images, _COMPONENTS), count, parameters.seed, starts=1)
    found = np.unique(found, return_inverse=True)[1]
    outlines = [each[among] for each in examples.outlines]
    molecular = probabilities(shipped.logits, shipped.weights, outlines, None)
    scores = np.bincount(found, molecular) / np.bincount(found)
    # Rounded, so that another processor's last digits seldom change the numbering.
    order = np.argsort(-scores.round(2), kind="stable")
    groups, scores = np.argsort(order)[found], scores[order]
    suggested = _suggested(scores, np.bincount(groups))
    wall_id = f"w{zlib.crc32(groups.astype('<i4').tobytes()):08x}"
    if parameters.labels.strip() and parameters.wall_id not in ("", wall_id):
        raise InputError(
            "`labels` is for other groups than these: the traces, `groups` or `seed` have changed. "
            "Run again with `labels` empty, and label the new wall."
        )
    labels = _overridden(suggested, parameters.labels)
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


def _suggested(scores: FloatArray, sizes: IntArray) -> IntArray:
    labels = np.full(len(scores), UNLABELLED)
    for label, doubts in enumerate((scores, 1 - scores)):
        enough = (limit for limit in _CLEAN if sizes[doubts < limit].sum() >= FEWEST_IN_CLASS)
        labels[doubts < next(enough, _CLEAN[0])] = label
    return labels


def _overridden(suggested: IntArray, text: str) -> IntArray:
    labels = suggested.copy()
    for group, label in parse_labels(text).items():
        if not 1 <= group <= len(labels):
            raise InputError(f"`labels` names group {group}; the groups are 1 to {len(labels)}.")
        labels[group - 1] = UNLABELLED if label == "skip" else LABELS.index(label)
    return labels
