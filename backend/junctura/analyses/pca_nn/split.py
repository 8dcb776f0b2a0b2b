"""Splits traces in two by a principal component and a network, and splits the classes again."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from junctura.analyses.pca_nn.schema import CLASS_NAMES, PcaNnParameters
from junctura.analyses.shared.plateau_measures import measure_rows
from junctura.analyses.shared.scan import TraceScan
from junctura.analyses.shared.trace_artefacts import RecordingArtefacts
from junctura.core.arrays import BoolArray, FloatArray
from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress, subprogress
from junctura.core.threads import one_thread
from junctura.core.wording import counted
from junctura.learning.networks.classifier import DEFAULT_STEPS, Classifier, Trainer
from junctura.learning.networks.device import choose_device
from junctura.learning.networks.explanation import default_hidden_neurons
from junctura.learning.pca import Components, principal_components
from junctura.learning.preprocessing import subsample, tail_size, tails
from junctura.learning.separation.screening import (
    Candidate,
    ConfounderScreen,
    assess_components,
    find_sound_valleys,
)
from junctura.learning.separation.splits import Measures
from junctura.learning.separation.stability import MIN_STABILITY, SplitHalves
from junctura.traces.histograms.records import correlation_map

_MIN_TAIL_TRACES = 10
# Components are assessed on a random sample of at most this many traces, and the network sees at
# most this many of each tail.
SAMPLE_SIZE = 4000
_CANDIDATE_COMPONENTS = 6
# On the tails, when training on the two sides of a valley follows.
_WARM_UP_STEPS = 30
# The network trains for some more steps if it puts a smaller share on their side of the valley.
_MIN_LEARNT_SHARE = 0.97
_EXTRA_STEPS = 300
# Classes stand for two groups if they put this share of the traces on their side of the valley.
_MIN_VALLEY_AGREEMENT = 0.9


@dataclass(frozen=True)
class ClassSplit:
    scan: TraceScan
    # The traces that were split.
    rows: BoolArray
    parameters: PcaNnParameters
    correlation: FloatArray
    components: Components
    candidates: list[Candidate]
    chosen: Candidate
    # The sample on which the components were assessed.
    sample: RecordingArtefacts
    measures: Measures
    # Of that sample, those on class B's side of the chosen component's valley, if it has one.
    valley_sides: BoolArray | None
    # Networks that differ only in their seed. The first gives the classes.
    seeds: list[Classifier]
    # For every selected trace, NaN if it is not in `rows`; the probability is of class B.
    projection: FloatArray
    probability: FloatArray
    # The highest projection in the low tail, and the lowest in the high tail.
    tail_limits: tuple[float, float]
    # The share of traces whose class changed as the boundary moved into the gap, if it did.
    moved_share: float | None

    @property
    def classifier(self) -> Classifier:
        return self.seeds[0]

    @cached_property
    def members(self) -> tuple[BoolArray, BoolArray]:
        return self.probability <= 0.5, self.probability > 0.5

    @property
    def valley_agreement(self) -> float:
        """The share of the sample whose class is its side of the valley."""
        return float(np.mean(self.members[1][self.sample.rows] == self.valley_sides))

    @property
    def doubt(self) -> str | None:
        """Why the classes cannot be relied on, if they cannot."""
        chosen = self.chosen
        if chosen.confounding.is_strong and self.parameters.component == "auto":
            return "every leading component follows an artefact of the recording"
        if not chosen.is_stable:
            return (
                f"resampling does not reproduce the split on component {chosen.component} "
                f"(stability {chosen.stability:.2f}, under {MIN_STABILITY})"
            )
        if not all(members.any() for members in self.members):
            return "the network puts every trace in one class"
        return None

    @property
    def is_reliable(self) -> bool:
        """Whether the classes are two groups, so that their members and shares can be quoted."""
        is_sound = self.doubt is None and self.chosen.has_two_groups
        return is_sound and self.valley_agreement >= _MIN_VALLEY_AGREEMENT


@dataclass(frozen=True)
class TreeNode:
    # Such as `B/A`; empty for all the traces.
    path: str
    # None for a class that stays whole.
    split: ClassSplit | None
    # How it was split, or why not.
    verdict: str

    @property
    def children(self) -> list[str]:
        return [f"{self.path}/{name}".lstrip("/") for name in CLASS_NAMES] if self.split else []


def split_rows(
    scan: TraceScan, rows: BoolArray, parameters: PcaNnParameters, progress: Progress = no_progress
) -> ClassSplit:
    usable, device = np.flatnonzero(rows), choose_device(parameters.device)
    check_tails(len(usable), len(rows), parameters.tail_fraction)
    random = np.random.default_rng(parameters.seed)
    sample = RecordingArtefacts(scan, subsample(usable, SAMPLE_SIZE, random))
    counts = scan.counts[sample.rows]
    measures = measure_rows(scan, sample.rows, parameters.noise_floor_g0)
    with one_thread():
        progress(0.5, "Judging the principal components")
        correlation = correlation_map(scan.counts, rows)
        components = _leading_components(correlation, parameters.component)
        candidates = _assess(components, sample, measures, parameters.seed)
        chosen = max(candidates, key=lambda candidate: candidate.preference)
        if isinstance(parameters.component, int):
            chosen = candidates[parameters.component - 1]
        projection = scan.counts @ components.vectors[chosen.component - 1].astype(np.float32)
        projection -= projection[usable].mean(dtype=np.float64)
        low, high = (usable[tail] for tail in tails(projection[usable], parameters.tail_fraction))

        progress(0.7, "Training the network")
        hidden = parameters.hidden_neurons or default_hidden_neurons(parameters.bins)
        trainer = Trainer(counts, hidden, parameters.seed, device, copies=parameters.seeds)
        examples = np.concatenate([subsample(tail, SAMPLE_SIZE, random) for tail in (low, high)])
        valley_sides = chosen.valley.sides if chosen.valley else None
        if chosen.valley and chosen.valley.auc(projection[sample.rows]) < 0.5:
            valley_sides = ~chosen.valley.sides
        refines = parameters.refine and valley_sides is not None
        sides = np.repeat([0.0, 1.0], len(examples) // 2)
        steps = _WARM_UP_STEPS if refines else DEFAULT_STEPS
        seeds = trainer.fit_all(scan.counts[examples], sides, steps=steps)
        by_tails = seeds[0].probabilities(counts, device) > 0.5
        if refines and valley_sides is not None:
            seeds = trainer.fit_all(counts, valley_sides * 1.0)
            learnt = (seeds[0].probabilities(counts, device) > 0.5) == valley_sides
            if learnt.mean() < _MIN_LEARNT_SHARE:
                seeds = trainer.fit_all(counts, valley_sides * 1.0, steps=_EXTRA_STEPS)

        progress(0.85, "Classifying every trace")
        probability = seeds[0].probabilities(scan.counts, device)
        in_b = probability[sample.rows] > 0.5
    return ClassSplit(
        scan,
        rows,
        parameters,
        correlation,
        components,
        candidates,
        chosen,
        sample,
        measures,
        valley_sides,
        seeds=seeds,
        projection=np.where(rows, projection, np.nan),
        probability=np.where(rows, probability, np.nan),
        tail_limits=(float(projection[low[-1]]), float(projection[high[0]])),
        moved_share=float(np.mean(in_b != by_tails)) if refines else None,
    )


def grow_tree(first: ClassSplit, progress: Progress) -> list[TreeNode]:
    """Parents come before their children. The first split is kept, whatever it shows."""
    reason = _reason_to_stop(first)
    root = TreeNode("", first, reason or _split_verdict(first))
    skip_reason = "not tried: the first split shows no reliable groups" if reason else None
    return list(_with_descendants(root, first.parameters.depth - 1, skip_reason, progress))


def check_tails(usable: int, selected: int, fraction: float) -> None:
    size = tail_size(usable, fraction)
    if size >= _MIN_TAIL_TRACES:
        return
    have = counted(usable, "trace")
    if usable < selected:
        have = f"the {have} that can be analysed (of {selected:,} selected)"
    remedy = "Select more traces"
    if usable >= 2 * _MIN_TAIL_TRACES:
        min_fraction = math.ceil(100 * _MIN_TAIL_TRACES / usable) / 100
        remedy += f", or raise `tail_fraction` to {min_fraction:g} or more"
    raise InputError(
        f"Too few traces: {100 * fraction:.3g}% tails of {have} hold {size} each, and the network "
        f"needs at least {_MIN_TAIL_TRACES} in each tail. That takes "
        f"{np.ceil(_MIN_TAIL_TRACES / fraction - 1e-9):,.0f} traces. {remedy}."
    )


def _assess(
    components: Components, sample: RecordingArtefacts, measures: Measures, seed: int
) -> list[Candidate]:
    counts, screen = sample.scan.counts[sample.rows], ConfounderScreen(sample.confounders)
    valleys = find_sound_valleys(measures, screen, counts[:, sample.clear_bins])
    halves = SplitHalves(counts, len(components), seed)
    return assess_components(valleys, halves, components.vectors @ counts.T, screen)


def _leading_components(correlation: FloatArray, wanted: str | int) -> Components:
    needed = wanted if isinstance(wanted, int) else 1
    components = principal_components(correlation, max(_CANDIDATE_COMPONENTS, needed))
    if not components:
        raise InputError(
            "All these traces have the same histogram, so there is nothing to split. Check the "
            "selection, and that the files are not copies of one trace."
        )
    if needed > len(components):
        raise InputError(
            f"These traces have only {counted(len(components), 'principal component')}. Set "
            f"`component` to auto, or to at most {len(components)}."
        )
    return components


def _with_descendants(
    node: TreeNode, levels: int, skip_reason: str | None, progress: Progress
) -> Iterator[TreeNode]:
    yield node
    if node.split is None:
        return
    # A component's number means something else in each class.
    parameters = node.split.parameters.model_copy(update={"component": "auto"})
    for index, (path, members) in enumerate(zip(node.children, node.split.members, strict=True)):
        if skip_reason or not levels:
            yield TreeNode(path, None, skip_reason or "not tried: at the `depth` asked for")
            continue
        child_progress = subprogress(progress, index / 2, (index + 1) / 2)
        child_progress(0, f"Splitting class {path}")
        try:
            split = split_rows(node.split.scan, members, parameters)
        except InputError:
            yield TreeNode(path, None, "too few different traces to split")
            continue
        reason = _reason_to_stop(split)
        child = TreeNode(path, None if reason else split, reason or _split_verdict(split))
        yield from _with_descendants(child, levels - 1, None, child_progress)


def _reason_to_stop(split: ClassSplit) -> str | None:
    if split.doubt:
        return split.doubt
    if split.chosen.confounding.is_strong:
        return f"follows {split.chosen.confounding.name}"
    if not split.chosen.has_two_groups:
        return "one continuum"
    return None if split.is_reliable else "two groups that the network does not tell apart"


def _split_verdict(split: ClassSplit) -> str:
    chosen = split.chosen
    return f"two groups on component {chosen.component} (stability {chosen.stability:.2f})"
