"""The trace browser, linked plots and comparisons, in Chromium."""

import io
import itertools
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from harness.service.browser import check_accessibility, expect_drawn, watched_page
from harness.service.servers import eventually
from harness.traces import samples

# The requests behind these pages are tested on both deployments.
pytestmark = pytest.mark.parametrize("deploy", ["sqlite"], indirect=True)

MARKUP = "<img src=x>%{x}"
LASSOED = """plot => plot.data.flatMap(({ selectedpoints = [], customdata }) =>
  selectedpoints.map(i => [customdata[i]].flat()[0]))"""


@pytest.fixture
def page(browser, server):
    with watched_page(browser, server.url) as watched:
        watched.context.set_extra_http_headers({"Authorization": f"Bearer {server.token}"})
        yield watched


def night(server, count=300, name="night"):
    return server.dataset({"a.npy": samples.npy(0, count)}, name=name, read=samples.READ)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def expect_trace(page, number):
    expect(page.get_by_role("heading", name=f"Trace {number}", exact=True)).to_be_visible()


def drag(page, figure, tool, *corners):
    """Corners are shares of the plot's width and height."""

    plot = page.locator(f'.plot[data-name="{figure}"]')
    plot.scroll_into_view_if_needed()
    card = page.locator("figure", has=plot)
    card.get_by_role("button", name=tool).click()
    expect(card.get_by_role("button", name=tool)).to_have_attribute("aria-pressed", "true")
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    for number, (x, y) in enumerate(corners):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=2)
        if number == 0:
            page.mouse.down()
    page.mouse.up()
    return card


def test_label_by_key_train_and_review_the_least_certain(page, server):
    dataset = night(server)
    page.goto(f"{server.url}/#/traces/{dataset}")
    expect_trace(page, 0)
    kinds = samples.kinds(0, 24).to_list()
    keys = {"molecular": "1", "tunnelling": "2", "unclear": "3"}
    # Faster than they can be drawn, with a slip that is undone.
    for key in [*(keys[kind] for kind in kinds), "3", "u", "ArrowLeft"]:
        page.keyboard.press(key)
    expect_trace(page, 23)
    counts = [str(kinds.count(kind) or "") for kind in keys]
    expect(page.locator(".keys > div > span")).to_have_text([*counts, ""])
    page.reload()
    expect_trace(page, 23)
    expect(page.get_by_text(f"This trace: {kinds[23]}, by")).to_be_visible()
    check_accessibility(page)

    click(page, "Train, then review the least certain")
    page.wait_for_url(re.compile(r"sort=probability.*trace="))
    table = server.table({"id": re.search(r"run=(\w+)", page.url)[1]})
    assert (
        table["trained_as"].to_list()
        == [k if k != "unclear" else None for k in kinds] + [None] * 276
    )
    doubtful = table[24:].sort("probability", nulls_last=True, maintain_order=True)["trace"]
    for key, place in [("1", 0), ("End", 1), ("Home", -1)]:
        expect_trace(page, doubtful[place])
        page.keyboard.press(key)
    # The first has a label by now.
    expect_trace(page, doubtful[1])


def test_a_label_outlasts_a_broken_connection_and_leaving_the_view(page, server):
    dataset = night(server, 20)
    page.goto(f"{server.url}/#/traces/{dataset}")
    expect_trace(page, 0)
    for number in (1, 2):
        page.keyboard.down("ArrowRight")
        expect_trace(page, number)
    page.keyboard.up("ArrowRight")
    expect(page).to_have_url(re.compile("trace=2$"))
    page.get_by_label("Label of key 4").fill(MARKUP)
    page.keyboard.press("Enter")
    page.evaluate("() => { window.online = fetch; fetch = () => Promise.reject(); }")
    page.keyboard.press("4")
    expect(page.get_by_text("1 label not saved yet")).to_be_visible()
    page.evaluate("() => { location.hash = '#/api'; fetch = online; }")
    counts = f"/readings/{server.reading(dataset)['id']}/labels"
    assert eventually(lambda: server.json("GET", counts)) == {MARKUP: 1}


