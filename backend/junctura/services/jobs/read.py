"""Reading a dataset's files into a segment, or a few of its traces for a preview."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import sqlalchemy as sql
from sqlalchemy.orm import Session

from junctura.analyses.base import Context
from junctura.analyses.registry import get_analysis
from junctura.core.errors import InputError
from junctura.core.progress import Progress
from junctura.core.reading import ReadReport
from junctura.core.sources import SourceFile
from junctura.engine.dataset import read_dataset
from junctura.engine.execution import execute
from junctura.engine.finished import FinishedRun
from junctura.engine.segments import load_report, write_report, write_segment
from junctura.services.files import FileView, files_at
from junctura.services.readings import segment_folders
from junctura.services.site import Site
from junctura.services.tasks import Claim, Success
from junctura.store.tables import Reading

PREVIEW_TRACES = 200


def read(site: Site, claim: Claim, progress: Progress) -> Success:
    with site.database.reading() as db:
        reading = db.get_one(Reading, claim.task_id)
        kind = reading.dataset.kind
        files = files_at(db, reading.dataset_id, reading.revision)
        earlier, files_read = _extendable(site, db, reading, files)
    sources = [SourceFile(file.path, site.files.upload(file.blob)) for file in files]
    if reading.is_preview:
        return _preview(site, claim, reading, sources, progress)

    if earlier is not None:
        # New files that make no sense alone, such as a companion, are read with all the others.
        with suppress(InputError), site.files.new_output(claim.folder) as folder:
            added = write_segment(folder, kind, sources[files_read:], reading.options, progress)
            if not added.report.self_contained:
                raise InputError("These files depend on the others.")
            rows = (earlier.rows or 0) + len(added)
            return Success({"segments": [*earlier.segments, claim.folder], "rows": rows})
    with site.files.new_output(claim.folder) as folder:
        whole = write_segment(folder, kind, sources, reading.options, progress)
    return Success({"segments": [claim.folder], "rows": len(whole)})


def _extendable(
    site: Site, db: Session, reading: Reading, files: Sequence[FileView]
) -> tuple[Reading | None, int]:
    """The last reading with these options, and its file count, if the files only add to it."""
    finished = (
        sql.select(Reading)
        .filter_by(dataset_id=reading.dataset_id, is_preview=False, state="succeeded")
        .where(Reading.revision < reading.revision)
        .order_by(Reading.revision.desc())
    )
    earlier = next((r for r in db.scalars(finished) if r.options == reading.options), None)
    if earlier is None or not load_report(segment_folders(site, earlier)).self_contained:
        return None, 0
    before = files_at(db, earlier.dataset_id, earlier.revision)
    return (earlier, len(before)) if list(files[: len(before)]) == before else (None, 0)


def _preview(
    site: Site, claim: Claim, reading: Reading, sources: Sequence[SourceFile], progress: Progress
) -> Success:
    few = read_dataset("", "traces", sources, reading.options, None, progress, PREVIEW_TRACES)
    analysis = get_analysis("histograms")
    context = Context(cache_folder=site.settings.data_dir / "cache")
    # The report is shown on its own, so its notes are kept out of the summary.
    result = execute(
        analysis, [replace(few, report=ReadReport())], [], analysis.parameters(), context
    )
    with site.files.new_output(claim.folder) as folder:
        FinishedRun(analysis.name, {}, result, {}).store(folder)
        write_report(folder, few.report)
    return Success({"segments": [claim.folder], "rows": len(few)})
