"""The page in Chromium. Every test also fails on a console error or a request to another host."""

import csv
import io
import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from harness.reference_data import shared
from harness.service.browser import check_accessibility, draw_all, drop, expect_drawn, watched_page
from harness.service.servers import Server
from harness.traces import samples
from junctura.traces.simulator import Molecule, simulate_traces
from junctura.traces.sweeps.simulator import simulate_sweeps

MARKUP = '=1+1<img src=x onerror="throw 1"><b>bold</b><a href="x">%{y}'


# The page is the same over either database.
@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("page")) as running:
        yield running


@pytest.fixture
def page(browser, server):
    with watched_page(browser, server.url) as watched:
        watched.goto(server.link)
        yield watched


def click(scope, name):
    buttons = scope.get_by_role("button", name=name, exact=True)
    buttons.or_(scope.get_by_role("link", name=name, exact=True)).last.click()


def download(page, scope, name):
    with page.expect_download() as started:
        click(scope, name)
    return started.value.path()


def figure(page, name):
    expect_drawn(page, name)
    return page.locator(f'figure:has(.plot[data-name="{name}"])')


def saved_numbers(page, name):
    text = download(page, figure(page, name), "Save as CSV").read_text("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def column(page, title):
    expect(page.locator("#table td").first).to_be_visible()
    number = page.locator("#table th").all_inner_texts().index(title) + 1
    return page.locator(f"#table td:nth-child({number})").all_inner_texts()


def night(folder, molecules):
    folder.mkdir()
    for seed in range(2):
        traces = simulate_traces(150, molecules, seed=seed + 2 * len(molecules))
        np.save(folder / f"block {seed}.npy", traces.conductance_g0)
    return folder


def test_a_days_work_with_traces(page, tmp_path):
    expect(page.locator("h1")).to_have_text("Library")
    drop(page, "#traces .drop", night(tmp_path / "blank", []))
    expect(page.locator(".headline")).to_contain_text("no molecule")
    click(page, "Library")
    expect(page.locator("h1")).to_have_text("Library")

    # From a dropped folder to a sorted result is one click.
    drop(page, "#traces .drop", night(tmp_path / "last night", [Molecule(log_g0=-3.5, share=0.4)]))
    for name in ("histogram-1d", "histogram-2d", "drift", "yield"):
        expect_drawn(page, name)
    check_accessibility(page)
    click(page, "Sort the traces")
    molecular = page.locator(".classes li", has_text="molecular-1")
    expect(molecular).to_contain_text(re.compile(r"(3[3-9]|4[0-6])(\.\d)?%.*log G −3\.[3-6]"))
    sorted_address = page.url
    expect_drawn(page, "histogram-1d")
    check_accessibility(page)

    click(molecular, "Browse")
    title = page.locator("figure h2")
    expect(title).to_contain_text("Trace")
    first = title.inner_text()
    page.keyboard.press("3")
    expect(title).not_to_have_text(first)
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_text("This trace: unclear")).to_be_visible()
    check_accessibility(page)

    click(page, "Compare")
    click(page.get_by_role("row", name="blank"), "Compare with this")
    assert {"blank", "last night"} <= {row["series"] for row in saved_numbers(page, "histogram-1d")}

    page.goto(sorted_address)
    page.emulate_media(color_scheme="dark")
    picture = download(page, figure(page, "histogram-1d"), "Save as SVG").read_text("utf-8")
    assert "molecular-1" in picture
    assert "fill: rgb(255, 255, 255)" in picture
    assert download(page, figure(page, "histogram-1d"), "Save as PNG").read_bytes()[1:4] == b"PNG"
    click(page, "Publish")
    expect(page.locator(".methods")).to_contain_text("The 300 traces of “last night”")
    check_accessibility(page)

    click(page, "Results")
    click(molecular, "Split this class")
    expect(page.locator(".notes").first).to_contain_text("= molecular-1")
    click(page, "last night")
    expect(page.get_by_role("link", name="Open the sorted traces")).to_be_visible()
    expect(page.locator("#classes li li", has_text="molecular-1")).to_contain_text("Find two")


