"""A run's methods paragraph, and the bundle that repeats it."""

from collections.abc import Iterator

import polars as pl
import sqlalchemy as sql

from junctura.engine.conditions import column_key
from junctura.engine.results import MODEL_FILE, FinishedRun
from junctura.reporting.bundle import BundledInput, bundle_chunks
from junctura.reporting.methods import Methods, write_methods
from junctura.services.access import fetch
from junctura.services.columns.values import column_values
from junctura.services.datasets.files import files_at
from junctura.services.datasets.identities import earlier_versions_used
from junctura.services.runs import submission as runs
from junctura.services.site import Site
from junctura.store.tables import Reading, Run, User
from junctura.store.tables.accounts import run_sources


def methods(site: Site, user: User, run_id: str) -> Methods:
    """Also of the runs whose classes or model it took, since a reader needs the whole chain."""
    finished = runs.open_result(site, user, run_id)
    sources = sql.select(run_sources.c.source_id).where(run_sources.c.run_id == run_id)
    with site.database.reading() as db:
        earlier = db.scalars(sql.select(Run).where(Run.id.in_(sources)).order_by(Run.created_at))
        folders = [site.files.output(run.folder) for run in earlier if run.folder]
    return write_methods([*map(FinishedRun.load, folders), finished])


def bundle(site: Site, user: User, run_id: str) -> Iterator[bytes]:
    text = methods(site, user, run_id).text()
    with site.database.reading() as db:
        run = fetch(db, user, Run, run_id)
        inputs = []
        for reading in (given.reading for given in run.inputs):
            files = files_at(db, reading.dataset_id, reading.revision)
            stored = {f.path: (site.files.upload(f.blob), f.size_bytes) for f in files}
            earlier = {
                v.sha256: (v.path, v.size_bytes) for v in earlier_versions_used(site, reading)
            }
            inputs.append(BundledInput(stored, earlier, _columns_given(site, run, reading)))
        trained = db.get_one(Run, run.model_run_id).folder if run.model_run_id else None
    model = site.files.output(trained) / MODEL_FILE if trained else None
    return bundle_chunks(site.files.output(run.folder or ""), text, inputs, model)


def _columns_given(site: Site, run: Run, reading: Reading) -> pl.DataFrame:
    return pl.DataFrame(
        {
            column_key(each.name, each.run_id): column_values(site, each, reading)[0]
            for each in run.columns
            if each.dataset_id == reading.dataset_id
        }
    )
