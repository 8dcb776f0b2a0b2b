"""Deleting: first into the trash, and from there for good."""

import time
from collections.abc import Collection
from datetime import datetime
from typing import Literal

import sqlalchemy as sql
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session, selectinload

from junctura.services import erasing, tasks
from junctura.services.access import NotFoundError, fetch, in_reach, visible
from junctura.services.site import Site
from junctura.store.tables import UNFINISHED, Dataset, Reading, Run, RunInput, Task, User


class TrashItem(BaseModel):
    id: str
    kind: Literal["dataset", "run"]
    name: str
    project: str
    trashed_at: datetime
    runs: int = Field(description="The runs that went into the trash with a dataset.")


class Emptied(BaseModel):
    freed_bytes: int
    kept: list[TrashItem] = Field(description="What a run outside the trash still draws on.")


def trash_dataset(site: Site, user: User, dataset_id: str) -> None:
    """Takes along the runs that the user may edit and that have no other dataset left."""
    with site.database.writing() as db:
        dataset = fetch(db, user, Dataset, dataset_id, lock=True, to="edit")
        dataset.trashed_at = now = time.time()
        inputs = sql.select(RunInput.run_id).join(Reading).join(Dataset)
        along = visible(user, Run, "edit").where(
            Run.id.in_(inputs.where(Dataset.id == dataset.id)),
            Run.id.not_in(inputs.where(Dataset.trashed_at.is_(None))),
        )
        for run in db.scalars(along).all():
            _discard(db, run, now)
        awaited = sql.select(RunInput.reading_id).join(Run).where(Run.state.in_(UNFINISHED))
        awaited_ids = set(db.scalars(awaited))
        for reading in db.scalars(sql.select(Reading).filter_by(dataset_id=dataset.id)).all():
            _discard(db, reading, now, cancel=reading.id not in awaited_ids)


def trash_run(site: Site, user: User, run_id: str) -> None:
    with site.database.writing() as db:
        _discard(db, fetch(db, user, Run, run_id, to="edit"), time.time())


def list_all(site: Site, user: User) -> list[TrashItem]:
    with site.database.reading() as db:
        return [_item(*entry) for entry in _contents(db, user).values()]


def restore(site: Site, user: User, item_id: str) -> None:
    with site.database.writing() as db:
        [(row, along)] = _chosen(db, user, item_id)
        readings = db.scalars(sql.select(Reading).filter_by(dataset_id=row.id)).all()
        for each in (row, *along, *readings):
            each.trashed_at = None


def empty(site: Site, user: User, item_id: str | None = None) -> Emptied:
    """Deletes one item for good, or all that the user may edit."""
    with site.database.reading() as db:
        chosen = _chosen(db, user, item_id)
    datasets = {row.id for row, _ in chosen if isinstance(row, Dataset)}
    runs = {run.id for row, along in chosen for run in (row, *along) if isinstance(run, Run)}
    if item_id in datasets:
        with site.database.reading() as db:
            runs |= _trashed_runs_on(db, user, datasets)
    freed_bytes = erasing.erase(site, datasets, runs)
    asked = {row.id for row, _ in chosen}
    return Emptied(freed_bytes=freed_bytes, kept=[i for i in list_all(site, user) if i.id in asked])


_Entry = tuple[Dataset | Run, list[Run]]


def _discard(db: Session, task: Task, now: float, cancel: bool = True) -> None:
    if cancel and task.state in UNFINISHED:
        tasks.cancel(db, task.id)
    task.trashed_at = now


def _trashed_runs(user: User) -> sql.Select[Run]:
    return sql.select(Run).where(in_reach(user, Run, "edit"), Run.trashed_at.is_not(None))


def _trashed_runs_on(db: Session, user: User, datasets: Collection[str]) -> set[str]:
    on_them = sql.select(RunInput.run_id).join(Reading).where(Reading.dataset_id.in_(datasets))
    return {run.id for run in db.scalars(_trashed_runs(user).where(Run.id.in_(on_them)))}


def _contents(db: Session, user: User) -> dict[str, _Entry]:
    """Newest first. A run that went with a dataset has that dataset's time, and is part of it."""
    datasets = sql.select(Dataset).where(in_reach(user, Dataset, "edit"))
    entries: dict[str, _Entry] = {
        row.id: (row, []) for row in db.scalars(datasets.where(Dataset.trashed_at.is_not(None)))
    }
    for run in db.scalars(_trashed_runs(user).options(selectinload(Run.inputs))):
        inputs = (entries.get(given.reading.dataset_id) for given in run.inputs)
        if taker := next((e for e in inputs if e and e[0].trashed_at == run.trashed_at), None):
            taker[1].append(run)
        else:
            entries[run.id] = (run, [])
    return dict(sorted(entries.items(), key=lambda entry: -(entry[1][0].trashed_at or 0)))


def _chosen(db: Session, user: User, item_id: str | None) -> list[_Entry]:
    contents = _contents(db, user)
    if item_id is None:
        return list(contents.values())
    if item_id not in contents:
        raise NotFoundError(f"The trash holds no {item_id[:40]!r}.")
    return [contents[item_id]]


def _item(row: Dataset | Run, along: list[Run]) -> TrashItem:
    if isinstance(row, Dataset):
        kind, name = "dataset", row.name
    else:
        inputs = ", ".join(given.label for given in row.inputs)
        kind, name = "run", f"{row.analysis} of {inputs}" if inputs else row.analysis
    fields = {"id": row.id, "kind": kind, "name": name, "project": row.project_id}
    return TrashItem.model_validate(fields | {"trashed_at": row.trashed_at, "runs": len(along)})