def test_a_days_work_with_dna(page):
    reference = (
        pl.read_csv(shared("dna/reference.csv"), infer_schema_length=None)
        .filter(gamma_lr_mev=50, gamma_d_mev=10, temperature_k=300)
        .head(5)
    )
    page.get_by_label("DNA sequences").fill("\n".join(reference["sequence"]))
    click(page, "Compute conductance")
    shown = [float(text) for text in column(page, "Conductance (G₀)")]
    assert shown == pytest.approx(reference["g_voltage_temperature"].to_list(), rel=1e-3)
    click(page, "Conductance (G₀)")
    expect(page.locator("th[aria-sort]")).to_be_visible()
    assert [float(text) for text in column(page, "Conductance (G₀)")] == sorted(shown)

    click(page, "Change and run again")
    page.get_by_label("Dephasing").fill("10, 30")
    check_accessibility(page)
    click(page, "Run")
    assert column(page, "γ_d (meV)") == ["10", "30"] * 5
    draw_all(page)
    expect(figure(page, "sorted")).to_contain_text(reference["sequence"][0])
    check_accessibility(page)

    logs = np.array(column(page, "log G/G₀"), float).reshape(5, 2)
    click(page.locator(".heading"), "Compare")
    expect(page.locator(".headline")).to_contain_text("over 5 sequences")
    points = [list(row.values())[1:3] for row in saved_numbers(page, "agreement")]
    assert np.sort(np.array(points, float), 0) == pytest.approx(np.sort(logs, 0), abs=0.01)
    check_accessibility(page)
    click(page, "Open the run")

    click(page, "Design a better one")
    expect(page.get_by_label("Pattern")).to_have_value(f"N{{{len(reference['sequence'][0])}}}")
    page.get_by_label("Pattern").fill("GNNG")
    click(page, "Run")
    expect(page.locator(".headline")).to_contain_text("The highest conductance is that of G")
    assert len(column(page, "Sequence")) == 16
    assert len(saved_numbers(page, "substitutions")) == 16
    click(page, "Publish")
    expect(page.locator(".methods")).to_contain_text("pattern = GNNG")
    expect(page.locator(".methods")).to_contain_text("γ_d = 10 meV")


def trash_once_loaded(page):
    """A request that is still to come would fail, and show in the console."""
    expect(page.locator("#classes")).to_contain_text("No molecule in 1,000 traces")
    expect_drawn(page, "drift")
    draw_all(page)
    click(page, "Move to trash")


def test_the_example_is_described_found_and_trashed(page):
    click(page, "Try an example")
    expect(page.locator(".headline")).to_contain_text("molecular levels at")
    click(page, "Edit details")
    page.get_by_label("Molecule", exact=True).fill("bipyridine")
    page.get_by_label("Tags").fill("good tip, overnight")
    check_accessibility(page)
    click(page, "Save")
    click(page, "good tip")
    expect(page.locator(".datasets li")).to_have_count(1)
    page.get_by_label("Search").fill("example")
    expect(page.locator(".datasets li")).to_have_count(2)
    check_accessibility(page)

    click(page, "Example: blank")
    trash_once_loaded(page)
    expect(page.locator("h1")).to_have_text("Trash")
    check_accessibility(page)
    click(page.get_by_role("row", name="Example: blank"), "Restore")
    trash_once_loaded(page)
    page.once("dialog", lambda dialog: dialog.accept())
    click(page, "Delete for good")
    expect(page.locator("main")).to_contain_text("The trash is empty")


