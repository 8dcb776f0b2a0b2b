"""The folder that `junctura run` writes: result.json, table.csv and report.html."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from junctura.core.errors import InputError
from junctura.core.spreadsheets import without_formulas
from junctura.engine.finished import MODEL_FILE, RECORD_FILE, FinishedRun

_TABLE_FILE = "table.csv"
_REPORT_FILE = "report.html"
_ALWAYS_WRITTEN = (RECORD_FILE, _TABLE_FILE, _REPORT_FILE)
_WRITTEN = (*_ALWAYS_WRITTEN, MODEL_FILE)


def is_earlier_output(file: Path) -> bool:
    """Results saved inside a folder of measurements must not become input to the next run."""
    ours = file.name in _WRITTEN or file.stem == "exported"
    return ours and all((file.parent / name).is_file() for name in _ALWAYS_WRITTEN)


def check_output_folder(folder: Path, inputs: Iterable[Path] = ()) -> None:
    """An earlier run's output may be replaced; nothing else may."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the results.")
    read = {path.resolve() for path in inputs}
    for file in _existing_outputs(folder):
        if file.resolve() in read or not is_earlier_output(file):
            raise InputError(f"The results would overwrite {file}. Name another folder for them.")


def write_output_folder(run: FinishedRun, folder: Path) -> None:
    from junctura.engine.report import render_report

    folder.mkdir(parents=True, exist_ok=True)
    # Written aside first, so that an interruption leaves the old results or the new, not a mix.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as name:
        aside = Path(name)
        run.write_record(aside)
        without_formulas(run.result.table).write_csv(aside / _TABLE_FILE)
        (aside / _REPORT_FILE).write_text(render_report(run), encoding="utf-8")
        for stale in _existing_outputs(folder):
            stale.unlink()
        for file in aside.iterdir():
            file.replace(folder / file.name)


def _existing_outputs(folder: Path) -> list[Path]:
    candidates = [*(folder / name for name in _WRITTEN), *folder.glob("exported.*")]
    return [file for file in candidates if file.exists()]
