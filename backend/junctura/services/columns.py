"""A dataset's columns: attaching them, choosing them for a run, and loading their values."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import polars as pl
import sqlalchemy as sql
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from junctura.analyses.base import Parameters
from junctura.core.errors import InputError
from junctura.core.reading import NUMBER_COLUMN
from junctura.core.sources import SourceFile
from junctura.engine.attaching import columns_from_file
from junctura.engine.conditions import Condition, column_key
from junctura.engine.finished import TABLE_FILE
from junctura.engine.segments import load_rows
from junctura.services import readings
from junctura.services.access import fetch
from junctura.services.site import Site
from junctura.store.files import IncomingFile
from junctura.store.tables import Column, Dataset, Reading, User, new_id

_MOST_CHOICES = 30
# What makes a row of one reading the same trace or sequence in another.
_IDENTITY = {
    "traces": ["file", "position", "first_sample", "samples"],
    "sequences": ["file", "position", "sequence"],
}


class ColumnView(BaseModel):
    id: str
    name: str
    key: str = Field(description="How a `column` parameter names it.")
    version: int
    origin: str = Field(description="The attached file, or the analysis that made it.")
    run: str | None
    numeric: bool
    choices: list[Any] = Field(description="Every value that occurs, if there are at most 30.")
    created_at: datetime


def list_all(site: Site, user: User, dataset_id: str) -> list[ColumnView]:
    """The latest version of each attached column, then every run's columns, newest first."""
    with site.database.reading() as db:
        fetch(db, user, Dataset, dataset_id)
        made = _of_datasets([dataset_id]).where(Column.run_id.is_not(None))
        return _views([*_attached(db, [dataset_id]), *reversed(db.scalars(made).all())])


def attach(
    site: Site, user: User, reading_id: str, file_name: str, incoming: IncomingFile
) -> list[ColumnView]:
    with site.database.reading() as db:
        reading = fetch(db, user, Reading, reading_id)
        kind = reading.dataset.kind
    readings.require_success(reading)
    rows = load_rows(readings.segment_folders(site, reading))
    incoming.finish()
    table = columns_from_file(SourceFile(file_name, incoming.path), kind, rows)

    folder = f"columns-{new_id()}"
    with site.files.new_output(folder) as path:
        table.with_row_index(NUMBER_COLUMN[kind]).write_parquet(path / TABLE_FILE)
    with site.database.writing() as db:
        fetch(db, user, Dataset, reading.dataset_id, lock=True)
        versions = {old.name: old.version for old in _attached(db, [reading.dataset_id])}
        columns = [
            Column(
                **described(values, reading, folder, file_name, versions.get(values.name, 0) + 1)
            )
            for values in table
        ]
        db.add_all(columns)
    return _views(columns)


def described(
    values: pl.Series, reading: Reading, folder: str, origin: str, version: int = 1
) -> dict[str, Any]:
    """The fields of a new `Column`."""
    few = not values.dtype.is_float() and values.head(5000).n_unique() <= _MOST_CHOICES
    choices = values.drop_nulls().unique().sort() if few else values.clear()
    return {
        "dataset_id": reading.dataset_id,
        "reading_id": reading.id,
        "name": values.name,
        "version": version,
        "origin": origin,
        "folder": folder,
        "numeric": values.dtype.is_numeric(),
        "choices": choices.cast(pl.String).to_list() if len(choices) <= _MOST_CHOICES else [],
    }


