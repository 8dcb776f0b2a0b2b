"""Invitations, passwords, disabling, profiles, and the commands for them."""

import unicodedata

from typer.testing import CliRunner

from harness.service.people import (
    PASSWORD,
    client,
    code_of,
    instrument,
    invite,
    join,
    new_project,
    status,
)
from junctura.cli.main import app


def signs_in(server, name, password=PASSWORD):
    return client(server).post("/sign-in", json={"name": name, "password": password}).is_success


def choose(server, link, password):
    return client(server).post("/set-password", json={"code": code_of(link), "password": password})


def test_an_invitation_works_once_for_a_sound_password(server):
    invited = invite(server, "Zoë")
    name, link = invited["name"], invited["link"]
    assert status(server, "POST", "/members", {"name": name.upper()}) == 409
    assert not signs_in(server, name, "")
    for weak in ("short", "abababababababab"):
        assert choose(server, link, weak).status_code == 422
    assert choose(server, link, "café au lait, merci").status_code == 204
    assert choose(server, link, PASSWORD).status_code == 401
    typed = [unicodedata.normalize("NFD", text) for text in (name.upper(), "café au lait, merci")]
    assert signs_in(server, f" {typed[0]} ", typed[1])


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(server):
    member, other_browser = join(server), client(server)
    other_browser.post("/sign-in", json={"name": member.name, "password": PASSWORD})
    assert other_browser.get("/me").status_code == 200
    change = {"password": "a different phrase"}
    assert member.browser.put("/me/password", json=change).status_code == 403
    assert member.browser.put("/me/password", json=change | {"current": PASSWORD}).is_success
    assert other_browser.get("/me").status_code == 401
    assert member.browser.get("/me").status_code == 200
    assert not signs_in(server, member.name)


def test_a_reset_ends_everything_that_can_read_but_instruments_go_on(server):
    member = join(server)
    uploader = instrument(member, new_project(member))
    first, second = (server.json("POST", f"/members/{member.id}/reset")["link"] for _ in "12")
    assert member.browser.get("/me").status_code == status(member, "GET", "/me") == 401
    assert not signs_in(server, member.name)
    assert status(uploader, "GET", "/datasets") == 200
    assert choose(server, first, PASSWORD).status_code == 401
    assert choose(server, second, PASSWORD).status_code == 204


def test_a_disabled_member_has_no_way_in_and_their_projects_can_be_handed_over(server):
    member, heir = join(server), join(server)
    dataset = member.dataset({})
    uploader = instrument(member, new_project(member))
    path = f"/members/{member.id}"
    assert status(server, "POST", f"{path}/hand-over", {"to": heir.id}) == 409

    server.json("PATCH", path, json={"disabled": True})
    assert status(member, "GET", "/me") == status(uploader, "GET", "/me") == 401
    assert not signs_in(server, member.name)
    assert status(server, "POST", f"{path}/hand-over", {"to": heir.id}) == 204
    assert status(heir, "GET", f"/datasets/{dataset}") == 200
    owned = [project for project in heir.json("GET", "/projects") if project["role"] == "own"]
    assert [project["personal"] for project in owned] == [True, False, False]

    server.json("PATCH", path, json={"disabled": False})
    assert member.browser.get("/me").status_code == 401
    assert status(member, "GET", f"/datasets/{dataset}") == 404
    assert status(member, "POST", "/datasets", {"name": "a new start"}) == 201


def test_only_its_maker_or_an_administrator_changes_a_profile(server):
    maker, other = join(server), join(server)
    for member, expected in (maker, 200), (other, 403), (server, 200), (maker, 200):
        assert status(member, "PUT", "/profiles/Shared STM", {"step_nm": 0.01}) == expected
    assert status(other, "DELETE", "/profiles/SHARED stm") == 403
    assert other.json("GET", "/profiles")["shared stm"] == {"step_nm": 0.01}
    assert status(maker, "DELETE", "/profiles/shared stm") == 204


def test_the_shell_manages_members_and_tokens(tmp_path):
    def shell(*arguments, exit_code=0):
        result = CliRunner().invoke(app, [*arguments, "--data-dir", str(tmp_path)])
        assert result.exit_code == exit_code, result.output
        return result.output

    assert shell("member", "invite", "second").startswith("http://127.0.0.1:8000/sign-in#code=")
    assert "no administrator" in shell("member", "disable", "owner", exit_code=2)
    assert "owner, second" in shell("member", "reset", "nobody", exit_code=2)
    shell("member", "promote", "second")
    shell("member", "disable", "owner")
    assert shell("member", "list").splitlines() == [
        "owner: administrator, disabled",
        "second: administrator, no password",
    ]
    shell("member", "enable", "owner")

    whose = ("--member", "second")
    shell("token", "create", "stm", "--upload-to", "", *whose, exit_code=2)
    assert shell("token", "create", "stm", "--upload-to", "my data", *whose).strip().isalnum()
    assert shell("token", "list") == ""
    token_id, described = shell("token", "list", *whose).split("  ")
    assert described == "stm: uploads into My data, never used\n"
    shell("token", "revoke", token_id, *whose)
    assert shell("token", "list", *whose) == ""
