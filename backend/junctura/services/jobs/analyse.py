"""Computing a run from its frozen inputs."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import polars as pl
from sqlalchemy.orm import Session

from junctura.analyses.base import Context
from junctura.analyses.registry import get_analysis
from junctura.core.chunks import Share
from junctura.core.errors import validated
from junctura.core.progress import Progress, no_progress
from junctura.core.reading import (
    DUPLICATE_OF,
    DUPLICATE_OF_DATASET,
    NUMBER_COLUMN,
    stated_columns,
)
from junctura.engine.conditions import column_key, parse_where
from junctura.engine.dataset import LoadedDataset
from junctura.engine.execution import execute, run_provenance
from junctura.engine.readings.segments import load_dataset
from junctura.engine.results import MODEL_FILE, RECORD_FILE, FinishedRun
from junctura.services import caching
from junctura.services.columns import catalog as columns
from junctura.services.columns.values import column_values
from junctura.services.datasets import readings
from junctura.services.datasets.files import files_at
from junctura.services.datasets.identities import earlier_versions_used
from junctura.services.scheduling.chunks import HelpEnded, Helper, Leader
from junctura.services.scheduling.tasks import Claim, Success, storable_text
from junctura.services.site import Site
from junctura.store.tables import Run, RunInput


def perform_run(site: Site, claim: Claim, progress: Progress) -> Success:
    run, datasets, finished = _compute_run(site, claim.task_id, progress, Leader(site, claim))
    caching.clear()
    progress(1, "Saving the results")
    with site.files.new_output(claim.folder) as folder:
        finished.store(folder)
    summary = finished.result.summary
    values = {
        "summary": summary,
        "headline": storable_text(summary.get("headline", "")),
        "files": [RECORD_FILE, *finished.extra_files],
    }
    return Success(values, list(_columns_made(run, datasets, finished.result.table, claim.folder)))


def _compute_chunks(site: Site, run_id: str) -> None:
    """Computes chunks of another worker's run."""
    with suppress(HelpEnded):
        _compute_run(site, run_id, no_progress, Helper(site, run_id))


def _compute_run(
    site: Site, run_id: str, progress: Progress, share: Share
) -> tuple[Run, list[LoadedDataset], FinishedRun]:
    with site.database.reading() as db:
        run = db.get_one(Run, run_id)
        loaded = [_load_input(site, db, run, given) for given in run.inputs]
        trained = db.get_one(Run, run.model_run_id).folder if run.model_run_id else None
    datasets = [dataset for dataset, _ in loaded]
    model_path = site.files.output(trained) / MODEL_FILE if trained else None

    analysis = get_analysis(run.analysis)
    parameters = validated(analysis.parameters, run.parameters, "parameter")
    conditions = parse_where(run.conditions)
    context = Context(site.settings.data_dir / "cache", progress, model_path, share)
    result = execute(analysis, datasets, conditions, parameters, context)
    provenance = {
        "inputs": [description for _, description in loaded],
        "model_sha256": hashlib.sha256(model_path.read_bytes()).hexdigest() if model_path else None,
        **run_provenance(conditions),
    }
    return run, datasets, FinishedRun(run.analysis, run.parameters, result, provenance)


def _load_input(
    site: Site, db: Session, run: Run, given: RunInput
) -> tuple[LoadedDataset, dict[str, Any]]:
    """One input with its columns, and its entry in the provenance."""
    reading = given.reading
    readings.require_success(reading)
    folders = readings.segment_folders(site, reading)
    dataset = load_dataset(given.label, reading.dataset.kind, folders)
    own = [column for column in run.columns if column.dataset_id == reading.dataset_id]
    for column in own:
        values, notes = column_values(site, column, reading)
        dataset = dataset.with_columns({column_key(column.name, column.run_id): values}, *notes)
    files = files_at(db, reading.dataset_id, reading.revision)
    described = dataset.described(
        reading.options,
        files=[file.model_dump() for file in files],
        columns=[{"id": c.id, "name": c.name, "version": c.version, "run": c.run_id} for c in own],
    )
    if versions := earlier_versions_used(site, reading):
        described["earlier_versions"] = [
            {"path": each.name, "size_bytes": each.size_bytes, "sha256": each.sha256}
            for each in versions
        ]
    return dataset, described


def _columns_made(
    run: Run, datasets: Sequence[LoadedDataset], table: pl.DataFrame, folder: str
) -> Iterator[dict[str, Any]]:
    """A table with one row for each trace or sequence gives its columns to the datasets."""
    if not get_analysis(run.analysis).makes_columns:
        return
    for given, dataset in zip(run.inputs, datasets, strict=True):
        number = NUMBER_COLUMN[dataset.kind]
        label = given.label if len(datasets) > 1 else None
        if number not in table.columns:
            return
        own = table if label is None else table.filter(dataset=label)
        if own[number].is_unique().all():
            known = set(dataset.rows.columns).difference(stated_columns(dataset.rows))
            ids = "dataset", "direction", number, DUPLICATE_OF, DUPLICATE_OF_DATASET
            new = own.drop(*ids, *known, strict=False)
            for values in new:
                fields = columns.column_fields(values, given.reading, folder, run.analysis)
                yield fields | {"run_id": run.id, "label": label}
