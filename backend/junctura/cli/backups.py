"""`junctura backup` and `junctura restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from junctura.cli import terminal

if TYPE_CHECKING:
    from junctura.services.backup.folder import Manifest

Folder = Annotated[Path, typer.Argument(metavar="FOLDER", help="The backup's folder.")]


def backup(folder: Folder, data_dir: terminal.DataDir = None) -> None:
    """Copy the database and files to a folder, or bring that copy up to date, while serving."""
    from junctura.core.errors import InputError
    from junctura.core.wording import listed
    from junctura.services.backup.saving import back_up
    from junctura.services.settings import load_settings
    from junctura.services.site import Site

    with terminal.refusals(), terminal.progress_bar() as progress:
        site = Site(load_settings(data_dir))
        if not site.files.output("").is_dir():
            raise InputError(f"{site.settings.data_dir} is not a server's data. Give --data-dir.")
        site.prepare()
        saved = back_up(site, folder, progress)
        if saved.damaged:
            raise InputError(
                f"The backup in {folder} is written, but these are missing or damaged in the data "
                f"folder: {listed(saved.damaged)}."
            )
    typer.echo(f"Backed up {_contents(saved.manifest)} to {folder}.")


def restore(folder: Folder, data_dir: terminal.DataDir = None) -> None:
    """Fill an empty server from a backup. Either may use SQLite or PostgreSQL."""
    from junctura.services.backup import restoring
    from junctura.services.settings import load_settings
    from junctura.services.site import Site

    with terminal.refusals(), terminal.progress_bar() as progress:
        site = Site(load_settings(data_dir))
        site.prepare()
        manifest = restoring.restore(site, folder, progress)
    typer.echo(f"Restored {_contents(manifest)}, as of {manifest.created}.")


def _contents(manifest: "Manifest") -> str:
    from junctura.core.wording import counted

    megabytes = sum(entry.size_bytes for entry in manifest.files.values()) / 1e6
    return f"the database and {counted(len(manifest.files) - 1, 'file')} ({megabytes:,.1f} MB)"
