"""The steps of `pca-nn`, from a selection to a class for every trace."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from junctura.analyses.base import Selection
from junctura.analyses.shared.plateau_measures import measure_rows
from junctura.analyses.shared.scan import TraceScan, scan_selection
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
from junctura.learning.separation.stability import SplitHalves
from junctura.traces.histograms.records import correlation_map

if TYPE_CHECKING:
    from junctura.analyses.pca_nn import PcaNnParameters

FEWEST_IN_TAIL = 10
# Components are judged on a random sample of at most this many traces, and the network sees at
# most this many of each tail.
SAMPLE_SIZE = 4000
_CANDIDATES = 6
# The tails are soon learnt, where they are only the start.
_STEPS_BEFORE_GAP = 30
# Until it gives so many traces their side of the valley, the network is worth training further.
_LEARNT_SHARE, _FURTHER_STEPS = 0.97, 300


@dataclass(frozen=True)
class Split:
    scan: TraceScan
    # The traces that were split.
    rows: BoolArray
    parameters: "PcaNnParameters"
    correlation: FloatArray
    components: Components
    candidates: list[Candidate]
    chosen: Candidate
    # The sample of traces that was judged, and its measures.
    recording: RecordingArtefacts
    measures: Measures
    # Of that sample, those on class B's side of the chosen component's valley, if it has one.
    beyond_valley: BoolArray | None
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
        return float(np.mean(self.members[1][self.recording.rows] == self.beyond_valley))


def split_selection(
    selection: Selection, parameters: "PcaNnParameters", progress: Progress = no_progress
) -> Split:
    choose_device(parameters.device)
    _check_tails(len(selection), len(selection), parameters.tail_fraction)
    scan = scan_selection(selection, parameters, subprogress(progress, 0, 0.5))
    return split_rows(scan, scan.usable, parameters, progress)


def split_rows(
    scan: TraceScan,
    rows: BoolArray,
    parameters: "PcaNnParameters",
    progress: Progress = no_progress,
) -> Split:
    usable, device = np.flatnonzero(rows), choose_device(parameters.device)
    _check_tails(len(usable), len(rows), parameters.tail_fraction)
    random = np.random.default_rng(parameters.seed)
    recording = RecordingArtefacts(scan, subsample(usable, SAMPLE_SIZE, random))
    sample = scan.counts[recording.rows]
    measures = measure_rows(scan, recording.rows, parameters.noise_floor_g0)
    with one_thread():
        progress(0.5, "Judging the principal components")
        correlation = correlation_map(scan.counts, rows)
        components = _components(correlation, parameters.component)
        candidates = _judge(components, recording, measures, parameters.seed)
        chosen = _choose(candidates, parameters.component)
        projection = scan.counts @ components.vectors[chosen.component - 1].astype(np.float32)
        projection -= projection[usable].mean(dtype=np.float64)
        low, high = (usable[tail] for tail in tails(projection[usable], parameters.tail_fraction))

        progress(0.7, "Training the network")
        hidden = parameters.hidden_neurons or default_hidden_neurons(parameters.bins)
        trainer = Trainer(sample, hidden, parameters.seed, device, copies=parameters.seeds)
        examples = np.concatenate([subsample(tail, SAMPLE_SIZE, random) for tail in (low, high)])
        beyond = chosen.valley.sides if chosen.valley else None
        if chosen.valley and chosen.valley.auc(projection[recording.rows]) < 0.5:
            beyond = ~chosen.valley.sides
        refines = parameters.refine and beyond is not None
        sides = np.repeat([0.0, 1.0], len(examples) // 2)
        seeds = trainer.fit_all(
            scan.counts[examples], sides, steps=_STEPS_BEFORE_GAP if refines else DEFAULT_STEPS
        )
        by_tails = seeds[0].probabilities(sample, device) > 0.5
        if refines and beyond is not None:
            seeds = trainer.fit_all(sample, beyond * 1.0)
            if np.mean((seeds[0].probabilities(sample, device) > 0.5) == beyond) < _LEARNT_SHARE:
                seeds = trainer.fit_all(sample, beyond * 1.0, steps=_FURTHER_STEPS)

        progress(0.85, "Classifying every trace")
        probability = seeds[0].probabilities(scan.counts, device)
        in_b = probability[recording.rows] > 0.5
    return Split(
        scan,
        rows,
        parameters,
        correlation,
        components,
        candidates,
        chosen,
        recording,
        measures,
        beyond,
        seeds=seeds,
        projection=np.where(rows, projection, np.nan),
        probability=np.where(rows, probability, np.nan),
        tail_limits=(float(projection[low[-1]]), float(projection[high[0]])),
        moved_share=float(np.mean(in_b != by_tails)) if refines else None,
    )


def _judge(
    components: Components, recording: RecordingArtefacts, measures: Measures, seed: int
) -> list[Candidate]:
    counts, screen = recording.scan.counts[recording.rows], ConfounderScreen(recording.artefacts)
    valleys = find_sound_valleys(measures, screen, counts[:, recording.clear_bins])
    halves = SplitHalves(counts, len(components), seed)
    return assess_components(valleys, halves, components.vectors @ counts.T, screen)


def _check_tails(usable: int, selected: int, fraction: float) -> None:
    size = tail_size(usable, fraction)
    if size >= FEWEST_IN_TAIL:
        return
    have = counted(usable, "trace")
    if usable < selected:
        have = f"the {have} that can be analysed (of {selected:,} selected)"
    remedy = "Select more traces"
    if usable >= 2 * FEWEST_IN_TAIL:
        least = math.ceil(100 * FEWEST_IN_TAIL / usable) / 100
        remedy += f", or raise `tail_fraction` to {least:g} or more"
    raise InputError(
        f"Too few traces: {100 * fraction:.3g}% tails of {have} hold {size} each, and the network "
        f"needs at least {FEWEST_IN_TAIL} in each tail. That takes "
        f"{np.ceil(FEWEST_IN_TAIL / fraction - 1e-9):,.0f} traces. {remedy}."
    )


def _components(correlation: FloatArray, wanted: str | int) -> Components:
    needed = wanted if isinstance(wanted, int) else 1
    components = principal_components(correlation, max(_CANDIDATES, needed))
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


def _choose(candidates: list[Candidate], wanted: str | int) -> Candidate:
    if isinstance(wanted, int):
        return candidates[wanted - 1]
    return max(candidates, key=lambda candidate: candidate.preference)
