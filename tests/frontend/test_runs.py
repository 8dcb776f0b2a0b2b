"""A run's page, and comparisons."""

import io
import re

import numpy as np

from harness.service.browser import (
    check_accessibility,
    click,
    drag,
    expect,
    expect_drawn,
    expect_trace,
    simulated_dataset,
)
from harness.traces import samples
from junctura.traces.simulator import simulate_traces

MARKUP = "<img src=x>%{x}"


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


def test_a_run_on_an_earlier_reading_is_marked_and_its_box_searches_that_reading(page, server):
    dataset = simulated_dataset(server, 60)
    run = server.run("histograms", dataset)
    server.json("PATCH", f"/datasets/{dataset}", json={"read": {"step_nm": 0.05}})
    for address in (f"datasets/{dataset}", "runs"):
        page.goto(f"{server.url}/#/{address}")
        marked = page.locator("li, tr").filter(has=page.locator(f'a[href$="{run["id"]}"]'))
        expect(marked).to_contain_text("earlier reading")
    for address in (f"compare?runs={run['id']}", f"traces/{dataset}?run={run['id']}"):
        page.goto(f"{server.url}/#/{address}")
        expect(page.get_by_role("note")).to_contain_text(re.compile("read options.* changed"))
    expect_trace(page, 0)
    page.get_by_role("link", name="Show the present ones").click()
    expect(page.get_by_role("note")).to_have_count(0)
    expect_trace(page, 0)

    def opened_run(analysis):
        expect(page.locator(".headline")).to_contain_text(analysis)
        return server.json("GET", f"/runs/{page.url.rpartition('/')[2]}")

    page.goto(f"{server.url}/#/runs/{run['id']}")
    expect_drawn(page, "histogram-2d")
    check_accessibility(page)
    drag(page, "histogram-2d", "Select a box", (0.4, 0.4), (0.6, 0.6))
    click(page, "Find these traces")
    assert opened_run("pass through")["datasets"][0]["reading"] == run["datasets"][0]["reading"]
    click(page, "Run again")
    expect(page.get_by_role("note")).to_have_count(0)
    assert opened_run("pass through")["datasets"][0]["read"] == {"step_nm": 0.05}


def test_a_click_relabels_a_group_and_trains_again(page, server):
    file = io.BytesIO()
    np.save(file, simulate_traces(300).conductance_g0)
    dataset = server.dataset({"traces.npy": file.getvalue()}, read={"step_nm": 0.005})
    first = server.run("train-filter", dataset, groups=12, epochs=1)
    page.goto(f"{server.url}/#/runs/{first['id']}")
    tiles, again = page.locator(".wall .tile"), page.get_by_role("button", name="Train again")
    expect(tiles).to_have_count(12)
    expect(again).to_be_disabled()
    expect(tiles.first).to_contain_text("molecular")
    tiles.first.click()
    check_accessibility(page)
    again.click()
    page.wait_for_url(lambda url: first["id"] not in url)
    second = server.wait(page.url.rpartition("/")[2])
    # The new run's own wall, on which nothing is changed yet.
    expect(page.locator(".wall + .row")).to_contain_text("0 labels changed")
    expect(tiles.first).to_contain_text("tunnelling")
    assert second["parameters"]["labels"] == "1=tunnelling"
    assert second["summary"]["wall_id"] == first["summary"]["wall_id"]


def test_the_blank_is_two_clicks_away(page, server):
    tunnelling = samples.simulated().conductance_g0[samples.kinds(0, 2000) == "tunnelling"]
    blank = io.BytesIO()
    np.save(blank, tunnelling[:300])
    server.dataset({"b.npy": blank.getvalue()}, name="blank", read=samples.READ)
    page.goto(f"{server.url}/#/traces/{simulated_dataset(server, 600, MARKUP)}")
    page.locator("main").get_by_role("link", name="Compare").click()
    expect(page.get_by_role("button", name="Compare classes")).to_be_visible()
    check_accessibility(page)
    click(page, "Compare with this")
    expect(page.locator(".headline")).to_contain_text(f"in {MARKUP}; none in blank")
    expect_drawn(page, "difference")
    expect(page.locator('.plot[data-name="difference"] .legendtext')).to_have_text(
        f"{MARKUP} − blank"
    )


def test_dna_conditions_and_runs_are_compared(page, server):
    other = server.run("dna-conductance", length=3, gamma_lr_mev=1000)
    run = server.run("dna-conductance", length=3, gamma_d_mev=[0, 1, 10])
    page.goto(f"{server.url}/#/compare")
    page.get_by_label("First run").select_option(run["id"])
    expect_drawn(page, "agreement")
    page.get_by_label("Second condition").select_option(index=1)
    log_g = server.table(run)["log10_g"].to_numpy().reshape(32, 3)
    largest = max(log_g[:, 1] - log_g[:, 0], key=abs)
    expect(page.locator("tbody tr").first).to_contain_text(f"{largest:.4g}")
    page.get_by_label("Second run").select_option(other["id"])
    expect(page.get_by_role("row", name="gamma_lr_mev 50.0 1000.0")).to_be_visible()
    check_accessibility(page)
