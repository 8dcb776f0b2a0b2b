"""The figures of `pca-nn`."""

from collections.abc import Sequence
from functools import partial

from junctura.analyses.base import Figure, Result
from junctura.analyses.pca_nn.schema import CLASS_NAMES, PcaNnSummary, TreeRow
from junctura.analyses.shared.figures.classes import class_figures, class_names
from junctura.analyses.shared.figures.components import (
    ComponentsView,
    components_figure,
    distribution_figure,
)
from junctura.analyses.shared.figures.explanation import baseline_figures, swp_figure
from junctura.analyses.shared.figures.trace_histograms import correlation_figure
from junctura.plotting.style import PlotlyFigure, class_colors, figure, plain_text

# Results of release 0.1.0 do not name the axis of their `separation`.
_RELEASED_SEPARATION_AXIS = "Length, level and spread combined (standard deviations)"


# In the tree, a class that is split again.
_SPLIT_COLOR = "#DDE3E9"


def figures(result: Result[PcaNnSummary]) -> list[Figure]:
    arrays, component = result.arrays, result.summary["component"]
    edges = arrays["log_g_edges"]
    histogram, *per_class = class_figures(result)
    tree = result.summary.get("tree", [])
    deeper = [node["class"] for node in tree[1:] if node["class"] not in class_names(result)]
    return [
        *([_tree_figure(result)] if tree else []),
        histogram,
        *(_swp_figure(result, path) for path in ("", *deeper)),
        *per_class,
        *_distribution_figures(result),
        *baseline_figures(result, CLASS_NAMES, "agreement_percent", "count"),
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


def _tree_figure(result: Result[PcaNnSummary]) -> Figure:
    return Figure(
        "tree",
        "Classes and their shares",
        "Each class lies under the one that it was split from, and is as wide as its share.",
        lambda _: _icicle(result.summary["tree"], class_names(result)),
    )


def _swp_figure(result: Result[PcaNnSummary], path: str) -> Figure:
    """Of the network that splits the class `path`, or all the traces if that is empty."""
    arrays, prefix = result.arrays, path.replace("/", "") + "_" * bool(path)
    names = [f"{path}/{name}".lstrip("/") for name in CLASS_NAMES]
    return Figure(
        f"swp-{path.replace('/', '-')}".rstrip("-"),
        f"What splits class {path} (SWP)" if path else "What the network looks at (SWP)",
        f"Summed weight products: a count in an orange bin pushes a trace towards class {names[1]}"
        f", and in a blue bin towards {names[0]}. The line is the component that chose the tails."
        + " The two regions that decide most are shaded."
        * (f"{prefix}regions" in arrays),
        lambda _: swp_figure(
            arrays["log_g_edges"],
            arrays[f"{prefix}swp_by_seed"],
            names,
            arrays.get(f"{prefix}regions", []),
            (int(arrays[f"{prefix}component"]), arrays[f"{prefix}component_weights"]),
        ),
    )


def _distribution_figures(result: Result[PcaNnSummary]) -> list[Figure]:
    arrays, component = result.arrays, result.summary["component"]

    def projection(_: object) -> PlotlyFigure:
        table = result.table.with_row_index().drop_nulls("class")
        return distribution_figure(
            table["projection"].to_numpy(),
            table["class"].str.starts_with(CLASS_NAMES[1]).to_numpy(),
            CLASS_NAMES,
            f"Projection onto component {component} (counts)",
            tail_limits=arrays["tail_limits"],
            rows=table["index"].to_numpy(),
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
            "Traces along the measure that best parts the classes. Two humps mean two groups; one "
            "hump, a continuum or groups that overlap.",
            lambda _: distribution_figure(
                arrays["separation"],
                arrays["separation_in_b"],
                CLASS_NAMES,
                str(arrays.get("separation_axis", _RELEASED_SEPARATION_AXIS)),
            ),
        ),
    ]


def _icicle(nodes: Sequence[TreeRow], leaves: Sequence[str]) -> PlotlyFigure:
    colors = class_colors(leaves)
    paths = [node["class"] for node in nodes]
    icicle = {
        "type": "icicle",
        "ids": paths,
        "labels": list(map(plain_text, paths)),
        "parents": ["", *(path.rpartition("/")[0] or paths[0] for path in paths[1:])],
        "values": [node["traces"] for node in nodes],
        "customdata": [node["verdict"] for node in nodes],
        "branchvalues": "total",
        "sort": False,
        "tiling": {"orientation": "v"},
        "marker": {
            "colors": [colors.get(path, _SPLIT_COLOR) for path in paths],
            "line": {"width": 2},
        },
        "leaf": {"opacity": 1},
        "textposition": "middle center",
        "texttemplate": "<b>%{label}</b><br>%{percentRoot:.1%}<br>%{value:,} traces",
        "hovertemplate": "%{percentParent:.1%} of %{parent}<br>%{customdata}<extra></extra>",
    }
    return figure([icicle], margin={"l": 8, "r": 8, "t": 24, "b": 8})
