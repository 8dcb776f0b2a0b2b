"""A column's values beside the rows of any reading of its dataset."""

import polars as pl
import sqlalchemy as sql

from junctura.core.reading import NUMBER_COLUMN
from junctura.engine.finished import TABLE_FILE
from junctura.engine.segments import load_rows
from junctura.services import readings
from junctura.services.identities import IDENTITY, identities
from junctura.services.site import Site
from junctura.store.tables import Column, Reading
from junctura.store.tables.columns import Label


def values_on(
    site: Site, column: Column, reading: Reading, rows: pl.DataFrame
) -> tuple[pl.Series, list[str]]:
    """The column beside the `rows` of `reading`, and notes on what it misses."""
    return with_labels(site, column, reading, rows, *filed_values(site, column, reading, rows))


def with_labels(
    site: Site,
    column: Column,
    reading: Reading,
    rows: pl.DataFrame,
    values: pl.Series,
    notes: list[str],
) -> tuple[pl.Series, list[str]]:
    """Lays the labels given one at a time over its `filed_values`, which stay as they are."""
    labels = _labels(site, column) if column.run_id is None else None
    if labels is None:
        return values, notes
    key = IDENTITY["traces"]
    here = identities(site, reading, rows).cast(labels.select(key).schema).with_row_index("number")
    found = labels.join(here, on=key)
    if lost := labels["value"].count() - found["value"].count():
        notes = [*notes, _not_carried_over(lost, column, "traces")]
    return values.cast(pl.String).clone().scatter(found["number"], found["value"]), notes


def filed_values(
    site: Site, column: Column, reading: Reading, rows: pl.DataFrame
) -> tuple[pl.Series, list[str]]:
    """The same, without the labels given one at a time."""
    if column.folder is None:
        return pl.repeat(None, rows.height, dtype=pl.String, eager=True), []
    kind = reading.dataset.kind
    stored = pl.scan_parquet(site.files.output(column.folder) / TABLE_FILE, glob=False)
    if column.label is not None:
        stored = stored.filter(dataset=column.label)
    values = stored.select(
        number=pl.col(NUMBER_COLUMN[kind]).cast(pl.UInt32), value=pl.selectors.by_name(column.name)
    )
    known = values.drop_nulls().collect()
    key, notes = ["number"], []
    wanted = pl.select(number=pl.int_range(rows.height, dtype=pl.UInt32))
    if column.reading_id != reading.id:
        key, wanted = IDENTITY[kind], identities(site, reading, rows)
        then = load_rows(readings.segment_folders(site, column.reading))
        then = identities(site, column.reading, then)
        known = known.join(then.with_row_index("number"), on="number").drop("number")
        if lost := known.join(wanted, on=key, how="anti", nulls_equal=True).height:
            notes.append(_not_carried_over(lost, column, kind))
        if new := wanted.join(then, on=key, how="anti", nulls_equal=True).height:
            notes.append(f"{new:,} {kind} are newer than {column.name!r}, and have no value in it.")
    beside = wanted.join(known, on=key, how="left", nulls_equal=True, maintain_order="left")
    return beside["value"], notes


def _labels(site: Site, column: Column) -> pl.DataFrame | None:
    """The last label of each trace, as they stood at this version."""
    key = IDENTITY["traces"]
    schema = dict.fromkeys(key, pl.Int64()) | {"file": pl.String(), "value": pl.String()}
    standing = (
        sql.select(*(getattr(Label, name) for name in schema))
        .filter_by(dataset_id=column.dataset_id, name=column.name)
        .where(Label.version <= column.version)
        .where(sql.or_(Label.undone_in.is_(None), Label.undone_in > column.version))
    )
    with site.database.reading() as db:
        rows = [tuple(row) for row in db.execute(standing.order_by(Label.version))]
    return pl.DataFrame(rows, schema, orient="row").unique(key, keep="last") if rows else None


def _not_carried_over(count: int, column: Column, kind: str) -> str:
    return (
        f"{count:,} values of {column.name!r} belong to {kind} that are read differently now, "
        "and were not carried over."
    )
