"""A column's values beside the rows of any reading of its dataset."""

import numpy as np
import polars as pl

from junctura.core.reading import DUPLICATE_OF, NUMBER_COLUMN
from junctura.core.wording import counted
from junctura.engine.results import TABLE_FILE
from junctura.services.caching import cached
from junctura.services.columns.label_log import _place_labels, load_labels
from junctura.services.datasets.identities import count_absent, match_subset, reading_rows
from junctura.services.site import Site
from junctura.store.tables import Column, Reading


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
