"""Datasets or classes side by side: histograms, levels, decay with length, and agreement."""

from junctura.analyses.base import Analysis, Context, Example, Result, Role, Selection, Shortcut
from junctura.analyses.compare.figures import figures
from junctura.analyses.compare.schema import CompareParameters, CompareSummary
from junctura.analyses.shared.papers import LEVELS_METHOD


def compute(
    selection: Selection, parameters: CompareParameters, context: Context
) -> Result[CompareSummary]:
    from junctura.analyses.compare.compute import compare_groups

    return compare_groups(selection, parameters, context.progress)


def _method(summary: CompareSummary) -> str:
    if "levels" in summary:
        return (
            f"Each group's conductance histogram was normalised per trace. {LEVELS_METHOD} "
            "Of several levels, the same step was taken in each group, by preference the highest "
            "well-populated one. Errors were added in quadrature for "
            "differences. Where molecular lengths were given, its ln G was fitted against length "
            "by weighted least squares, allowing for scatter among the molecules."
        )
    return (
        "Each group's conductance histogram was normalised per trace, and its peaks were fitted "
        "with Gaussians in log G over a tunnelling background. Standard errors came from a "
        "jackknife over batches of consecutive traces, and were added in quadrature for "
        "differences. Where molecular lengths were given, ln G of each main peak was fitted "
        "against length by weighted least squares, allowing for scatter among the molecules."
    )


ANALYSIS = Analysis(
    name="compare",
    title="Compare",
    description="Overlays datasets or classes per trace, and gives the differences of their "
    "levels, the decay with molecular length, and the agreement between two classifications.",
    takes="traces",
    parameters=CompareParameters,
    compute=compute,
    example=Example({"column": "kind"}),
    figures=figures,
    method=_method,
    shortcut=Shortcut(Role.COMPARE_GROUPS, "Compare these classes"),
)
