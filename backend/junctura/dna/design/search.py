"""Finds the best conductors: a series network proposes candidates, and the solver ranks them.

The candidates are shortest paths. Writing a strand base by base completes one window a step. A
backward pass gives the cost-to-go from any last few bases, and a beam search goes forward on that.
Without limits on GC content, or products, it finds the network's true best. With limits, each count
of G·C pairs keeps its own beam, so no prefix is dropped for one that spent its G·C pairs early.
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from junctura.core.arrays import AnyArray, BoolArray, Float32Array, Float64Array, UInt8Array
from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress, subprogress
from junctura.dna.design.constraints import IS_GC, Constraints, append_bases
from junctura.dna.model import Condition
from junctura.dna.predictors.examples import first_occurrences
from junctura.dna.predictors.library import PredictorLibrary
from junctura.dna.predictors.model import CalibratedNetwork
from junctura.dna.predictors.series import SYMBOL_OF_BASE
from junctura.dna.predictors.training import dephasing_regime
from junctura.dna.sequences import Sequences
from junctura.dna.solver import check_solving_time, estimate_core_seconds
from junctura.learning.networks.device import DeviceChoice
from junctura.learning.networks.window_network import PADDING, SYMBOLS, WindowNetwork, index_present

# Core seconds for solving the candidates.
CANDIDATE_BUDGET_S = 10
# Core seconds for all rounds of single substitutions.
SUBSTITUTION_BUDGET_S = 120
_BEAM_WIDTH_WITH_GC_LIMITS = 50_000
_MAX_CANDIDATES = 2_000


@dataclass(frozen=True)
class Design:
    # Every distinct junction that was solved, best first.
    codes: UInt8Array
    log10_g: Float64Array
    # True if these are all that meet the constraints.
    exhaustive: bool
    # Of shape (positions, 4): the change in log10 G when the best strand has that base there.
    substitutions: Float64Array
    substitutions_are_exact: bool
    # Candidates that the solver gave no number for.
    unsolved: int


def design(
    constraints: Constraints,
    highest: bool,
    condition: Condition,
    library: PredictorLibrary,
    count: int = 1,
    device: DeviceChoice = "auto",
    progress: Progress = no_progress,
) -> Design:
    """At least `count` junctions, if there are so many."""
    seconds = float(estimate_core_seconds(constraints.length, condition))
    exhaustive = constraints.strand_count() <= max(count, CANDIDATE_BUDGET_S / seconds)
    wanted = max(count, min(_MAX_CANDIDATES, int(CANDIDATE_BUDGET_S / seconds)))
    work = min(wanted, constraints.strand_count()) * seconds
    check_solving_time(work, f"{wanted:,} candidates", "Lower `count`, or shorten the pattern.")
    if exhaustive:
        codes = constraints.all_strands()
    else:
        # Long coherent chains are predicted poorly, but the same ones lead with a little dephasing.
        guides = [condition]
        if dephasing_regime(condition) == "coherent":
            guides.append(replace(condition, gamma_d_mev=1))
        predictor = library.predictor(guides, device, subprogress(progress, 0, 0.3))
        networks = [predictor.locate(guide) for guide in guides]
        codes = _propose_candidates(
            networks, constraints, highest, wanted, subprogress(progress, 0.3, 0.5)
        )
    if not len(codes):
        raise InputError(
            "No sequence was found that fits the pattern and the GC limits without a forbidden "
            "motif on either strand. Relax one of them."
        )

    def solve_exactly(strands: UInt8Array, start: float, stop: float) -> Float64Array:
        sequences, report = Sequences.from_matrix(strands), subprogress(progress, start, stop)
        return library.physics.log10_g(sequences, [condition], report)[:, 0]

    codes, log10_g = _rank_distinct(codes, solve_exactly(codes, 0.5, 0.8), highest)
    if np.isnan(log10_g[0]):
        raise InputError("No candidate could be solved. Run `dna-conductance` on one to see why.")
    rounds = int(SUBSTITUTION_BUDGET_S / (3 * constraints.length * seconds))
    for done in range(rounds):
        best, variants = codes[0], _single_substitutions(codes[0])
        effects = solve_exactly(variants, 1 - 0.2 / (done + 1), 1 - 0.2 / (done + 2))
        # The last round only maps, so that the map is always that of the best strand.
        if done < rounds - 1:
            fits = constraints.allows(variants)
            codes, log10_g = _rank_distinct(
                np.vstack([codes, variants[fits]]), np.r_[log10_g, effects[fits]], highest
            )
        if np.array_equal(codes[0], best):
            break
    if not rounds:
        predictor = library.predictor([condition], device, subprogress(progress, 0.8, 1))
        strands = Sequences.from_matrix(_single_substitutions(codes[0]))
        effects = predictor.predict(strands, [condition]).log10_g[:, 0]
    effects = effects.reshape(-1, 4) - effects[codes[0, 0]]
    solved = np.isfinite(log10_g)
    unsolved = int((~solved).sum())
    return Design(codes[solved], log10_g[solved], exhaustive, effects, rounds > 0, unsolved)


def beam_search(
    network: WindowNetwork,
    output: int,
    constraints: Constraints,
    highest: bool,
    count: int,
    progress: Progress = no_progress,
) -> UInt8Array:
    """Up to `count` strands that meet the constraints, best first."""
    trellis = _Trellis(network, output, constraints, highest)
    cost_to_go = _cost_to_go(trellis, highest, subprogress(progress, 0, 0.5))
    limited = constraints.gc_pairs != (0, constraints.length)
    choices = constraints.choices()
    codes, sums = np.zeros((1, 0), np.uint8), np.zeros((len(cost_to_go[0]), 1))
    # The window in base 5, and its last bases as an index into `cost_to_go`.
    window, state = np.array([SYMBOLS**trellis.width // 2]), np.zeros(1, np.int64)
    for step in range(trellis.count):
        symbols = trellis.symbols[step + trellis.width - 1]
        window = np.add.outer(window * SYMBOLS, symbols).ravel() % SYMBOLS**trellis.width
        state = np.add.outer(state * len(symbols), np.arange(len(symbols))).ravel()
        state %= cost_to_go[step + 1].shape[1]
        sums = sums.repeat(len(symbols), axis=1) + trellis.terms(step, window)
        cost = _cost(sums + cost_to_go[step + 1][:, state], highest)
        group = np.zeros(len(cost), np.int64)
        if step < constraints.length:
            codes = append_bases(codes, choices[step])
            gc_pairs = IS_GC[codes].sum(axis=1)
            cost[constraints.ends_in_motif(codes)] = np.inf
            cost[~constraints.can_reach_gc(gc_pairs, step + 1)] = np.inf
            group = gc_pairs * limited
        kept = _prune_beams(group, cost, _BEAM_WIDTH_WITH_GC_LIMITS if limited else count)
        codes, sums, window, state = codes[kept], sums[:, kept], window[kept], state[kept]
        progress(0.5 + 0.5 * step / trellis.count, "Searching")
    return codes[:count]


class _Trellis:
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
        distinct, self._term_index = index_present(present)
        terms = network.terms(distinct, [output])[:, :, 0].T
        if network.products:
            # Penalise uncertain windows, or the search would repeat those whose error favours them.
            terms[2] += np.sqrt(terms[3]) * (1 if highest else -1)
        self._terms = terms[::2].copy()

    def windows(self, step: int) -> AnyArray:
        """With one axis for each place in the window."""
        places = self.symbols[step : step + self.width]
        return reduce(lambda left, new: np.add.outer(left * SYMBOLS, new), places)

    def terms(self, step: int, windows: AnyArray) -> Float32Array:
        """Along the first axis: the resistance, and with products the decades."""
        contributes = step >= self.width // 2 - 1
        return self._terms.take(self._term_index[windows], axis=1) * contributes

    def ends_in_motif(self, step: int) -> BoolArray:
        """Broadcasts against `windows`."""
        found = np.zeros((), bool)
        for motif in self._motifs:
            matches = np.insert(motif, PADDING, False, axis=1)
            places = self.symbols[step + self.width - len(motif) : step + self.width]
            rows = [row[symbols] for row, symbols in zip(matches, places, strict=True)]
            found = found | reduce(np.logical_and.outer, rows)
        return found


def _cost(sums: AnyArray, highest: bool) -> AnyArray:
    """Lower is better. NaN sums, which mark a forbidden path, cost infinitely much."""
    log10_resistance = np.log10(sums[0]) + sums[1:].sum(axis=0)
    return np.where(np.isnan(log10_resistance), np.inf, log10_resistance * (1 if highest else -1))


def _cost_to_go(trellis: _Trellis, highest: bool, progress: Progress) -> list[AnyArray]:
    """Before each step and after the last: the sums that remain along the best path."""
    terms = trellis.terms(trellis.count - 1, trellis.windows(trellis.count - 1))
    cost_to_go = [np.zeros((len(terms), terms[0, 0].size), np.float32)]
    for step in reversed(range(trellis.count)):
        terms = trellis.terms(step, trellis.windows(step))
        sums = np.where(trellis.ends_in_motif(step), np.nan, terms)
        sums += cost_to_go[-1].reshape(len(sums), 1, *sums.shape[2:])
        sums = sums.reshape(len(sums), -1, sums.shape[-1])
        best = _cost(sums, highest).argmin(axis=1)
        cost_to_go.append(sums[:, np.arange(len(best)), best])
        progress(1 - step / trellis.count, "Searching")
    return cost_to_go[::-1]


def _prune_beams(group: AnyArray, cost: AnyArray, total: int) -> AnyArray:
    """An equal share of `total` from each group, cheapest first within it."""
    possible = np.flatnonzero(np.isfinite(cost))
    order = possible[np.lexsort((cost[possible], group[possible]))]
    rank = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    return order[rank < total / max(int((rank == 0).sum()), 1)]


def _propose_candidates(
    guides: list[tuple[CalibratedNetwork, int]],
    constraints: Constraints,
    highest: bool,
    count: int,
    progress: Progress,
) -> UInt8Array:
    """Distinct junctions, taken from each guide's list in turn."""
    lists = []
    for done, (part, output) in enumerate(guides):
        assert isinstance(part.network, WindowNetwork)
        report = subprogress(progress, done / len(guides), (done + 1) / len(guides))
        # Twice as many, since both strands of a duplex may fit the pattern.
        lists.append(beam_search(part.network, output, constraints, highest, 2 * count, report))
    ranks = np.concatenate([np.arange(len(codes)) for codes in lists])
    codes = np.vstack(lists)[np.argsort(ranks, kind="stable")]
    return codes[first_occurrences(Sequences.from_matrix(codes))[:count]]


def _single_substitutions(strand: UInt8Array) -> UInt8Array:
    """Row 4i + b is the strand with base b at position i."""
    rows = np.arange(4 * len(strand))
    variants = np.tile(strand, (len(rows), 1))
    variants[rows, rows // 4] = rows % 4
    return variants


def _rank_distinct(
    codes: UInt8Array, log10_g: Float64Array, highest: bool
) -> tuple[UInt8Array, Float64Array]:
    """Best first, and any without a value last."""
    distinct = first_occurrences(Sequences.from_matrix(codes))
    order = distinct[np.argsort(log10_g[distinct] * (-1 if highest else 1), kind="stable")]
    return codes[order], log10_g[order]
