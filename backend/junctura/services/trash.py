"""The trash: moving datasets, files and runs into it, restoring them, and erasing them for good."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

import sqlalchemy as sql
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session, defer, selectinload

from junctura.services import caching
from junctura.services.access import (
    NotFoundError,
    Request,
    fetch,
    is_accessible,
    is_responsible_for_run,
    is_valid_id,
    responsible_member,
    select_visible,
)
from junctura.services.datasets import cleanup, files
from junctura.services.runs import submission
from junctura.services.scheduling import tasks
from junctura.services.site import Site
from junctura.store import tables
from junctura.store.tables import Dataset, File, Project, Reading, Run, RunInput, Task, User

_WAIT_FOR_JOBS_S = 3
_ENDED_WITHOUT_RESULT = Run.state.in_(["failed", "cancelled"]) & Run.folder.is_(None)


class Holder(BaseModel):
    member: str = Field(description="Who can let go of it, by deleting their runs for good.")
    runs: int
    visible_runs: list[str] = Field(description="Those of them that you may open.")


class TrashItem(BaseModel):
    id: str
    kind: Literal["dataset", "file", "run"]
    name: str
    dataset: str | None = Field(description="The one that a file was removed from.")
    project: str
    project_name: str
    trashed_at: datetime
    trashed_by: str | None = Field(description="Null if it is not known.")
    is_yours: bool = Field(description="Whether you put it there.")
    runs: int = Field(description="The runs, overviews included, that are deleted with it.")
    needed_by: list[str] = Field(description="Other items of this list that have to go with it.")
    held_by: list[Holder] = Field(description="Whose runs keep it from being deleted for good.")


class Erasure(Request):
    items: list[str] = Field(max_length=10_000, description="Ids from the list of the trash.")


class Emptied(BaseModel):
    freed_bytes: int
    kept: list[TrashItem] = Field(description="What another run still draws on.")


class StrandedRun(BaseModel):
    id: str
    name: str
    project_name: str
    created_at: datetime


def trash_dataset(site: Site, user: User, dataset_id: str) -> None:
    """Takes along the runs that the user may edit and that have no other dataset left."""
    with site.database.writing() as db:
        dataset = fetch(db, user, Dataset, dataset_id, lock=True, to="edit")
        dataset.trashed_at = now = time.time()
        dataset.trashed_by = user.id
        inputs = sql.select(RunInput.run_id).join(Reading).join(Dataset)
        along = select_visible(user, Run, "edit").where(
            Run.id.in_(inputs.where(Dataset.id == dataset.id)),
            Run.id.not_in(inputs.where(Dataset.trashed_at.is_(None))),
        )
        for run in db.scalars(along).all():
            tasks.cancel(db, run.id)
            run.trashed_at, run.trashed_by = now, user.id
        for reading in db.scalars(sql.select(Reading).filter_by(dataset_id=dataset.id)).all():
            tasks.cancel_unless_awaited(db, reading)
            reading.trashed_at = now


def trash_run(site: Site, user: User, run_id: str) -> None:
    with site.database.writing() as db:
        stranded = is_valid_id(run_id) and db.scalar(_stranded(user).where(Run.id == run_id))
        run = stranded or fetch(db, user, Run, run_id, to="edit")
        submission.stop(db, run)
        run.trashed_at, run.trashed_by = time.time(), user.id


def list_all(site: Site, user: User) -> list[TrashItem]:
    with site.database.reading() as db:
        contents = _contents(db, user)
        item_of_run = {run: item.id for item in contents for run in _listed_runs(item)}
        return [_view(db, user, item, item_of_run) for item in contents]


def list_stranded(site: Site, user: User) -> list[StrandedRun]:
    with site.database.reading() as db:
        return [
            StrandedRun(
                id=run.id,
                name=_run_name(db, user, run),
                project_name=db.get_one(Project, run.project_id).name,
                created_at=run.created_at,
            )
            for run in db.scalars(_stranded(user).order_by(Run.created_at.desc())).all()
        ]


def restore(site: Site, user: User, item_id: str) -> None:
    with site.files.lock_uploads(), site.database.writing() as db:
        item = _find(_contents(db, user), item_id)
        if isinstance(item.row, File):
            return files.restore(db, user, item.row)
        readings = db.scalars(sql.select(Reading).filter_by(dataset_id=item.id)).all()
        for each in (item.row, *item.own_runs, *readings):
            each.trashed_at = each.trashed_by = None


def erase(site: Site, user: User, item_ids: Collection[str]) -> Emptied:
    """Exactly these, as far as they are still in the trash."""
    return _erase(
        site, user, item_ids, lambda db: [i for i in _contents(db, user) if i.id in item_ids]
    )


def erase_one(site: Site, user: User, item_id: str) -> Emptied:
    """With the runs that draw on it and that the user has trashed; or else nothing at all."""

    def choose(db: Session) -> list[_Item]:
        item = _find(contents := _contents(db, user), item_id)
        holders = item.holders(db)
        own = [each for each in contents if each.id in holders and each.row.trashed_by == user.id]
        return [item, *own] if holders == {each.id for each in own} else []

    return _erase(site, user, [item_id], choose)


def empty(site: Site, user: User) -> Emptied:
    """All that the user has put there."""
    with site.database.reading() as db:
        own = {item.id for item in _contents(db, user) if item.row.trashed_by == user.id}
    return erase(site, user, own)


@dataclass(frozen=True)
class _Item:
    """One item of the trash, which is erased whole or not at all."""

    row: Dataset | File | Run
    # The runs that went into the trash with a dataset.
    own_runs: list[Run]
    # The ids of the readings that hold its traces, and of the runs that are erased with it.
    readings: set[str]
    runs: set[str]

    @classmethod
    def of(cls, db: Session, row: Dataset | File | Run, own_runs: list[Run]) -> Self:
        readings: set[str] = set()
        if isinstance(row, File):
            readings = files.readings_containing(db, row)
        elif isinstance(row, Dataset):
            readings = set(db.scalars(sql.select(Reading.id).filter_by(dataset_id=row.id)))
        runs = {run.id for run in (row, *own_runs) if isinstance(run, Run)}
        unneeded = sql.select(Run.id).where(Run.is_overview | _ENDED_WITHOUT_RESULT)
        runs |= set(db.scalars(unneeded.where(Run.id.in_(_dependent_runs(readings | runs)))))
        return cls(row, own_runs, readings, runs)

    @property
    def id(self) -> str:
        return str(self.row.trash_id) if isinstance(self.row, File) else self.row.id

    @property
    def tasks(self) -> set[str]:
        return self.readings | self.runs

    def holders(self, db: Session) -> set[str]:
        """The other runs that draw on it, however indirectly."""
        return set(db.scalars(_dependent_runs(self.tasks))) - self.runs


# Asked again under the locks, since the trash may have changed.
_Choose = Callable[[Session], list[_Item]]


def _dependent_runs(task_ids: set[str]) -> sql.Select[str]:
    return sql.select(tables.run_sources.c.run_id).where(
        tables.run_sources.c.source_id.in_(task_ids)
    )


def _erasable(db: Session, items: Sequence[_Item]) -> list[_Item]:
    """Those that no run holds, other than the runs that are erased too."""
    holders = {item.id: item.holders(db) for item in items}
    while True:
        erased_runs = {run for item in items for run in item.runs}
        free = [item for item in items if holders[item.id] <= erased_runs]
        if len(free) == len(items):
            return free
        items = free


def _erase(site: Site, user: User, asked: Collection[str], choose: _Choose) -> Emptied:
    """Skips what another run depends on, or a job still has open."""
    _stop_jobs(site, choose)
    # An upload of the same bytes must not count on a file that is about to go. Restoring waits too.
    with site.files.lock_uploads():
        with site.database.writing() as db:
            uploads, outputs = tables.referenced_uploads(db), tables.referenced_outputs(db)
            _lock(db, choose(db))
            db.expire_all()
            erased = _erasable(db, [item for item in choose(db) if not _busy_tasks(db, [item])])
            datasets = {item.id for item in erased if isinstance(item.row, Dataset)}
            _delete(db, erased, datasets)
            # Never all unreferenced files: those may belong to a job, or to another database.
            uploads -= tables.referenced_uploads(db)
            outputs -= tables.referenced_outputs(db)
        freed_bytes = sum(_unlink(site.files.upload(blob)) for blob in uploads)
    freed_bytes += sum(_unlink(path) for each in datasets for path in site.files.all_pieces(each))
    # A file that is mapped into memory keeps its room on the disk.
    caching.clear()
    for folder in outputs:
        stored = site.files.output(folder).rglob("*")
        freed_bytes += sum(file.stat().st_size for file in stored if file.is_file())
        site.files.discard_output(folder)
    return Emptied(freed_bytes=freed_bytes, kept=[i for i in list_all(site, user) if i.id in asked])


def _unlink(path: Path) -> int:
    with suppress(FileNotFoundError):
        size_bytes = path.stat().st_size
        path.unlink()
        return size_bytes
    return 0


def _stop_jobs(site: Site, choose: _Choose) -> None:
    with site.database.writing() as db:
        _lock(db, choose(db))
        items = _erasable(db, choose(db))
        for task_id in _busy_tasks(db, items):
            tasks.cancel(db, task_id)
    deadline = time.monotonic() + _WAIT_FOR_JOBS_S
    while time.monotonic() < deadline:
        with site.database.reading() as db:
            if not _busy_tasks(db, items):
                return
        time.sleep(0.1)


def _task_ids(items: Sequence[_Item]) -> set[str]:
    return {task for item in items for task in item.tasks}


def _busy_tasks(db: Session, items: Sequence[_Item]) -> Sequence[str]:
    busy = sql.select(Task.id).where(Task.id.in_(_task_ids(items)), cleanup.IS_BUSY)
    return db.scalars(busy).all()


def _lock(db: Session, items: Sequence[_Item]) -> None:
    """So that no new run can come to draw on them."""
    rows = [item.row for item in items]
    datasets = {row.dataset_id if isinstance(row, File) else row.id for row in rows}
    for table, ids in ((Dataset, datasets), (Task, _task_ids(items))):
        in_order = sql.select(table.id).where(table.id.in_(ids)).order_by(table.id)
        db.execute(in_order.with_for_update())


def _delete(db: Session, items: Sequence[_Item], datasets: set[str]) -> None:
    readings = {each for item in items if item.id in datasets for each in item.readings}
    cleanup.delete_rows(db, readings | {run for item in items for run in item.runs}, datasets)
    for item in items:
        if isinstance(item.row, File):
            _erase_file(db, item.row, item.readings)


def _erase_file(db: Session, removal: File, readings: set[str]) -> None:
    """Its rows stay, which tells a watcher not to send it again."""
    for version in files.versions_up_to(db, removal):
        version.blob = tables.ERASED
    db.flush()
    # What has to stay for now, the workers free later.
    unused = sql.select(Reading.id).where(Reading.id.in_(readings), cleanup.IS_UNREFERENCED)
    cleanup.delete_readings(db, removal.dataset_id, db.scalars(unused).all())


def _stranded(user: User) -> sql.Select[Run]:
    """The user's runs that draw on something no longer shared with them."""
    return sql.select(Run).where(
        is_responsible_for_run(user), ~is_accessible(user, Run), Run.trashed_at.is_(None)
    )


