"""The figures of `pca-nn`."""

from functools import partial

from junctura.analyses.base import Figure, Result
from junctura.analyses.figures.components import (
    ComponentsView,
    components_figure,
    distribution_figure,
    swp_figure,
)
from junctura.analyses.figures.trace_histograms import (
    Histogram1dView,
    Histogram2dView,
    correlation_figure,
    histogram_1d,
    histogram_2d,
)
from junctura.traces.histograms import Histograms

# The low end of the projection, then the high end.
CLASS_NAMES = ("A", "B")


def figures(result: Result) -> list[Figure]:
    arrays, component = result.arrays, result.summary["component"]
    edges = arrays["log_g_edges"]
    classes = {
        name: Histograms.from_arrays(arrays, f"{name}_")
        for name in CLASS_NAMES
        if f"{name}_counts" in arrays
    }
    return [
        Figure(
            "histogram-1d",
            "Conductance histogram of each class",
            "Counts per trace, so that classes of different sizes compare directly.",
            partial(histogram_1d, {f"class {name}": each for name, each in classes.items()}),
            Histogram1dView,
        ),
        Figure(
            "swp",
            "What the network looks at (SWP)",
            "Summed weight products: a count in an orange bin pushes a trace towards class B, and "
            "in a blue bin towards class A. The line is the component that chose the tails.",
            lambda _: swp_figure(
                edges, arrays["swp"], CLASS_NAMES, component, arrays["components"][component - 1]
            ),
        ),
        *(
            Figure(
                f"histogram-2d-{name}",
                f"Class {name}: conductance against distance",
                "A plateau is a level band, and tunnelling a falling one.",
                partial(histogram_2d, histograms),
                Histogram2dView,
            )
            for name, histograms in classes.items()
        ),
        *_distributions(result),
        Figure(
            "components",
            "Principal components",
            "Eigenvectors of the correlation map, with their shares of its variance. The one used "
            "is drawn in black.",
            partial(
                components_figure, edges, arrays["components"], arrays["variance_shares"], component
            ),
            ComponentsView,
        ),
        Figure(
            "correlation",
            "Correlation map",
            "Orange: traces that dwell at one conductance also dwell at the other. Blue: they "
            "dwell at one or the other.",
            lambda _: correlation_figure(arrays["correlation"], edges),
        ),
    ]


def _distributions(result: Result) -> list[Figure]:
    arrays, component = result.arrays, result.summary["component"]

    def projection(_: object) -> dict[str, object]:
        table = result.table.drop_nulls("class")
        return distribution_figure(
            table["projection"].to_numpy(),
            (table["class"] == CLASS_NAMES[1]).to_numpy(),
            CLASS_NAMES,
            f"Projection onto component {component} (counts)",
            tail_limits=arrays["tail_limits"],
        )

    return [
        Figure(
            "projection",
            "Projection, training tails and classes",
            "The network first learns from the traces in the shaded tails, and then gives every "
            "trace a class.",
            projection,
        ),
        Figure(
            "separation",
            "Two groups or a continuum?",
            "Traces along the mix of length, level and spread that best parts the classes. Two "
            "humps mean two groups; one hump, a continuum or groups that overlap.",
            lambda _: distribution_figure(
                arrays["separation"],
                arrays["separation_in_b"],
                CLASS_NAMES,
                "Length, level and spread combined (standard deviations)",
            ),
        ),
    ]
