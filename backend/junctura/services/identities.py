"""What makes a row of one reading the same trace or sequence in another."""

from functools import lru_cache
from pathlib import PurePosixPath

import polars as pl
import sqlalchemy as sql

from junctura.services.site import Site
from junctura.store.tables import File, Reading

IDENTITY = {
    "traces": ["file", "position", "first_sample", "samples"],
    "sequences": ["file", "position", "sequence"],
}


def identities(site: Site, reading: Reading, rows: pl.DataFrame) -> pl.DataFrame:
    """Of some of its rows. A file is known by its first upload, since names change and recur."""
    uploads = _first_uploads(site, reading.dataset_id, reading.revision)

    def lasting(name: str) -> str:
        if name in uploads:
            return f"/{uploads[name]}"
        # A member of an archive.
        outer = next((str(p) for p in PurePosixPath(name).parents if str(p) in uploads), None)
        return name if outer is None else f"/{uploads[outer]}{name.removeprefix(outer)}"

    files = rows["file"].cast(pl.String)
    renamed = files.replace({name: lasting(name) for name in files.drop_nulls().unique()})
    return rows.select(IDENTITY[reading.dataset.kind]).with_columns(file=renamed)


@lru_cache(maxsize=8)
def _first_uploads(site: Site, dataset_id: str, revision: int) -> dict[str, int]:
    """For each path at that revision, the revision at which its file first arrived."""
    versions = sql.select(File.revision, File.ended_at, File.path).filter_by(dataset_id=dataset_id)
    began: dict[int, int] = {}
    uploads = {}
    with site.database.reading() as db:
        for own, ended_at, path in db.execute(
            versions.where(File.revision <= revision).order_by(File.revision)
        ):
            # The version that ends another goes on from it.
            first = began.pop(own, own)
            if ended_at is None or ended_at > revision:
                uploads[path] = first
            else:
                began[ended_at] = first
    return uploads
