"""A network's explanation as a result keeps it: tables for the summary, and arrays for figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from junctura.analyses.shared.summaries import (
    FULL_NETWORK,
    MANY_REGION_NETWORK,
    TWO_REGION_NETWORK,
    ExplanationSummary,
    MethodScore,
    ScoreKey,
    format_log_g,
    percent,
)
from junctura.core.arrays import BoolArray, FloatArray, NamedArrays
from junctura.learning.networks.explanation import Explanation, region_basis
from junctura.learning.networks.validation import CrossValidation

# Along each axis of the two-input network's decision surface.
_GRID_POINTS = 60


@dataclass(frozen=True)
class ExplanationReport:
    explanation: Explanation
    validation: CrossValidation
    names: Sequence[str]
    log_g_edges: FloatArray
    # The network's inputs for every trace of the selection.
    inputs: FloatArray
    # Held-out accuracy by the number of bins, the network's own included; or empty.
    by_bins: dict[int, float]
    # Of the whole network, where there are labels to score it against.
    accuracy: float | None = None
    # The number of the first of the consecutive components that `explain` was given.
    first_component: int = 1

    def summary(self, score_key: ScoreKey) -> ExplanationSummary:
        def score(accuracy: float) -> MethodScore:
            row = MethodScore()
            row[score_key] = percent(accuracy)
            return row

        edges = self.log_g_edges.round(2).tolist()
        summary: ExplanationSummary = {
            "regions": [
                {
                    "from_log_g0": edges[region.start],
                    "to_log_g0": edges[region.stop],
                    "favours": self.names[region.favours],
                    "share_of_decision_percent": percent(region.share),
                }
                for region in self.explanation.regions
            ],
            "methods": [
                {"method": method, "uses": uses, **score(accuracy)}
                for method, uses, accuracy in self._methods()
            ],
        }
        if self.by_bins:
            summary["by_bins"] = [{"bins": n, **score(each)} for n, each in self.by_bins.items()]
        return summary

    def arrays(self, usable: BoolArray) -> NamedArrays:
        regions, validation = self.explanation.regions, self.validation
        arrays = {
            "swp_by_seed": self.explanation.swp_by_seed,
            "regions": np.array([(r.start, r.stop, r.favours) for r in regions]).reshape(-1, 3),
        }
        if validation.classes > 2 or len(regions) != 2:
            return arrays
        basis = region_basis(regions, validation.counts.shape[1])
        sums = np.where(usable[:, None], self.inputs @ basis.astype(np.float32), np.nan)
        upper_limits = 1.15 * np.nanquantile(sums, 0.995, axis=0) + 1
        axes = np.linspace(0, upper_limits, _GRID_POINTS).T
        # Histograms with these sums, spread evenly over each region.
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2) @ (basis / basis.sum(axis=0)).T
        surface = self.explanation.region_network.probabilities(grid, validation.device)
        return arrays | {
            "region_sums": sums,
            "region_axes": axes,
            "region_surface": surface.reshape(_GRID_POINTS, _GRID_POINTS),
        }

    def _methods(self) -> Iterator[tuple[str, str, float]]:
        explanation = self.explanation
        if self.accuracy is not None:
            yield FULL_NETWORK, f"{len(self.log_g_edges) - 1} bins", self.accuracy
        spans = "; ".join(self._span(region.start, region.stop) for region in explanation.regions)
        name = TWO_REGION_NETWORK if self.validation.classes == 2 else MANY_REGION_NETWORK
        yield name, spans, explanation.region_accuracy
        if explanation.sign:
            number = self.first_component + explanation.sign.index
            yield "sign of the projection", f"component {number}", explanation.sign.accuracy
        if window := explanation.window:
            bins = np.flatnonzero(window.rule.bin_weights)
            uses = (
                f"{self.names[window.rule.above]} if over {window.rule.threshold:.3g} in "
                f"{self._span(bins[0], bins[-1] + 1)}"
            )
            yield "points in a window", uses, window.accuracy
        yield "chance", "always the same class", self.validation.chance

    def _span(self, start: int, stop: int) -> str:
        low, high = map(format_log_g, self.log_g_edges[[start, stop]])
        return f"log G {low} to {high}"