def test_a_point_shows_its_trace_and_shapes_make_selections(page, server):
    run = server.run("vector-classification", night(server))
    page.goto(f"{server.url}/#/runs/{run['id']}")
    plot = page.locator('.plot[data-name="polar"]')
    plot.scroll_into_view_if_needed()
    lone = server.table(run).sort("distance", nulls_last=True, descending=True)["trace"][0]
    point = plot.locator(".point")
    expect(point).to_have_count(300)
    numbers = plot.evaluate("plot => plot.data.flatMap(each => each.customdata.map(([n]) => n))")
    point.nth(numbers.index(lone)).hover(force=True)
    expect(plot.locator(".hovertext")).to_contain_text(f"trace {lone}")
    point.nth(numbers.index(lone)).click(force=True)
    expect(page.locator(".picked b")).to_have_text(f"Trace {lone}")
    expect_drawn(page, "trace")

    card = drag(page, "polar", "Lasso", (0.5, 0.45), (0.85, 0.6), (0.8, 0.8), (0.5, 0.8))
    expect(card.get_by_role("button", name="Keep")).to_be_visible()
    # All 300 are drawn, so Plotly's own choice is the truth.
    lassoed = plot.evaluate(LASSOED)
    assert 20 < len(lassoed) < 280
    page.get_by_text("Merge or rename classes").click()
    check_accessibility(page)
    card.get_by_role("button", name="Browse").click()
    expect_trace(page, min(lassoed))
    order = f"/readings/{run['datasets'][0]['reading']}/order"
    stored = server.json("POST", order, json={"where": {"selection 1": "yes"}})["traces"]
    # One may lie within rounding of the outline.
    assert len(set(stored) ^ set(lassoed)) <= 1

    drag(page, "trace", "Select a box", (0.5, 0.5), (0.7, 0.65))
    click(page, "Find these traces")
    expect(page.locator(".headline")).to_contain_text(f"of {len(stored)} traces pass through")
    page.get_by_text("Merge or rename classes").click()
    page.get_by_label("inside becomes").fill(MARKUP)
    expect(page.get_by_label("New column")).to_have_value("classes 1")
    click(page, "Keep")
    expect(page.get_by_role("listitem").filter(has_text=f"{MARKUP}: Browse")).to_be_visible()

    page.goto(f"{server.url}/#/runs/{run['id']}")
    card = drag(page, "separation", "Select a range", (0.5, 0.5), (0.7, 0.5))
    card.get_by_role("button", name="Keep").click()
    expect(card).to_contain_text(re.compile(r"[1-9]\d* of 300 traces are kept as selection 2"))


def test_the_blank_is_two_clicks_away(page, server):
    tunnelling = samples.simulated().conductance_g0[samples.kinds(0, 2000) == "tunnelling"]
    blank = io.BytesIO()
    np.save(blank, tunnelling[:300])
    server.dataset({"b.npy": blank.getvalue()}, name="blank", read=samples.READ)
    page.goto(f"{server.url}/#/traces/{night(server, 600, MARKUP)}")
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


def test_a_lasso_is_read_in_the_view_that_is_shown(page, server):
    strands = "\n".join(map("".join, itertools.product("ACGT", repeat=3)))
    dataset = server.dataset({"all.txt": strands}, "sequences")
    run = server.run("dna-conductance", dataset, gamma_d_mev=[1, 10], gamma_lr_mev=[50, 1000])
    page.goto(f"{server.url}/#/runs/{run['id']}?mechanism.gamma_lr_mev=1000")
    card = drag(page, "mechanism", "Lasso", (0.6, 0.2), (0.95, 0.2), (0.95, 0.7), (0.6, 0.7))
    lassoed = card.locator(".plot").evaluate(LASSOED)
    card.get_by_role("button", name="Keep").click()
    expect(card).to_contain_text("of 64 sequences are kept")
    taken = server.run("dna-conductance", dataset, where={"selection 1": "yes"})
    assert server.table(taken)["row"].to_list() == sorted(lassoed)


