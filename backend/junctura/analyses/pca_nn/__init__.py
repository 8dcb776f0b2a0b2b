"""Two classes of traces, without labels: a network learns the tails of a principal component."""

from junctura.analyses.base import Analysis, Context, Result, Role, Selection, Shortcut
from junctura.analyses.pca_nn.figures import figures
from junctura.analyses.pca_nn.schema import PcaNnParameters, PcaNnSummary
from junctura.analyses.shared import papers


def compute(
    selection: Selection, parameters: PcaNnParameters, context: Context
) -> Result[PcaNnSummary]:
    from junctura.analyses.pca_nn.compute import find_two_classes

    return find_two_classes(selection, parameters, context)


ANALYSIS = Analysis(
    name="pca-nn",
    title="Find two classes (PCA and network)",
    description="Splits traces in two without labels, shows which conductances decide, and says "
    "whether the classes are separate groups or one continuum.",
    takes="traces",
    parameters=PcaNnParameters,
    compute=compute,
    figures=figures,
    uses_network=True,
    method="Each trace's conductance histogram was projected onto a principal component of the "
    "set. A network with one hidden layer was trained on the extremes of the projection "
    "and classified all traces; its summed weight products show which conductances "
    "decide.",
    papers=(papers.MAGYARKUTI,),
    # A component's number means something else within a class.
    shortcut=Shortcut(Role.SPLIT_CLASS, "Split this class", {"component": "auto"}),
)
