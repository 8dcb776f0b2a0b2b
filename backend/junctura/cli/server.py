"""`junctura serve`, `junctura worker` and `junctura token`."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from junctura.cli import terminal

if TYPE_CHECKING:
    from junctura.services.backup.archive import Entry
    from junctura.services.site import Site
    from junctura.store.tables import User


token = typer.Typer(no_args_is_help=True, help="Access to the server.")

Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")]
Member = Annotated[
    str | None, typer.Option(metavar="NAME", help="Whose. By default, the first administrator's.")
]


def serve(
    port: Port = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    data_dir: terminal.DataDir = None,
    worker: Annotated[bool, typer.Option(help="Run a worker beside the web server.")] = True,
) -> None:
    """Serve the page and the REST API, with one worker, and print a sign-in link."""
    from junctura.cli.serving import serve_site

    with terminal.exit_on_refusal():
        serve_site(open_site(data_dir), host, port, worker)


def worker(data_dir: terminal.DataDir = None) -> None:
    """Run a worker on its own. It waits for a database that is away."""
    from junctura.services.site import load_settings
    from junctura_worker.main import run_worker, wait_for_database

    with terminal.exit_on_refusal():
        settings = load_settings(data_dir)
        wait_for_database(settings)
        run_worker(settings)


@token.command()
def create(
    name: str,
    member: Member = None,
    upload_to: Annotated[
        str | None,
        typer.Option(metavar="PROJECT", help="It may only upload into this project (name or id)."),
    ] = None,
    data_dir: terminal.DataDir = None,
) -> None:
    """Print a new API token. NAME says what it is for."""
    from junctura.core.errors import validated
    from junctura.services import projects
    from junctura.services.accounts import credentials as accounts

    with terminal.exit_on_refusal():
        site, user = _open_as(member, data_dir)
        project = None if upload_to is None else projects.find_by_name(site, user, upload_to).id
        request = validated(accounts.TokenRequest, {"name": name, "upload_to": project}, "token")
        print(accounts.create_api_token(site, user, request).secret)


@token.command("list")
def list_tokens(member: Member = None, data_dir: terminal.DataDir = None) -> None:
    """Print each API token's id, name, scope and last use."""
    from junctura.services import projects
    from junctura.services.accounts import credentials as accounts

    with terminal.exit_on_refusal():
        site, user = _open_as(member, data_dir)
        names = {project.id: project.name for project in projects.list_all(site, user)}
        for one in accounts.list_api_tokens(site, user):
            into = one.upload_to and names.get(one.upload_to, one.upload_to)
            scope = f"uploads into {into}" if into else "everything"
            used = f"used {one.used_at:%Y-%m-%d}" if one.used_at else "never used"
            print(terminal.printable(f"{one.id}  {one.name}: {scope}, {used}"))


@token.command()
def revoke(id: str, member: Member = None, data_dir: terminal.DataDir = None) -> None:
    """Revoke the API token with this id."""
    from junctura.services.accounts import credentials as accounts

    with terminal.exit_on_refusal():
        accounts.revoke_api_token(*_open_as(member, data_dir), id)


@token.command()
def link(port: Port = 8000, data_dir: terminal.DataDir = None) -> None:
    """Print a link that signs the first administrator in."""
    from junctura.cli.serving import server_origin, sign_in_link

    with terminal.exit_on_refusal():
        site = open_site(data_dir)
        print(sign_in_link(site, server_origin(site, "127.0.0.1", port)))


def _open_as(member: str | None, data_dir: Path | None) -> tuple["Site", "User"]:
    from junctura.services.accounts import credentials as accounts
    from junctura.services.accounts import members

    site = open_site(data_dir)
    return site, accounts.first_administrator(site) if member is None else members.find_by_name(
        site, member
    )


def open_site(data_dir: Path | None) -> "Site":
    from junctura.services.site import Site, load_settings

    site = Site(load_settings(data_dir))
    site.prepare()
    return site


Folder = Annotated[Path, typer.Argument(metavar="FOLDER", help="The backup's folder.")]


def backup(folder: Folder, data_dir: terminal.DataDir = None) -> None:
    """Copy the database and files to a folder, or check, mend and update that copy."""
    from junctura.core.errors import InputError
    from junctura.services.backup.saving import back_up
    from junctura.services.site import Site, load_settings

    with terminal.exit_on_refusal(), terminal.progress_bar() as progress:
        site = Site(load_settings(data_dir))
        if not site.files.output("").is_dir():
            raise InputError(f"{site.settings.data_dir} is not a server's data. Give --data-dir.")
        site.prepare()
        saved = back_up(site, folder, progress)
    manifest = saved.manifest
    files = [entry for name, entry in manifest.files.items() if name not in manifest.databases]
    typer.echo(f"Backed up {_contents(files)} to {folder}.")
    _list("These were damaged in the backup, and have been mended", saved.mended)
    trouble = "These are missing or damaged in the data folder"
    _list(f"{trouble}. Copy them back from the backup", saved.only_in_backup, err=True)
    _list(f"{trouble}, and the backup has no whole copy", saved.lost, err=True)
    if saved.only_in_backup or saved.lost:
        raise typer.Exit(terminal.REFUSED)


def restore(folder: Folder, data_dir: terminal.DataDir = None) -> None:
    """Fill an empty server from a backup. Either may use SQLite or PostgreSQL."""
    from junctura.services.backup import restoring
    from junctura.services.site import Site, load_settings

    with terminal.exit_on_refusal(), terminal.progress_bar() as progress:
        site = Site(load_settings(data_dir))
        site.prepare()
        restored = restoring.restore(site, folder, progress)
    typer.echo(f"Restored {_contents(restored.files.values())}, as of {restored.created}.")
    if restored.lost:
        heading = "These are missing or damaged in the backup, and the server does without them"
        _list(heading, restored.lost, err=True)
        raise typer.Exit(terminal.REFUSED)


def _contents(files: Collection["Entry"]) -> str:
    from junctura.core.wording import counted

    megabytes = sum(entry.size_bytes for entry in files) / 1e6
    return f"the database and {counted(len(files), 'file')} ({megabytes:,.1f} MB)"


def _list(heading: str, files: list[str], err: bool = False) -> None:
    if files:
        typer.echo(terminal.printable("\n  ".join([f"{heading}:", *files])), err=err)
