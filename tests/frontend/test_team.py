"""From an invitation to a shared project."""

from harness.service.browser import check_accessibility, click, expect
from harness.service.people import PASSWORD, join, new_dataset, status, with_token

NAME = "<b>Newcomer</b> & co"


def test_someone_is_invited_shares_a_project_makes_a_token_and_signs_in_again(page, server):
    colleague = join(server)
    page.context.clear_cookies()
    page.goto(f"{server.link}#/members")
    page.get_by_label("Their name").fill(NAME)
    click(page, "Make an invitation link")
    link = page.locator(".secret code").inner_text()
    expect(page.get_by_role("cell", name=NAME)).to_be_visible()
    check_accessibility(page)

    page.goto(link)
    expect(page.get_by_label("Name")).to_have_value(NAME)
    page.get_by_label("Password").fill(PASSWORD)
    check_accessibility(page)
    click(page, "Save and sign in")
    page.wait_for_url(f"{server.url}/")

    page.goto(f"{server.url}/#/projects")
    page.get_by_label("Name", exact=True).fill("Thiols")
    click(page, "Make a project")
    page.get_by_label(colleague.name).select_option("view")
    click(page, "Save sharing")
    expect(page.get_by_text("Saved: shared with 1 member.")).to_be_visible()
    check_accessibility(page)

    page.goto(f"{server.url}/#/account")
    page.get_by_label("What it is for").fill("notebook")
    click(page, "Make a token")
    notebook = with_token(server, page.locator(".secret code").inner_text())
    check_accessibility(page)
    dataset = new_dataset(notebook, None, {})
    assert status(colleague, "GET", f"/datasets/{dataset}") == 404

    page.context.clear_cookies()
    page.goto(f"{server.url}/sign-in#/files/{dataset}")
    page.get_by_label("Name").fill(NAME.lower())
    page.get_by_label("Password").fill(PASSWORD)
    click(page, "Sign in")
    click(page, "Move…")
    click(page, "Move")
    expect(page.locator(".project-line")).to_contain_text("Thiols · shared with 1 member")
    assert status(colleague, "GET", f"/datasets/{dataset}") == 200
