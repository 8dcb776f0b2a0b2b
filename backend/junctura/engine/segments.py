"""A reading on disk: immutable segments, each the rows of some files."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from junctura.core.errors import check_format
from junctura.core.progress import Progress
from junctura.core.reading import Kind, ReadReport
from junctura.core.sources import SourceFile
from junctura.engine.dataset import Dataset, read_dataset
from junctura.traces.traceset import TraceSet

SEGMENT_FORMAT = 1
_ROWS_FILE = "rows.parquet"
_REPORT_FILE = "reading.json"
_SAMPLES_FOLDER = "samples"


def write_segment(
    folder: Path,
    kind: Kind,
    sources: Sequence[SourceFile],
    options: Mapping[str, Any],
    progress: Progress,
) -> Dataset:
    samples = folder / _SAMPLES_FOLDER
    samples.mkdir()
    dataset = read_dataset("", kind, sources, options, samples, progress)
    dataset.rows.write_parquet(folder / _ROWS_FILE)
    write_report(folder, dataset.report)
    return dataset


def write_report(folder: Path, report: ReadReport) -> None:
    (folder / _REPORT_FILE).write_text(
        json.dumps({"format": SEGMENT_FORMAT, **report.model_dump()})
    )


def load_report(folders: Sequence[Path]) -> ReadReport:
    merged = ReadReport(self_contained=True)
    detected: dict[str, dict[str, None]] = {}
    for folder in folders:
        record = json.loads((folder / _REPORT_FILE).read_bytes())
        check_format("This reading", record.pop("format"), SEGMENT_FORMAT)
        report = ReadReport(**record)
        merged.files += report.files
        merged.notes += [note for note in report.notes if note not in merged.notes]
        merged.self_contained &= report.self_contained
        for setting, value in report.detected.items():
            detected.setdefault(setting, {})[value] = None
    merged.detected = {setting: "; ".join(values) for setting, values in detected.items()}
    return merged


def load_rows(folders: Sequence[Path]) -> pl.DataFrame:
    parts = [pl.read_parquet(folder / _ROWS_FILE, glob=False) for folder in folders]
    rows = pl.concat(parts, how="diagonal_relaxed")
    # A segment with no making traces may have no such column.
    return rows.with_columns(pl.col("^direction$").cast(pl.String).fill_null("breaking"))


def load_dataset(name: str, kind: Kind, folders: Sequence[Path]) -> Dataset:
    report = load_report(folders)
    if kind == "sequences":
        return Dataset(name, kind, load_rows(folders), report)

    from junctura.traces.reading import open_traces

    traces = TraceSet.join([open_traces(folder / _SAMPLES_FOLDER) for folder in folders])
    return Dataset(name, kind, load_rows(folders), report, traces)
