"""What makes a row of one reading the same trace or sequence in another.

A trace is known by its fingerprint, and a sequence by its location in its file or else by its name.
A reading of format 1 has fingerprints only of the conductance, which a corrected unit changes. So
its traces are also known by their location, for as long as their file is not rewritten.
"""

from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sql

from junctura.core.arrays import IntArray
from junctura.core.reading import CONVERTED_FINGERPRINT, EARLIER_VERSION, FINGERPRINT
from junctura.core.sources import StoredFile
from junctura.engine.readings.segments import load_manifest, load_rows
from junctura.services.caching import cached
from junctura.services.datasets import readings
from junctura.services.site import Site
from junctura.store.files import GROWING_SUFFIX
from junctura.store.tables import File, Reading
from junctura.traces.identity import matching
from junctura.traces.identity.matching import TraceIndex

TRACE_LOCATION = ["file", "position", "first_sample", "samples"]
_SEQUENCE_LOCATION = ["file", "position", "sequence"]
# Under other values of these, the same location holds other samples.
_SAMPLE_SELECTION_OPTIONS = ("channel", "layout")


@dataclass
class FileHistory:
    """Of a file, under whatever names it has had."""

    first_revision: int
    # The versions that were rewritten, oldest first.
    replaced: list[StoredFile]
    # Counts those too that are not listed, because a later version has the same bytes.
    rewrites: int = 0


def file_histories(site: Site, reading: Reading) -> dict[str, FileHistory]:
    """By the paths of that reading."""
    fields = "revision", "ended_at", "path", "replaced", "trash_id", "size_bytes", "sha256", "blob"
    versions = (
        sql.select(*(getattr(File, name) for name in fields))
        .where(File.dataset_id == reading.dataset_id, File.revision <= reading.revision)
        .order_by(File.revision)
    )
    continued: dict[int, FileHistory] = {}
    histories = {}
    replaced_sums: set[str] = set()
    with site.database.reading() as db:
        for version in db.execute(versions):
            # A version continues the one that it ends.
            history = continued.pop(version.revision, None) or FileHistory(version.revision, [])
            if version.sha256 in replaced_sums:
                history.replaced = [v for v in history.replaced if v.sha256 != version.sha256]
            if version.ended_at is not None and version.ended_at <= reading.revision:
                if version.replaced:
                    history.rewrites += 1
                    replaced_sums.add(version.sha256)
                    stored = site.files.upload(version.blob), version.size_bytes
                    may_grow = version.blob.endswith(GROWING_SUFFIX)
                    history.replaced.append(
                        StoredFile("", *stored, may_grow, version.sha256, version.revision)
                    )
                continued[version.ended_at] = history
            elif version.trash_id is None:
                history.replaced = [replace(each, name=version.path) for each in history.replaced]
                histories[version.path] = history
    return histories


def earlier_versions_used(site: Site, reading: Reading) -> list[StoredFile]:
    """The rewritten versions that some of its traces come from, under their present names."""
    manifest = load_manifest(readings.segment_folders(site, reading))
    if not (manifest and manifest.retained_chain):
        return []
    used = set(reading_rows(site, reading)[EARLIER_VERSION].unique())
    histories = file_histories(site, reading).values()
    return [version for each in histories for version in each.replaced if version.sha256 in used]


def reading_key(site: Site, reading: Reading) -> tuple[Site, str]:
    return site, reading.id


@cached(reading_key)
def reading_rows(site: Site, reading: Reading) -> pl.DataFrame:
    return load_rows(readings.segment_folders(site, reading))


@cached(reading_key)
def trace_index(site: Site, reading: Reading) -> TraceIndex:
    return TraceIndex.of(reading_rows(site, reading))


@cached(reading_key)
def original_rows(site: Site, reading: Reading) -> IntArray:
    return matching.first_occurrences(reading_rows(site, reading))


def load_fingerprints(site: Site, reading: Reading) -> pl.DataFrame:
    return reading_rows(site, reading).select(FINGERPRINT, CONVERTED_FINGERPRINT)


