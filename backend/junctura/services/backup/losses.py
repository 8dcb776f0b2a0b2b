"""Brings restored tables in line with the files that could not be restored."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress

import sqlalchemy as sql
from pydantic import ValidationError
from sqlalchemy.orm import Session

from junctura.core.wording import listed
from junctura.engine.results import RECORD_FILE, TABLE_FILE
from junctura.services.backup.folder import Entry
from junctura.services.backup.inventory import output_name, unit_of, upload_name
from junctura.services.datasets.catalog import Details
from junctura.services.datasets.files import IS_PRESENT, versions_up_to
from junctura.store.tables import Column, Dataset, File, Reading, Run


def record_losses(db: Session, lost: Collection[str], restored: Mapping[str, Entry]) -> None:
    """Deletes nothing. What is lost says so, and no new run depends on it unasked."""
    if lost:
        _roll_back_files(db, lost, restored)
        _fail_readings(db, set(map(unit_of, lost)))
        _fail_runs(db, lost)
        _hide_columns(db, restored)


def _roll_back_files(db: Session, lost: Collection[str], restored: Mapping[str, Entry]) -> None:
    """Each goes back to its last sound version, which carries its history on, or else leaves."""
    withdrawn = defaultdict(list)

    def is_sound(version: File) -> bool:
        held = restored.get(upload_name(version.blob))
        return held is not None and held.size_bytes >= version.size_bytes

    for file in db.scalars(sql.select(File).where(IS_PRESENT)).all():
        if upload_name(file.blob) not in lost or is_sound(file):
            continue
        sound = next(filter(is_sound, reversed(versions_up_to(db, file))), None)
        dataset = db.get_one(Dataset, file.dataset_id)
        dataset.revision += 1
        file.ended_at = dataset.revision
        if sound is None:
            withdrawn[dataset].append(file.path)
            continue
        # So that readings count it among the versions that cannot be read.
        file.replaced = sound.replaced
        content = {name: getattr(sound, name) for name in ("size_bytes", "sha256", "blob")}
        db.add(File(dataset_id=dataset.id, revision=dataset.revision, path=file.path, **content))
        part = "the last version" if sound.replaced else "the end"
        withdrawn[dataset].append(f"{part} of {file.path}")
    for dataset, paths in withdrawn.items():
        note = f"Damaged in a backup and not restored, so upload again: {listed(paths)}."
        notes = f"{note}\n{dataset.details.get('notes', '')}".strip()
        # The notes may be full.
        with suppress(ValidationError):
            dataset.details = Details.model_validate(dataset.details | {"notes": notes}).stored()


def _fail_readings(db: Session, damaged_folders: set[str]) -> None:
    """The next run then reads the dataset's files again."""
    for reading in db.scalars(sql.select(Reading)).all():
        if damaged_folders & set(map(output_name, reading.segments)):
            reading.state = "failed"
            reading.error = "This reading was damaged in a backup. Start a new reading or run."


def _fail_runs(db: Session, lost: Collection[str]) -> None:
    """A run that lost only a download, such as its model, keeps its other results."""
    damaged_folders = set(map(unit_of, lost))
    for run in db.scalars(sql.select(Run).where(Run.folder.is_not(None))).all():
        if (own := output_name(run.folder or "")) in damaged_folders:
            missing = {name.removeprefix(f"{own}/") for name in lost if unit_of(name) == own}
            if RECORD_FILE in missing or not missing <= set(run.files):
                run.state = "failed"
                run.error = "Its results were damaged in a backup. Run it again."
            run.files = [name for name in run.files if missing.isdisjoint({name, own})]


def _hide_columns(db: Session, restored: Collection[str]) -> None:
    """Every new run is given a dataset's attached columns, unless they are hidden."""
    attached = sql.select(Column).filter_by(run_id=None).where(Column.folder.is_not(None))
    for column in db.scalars(attached):
        if f"{output_name(column.folder or '')}/{TABLE_FILE}" not in restored:
            column.hidden = True
