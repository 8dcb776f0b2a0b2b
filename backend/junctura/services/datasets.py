"""Datasets, and the read options that they carry."""

import io
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import sqlalchemy as sql
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from junctura.core.reading import Kind
from junctura.engine.dataset import checked_read_options
from junctura.engine.profiles import Profiles
from junctura.services import uploads
from junctura.services.access import Name, Request, fetch, projects_of, visible
from junctura.services.site import Site
from junctura.store.tables import Dataset, File, User


class DatasetRequest(Request):
    name: Name
    kind: Kind = "traces"
    read: dict[str, Any] = Field({}, description="Read options; `profile` names a saved set.")


class DatasetChange(Request):
    name: Name | None = None
    read: dict[str, Any] | None = Field(None, description="Replaces all the read options.")


class DatasetView(BaseModel):
    id: str
    name: str
    kind: Kind
    read: dict[str, Any]
    files: int
    created_at: datetime


def profiles(site: Site, user: User) -> Profiles:
    """Instruments belong to the whole group, and so do their profiles."""
    return Profiles(site.settings.data_dir)


def read_options(site: Site, user: User, kind: Kind, read: Mapping[str, Any]) -> dict[str, Any]:
    return checked_read_options(kind, profiles(site, user).expand(read))


def create(site: Site, user: User, request: DatasetRequest) -> DatasetView:
    read = read_options(site, user, request.kind, request.read)
    with site.database.writing() as db:
        project_id = db.scalar(projects_of(user))
        dataset = Dataset(project_id=project_id, name=request.name, kind=request.kind, read=read)
        db.add(dataset)
        db.flush()
        return _views(db, [dataset])[0]


def create_example(site: Site, user: User) -> DatasetView:
    """Simulated traces, uploaded like any others."""
    from junctura.traces.simulator import example_traces

    example = example_traces()
    read = {"unit": "g0", "step_nm": example.step_nm}
    dataset = create(site, user, DatasetRequest(name="Example: simulated traces", read=read))
    content = io.BytesIO()
    np.save(content, example.conductance_g0)
    with site.files.incoming() as incoming:
        incoming.write(content.getbuffer())
        uploads.add_file(site, user, dataset.id, "simulated-traces.npy", incoming)
    return get(site, user, dataset.id)


def get(site: Site, user: User, dataset_id: str) -> DatasetView:
    with site.database.reading() as db:
        return _views(db, [fetch(db, user, Dataset, dataset_id)])[0]


def list_all(site: Site, user: User, offset: int, limit: int) -> list[DatasetView]:
    newest_first = visible(user, Dataset).order_by(Dataset.created_at.desc())
    with site.database.reading() as db:
        return _views(db, db.scalars(newest_first.offset(offset).limit(limit)).all())


def change(site: Site, user: User, dataset_id: str, request: DatasetChange) -> DatasetView:
    """Earlier runs keep the readings that they were made from."""
    with site.database.writing() as db:
        dataset = fetch(db, user, Dataset, dataset_id, lock=True)
        dataset.name = request.name or dataset.name
        if request.read is not None:
            dataset.read = read_options(site, user, dataset.kind, request.read)
        return _views(db, [dataset])[0]


def _views(db: Session, datasets: Sequence[Dataset]) -> list[DatasetView]:
    query = (
        sql.select(File.dataset_id, sql.func.count(File.path.distinct()))
        .where(File.dataset_id.in_([dataset.id for dataset in datasets]))
        .group_by(File.dataset_id)
    )
    counts = {dataset_id: count for dataset_id, count in db.execute(query)}  # noqa: C416
    return [
        DatasetView.model_validate(vars(dataset) | {"files": counts.get(dataset.id, 0)})
        for dataset in datasets
    ]
