"""Datasets read from this machine's files, with no server."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from junctura.core.errors import InputError
from junctura.core.folders import default_data_folder
from junctura.core.progress import Progress, no_progress
from junctura.core.reading import Kind, ReadReport
from junctura.core.sources import PathLike, SourceFile, find_sources
from junctura.engine.dataset import (
    LoadedDataset,
    read_dataset,
    validate_read_options,
    with_fingerprints,
)
from junctura.engine.measurements import with_measurements
from junctura.engine.profiles import Profiles
from junctura.reporting.output_folder import without_earlier_output
from junctura.traces.traceset import TraceSet

Paths = PathLike | Iterable[PathLike]
# A table: in a file, as `{name: values}`, or as a frame.
Columns = PathLike | Mapping[str, Any] | pl.DataFrame


@dataclass(frozen=True)
class FileSnapshot:
    """A file as it was when read. Hashing takes as long as some analyses, so it waits for need."""

    source: SourceFile
    size_bytes: int
    modified_ns: int

    @classmethod
    def now(cls, source: SourceFile) -> "FileSnapshot":
        status = source.path.stat()
        return cls(source, status.st_size, status.st_mtime_ns)

    @classmethod
    def at(cls, path: PathLike) -> "FileSnapshot":
        file = Path(path).expanduser()
        if not file.is_file():
            raise InputError(f"{file}: no such file.")
        return cls.now(SourceFile(file.name, file))

    def sha256(self) -> str | None:
        """None if the file has changed since."""
        if not self.source.path.exists() or self != FileSnapshot.now(self.source):
            return None
        with self.source.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def described(self) -> dict[str, Any]:
        return {"path": self.source.name, "size_bytes": self.size_bytes, "sha256": self.sha256()}


@dataclass(frozen=True)
class Dataset:
    """Files read once, to be analysed as often as you like."""

    dataset: LoadedDataset
    options: dict[str, Any]
    files: tuple[FileSnapshot, ...] = ()
    column_files: tuple[FileSnapshot, ...] = ()

    @classmethod
    def read(
        cls, kind: Kind, paths: Paths, options: Mapping[str, Any], progress: Progress = no_progress
    ) -> "Dataset":
        roots = [Path(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        options = validate_read_options(kind, Profiles(default_data_folder()).expand(options))
        sources, notes = without_earlier_output(find_sources(roots), roots)
        if not sources:
            raise InputError("There are no files to read.")
        files = tuple(FileSnapshot.now(source) for source in sources)
        name = roots[0].resolve().name
        dataset = read_dataset(name, kind, sources, options, progress=progress)
        return cls(dataset.with_columns({}, *notes), options, files)

    @classmethod
    def of_traces(cls, traces: TraceSet) -> "Dataset":
        rows = pl.DataFrame({"samples": traces.lengths}).with_columns(
            file=pl.lit(None, pl.String),
            position=pl.int_range(pl.len()),
            first_sample=pl.lit(0, pl.Int64),
            problem=pl.lit(None, pl.String),
        )
        rows = with_measurements(with_fingerprints(rows, traces), traces)
        return cls(LoadedDataset("traces", "traces", rows, ReadReport(), traces), {})

    @property
    def traces(self) -> TraceSet:
        return self.dataset.traces

    @property
    def table(self) -> pl.DataFrame:
        return self.dataset.table()

    @property
    def report(self) -> ReadReport:
        return self.dataset.report

    def with_columns(self, columns: Columns) -> "Dataset":
        from junctura.engine.attaching import columns_from_file, columns_from_values

        files, kind, rows = self.column_files, self.dataset.kind, self.dataset.rows
        if isinstance(columns, Mapping | pl.DataFrame):
            table, caveat = columns_from_values(columns, kind, rows)
        else:
            files += (FileSnapshot.at(columns),)
            table, caveat = columns_from_file(files[-1].source, kind, rows)
        named = table.to_dict()
        notes = [
            f"The column {name!r} is attached twice; the later one is used."
            for name in named
            if name in self.dataset.attached
        ]
        notes += [f"The attached {n!r} replaces the files' own column." for n in named if n in rows]
        notes += [f"The table was attached, {caveat}."] if caveat else []
        return replace(self, dataset=self.dataset.with_columns(named, *notes), column_files=files)

    def described(self) -> dict[str, Any]:
        return self.dataset.described(
            self.options,
            files=[file.described() for file in self.files],
            columns=[file.described() for file in self.column_files],
        )

    def __len__(self) -> int:
        return len(self.dataset)

    def __repr__(self) -> str:
        return f"<{self.dataset.name}: {len(self):,} {self.dataset.kind}>"
