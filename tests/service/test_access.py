import re

import httpx
import pytest


@pytest.fixture
def stranger(server):
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        yield client


def test_only_the_sign_in_page_and_health_check_answer_a_stranger(server, stranger):
    described = server.json("GET", "/openapi.json")["paths"]
    requests = [(m, re.sub(r"{.*?}", "x", path)) for path, ms in described.items() for m in ms]
    assert len(requests) > 25
    others = ["/static/app.js", "/plotly.min.js", "/api/v1/openapi.json", "/docs", "/health/"]
    for method, path in requests + [("get", path) for path in others]:
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            response = stranger.request(method, path, headers=headers)
            assert response.status_code == 401, path
            assert response.headers["content-type"] == "application/problem+json"
    assert stranger.get("/").headers["location"] == "/sign-in"
    assert stranger.get("/health").json() == {"status": "ok"}
    assert "Sign in" in stranger.get("/sign-in").text


def test_a_link_signs_in_and_other_sites_cannot_use_the_session(server, stranger):
    assert stranger.get("/sign-in?code=wrong").status_code == 401
    cookie = stranger.get(server.link).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert stranger.get("/api/v1/datasets").status_code == 200
    assert stranger.post("/api/v1/datasets", json={"name": "forged"}).status_code == 403


def test_a_links_code_is_not_an_api_token(server, stranger):
    headers = {"Authorization": f"Bearer {server.link.partition('=')[2]}"}
    assert stranger.get("/api/v1/datasets", headers=headers).status_code == 401


def test_a_token_is_stored_hashed_and_can_be_revoked(server, stranger):
    token = server.json("POST", "/tokens", json={"name": "instrument"})
    headers = {"Authorization": f"Bearer {token['secret']}"}
    assert stranger.get("/api/v1/datasets", headers=headers).status_code == 200
    for file in server.data_dir.glob("*.sqlite*"):
        assert token["secret"].encode() not in file.read_bytes()
    assert token["secret"] not in server.http.get("/tokens").text

    assert server.http.delete(f"/tokens/{token['id']}").status_code == 204
    assert stranger.get("/api/v1/datasets", headers=headers).status_code == 401


def test_signing_out_ends_the_session_and_the_link(deploy):
    with deploy() as server:
        server.start("--no-worker")
        try:
            with httpx.Client(base_url=server.url, trust_env=False) as browser:
                browser.get(server.link)
                kept = dict(browser.cookies)
                browser.post("/api/v1/sign-out", headers={"X-Junctura-Page": "1"})
                browser.cookies.update(kept)
                assert browser.get("/api/v1/datasets").status_code == 401
                assert browser.get(server.link).status_code == 401
                fresh = server.cli("token", "link", "--port", server.port).stdout.strip()
                assert browser.get(fresh).status_code == 303
        finally:
            server.stop()
