"""`junctura serve`, `junctura worker` and `junctura token`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from junctura.cli import terminal

if TYPE_CHECKING:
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

    with terminal.refusals():
        serve_site(open_site(data_dir), host, port, worker)


def worker(data_dir: terminal.DataDir = None) -> None:
    """Run a worker on its own. It waits for a database that is away."""
    from junctura.services.settings import load_settings
    from junctura_worker.main import run_worker, wait_for_database

    with terminal.refusals():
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

    with terminal.refusals():
        site, user = _open_as(member, data_dir)
        project = None if upload_to is None else projects.named(site, user, upload_to).id
        request = validated(accounts.TokenRequest, {"name": name, "upload_to": project}, "token")
        print(accounts.create_api_token(site, user, request).secret)


@token.command("list")
def list_all(member: Member = None, data_dir: terminal.DataDir = None) -> None:
    """Print each API token's id, name, scope and last use."""
    from junctura.services import projects
    from junctura.services.accounts import credentials as accounts

    with terminal.refusals():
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

    with terminal.refusals():
        accounts.revoke_api_token(*_open_as(member, data_dir), id)


@token.command()
def link(port: Port = 8000, data_dir: terminal.DataDir = None) -> None:
    """Print a link that signs the first administrator in."""
    from junctura.cli.serving import origin_of, sign_in_link

    with terminal.refusals():
        site = open_site(data_dir)
        print(sign_in_link(site, origin_of(site, "127.0.0.1", port)))


def _open_as(member: str | None, data_dir: Path | None) -> tuple["Site", "User"]:
    from junctura.services.accounts import credentials as accounts
    from junctura.services.accounts import members

    site = open_site(data_dir)
    return site, accounts.owner(site) if member is None else members.named(site, member)


def open_site(data_dir: Path | None) -> "Site":
    from junctura.services.settings import load_settings
    from junctura.services.site import Site

    site = Site(load_settings(data_dir))
    site.prepare()
    return site
