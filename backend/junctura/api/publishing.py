"""What a run gives to a paper."""

from collections.abc import Iterator

import polars as pl
from fastapi import APIRouter
from fastapi.responses import HTMLResponse, StreamingResponse

from junctura.api.dependencies import CurrentSite, CurrentUser
from junctura.reporting.methods import Methods
from junctura.reporting.report import render_report
from junctura.services.runs import results as publishing
from junctura.services.runs import submission as runs
from junctura.tables.cells import escape_formulas

router = APIRouter(prefix="/runs", tags=["Publishing"])

_CSV_BATCH_ROWS = 100_000


@router.get("/{id}/table.csv", response_class=StreamingResponse)
def get_table(id: str, site: CurrentSite, user: CurrentUser) -> StreamingResponse:
    """The whole table."""
    table = runs.open_result(site, user, id).result.table
    return StreamingResponse(
        _csv_batches(table), media_type="text/csv", headers=_save_as(f"table-{id}.csv")
    )


@router.get("/{id}/report.html", response_class=HTMLResponse)
def get_report(id: str, site: CurrentSite, user: CurrentUser) -> HTMLResponse:
    """The summary, figures and methods as one file that needs no network."""
    report = render_report(runs.open_result(site, user, id), publishing.methods(site, user, id))
    return HTMLResponse(report, headers=_save_as(f"report-{id}.html"))


@router.get("/{id}/methods")
def get_methods(id: str, site: CurrentSite, user: CurrentUser) -> Methods:
    """A methods paragraph for it and each run that it draws on, and the papers to cite."""
    return publishing.methods(site, user, id)


@router.get("/{id}/bundle.zip", response_class=StreamingResponse)
def get_bundle(id: str, site: CurrentSite, user: CurrentUser) -> StreamingResponse:
    """The run with all its inputs, for `junctura repeat`."""
    chunks = publishing.bundle(site, user, id)
    return StreamingResponse(
        chunks, media_type="application/zip", headers=_save_as(f"bundle-{id}.zip")
    )


def _csv_batches(table: pl.DataFrame) -> Iterator[str]:
    for start in range(0, max(table.height, 1), _CSV_BATCH_ROWS):
        batch = escape_formulas(table.slice(start, _CSV_BATCH_ROWS))
        yield batch.write_csv(include_header=start == 0)


def _save_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
