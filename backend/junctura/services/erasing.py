"""Deleting trashed datasets and runs for good, with the files that nothing else names."""

import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sql
from sqlalchemy.orm import Session

from junctura.services import browsing
from junctura.services.site import Site
from junctura.store.holdings import named_outputs, named_uploads
from junctura.store.tables import UNFINISHED, Base, Dataset, Reading, Task
from junctura.store.tables.accounts import run_sources

_WAIT_FOR_JOBS_S = 3


def erase(site: Site, datasets: Collection[str], runs: Collection[str]) -> int:
    """Spares whatever another run draws on, or a job still has open. Gives the bytes freed."""
    _let_jobs_stop(site, datasets, runs)
    # An upload of the same bytes must not count on a file that is about to go.
    with site.files.sharing():
        with site.database.writing() as db:
            uploads, outputs = named_uploads(db), named_outputs(db)
            gone, tasks = _unused(db, datasets, runs)
            _delete_rows(db, gone, tasks)
            # Never all unnamed files: those may belong to a job, or to another database.
            uploads -= named_uploads(db)
            outputs -= named_outputs(db)
        freed_bytes = sum(_unlink(site.files.upload(blob)) for blob in uploads)
    freed_bytes += sum(_unlink(path) for each in gone for path in site.files.all_pieces(each))
    # A file that is mapped into memory keeps its room on the disk.
    browsing.close_all()
    for folder in outputs:
        files = site.files.output(folder).rglob("*")
        freed_bytes += sum(file.stat().st_size for file in files if file.is_file())
        site.files.discard_output(folder)
    return freed_bytes


def _unlink(path: Path) -> int:
    with suppress(FileNotFoundError):
        size_bytes = path.stat().st_size
        path.unlink()
        return size_bytes
    return 0


def _let_jobs_stop(site: Site, datasets: Collection[str], runs: Collection[str]) -> None:
    readings = sql.select(Reading.id).where(Reading.dataset_id.in_(datasets))
    theirs = sql.select(Task.id).where(Task.id.in_(runs) | Task.id.in_(readings))
    deadline = time.monotonic() + _WAIT_FOR_JOBS_S
    while time.monotonic() < deadline:
        with site.database.reading() as db:
            if not db.scalar(theirs.where(Task.lease_until.is_not(None))):
                return
        time.sleep(0.1)


def _unused(
    db: Session, datasets: Collection[str], runs: Collection[str]
) -> tuple[set[str], set[str]]:
    """Of those still in the trash, the datasets and the tasks that can go."""
    trashed = sql.select(Dataset.id).where(
        Dataset.id.in_(datasets), Dataset.trashed_at.is_not(None)
    )
    going = set(db.scalars(trashed.with_for_update()))
    readings = sql.select(Reading.id, Reading.dataset_id).where(Reading.dataset_id.in_(going))
    owners = {reading: dataset for reading, dataset in db.execute(readings)}  # noqa: C416
    idle = sql.select(Task.id).where(Task.state.not_in(UNFINISHED), Task.lease_until.is_(None))
    idle = idle.where(Task.id.in_(runs) & Task.trashed_at.is_not(None) | Task.id.in_(owners))
    tasks = set(db.scalars(idle.with_for_update()))
    # A run's sources include its sources' own, so one pass finds all that is needed.
    uses = db.execute(run_sources.select().where(run_sources.c.source_id.in_(tasks))).all()
    tasks -= {source for run, source in uses if run not in tasks}
    going -= {dataset for reading, dataset in owners.items() if reading not in tasks}
    return going, {task for task in tasks if task not in owners or owners[task] in going}


def _delete_rows(db: Session, datasets: set[str], tasks: set[str]) -> None:
    """With every row that is part of them, children first."""
    for table in reversed(Base.metadata.sorted_tables):
        keys = {"dataset_id": datasets, "run_id": tasks}
        if table.name in ("datasets", "tasks", "readings", "runs"):
            keys = {"id": datasets if table.name == "datasets" else tasks}
        if parts := [table.c[name].in_(ids) for name, ids in keys.items() if name in table.c]:
            db.execute(table.delete().where(sql.or_(*parts)))
