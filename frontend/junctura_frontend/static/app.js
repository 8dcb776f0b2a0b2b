// Shows the view that the address names.

import { post } from "./api.js";
import { datasetView } from "./dataset.js";
import { errorBox, fill, h } from "./dom.js";
import { homeView } from "./home.js";
import { launcherView } from "./launcher.js";
import { referenceView } from "./reference.js";
import { runView } from "./run.js";

const VIEWS = { datasets: datasetView, runs: runView, analyses: launcherView, api: referenceView };

async function route() {
  const [path, query] = location.hash.slice(2).split("?");
  const [name, id = ""] = path.split("/");
  for (const plot of document.querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
  // A view that is still loading sees that its element has left the page, and stops.
  const page = h("div");
  fill(document.querySelector("main"), page);
  document.title = "Junctura";
  scrollTo(0, 0);
  try {
    await (VIEWS[name] ?? homeView)(page, encodeURIComponent(id), new URLSearchParams(query));
  } catch (error) {
    fill(page, errorBox(error.message), h("a", { href: "#/" }, "Back to your data"));
  }
}

document.querySelector("#sign-out").addEventListener("click", async () => {
  await post("/sign-out");
  location.assign("/sign-in");
});
// A file dropped beside its target would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
addEventListener("hashchange", route);
route();
