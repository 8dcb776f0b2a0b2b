"""A reading on disk: output folders that never change, of which the last describes the whole.

The present files' rows are a chain of segments, each of which takes over from some row on. Traces
that only earlier versions of those files held are a second chain, in subfolders. A reading of
format 1 has one chain, of all its folders, and no fingerprints.
"""

import filecmp
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel

from junctura.core.arrays import IntArray
from junctura.core.errors import check_format
from junctura.core.notes import Note
from junctura.core.progress import Progress
from junctura.core.reading import Kind, ReadReport, concat_rows, stated_columns
from junctura.core.sources import SourceFile
from junctura.engine.dataset import LoadedDataset, read_files, with_fingerprints
from junctura.traces.io.sample_store import CONDUCTANCE_FILE, open_traces, write_traces
from junctura.traces.traceset import TraceSet

if TYPE_CHECKING:
    from junctura.traces.io.assembly.reading import TraceReading

SEGMENT_FORMAT = 2
RETAINED_FOLDER = "retained"
_ROWS_FILE = "rows.parquet"
_REPORT_FILE = "reading.json"
_PLACE_FILE = "place.json"
_MANIFEST_FILE = "manifest.json"
_ORDER_FILE = "order.npy"
_SAMPLES_FOLDER = "samples"
# A segment this large is never copied again.
_MAX_MERGED_SAMPLES = 2**25


class Comparison(NamedTuple):
    revision: int
    # How many of that version's traces the next one lacked; None if it could not be read.
    lost_traces: int | None


class Manifest(BaseModel):
    """How a reading's folders fit together. They are named from the folder that holds them all."""

    chain: list[str]
    retained_chain: list[str] = []
    # By file, for each earlier version that has been compared with a later one.
    compared: dict[str, list[Comparison]] = {}
    notes: list[Note] = []

    def superseded(self) -> set[int]:
        """The revisions of the versions that lost no trace."""
        return {revision for each in self.compared.values() for revision, lost in each if lost == 0}


def write_segment(
    folder: Path,
    kind: Kind,
    sources: Sequence[SourceFile],
    options: Mapping[str, Any],
    progress: Progress,
) -> None:
    """Reads the files into a chain's only segment."""
    (folder / _SAMPLES_FOLDER).mkdir()
    reading = read_files(kind, sources, options, folder / _SAMPLES_FOLDER, progress)
    _write_rows(folder, 0, reading.rows)
    write_file_state(folder, kind, reading)


def share_samples(folder: Path, others: Iterable[Path]) -> None:
    """Lets a new segment use another's conductances, if they are the same byte for byte."""
    own = folder / _SAMPLES_FOLDER / CONDUCTANCE_FILE
    for other in others:
        with suppress(FileNotFoundError, PermissionError):
            if filecmp.cmp(own, other / _SAMPLES_FOLDER / CONDUCTANCE_FILE, shallow=False):
                own.unlink()
                place = _read_record(folder / _PLACE_FILE) | {"conductance_from": other.name}
                return _write_record(folder / _PLACE_FILE, place)


def add_segment(
    folder: Path, chain: Sequence[Path], kept: int, rows: pl.DataFrame, traces: TraceSet | None
) -> list[Path]:
    """The chain that has the first `kept` rows of `chain`, and then these.

    The new segment absorbs those before it that are at most twice its size. So segments stay few,
    and a row is copied about log2(rows) times.
    """
    parts = [(part, first, count) for part, first, count in _extents(chain, kept) if count]
    tables, trace_sets = [rows], [] if traces is None else [traces]
    while parts and parts[-1][2] <= 2 * sum(map(len, tables)):
        part, first, count = parts[-1]
        own = _read_rows(part, count)
        if trace_sets and own["samples"].sum() > _MAX_MERGED_SAMPLES:
            break
        tables.insert(0, own)
        trace_sets = trace_sets and [_open_segment(part, count), *trace_sets]
        kept = first
        parts.pop()
    (folder / _SAMPLES_FOLDER).mkdir(parents=True)
    if trace_sets:
        write_traces(folder / _SAMPLES_FOLDER, TraceSet.join(trace_sets))
    _write_rows(folder, kept, concat_rows(tables))
    return [*(part for part, _, _ in parts), folder]


def write_file_state(folder: Path, kind: Kind, reading: Any) -> None:
    """Stores the report on the present files, and what it takes to add later ones."""
    write_report(folder, reading.report)
    if kind == "traces":
        from junctura.traces.io.growth.extending import save_growth_state

        save_growth_state(folder, reading)


def write_report(folder: Path, report: ReadReport) -> None:
    _write_record(folder / _REPORT_FILE, report.model_dump(exclude={"notes"}))


def write_manifest(folder: Path, manifest: Manifest, order: IntArray | None) -> list[Path]:
    """Completes a reading. Returns every folder that it needs, this one last.

    `order` picks the reading's rows from those of both chains, end to end.
    """
    _write_record(folder / _MANIFEST_FILE, manifest.model_dump())
    if order is not None:
        np.save(folder / _ORDER_FILE, order)
    owners = [_samples_owner(folder.parent / name).name for name in manifest.chain]
    lenders = [name for name in owners if name not in manifest.chain]
    names = dict.fromkeys([*lenders, *manifest.retained_chain, *manifest.chain])
    return [*(folder.parent / name for name in names if name != folder.name), folder]


