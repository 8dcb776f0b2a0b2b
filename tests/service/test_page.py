import polars as pl
import pytest
from playwright.sync_api import expect

import junctura
from tests import samples
from tests.service.browser import chromium, expect_drawn, watched_page
from tests.support import shared


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, server):
    with watched_page(browser, server.url) as watched:
        watched.goto(server.link)
        yield watched


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def column(page, name):
    expect(page.locator("#table td").first).to_be_visible()
    number = page.locator("#table th").all_inner_texts().index(name) + 1
    return page.locator(f"#table td:nth-child({number})").all_inner_texts()


def test_a_newcomer_sees_an_swp_plot_and_can_go_into_a_class(page):
    click(page, "Try an example")
    expect_drawn(page, "swp")
    page.get_by_role("link", name="Analyse class").first.click()
    click(page, "Histograms")
    click(page, "Run")
    expect(page.locator(".notes")).to_contain_text("of 2,000 traces: class")
    expect_drawn(page, "histogram-2d")

    page.get_by_role("link", name="Example: simulated traces").click()
    expect(page.locator("#classes li li", has_text="Class A").get_by_role("link")).to_have_text(
        "histograms"
    )


def test_an_igor_folder_is_uploaded_previewed_and_classified(page):
    folder = shared("traces/real/igor-block")
    page.locator("#traces input[webkitdirectory]").set_input_files(folder)
    expect(page.locator("h1")).to_have_text("igor-block")
    expect(page.locator("#reading")).to_contain_text("0.0005 nm")
    expect_drawn(page, "traces")

    page.locator(".tabs button", has_text="PCA").click()
    click(page, "Run")
    for figure in ("swp", "histogram-1d", "histogram-2d", "correlation", "projection"):
        expect_drawn(page, figure)
    expect(page.locator("#table")).to_contain_text("of 100")


def test_pasted_sequences_give_their_conductances_in_a_sortable_table(page):
    reference = (
        pl.read_csv(shared("dna/reference.csv"), infer_schema_length=None)
        .filter(gamma_lr_mev=50, gamma_d_mev=10, temperature_k=300)
        .head(5)
    )
    page.get_by_label("DNA sequences").fill("\n".join(reference["sequence"]))
    click(page, "Compute conductance")
    shown = [float(text) for text in column(page, "conductance_g0")]
    assert shown == pytest.approx(reference["g_voltage_temperature"].to_list(), rel=1e-3)
    expect_drawn(page, "histogram")

    click(page, "conductance_g0")
    expect(page.locator("th[aria-sort]")).to_be_visible()
    assert [float(text) for text in column(page, "conductance_g0")] == sorted(shown)


def test_the_preview_follows_the_options_and_they_save_as_a_profile(page, server):
    dataset = server.dataset({"volts.npy": samples.npy(0, 50, 7.748)}, read={"unit": "volt"})
    page.goto(f"{server.url}/#/datasets/{dataset}")
    expect(page.locator(".needed [name=gain_a_per_v]")).to_be_visible()
    page.locator("[name=gain_a_per_v]").fill("1e-6")
    page.locator("[name=bias_v]").fill("0.1")
    expect_drawn(page, "histogram-1d")

    page.once("dialog", lambda dialog: dialog.accept("STM"))
    click(page, "Save as a profile")
    expect(page.get_by_label("Instrument profile")).to_have_value("stm")
    assert (
        server.json("GET", "/profiles")["stm"] == server.json("GET", f"/datasets/{dataset}")["read"]
    )


def test_a_run_is_cancelled_and_a_failure_says_why(page, server):
    page.goto(f"{server.url}/#/runs/{server.submit('dna-conductance', length=10)}")
    click(page, "Cancel")
    expect(page.locator(".state")).to_have_text("cancelled")

    failing = server.submit("histograms", server.dataset({"blank.csv": b""}))
    page.goto(f"{server.url}/#/runs/{failing}")
    expect(page.get_by_role("alert")).to_contain_text("blank.csv")


def test_markup_in_names_stays_text(page, server):
    markup = '<img src=x onerror="throw 1"><b>bold</b>'
    dataset = server.dataset({"s.fasta": f">{markup}\nGGAG\n"}, "sequences", name=markup)
    page.goto(f"{server.url}/#/runs/{server.run('dna-conductance', dataset)['id']}")
    assert column(page, "name") == [markup]
    page.get_by_role("link", name=markup).click()
    expect(page.locator("h1")).to_have_text(markup)
    assert page.locator("main img, main b").count() == 0


def test_the_api_page_makes_a_token_and_lists_the_requests(page):
    page.get_by_role("link", name="API", exact=True).click()
    page.get_by_label("Token name").fill("notebook")
    click(page, "Make a token")
    expect(page.get_by_role("cell", name="notebook")).to_be_visible()
    expect(page.get_by_text("POST /runs/{id}/cancel")).to_be_visible()


def test_a_saved_report_draws_without_a_server(browser, tmp_path):
    run = junctura.run("pca-nn", samples.simulated().traces)
    run.save(tmp_path)
    with watched_page(browser, tmp_path.as_uri()) as page:
        page.goto((tmp_path / "report.html").as_uri())
        for name in run.figure_names:
            expect_drawn(page, name)
