"""The sequences that a model learns from and is checked on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.dna.sequences import Codes, Sequences, every_sequence

# Up to here, a uniform sample is drawn from the list of all junctions.
_LONGEST_LISTED = 9
_LONGEST_REPEAT_UNIT = 4
_LONGEST_FLANK = 4


@dataclass(frozen=True)
class Examples:
    sequences: Sequences
    log10_g: NDArray[np.float64]  # (sequences, conditions)

    def __len__(self) -> int:
        return len(self.sequences)

    def take(self, rows: NDArray[Any]) -> "Examples":
        return Examples(self.sequences.take(rows), self.log10_g[rows])

    def under(self, columns: list[int]) -> "Examples":
        return Examples(self.sequences, self.log10_g[:, columns])

    def known(self) -> "Examples":
        """Those that have a number under every condition."""
        return self.take(np.flatnonzero(np.isfinite(self.log10_g).all(axis=1)))


def joined(first: Examples, second: Examples) -> Examples:
    """The first, whose junctions are distinct, and then each new junction of the second."""
    sequences = Sequences.concatenate([first.sequences, second.sequences])
    both = Examples(sequences, np.vstack([first.log10_g, second.log10_g]))
    return both.take(first_of_each_junction(sequences))


def first_of_each_junction(sequences: Sequences) -> NDArray[np.int64]:
    """The rows that neither repeat an earlier one nor are its reverse complement."""
    return np.sort(np.unique(sequences.junctions()[1], return_index=True)[1])


def junction_count(length: int) -> int:
    return (4**length + (0 if length % 2 else 2**length)) // 2


def training_sequences(
    lengths: Sequence[int], count: int, rng: np.random.Generator, patterned: bool, falloff: float
) -> Sequences:
    """At most `count` distinct junctions, shared among `lengths` as length^−falloff.

    A length with few junctions gives all of them. With `patterned`, half of any other length's
    share is repeats, blocks and lopsided compositions, which chance alone almost never draws.
    """
    lengths, parts = sorted(lengths), []
    weights = np.array(lengths, float) ** -falloff
    for place, length in enumerate(lengths):
        share = round(count * weights[place] / weights[place:].sum())
        if share >= junction_count(length):
            parts.append(every_sequence(length))
        else:
            parts.append(_distinct_sample(length, share, rng, patterned))
        count -= len(parts[-1])
    return Sequences.concatenate(parts)


def random_sequences(counts: dict[int, int], rng: np.random.Generator) -> Sequences:
    """So many of each length, drawn independently, with every base equally likely."""
    drawn = [rng.integers(0, 4, (count, length)) for length, count in counts.items()]
    return Sequences.concatenate([Sequences.from_matrix(codes) for codes in drawn])


def patterned_codes(length: int, count: int, rng: np.random.Generator) -> Codes:
    kinds = (_lopsided, _repeats, _blocks)
    return np.vstack([kind(length, (count + i) // 3, rng) for i, kind in enumerate(kinds)])


def _distinct_sample(
    length: int, count: int, rng: np.random.Generator, patterned: bool
) -> Sequences:
    first = Sequences.from_matrix(patterned_codes(length, count // 2 if patterned else 0, rng))
    if length <= _LONGEST_LISTED:
        rest = every_sequence(length).take(rng.permutation(junction_count(length)))
    else:
        rest = random_sequences({length: 2 * count}, rng)
    both = Sequences.concatenate([first, rest])
    return both.take(first_of_each_junction(both)[:count]).canonical()


def _lopsided(length: int, count: int, rng: np.random.Generator) -> Codes:
    limits = rng.dirichlet(np.full(4, 0.7), count).cumsum(axis=1)[:, None, :3]
    return (rng.random((count, length, 1)) > limits).sum(axis=2).astype(np.uint8)


def _repeats(length: int, count: int, rng: np.random.Generator) -> Codes:
    """A short unit, repeated between two random flanks."""
    places = np.arange(length)
    period = rng.integers(1, _LONGEST_REPEAT_UNIT + 1, (count, 1))
    unit = rng.integers(0, 4, (count, _LONGEST_REPEAT_UNIT))
    left, right = rng.integers(0, _LONGEST_FLANK + 1, (2, count, 1))
    inside = (places >= left) & (places < length - right)
    repeated = np.take_along_axis(unit, places % period, axis=1)
    return np.where(inside, repeated, rng.integers(0, 4, (count, length))).astype(np.uint8)


def _blocks(length: int, count: int, rng: np.random.Generator) -> Codes:
    """Runs of one base or of an alternating pair, two to six base pairs long on average."""
    block = (rng.random((count, length)) < rng.uniform(1 / 6, 1 / 2, (count, 1))).cumsum(axis=1)
    even, other = rng.integers(0, 4, (2, count, length + 1))
    odd = np.where(rng.random(even.shape) < 0.7, even, other)
    bases = [np.take_along_axis(choice, block, axis=1) for choice in (even, odd)]
    return np.where(np.arange(length) % 2, bases[1], bases[0]).astype(np.uint8)