class RunColumns:
    """Gathers a new run's columns: every attached one, and those of other runs that it names."""

    def __init__(self, db: Session, dataset_ids: Sequence[str]) -> None:
        self.given = _attached(db, dataset_ids)
        self._made = db.scalars(_of_datasets(dataset_ids).where(Column.run_id.is_not(None))).all()
        # Without a run, `quality` is worked out afresh.
        self._need_no_run = {"quality", *(column.name for column in self.given)}

    def pinned(self, condition: Condition) -> Condition:
        """The condition, saying which run's column it means."""
        return condition.model_copy(update={"run": self._take(condition.column, condition.run)})

    def pinned_parameters(self, parameters: Parameters) -> Parameters:
        named = {field: getattr(parameters, field, None) for field in ("column", "against")}
        return parameters.model_copy(update={f: self.pinned_key(k) for f, k in named.items() if k})

    def pinned_key(self, key: str) -> str:
        """The same for a parameter, which names a run's column as `class of run ID`."""
        meant = (c for c in self._made if column_key(c.name, c.run_id) == key)
        name, run_id = next(((c.name, c.run_id) for c in meant), (key, None))
        return column_key(name, self._take(name, run_id))

    def _take(self, name: str, run_id: str | None) -> str | None:
        named = [column for column in self._made if column.name == name]
        if run_id is None and named and name not in self._need_no_run:
            run_id = _only_run(named)
        chosen = [column for column in named if column.run_id == run_id]
        if run_id is not None and not chosen:
            raise InputError(f"Run {run_id} gave these datasets no column {name!r}.")
        self.given += [column for column in chosen if column not in self.given]
        return run_id


def values_on(
    site: Site, column: Column, reading: Reading, rows: pl.DataFrame
) -> tuple[pl.Series, list[str]]:
    """The column beside the `rows` of any reading of its dataset, and notes on what it misses."""
    kind = reading.dataset.kind
    number = NUMBER_COLUMN[kind]
    stored = pl.scan_parquet(site.files.output(column.folder) / TABLE_FILE, glob=False)
    if column.label is not None:
        stored = stored.filter(dataset=column.label)
    values = stored.select(
        number=pl.col(number).cast(pl.UInt32), value=pl.selectors.by_name(column.name)
    )
    known = values.drop_nulls().collect()
    key = ["number"]
    notes = []
    if column.reading_id != reading.id:
        key = _IDENTITY[kind]
        then = load_rows(readings.segment_folders(site, column.reading)).select(key)
        known = known.join(then.with_row_index("number"), on="number").drop("number")
        if lost := known.join(rows, on=key, how="anti", nulls_equal=True).height:
            notes.append(
                f"{lost:,} values of {column.name!r} belong to {kind} that are read differently "
                "now, and were not carried over."
            )
        if new := rows.join(then, on=key, how="anti", nulls_equal=True).height:
            notes.append(f"{new:,} {kind} are newer than {column.name!r}, and have no value in it.")
    wanted = rows.select(_IDENTITY[kind]).with_row_index("number")
    beside = wanted.join(known, on=key, how="left", nulls_equal=True, maintain_order="left")
    return beside["value"], notes


def _only_run(columns: Sequence[Column]) -> str | None:
    run_ids = list(dict.fromkeys(column.run_id or "" for column in columns))
    if len(run_ids) > 1:
        name = columns[0].name
        raise InputError(
            f"The runs {', '.join(run_ids)} each made a column {name!r}. Say which: give a "
            f'condition "run": "{run_ids[-1]}", or a parameter "{column_key(name, run_ids[-1])}".'
        )
    return run_ids[0]


def _of_datasets(dataset_ids: Sequence[str]) -> sql.Select[Column]:
    return sql.select(Column).where(Column.dataset_id.in_(dataset_ids)).order_by(Column.created_at)


def _attached(db: Session, dataset_ids: Sequence[str]) -> list[Column]:
    every = db.scalars(_of_datasets(dataset_ids).where(Column.run_id.is_(None)))
    oldest_first = sorted(every, key=lambda column: column.version)
    return list({(column.dataset_id, column.name): column for column in oldest_first}.values())


def _views(columns: Sequence[Column]) -> list[ColumnView]:
    return [
        ColumnView.model_validate(vars(c) | {"run": c.run_id, "key": column_key(c.name, c.run_id)})
        for c in columns
    ]
