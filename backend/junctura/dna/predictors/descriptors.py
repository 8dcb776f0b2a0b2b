"""Korol and Segal's networks: the median of ten, on counts of bases, pairs or trios."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from junctura.core.arrays import AnyArray, BoolArray, Float64Array
from junctura.core.progress import Progress
from junctura.core.threads import map_in_threads, one_thread
from junctura.dna.sequences import Sequences
from junctura.learning.networks.shallow_network import ShallowNetwork

# By number of inputs: the length k of the counted words. 4^k + 2 inputs add the contact bases.
WORD_LENGTH = {4: 1, 6: 1, 16: 2, 18: 2, 64: 3, 66: 3}
ENSEMBLE_SIZE = 10
HIDDEN_UNITS = 10
COMPARED_HIDDEN_UNITS = (5, 10, 15)
# Networks can agree and still be wrong, so their spread alone would understate the error.
_SCALE_FLOOR_DECADES = 0.01
_ROWS_PER_BATCH = 20_000


def word_count_descriptors(sequences: Sequences, inputs: int) -> Float64Array:
    """Word counts in alphabetical order, then the bases at the two leads, from A = 1 to T = 4."""
    word = WORD_LENGTH[inputs]
    features = np.zeros((len(sequences), inputs))
    for rows, codes in sequences.by_length():
        word_count = max(codes.shape[1] - word + 1, 0)
        words = np.arange(len(rows))[:, None].repeat(word_count, axis=1)
        for shift in range(word):
            words = 4 * words + codes[:, shift : shift + word_count]
        counts = np.bincount(words.ravel(), minlength=len(rows) * 4**word)
        features[rows, : 4**word] = counts.reshape(len(rows), -1)
        if inputs > 4**word and codes.shape[1]:
            features[rows, -2], features[rows, -1] = 4 - codes[:, 0], 1 + codes[:, -1]
    return features


@dataclass(frozen=True)
class DescriptorEnsemble:
    """Networks for one condition. They see a duplex by its strand that is first in the alphabet."""

    hidden: AnyArray  # (networks, inputs + 1, units)
    output: AnyArray  # (networks, units + 1)
    outputs = 1

    def __post_init__(self) -> None:
        networks, rows, units = self.hidden.shape
        if rows - 1 not in WORD_LENGTH or self.output.shape != (networks, units + 1):
            raise ValueError("the arrays do not form the paper's networks")

    @property
    def inputs(self) -> int:
        return self.hidden.shape[1] - 1

    def predict_each(self, sequences: Sequences) -> Float64Array:
        """Every network's log10 G, shaped (networks, sequences)."""
        features = word_count_descriptors(sequences.canonical(), self.inputs)
        pairs = zip(self.hidden, self.output, strict=True)
        return np.array([ShallowNetwork(*pair).predict(features) for pair in pairs])

    def predict(self, sequences: Sequences) -> tuple[Float64Array, Float64Array]:
        """The median and an error scale, each (sequences, 1)."""
        values, scales = np.empty((2, len(sequences), 1))
        for start in range(0, len(sequences), _ROWS_PER_BATCH):
            rows = np.arange(start, min(start + _ROWS_PER_BATCH, len(sequences)))
            members = self.predict_each(sequences.take(rows))
            values[rows, 0] = median = np.median(members, axis=0)
            scales[rows, 0] = np.abs(members - median).mean(axis=0) + _SCALE_FLOOR_DECADES
        return values, scales


def fit_ensemble(
    sequences: Sequences, log10_g: AnyArray, inputs: int, seed: int, progress: Progress
) -> tuple[DescriptorEnsemble, BoolArray]:
    """Also gives, shaped (networks, sequences), which were in each network's training half."""
    features = word_count_descriptors(sequences.canonical(), inputs)
    jobs = [(features, log10_g, HIDDEN_UNITS, [seed, number]) for number in range(ENSEMBLE_SIZE)]
    networks, in_training = zip(*_fit_all(jobs, progress, "Training"), strict=True)
    weights = [np.array([getattr(one, name) for one in networks]) for name in ("hidden", "output")]
    return DescriptorEnsemble(*weights), np.array(in_training)


def compare_descriptors(
    sequences: Sequences, log10_g: AnyArray, seed: int, progress: Progress
) -> Float64Array:
    """Single networks' mean errors, shaped (descriptors, sizes, 2): in training, and outside it."""
    canonical = sequences.canonical()
    descriptors = [word_count_descriptors(canonical, inputs) for inputs in WORD_LENGTH]
    # The slowest start first, so that no core is left waiting for one at the end.
    jobs = [(x, log10_g, units, [seed, 0]) for x in descriptors for units in COMPARED_HIDDEN_UNITS]
    jobs.reverse()
    errors = []
    fits = _fit_all(jobs, progress, "Comparing descriptors")
    for (features, *_), (network, in_training) in zip(jobs, fits, strict=True):
        abs_errors = np.abs(network.predict(features) - log10_g)
        errors.append([abs_errors[in_training].mean(), abs_errors[~in_training].mean()])
    return np.reshape(errors[::-1], (len(WORD_LENGTH), len(COMPARED_HIDDEN_UNITS), 2))


def _fit_all(
    jobs: list[Any], progress: Progress, stage: str
) -> list[tuple[ShallowNetwork, BoolArray]]:
    # Loads SciPy's BLAS, so that the limit below finds it.
    import scipy.linalg  # noqa: F401

    with one_thread():
        return map_in_threads(lambda job: _fit_one(*job), jobs, progress, stage)


def _fit_one(
    features: AnyArray, log10_g: AnyArray, units: int, seed: list[int]
) -> tuple[ShallowNetwork, BoolArray]:
    """On a random 2:1:1 split into training, validation and test sets."""
    from junctura.learning.networks.levenberg_marquardt import fit_shallow_network

    rng = np.random.default_rng(seed)
    quarter = 4 * rng.permutation(len(features)) // len(features)
    training, validation = ((features[rows], log10_g[rows]) for rows in (quarter < 2, quarter == 2))
    return fit_shallow_network(training, validation, units, rng), quarter < 2
