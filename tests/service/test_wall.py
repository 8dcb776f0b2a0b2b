import io

import numpy as np
from playwright.sync_api import expect

from harness.service.browser import check_accessibility, chromium, watched_page
from junctura.traces.simulator import simulate_traces


def test_a_click_relabels_a_group_and_trains_again(server):
    file = io.BytesIO()
    np.save(file, simulate_traces(300).conductance_g0)
    dataset = server.dataset({"traces.npy": file.getvalue()}, read={"step_nm": 0.005})
    first = server.run("train-filter", dataset, groups=12, epochs=1)
    with chromium() as browser, watched_page(browser, server.url) as page:
        page.goto(server.link)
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
