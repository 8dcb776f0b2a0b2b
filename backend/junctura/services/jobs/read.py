"""Reading a dataset's files into segments, or a few of its traces for a preview."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sql
from sqlalchemy.orm import Session

from junctura.analyses.base import Context, Result, Selection
from junctura.analyses.registry import get_analysis
from junctura.analyses.shared.parameters import TraceParameters
from junctura.core.errors import InputError
from junctura.core.progress import Progress, subprogress
from junctura.core.reading import ReadReport
from junctura.core.sources import StoredFile
from junctura.engine.dataset import read_dataset
from junctura.engine.execution import execute
from junctura.engine.readings.retention import VersionHistory
from junctura.engine.readings.segments import load_dataset, load_manifest, write_report
from junctura.engine.readings.updating import StoredReading, update_reading
from junctura.engine.results import FinishedRun
from junctura.services.datasets.files import stored_files
from junctura.services.datasets.identities import file_histories, has_same_locations
from junctura.services.datasets.live import TALLY_FOLDER
from junctura.services.datasets.readings import segment_folders
from junctura.services.scheduling.tasks import Claim, Success
from junctura.services.site import Site
from junctura.store.tables import File, Reading

PREVIEW_TRACES = 200


def perform_reading(site: Site, claim: Claim, progress: Progress) -> Success:
    with site.database.reading() as db:
        reading = db.get_one(Reading, claim.task_id)
        kind, files = reading.dataset.kind, stored_files(site, db, reading)
        others = _finished_readings(db, reading)
        base, earlier = _base_reading(others, reading), None
        if base:
            earlier = StoredReading(
                stored_files(site, db, base), segment_folders(site, base), base.rows or 0
            )
    with site.files.new_output(claim.folder) as folder:
        if reading.is_preview:
            stored = _store_preview(site, folder, reading, files, progress)
        else:
            reading_progress = progress if reading.live is None else subprogress(progress, 0, 0.7)
            lenders = [part for other in others for part in segment_folders(site, other)]
            known = _history(site, reading, others), list(dict.fromkeys(lenders))
            stored = update_reading(
                earlier, folder, kind, files, reading.options, reading_progress, *known
            )
        if reading.live is not None:
            is_alike = base and base.live == reading.live
            tallied = site.files.output(base.folder or "") if base and is_alike else None
            _store_live_tally(folder, reading, stored, tallied, subprogress(progress, 0.7, 1))
    return Success({"segments": [each.name for each in stored.segments], "rows": stored.rows})


def _finished_readings(db: Session, reading: Reading) -> Sequence[Reading]:
    """The dataset's other whole readings, newest first."""
    finished = (
        sql.select(Reading)
        .filter_by(dataset_id=reading.dataset_id, is_preview=False, state="succeeded")
        .where(Reading.revision <= reading.revision)
        .order_by(Reading.revision.desc(), Reading.created_at.desc())
    )
    return [] if reading.is_preview else db.scalars(finished).all()


def _base_reading(others: Sequence[Reading], reading: Reading) -> Reading | None:
    """The latest reading with these options. A live one goes on from the last live one."""
    alike = [each for each in others if each.options == reading.options]
    live = [each for each in alike if each.live is not None and reading.live is not None]
    return next(iter(live or alike), None)


def _history(site: Site, reading: Reading, others: Sequence[Reading]) -> VersionHistory | None:
    rewritten = sql.select(File.revision).filter_by(dataset_id=reading.dataset_id, replaced=True)
    with site.database.reading() as db:
        if db.scalar(rewritten.limit(1)) is None:
            return None
    replaced = {
        p: each.replaced for p, each in file_histories(site, reading).items() if each.replaced
    }
    alike = next((other for other in others if has_same_locations(other, reading)), None)
    manifest = load_manifest(segment_folders(site, alike)) if alike else None
    return VersionHistory(replaced, manifest.superseded() if manifest else set())


def _store_live_tally(
    folder: Path, reading: Reading, stored: StoredReading, tallied: Path | None, progress: Progress
) -> None:
    from junctura.analyses.live.tally import NO_TRACES, tally

    dataset = load_dataset("", "traces", stored.segments)
    parameters = TraceParameters.model_validate(reading.live)
    earlier = FinishedRun.load(tallied / TALLY_FOLDER).result if tallied else None

    def compute(selection: Selection, parameters: TraceParameters, context: Context) -> Result:
        return tally(selection, parameters, earlier, stored.unchanged_rows, progress)

    try:
        analysis = replace(get_analysis("histograms"), compute=compute)
        result = execute(analysis, [dataset], [], parameters, Context(folder)).without_duplicates()
    except InputError as error:
        # The reading itself is sound, and the next update can build on it.
        result = Result({"error": str(error)}, NO_TRACES)
    (folder / TALLY_FOLDER).mkdir()
    FinishedRun("histograms", {}, result, {}).store(folder / TALLY_FOLDER)


def _store_preview(
    site: Site, folder: Path, reading: Reading, files: list[StoredFile], progress: Progress
) -> StoredReading:
    analysis = get_analysis("histograms")
    context = Context(cache_folder=site.settings.data_dir / "cache")
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
        sources = [file.whole(Path(scratch)) for file in files]
        few = read_dataset("", "traces", sources, reading.options, None, progress, PREVIEW_TRACES)
        # The report is shown on its own, so its notes are kept out of the summary.
        unreported = replace(few, report=ReadReport())
        result = execute(analysis, [unreported], [], analysis.parameters(), context)
    FinishedRun(analysis.name, {}, result, {}).store(folder)
    write_report(folder, few.report)
    return StoredReading(files, [folder], len(few))
