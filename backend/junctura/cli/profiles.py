"""`junctura profile`."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from junctura.cli import terminal

if TYPE_CHECKING:
    from junctura.engine.profiles import Profiles

profile = typer.Typer(no_args_is_help=True, help="Read options saved under an instrument's name.")


def _profiles(data_dir: Path | None) -> "Profiles":
    from junctura.core.folders import default_data_folder
    from junctura.engine.profiles import Profiles

    return Profiles(data_dir or default_data_folder())


@profile.command()
def save(name: str, read: terminal.ReadPairs = None, data_dir: terminal.DataDir = None) -> None:
    """Save read options, to be used as --read profile=NAME."""
    with terminal.refusals():
        _profiles(data_dir).save(name, terminal.settings_from(read, "--read"))


@profile.command("list")
def list_all(data_dir: terminal.DataDir = None) -> None:
    """Print every profile and its options."""
    with terminal.refusals():
        for name, options in _profiles(data_dir).all().items():
            pairs = " ".join(f"{key}={value}" for key, value in options.items())
            typer.echo(terminal.printable(f"{name}: {pairs}"))


@profile.command()
def delete(name: str, data_dir: terminal.DataDir = None) -> None:
    """Forget a profile. Datasets that used it keep its options."""
    with terminal.refusals():
        _profiles(data_dir).delete(name)