def load_manifest(folders: Sequence[Path]) -> Manifest | None:
    """None for a reading of format 1."""
    file = folders[-1] / _MANIFEST_FILE
    return Manifest(**_read_record(file)) if file.exists() else None


def chains(folders: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The segments of the present files, and of the retained traces."""
    if not (manifest := load_manifest(folders)):
        return list(folders), []
    outputs = folders[-1].parent
    retained = [outputs / name / RETAINED_FOLDER for name in manifest.retained_chain]
    return [outputs / name for name in manifest.chain], retained


def chain_length(chain: Sequence[Path]) -> int:
    place = _read_record(chain[-1] / _PLACE_FILE) if chain else {"first_row": 0, "rows": 0}
    return place["first_row"] + place["rows"]


def chain_rows(chain: Sequence[Path], columns: list[str] | None = None) -> pl.DataFrame:
    return concat_rows([_read_rows(part, count, columns) for part, _, count in _extents(chain)])


def chain_traces(chain: Sequence[Path]) -> TraceSet:
    return TraceSet.join([_open_segment(part, count) for part, _, count in _extents(chain)])


def load_files_report(folders: Sequence[Path]) -> ReadReport:
    record = _read_record(folders[-1] / _REPORT_FILE)
    # Format 1 has only the notes' text.
    return ReadReport(**record).with_notes(map(Note.unclassified, record.get("notes", ())))


def load_report(folders: Sequence[Path]) -> ReadReport:
    report, manifest = load_files_report(folders), load_manifest(folders)
    return report.with_notes(manifest.notes) if manifest else report


def load_rows(folders: Sequence[Path], columns: list[str] | None = None) -> pl.DataFrame:
    present, retained = chains(folders)
    rows = chain_rows(present, columns)
    if retained:
        order = np.load(folders[-1] / _ORDER_FILE)
        return concat_rows([rows, chain_rows(retained, columns)])[order]
    if "samples" in rows and not load_manifest(folders):
        return with_fingerprints(rows, chain_traces(present))
    return rows


def load_stated_columns(folders: Sequence[Path]) -> pl.DataFrame:
    """The files' own columns, in no particular order of rows."""
    rows = concat_rows([chain_rows(chain) for chain in chains(folders) if chain])
    return rows.select(stated_columns(rows))


def load_traces(folders: Sequence[Path]) -> TraceSet:
    present, retained = chains(folders)
    traces = TraceSet.join([chain_traces(present), chain_traces(retained)])
    return traces.take(np.load(folders[-1] / _ORDER_FILE)) if retained else traces


def load_dataset(name: str, kind: Kind, folders: Sequence[Path]) -> LoadedDataset:
    traces = load_traces(folders) if kind == "traces" else TraceSet(())
    return LoadedDataset(name, kind, load_rows(folders), load_report(folders), traces)


def load_trace_reading(chain: Sequence[Path]) -> "TraceReading":
    """The reading of the present files, without retained traces, ready to be extended."""
    from junctura.traces.io.assembly.reading import TraceReading
    from junctura.traces.io.growth.extending import load_growth_state

    report = load_files_report(chain)
    state = load_growth_state(chain[-1], report)
    return TraceReading(chain_rows(chain), report, chain_traces(chain), *state)


def _write_rows(folder: Path, first_row: int, rows: pl.DataFrame) -> None:
    rows.write_parquet(folder / _ROWS_FILE)
    _write_record(folder / _PLACE_FILE, {"first_row": first_row, "rows": len(rows)})


def _extents(chain: Sequence[Path], max_rows: int | None = None) -> list[tuple[Path, int, int]]:
    """Each segment, its first row, and how many of its rows count."""
    end = chain_length(chain) if max_rows is None else max_rows
    edges = [*(min(_read_record(folder / _PLACE_FILE)["first_row"], end) for folder in chain), end]
    return [(folder, edges[i], edges[i + 1] - edges[i]) for i, folder in enumerate(chain)]


def _write_record(file: Path, record: Mapping[str, Any]) -> None:
    file.write_text(json.dumps({"format": SEGMENT_FORMAT, **record}))


def _read_record(file: Path) -> Any:
    record = json.loads(file.read_bytes())
    check_format("This reading", record.pop("format"), SEGMENT_FORMAT)
    return record


def _read_rows(folder: Path, count: int, columns: list[str] | None = None) -> pl.DataFrame:
    return pl.read_parquet(folder / _ROWS_FILE, columns=columns, glob=False)[:count]


def _samples_owner(folder: Path) -> Path:
    return folder.with_name(_read_record(folder / _PLACE_FILE).get("conductance_from", folder.name))


def _open_segment(folder: Path, count: int) -> TraceSet:
    traces = open_traces(folder / _SAMPLES_FOLDER, _samples_owner(folder) / _SAMPLES_FOLDER)
    return traces if len(traces) == count else traces.take(range(count))