def is_format_1(site: Site, reading: Reading) -> bool:
    return load_manifest(readings.segment_folders(site, reading)) is None


@cached(reading_key)
def row_locations(site: Site, reading: Reading) -> pl.DataFrame:
    """Each row's location. Names change and recur, so a file is known by its first revision."""
    rows, histories = reading_rows(site, reading), file_histories(site, reading)

    def stable_name(name: str) -> tuple[str, str, int]:
        # The file itself, or the archive that it is in.
        paths = (name, *map(str, PurePosixPath(name).parents))
        if (path := next((path for path in paths if path in histories), None)) is None:
            return name, name, 0
        history = histories[path]
        return name, f"/{history.first_revision}{name.removeprefix(path)}", history.rewrites

    names = rows["file"].cast(pl.String)
    schema = {"name": pl.String(), "file": pl.String(), "rewrites": pl.Int64()}
    files = pl.DataFrame(list(map(stable_name, names.drop_nulls().unique())), schema, orient="row")
    files = names.to_frame("name").join(files, "name", "left", maintain_order="left").drop("name")
    if EARLIER_VERSION in rows:
        files = files.with_columns(files["rewrites"].set(rows[EARLIER_VERSION].is_not_null(), -1))
    key = TRACE_LOCATION if FINGERPRINT in rows else _SEQUENCE_LOCATION
    return files.hstack(rows.select(key[1:]))


def has_same_locations(old: Reading, new: Reading) -> bool:
    return _sample_selection(old) == _sample_selection(new)


def _sample_selection(reading: Reading) -> dict[tuple[str, str], Any]:
    """The read options that choose among a file's samples, by folder."""
    scopes = {"": reading.options, **reading.options.get("folders", {})}
    return {
        (folder, name): options[name]
        for folder, options in sorted(scopes.items())
        for name in _SAMPLE_SELECTION_OPTIONS
        if name in options
    }


@cached(lambda site, new, old: (site, new.id, old.id))
def match_rows(site: Site, new: Reading, old: Reading) -> IntArray:
    """For each row of `new`, the row of `old` that is the same; or −1."""
    if new.id == old.id:
        return np.arange(len(reading_rows(site, new)))
    if FINGERPRINT not in reading_rows(site, new):
        found = matching.first_equal_rows(
            *(row_locations(site, each).drop("rewrites") for each in (new, old))
        )
        named = (reading_rows(site, each).select("name", "sequence") for each in (new, old))
        return np.where(found < 0, matching.first_equal_rows(*named), found)
    found = matching.match_traces(load_fingerprints(site, new), load_fingerprints(site, old))
    if (found >= 0).all() or not has_same_locations(old, new):
        return found
    by_location = matching.first_equal_rows(row_locations(site, new), row_locations(site, old))
    if not (is_format_1(site, old) or is_format_1(site, new)):
        # A flat trace whose neighbours were removed has only its location to go by.
        after, before = (reading_rows(site, each)[FINGERPRINT] for each in (new, old))
        by_location = np.where((after == before.gather(by_location)).to_numpy(), by_location, -1)
    return np.where(found < 0, by_location, found)


def match_subset(site: Site, new: Reading, old: Reading, rows: IntArray) -> IntArray:
    """For each row of `new`, which of those `rows` of `old` it is, or is a copy of; or −1."""
    matches, positions = match_rows(site, new, old), np.full(len(reading_rows(site, old)) + 1, -1)
    positions[rows[::-1]] = np.arange(len(rows))[::-1]
    if new.id != old.id and FINGERPRINT in reading_rows(site, old):
        originals, of_copies = np.r_[original_rows(site, old), -1], positions.copy()
        of_copies[originals[rows[::-1]]] = np.arange(len(rows))[::-1]
        positions = np.where(positions < 0, of_copies[originals], positions)
    return positions[matches]


def count_absent(site: Site, new: Reading, old: Reading, rows: IntArray) -> int:
    """How many of those rows of `old` are not in `new`."""
    return int((match_rows(site, old, new)[rows] < 0).sum()) if len(rows) else 0
