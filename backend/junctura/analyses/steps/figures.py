"""The figures of `steps`."""

from junctura.analyses.base import Figure, Result
from junctura.analyses.shared.figures.plateaus import plateau_figures, typical_figures


def figures(result: Result) -> list[Figure]:
    of_plateaus = list(plateau_figures(result))
    return [*of_plateaus[:1], *typical_figures(result), *of_plateaus[1:]]
