"""Receiving a dataset's files: whole, in pieces, or as they grow."""

import mmap
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import sqlalchemy as sql
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from junctura.core.errors import InputError
from junctura.services.access import ConflictError, NotFoundError, Request, TooLargeError, fetch
from junctura.services.datasets.files import (
    FileView,
    checked_path,
    current_version,
    version_with_checksum,
)
from junctura.services.site import Site
from junctura.store import files
from junctura.store.files import GROWING_SUFFIX, IncomingFile, iter_blocks, write_from
from junctura.store.tables import Dataset, File, User

UPLOAD_NAME = r"^[0-9a-z-]{1,100}$"
ByteOffset = Annotated[int, Field(ge=0, le=2**60)]


class UploadOptions(Request):
    sha256: str | None = Field(
        None,
        pattern="^[0-9a-fA-F]{64}$",
        description="Of the file from its start to the end of these bytes. Nothing else is stored.",
    )
    offset: ByteOffset = Field(0, description="Where these bytes start: 0, or the stored size.")
    upload: str | None = Field(
        None, pattern=UPLOAD_NAME, description="Takes the bytes from this upload, not the body."
    )
    revise: bool = Field(
        False, description="Accepts a changed file. The dataset keeps the traces that it has lost."
    )


class Renaming(Request):
    old: str
    new: str


class UploadView(BaseModel):
    received_bytes: int


_WHOLE = UploadOptions.model_validate({})


def check_target(site: Site, user: User, dataset_id: str, path: str | None = None) -> None:
    """What can be refused before a large body is received."""
    if path is not None:
        checked_path(path)
    with site.database.reading() as db:
        fetch(db, user, Dataset, dataset_id, to="upload")


def add_file(
    site: Site,
    user: User,
    dataset_id: str,
    path: str,
    incoming: IncomingFile,
    sending: UploadOptions = _WHOLE,
    from_released_watcher: bool = False,
) -> FileView:
    path, body = checked_path(path), incoming.finish()
    # Comparing gigabytes must not hold the database's lock, so each path has its own.
    with site.files.lock("path", dataset_id, path):
        with site.database.reading() as db:
            dataset = fetch(db, user, Dataset, dataset_id, to="upload")
            target = _Destination(site, user, dataset, path, current_version(db, dataset_id, path))
        if sending.upload is None:
            return target.take(body, sending, from_released_watcher)
        if incoming.size_bytes or not sending.sha256:
            raise InputError("To finish an upload, give its `sha256` and send no body.")
        gathered = site.files.pieces(dataset_id, sending.upload)
        with site.files.lock("pieces", gathered.name):
            if not gathered.exists():
                return target.repeated(sending.sha256)
            try:
                file = target.take(gathered, sending, from_released_watcher)
            except _ChecksumError:
                gathered.unlink()
                raise
            gathered.unlink(missing_ok=True)
            return file


def add_piece(
    site: Site, user: User, dataset_id: str, name: str, offset: int, incoming: IncomingFile
) -> UploadView:
    check_target(site, user, dataset_id)
    gathered = site.files.pieces(dataset_id, name)
    with site.files.lock("pieces", gathered.name):
        if not gathered.exists():
            site.files.clear_abandoned()
        received = _size(gathered)
        if offset > received:
            raise ConflictError(f"This upload has {received:,} bytes. Go on from there.")
        _check_size(site, offset + incoming.size_bytes)
        gathered.touch()
        write_from(received, gathered, iter_blocks(incoming.finish(), received - offset))
        return UploadView(received_bytes=_size(gathered))


def get_upload(site: Site, user: User, dataset_id: str, name: str) -> UploadView:
    check_target(site, user, dataset_id)
    return UploadView(received_bytes=_size(site.files.pieces(dataset_id, name)))


def rename(site: Site, user: User, dataset_id: str, request: Renaming) -> FileView:
    old, new = checked_path(request.old), checked_path(request.new)
    with site.files.lock("path", dataset_id, old), site.database.writing() as db:
        dataset = fetch(db, user, Dataset, dataset_id, lock=True, to="upload")
        if (file := current_version(db, dataset_id, old)) is None:
            raise NotFoundError(f"The dataset has no file {old}.")
        if current_version(db, dataset_id, new):
            raise ConflictError(f"The dataset already has a file {new}.")
        content = {"size_bytes": file.size_bytes, "sha256": file.sha256, "blob": file.blob}
        return _add_version(db, dataset, file, path=new, **content)


class _ChecksumError(InputError):
    pass


