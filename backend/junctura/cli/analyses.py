"""`junctura run` and `junctura analyses`."""

import atexit
import gc
from pathlib import Path
from typing import Annotated

import typer

from junctura.cli import terminal


def run(
    analysis: Annotated[str, typer.Argument(help="One of those that `junctura analyses` lists.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE|FOLDER]...", help="Read as one dataset.", show_default=False),
    ] = None,
    read: terminal.ReadPairs = None,
    parameters: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A parameter; @FILE takes a file's text."),
    ] = None,
    columns: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Attach a table's columns, matched on `trace`."),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Keep the rows with this value, or LOW..HIGH."),
    ] = None,
) -> None:
    """Run an analysis with no server, and write result.json, table.csv and report.html."""
    # Importing numba and torch makes very many lasting objects. Searching them for garbage,
    # again and again and once more on exit, would take longer than many analyses.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)

    from junctura.engine.local import run_with
    from junctura.reporting.output_folder import check_output_folder

    with terminal.refusals(), terminal.progress_bar() as progress:
        check_output_folder(out, [*(paths or ()), *(columns or ())])
        wanted: dict[str, list[str]] = {}
        for column, value in terminal.split_pairs(where, "--where"):
            wanted.setdefault(column, []).append(value)
        finished = run_with(
            analysis,
            paths,
            terminal.settings_from(read, "--read"),
            columns or (),
            wanted,
            terminal.settings_from(parameters, "--set"),
            progress,
        )
        progress(1, "Writing the results")
        finished.save(out)
    lines = [finished.summary["headline"], *(f"- {note}" for note in finished.summary["notes"])]
    typer.echo(terminal.printable("\n".join([*lines, f"Report: {out / 'report.html'}"])))


def describe(
    name: Annotated[
        str | None, typer.Argument(help="An analysis, or `read` for the read options.")
    ] = None,
) -> None:
    """List the analyses, or one's parameters."""
    from junctura.analyses.registry import NAMES, get_analysis
    from junctura.engine.reference import fields_of
    from junctura.traces.io.options import ReadOptions

    if name is None:
        for each in NAMES:
            typer.echo(f"{each:17}{get_analysis(each).description}")
        return
    with terminal.refusals():
        model = ReadOptions if name == "read" else get_analysis(name).parameters
    for field in fields_of(model):
        default = f" = {field.default_text}" if field.default_text else ""
        typer.echo(f"{field.name}{default}\n    {field.help}")
