"""Readings of a dataset, and previews of them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from pydantic import Field
from sqlalchemy.orm import Session

from junctura.core.errors import InputError, MissingOptionError
from junctura.core.reading import ReadReport
from junctura.engine.finished import FinishedRun
from junctura.engine.segments import load_report
from junctura.services import datasets, tasks
from junctura.services.access import ConflictError, NotFoundError, Request, fetch
from junctura.services.site import Site
from junctura.store.tables import Dataset, Reading, User

_MOST_FILES_LISTED = 200


class ReadingRequest(Request):
    read: dict[str, Any] | None = Field(None, description="By default, the dataset's own options.")
    preview: bool = Field(False, description="Read only a few traces, and draw them.")


class ReadingView(tasks.TaskView):
    dataset: str
    read: dict[str, Any]
    preview: bool
    rows: int | None
    report: ReadReport | None = Field(description="Lists up to 200 files, the unread ones first.")
    notes: list[str] = Field([], description="What a preview's histograms found.")


def start(site: Site, user: User, dataset_id: str, request: ReadingRequest) -> ReadingView:
    with site.database.writing() as db:
        dataset = fetch(db, user, Dataset, dataset_id, lock=True)
        options = dataset.read
        if request.read is not None:
            options = datasets.read_options(site, user, dataset.kind, request.read)
        if options != dataset.read:
            fetch(db, user, Dataset, dataset_id, to="edit")
        reading = ensure(db, dataset, options, request.preview and dataset.kind == "traces")
        reading.user_id = reading.user_id or user.id
    if reading.state == "queued":
        site.wake_worker()
    return get(site, user, reading.id)


def ensure(db: Session, dataset: Dataset, options: Mapping[str, Any], preview: bool) -> Reading:
    """The reading of the dataset's present files, queued if need be. Lock the dataset first."""
    if dataset.revision == 0:
        raise InputError(f"The dataset {dataset.name!r} has no files yet. Upload some first.")
    identity = {"dataset_id": dataset.id, "revision": dataset.revision, "is_preview": preview}
    usable = (
        sql.select(Reading)
        .filter_by(**identity)
        .where(Reading.state.not_in(["failed", "cancelled"]), Reading.live.is_(None))
    )
    for reading in db.scalars(usable):
        if reading.options == options:
            return reading
    reading = Reading(project_id=dataset.project_id, options=options, **identity)
    db.add(reading)
    db.flush()
    return reading


def get(site: Site, user: User, reading_id: str) -> ReadingView:
    with site.database.reading() as db:
        reading = fetch(db, user, Reading, reading_id)
    report = None
    notes: list[str] = []
    if reading.state == "succeeded":
        report = load_report(segment_folders(site, reading))
        report.files = sorted(report.files, key=lambda f: f.status == "read")[:_MOST_FILES_LISTED]
        notes = _histograms(site, reading).result.summary["notes"] if reading.is_preview else []
    return ReadingView(
        **tasks.task_fields(reading),
        dataset=reading.dataset_id,
        read=reading.options,
        preview=reading.is_preview,
        rows=reading.rows,
        report=report,
        notes=notes,
    )


def preview_histograms(site: Site, user: User, reading_id: str) -> FinishedRun:
    with site.database.reading() as db:
        reading = fetch(db, user, Reading, reading_id)
    if not reading.is_preview:
        raise NotFoundError("Only a preview has figures. Run `histograms` for a whole reading.")
    require_success(reading)
    return _histograms(site, reading)


def require_success(reading: Reading) -> None:
    if reading.live is not None:
        raise ConflictError("This reading only serves the live view, and will go. Start another.")
    if reading.state == "failed":
        raise MissingOptionError(reading.error or "", reading.missing_options)
    if reading.state != "succeeded":
        raise ConflictError(f"Reading the dataset's files is {reading.state}. Try again shortly.")


def segment_folders(site: Site, reading: Reading) -> list[Path]:
    return [site.files.output(segment) for segment in reading.segments]


def _histograms(site: Site, preview: Reading) -> FinishedRun:
    return FinishedRun.load(segment_folders(site, preview)[0])
