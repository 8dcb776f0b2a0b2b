"""A network that reads a short window of symbols and treats it and its mirror image alike.

Layer k holds the features of every run of k + 1 symbols, made from those of its two runs of k.
Windows share most of their runs, so tabulating all of them costs little more than the top layer.

There are five symbols. The mirror image of a window is reversed, with 4 − s for each symbol s; the
middle symbol is padding. Every weight matrix is unchanged by reversing both its axes, so a mirror
image has the same features in reverse order, and only half of each matrix is stored.
"""

from dataclasses import dataclass

import numpy as np

from junctura.core.arrays import AnyArray, BoolArray, Float32Array, Float64Array
from junctura.core.threads import map_in_threads, one_thread

SYMBOLS = 5
PADDING = 2
# Keeps 10^x, summed over a sequence, inside float32.
MAX_EXPONENT = 30.0
_BATCH_ROWS = 2048


@dataclass(frozen=True)
class Schedule:
    """A network's size and its training."""

    window: int
    channels: int
    products: bool
    steps: int
    batch: int
    rate: float = 0.02
    decay: float = 0.01


@dataclass(frozen=True)
class WindowNetwork:
    """For each output, y = offset − log10 Σ r − Σ b over a sequence's windows, with an error scale.

    A window gives the terms r and r·s; with `products`, also b and t². The scale of the error in
    y is Σ r·s / Σ r + √(Σ t²).
    """

    embedding: AnyArray  # (symbols, channels)
    mixing: AnyArray  # (layers, channels, 2 channels)
    mixing_bias: AnyArray  # (layers, channels)
    update: AnyArray  # (layers, channels / 2, channels)
    head: AnyArray  # (channels, terms, outputs)
    head_bias: AnyArray  # (terms, outputs)
    offset: AnyArray  # (outputs,)

    def __post_init__(self) -> None:
        layers, (channels, terms, outputs) = len(self.mixing), self.head.shape
        expected = {
            "embedding": (SYMBOLS, channels),
            "mixing": (layers, channels, 2 * channels),
            "mixing_bias": (layers, channels),
            "update": (layers, channels // 2, channels),
            "head_bias": (terms, outputs),
            "offset": (outputs,),
        }
        shaped = all(getattr(self, name).shape == shape for name, shape in expected.items())
        if not shaped or channels % 2 or terms not in (2, 4) or layers not in (3, 5, 7, 9):
            raise ValueError("the arrays do not form a window network")

    @property
    def window(self) -> int:
        return len(self.mixing) + 1

    @property
    def products(self) -> bool:
        return self.head.shape[1] == 4

    @property
    def outputs(self) -> int:
        return len(self.offset)

    def terms(self, windows: AnyArray, outputs: list[int]) -> Float32Array:
        """Shaped (windows, terms, outputs). A window is a base-5 number, first symbol highest."""
        # A mirror image has the same terms, which halves the work.
        mirrored = np.minimum(windows, _mirror_images(windows, self.window))
        distinct, inverse = _unique_runs(mirrored, self.window)
        head = self.head[:, :, outputs].astype(np.float32)
        head = (head + head[::-1]).reshape(len(head), -1)
        with one_thread():
            raw = self._features(distinct, self.window, head)
        raw = raw.reshape(len(distinct), -1, len(outputs))
        raw += self.head_bias[:, outputs]
        raw[:, 0] = 10 ** np.clip(raw[:, 0], -MAX_EXPONENT, MAX_EXPONENT)
        raw[:, 1::2] = np.logaddexp(raw[:, 1::2], 0)
        raw[:, 1] *= raw[:, 0]
        raw[:, 3:] **= 2
        return raw.take(inverse, axis=0)

    def from_sums(self, sums: AnyArray, outputs: list[int]) -> tuple[Float64Array, Float64Array]:
        """Values and error scales, each (sequences, outputs), from each sequence's summed terms."""
        values = self.offset[outputs].astype(np.float64) - np.log10(sums[:, 0])
        scales = sums[:, 1] / sums[:, 0]
        if self.products:
            values -= sums[:, 2]
            scales += np.sqrt(sums[:, 3])
        return values, scales

    def _features(self, runs: AnyArray, length: int, head: AnyArray | None = None) -> Float32Array:
        if length == 1:
            embedding = self.embedding.astype(np.float32)
            return (embedding + embedding[::-1, ::-1])[runs]
        halves = np.stack([runs // SYMBOLS, runs % SYMBOLS ** (length - 1)], axis=1)
        shorter, inverse = _unique_runs(halves, length - 1)
        shorter_features = self._features(shorter, length - 1)
        value, gate, bias, update = self._layer(length - 2)
        channels = shorter_features.shape[1]
        features = np.empty((len(runs), channels if head is None else head.shape[1]), np.float32)

        def fill(start: int) -> None:
            rows = slice(start, start + _BATCH_ROWS)
            pair = shorter_features.take(inverse[rows], axis=0).reshape(-1, 2 * channels)
            gated = np.tanh(pair @ gate + bias[1]) + 1
            gated *= pair @ value + bias[0]
            new = gated @ update
            new += 0.5 * (pair[:, :channels] + pair[:, channels:])
            features[rows] = new if head is None else new @ head

        map_in_threads(fill, range(0, len(runs), _BATCH_ROWS))
        return features

    def _layer(self, index: int) -> tuple[AnyArray, ...]:
        mixing = self.mixing[index].astype(np.float32)
        value, gate = (np.vstack([half, half[::-1, ::-1]]) for half in np.hsplit(mixing, 2))
        biases = self.mixing_bias[index].astype(np.float32).reshape(2, -1)
        update = self.update[index].astype(np.float32)
        return (
            value,
            gate,
            np.hstack([biases, biases[:, ::-1]]),
            np.vstack([update, update[::-1, ::-1]]),
        )


def _mirror_images(windows: AnyArray, length: int) -> AnyArray:
    half = length // 2
    images = np.arange(SYMBOLS**half, dtype=np.int32).reshape((SYMBOLS,) * half).T.ravel()[::-1]
    first, second = np.divmod(windows, SYMBOLS**half)
    return images[second] * SYMBOLS**half + images[first]


def _unique_runs(runs: AnyArray, length: int) -> tuple[AnyArray, AnyArray]:
    """`np.unique` with its inverse, without a sort."""
    present = np.zeros(SYMBOLS**length, bool)
    present[runs] = True
    distinct, inverse = index_present(present)
    return distinct, inverse[runs]


def index_present(present: BoolArray) -> tuple[AnyArray, AnyArray]:
    """The indices at which `present` is true, and a table from each to its rank among them."""
    distinct = np.flatnonzero(present).astype(np.int32)
    inverse = np.empty(len(present), np.int32)
    inverse[distinct] = np.arange(len(distinct), dtype=np.int32)
    return distinct, inverse
