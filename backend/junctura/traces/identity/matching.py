"""Which fingerprints are of the same trace.

A fingerprint is 16 bytes, written as hex. The first 12 are a sketch: 8 random projections of the
samples, 12 bits each, which rounding to six digits moves by a count or two. The last 4 are a
checksum of the exact samples, whose lowest bit says whether the trace is distinctive: too detailed
to recur by chance.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.core.arrays import BoolArray, IntArray
from junctura.core.reading import CONVERTED_FINGERPRINT, FINGERPRINT

PROJECTIONS = 8
PROJECTION_MODULUS = 1 << 12
# Of a trace that is nothing but padding.
EMPTY_FINGERPRINT = "d25b48a9ad1f1e4ffcaa2be6d49ab4f6"

# Two sketches match if no projection differs by more counts.
_TOLERANCE_COUNTS = 3
# Sketches are looked up on a grid whose cells are this many counts wide.
_CELL_WIDTH = 128
# Only traces with next to no noise crowd a cell, and comparing them all would take quadratic time.
_MAX_COMPARED_IN_CELL = 64
# So many flat traces, most of them different, do not recur in order by chance.
_RUN_LENGTH = 8


def encode(sketches: NDArray[np.uint16], checksums: NDArray[np.uint32]) -> pl.Series:
    packed = np.empty((len(sketches), 16), np.uint8)
    packed[:, :8] = sketches >> 4
    packed[:, 8:12] = (sketches[:, 0::2] & 15) << 4 | sketches[:, 1::2] & 15
    packed[:, 12:] = checksums.astype(">u4").view(np.uint8).reshape(-1, 4)
    digits = np.frombuffer(packed.tobytes().hex().encode(), "S32")
    return pl.Series(FINGERPRINT, digits, pl.Binary).cast(pl.String)


def distinctive_mask(rows: pl.DataFrame) -> BoolArray:
    return rows[FINGERPRINT].str.contains("[13579bdf]$").to_numpy()


def first_matches(wanted: pl.DataFrame, known: pl.DataFrame) -> IntArray:
    """For each row of `wanted`, the first distinctive row of `known` that is the same; or −1."""
    targets = _Sketches.of(known)
    targets = targets.take(targets.are_distinctive)
    first = _first_near_match(_Sketches.of(wanted), targets, len(wanted))
    return np.where(first < len(known), first, -1)


def match_traces(wanted: pl.DataFrame, known: pl.DataFrame) -> IntArray:
    """For each row of `wanted`, the row of `known` that is the same trace, or −1.

    If both hold a trace several times, the first goes with the first, and so on. Both are in their
    recorded order, since a flat trace may recur by chance and is matched by its neighbours.
    """
    is_distinctive = distinctive_mask(wanted)
    found = np.where(is_distinctive, _match_by_occurrence(wanted, known), -1)
    missing = np.flatnonzero(found < 0)
    found[missing] = first_matches(wanted[missing], known)
    if is_distinctive.all() or distinctive_mask(known).all():
        return found
    found = np.where(found < 0, _match_in_runs(wanted, known), found)
    is_taken = np.isin(np.arange(len(known)), found)
    has_matched_neighbour = _are_neighbours_matched(found >= 0, is_distinctive).any(0)
    unmatched = np.flatnonzero((found < 0) & ~is_distinctive & has_matched_neighbour)
    is_available = ~is_taken & _are_neighbours_matched(is_taken, distinctive_mask(known)).any(0)
    if not (is_distinctive.any() and distinctive_mask(known).any()):
        # With no distinctive neighbours, all of one set must be in the other.
        pairs = (wanted, known), (known, wanted)
        if any((_match_by_occurrence(*pair) >= 0).all() for pair in pairs):
            unmatched, is_available = np.flatnonzero(found < 0), ~is_taken
    matches = _match_by_occurrence(wanted[unmatched], known.filter(is_available))
    found[unmatched] = np.r_[np.flatnonzero(is_available), -1][matches]
    return found


def first_occurrences(rows: pl.DataFrame) -> IntArray:
    """For each row, the first that is the same trace: itself, unless it is a duplicate."""
    own, every = np.arange(len(rows)), _Sketches.of(rows)
    entries, cells = every.cells()
    ordered = np.sort(cells)
    shared_cells = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(shared_cells):
        return own
    colliding = every.take(np.unique(entries[np.isin(cells, shared_cells)]))
    first = np.minimum(own, _first_near_match(colliding, colliding, len(rows)))
    if not (is_distinctive := distinctive_mask(rows)).all():
        # A stuck tip gives the same flat trace again and again: a copy only amid other copies.
        in_runs = _match_in_runs(rows, rows)
        is_in_run = (in_runs >= 0) & (in_runs < own)
        is_copy = (is_distinctive & (first < own)) | is_in_run
        is_copy |= ~is_distinctive & _are_neighbours_matched(is_copy, is_distinctive).all(0)
        first = np.where(is_copy, first, own)
    return first[first]


def _match_by_occurrence(wanted: pl.DataFrame, known: pl.DataFrame) -> IntArray:
    occurrence = pl.int_range(pl.len()).over(FINGERPRINT).alias("occurrence")
    return first_equal_rows(*(rows.select(FINGERPRINT, occurrence) for rows in (wanted, known)))


def _are_neighbours_matched(is_matched: BoolArray, is_distinctive: BoolArray) -> BoolArray:
    """Whether the nearest distinctive row before each row is matched, and the one after it."""
    anchors = pl.Series(is_matched).scatter(np.flatnonzero(~is_distinctive), None)
    before, after = anchors.forward_fill(), anchors.backward_fill()
    sides = before.fill_null(after), after.fill_null(before)
    return np.array([side.fill_null(False).to_numpy() for side in sides])


def _match_in_runs(wanted: pl.DataFrame, known: pl.DataFrame) -> IntArray:
    """Matches rows that lie in a varied run which `known` has too, in either direction."""

    def runs(rows: pl.DataFrame, step: int) -> pl.DataFrame:
        hashes = rows[FINGERPRINT].hash()
        return pl.DataFrame({str(at): hashes.shift(-step * at) for at in range(_RUN_LENGTH)})

    own, found = runs(wanted, 1), np.full(len(wanted), -1)
    ordered = np.sort(own.fill_null(0).to_numpy(), axis=1)
    is_varied = (np.diff(ordered) > 0).sum(axis=1) >= _RUN_LENGTH // 2
    is_varied &= own[:, -1].is_not_null().to_numpy()
    for step in (-1, 1):
        starts = np.where(is_varied, first_equal_rows(own, runs(known, step)), -1)
        begun = np.flatnonzero(starts >= 0)
        for at in range(_RUN_LENGTH):
            rows, matches = begun + at, starts[begun] + step * at
            found[rows] = np.where(found[rows] < 0, matches, np.minimum(found[rows], matches))
    return found


def first_equal_rows(wanted: pl.DataFrame, known: pl.DataFrame) -> IntArray:
    """For each row of `wanted`, the first equal row of `known`, or −1."""
    key = wanted.columns
    numbered = known.with_row_index("_row").unique(key, keep="first")
    joined = wanted.join(numbered, key, "left", nulls_equal=True, maintain_order="left")
    return joined["_row"].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


@dataclass(frozen=True)
class TraceIndex:
    """Narrows many rows down to those that may be among a few others."""

    rows: IntArray
    cells: pl.Series

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        sketches = _Sketches.of(table)
        entries, cells = sketches.cells()
        return cls(sketches.rows[entries], pl.Series(cells))

    def candidates(self, few: pl.DataFrame) -> IntArray:
        cells = pl.Series(_Sketches.of(few).cells()[1]).implode()
        return np.unique(self.rows[self.cells.is_in(cells).to_numpy()])


@dataclass(frozen=True)
class _Sketches:
    """One entry for each fingerprint of some rows: first the recorded ones, then the converted."""

    rows: IntArray
    fingerprints: pl.Series
    # A row for each projection.
    counts: NDArray[np.int16]
    are_distinctive: BoolArray

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        columns = [table[name] for name in (FINGERPRINT, CONVERTED_FINGERPRINT) if name in table]
        rows = [np.flatnonzero(column.is_not_null().to_numpy()) for column in columns]
        fingerprints = pl.concat(columns).drop_nulls()
        packed = np.frombuffer(bytes.fromhex(fingerprints.str.join().item()), np.uint8)
        packed = packed.reshape(-1, 16).T.copy()
        counts = packed[:8].astype(np.int16) << 4
        counts[0::2] |= packed[8:12] >> 4
        counts[1::2] |= packed[8:12] & 15
        return cls(np.concatenate(rows), fingerprints, counts, packed[15] % 2 == 1)

    def take(self, entries: NDArray[np.integer] | BoolArray) -> Self:
        chosen = np.arange(len(self.rows))[entries]
        return type(self)(
            self.rows[chosen],
            self.fingerprints.gather(chosen),
            self.counts[:, chosen],
            self.are_distinctive[chosen],
        )

    def cells(self) -> tuple[IntArray, IntArray]:
        """Entries, each with a cell that it lies in or next to. Near sketches share a cell."""
        reach, cells_per_axis = (_TOLERANCE_COUNTS + 1) // 2, PROJECTION_MODULUS // _CELL_WIDTH
        low = ((self.counts - reach) & (PROJECTION_MODULUS - 1)) // _CELL_WIDTH
        high = ((self.counts + reach) & (PROJECTION_MODULUS - 1)) // _CELL_WIDTH
        entries, cells = np.arange(len(self.rows)), np.zeros(len(self.rows), np.int64)
        for axis in range(PROJECTIONS):
            cells = cells * cells_per_axis + low[axis]
        for axis in range(PROJECTIONS):
            step = (high[axis] - low[axis])[entries]
            across = np.flatnonzero(step)
            stride = np.int64(cells_per_axis ** (PROJECTIONS - 1 - axis))
            entries = np.r_[entries, entries[across]]
            cells = np.r_[cells, cells[across] + stride * step[across]]
        return entries, cells


def _first_near_match(queries: _Sketches, targets: _Sketches, count: int) -> IntArray:
    """For `count` rows, the lowest offered row within the tolerance; a huge number if none is."""
    first = np.full(count, np.iinfo(np.int64).max)
    targets = targets.take(np.argsort(targets.rows, kind="stable"))
    # Equal ones are found even in a crowded cell.
    equal = first_equal_rows(*(each.fingerprints.to_frame("key") for each in (queries, targets)))
    np.minimum.at(first, queries.rows[equal >= 0], targets.rows[equal[equal >= 0]])

    (own, own_cells), (others, cells) = queries.cells(), targets.cells()
    order = np.lexsort((targets.rows[others], cells))
    others, cells = others[order], np.r_[cells[order], -1]
    at = np.searchsorted(cells[:-1], own_cells)
    for _ in range(_MAX_COMPARED_IN_CELL):
        in_cell = cells[at] == own_cells
        own, own_cells, at = own[in_cell], own_cells[in_cell], at[in_cell]
        gaps = queries.counts[:, own] - targets.counts[:, others[at]] + _TOLERANCE_COUNTS
        close = (gaps % PROJECTION_MODULUS <= 2 * _TOLERANCE_COUNTS).all(axis=0)
        np.minimum.at(first, queries.rows[own[close]], targets.rows[others[at[close]]])
        own, own_cells, at = own[~close], own_cells[~close], at[~close] + 1
        if not len(own):
            break
    return first
