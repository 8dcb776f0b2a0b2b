"""Which token feeds which dataset, so that users are told when one is cut off.

An instrument is an upload token, or any token under which a watcher checks in.
"""

import time
from contextlib import suppress
from datetime import UTC, datetime

import sqlalchemy as sql
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from junctura.services import access
from junctura.services.access import ConflictError, ForbiddenError, Request, fetch
from junctura.services.datasets.files import IS_REMOVED, checked_path, current_version
from junctura.services.site import Site
from junctura.store.tables import Dataset, File, Instrument, Token, User

# So that most requests need not write.
_SEEN_AT_RESOLUTION_S = 45
# A watcher checks in every minute, unless it is busy with a large file.
_SILENT_AFTER_S = 300
_SHOWN_FOR_S = 7 * 24 * 3600

_MOVED = (
    "The dataset has been moved out of this token's reach. Have it moved back, or use a token "
    "for its new project."
)


class CheckIn(Request):
    watching: bool = Field(True, description="False from a watcher that is about to stop.")


class InstrumentView(BaseModel):
    name: str = Field(description="Its token's.")
    member: str
    seen_at: datetime = Field(description="Its last request, to the minute.")
    is_watching: bool = Field(description="A watcher has checked in, and has not signed off.")
    problem: str | None = Field(description="Why it has stalled, and the remedy.")


def check_in(site: Site, user: User, dataset_id: str, request: CheckIn) -> None:
    """ConflictError means that the dataset was deleted, and so may be made again."""
    record_request(site, user, dataset_id, request.watching)
    with site.database.reading() as db:
        if access.is_valid_id(dataset_id) and _was_deleted(db, user, dataset_id):
            raise ConflictError(f"There is no dataset {dataset_id!r} any more: it was deleted.")
        fetch(db, user, Dataset, dataset_id, to="upload")


def record_request(
    site: Site, user: User, dataset_id: str, is_watching: bool | None = None
) -> None:
    """Records an instrument's request, and tells one that has lost the dataset why.

    That is a 403, since clients take a 404 for a deletion, and make the dataset again.
    """
    if user.token_id is None or not access.is_valid_id(dataset_id):
        return
    with site.database.reading() as db:
        registered = db.get(Instrument, (dataset_id, user.token_id))
        if registered is None and not user.only_uploads_to and not is_watching:
            return
        visible = access.select_visible(user, Dataset, "list" if registered else "upload")
        dataset = db.scalar(visible.where(Dataset.id == dataset_id))
        has_lost_access = registered and not dataset and not _was_deleted(db, user, dataset_id)
    is_stale = registered and (
        time.time() > registered.seen_at + _SEEN_AT_RESOLUTION_S
        or is_watching not in (None, registered.is_watching)
    )
    if is_stale or (dataset and not registered):
        # Two requests may both be the first, and a full disk must not stop a listing.
        with suppress(sql.exc.DBAPIError), site.database.writing() as db:
            instrument = db.get(Instrument, (dataset_id, user.token_id))
            if dataset and not instrument:
                instrument = _register(db, user, dataset)
            if instrument:
                instrument.seen_at = time.time()
                if is_watching is not None:
                    instrument.is_watching = is_watching
    if registered and has_lost_access:
        unshared = f"{user.name} may no longer edit the dataset's project. Ask its owner."
        raise ForbiddenError(_MOVED if registered.was_moved else unshared)


def refuse_recreation(db: Session, user: User, project_id: str, name: str) -> None:
    """A watcher that has lost its journal would send a moved dataset's files here once more."""
    if user.token_id is None:
        return
    moved = (
        sql.select(Instrument.target_id)
        .outerjoin(Dataset, Dataset.id == Instrument.target_id)
        .where(Instrument.was_moved, Instrument.project_id == project_id)
        .where((Instrument.dataset_name == name) | (Dataset.name == name))
    )
    if not user.only_uploads_to:
        moved = moved.where(Instrument.token_id == user.token_id)
    if db.scalar(moved.limit(1)):
        raise ConflictError(
            "A dataset of this name was moved out of this project, and is not made again. Use a "
            "token for its new project, or give a new dataset another name."
        )


