"""`junctura serve`, `junctura worker` and `junctura token`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from junctura.cli import terminal

if TYPE_CHECKING:
    from junctura.services.site import Site

token = typer.Typer(no_args_is_help=True, help="Access to the server.")

Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")]


def serve(
    port: Port = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    data_dir: terminal.DataDir = None,
    worker: Annotated[bool, typer.Option(help="Run a worker beside the web server.")] = True,
) -> None:
    """Serve the page and the REST API, with one worker, and print a sign-in link."""
    from junctura.cli.serving import serve_site

    with terminal.refusals():
        serve_site(_open_site(data_dir), host, port, worker)


def worker(data_dir: terminal.DataDir = None) -> None:
    """Run a worker on its own."""
    from junctura_worker.main import run_worker

    with terminal.refusals():
        run_worker(_open_site(data_dir).settings)


@token.command()
def create(name: str, data_dir: terminal.DataDir = None) -> None:
    """Print a new API token. NAME says what it is for."""
    from junctura.services import accounts

    with terminal.refusals():
        site = _open_site(data_dir)
        print(accounts.create_api_token(site, accounts.owner(site), name).secret)


@token.command()
def link(port: Port = 8000, data_dir: terminal.DataDir = None) -> None:
    """Print a new sign-in link for a server on this machine."""
    from junctura.cli.serving import sign_in_link

    with terminal.refusals():
        print(sign_in_link(_open_site(data_dir), "127.0.0.1", port))


def _open_site(data_dir: Path | None) -> "Site":
    from junctura.services.settings import load_settings
    from junctura.services.site import Site

    site = Site(load_settings(data_dir))
    site.prepare()
    return site
