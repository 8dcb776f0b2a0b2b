"""A column's values beside the rows of any reading of its dataset."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sql
from numpy.typing import NDArray

from junctura.core.reading import CONVERTED_FINGERPRINT, DUPLICATE_OF, FINGERPRINT, NUMBER_COLUMN
from junctura.core.wording import counted
from junctura.engine.results import TABLE_FILE
from junctura.services.caching import cached
from junctura.services.datasets import identity
from junctura.services.datasets.identity import (
    TRACE_LOCATION,
    count_absent,
    load_fingerprints,
    match_subset,
    reading_rows,
)
from junctura.services.site import Site
from junctura.store.tables import Column, Label, Reading, User
from junctura.traces.identity.matching import distinctive_mask, first_equal_rows, first_matches


def column_values(site: Site, column: Column, reading: Reading) -> tuple[pl.Series, list[str]]:
    """The column beside the rows of `reading`, and notes on what it misses."""
    values, notes = stored_values(site, column, reading)
    labels = load_labels(site, column) if column.run_id is None else pl.DataFrame()
    if labels.is_empty():
        return values, notes
    rows, given, lost = _place_labels(site, labels, reading)
    if lost:
        notes = [*notes, _not_carried_over(lost, column, "traces")]
    return values.cast(pl.String).clone().scatter(rows, given), notes


@cached(lambda site, c, reading: (site, c.folder, c.label, c.name, c.reading_id, reading.id))
def stored_values(site: Site, column: Column, reading: Reading) -> tuple[pl.Series, list[str]]:
    """The same, without the labels given one at a time."""
    rows, kind, then = reading_rows(site, reading), reading.dataset.kind, column.reading_id
    if column.folder is None:
        unlabelled = pl.repeat(None, rows.height, dtype=pl.String, eager=True)
        return rows.get_column(column.name, default=unlabelled), []
    stored = pl.scan_parquet(site.files.output(column.folder) / TABLE_FILE, glob=False)
    if column.label is not None:
        stored = stored.filter(dataset=column.label)
    if then != reading.id and DUPLICATE_OF in stored.collect_schema():
        # Which copy comes first may have changed.
        stored = stored.filter(pl.col(DUPLICATE_OF).is_null())
    value = pl.selectors.by_name(column.name)
    known = stored.select(number=NUMBER_COLUMN[kind], value=value).drop_nulls().collect()
    numbers, notes = known["number"].to_numpy(), []
    if then == reading.id:
        found = match_subset(site, reading, reading, numbers)
    else:
        with site.database.reading() as db:
            earlier = db.get_one(Reading, then)
        try:
            found = match_subset(site, reading, earlier, numbers)
        except FileNotFoundError:
            damaged = f"{column.name!r} has no values: its reading was lost with a damaged backup."
            return known["value"].clear(rows.height), [damaged]
        lost = count_absent(site, reading, earlier, numbers)
        new = count_absent(site, earlier, reading, np.flatnonzero(found < 0))
        if lost:
            notes.append(_not_carried_over(lost, column, kind))
        if new:
            notes.append(f"{new:,} {kind} are newer than {column.name!r}, and have no value in it.")
        if column.run_id and earlier.options != reading.options:
            notes.append(
                f"{column.name!r} was computed on an earlier reading, under other read options."
            )
    return known["value"].gather(pl.Series(found).replace(-1, None)), notes


def _not_carried_over(count: int, column: Column, kind: str) -> str:
    return (
        f"{counted(count, 'value')} of {column.name!r} could not be carried over, since the {kind} "
        "were removed or are read differently now."
    )


_TRACE_FIELDS = {
    **dict.fromkeys([FINGERPRINT, CONVERTED_FINGERPRINT, "reading_id", "file"], pl.String()),
    **dict.fromkeys(["trace", *TRACE_LOCATION[1:]], pl.Int64()),
}
_FIELDS = _TRACE_FIELDS | {"value": pl.String(), "version": pl.Int64(), "undone_in": pl.Int64()}
# Each key press makes a version, so the log is cached only up to multiples of this.
_VERSIONS_PER_CHECKPOINT = 128


def trace_identity(site: Site, reading: Reading, trace: int) -> dict[str, Any]:
    """How a `Label` names that trace."""
    own, fields = load_fingerprints(site, reading)[trace], dict.fromkeys(_TRACE_FIELDS)
    if distinctive_mask(own).all() and not identity.is_format_1(site, reading):
        return fields | own.row(0, named=True)
    return fields | {"reading_id": reading.id, "trace": trace}


def load_labels(site: Site, column: Column) -> pl.DataFrame:
    """The last label of each trace as they stood at this version, and its `age` from 0."""
    log, checkpoint = (site, column.dataset_id, column.name), column.version
    checkpoint -= checkpoint % _VERSIONS_PER_CHECKPOINT
    since = _query_labels(*log, (Label.version > checkpoint) | (Label.undone_in > checkpoint))
    entries = pl.concat([_labels_up_to(*log, checkpoint), since]).unique("version", keep="last")
    is_undone = (pl.col("undone_in") <= column.version).fill_null(False)
    standing = entries.filter(pl.col("version") <= column.version, ~is_undone)
    newest_first = standing.sort("version", descending=True)
    return newest_first.unique(
        list(_TRACE_FIELDS), keep="first", maintain_order=True
    ).with_row_index("age")


def _place_labels(
    site: Site, labels: pl.DataFrame, reading: Reading
) -> tuple[NDArray[np.int64], pl.Series, int]:
    """The labelled rows of the reading, their labels, and how many labels belong to no row."""
    known = labels.drop_nulls(FINGERPRINT)
    rows = identity.trace_index(site, reading).candidates(known)
    is_placed = np.zeros(len(labels), bool)
    is_placed[known["age"]] = first_matches(known, load_fingerprints(site, reading)[rows]) >= 0
    for ages, are_present in _match_row_labels(site, labels, reading):
        rows = np.union1d(rows, np.flatnonzero(ages >= 0))
        is_placed[are_present] = True
    ages = newest_labels(site, labels, reading, rows)
    lost = labels["value"].filter(~is_placed).count()
    return rows[ages >= 0], labels["value"].gather(ages[ages >= 0]), lost


def newest_labels(
    site: Site, labels: pl.DataFrame, reading: Reading, rows: NDArray[np.int64]
) -> NDArray[np.int64]:
    """For each of some rows of the reading, the age of the label that holds for it; or −1."""
    known = labels.drop_nulls(FINGERPRINT)
    newest = _ages_at(known, first_matches(load_fingerprints(site, reading)[rows], known))
    for ages, _ in _match_row_labels(site, labels, reading):
        is_newer = (newest < 0) | ((ages[rows] >= 0) & (ages[rows] < newest))
        newest = np.where(is_newer, ages[rows], newest)
    return newest


def _match_row_labels(
    site: Site, labels: pl.DataFrame, now: Reading
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """For the labels that name each reading: the age of the one on each row of `now`, or −1; and
    the ages of those whose traces are in `now`."""
    for own in labels.drop_nulls("reading_id").partition_by("reading_id"):
        with site.database.reading() as db:
            then = db.get_one(Reading, own["reading_id"][0])
        try:
            rows = _labelled_rows(site, own, then)
        except FileNotFoundError:  # Lost with a damaged backup, so its labels count as lost.
            continue
        own, astray, rows = own.filter(rows >= 0), own.filter(rows < 0), rows[rows >= 0]
        is_present = identity.match_rows(site, then, now)[rows] >= 0
        ages = _ages_at(own, identity.match_subset(site, now, then, rows))
        yield ages, own["age"].filter(is_present).to_numpy()
        # Release 0.1.0 did not record the reading, so that was guessed; its cuts may differ.
        if len(astray):
            found = first_equal_rows(
                identity.row_locations(site, now).select(TRACE_LOCATION), astray
            )
            yield _ages_at(astray, found), astray["age"].to_numpy()[found[found >= 0]]


def _labelled_rows(site: Site, labels: pl.DataFrame, reading: Reading) -> NDArray[np.int64]:
    places = identity.row_locations(site, reading)
    by_place = pl.Series(first_equal_rows(labels.select(TRACE_LOCATION), places))
    return labels["trace"].fill_null(by_place).to_numpy()


def _ages_at(labels: pl.DataFrame, found: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.r_[labels["age"].to_numpy().astype(np.int64), -1][found]


@cached()
def _labels_up_to(site: Site, dataset_id: str, name: str, version: int) -> pl.DataFrame:
    return _query_labels(site, dataset_id, name, Label.version <= version)


def _query_labels(
    site: Site, dataset_id: str, name: str, wanted: sql.ColumnElement[bool]
) -> pl.DataFrame:
    query = sql.select(*(getattr(Label, field) for field in _FIELDS), User.name).join(User)
    query = query.where(Label.dataset_id == dataset_id, Label.name == name, wanted)
    with site.database.reading() as db:
        rows = list(map(tuple, db.execute(query)))
    return pl.DataFrame(rows, _FIELDS | {"by": pl.String()}, orient="row")
