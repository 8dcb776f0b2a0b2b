"""Members of a test server's group, each with a client of their own."""

import copy
import secrets

import httpx

from harness.service.servers import TIMEOUT_S

PASSWORD = "gold wire snaps twice"
FROM_PAGE = {"X-Junctura-Page": "1"}


def client(server, headers=None):
    # Loopback has no TLS, and loading the certificates is slow.
    return httpx.Client(
        base_url=f"{server.url}/api/v1",
        headers=headers,
        timeout=TIMEOUT_S + 10,
        trust_env=False,
        verify=False,
        limits=httpx.Limits(max_keepalive_connections=0),
    )


def with_token(server, secret):
    """The server, as the holder of that token sees it."""
    seen = copy.copy(server)
    seen.http = client(server, {"Authorization": f"Bearer {secret}"})
    return seen


def code_of(link):
    return link.strip().partition("code=")[2]


def invite(server, name="member", administrator=False):
    body = {"name": f"{name} {secrets.token_hex(3)}", "administrator": administrator}
    return server.json("POST", "/members", json=body)


def join(server, name="member", administrator=False):
    """A new member: the server through their token, and their signed-in `browser`."""
    invited = invite(server, name, administrator)
    browser = client(server, FROM_PAGE)
    chosen = {"code": code_of(invited["link"]), "password": PASSWORD}
    browser.post("/set-password", json=chosen).raise_for_status()
    member = with_token(server, browser.post("/tokens", json={"name": "tests"}).json()["secret"])
    member.id, member.name, member.browser = invited["id"], invited["name"], browser
    return member


def instrument(member, project):
    token = member.json("POST", "/tokens", json={"name": "instrument", "upload_to": project})
    return with_token(member, token["secret"])


def new_project(member, name="project", **sharing):
    return member.json("POST", "/projects", json={"name": name, **sharing})["id"]


def new_dataset(member, project, files, name="data", **fields):
    dataset = member.json("POST", "/datasets", json={"name": name, "project": project, **fields})
    member.upload(dataset["id"], files)
    return dataset["id"]


def status(member, method, path, body=None):
    return member.http.request(method, path, json=body).status_code


def move(member, path, project):
    return status(member, "POST", f"{path}/move", {"project": project})