def test_a_figures_view_is_in_its_address_and_its_numbers_are_the_servers(page, server):
    run = server.run("histograms", server.dataset({"t.npy": samples.npy(0, 100)}))["id"]
    page.goto(f"{server.url}/#/runs/{run}")
    figure(page, "histogram-1d").get_by_text("Change the view").click()
    figure(page, "histogram-1d").get_by_label("Bins per decade").fill("5")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("bins_per_decade=5"))
    page.reload()
    rows = [row for row in saved_numbers(page, "histogram-1d") if row["series"] == "All traces"]
    curve = server.json("GET", f"/runs/{run}/figures/histogram-1d?bins_per_decade=5")["data"][0]
    assert [float(row["log(G/G₀)"]) for row in rows] == curve["x"]
    assert [float(row["Samples per trace and decade"]) for row in rows] == curve["y"]


def test_missing_options_are_asked_for_and_save_as_a_profile(page, server):
    dataset = server.dataset({"volts.npy": samples.npy(0, 50, 7.748)}, read={"unit": "volt"})
    page.goto(f"{server.url}/#/datasets/{dataset}")
    page.locator("[name=gain_a_per_v]").fill("1e-6")
    page.locator("[name=bias_v]").fill("0.13")
    check_accessibility(page)
    click(page, "Read the files")
    expect(page.locator(".headline")).to_contain_text("50 traces")

    click(page, "Files")
    page.get_by_text("Read options", exact=True).click()
    page.locator("[name=bias_v]").fill("0.1")
    page.locator("#reading + .grid").scroll_into_view_if_needed()
    expect(page.locator('.plot[data-name="histogram-1d"]')).to_contain_text("gold 0.9")
    check_accessibility(page)

    page.once("dialog", lambda dialog: dialog.accept("STM"))
    click(page, "Save as a profile")
    expect(page.get_by_label("Instrument profile")).to_have_value("stm")
    read = server.json("GET", f"/datasets/{dataset}")["read"]
    assert server.json("GET", "/profiles")["stm"] == read
    click(page, "Overview")
    expect(page.locator(".headline")).to_contain_text("gold at 0.9")


def test_a_failed_run_asks_for_the_unit_alone_and_leaves_each_folder_its_bias(page, server):
    files = {
        f"Vbias_{bias_mv}mV_Amp_1uAV/t.npy": samples.npy(first, first + 30, 0.07748 * bias_mv)
        for first, bias_mv in ((0, 100), (30, 200))
    }
    page.goto(f"{server.url}/#/runs/{server.submit('histograms', server.dataset(files))}")
    expect(page.locator(".asking [name]")).to_have_count(1)
    page.get_by_label("Unit").select_option("volt")
    click(page, "Read the files")
    expect(page.locator(".headline")).to_contain_text(re.compile("60 traces.*gold at 0.9"))


def test_a_recording_of_sweeps_opens_on_its_curves(page, server):
    sweeps = simulate_sweeps(6, np.full(6, 0.8))
    np.save(content := io.BytesIO(), np.c_[sweeps.bias_v.ravel(), sweeps.current_a.ravel()])
    dataset = server.dataset({"iv.npy": content.getvalue()}, read={"unit": "ampere"})
    page.goto(f"{server.url}/#/datasets/{dataset}")
    expect_drawn(page, "current-2d")
    expect(page.get_by_text("Sort the traces")).to_have_count(0)
    page.get_by_role("link", name="Browse the").click()
    expect(figure(page, "trace")).to_contain_text("Current (nA)")


def test_a_run_is_cancelled_and_a_failure_says_why(page, server):
    page.goto(f"{server.url}/#/runs/{server.submit('dna-conductance', length=10)}")
    click(page, "Cancel")
    expect(page.locator(".state")).to_have_text("cancelled")

    failing = server.submit("histograms", server.dataset({"blank.csv": b""}))
    page.goto(f"{server.url}/#/runs/{failing}")
    expect(page.get_by_role("alert").filter(has_text="blank.csv")).to_be_visible()
    click(page, "Runs")
    expect(page.get_by_role("cell", name="blank.csv")).to_be_visible()
    check_accessibility(page)


