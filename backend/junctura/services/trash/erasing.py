"""Deleting what is in the trash for good, with the stored files that nothing else names."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import sqlalchemy as sql
from sqlalchemy.orm import Session

from junctura.services import caching
from junctura.services.datasets import files
from junctura.services.scheduling import tasks
from junctura.services.site import Site
from junctura.services.trash import freeing
from junctura.store.holdings import referenced_outputs, referenced_uploads
from junctura.store.tables import Dataset, File, Reading, Run, Task
from junctura.store.tables.accounts import run_sources
from junctura.store.tables.datasets import ERASED

_WAIT_FOR_JOBS_S = 3
_ENDED_WITHOUT_RESULT = Run.state.in_(["failed", "cancelled"]) & Run.folder.is_(None)


@dataclass(frozen=True)
class _Item:
    """One item of the trash, which is erased whole or not at all."""

    row: Dataset | File | Run
    # The runs that went into the trash with a dataset.
    along: list[Run]
    # The ids of the readings that hold its traces, and of the runs that are erased with it.
    readings: set[str]
    runs: set[str]

    @classmethod
    def of(cls, db: Session, row: Dataset | File | Run, along: list[Run]) -> Self:
        readings: set[str] = set()
        if isinstance(row, File):
            readings = files.readings_containing(db, row)
        elif isinstance(row, Dataset):
            readings = set(db.scalars(sql.select(Reading.id).filter_by(dataset_id=row.id)))
        runs = {run.id for run in (row, *along) if isinstance(run, Run)}
        unneeded = sql.select(Run.id).where(Run.is_overview | _ENDED_WITHOUT_RESULT)
        runs |= set(db.scalars(unneeded.where(Run.id.in_(_dependent_runs(readings | runs)))))
        return cls(row, along, readings, runs)

    @property
    def id(self) -> str:
        return str(self.row.trash_id) if isinstance(self.row, File) else self.row.id

    @property
    def tasks(self) -> set[str]:
        return self.readings | self.runs

    def holders(self, db: Session) -> set[str]:
        """The other runs that draw on it, however indirectly."""
        return set(db.scalars(_dependent_runs(self.tasks))) - self.runs


def _dependent_runs(task_ids: set[str]) -> sql.Select[str]:
    return sql.select(run_sources.c.run_id).where(run_sources.c.source_id.in_(task_ids))


def _erasable(db: Session, items: Sequence[_Item]) -> list[_Item]:
    """Those that no run holds, other than the runs that are erased too."""
    holders = {item.id: item.holders(db) for item in items}
    while True:
        going = {run for item in items for run in item.runs}
        free = [item for item in items if holders[item.id] <= going]
        if len(free) == len(items):
            return free
        items = free


def _erase_chosen(site: Site, choose: Callable[[Session], list[_Item]]) -> int:
    """Spares what a run holds, or a job still has open. Gives the bytes freed."""
    _stop_jobs(site, choose)
    # An upload of the same bytes must not count on a file that is about to go. Restoring waits too.
    with site.files.sharing():
        with site.database.writing() as db:
            uploads, outputs = referenced_uploads(db), referenced_outputs(db)
            _lock(db, choose(db))
            db.expire_all()
            gone = _erasable(db, [item for item in choose(db) if not _is_busy(db, item)])
            datasets = {item.id for item in gone if isinstance(item.row, Dataset)}
            _delete(db, gone, datasets)
            # Never all unnamed files: those may belong to a job, or to another database.
            uploads -= referenced_uploads(db)
            outputs -= referenced_outputs(db)
        freed_bytes = sum(_unlink(site.files.upload(blob)) for blob in uploads)
    freed_bytes += sum(_unlink(path) for each in datasets for path in site.files.all_pieces(each))
    # A file that is mapped into memory keeps its room on the disk.
    caching.clear()
    for folder in outputs:
        stored = site.files.output(folder).rglob("*")
        freed_bytes += sum(file.stat().st_size for file in stored if file.is_file())
        site.files.discard_output(folder)
    return freed_bytes


def _unlink(path: Path) -> int:
    with suppress(FileNotFoundError):
        size_bytes = path.stat().st_size
        path.unlink()
        return size_bytes
    return 0


def _stop_jobs(site: Site, choose: Callable[[Session], list[_Item]]) -> None:
    with site.database.writing() as db:
        _lock(db, choose(db))
        items = _erasable(db, choose(db))
        busy = sql.select(Task.id).where(Task.id.in_(_task_ids(items)), freeing.IS_BUSY)
        for task_id in db.scalars(busy).all():
            tasks.cancel(db, task_id)
    deadline = time.monotonic() + _WAIT_FOR_JOBS_S
    while time.monotonic() < deadline:
        with site.database.reading() as db:
            if not any(_is_busy(db, item) for item in items):
                return
        time.sleep(0.1)


def _task_ids(items: Sequence[_Item]) -> set[str]:
    return {task for item in items for task in item.tasks}


def _is_busy(db: Session, item: _Item) -> bool:
    busy = sql.select(Task.id).where(Task.id.in_(item.tasks), freeing.IS_BUSY)
    return db.scalar(busy.limit(1)) is not None


def _lock(db: Session, items: Sequence[_Item]) -> None:
    """So that no new run can come to draw on them."""
    rows = [item.row for item in items]
    datasets = {row.dataset_id if isinstance(row, File) else row.id for row in rows}
    for table, ids in ((Dataset, datasets), (Task, _task_ids(items))):
        db.execute(
            sql.select(table.id).where(table.id.in_(ids)).order_by(table.id).with_for_update()
        )


def _delete(db: Session, items: Sequence[_Item], datasets: set[str]) -> None:
    readings = {each for item in items if item.id in datasets for each in item.readings}
    freeing.delete_rows(db, readings | {run for item in items for run in item.runs}, datasets)
    for item in items:
        if isinstance(item.row, File):
            _erase_file(db, item.row, item.readings)


def _erase_file(db: Session, removal: File, readings: set[str]) -> None:
    """Its rows stay, which tells a watcher not to send it again."""
    for version in files.versions_up_to(db, removal):
        version.blob = ERASED
    db.flush()
    # What has to stay for now, the workers free later.
    unused = sql.select(Reading.id).where(Reading.id.in_(readings), freeing.IS_UNREFERENCED)
    freeing.delete_readings(db, removal.dataset_id, db.scalars(unused).all())