class _Destination:
    """One path of a dataset, while its lock is held."""

    def __init__(self, site: Site, user: User, dataset: Dataset, path: str, now: File | None):
        self._site, self._user, self._dataset_id = site, user, dataset.id
        self._path, self._now = path, now

    def take(self, arrived: Path, sending: UploadOptions, from_released_watcher: bool) -> FileView:
        """No answer depends on a mere part of the stored bytes: they could be guessed one by one,
        with a token that may not read them."""
        now, end = self._now, sending.offset + arrived.stat().st_size
        _check_size(self._site, end)
        if sending.offset not in (0, known := now.size_bytes if now else 0):
            elsewhere = f"The dataset has {known:,} bytes of {self._path}. Go on from there."
            return self.repeated(sending.sha256 or "", otherwise=ConflictError(elsewhere))
        if now is None:
            return self._store_whole(arrived, self._verified(sending, iter_blocks(arrived)))
        stored, new_from = self._site.files.upload(now.blob), known - sending.offset
        if sending.offset or files.is_extension(stored, known, arrived):
            sha256 = self._verified(
                sending, iter_blocks(arrived, new_from), (stored, known, now.sha256)
            )
            if end == known:
                return FileView.model_validate(now)
            return self._append(now, iter_blocks(arrived, new_from), end, sha256)
        sha256 = self._verified(sending, iter_blocks(arrived))
        if sending.revise and (not from_released_watcher or keeps_data(stored, known, arrived)):
            return self._store_whole(arrived, sha256)
        if self._was_lost(now, sha256):
            return self._store_whole(arrived, sha256)
        return self.repeated(sha256, otherwise=self._another())

    def repeated(self, sha256: str, otherwise: InputError | None = None) -> FileView:
        """A late repeat of an earlier upload takes nothing back."""
        with self._site.database.reading() as db:
            if self._now and version_with_checksum(db, self._dataset_id, self._path, sha256):
                return FileView.model_validate(self._now)
        raise otherwise or NotFoundError("There is no such upload. Send its pieces first.")

    def _was_lost(self, now: File, sha256: str) -> bool:
        """Whether `now` only stands in for this version, which a backup could not restore."""
        before = sql.select(File.blob).filter_by(dataset_id=now.dataset_id, ended_at=now.revision)
        with self._site.database.reading() as db:
            blob = db.scalar(before.filter_by(sha256=sha256))
        return blob is not None and not self._site.files.upload(blob).exists()

    def _verified(
        self,
        sending: UploadOptions,
        data: Iterator[bytes],
        after: tuple[Path, int, str] | None = None,
    ) -> str:
        sha256 = files.checksum(data, after)
        if sending.sha256 and sending.sha256.lower() != sha256:
            raise _ChecksumError(
                f"{self._path} would have the SHA-256 {sha256}, not the one given, so nothing was "
                "stored. It changed or was damaged on its way: send it again."
            )
        return sha256

    def _store_whole(self, arrived: Path, sha256: str) -> FileView:
        size_bytes = arrived.stat().st_size
        with self._site.files.keep(arrived, sha256):
            return self._record(size_bytes, sha256, sha256, replaces=True)

    def _append(self, now: File, added: Iterator[bytes], size_bytes: int, sha256: str) -> FileView:
        files = self._site.files
        if now.blob.endswith(GROWING_SUFFIX):
            write_from(now.size_bytes, files.upload(now.blob), added)
            return self._record(size_bytes, sha256, now.blob)
        blob = secrets.token_hex(16) + GROWING_SUFFIX
        with files.incoming() as own:
            for block in chain(iter_blocks(files.upload(now.blob)), added):
                own.write(block)
            with files.keep(own.finish(), blob):
                return self._record(size_bytes, sha256, blob)

    def _record(self, size_bytes: int, sha256: str, blob: str, replaces: bool = False) -> FileView:
        with self._writing() as (db, dataset, earlier):
            if earlier:
                earlier.replaced = replaces
            content = {"size_bytes": size_bytes, "sha256": sha256, "blob": blob}
            return _add_version(db, dataset, earlier, path=self._path, **content)

    @contextmanager
    def _writing(self) -> Iterator[tuple[Session, Dataset, File | None]]:
        with self._site.database.writing() as db:
            dataset = fetch(db, self._user, Dataset, self._dataset_id, lock=True, to="upload")
            earlier = current_version(db, dataset.id, self._path)
            if earlier and not self._now:  # Another file was just renamed to it.
                raise self._another()
            yield db, dataset, earlier

    def _another(self) -> ConflictError:
        return ConflictError(
            f"The dataset already has another {self._path}. Upload this one under another name, "
            "or with `revise=true` if it is a later version."
        )


def _add_version(db: Session, dataset: Dataset, earlier: File | None, **fields: Any) -> FileView:
    dataset.revision += 1
    if earlier:
        earlier.ended_at = dataset.revision
    db.add(File(dataset_id=dataset.id, revision=dataset.revision, **fields))
    return FileView(**fields)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _check_size(site: Site, size_bytes: int) -> None:
    if size_bytes > (limit := site.settings.max_upload_bytes):
        raise TooLargeError(f"A file may have at most {limit:,} bytes. Split it.")


_PROBES = 48
_PROBE_BYTES = 96
# The rest may be a header or an index.
_MIN_SHARE_KEPT = 0.9


def is_legacy_watcher(headers: Mapping[str, str], query: Mapping[str, str]) -> bool:
    """Later clients name themselves, as do browsers, curl and HTTP libraries."""
    return "user-agent" not in headers and query.get("revise") == "True"


def keeps_data(stored: Path, size_bytes: int, arrived: Path) -> bool:
    """Whether `arrived` seems to hold what the stored file does, wherever that now lies."""
    if arrived.stat().st_size < size_bytes:
        return False
    with (
        stored.open("rb") as old_file,
        arrived.open("rb") as new_file,
        mmap.mmap(old_file.fileno(), size_bytes, access=mmap.ACCESS_READ) as old,
        mmap.mmap(new_file.fileno(), 0, access=mmap.ACCESS_READ) as new,
    ):
        is_deflated_zip = old[:4] == b"PK\3\4" and old[8:10] != b"\0\0"
        if is_deflated_zip or (old[:6] == b"MATLAB" and old[128:129] == b"\x0f"):
            return len(new) > len(old)
        starts = range(0, size_bytes, max(_PROBE_BYTES, size_bytes // _PROBES))
        probes = [(start, old[start : start + _PROBE_BYTES]) for start in starts]
        # Padding is found in any file. Data that have moved up are those of a rolling file.
        found = [new.find(data, start) >= 0 for start, data in probes if data[8:] != data[:-8]]
        return sum(found) >= _MIN_SHARE_KEPT * len(found)
