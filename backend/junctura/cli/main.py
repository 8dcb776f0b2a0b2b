"""The commands, gathered. Each imports what it needs when it runs, to start quickly."""

import io
import sys
from typing import Annotated

import typer

import junctura
from junctura.cli import accounts as members
from junctura.cli import analyses, server
from junctura.cli import analyses as profiles
from junctura.cli import analyses as repeat
from junctura.cli import server as backups

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(server.serve)
app.command()(server.worker)
app.command()(backups.backup)
app.command()(backups.restore)
app.command()(analyses.run)
app.command()(repeat.repeat)
app.command("analyses")(analyses.describe)
app.add_typer(server.token, name="token")
app.add_typer(members.member, name="member")
app.add_typer(profiles.profile, name="profile")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"junctura {junctura.__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Finds the classes among break-junction traces, and the conductance of DNA sequences."""
    # Messages hold Greek letters, which a redirected Windows console cannot encode.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
