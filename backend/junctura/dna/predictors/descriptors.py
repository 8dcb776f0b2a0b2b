"""The paper's networks: counts of bases, pairs or trios go in, and the median of ten comes out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.progress import Progress, no_progress
from junctura.core.threads import map_in_threads, one_thread
from junctura.dna.sequences import Sequences
from junctura.learning.networks.shallow_network import ShallowNetwork

# Inputs: the length of the words that are counted. The larger of each two adds the contacts.
WORD_LENGTH = {4: 1, 6: 1, 16: 2, 18: 2, 64: 3, 66: 3}
NETWORKS = 10
HIDDEN_UNITS = 10
COMPARED_UNITS = (5, 10, 15)
# Networks can agree and still be wrong, so their spread alone would understate the error.
_SMALLEST_SPREAD_DECADES = 0.01
_ROWS_AT_ONCE = 20_000


def describe_sequences(sequences: Sequences, inputs: int) -> NDArray[np.float64]:
    """Word counts in alphabetical order, then the bases at the two leads, from A = 1 to T = 4."""
    word = WORD_LENGTH[inputs]
    features = np.zeros((len(sequences), inputs))
    for rows, codes in sequences.by_length():
        places = max(codes.shape[1] - word + 1, 0)
        words = np.arange(len(rows))[:, None].repeat(places, axis=1)
        for shift in range(word):
            words = 4 * words + codes[:, shift : shift + places]
        counts = np.bincount(words.ravel(), minlength=len(rows) * 4**word)
        features[rows, : 4**word] = counts.reshape(len(rows), -1)
        if inputs > 4**word and codes.shape[1]:
            features[rows, -2], features[rows, -1] = 4 - codes[:, 0], 1 + codes[:, -1]
    return features


@dataclass(frozen=True)
class DescriptorEnsemble:
    """Networks for one condition. They see a duplex by its strand that is first in the alphabet."""

    hidden: NDArray[Any]  # (networks, inputs + 1, units)
    output: NDArray[Any]  # (networks, units + 1)
    outputs = 1

    def __post_init__(self) -> None:
        networks, rows, units = self.hidden.shape
        if rows - 1 not in WORD_LENGTH or self.output.shape != (networks, units + 1):
            raise ValueError("the arrays do not form the paper's networks")

    @property
    def inputs(self) -> int:
        return self.hidden.shape[1] - 1

    def each(self, sequences: Sequences) -> NDArray[np.float64]:
        """Every network's log10 G, shaped (networks, sequences)."""
        features = describe_sequences(sequences.canonical(), self.inputs)
        pairs = zip(self.hidden, self.output, strict=True)
        return np.array([ShallowNetwork(*pair).predict(features) for pair in pairs])

    def predict(self, sequences: Sequences) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The median and an error scale, each (sequences, 1)."""
        values, scales = np.empty((2, len(sequences), 1))
        for start in range(0, len(sequences), _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(sequences)))
            each = self.each(sequences.take(rows))
            values[rows, 0] = median = np.median(each, axis=0)
            scales[rows, 0] = np.abs(each - median).mean(axis=0) + _SMALLEST_SPREAD_DECADES
        return values, scales


def fit_ensemble(
    sequences: Sequences,
    log10_g: NDArray[Any],
    inputs: int,
    seed: int = 0,
    progress: Progress = no_progress,
) -> tuple[DescriptorEnsemble, NDArray[np.bool_]]:
    """Also gives, shaped (networks, sequences), which were in each network's training half."""
    features = describe_sequences(sequences.canonical(), inputs)
    jobs = [(features, log10_g, HIDDEN_UNITS, [seed, number]) for number in range(NETWORKS)]
    networks, fitted = zip(*_fit_all(jobs, progress, "Training"), strict=True)
    weights = [np.array([getattr(one, name) for one in networks]) for name in ("hidden", "output")]
    return DescriptorEnsemble(*weights), np.array(fitted)


def compare_descriptors(
    sequences: Sequences, log10_g: NDArray[Any], seed: int = 0, progress: Progress = no_progress
) -> NDArray[np.float64]:
    """Single networks' mean errors, shaped (descriptors, sizes, 2): in training, and outside it."""
    canonical = sequences.canonical()
    descriptors = [describe_sequences(canonical, inputs) for inputs in WORD_LENGTH]
    # The slowest start first, so that no core is left waiting for one at the end.
    jobs = [(x, log10_g, units, [seed, 0]) for x in descriptors for units in COMPARED_UNITS][::-1]
    errors = []
    fits = _fit_all(jobs, progress, "Comparing descriptors")
    for (features, *_), (network, fitted) in zip(jobs, fits, strict=True):
        sizes = np.abs(network.predict(features) - log10_g)
        errors.append([sizes[fitted].mean(), sizes[~fitted].mean()])
    return np.reshape(errors[::-1], (len(WORD_LENGTH), len(COMPARED_UNITS), 2))


def _fit_all(
    jobs: list[Any], progress: Progress, stage: str
) -> list[tuple[ShallowNetwork, NDArray[np.bool_]]]:
    # Loads SciPy's BLAS, so that the limit below finds it.
    import scipy.linalg  # noqa: F401

    with one_thread():
        return map_in_threads(lambda job: _fit_one(*job), jobs, progress, stage)


def _fit_one(
    features: NDArray[Any], log10_g: NDArray[Any], units: int, seed: list[int]
) -> tuple[ShallowNetwork, NDArray[np.bool_]]:
    """On a random 2:1:1 split into training, validation and test sets."""
    from junctura.learning.networks.levenberg_marquardt import fit_shallow_network

    rng = np.random.default_rng(seed)
    quarter = 4 * rng.permutation(len(features)) // len(features)
    training, validation = ((features[rows], log10_g[rows]) for rows in (quarter < 2, quarter == 2))
    return fit_shallow_network(training, validation, units, rng), quarter < 2
