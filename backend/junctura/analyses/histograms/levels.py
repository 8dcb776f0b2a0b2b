"""The verdict of `sort` for `histograms`, from as many traces as it takes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.base import Selection
from junctura.analyses.shared.judging import examine, refusal_notes, sources_among
from junctura.analyses.shared.level_summary import distinct_levels, unassigned_notes
from junctura.analyses.shared.trace_scan import Survey
from junctura.analyses.shared.tunnelling_filter import with_floor
from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress
from junctura.traces.classification.levels import Level
from junctura.traces.classification.mixture import Histogram, fit_mixture
from junctura.traces.classification.verdict import TUNNELLING, Verdict, classify
from junctura.traces.histograms.instrument import sample_rows
from junctura.traces.steps.fitting import Steps

# A set up to this size is fitted whole.
MOST_FITTED_WHOLE = 5000
# Of a larger one, a sample grows fourfold until it shows a molecule, and every level to this error.
_FIRST_SAMPLE = 1000
_ENOUGH_STDERR_DECADES = 0.035
# It also grows while a level could be two. Two of the usual spread, 0.25 decade, spread this far
# together once a valley opens between them.
_WIDE_DECADES = 0.35
# So many traces show any but the shallowest valley.
_TRACES_TO_PART = 2000
# In log-likelihood: one Gaussian gives two this lead in a few samples of a hundred.
_HINT_OF_TWO = 3.5
_LEAST_SHARE = 0.1
# In their own deviations. Nearer than this, no number of traces shows a valley between them.
_LEAST_SEPARATION = 2.4


@dataclass(frozen=True)
class Fitted:
    # The selection's rows that were fitted. The steps and the verdict number them from 0.
    rows: NDArray[np.intp]
    is_whole: bool
    steps: Steps
    verdict: Verdict
    # Of `rows`, those of a dataset or folder that holds only noise.
    refused: NDArray[np.intp]

    def plateau_share(self, low_log_g0: float, high_log_g0: float) -> float:
        """Of the traces, those with a plateau in this range."""
        plateaus, levels = self.steps.candidates, self.steps.candidates["level_log_g0"]
        rows = np.unique(plateaus["row"][(levels > low_log_g0) & (levels < high_log_g0)])
        return float(np.sum(self.verdict.labels[rows] != TUNNELLING) / len(self.rows))


def first_sample(survey: Survey) -> NDArray[np.intp]:
    return _sample(survey, 0 if len(survey.traces) <= MOST_FITTED_WHOLE else _FIRST_SAMPLE)


def fit_enough(
    survey: Survey, first: Fitted | None, floor_g0: float | None, progress: Progress
) -> Fitted | None:
    """Goes on from the first sample. A set without a molecule is fitted whole in the end, since a
    rare one could escape any sample."""
    fitted = first
    while fitted and not fitted.is_whole and not _is_enough(fitted.verdict):
        fitted = fit_rows(survey, _sample(survey, 4 * len(fitted.rows)), floor_g0, progress)
    return fitted


def _is_enough(verdict: Verdict) -> bool:
    levels = distinct_levels(verdict)
    return bool(levels) and all(
        level.stderr_decades <= _ENOUGH_STDERR_DECADES and not _could_be_two(level)
        for level in levels
    )


def _could_be_two(level: Level) -> bool:
    """Whether more traces might part it: it is wide, or its traces' levels already hint at two."""
    values, spread = level.trace_log_g0, level.spread_decades
    if len(values) >= _TRACES_TO_PART:
        return False
    if spread > _WIDE_DECADES:
        return True
    histogram = Histogram.of(values, np.ones(len(values)), spread / 4)
    nothing = np.empty((0, len(histogram.centers)))
    one, two = (
        fit_mixture(histogram, nothing, level.log_g0 + spread * at, np.full(len(at), spread / 2))
        for at in (np.zeros(1), np.array([-0.8, 0.8]))
    )
    gain = two.log_likelihood - one.log_likelihood
    are_apart = np.ptp(two.means) > _LEAST_SEPARATION * two.spreads.mean()
    return bool(gain > _HINT_OF_TWO and are_apart and two.weights.min() > _LEAST_SHARE)


def _sample(survey: Survey, size: int) -> NDArray[np.intp]:
    """All rows for a size of 0, or if little would be saved."""
    is_worthwhile = 0 < 2 * size < np.count_nonzero(survey.traces.lengths)
    return sample_rows(survey.traces, size) if is_worthwhile else np.arange(len(survey.traces))


def fit_rows(
    survey: Survey, rows: NDArray[np.intp], floor_g0: float | None, progress: Progress = no_progress
) -> Fitted | None:
    """The rows ascend. None if these are no breaking traces, which still have histograms."""
    sources = sources_among(with_floor(survey.sources, floor_g0), rows)
    try:
        traces = survey.traces.take(rows)
        steps, filtered = examine(traces, sources, floor_g0=floor_g0, progress=progress)
    except InputError:
        return None
    is_whole = len(rows) == len(survey.traces)
    verdict = classify(steps, filtered.probability)
    return Fitted(rows, is_whole, steps, verdict, rows[filtered.refused])


def fit_notes(selection: Selection, fitted: Fitted | None) -> list[str]:
    if not fitted:
        return [
            "No molecule was looked for: these traces do not fall from a contact towards a noise "
            "floor. Check the files, and the read options `unit` and `bias_v`."
        ]
    return [*refusal_notes(selection, fitted.refused), *unassigned_notes(fitted.verdict)]
