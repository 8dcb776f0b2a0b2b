"""A run's table, a page at a time."""

from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel, Field

from junctura.core.errors import InputError
from junctura.engine.results import TABLE_FILE
from junctura.reporting import presentation
from junctura.services.access import fetch
from junctura.services.caching import cached
from junctura.services.runs import submission as runs
from junctura.services.site import Site
from junctura.store.tables import Run, User

_ROWS_COMPARED = 2_000


class TablePage(BaseModel):
    total: int
    columns: list[str]
    titles: list[str] = Field(description="The columns' names for display, with their units.")
    constant: list[str] = Field(description="The columns that do not vary in the first 2,000 rows.")
    rows: list[list[Any]]
    text: list[list[str]] = Field(description="The same rows, rounded for display.")


def table_page(
    site: Site, user: User, run_id: str, offset: int, limit: int, sort: str | None, descending: bool
) -> TablePage:
    with site.database.reading() as db:
        folder = fetch(db, user, Run, run_id).folder
    if folder and sort is None:
        return _stored_page(site.files.output(folder) / TABLE_FILE, offset, limit)
    whole = runs.open_result(site, user, run_id).result.table
    if sort not in whole.columns:
        raise InputError(f"Sort by one of: {', '.join(whole.columns)}.")
    order = whole[sort].arg_sort(descending=descending, nulls_last=True)
    return _make_page(whole.lazy(), whole[order.slice(offset, limit)])


@cached()
def _stored_page(file: Path, offset: int, limit: int) -> TablePage:
    """Only the rows shown are read, so that a million open as quickly as a few."""
    table = pl.scan_parquet(file, glob=False)
    return _make_page(table, table.slice(offset, limit).collect())


def _make_page(table: pl.LazyFrame, rows: pl.DataFrame) -> TablePage:
    first = table.head(_ROWS_COMPARED).collect()
    return TablePage(
        total=table.select(pl.len()).collect().item(),
        columns=rows.columns,
        titles=list(map(presentation.format_key, rows.columns)),
        constant=[column.name for column in first if column.n_unique() == 1],
        rows=[list(row) for row in rows.iter_rows()],
        text=presentation.format_cells(rows),
    )
