"""The strands that a series network ranks first, found as shortest paths.

Writing a strand base by base completes one window a step. A backward pass gives the best that can
still follow from any last few bases, and a beam search goes forward on that. Without limits on GC
content, or products, the result is the network's true best. With limits, each count of G·C pairs
keeps a beam of its own, so that no beginning is dropped for one that spent its G·C pairs early.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress, subprogress
from junctura.dna.design.constraints import IS_GC, Constraints, extended
from junctura.dna.model import Condition
from junctura.dna.predictors.examples import first_of_each_junction
from junctura.dna.predictors.library import Library
from junctura.dna.predictors.model import Part
from junctura.dna.predictors.series import SYMBOL_OF_BASE
from junctura.dna.predictors.training import regime
from junctura.dna.sequences import Codes, Sequences
from junctura.dna.solver import check_solving_time, solving_seconds
from junctura.learning.networks.device import DeviceChoice
from junctura.learning.networks.window_network import PADDING, SYMBOLS, WindowNetwork, index_present

_BEAM_WITH_GC_LIMITS = 50_000


class _Steps:
    """For each step, the windows that it can complete and what each adds."""

    def __init__(
        self, network: WindowNetwork, output: int, constraints: Constraints, highest: bool
    ) -> None:
        self.width = width = network.window
        padding = [np.array([PADDING], np.int32)]
        written = [SYMBOL_OF_BASE[bases].astype(np.int32) for bases in constraints.choices()]
        self.symbols = padding * (width - 1) + written + padding * (width // 2)
        self.count = constraints.length + width // 2
        self._motifs = [motif for motif in constraints.motifs if len(motif) <= width]
        present = np.zeros(SYMBOLS**width, bool)
        for step in range(self.count):
            present[self.windows(step)] = True
        distinct, self._place = index_present(present)
        terms = network.terms(distinct, [output])[:, :, 0].T
        if network.products:
            # Otherwise the search would find windows whose error flatters them, and repeat them.
            terms[2] += np.sqrt(terms[3]) * (1 if highest else -1)
        self._terms = terms[::2].copy()

    def windows(self, step: int) -> NDArray[Any]:
        """With one axis for each place in the window."""
        places = self.symbols[step : step + self.width]
        return reduce(lambda left, new: np.add.outer(left * SYMBOLS, new), places)

    def terms(self, step: int, windows: NDArray[Any]) -> NDArray[np.float32]:
        """Along the first axis: the resistance, and with products the decades."""
        counts = step >= self.width // 2 - 1
        return self._terms.take(self._place[windows], axis=1) * counts

    def ends_in_motif(self, step: int) -> NDArray[np.bool_]:
        """Broadcasts against `windows`."""
        found = np.zeros((), bool)
        for motif in self._motifs:
            matches = np.insert(motif, PADDING, False, axis=1)
            places = self.symbols[step + self.width - len(motif) : step + self.width]
            rows = [row[symbols] for row, symbols in zip(matches, places, strict=True)]
            found = found | reduce(np.logical_and.outer, rows)
        return found


def best_predicted(
    network: WindowNetwork,
    output: int,
    constraints: Constraints,
    highest: bool,
    count: int,
    progress: Progress = no_progress,
) -> Codes:
    """Up to `count` strands that meet the constraints, best first."""
    steps = _Steps(network, output, constraints, highest)
    ahead = _best_ahead(steps, highest, subprogress(progress, 0, 0.5))
    limited = constraints.gc_pairs != (0, constraints.length)
    choices = constraints.choices()
    codes, sums = np.zeros((1, 0), np.uint8), np.zeros((len(ahead[0]), 1))
    # A window in base 5, and its last bases as a place in `ahead`.
    window, state = np.array([SYMBOLS**steps.width // 2]), np.zeros(1, np.int64)
    for step in range(steps.count):
        symbols = steps.symbols[step + steps.width - 1]
        window = np.add.outer(window * SYMBOLS, symbols).ravel() % SYMBOLS**steps.width
        state = np.add.outer(state * len(symbols), np.arange(len(symbols))).ravel()
        state %= ahead[step + 1].shape[1]
        sums = sums.repeat(len(symbols), axis=1) + steps.terms(step, window)
        cost = _cost(sums + ahead[step + 1][:, state], highest)
        group = np.zeros(len(cost), np.int64)
        if step < constraints.length:
            codes = extended(codes, choices[step])
            gc_pairs = IS_GC[codes].sum(axis=1)
            cost[constraints.ends_in_motif(codes)] = np.inf
            cost[~constraints.can_reach_gc(gc_pairs, step + 1)] = np.inf
            group = gc_pairs * limited
        kept = _cheapest_of_each(group, cost, _BEAM_WITH_GC_LIMITS if limited else count)
        codes, sums, window, state = codes[kept], sums[:, kept], window[kept], state[kept]
        progress(0.5 + 0.5 * step / steps.count, "Searching")
    return codes[:count]


def _cost(sums: NDArray[Any], highest: bool) -> NDArray[Any]:
    """Lower is better. NaN sums, which mark a forbidden path, cost infinitely much."""
    log10_resistance = np.log10(sums[0]) + sums[1:].sum(axis=0)
    return np.where(np.isnan(log10_resistance), np.inf, log10_resistance * (1 if highest else -1))


def _best_ahead(steps: _Steps, highest: bool, progress: Progress) -> list[NDArray[Any]]:
    """Before each step and after the last: the sums still to come on the best path on."""
    terms = steps.terms(steps.count - 1, steps.windows(steps.count - 1))
    ahead = [np.zeros((len(terms), terms[0, 0].size), np.float32)]
    for step in reversed(range(steps.count)):
        terms = steps.terms(step, steps.windows(step))
        sums = np.where(steps.ends_in_motif(step), np.nan, terms)
        sums += ahead[-1].reshape(len(sums), 1, *sums.shape[2:])
        sums = sums.reshape(len(sums), -1, sums.shape[-1])
        best = _cost(sums, highest).argmin(axis=1)
        ahead.append(sums[:, np.arange(len(best)), best])
        progress(1 - step / steps.count, "Searching")
    return ahead[::-1]


def _cheapest_of_each(group: NDArray[Any], cost: NDArray[Any], total: int) -> NDArray[Any]:
    """An equal share of `total` from each group, cheapest first within it."""
    possible = np.flatnonzero(np.isfinite(cost))
    order = possible[np.lexsort((cost[possible], group[possible]))]
    rank = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    return order[rank < total / max(int((rank == 0).sum()), 1)]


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
