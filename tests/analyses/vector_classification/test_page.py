import io

import numpy as np
from playwright.sync_api import expect

from harness.service.browser import chromium, draw_all, expect_drawn, watched_page
from harness.service.servers import Server
from harness.traces.mixtures import plateaus


def test_the_polar_and_3d_plots_draw_under_the_pages_security_policy(tmp_path):
    content = io.BytesIO()
    np.save(content, plateaus(np.random.default_rng(0).normal(np.tile([0.3, 0.7], 100), 0.05)))
    read = {"unit": "g0", "step_nm": 0.005, "bias_v": 0.1}
    with Server(tmp_path) as server, chromium() as browser:
        dataset = server.dataset({"traces.npy": content.getvalue()}, read=read)
        run = server.run("vector-classification", dataset, reference="tunnelling")
        with watched_page(browser, server.url) as page:
            page.goto(server.link)
            page.goto(f"{server.url}/#/runs/{run['id']}")
            expect_drawn(page, "reference")
            draw_all(page)
            expect(page.locator('.plot[data-name="polar"] .polarlayer .point')).to_have_count(200)
            expect(page.locator('.plot[data-name="cylinder"] .gl-container canvas')).to_be_visible()
            expect(page.locator(".no-webgl")).to_have_count(0)
