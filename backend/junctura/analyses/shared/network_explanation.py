"""What is kept of an explanation of a network: tables for the summary, and arrays for figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.shared.summaries import format_log_g, percent
from junctura.core.arrays import BoolArray, FloatArray, IntArray
from junctura.learning.networks.explanation import Explanation, region_basis
from junctura.learning.networks.validation import CrossValidation

_GRID_POINTS = 60


@dataclass(frozen=True)
class ExplanationReport:
    explanation: Explanation
    examples: CrossValidation
    # Each example's row in the selection.
    rows: IntArray
    names: Sequence[str]
    log_g_edges: FloatArray
    # Held-out accuracy by the number of bins, the network's own included; or empty.
    by_bins: dict[int, float]
    # Of the whole network, where there are labels to score it against.
    accuracy: float | None
    # The numbers of the components that `explain` was given.
    components: Sequence[int]
    # The network's inputs for every trace of the selection.
    inputs: FloatArray

    def summary(self, score: str) -> dict[str, Any]:
        """`score` is the key under which accuracies are listed."""
        edges = self.log_g_edges.round(2).tolist()
        summary: dict[str, Any] = {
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
                {"method": method, "uses": uses, score: percent(accuracy)}
                for method, uses, accuracy in self._methods()
            ],
        }
        if self.by_bins:
            summary["by_bins"] = [
                {"bins": bins, score: percent(accuracy)} for bins, accuracy in self.by_bins.items()
            ]
        return summary

    def arrays(self, usable: BoolArray) -> dict[str, NDArray[Any]]:
        regions, examples = self.explanation.regions, self.examples
        arrays = {
            "swp_by_seed": self.explanation.swp_by_seed,
            "regions": np.array([(r.start, r.stop, r.favours) for r in regions]).reshape(-1, 3),
        }
        if examples.classes > 2 or len(regions) != 2:
            return arrays
        basis = region_basis(regions, examples.counts.shape[1])
        sums = np.where(usable[:, None], self.inputs @ basis.astype(np.float32), np.nan)
        reach = 1.15 * np.nanquantile(sums, 0.995, axis=0) + 1
        axes = np.linspace(0, reach, _GRID_POINTS).T
        # Histograms with these sums, spread evenly over each region.
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2) @ (basis / basis.sum(axis=0)).T
        surface = self.explanation.region_network.probabilities(grid, examples.device)
        return arrays | {
            "region_sums": sums,
            "region_axes": axes,
            "region_surface": surface.reshape(_GRID_POINTS, _GRID_POINTS),
        }

    def _methods(self) -> Iterator[tuple[str, str, float]]:
        found = self.explanation
        if self.accuracy is not None:
            yield "network", f"{len(self.log_g_edges) - 1} bins", self.accuracy
        spans = "; ".join(self._span(region.start, region.stop) for region in found.regions)
        name = "two-input network" if self.examples.classes == 2 else "one input for each class"
        yield name, spans, found.region_accuracy
        if found.sign:
            number = self.components[found.sign.index]
            yield "sign of the projection", f"component {number}", found.sign.accuracy
        if window := found.window:
            bins = np.flatnonzero(window.rule.bin_weights)
            uses = (
                f"{self.names[window.rule.above]} if over {window.rule.threshold:.3g} in "
                f"{self._span(bins[0], bins[-1] + 1)}"
            )
            yield "points in a window", uses, window.accuracy
        yield "chance", "always the same class", self.examples.chance

    def _span(self, start: int, stop: int) -> str:
        return (
            f"log G {format_log_g(self.log_g_edges[start])} to "
            f"{format_log_g(self.log_g_edges[stop])}"
        )
