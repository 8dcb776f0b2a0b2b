"""`junctura repeat`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from junctura.cli import terminal

DIFFERS = 1


def repeat(
    bundle: Annotated[Path, typer.Argument(help="A run's bundle, zipped or unpacked.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
) -> None:
    """Repeat a run from its bundle, and check that it gives the same table."""
    from junctura.engine import repeating
    from junctura.engine.finished import RECORD_FILE
    from junctura.reporting.output_folder import check_output_folder

    with (
        terminal.refusals(),
        terminal.progress_bar() as progress,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
    ):
        check_output_folder(out, [bundle, bundle / RECORD_FILE])
        run, differences = repeating.repeat(bundle, Path(scratch), progress)
        run.save(out)
    verdict = f"The table {'differs from' if differences else 'is the same as'} the original."
    lines = [run.summary["headline"], verdict, *differences, f"Report: {out / 'report.html'}"]
    typer.echo(terminal.printable("\n".join(lines)))
    if differences:
        raise typer.Exit(DIFFERS)