def _contents(db: Session, user: User) -> list[_Item]:
    """Newest first. A run that went with a dataset has that dataset's time, and is part of it."""
    editable = sql.select(Dataset).where(is_accessible(user, Dataset, "edit"))
    datasets = {row.id: row for row in db.scalars(editable.where(Dataset.trashed_at.is_not(None)))}
    # Those of a trashed dataset are part of it.
    in_use = editable.where(Dataset.trashed_at.is_(None)).with_only_columns(Dataset.id)
    removals = sql.select(File).where(files.IS_REMOVED, File.blob != tables.ERASED)
    rows: list[Dataset | File | Run] = [
        *datasets.values(),
        *db.scalars(removals.where(File.dataset_id.in_(in_use))),
    ]
    own_runs = defaultdict(list)
    trashed_runs = (
        sql.select(Run)
        .where(
            Run.trashed_at.is_not(None),
            is_accessible(user, Run, "edit") | is_responsible_for_run(user),
        )
        .options(selectinload(Run.inputs), defer(Run.summary))
    )
    for run in db.scalars(trashed_runs):
        inputs = (datasets.get(run_input.reading.dataset_id) for run_input in run.inputs)
        if parent := next((d for d in inputs if d and d.trashed_at == run.trashed_at), None):
            own_runs[parent].append(run)
        else:
            rows.append(run)
    rows.sort(key=lambda row: -(row.trashed_at or 0))
    return [_Item.of(db, row, own_runs[row] if isinstance(row, Dataset) else []) for row in rows]


