"""The log of labels given one at a time, and the rows of a reading that they belong to."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sql
from numpy.typing import NDArray

from junctura.core.reading import CONVERTED_FINGERPRINT, FINGERPRINT
from junctura.services.caching import cached
from junctura.services.datasets import identities
from junctura.services.datasets.identities import TRACE_LOCATION, load_fingerprints
from junctura.services.site import Site
from junctura.store.tables import Column, Reading, User
from junctura.store.tables.columns import Label
from junctura.traces.identity.matching import distinctive_mask, first_equal_rows, first_matches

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
    if distinctive_mask(own).all() and not identities.is_format_1(site, reading):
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
    rows = identities.trace_index(site, reading).candidates(known)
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
        is_present = identities.match_rows(site, then, now)[rows] >= 0
        ages = _ages_at(own, identities.match_subset(site, now, then, rows))
        yield ages, own["age"].filter(is_present).to_numpy()
        # Release 0.1.0 did not record the reading, so that was guessed; its cuts may differ.
        if len(astray):
            found = first_equal_rows(
                identities.row_locations(site, now).select(TRACE_LOCATION), astray
            )
            yield _ages_at(astray, found), astray["age"].to_numpy()[found[found >= 0]]


def _labelled_rows(site: Site, labels: pl.DataFrame, reading: Reading) -> NDArray[np.int64]:
    places = identities.row_locations(site, reading)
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