def expect_only_text(page):
    expect(page.locator("main")).to_contain_text(MARKUP)
    assert page.locator("main :is(img[src=x], a[href=x], .plot a, b:text-is('bold'))").count() == 0


def test_markup_and_formulas_stay_text(page, browser, server, tmp_path):
    dataset = server.dataset({"t.npy": samples.npy(0, 120)}, name=MARKUP, read=samples.READ)
    details = {"molecule": MARKUP, "solvent": MARKUP, "tags": [MARKUP], "notes": MARKUP}
    server.json("PATCH", f"/datasets/{dataset}", json={"details": details})
    labels = np.where(samples.kinds(0, 120) == "tunnelling", "other", MARKUP)
    content = pl.DataFrame({"trace": range(120), MARKUP: labels}).write_csv()
    server.json("PUT", f"/datasets/{dataset}/columns/labels.csv", content=content)
    run = server.run("supervised-nn", dataset, column=MARKUP, seeds=1, bin_sweep=False)["id"]
    fasta = server.dataset({"s.fasta": f">{MARKUP}\nGGAG\n"}, "sequences")

    for address, last in [
        ("", ".datasets"),
        (f"datasets/{dataset}", "#classes li li"),
        (f"files/{dataset}", "th"),
        (f"traces/{dataset}?run={run}", "dl"),
        (f"datasets/{fasta}", "#table td"),
        (f"runs/{run}?tab=publish", ".methods"),
        (f"runs/{run}", ".classes"),
    ]:
        page.goto(f"{server.url}/#/{address}")
        expect(page.locator(last).first).to_be_visible()
        expect_only_text(page)
    draw_all(page)
    expect_only_text(page)
    expect(figure(page, "histogram-1d").locator(".legendtext", has_text=MARKUP)).to_have_count(1)
    assert {row["series"] for row in saved_numbers(page, "histogram-1d")} == {f"'{MARKUP}", "other"}
    assert set(server.table({"id": run})["class"]) == {f"'{MARKUP}", "other"}

    (tmp_path / "report.html").write_bytes(server.http.get(f"/runs/{run}/report.html").content)
    with watched_page(browser, tmp_path.as_uri()) as offline:
        offline.goto((tmp_path / "report.html").as_uri())
        draw_all(offline)
        expect_only_text(offline)
        assert saved_numbers(offline, "histogram-1d")[0]["series"] in (f"'{MARKUP}", "other")
        check_accessibility(offline)


def test_the_menu_leads_to_every_other_view_and_keeps_the_theme(page):
    for name in ("Account", "Members", "Status", "Trash", "API"):
        page.get_by_text("Menu").click()
        click(page.locator(".menu"), name)
        expect(page).to_have_title(re.compile(name, re.IGNORECASE))
    expect(page.get_by_text("POST /runs/{id}/cancel")).to_be_visible()
    page.get_by_text("Menu").click()
    page.get_by_label("Theme").select_option("dark")
    page.reload()
    expect(page.locator("html")).to_have_css("background-color", "rgb(18, 23, 30)")


def test_a_rewritten_files_earlier_traces_are_shown_and_can_be_dropped(page, server, tmp_path):
    first, second = samples.npy(0, 30), samples.npy(30, 60)
    dataset = server.dataset({"a.npy": first, "a.npy?revise=true": second}, read=samples.READ)
    page.goto(f"{server.url}/#/files/{dataset}")
    earlier = page.locator("#earlier-versions")
    expect(earlier).to_contain_text("Kept 30 traces that only earlier versions of a.npy held")
    assert download(page, earlier, "a.npy").read_bytes() == first
    check_accessibility(page)

    click(page, "Remove a.npy")
    expect(page.locator("#files")).to_have_count(0)
    (tmp_path / "a.npy").write_bytes(second)
    page.locator(".drop input[multiple]").set_input_files(tmp_path / "a.npy")
    expect(page.locator("#files h2")).to_have_text("1 file")
    expect(earlier).to_have_count(0)
    assert server.reading(dataset)["rows"] == 30
