"""The gate: links, cookies, hosts and tokens."""

import pytest

from harness.service.people import FROM_PAGE, PASSWORD, client, code_of, invite, join, with_token


def sign_in(browser, name, password=PASSWORD, address=None):
    headers = {"X-Forwarded-For": address} if address else {}
    return browser.post("/sign-in", json={"name": name, "password": password}, headers=headers)


def test_a_link_signs_in_and_other_sites_cannot_use_the_session(server):
    browser = client(server)
    assert browser.get(f"{server.url}/").headers["location"] == "/sign-in"
    assert browser.get(f"{server.url}/sign-in?code=wrong").status_code == 401
    cookie = browser.get(server.link).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    assert "Secure" not in cookie
    assert browser.get("/datasets").status_code == 200
    assert browser.post("/datasets", json={"name": "forged"}).status_code == 403
    assert sign_in(client(server, {"Origin": "http://other.example"}), "owner").status_code == 403


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("localhost:8000", 200),
        ("LOCALHOST.", 200),
        ("[::1]:8000", 200),
        ("192.0.2.7", 200),
        ("other.example", 400),
        ("localhost.other.example", 400),
        ("127.0.0.1.other.example:8000", 400),
        ("other.example@localhost", 400),
        ("", 400),
    ],
)
def test_only_the_servers_own_names_are_answered(server, host, expected):
    for path in ("/me", f"{server.url}/sign-in"):
        assert server.http.get(path, headers={"Host": host}).status_code == expected


def test_no_secret_serves_another_purpose(server):
    invitation = code_of(invite(server)["link"])
    for secret in (code_of(server.link), invitation, *join(server).browser.cookies.values()):
        assert with_token(server, secret).http.get("/me").status_code == 401
    for secret in (server.token, invitation):
        assert client(server).get(f"{server.url}/sign-in?code={secret}").status_code == 401
    chosen = {"code": server.token, "password": PASSWORD}
    assert client(server).post("/set-password", json=chosen).status_code == 401


def test_a_token_is_shown_once_and_can_be_revoked(server):
    token = server.json("POST", "/tokens", json={"name": "notebook"})
    holder = with_token(server, token["secret"])

    def used_at():
        holder.json("GET", "/datasets")
        return next(t for t in server.json("GET", "/tokens") if t["id"] == token["id"])["used_at"]

    assert token["used_at"] is None
    first_use = used_at()
    assert first_use is not None
    assert used_at() == first_use, "a second request should write nothing"
    assert token["secret"] not in server.http.get("/tokens").text
    assert server.http.delete(f"/tokens/{token['id']}").status_code == 204
    assert holder.http.get("/datasets").status_code == 401


def test_a_group_server_from_its_first_link_to_a_locked_out_administrator(deploy):
    public = "https://junctura.example.org"
    with deploy(JUNCTURA_PUBLIC_URL=public, JUNCTURA_ALLOWED_HOSTS="stm, Old.example") as server:
        with server.running("--no-worker"):
            for host, expected in ("junctura.example.org", 200), ("old.example", 200), ("x", 400):
                assert server.http.get("/me", headers={"Host": host}).status_code == expected
            assert server.link.startswith(f"{public}/sign-in?code=")
            link = server.link.replace(public, server.url)
            cookie = client(server).get(link).headers["set-cookie"]
            assert cookie.startswith("__Host-")
            assert "Secure" in cookie
            browser = client(server, {"Cookie": cookie.partition(";")[0], **FROM_PAGE})
            assert browser.post("/sign-out").status_code == 204
            assert browser.get("/me").status_code == browser.get(link).status_code == 401

            me = server.json("GET", "/me")
            assert sign_in(client(server), me["name"], "").status_code == 401
            for change in ({"disabled": True}, {"administrator": False}):
                assert server.http.patch(f"/members/{me['id']}", json=change).status_code == 409

            reset = server.cli("member", "reset", "Owner").stdout
            assert reset.startswith(f"{public}/sign-in#code=")
            chosen = {"code": code_of(reset), "password": PASSWORD}
            assert client(server).post("/set-password", json=chosen).status_code == 204
            assert sign_in(client(server), "owner").status_code == 204
        server.start("--no-worker")
        server.stop()
        assert server.link == f"{public}/sign-in"

        stored = b"".join(file.read_bytes() for file in server.data_dir.glob("junctura.sqlite*"))
        assert not stored or b"$argon2id$" in stored
        for secret in (PASSWORD, server.token, code_of(reset), code_of(link)):
            assert secret.encode() not in stored
