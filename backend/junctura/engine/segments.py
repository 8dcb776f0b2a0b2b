"""A reading on disk: immutable segments, of which each takes over from some row on.

The last one holds the report on all the files.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from junctura.core.errors import check_format
from junctura.core.progress import Progress
from junctura.core.reading import Kind, ReadReport
from junctura.core.sources import SourceFile
from junctura.engine.dataset import Dataset, read_files
from junctura.traces.growth.rows import joined_rows
from junctura.traces.traceset import TraceSet

if TYPE_CHECKING:
    from junctura.traces.reading import TraceReading

SEGMENT_FORMAT = 1
_ROWS_FILE = "rows.parquet"
_REPORT_FILE = "reading.json"
_PLACE_FILE = "place.json"
_SAMPLES_FOLDER = "samples"
# A segment this large is never copied again.
_LARGEST_MERGED_SAMPLES = 2**25


def write_segment(
    folder: Path,
    kind: Kind,
    sources: Sequence[SourceFile],
    options: Mapping[str, Any],
    progress: Progress,
) -> int:
    """Reads the files into a reading's only segment. Gives its rows."""
    (folder / _SAMPLES_FOLDER).mkdir()
    reading = read_files(kind, sources, options, folder / _SAMPLES_FOLDER, progress)
    _write(folder, kind, 0, reading.rows, reading)
    return len(reading.rows)


def add_segment(
    folder: Path, kind: Kind, earlier: Sequence[Path], kept: int, rest: Any
) -> list[Path]:
    """The segments of a reading that has the first `kept` rows of `earlier`, and then `rest`.

    The new one takes in those before it that are not much larger. So segments stay few, and a row
    is copied about as often as the reading doubles.
    """
    parts = [(part, first, count) for part, first, count in _parts(earlier, kept) if count]
    rows, traces = [rest.rows], [rest.traces] if kind == "traces" else []
    while parts and parts[-1][2] <= 2 * sum(map(len, rows)):
        part, first, count = parts[-1]
        own = _rows(part, count)
        if traces and own["samples"].sum() > _LARGEST_MERGED_SAMPLES:
            break
        rows, traces = [own, *rows], traces and [_traces(part, count), *traces]
        kept = first
        parts.pop()
    (folder / _SAMPLES_FOLDER).mkdir()
    if traces:
        from junctura.traces.segments import write_traces

        write_traces(folder / _SAMPLES_FOLDER, TraceSet.join(traces))
    _write(folder, kind, kept, joined_rows(rows), rest)
    return [*(part for part, _, _ in parts), folder]


def write_report(folder: Path, report: ReadReport) -> None:
    (folder / _REPORT_FILE).write_text(
        json.dumps({"format": SEGMENT_FORMAT, **report.model_dump()})
    )


def load_report(folders: Sequence[Path]) -> ReadReport:
    return ReadReport(**_record(folders[-1] / _REPORT_FILE))


def load_rows(folders: Sequence[Path]) -> pl.DataFrame:
    return joined_rows([_rows(part, count) for part, _, count in _parts(folders)])


def load_dataset(name: str, kind: Kind, folders: Sequence[Path]) -> Dataset:
    parts = _parts(folders) if kind == "traces" else []
    traces = TraceSet.join([_traces(part, count) for part, _, count in parts])
    return Dataset(name, kind, load_rows(folders), load_report(folders), traces)


def load_trace_reading(folders: Sequence[Path]) -> "TraceReading":
    from junctura.traces.growth.keeping import load_trail
    from junctura.traces.reading import TraceReading

    dataset = load_dataset("", "traces", folders)
    trail = load_trail(folders[-1], dataset.report)
    return TraceReading(dataset.rows, dataset.report, dataset.traces, *trail)


def _write(folder: Path, kind: Kind, first_row: int, rows: pl.DataFrame, whole: Any) -> None:
    rows.write_parquet(folder / _ROWS_FILE)
    place = {"format": SEGMENT_FORMAT, "first_row": first_row, "rows": len(rows)}
    (folder / _PLACE_FILE).write_text(json.dumps(place))
    write_report(folder, whole.report)
    if kind == "traces":
        from junctura.traces.growth.keeping import save_trail

        save_trail(folder, whole)


def _parts(folders: Sequence[Path], most_rows: int | None = None) -> list[tuple[Path, int, int]]:
    """Each segment, its first row, and how many of its rows count."""
    places = [_record(folder / _PLACE_FILE) for folder in folders]
    end = places[-1]["first_row"] + places[-1]["rows"] if most_rows is None else most_rows
    edges = [*(min(place["first_row"], end) for place in places), end]
    return [(folder, edges[i], edges[i + 1] - edges[i]) for i, folder in enumerate(folders)]


def _record(file: Path) -> Any:
    record = json.loads(file.read_bytes())
    check_format("This reading", record.pop("format"), SEGMENT_FORMAT)
    return record


def _rows(folder: Path, count: int) -> pl.DataFrame:
    return pl.read_parquet(folder / _ROWS_FILE, glob=False)[:count]


def _traces(folder: Path, count: int) -> TraceSet:
    from junctura.traces.segments import open_traces

    traces = open_traces(folder / _SAMPLES_FOLDER)
    return traces if len(traces) == count else traces.take(range(count))