def _find(contents: list[_Item], item_id: str) -> _Item:
    if item := next((item for item in contents if item.id == item_id), None):
        return item
    raise NotFoundError(f"The trash holds no {item_id[:40]!r}.")


def _listed_runs(item: _Item) -> list[str]:
    return [run.id for run in (item.row, *item.own_runs) if isinstance(run, Run)]


def _view(db: Session, user: User, item: _Item, item_of_run: dict[str, str]) -> TrashItem:
    row, holders = item.row, item.holders(db)
    container = db.get_one(Dataset, row.dataset_id) if isinstance(row, File) else row
    if isinstance(container, Run):
        kind, name = "run", _run_name(db, user, container)
    elif isinstance(row, File):
        kind, name = "file", f"{row.path} of {container.name}"
    else:
        kind, name = "dataset", container.name
    return TrashItem(
        id=item.id,
        kind=kind,
        name=name,
        dataset=container.id if isinstance(row, File) else None,
        project=container.project_id,
        project_name=db.get_one(Project, container.project_id).name,
        trashed_at=row.trashed_at,
        trashed_by=db.get_one(User, row.trashed_by).name if row.trashed_by else None,
        is_yours=row.trashed_by == user.id,
        runs=len(item.runs - {item.id}),
        needed_by=sorted({item_of_run[run] for run in holders if run in item_of_run}),
        held_by=_holders(db, user, holders - set(item_of_run)),
    )


def _run_name(db: Session, user: User, run: Run) -> str:
    if db.scalar(sql.select(Run.id).where(Run.id == run.id, is_accessible(user, Run))) is None:
        return f"{run.analysis} of data that is not shared with you"
    inputs = ", ".join(run_input.label for run_input in run.inputs)
    return f"{run.analysis} of {inputs}" if inputs else run.analysis


def _holders(db: Session, user: User, run_ids: set[str]) -> list[Holder]:
    if not run_ids:
        return []
    held = Run.id.in_(run_ids)
    shown = set(db.scalars(select_visible(user, Run).with_only_columns(Run.id).where(held)))
    by_member = defaultdict(set)
    for run_id, member_id in db.execute(sql.select(Run.id, responsible_member()).where(held)).all():
        by_member[db.get_one(User, member_id).name].add(run_id)
    return [
        Holder(member=name, runs=len(own), visible_runs=sorted(own & shown))
        for name, own in sorted(by_member.items())
    ]