def test_a_run_on_an_earlier_reading_is_marked_and_its_box_searches_that_reading(page, server):
    dataset = night(server, 60)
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


def test_an_export_imported_again_shows_its_labels_and_a_stray_file_is_removed(page, server):
    first = night(server, 80)
    label = {"trace": 0, "value": "good"}
    server.json("POST", f"/readings/{server.reading(first)['id']}/labels", json=label)
    classes = "trace,class\n" + "".join(f"{trace},old\n" for trace in range(80))
    server.json("PUT", f"/datasets/{first}/columns/classes.csv", content=classes)
    export = server.run("export", first, format="npz")["id"]
    exported = server.http.get(f"/runs/{export}/files/exported.npz").content
    dataset = server.dataset({"a.npz": exported, "b.npz": exported, "stray.npy": b"\x93NUMPY"})

    page.goto(f"{server.url}/#/traces/{dataset}")
    expect_trace(page, 0)
    expect(page.locator(".browser dl")).to_contain_text("classold")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("1")
    expect_trace(page, 2)
    second = f"/readings/{server.reading(dataset)['id']}/traces/1?labels=label"
    eventually(lambda: server.json("GET", second)["label"]["value"] == "good")
    page.goto(
        f'{server.url}/#/traces/{dataset}?where=[{{"column":"quality","values":["duplicate"]}}]'
    )
    expect_trace(page, 80)

    run = server.run("pca-nn", dataset)
    page.goto(f"{server.url}/#/runs/{run['id']}")
    page.get_by_role("link", name="Browse").first.click()
    expect(page.locator(".stepping")).to_contain_text(
        f"of {run['summary']['classes'][0]['traces']}"
    )
    page.go_back()
    click(page, "Split this class")
    expect(page).not_to_have_url(re.compile(run["id"]))
    expect(page.locator(".headline")).to_be_visible()
    assert server.wait(page.url.rpartition("/")[2])["state"] == "succeeded"

    page.goto(f"{server.url}/#/files/{dataset}")
    expect_drawn(page, "traces")
    page.locator("#reading").get_by_role("button", name="Remove stray.npy").click()
    expect(page.locator("#files h2")).to_have_text("2 files")


def test_the_fit_is_drawn_over_the_trace_until_it_is_switched_off(page, server):
    dataset = night(server)
    number = samples.kinds(0, 300).to_list().index("molecular")
    level = samples.simulated().truth["plateau_log_g0"][number]
    lines = "() => document.querySelector('.plot').data.map(({ name }) => name)"
    page.goto(f"{server.url}/#/traces/{dataset}?trace={number}")
    expect_trace(page, number)
    stated = re.search(r"log G = (−[\d.]+\d)", page.locator("figcaption").inner_text())[1]

    assert float(stated.replace("−", "-")) == pytest.approx(level, abs=0.2)
    assert "fit" in page.evaluate(lines)
    page.keyboard.press("f")
    expect(page.locator("figcaption")).not_to_contain_text("fit")
    page.reload()
    expect_trace(page, number)
    expect(page.get_by_role("button", name="Fit")).to_have_attribute("aria-pressed", "false")
    assert "fit" not in page.evaluate(lines)


def test_plateaus_are_selected_on_a_figure_of_steps(server):
    run = server.run("steps", night(server))
    table = server.table(run)
    shape = {"figure": "level-length", "x": [0.5, 9], "y": [-9, 0], "name": "long"}
    selected = server.json("POST", f"/runs/{run['id']}/selections", json=shape)
    assert selected["rows"] == table.filter(table["length_nm"] >= 0.5)["trace"].n_unique() > 20
