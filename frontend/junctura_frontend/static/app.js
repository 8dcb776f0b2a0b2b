// The shell: shows the view that the address names.

import { post } from "./api.js";
import { datasetFrame } from "./dataset.js";
import { empty, fill, h, withCode } from "./dom.js";
import { redrawAll } from "./draw.js";
import { DATASET_TABS, VIEWS } from "./views.js";

const [main, menu, theme] = ["main", ".menu", "#theme"].map((name) => document.querySelector(name));

async function show(page, name, id, query) {
  const isTab = Object.hasOwn(DATASET_TABS, name);
  if (!isTab && !Object.hasOwn(VIEWS, name)) throw new Error("There is no page at this address.");
  const [file, view] = (isTab ? DATASET_TABS : VIEWS)[name];
  const [module, frame] = await Promise.all([import(file), isTab && datasetFrame(page, id, name)]);
  if (page.isConnected) await module[view](frame ? frame.body : page, id, query, frame);
}

async function route(event) {
  const [, name = "", id = "", query] = location.hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)/) ?? [];
  for (const plot of document.querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
  // A view that is still loading sees that its element has left the page, and stops.
  const page = h("div.view");
  fill(main, page);
  menu.open = false;
  for (const link of document.querySelectorAll(".bar nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` && !id ? "page" : null;
  }
  if (event) main.focus({ preventScroll: true });
  scrollTo(0, 0);
  try {
    await show(page, name, encodeURIComponent(id), new URLSearchParams(query));
  } catch (error) {
    fill(page,
      h("h1", null, "This cannot be shown"),
      h("div", { role: "alert" }, empty(withCode(error.message),
        error.status === 404 && ["It may be in the ", h("a", { href: "#/trash" }, "trash"), ", or in a project that is not shared with you."],
        h("a", { href: "#/" }, "Back to the library"))));
  }
}

function applyTheme() {
  theme.value = document.documentElement.dataset.theme = localStorage.theme ?? "";
  redrawAll();
}

new MutationObserver(() => {
  const title = [main.querySelector("h1")?.textContent, "Junctura"].filter(Boolean).join(" · ");
  if (document.title !== title) document.title = title;
}).observe(main, { childList: true, subtree: true });

theme.addEventListener("change", () => {
  localStorage.theme = theme.value;
  applyTheme();
});
document.querySelector("#sign-out").addEventListener("click", async () => {
  await post("/sign-out");
  location.assign("/sign-in");
});
addEventListener("click", ({ target }) => (menu.open &&= menu.contains(target)));
addEventListener("keydown", ({ key }) => (menu.open &&= key !== "Escape"));
// A file dropped beside its target would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
addEventListener("hashchange", route);
applyTheme();
route();