def refuse_removed(site: Site, user: User, dataset_id: str, path: str, sha256: str) -> None:
    """A program that mirrors a folder would take a removed file for one that was lost."""
    if not user.only_uploads_to or not access.is_valid_id(sha256):
        return
    path, sha256 = checked_path(path), sha256.lower()
    with site.database.reading() as db:
        fetch(db, user, Dataset, dataset_id, to="upload")
        same = sql.select(File.revision).filter_by(dataset_id=dataset_id, path=path, sha256=sha256)
        if db.scalar(same.where(IS_REMOVED).limit(1)) and not current_version(db, dataset_id, path):
            raise ConflictError(f"{path} was removed from the dataset. A member can put it back.")


def record_move(db: Session, dataset: Dataset, target_id: str) -> None:
    feeding = sql.update(Instrument).filter_by(target_id=dataset.id)
    db.execute(feeding.values(was_moved=Instrument.project_id != target_id))


def list_for_dataset(db: Session, dataset: Dataset) -> list[InstrumentView]:
    views = []
    for instrument in _recent(db, Dataset.id == dataset.id):
        problem = _blocking_reason(db, instrument, dataset.project_id)
        if instrument.is_watching and time.time() > instrument.seen_at + _SILENT_AFTER_S:
            problem = problem or "Its watcher has fallen silent. Look at that PC and its network."
        views.append(
            InstrumentView(
                name=instrument.token_name,
                member=instrument.user.name,
                seen_at=datetime.fromtimestamp(instrument.seen_at, UTC),
                is_watching=instrument.is_watching,
                problem=problem,
            )
        )
    return views


def active_instruments(db: Session, datasets: sql.ColumnElement[bool]) -> list[Instrument]:
    """Those that have lately fed these datasets, and still may."""
    return [
        instrument
        for instrument in _recent(db, datasets)
        if not _blocking_reason(
            db, instrument, db.get_one(Dataset, instrument.target_id).project_id
        )
    ]


def cut_off_warnings(db: Session, instruments: list[Instrument], project_id: str) -> list[str]:
    """A sentence for each that may not upload into this project."""
    return [
        f"The instrument “{instrument.token_name}” of {instrument.user.name} sends files to "
        f"“{db.get_one(Dataset, instrument.target_id).name}”, and this stops it. {reason}"
        for instrument in instruments
        if (reason := _blocking_reason(db, instrument, project_id))
    ]


def _recent(db: Session, datasets: sql.ColumnElement[bool]) -> list[Instrument]:
    query = (
        sql.select(Instrument)
        .join(Dataset, Dataset.id == Instrument.target_id)
        .where(datasets, Dataset.trashed_at.is_(None))
        .where(Instrument.seen_at > time.time() - _SHOWN_FOR_S)
    )
    return list(db.scalars(query.order_by(Instrument.token_name)))


def _blocking_reason(db: Session, instrument: Instrument, project_id: str) -> str | None:
    """Why it may not upload into that project, and the remedy."""
    token, member = db.get(Token, instrument.token_id), instrument.user
    if token is None:
        return "Its token was revoked. Start its watcher again with a new one."
    if member.disabled:
        return f"{member.name} is disabled. Start its watcher again with another member's token."
    if token.upload_to not in (None, project_id):
        return (
            "Its token uploads only into the project that the dataset came from. Start its "
            "watcher again with a token for the new one; the files wait on its PC."
        )
    if not access.may_access(db, User(id=member.id), project_id, "upload"):
        return f"{member.name} may not edit the dataset's project. Let them, and it goes on."
    return None


def _register(db: Session, user: User, dataset: Dataset) -> Instrument:
    """A new token takes over from those that are stalled, which then leave the Live tab."""
    for earlier in _recent(db, Dataset.id == dataset.id):
        if _blocking_reason(db, earlier, dataset.project_id):
            earlier.seen_at = 0
    instrument = Instrument(
        target_id=dataset.id,
        token_id=user.token_id,
        user_id=user.id,
        token_name=db.scalar(sql.select(Token.name).filter_by(id=user.token_id)),
        dataset_name=dataset.name,
        project_id=dataset.project_id,
        seen_at=time.time(),
    )
    db.add(instrument)
    return instrument


def _was_deleted(db: Session, user: User, dataset_id: str) -> bool:
    """As far as this user may know: in their trash, or erased where their token had found it."""
    dataset = sql.select(Dataset).where(Dataset.id == dataset_id)
    if db.scalar(dataset) is not None:
        trashed = dataset.where(
            access.is_accessible(user, Dataset, "upload"), Dataset.trashed_at.is_not(None)
        )
        return db.scalar(trashed) is not None
    registered = db.get(Instrument, (dataset_id, user.token_id or ""))
    return registered is not None and not registered.was_moved
