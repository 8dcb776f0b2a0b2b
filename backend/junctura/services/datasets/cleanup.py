"""Freeing the readings that nothing uses, with their overviews. They can be read again."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import sqlalchemy as sql
from filelock import Timeout
from sqlalchemy.orm import Session, aliased

from junctura.services.site import Site
from junctura.store import tables
from junctura.store.database import NOW_S
from junctura.store.tables import Base, Column, Dataset, Label, Reading, Run, RunInput, Task

# Time for whoever waits for a reading to fetch it.
GRACE_S = 15
# Previews and failures take next to no room.
_SMALL_KEPT_S = 3600
# A page or a notebook may still be open on the earlier readings that were used last.
_RECENT_KEPT = 2
_RECENT_KEPT_S = 24 * 3600

IS_BUSY = Task.state.in_(tables.UNFINISHED) | Task.lease_until.is_not(None)
_DISPOSABLE_OVERVIEWS = (
    sql.select(Run.id)
    .where(Run.is_overview, Run.trashed_at.is_(None), ~IS_BUSY, Run.finished_at < NOW_S - GRACE_S)
    .correlate(None)
)
# The live view frees its own. A column's or label's reading says which traces it belongs to.
# A run that draws on an overview has that one's reading among its sources too.
IS_UNREFERENCED = sql.and_(
    Reading.live.is_(None),
    Reading.id.not_in(
        sql.select(tables.run_sources.c.source_id).where(
            tables.run_sources.c.run_id.not_in(_DISPOSABLE_OVERVIEWS)
        )
    ),
    Reading.id.not_in(
        sql.select(Column.reading_id).where(
            Column.run_id.is_(None) | Column.run_id.not_in(_DISPOSABLE_OVERVIEWS)
        )
    ),
    Reading.id.not_in(sql.select(Label.reading_id).where(Label.reading_id.is_not(None))),
)


def free_unused_readings(site: Site) -> None:
    with site.database.reading() as db:
        candidates = db.scalars(_CANDIDATES.with_only_columns(Reading.dataset_id).distinct()).all()
        due = [dataset_id for dataset_id in candidates if _unused_readings(db, dataset_id)]
    for dataset_id in due:
        with suppress(Timeout), site.files.lock_outputs(timeout_s=0):
            with site.database.writing() as db:
                # Whatever starts a reading, or refers to one, holds this lock too.
                db.get(Dataset, dataset_id, with_for_update={"key_share": True})
                folders = delete_readings(db, dataset_id, _unused_readings(db, dataset_id))
            for folder in folders:
                site.files.discard_output(folder)


def delete_readings(db: Session, dataset_id: str, reading_ids: Collection[str]) -> set[str]:
    """With their overviews. Lock the dataset first; discard the folders given after the commit.

    While the dataset is being read, none is deleted: that reading may be building on any of them.
    """
    if not reading_ids or _is_being_read(db, dataset_id):
        return set()
    all_overviews = sql.select(Run.id, Run.folder).join(RunInput).where(Run.is_overview)
    overviews = db.execute(all_overviews.where(RunInput.reading_id.in_(reading_ids))).all()
    folders = _folders(db, dataset_id) | {run.folder for run in overviews if run.folder}
    delete_rows(db, {*reading_ids, *(run.id for run in overviews)})
    return folders - _folders(db, dataset_id)


def delete_rows(db: Session, task_ids: Collection[str], dataset_ids: Collection[str] = ()) -> None:
    """With every row that is part of them, children first."""
    for table in reversed(Base.metadata.sorted_tables):
        keys = {"dataset_id": dataset_ids, "run_id": task_ids}
        if table.name in ("datasets", "tasks", "readings", "runs"):
            keys = {"id": dataset_ids if table.name == "datasets" else task_ids}
        named = {name: ids for name, ids in keys.items() if ids and name in table.c}
        if parts := [table.c[name].in_(ids) for name, ids in named.items()]:
            db.execute(table.delete().where(sql.or_(*parts)))


def _is_being_read(db: Session, dataset_id: str) -> bool:
    busy = sql.select(Reading.id).filter_by(dataset_id=dataset_id).where(IS_BUSY)
    return db.scalar(busy.limit(1)) is not None


def _folders(db: Session, dataset_id: str) -> set[str]:
    """Readings share them, but only within a dataset."""
    own = sql.select(Reading.folder, Reading.segments).where(Reading.dataset_id == dataset_id)
    return {each for folder, segments in db.execute(own) for each in (folder, *segments) if each}


def _unused_readings(db: Session, dataset_id: str) -> set[str]:
    candidates = db.scalars(_CANDIDATES.where(Reading.dataset_id == dataset_id)).all()
    complete = db.scalars(
        sql.select(Reading).filter_by(dataset_id=dataset_id).where(_IS_COMPLETE)
    ).all()
    superseded = {reading.id for reading in candidates if reading.changed_since}
    return superseded - _readings_to_keep(complete, superseded, db.scalars(sql.select(NOW_S)).one())


def _readings_to_keep(complete: Sequence[Reading], superseded: set[str], now_s: float) -> set[str]:
    """The reading that the next one will build on, and those that were used last."""
    if not complete:
        return set()
    base = max(complete, key=lambda r: ("options" not in r.changed_since, r.revision, r.created_at))
    others = [each for each in complete if each.id in superseded and each is not base]
    recent = [each for each in others if (each.used_at or 0) > now_s - _RECENT_KEPT_S]
    recent.sort(key=lambda each: each.used_at or 0)
    return {each.id for each in (base, *recent[-_RECENT_KEPT:])}


def _is_complete(reading: type[Reading]) -> sql.ColumnElement[bool]:
    return (reading.state == "succeeded") & ~reading.is_preview & reading.live.is_(None)


def _candidates() -> sql.Select[Reading]:
    """A cheap superset of the unused readings, since workers query it every few seconds."""
    other = aliased(Reading, flat=True)
    siblings = sql.select(other).where(other.dataset_id == Dataset.id, other.id != Reading.id)
    has_sibling = siblings.where(_is_complete(other)).exists()
    # JSON has no equality on PostgreSQL. Equal texts are equal options, which is enough here.
    may_differ = sql.cast(Reading.options, sql.Text) != sql.cast(Dataset.read, sql.Text)
    last_used_at = sql.func.coalesce(Reading.used_at, Reading.finished_at)
    return (
        sql.select(Reading)
        .join(Dataset, Dataset.id == Reading.dataset_id)
        .where(IS_UNREFERENCED, Reading.finished_at < NOW_S - GRACE_S)
        .where((Reading.revision != Dataset.revision) | may_differ)
        .where(_IS_COMPLETE & has_sibling | ~_IS_COMPLETE & (last_used_at < NOW_S - _SMALL_KEPT_S))
    )


_IS_COMPLETE = _is_complete(Reading)
_CANDIDATES = _candidates()
