"""`junctura member`: whoever has the server's shell acts as an administrator."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from junctura.cli import terminal
from junctura.cli.server import Port, open_site

if TYPE_CHECKING:
    from junctura.services.accounts.members import MemberLink
    from junctura.services.site import Site

member = typer.Typer(no_args_is_help=True, help="The group's members.")


@member.command("list")
def list_members(data_dir: terminal.DataDir = None) -> None:
    """Print every member."""
    from junctura.services.accounts import credentials as accounts
    from junctura.services.accounts import members

    with terminal.exit_on_refusal():
        site = open_site(data_dir)
        for one in members.list_all(site, accounts.first_administrator(site)):
            role = "administrator" if one.administrator else "member"
            print(terminal.printable(f"{one.name}: {role}, {one.state}"))


@member.command()
def invite(
    name: str,
    administrator: Annotated[bool, typer.Option("--administrator")] = False,
    port: Port = 8000,
    data_dir: terminal.DataDir = None,
) -> None:
    """Make an account, and print the link with which its member chooses a password."""
    from junctura.core.errors import validated
    from junctura.services.accounts import credentials as accounts
    from junctura.services.accounts import members

    with terminal.exit_on_refusal():
        site = open_site(data_dir)
        given = {"name": name, "administrator": administrator}
        invitation = validated(members.Invitation, given, "invitation")
        _print_link(
            site, port, members.invite(site, accounts.first_administrator(site), invitation)
        )


@member.command()
def reset(name: str, port: Port = 8000, data_dir: terminal.DataDir = None) -> None:
    """End a member's password, sessions and full tokens, and print a link for a new password."""
    from junctura.services.accounts import credentials as accounts
    from junctura.services.accounts import members

    with terminal.exit_on_refusal():
        site = open_site(data_dir)
        member_id = members.find_by_name(site, name).id
        _print_link(
            site, port, members.reset_password(site, accounts.first_administrator(site), member_id)
        )


@member.command()
def disable(name: str, data_dir: terminal.DataDir = None) -> None:
    """Stop a member's sign-ins and tokens. Their data stay."""
    _change(name, data_dir, disabled=True)


@member.command()
def enable(name: str, data_dir: terminal.DataDir = None) -> None:
    """Let a disabled member in again."""
    _change(name, data_dir, disabled=False)


@member.command()
def promote(name: str, data_dir: terminal.DataDir = None) -> None:
    """Make a member an administrator."""
    _change(name, data_dir, administrator=True)


def _change(name: str, data_dir: Path | None, **fields: bool) -> None:
    from junctura.services.accounts import credentials as accounts
    from junctura.services.accounts import members

    with terminal.exit_on_refusal():
        site = open_site(data_dir)
        request = members.MemberChange.model_validate(fields)
        members.change(
            site, accounts.first_administrator(site), members.find_by_name(site, name).id, request
        )


def _print_link(site: "Site", port: int, invited: "MemberLink") -> None:
    from urllib.parse import urljoin

    from junctura.cli.serving import server_origin

    print(urljoin(server_origin(site, "127.0.0.1", port), invited.link))
