"""The figures of `cluster`: the embedding, why there are so many classes, and the classes."""

from junctura.analyses.base import Figure, Result
from junctura.analyses.cluster.schema import ClusterSummary
from junctura.analyses.shared.figures.classes import class_scatter, fitted_class_figures
from junctura.analyses.shared.figures.cluster_count import number_figures
from junctura.analyses.shared.figures.plateaus import plateau_figures


def figures(result: Result[ClusterSummary]) -> list[Figure]:
    by_tsne = result.arrays["reduction"] == "tsne"
    titles = [f"{'t-SNE' if by_tsne else 'Principal component'} {number}" for number in (1, 2)]
    caution = (
        "t-SNE keeps neighbours together, but its distances and clumps can mislead."
        if by_tsne
        else "Classes that overlap here may be apart on later components."
    )
    embedding = Figure(
        "embedding",
        "Embedding",
        f"Each point is a trace, plateau or sweep; those that are alike lie close. {caution}",
        lambda _: class_scatter(result, ("embedding_1", "embedding_2"), titles),
    )
    if "sweeps" in result.summary:
        from junctura.analyses.shared.sweeps import sweep_class_figures

        classes = sweep_class_figures(result)
    elif "plateaus_fitted" in result.summary:
        classes = list(plateau_figures(result))
    else:
        classes = fitted_class_figures(result)
    return [embedding, *classes[:1], *number_figures(result), *classes[1:]]
