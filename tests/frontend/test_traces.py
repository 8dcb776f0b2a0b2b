"""The trace browser and its labels."""

import re

import pytest

from harness.service.browser import (
    check_accessibility,
    click,
    expect,
    expect_trace,
    simulated_dataset,
)
from harness.service.servers import eventually
from harness.traces import samples

MARKUP = "<img src=x>%{x}"


def test_label_by_key_train_and_review_the_least_certain(page, server):
    dataset = simulated_dataset(server)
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
    expect(page).to_have_url(re.compile(r"sort=probability.*trace="))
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
    dataset = simulated_dataset(server, 20)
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


def test_the_fit_is_drawn_over_the_trace_until_it_is_switched_off(page, server):
    dataset = simulated_dataset(server)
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
