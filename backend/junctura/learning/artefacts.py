"""Whether a split follows the instrument rather than the junction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from junctura.learning.components import Floats, Mask, standardised

# The correlation from which a projection or split follows an artefact, and from which it is
# passed over for an otherwise equal one.
_FOLLOWS = 0.6
_LEANS = 0.4


@dataclass(frozen=True)
class Artefact:
    # Completes "follows …".
    name: str
    # How strongly each trace shows it; NaN where unknown.
    values: Floats
    # True if real classes can cause it too, as a plateau makes a record longer.
    may_be_effect: bool = True


@dataclass(frozen=True)
class Suspicion:
    """The artefact that something follows most closely."""

    name: str | None = None
    correlation: float = 0.0

    @property
    def holds(self) -> bool:
        return self.correlation >= _FOLLOWS

    @property
    def lingers(self) -> bool:
        return self.correlation >= _LEANS


def ranks(values: Floats) -> Floats:
    """From 0 to 1, with ties sharing their mean rank."""
    _, kinds, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - sizes / 2)[kinds] / len(values)


class Screen:
    """Compares values with artefacts, by the larger of Pearson's and Spearman's correlation."""

    def __init__(self, artefacts: Sequence[Artefact]) -> None:
        self._known = [item for item in artefacts if not np.isnan(item.values).all()]
        self._forms = [_forms(item.values) for item in self._known]

    def closest(self, values: Floats | Mask, excuse_effects: bool = False) -> Suspicion:
        own = _forms(values.astype(np.float64))
        found = [
            Suspicion(item.name, float(np.abs(np.mean(own * forms, axis=0)).max()))
            for item, forms in zip(self._known, self._forms, strict=True)
            if not (excuse_effects and item.may_be_effect)
        ]
        return max(found, key=lambda suspicion: suspicion.correlation, default=Suspicion())


def _forms(values: Floats) -> Floats:
    filled = np.where(np.isnan(values), np.nanmedian(values), values)
    return standardised(np.column_stack([filled, ranks(filled)]))
