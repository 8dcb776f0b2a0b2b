"""Ranks candidates by the exact solver, and improves on the best by single substitutions."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress, subprogress
from junctura.dna.design.constraints import Constraints
from junctura.dna.design.search import best_predicted
from junctura.dna.model import Condition
from junctura.dna.predictors.examples import first_of_each_junction
from junctura.dna.predictors.library import Library
from junctura.dna.predictors.model import Part
from junctura.dna.predictors.physics import check_solving_time, solving_seconds
from junctura.dna.predictors.recipes import regime
from junctura.dna.sequences import Codes, Sequences
from junctura.learning.networks.device import DeviceChoice
from junctura.learning.networks.window_network import WindowNetwork

# Seconds of one core: for the candidates, and for all rounds of substitutions.
CANDIDATE_SECONDS = 10
SUBSTITUTION_SECONDS = 120
_MOST_CANDIDATES = 2_000


@dataclass(frozen=True)
class Design:
    # Every distinct junction that was solved, best first.
    codes: Codes
    log10_g: NDArray[np.float64]
    # True if these are all that meet the constraints.
    exhaustive: bool
    # Of shape (positions, 4): the change in log10 G when the best strand has that base there.
    substitutions: NDArray[np.float64]
    substitutions_are_exact: bool
    # Candidates that the solver gave no number for.
    unsolved: int


def design(
    constraints: Constraints,
    highest: bool,
    condition: Condition,
    library: Library,
    count: int = 1,
    device: DeviceChoice = "auto",
    progress: Progress = no_progress,
) -> Design:
    """At least `count` junctions, if there are so many."""
    seconds = float(solving_seconds(constraints.length, condition))
    exhaustive = constraints.strand_count() <= max(count, CANDIDATE_SECONDS / seconds)
    wanted = max(count, min(_MOST_CANDIDATES, int(CANDIDATE_SECONDS / seconds)))
    work = min(wanted, constraints.strand_count()) * seconds
    check_solving_time(work, f"{wanted:,} candidates", "Lower `count`, or shorten the pattern.")
    if exhaustive:
        codes = constraints.every_strand()
    else:
        # Long coherent chains are predicted poorly, but the same ones lead with a little dephasing.
        guides = [condition] + [replace(condition, gamma_d_mev=1)] * (
            regime(condition) == "coherent"
        )
        predictor = library.predictor(guides, device, subprogress(progress, 0, 0.3))
        networks = [predictor.locate(guide) for guide in guides]
        codes = _candidates(networks, constraints, highest, wanted, subprogress(progress, 0.3, 0.5))
    if not len(codes):
        raise InputError(
            "No sequence was found that fits the pattern and the GC limits without a forbidden "
            "motif on either strand. Relax one of them."
        )

    def exact(strands: Codes, share: Progress) -> NDArray[np.float64]:
        return library.physics.log10_g(Sequences.from_matrix(strands), [condition], share)[:, 0]

    codes, log10_g = _ranked(codes, exact(codes, subprogress(progress, 0.5, 0.8)), highest)
    if np.isnan(log10_g[0]):
        raise InputError("No candidate could be solved. Run `dna-conductance` on one to see why.")
    rounds = int(SUBSTITUTION_SECONDS / (3 * constraints.length * seconds))
    for done in range(rounds):
        best, variants = codes[0], substituted(codes[0])
        effects = exact(variants, subprogress(progress, 1 - 0.2 / (done + 1), 1 - 0.2 / (done + 2)))
        # The last round only maps, so that the map is always that of the best strand.
        if done < rounds - 1:
            fits = constraints.allows(variants)
            codes, log10_g = _ranked(
                np.vstack([codes, variants[fits]]), np.r_[log10_g, effects[fits]], highest
            )
        if np.array_equal(codes[0], best):
            break
    if not rounds:
        predictor = library.predictor([condition], device, subprogress(progress, 0.8, 1))
        strands = Sequences.from_matrix(substituted(codes[0]))
        effects = predictor.predict(strands, [condition]).log10_g[:, 0]
    effects = effects.reshape(-1, 4) - effects[codes[0, 0]]
    solved = np.isfinite(log10_g)
    unsolved = int((~solved).sum())
    return Design(codes[solved], log10_g[solved], exhaustive, effects, rounds > 0, unsolved)


def _candidates(
    guides: list[tuple[Part, int]],
    constraints: Constraints,
    highest: bool,
    count: int,
    progress: Progress,
) -> Codes:
    """Distinct junctions, taken from each guide's list in turn."""
    lists = []
    for done, (part, output) in enumerate(guides):
        assert isinstance(part.network, WindowNetwork)
        share = subprogress(progress, done / len(guides), (done + 1) / len(guides))
        # Twice as many, since both strands of a duplex may fit the pattern.
        lists.append(best_predicted(part.network, output, constraints, highest, 2 * count, share))
    ranks = np.concatenate([np.arange(len(codes)) for codes in lists])
    codes = np.vstack(lists)[np.argsort(ranks, kind="stable")]
    return codes[first_of_each_junction(Sequences.from_matrix(codes))[:count]]


def substituted(strand: Codes) -> Codes:
    """Row 4i + b is the strand with base b at position i."""
    rows = np.arange(4 * len(strand))
    variants = np.tile(strand, (len(rows), 1))
    variants[rows, rows // 4] = rows % 4
    return variants


def _ranked(
    codes: Codes, log10_g: NDArray[np.float64], highest: bool
) -> tuple[Codes, NDArray[np.float64]]:
    """Best first, and any without a value last."""
    distinct = first_of_each_junction(Sequences.from_matrix(codes))
    order = distinct[np.argsort(log10_g[distinct] * (-1 if highest else 1), kind="stable")]
    return codes[order], log10_g[order]
