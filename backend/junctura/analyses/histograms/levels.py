"""The verdict of `sort` for `histograms`, from as many traces as it takes."""

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.shared.detection import SampleFit, fit_sample
from junctura.analyses.shared.levels import distinct_levels
from junctura.analyses.shared.sources import InstrumentSurvey
from junctura.core.progress import Progress
from junctura.traces.classification.mixture import WeightedHistogram, fit_mixture
from junctura.traces.classification.verdict import Level, Verdict
from junctura.traces.histograms.instrument import sample_rows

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


def first_sample(survey: InstrumentSurvey) -> NDArray[np.intp]:
    return _sample(survey, 0 if len(survey.traces) <= MOST_FITTED_WHOLE else _FIRST_SAMPLE)


def fit_enough(
    survey: InstrumentSurvey, first: SampleFit | None, floor_g0: float | None, progress: Progress
) -> SampleFit | None:
    """Goes on from the first sample. A set without a molecule is fitted whole in the end, since a
    rare one could escape any sample."""
    fitted = first
    while fitted and not fitted.is_whole and not _is_enough(fitted.verdict):
        fitted = fit_sample(survey, _sample(survey, 4 * len(fitted.rows)), floor_g0, progress)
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
    histogram = WeightedHistogram.of(values, np.ones(len(values)), spread / 4)
    nothing = np.empty((0, len(histogram.centers)))
    one, two = (
        fit_mixture(histogram, nothing, level.log_g0 + spread * at, np.full(len(at), spread / 2))
        for at in (np.zeros(1), np.array([-0.8, 0.8]))
    )
    gain = two.log_likelihood - one.log_likelihood
    are_apart = np.ptp(two.means) > _LEAST_SEPARATION * two.spreads.mean()
    return bool(gain > _HINT_OF_TWO and are_apart and two.weights.min() > _LEAST_SHARE)


def _sample(survey: InstrumentSurvey, size: int) -> NDArray[np.intp]:
    """All rows for a size of 0, or if little would be saved."""
    is_worthwhile = 0 < 2 * size < np.count_nonzero(survey.traces.lengths)
    return sample_rows(survey.traces, size) if is_worthwhile else np.arange(len(survey.traces))
